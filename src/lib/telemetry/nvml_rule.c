// SPDX-License-Identifier: MIT
#include "lib/telemetry/nvml_rule.h"

#include "lib/host/aside.h"

const struct gpu *find_untouchable_gpu(const struct inventory *inventory, bool wake,
				       enum rmt_state *why)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct gpu *gpu = &inventory->gpus[i];
		if (gpu->index < 0)
			continue;
		if (gpu->state == RMT_STATE_HUNG)
			*why = RMT_STATE_HUNG;
		else if (gpu->can_suspend && !wake && gpu_is_asleep(gpu))
			*why = RMT_STATE_ASLEEP;
		/* Before 575, the driver would let it be opened again, and so wait for ever. */
		else if (gpu_awaits_unbind(gpu))
			*why = RMT_STATE_LOST;
		else
			continue;
		return gpu;
	}
	return NULL;
}

static enum rmt_gap blame(const struct gpu *gpu, enum rmt_state why, struct rmt_error *err)
{
	const struct value_text title = gpu_title(gpu);
	if (why == RMT_STATE_HUNG) {
		error_set(err, RMT_ERR_NVML_INIT, "NVML was not started, since %s is hung",
			  title.text);
		return RMT_GAP_TIMEOUT;
	}
	if (why == RMT_STATE_LOST) {
		error_set(err, RMT_ERR_NVML_INIT, "NVML is stopped until %s has been unbound",
			  title.text);
		return RMT_GAP_STALE;
	}
	error_set(err, RMT_ERR_NVML_INIT,
		  "NVML was not started, since it would wake %s; --wake allows that", title.text);
	return RMT_GAP_NO_SOURCE;
}

enum rmt_gap nvml_find_obstacle(const struct inventory *inventory, enum rmt_sources sources,
				bool wake, struct rmt_error *err)
{
	if (sources == RMT_SOURCES_RM) {
		error_set(err, RMT_ERR_NVML_ABSENT, "only NVML tells this, and --source is rm");
		return RMT_GAP_NO_SOURCE;
	}
	enum rmt_state why = RMT_STATE_OK;
	const struct gpu *gpu = find_untouchable_gpu(inventory, wake, &why);
	return gpu ? blame(gpu, why, err) : RMT_GAP_NONE;
}

bool gpu_slot_may_be_hung(const struct reading_store *store, const struct gpu_slot *slot,
			  int64_t now)
{
	return gpu_slot_state(store, slot, now) == RMT_STATE_HUNG ||
	       source_slot_is_late(store, slot, SOURCE_CONTROL, now);
}

bool nvml_must_step_aside(const struct reading_store *store)
{
	const struct inventory *inventory = &store->inventory;
	for (size_t i = 0; store->first_tick && i < inventory->count; i++)
		if (inventory->gpus[i].index >= 0 && aside_is_asked(inventory->gpus[i].address))
			return true;
	return false;
}

enum rmt_gap nvml_find_store_obstacle(const struct reading_store *store, bool is_needed,
				      struct rmt_error *err)
{
	int64_t now = clock_now();
	bool must_wait = !is_needed;
	for (size_t i = 0; i < store->slot_count; i++) {
		const struct gpu_slot *slot = &store->slots[i];
		if (slot->gpu.index < 0)
			continue;
		if (gpu_slot_may_be_hung(store, slot, now))
			return blame(&slot->gpu, RMT_STATE_HUNG, err);
		if (slot->resting)
			return RMT_GAP_STALE;
		must_wait |= slot->state == STATE_PENDING;
	}
	if (must_wait)
		return GAP_PENDING;
	if (nvml_must_step_aside(store))
		return RMT_GAP_STALE;
	return nvml_find_obstacle(&store->inventory, store->settings.sources, store->settings.wake,
				  err);
}

static bool starts_a_gpu(const struct inventory *inventory)
{
	struct rm rm;
	if (rm_open(&rm, NULL))
		return false;
	bool starts = rm_connect(&rm, NULL) != RMT_OK;
	for (size_t i = 0; i < inventory->count && !starts; i++) {
		const struct gpu *gpu = &inventory->gpus[i];
		starts = gpu->index >= 0 && gpu->state != RMT_STATE_LOST &&
			 (gpu->state == RMT_STATE_ASLEEP || !rm_is_running(&rm, gpu->gpu_id));
	}
	rm_close(&rm);
	return starts;
}

enum rmt_status nvml_start_watched(struct nvml *nvml, const struct inventory *inventory,
				   const struct rm_start_watch *watch, struct rmt_error *err)
{
	if (!starts_a_gpu(inventory))
		return nvml_start(nvml, err);
	watch->notify(watch->context, true);
	enum rmt_status status = nvml_start(nvml, err);
	watch->notify(watch->context, false);
	return status;
}
