// SPDX-License-Identifier: MIT
#include "commands/monitor/watch.h"

#include <string.h>

#include "command/targets.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/monitor/sampler_pool.h"
#include "runtime/worker/wakeup.h"

#define STALL (500 * MILLISECOND)

/* So that a stream mentions each trouble once, and not on every tick. */
struct said {
	enum rmt_status error;
	bool asleep, resting;
};

struct watch {
	struct invocation *call;
	watch_filler *fill;
	watch_pacer *pace; /* NULL for the fixed --interval */
	struct targets targets;
	struct sampler_pool pool;
	size_t positions[RMT_MAX_GPUS]; /* of each station in the inventory */
	struct said said[RMT_MAX_GPUS];
	struct rmt_error said_of_nvml, said_of_page;
};

static void remark_once(struct watch *watch, struct rmt_error *said, const struct rmt_error *error)
{
	if (error->status && strcmp(said->message, error->message) != 0) {
		remark(watch->call, NULL, error->message);
		*said = *error;
	}
}

/* When NVML as a whole fails, every GPU has the same to tell. */
static void complain_once(struct watch *watch, const struct view *view,
			  const struct rmt_error *error)
{
	bool is_shared = view->gpu.state == RMT_STATE_OK && error->status != RMT_ERR_NOT_FOUND &&
			 view->error_is_nvmls;
	if (!is_shared) {
		complain(watch->call, &view->gpu, error);
	} else if (strcmp(watch->said_of_nvml.message, error->message) != 0) {
		complain(watch->call, NULL, error);
		watch->said_of_nvml = *error;
	}
}

static bool lacks_a_source(const struct reading_store *store, const struct view *view)
{
	return any_field((reading_fields_with(&view->reading, RMT_GAP_NO_SOURCE) |
			  reading_fields_with(&view->reading, RMT_GAP_READ_ERROR) |
			  reading_fields_with(&view->reading, RMT_GAP_TIMEOUT)) &
			 store->settings.fields);
}

static void mention_troubles(struct watch *watch, size_t index, const struct view *view)
{
	const struct reading_store *store = watch->pool.store;
	const struct gpu_slot *slot = &store->slots[index];
	struct invocation *call = watch->call;
	const struct rmt_error *error = slot->gpu.is_unreachable
						? &watch->targets.errors[watch->positions[index]]
						: &view->error;
	const struct said before = watch->said[index];
	struct said now = { error->status, view->gpu.state == RMT_STATE_ASLEEP,
			    before.resting || slot->resting };
	watch->said[index] = now;
	if (now.error && now.error != before.error)
		complain_once(watch, view, error);
	if (now.asleep && !before.asleep && !now.resting)
		remark_asleep(call, &view->gpu);
	if (now.resting && !before.resting)
		remark(call, &view->gpu,
		       "it is idle, so it is let go to fall asleep; --wake keeps reading it");
	if (now.error || view->gpu.state != RMT_STATE_OK)
		return;
	/* A library that is out of step also stops every other program, so it is always news. */
	if (lacks_a_source(store, view) || view->nvml_error.code) {
		remark_once(watch, &watch->said_of_page, &view->page_error);
		remark_once(watch, &watch->said_of_nvml, &view->nvml_error);
	}
}

static enum rmt_status take_sample(struct watch *watch, struct rmt_error *err)
{
	struct invocation *call = watch->call;
	int64_t now = clock_now();
	int64_t time = clock_wall();
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	for (size_t i = 0; i < watch->pool.store->slot_count; i++) {
		struct view view;
		sampler_pool_view(&watch->pool, i, now, &view);
		/* The driver may have been replaced while the stream ran. */
		if (*view.driver_version)
			text_copy(watch->targets.inventory.driver_version,
				  sizeof(view.driver_version), view.driver_version);
		watch->fill(call, &watch->targets.inventory, &view);
		mention_troubles(watch, i, &view);
	}
	for (size_t i = 0; i < call->rows.count; i++)
		call->rows.items[i]->time = time;
	return invocation_emit(call, err);
}

/* After Ctrl-Z the workers were stopped too, and would pass for hung until they have caught up. */
static bool await_tick(struct watch *watch, int64_t tick)
{
	if (!sampler_pool_sleep_until(&watch->pool, tick))
		return false;
	int64_t now = clock_now();
	return now - tick < STALL || sampler_pool_sleep_until(&watch->pool, now + STALL);
}

