// SPDX-License-Identifier: MIT
/* A dry run goes on as if its decisions had been carried out, so it logs what a real one would. */
#pragma once

#include "features/policy/decide.h"

/* Imagined reservations, and the holders of their channels, get ids from here: above any real. */
#define FIRST_DRY_RUN_ID (UINT64_C(1) << 62)

/* What a dry run has imagined doing. A zeroed one has done nothing. */
struct dry_run {
	uint64_t ids_used;
	size_t made_count, released_count, stopped_count;
	struct world_reservation made[MAX_RULES * RMT_MAX_GPUS];
	uint64_t released[MAX_RESERVATIONS];
	struct channel_id stopped[MAX_CHANNELS];
};

/* Records a decision as if it had been carried out. */
void dry_run_add(struct dry_run *dry_run, struct decision *decision);
/* Changes a copy of the real world as the recorded decisions would have. */
void dry_run_apply(struct dry_run *dry_run, struct world *world);
