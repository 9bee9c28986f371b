// SPDX-License-Identifier: MIT
/* A channel, and how far its work has got. */
#pragma once

#include "sim/rm/objects/group.h"

enum {
	DRV_MAX_METHODS = 48 /* that one engine knows by name */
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

	bool has_runlist, has_context; /* in a space that UVM owns, UVM provides the context */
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

extern const struct drv_kind drv_channel_kind;

/* Puts the channel on the engine's runlist, which all of its group must share. */
drv_status drv_channel_bind(struct drv_channel *channel, struct drv_engine engine);
/* Returns what a client writes to the doorbell to name this channel. */
uint32_t drv_channel_token(const struct drv_channel *channel);
/* Writes an entry of the notifier, whose status then reads as all ones. */
void drv_channel_notify(const struct drv_channel *channel, const char *entry, uint32_t info32,
			uint32_t info16);
/* Takes the channel off the list of those that have work to run. */
void drv_channel_halt(struct drv_channel *channel);
