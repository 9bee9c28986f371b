// SPDX-License-Identifier: MIT
/* The state of many hosts, as a Prometheus that scrapes `rmtool serve` has it. */
#pragma once

#include "runtime/report/report.h"

struct fleet_request {
	const char *url;
	const char *token, *ca_file, *match; /* each may be NULL */
	int64_t timeout; /* for each query */
	int64_t idle_for;
	bool wants_all;
};

/* The gravest first. */
enum fleet_status {
	FLEET_DOWN,
	FLEET_SICK,
	FLEET_THROTTLED,
	FLEET_IDLE,
	FLEET_UNKNOWN,
	FLEET_OK,
	FLEET_STATUSES
};

#define FLEET_STATUS_NAMES \
	((const char *const[]){ "down", "sick", "throttled", "idle", "unknown", "ok" })

struct fleet_totals {
	size_t hosts, gpus;
	size_t hosts_by_status[FLEET_STATUSES], gpus_by_status[FLEET_STATUSES];
	bool is_simulated; /* some host is */
	bool has_recent_workloads;
	char warning[300]; /* empty, or a line to show */
};

/* The module's one function: it queries Prometheus, and fills the rows and the zeroed `totals`. */
typedef enum rmt_status fleet_surveyor(const struct fleet_request *request, struct rows *rows,
				       struct fleet_totals *totals, struct rmt_error *err);
fleet_surveyor fleet_survey;
