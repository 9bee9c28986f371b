// SPDX-License-Identifier: MIT
/* Channels, their groups, and the work that they run. */
#pragma once

#include "sim/rm/objects/space.h"

enum {
	RM_MAX_CHANNELS = 4096, /* of a GPU: as many as a token can name */
	RM_FIRST_CHANNEL = 8, /* the driver's own come before */
	RM_MAX_SUBCONTEXTS = 64,
	RM_DEFAULT_TIMESLICE_US = 1024,
	RM_MAX_METHODS = 48, /* that one engine knows by name */
};

struct rm_engine {
	uint32_t type; /* NV2080_ENGINE_TYPE; 0 for none */
	enum sim_engine_kind kind;
	unsigned instance, runlist;
};

struct rm_group {
	struct rm_range id; /* first, so that it converts */
	struct sim_gpu *gpu;
	struct rm_engine engine; /* as allocated */
	struct rm_engine bound; /* whose runlist its channels are on; none until one is */
	struct rm_space *space; /* NULL if only context shares name one */
	uint32_t notifier; /* a handle, for channels that name none */
	uint64_t timeslice_us, subcontexts;
	bool without_shares; /* its first channel named no context share, so none may */
	LIST_HEAD(, rm_channel) channels;
};

struct rm_share {
	struct rm_space *space;
	uint64_t subcontext; /* its bit in the group's mask */
};

/* A method on its way to an engine. */
struct rm_method {
	uint32_t offset, subchannel, data;
};

/* How far the host engine has got in a channel's ring. */
struct rm_stream {
	uint32_t get, put;
	uint64_t high_address_bits, address, words_left; /* of the current pushbuffer */
	uint32_t fetched[64], fetched_count, fetched_used;
	struct rm_method method;
	bool method_unfinished;
	uint32_t data_left, next_offset, increments_left; /* under the current header */
};

struct rm_channel {
	struct rm_range id; /* first, so that it converts */
	struct rm_model *model;
	struct rm_object *object;
	struct sim_gpu *gpu;
	struct rm_group *group;
	struct rm_group own_group; /* used if it was allocated straight under the device */
	LIST_ENTRY(rm_channel) in_group, among_running;
	struct rm_space *space;
	struct rm_storage *userd, *notifier;
	uint64_t userd_offset, ring_address;
	uint32_t ring_entries;

	bool has_runlist, has_context; /* the second is UVM's doing, in a space that it owns */
	bool enabled, running, waiting, killed;
	bool privileged, may_copy_physically, may_manage_mmu;
	struct rm_engine copy_engine;
	unsigned copy_objects, graphics_objects;

	struct rm_stream stream;
	/* The last data of each method, in the order of each engine's list. */
	uint32_t host[RM_MAX_METHODS], copy[RM_MAX_METHODS], compute[RM_MAX_METHODS];
	uint64_t elements_copied, inline_bytes_written;
	bool inline_open;
	int64_t budget; /* bytes that it may still move before others get a turn */
	struct {
		const char *type; /* NULL unless it has had a page fault */
		uint64_t address;
		bool in_host;
	} fault;
};

/* group.c */

extern const struct rm_kind rm_group_kind, rm_share_kind;

/* Returns false if the GPU has no engine of this type. */
bool rm_engine_of_type(const struct rm_call *call, uint64_t type, struct rm_engine *engine);
/* From `engineType`, `hVASpace` and `hObjectError`. `group` starts as zeros. */
rm_status rm_group_start(struct rm_call *call, struct rm_group *group);
/* Also follows a start that failed, or none. */
void rm_group_end(struct rm_model *model, struct rm_group *group);

/* channel.c */

extern const struct rm_kind rm_channel_kind;

/* Puts the channel on the engine's runlist, which all of its group must share. */
rm_status rm_channel_bind(struct rm_channel *channel, struct rm_engine engine);
uint32_t rm_channel_token(const struct rm_channel *channel);
/* Writes an entry of the notifier, whose status then reads as all ones. */
void rm_channel_notify(const struct rm_channel *channel, const char *entry, uint32_t info32,
		       uint32_t info16);

/* engine_objects.c */

extern const struct rm_kind rm_copy_kind, rm_graphics_kind, rm_debugger_kind;

/* control_channels.c */

extern const struct rm_kind rm_diagnostics_kind;

/* doorbell.c */

extern const struct rm_kind rm_usermode_kind;

/* Starts the channels whose doorbells have rung. Returns whether any had. */
bool rm_doorbells_listen(struct rm_model *model, uint64_t now_ns);

/* recovery.c */

/* Logs an Xid, and ends the channel along with its group. */
__attribute__((format(printf, 3, 4))) void
rm_channel_kill(struct rm_channel *channel, const char *xid, const char *format, ...);
void rm_channel_page_fault(struct rm_channel *channel, const char *engine, uint64_t address,
			   const char *type, bool write);

/* work.c */

uint32_t rm_userd_put(const struct rm_channel *channel);
void rm_userd_report(const struct rm_channel *channel, const char *member, uint32_t value);
/* Looks at GPPut, and has the channel run if there is something new. */
void rm_channel_wake(struct rm_channel *channel);
void rm_channel_halt(struct rm_channel *channel);
/* Gives each running channel a turn, and returns when to come again. */
uint64_t rm_work_tick(struct rm_model *model, uint64_t now_ns);
