// SPDX-License-Identifier: MIT
/*
 * Compares the version of NVML's file with the module's, without starting NVML, and adds the result
 * to the host's facts. A worker loads the library.
 */
#pragma once

#include "lib/health/host_checks.h"
#include "runtime/worker/worker_call.h"

/* A zeroed one compares at its first poll. worker_call_free() on `worker` ends it. */
struct version_check {
	int64_t next_time; /* set it to 0 to compare again at once */
	struct worker_call worker;
	char asked_version[64]; /* the driver's, when the worker started */
	char result_version[64]; /* the driver's, for which `result` holds */
	struct rmt_error result;
};

/* Compares every few seconds, since a package upgrade can part the two at any time. Never waits. */
void version_check_poll(struct version_check *check, struct host_facts *host, int64_t now);
/* Compares once, unless NVML has been tried. A mismatch also names who holds the module. */
void version_check_run(struct host_facts *host);
