// SPDX-License-Identifier: MIT
#include "commands/monitor/watch.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/telemetry/page.h"
#include "runtime/worker/wakeup.h"

static void remark_once(struct watch *watch, struct rmt_error *said, const struct rmt_error *error)
{
	if (error->status && strcmp(said->message, error->message) != 0) {
		remark(watch->call, NULL, error->message);
		*said = *error;
	}
}

/* Complains of a GPU's error. A failure of NVML as a whole is told once, not for each GPU. */
static void complain_once(struct watch *watch, const struct view *view)
{
	const struct rmt_error *error = &view->error;
	bool is_shared = view->gpu.state == RMT_STATE_OK && error->status != RMT_ERR_NOT_FOUND &&
			 view->error_is_nvmls;
	if (!is_shared) {
		complain(watch->call, &view->gpu, error);
	} else if (strcmp(watch->said_of_nvml.message, error->message) != 0) {
		complain(watch->call, NULL, error);
		watch->said_of_nvml = *error;
	}
}

static field_set fields_without_source(const struct reading_store *store, const struct view *view)
{
	return (reading_fields_with(&view->reading, RMT_GAP_NO_SOURCE) |
		reading_fields_with(&view->reading, RMT_GAP_READ_ERROR) |
		reading_fields_with(&view->reading, RMT_GAP_TIMEOUT)) &
	       store->settings.fields;
}

static void mention_troubles(struct watch *watch, size_t index, const struct view *view)
{
	struct invocation *call = watch->call;
	const struct said before = watch->said[index];
	struct said now = { view->error.status, view->gpu.state == RMT_STATE_ASLEEP,
			    before.resting || view->is_resting, view->is_aside };
	watch->said[index] = now;
	if (now.aside && !before.aside)
		remark(call, &view->gpu, "it is let go while an administrator changes it");
	if (now.error && now.error != before.error)
		complain_once(watch, view);
	if (now.asleep && !before.asleep && !now.resting)
		remark_asleep(&call->caller, &view->gpu);
	if (now.resting && !before.resting)
		remark(call, &view->gpu,
		       "it is idle, so it is let go to fall asleep; --wake keeps reading it");
	if (now.error || view->gpu.state != RMT_STATE_OK)
		return;
	field_set lacking = fields_without_source(watch->monitor.store, view);
	if (any_field(lacking & page_fields()) || view->nvml_error.code)
		remark_once(watch, &watch->said_of_page, &view->page_error);
	/* An NVML that fails to start stops other programs too, so that is always mentioned. */
	if (any_field(lacking) || view->nvml_error.code)
		remark_once(watch, &watch->said_of_nvml, &view->nvml_error);
}

void watch_mention_nvml(struct watch *watch, const struct rmt_error *error)
{
	remark_once(watch, &watch->said_of_nvml, error);
}

enum rmt_status watch_find(struct watch *watch, struct invocation *call, struct rmt_error *err)
{
	*watch = (struct watch){ .call = call };
	if (targets_find(&call->caller, &watch->targets, err))
		return err->status;
	return call->caller.sources == RMT_SOURCES_RM ? require_rm(&watch->targets, err) : RMT_OK;
}

enum rmt_status watch_start(struct watch *watch, struct monitor_settings settings, uint64_t limit,
			    struct rmt_error *err)
{
	struct targets *targets = &watch->targets;
	watch->sample_limit = targets->driver_answers ? limit : 1;
	settings.readings.is_single = watch->sample_limit == 1;
	const struct monitor_gpus gpus = { &targets->inventory, targets->chosen, targets->errors };
	enum rmt_status status =
		monitor_open(&watch->monitor, &watch->call->caller, &settings, err);
	return status ? status : monitor_start(&watch->monitor, &gpus, err);
}

enum rmt_status watch_open(struct watch *watch, struct invocation *call,
			   struct monitor_settings settings, uint64_t limit, struct rmt_error *err)
{
	enum rmt_status status = watch_find(watch, call, err);
	return status ? status : watch_start(watch, settings, limit, err);
}

bool watch_next(struct watch *watch, bool (*is_urgent)(void))
{
	if (watch->sample_limit && watch->sample_count == watch->sample_limit)
		return false;
	if (!monitor_wait(&watch->monitor, is_urgent))
		return false;
	watch->sample_count++;
	watch->now = clock_now();
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	return true;
}

void watch_view(struct watch *watch, size_t gpu, struct view *view)
{
	monitor_view(&watch->monitor, gpu, watch->now, view);
	/* The driver may have been replaced while the stream ran. */
	if (*view->driver_version)
		text_copy(watch->targets.inventory.driver_version, sizeof(view->driver_version),
			  view->driver_version);
	mention_troubles(watch, gpu, view);
}

static enum rmt_status emit_sample(struct watch *watch, watch_filler *fill, struct rmt_error *err)
{
	struct invocation *call = watch->call;
	int64_t time = clock_wall();
	for (size_t i = 0; i < watch->monitor.gpu_count; i++) {
		struct view view;
		watch_view(watch, i, &view);
		fill(call, &watch->targets.inventory, &view);
	}
	for (size_t i = 0; i < call->rows.count; i++)
		call->rows.items[i]->time = time;
	return invocation_emit(call, err);
}

enum rmt_status watch_rows(struct invocation *call, struct store_settings readings,
			   watch_filler *fill, struct rmt_error *err)
{
	struct argument interval = argument(call, &interval_option);
	uint64_t limit = call->report.stream ? argument(call, &count_option).number : 1;
	struct watch watch;
	if (!readings.interval)
		readings.interval = interval.text ? (int64_t)interval.number : SECOND;
	readings.labels = wanted_labels(call);
	readings.read_on_ticks = true;
	if (call->report.stream)
		wakeup_catch_interrupts();
	enum rmt_status status =
		watch_open(&watch, call, (struct monitor_settings){ readings }, limit, err);
	while (!status && !call->is_closed && watch_next(&watch, NULL))
		status = emit_sample(&watch, fill, err);
	monitor_close(&watch.monitor);
	return status;
}

static void fill_columns(struct invocation *call, const struct inventory *inventory,
			 const struct view *view)
{
	set_reading(call, add_gpu_row(call, inventory, &view->gpu, &view->labels), &view->reading);
}

enum rmt_status watch_columns(struct invocation *call, struct rmt_error *err)
{
	return watch_rows(call, (struct store_settings){ wanted_fields(call) }, fill_columns, err);
}
