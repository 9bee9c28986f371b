// SPDX-License-Identifier: MIT
/* Channel groups and context shares. */
#pragma once

#include "sim/rm/core/call.h"
#include "sim/rm/objects/page_tables.h"

enum {
	DRV_MAX_CHANNELS = 4096, /* of a GPU: as many as a token can name */
	DRV_FIRST_CHANNEL = 8, /* the driver's own come before */
	DRV_MAX_SUBCONTEXTS = 64,
	DRV_DEFAULT_TIMESLICE_US = 1024,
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

extern const struct drv_kind drv_group_kind, drv_share_kind;

/* Gives the engine of a type. Returns false if the GPU has none. */
bool drv_engine_of_type(const struct drv_call *call, uint64_t type, struct drv_engine *engine);
/* Sets up a zeroed group from `engineType`, `hVASpace` and `hObjectError` in the parameters. */
drv_status drv_group_start(struct drv_call *call, struct drv_group *group);
/* Releases what a group holds. Safe if drv_group_start() failed or was never called. */
void drv_group_end(struct drv_model *model, struct drv_group *group);
