// SPDX-License-Identifier: MIT
/* Channels, their groups, and the work that they run. */
#pragma once

#include "sim/rm/objects/space.h"

enum {
	DRV_MAX_CHANNELS = 4096, /* of a GPU: as many as a token can name */
	DRV_FIRST_CHANNEL = 8, /* the driver's own come before */
	DRV_MAX_SUBCONTEXTS = 64,
	DRV_DEFAULT_TIMESLICE_US = 1024,
	DRV_MAX_METHODS = 48, /* that one engine knows by name */
};

struct drv_engine {
	uint32_t type; /* NV2080_ENGINE_TYPE; 0 for none */
	enum sim_engine_kind kind;
	unsigned instance, runlist;
};

struct drv_group {
	struct drv_range id; /* first, so that it converts */
	struct sim_gpu *gpu;
	struct drv_engine engine; /* as allocated */
	struct drv_engine bound; /* whose runlist its channels are on; none until one is */
	struct drv_space *space; /* NULL if only context shares name one */
	uint32_t notifier; /* a handle, for channels that name none */
	uint64_t timeslice_us, subcontexts;
	bool without_shares; /* its first channel named no context share, so none may */
	LIST_HEAD(, drv_channel) channels;
};

struct drv_share {
	struct drv_space *space;
	uint64_t subcontext; /* its bit in the group's mask */
};

/* A method on its way to an engine. */
struct drv_method {
	uint32_t offset, subchannel, data;
};

/* How far the host engine has got in a channel's ring. */
struct drv_stream {
	uint32_t get, put;
	uint64_t high_address_bits, address, words_left; /* of the current pushbuffer */
	uint32_t fetched[64], fetched_count, fetched_used;
	struct drv_method method;
	bool method_unfinished;
	uint32_t data_left, next_offset, increments_left; /* under the current header */
};

struct drv_channel {
	struct drv_range id; /* first, so that it converts */
	struct drv_model *model;
	struct drv_object *object;
	struct sim_gpu *gpu;
	struct drv_group *group;
	struct drv_group own_group; /* used if it was allocated straight under the device */
	LIST_ENTRY(drv_channel) in_group, among_running;
	struct drv_space *space;
	struct drv_storage *userd, *notifier;
	uint64_t userd_offset, ring_address;
	uint32_t ring_entries;

	bool has_runlist, has_context; /* the second is UVM's doing, in a space that it owns */
	bool enabled, running, waiting, killed;
	bool privileged, may_copy_physically, may_manage_mmu;
	struct drv_engine copy_engine;
	unsigned copy_objects, graphics_objects;

	struct drv_stream stream;
	/* The last data of each method, in the order of each engine's list. */
	uint32_t host[DRV_MAX_METHODS], copy[DRV_MAX_METHODS], compute[DRV_MAX_METHODS];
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

extern const struct drv_kind drv_group_kind, drv_share_kind;

/* Returns false if the GPU has no engine of this type. */
bool drv_engine_of_type(const struct drv_call *call, uint64_t type, struct drv_engine *engine);
/* From `engineType`, `hVASpace` and `hObjectError`. `group` starts as zeros. */
drv_status drv_group_start(struct drv_call *call, struct drv_group *group);
/* Also follows a start that failed, or none. */
void drv_group_end(struct drv_model *model, struct drv_group *group);

/* channel.c */

extern const struct drv_kind drv_channel_kind;

/* Puts the channel on the engine's runlist, which all of its group must share. */
drv_status drv_channel_bind(struct drv_channel *channel, struct drv_engine engine);
uint32_t drv_channel_token(const struct drv_channel *channel);
/* Writes an entry of the notifier, whose status then reads as all ones. */
void drv_channel_notify(const struct drv_channel *channel, const char *entry, uint32_t info32,
			uint32_t info16);

/* engine_objects.c */

extern const struct drv_kind drv_copy_kind, drv_graphics_kind, drv_debugger_kind;

/* control_channels.c */

extern const struct drv_kind drv_diagnostics_kind;

/* doorbell.c */

extern const struct drv_kind drv_usermode_kind;

/* Starts the channels whose doorbells have rung. Returns whether any had. */
bool drv_doorbells_listen(struct drv_model *model, uint64_t now_ns);

/* recovery.c */

/* Logs an Xid, and ends the channel along with its group. */
__attribute__((format(printf, 3, 4))) void
drv_channel_kill(struct drv_channel *channel, const char *xid, const char *format, ...);
void drv_channel_page_fault(struct drv_channel *channel, const char *engine, uint64_t address,
			    const char *type, bool write);

/* work.c */

uint32_t drv_userd_put(const struct drv_channel *channel);
void drv_userd_report(const struct drv_channel *channel, const char *member, uint32_t value);
/* Looks at GPPut, and has the channel run if there is something new. */
void drv_channel_wake(struct drv_channel *channel);
void drv_channel_halt(struct drv_channel *channel);
/* Gives each running channel a turn, and returns when to come again. */
uint64_t drv_work_tick(struct drv_model *model, uint64_t now_ns);
