// SPDX-License-Identifier: MIT
/*
 * Compares the version of NVML's file with the module's every few seconds, since a package upgrade
 * can part them at any time. It never waits. Main thread only.
 */
#pragma once

#include "runtime/monitor/monitor.h"

/* Start it zeroed. */
struct host_watch {
	int64_t next_comparison;
	struct worker_call comparer;
	char compared_version[64]; /* the driver's, when the comparer started */
	char result_version[64]; /* the driver's, for which `result` holds */
	struct rmt_error result;
};

/* Adds the latest result to the host's facts. Call it after each monitor_snapshot(). */
void host_watch_update(struct host_watch *watch, struct monitor *monitor, bool has_restarted,
		       int64_t now);
