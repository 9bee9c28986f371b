// SPDX-License-Identifier: MIT
/* One reading of the machine for its verdicts, which `health` and the overview both give. */
#pragma once

#include "command/invocation.h"
#include "runtime/monitor/monitor.h"
#include "runtime/worker/targets.h"

/* Allocate it zeroed, not on a stack. Close `monitor` afterwards, even after a failure. */
struct examination {
	struct invocation *call;
	struct targets targets;
	struct rmt_error driver_error;
	size_t view_count;
	struct view views[RMT_MAX_GPUS];
	struct monitor monitor;
	enum rmt_status failure; /* the gravest of the verdicts that count; the caller keeps it */
	bool names_a_command; /* some row of `health` does */
};

/* Finds the GPUs, and opens the monitor with what verdicts need added to `settings`. */
enum rmt_status examination_open(struct examination *exam, struct invocation *call,
				 struct monitor_settings settings, struct rmt_error *err);
/* Fills in `views`, and leaves the GPUs open. The monitor's `node` then gives the verdicts. */
enum rmt_status examination_read(struct examination *exam, struct rmt_error *err);
