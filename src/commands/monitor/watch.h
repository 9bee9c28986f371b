// SPDX-License-Identifier: MIT
/* A monitor on the GPUs that a command's options choose, which tells the user of their troubles. */
#pragma once

#include "command/gpu_rows.h"
#include "runtime/monitor/monitor.h"
#include "runtime/worker/targets.h"

struct watch {
	struct invocation *call;
	struct targets targets;
	struct monitor monitor;
	int64_t now; /* when the current sample was taken */

	uint64_t sample_count, sample_limit;
	/* What was last said of each GPU, so that a stream mentions each trouble once. */
	struct said {
		enum rmt_status error;
		bool asleep, resting, aside;
	} said[RMT_MAX_GPUS];
	struct rmt_error said_of_nvml, said_of_page;
};

/*
 * Finds the GPUs and starts the monitor, for `limit` samples or with 0 for ever. If the driver
 * does not answer, there is only one sample. Close `monitor` afterwards, even after a failure.
 */
enum rmt_status watch_open(struct watch *watch, struct invocation *call,
			   struct monitor_settings settings, uint64_t limit, struct rmt_error *err);
/* The two halves of watch_open(), for a command whose settings depend on what is found. */
enum rmt_status watch_find(struct watch *watch, struct invocation *call, struct rmt_error *err);
enum rmt_status watch_start(struct watch *watch, struct monitor_settings settings, uint64_t limit,
			    struct rmt_error *err);
/* Waits for the next sample, as monitor_wait() does. Returns false after the last one too. */
bool watch_next(struct watch *watch, bool (*is_urgent)(void));
/* Fills in one GPU's part of the current sample, and says what is newly wrong with that GPU. */
void watch_view(struct watch *watch, size_t gpu, struct view *view);
/* Says why NVML gives nothing, unless there is no error or that has just been said. */
void watch_mention_nvml(struct watch *watch, const struct rmt_error *error);

/* Adds the rows for one GPU at one moment. */
typedef void watch_filler(struct invocation *call, const struct inventory *inventory,
			  const struct view *view);

/*
 * Emits one sample, or a stream by --interval and --count. `readings` gives the fields, and may
 * give an interval for a command without that option.
 */
enum rmt_status watch_rows(struct invocation *call, struct store_settings readings,
			   watch_filler *fill, struct rmt_error *err);
/* A handler that emits a row for each GPU, with the fields that the chosen columns name. */
enum rmt_status watch_columns(struct invocation *call, struct rmt_error *err);

#define WATCH_GROUPS gpu_fields, label_fields, pci_fields, reading_fields
#define WATCH_FIELDS FIELD_GROUPS(WATCH_GROUPS)
