// SPDX-License-Identifier: MIT
/* Keeps a node's facts about its host up to date, without ever waiting. Main thread only. */
#pragma once

#include "lib/health/node.h"
#include "programs/serve/samplers.h"

/* Of NVML's file with the module, which a package upgrade can part at any time. */
struct version_comparison {
	char driver_version[64];
	struct rmt_error result;
};

/* Start it zeroed. */
struct host_watch {
	int64_t next_survey, next_comparison;
	struct worker_call comparer;
	char compared_version[64]; /* the driver's, when the comparer started */
	struct version_comparison latest;
};

/* After the node has read the log, and before its verdicts are asked for. */
void host_watch_update(struct host_watch *watch, struct node *node, const struct samplers *samplers,
		       bool has_new_pool, int64_t now);