/* Sleeps until `*tick`, which it moves when the pace changes. */
static void follow_pace(struct watch *watch, int64_t *tick)
{
	struct reading_store *store = watch->pool.store;
	while (!wakeup_was_interrupted()) {
		uint32_t rings = eventcount_read(&store->eventcount);
		int64_t interval = watch->pace(watch->call);
		int64_t now = clock_now();
		if (interval != store->settings.interval) {
			store->settings.interval = interval;
			reading_store_start_ticking(store, now);
			*tick = now + interval;
		}
		/* The second starts the workers that are needed, and returns at once. */
		if (now >= *tick || !sampler_pool_sleep_until(&watch->pool, now))
			return;
		wakeup_wait(&store->eventcount, rings, *tick);
	}
}

/* 0 for no end. */
static uint64_t count_of_samples(const struct watch *watch)
{
	bool streams = watch->call->report.stream && watch->targets.driver_answers;
	return streams ? argument(watch->call, &count_option).number : 1;
}

static enum rmt_status take_samples(struct watch *watch, struct rmt_error *err)
{
	struct invocation *call = watch->call;
	struct reading_store *store = watch->pool.store;
	uint64_t left = count_of_samples(watch);
	if (!sampler_pool_await_first_reading(&watch->pool))
		return RMT_OK;
	int64_t tick = clock_now();
	if (left != 1)
		reading_store_start_ticking(store, tick);
	for (;;) {
		enum rmt_status status = take_sample(watch, err);
		if (status || call->is_closed || --left == 0)
			return status;
		/* Ticks that passed while the output was blocked are skipped, not made up. */
		int64_t interval = store->settings.interval;
		tick += ((clock_now() - tick) / interval + 1) * interval;
		if (watch->pace)
			follow_pace(watch, &tick);
		if (!await_tick(watch, tick))
			return RMT_OK;
	}
}

static void set_up_store(struct watch *watch, field_set fields, field_set preferred)
{
	const struct invocation *call = watch->call;
	struct reading_store *store = watch->pool.store;
	struct argument interval = argument(call, &interval_option);
	store->settings = (struct store_settings){
		.fields = fields,
		.nvml_first = preferred,
		.labels = wanted_labels(call),
		.sources = argument(call, &source_option).number,
		.interval = interval.text ? (int64_t)interval.number : SECOND,
		.read_on_ticks = true,
		.is_single = count_of_samples(watch) == 1,
		.wake = argument(call, &wake_option).given,
	};
	store->inventory = watch->targets.inventory;
	targets_begin_deadlines(call, &store->deadlines);
	FOR_EACH_BIT(position, watch->targets.chosen) {
		watch->positions[store->slot_count] = position;
		reading_store_add(store, &store->inventory.gpus[position], true);
	}
}

static enum rmt_status run_watch(struct watch *watch, field_set fields, field_set preferred,
				 struct rmt_error *err)
{
	struct invocation *call = watch->call;
	if (call->report.stream)
		wakeup_catch_interrupts();
	enum rmt_status status = targets_find(call, &watch->targets, err);
	if (!status && argument(call, &source_option).number == RMT_SOURCES_RM)
		status = require_rm(&watch->targets, err);
	if (!status)
		status = sampler_pool_create(&watch->pool, err);
	if (status)
		return status;
	set_up_store(watch, fields, preferred);
	status = sampler_pool_start(&watch->pool, err);
	if (!status)
		status = take_samples(watch, err);
	sampler_pool_free(&watch->pool);
	return status;
}

enum rmt_status watch_preferring_nvml(struct invocation *call, field_set fields,
				      field_set preferred, watch_filler *fill,
				      struct rmt_error *err)
{
	return run_watch(&(struct watch){ .call = call, .fill = fill }, fields, preferred, err);
}

enum rmt_status watch_paced(struct invocation *call, field_set fields, watch_filler *fill,
			    watch_pacer *pace, struct rmt_error *err)
{
	return run_watch(&(struct watch){ .call = call, .fill = fill, .pace = pace }, fields,
			 NO_FIELDS, err);
}

enum rmt_status watch(struct invocation *call, field_set fields, watch_filler *fill,
		      struct rmt_error *err)
{
	return watch_preferring_nvml(call, fields, NO_FIELDS, fill, err);
}

static void fill_columns(struct invocation *call, const struct inventory *inventory,
			 const struct view *view)
{
	set_reading(call, add_gpu_row(call, inventory, &view->gpu, &view->labels), &view->reading);
}

enum rmt_status watch_columns(struct invocation *call, struct rmt_error *err)
{
	return watch(call, wanted_fields(call), fill_columns, err);
}
