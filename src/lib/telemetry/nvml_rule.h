// SPDX-License-Identifier: MIT
/*
 * When NVML may start. It opens every GPU that has a node here, chosen or not. So it would hang on
 * a hung GPU, wake one that sleeps, and hold up an unbind.
 */
#pragma once

#include "lib/rm/device.h"
#include "lib/telemetry/reading_store.h"
#include "lib/vendor/nvml.h"

/*
 * Returns a GPU that must not be opened now, or NULL. `why` gets RMT_STATE_HUNG, RMT_STATE_ASLEEP,
 * or RMT_STATE_LOST for one that is being unbound.
 */
const struct gpu *find_untouchable_gpu(const struct inventory *inventory, bool wake,
				       enum rmt_state *why);
/* Returns RMT_GAP_NONE if NVML may start. Otherwise it returns the gap of NVML's values, and why.
 */
enum rmt_gap nvml_find_obstacle(const struct inventory *inventory, enum rmt_sources sources,
				bool wake, struct rmt_error *err);
/*
 * Applies the same rule to a store, whose workers also show hangs as they happen. It leaves `err`
 * alone while a GPU rests, and for GAP_PENDING: until all have answered and NVML `is_needed`.
 */
enum rmt_gap nvml_find_store_obstacle(const struct reading_store *store, bool is_needed,
				      struct rmt_error *err);
/* Whether a store that goes on watching must close NVML, since some GPU is being changed. */
bool nvml_must_step_aside(const struct reading_store *store);
/* Returns whether the GPU is hung, or its worker is in a call that is overdue. */
bool gpu_slot_may_be_hung(const struct reading_store *store, const struct gpu_slot *slot,
			  int64_t now);

/*
 * Starts a loaded NVML. If that starts some GPU of the inventory too, which takes longer, `watch`
 * is told before and after.
 */
enum rmt_status nvml_start_watched(struct nvml *nvml, const struct inventory *inventory,
				   const struct rm_start_watch *watch, struct rmt_error *err);
