// SPDX-License-Identifier: MIT
/* Keeps a node's facts about its host up to date, without ever waiting. Main thread only. */
#pragma once

#include "runtime/monitor/monitor.h"

/*
 * Compares NVML's file with the loaded module, since a package upgrade can part them at any time.
 */
struct version_comparison {
	char driver_version[64];
	struct rmt_error result;
};

/* Start it zeroed. */
struct host_watch {
	int64_t next_comparison;
	struct worker_call comparer;
	char compared_version[64]; /* the driver's, when the comparer started */
	struct version_comparison latest;
};

/* Call it after monitor_snapshot(), and before asking for the host's verdict. */
void host_watch_update(struct host_watch *watch, struct monitor *monitor, bool has_restarted,
		       int64_t now);
