// SPDX-License-Identifier: MIT
#include "runtime/monitor/version_check.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/host/module.h"
#include "lib/vendor/nvml.h"

#define COMPARISON_PERIOD (10 * SECOND)
#define SINGLE_PATIENCE (4 * SECOND)
#define HOLDER_SEARCH (250 * MILLISECOND)

struct comparison {
	const char *driver_version;
	bool names_holders;
};

static enum rmt_status compare(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct comparison *comparison = args->context;
	enum rmt_status status = nvml_compare_versions(comparison->driver_version, err);
	if (status == RMT_ERR_NVML_INIT && comparison->names_holders) {
		char holders[192];
		module_describe_holders(holders, sizeof(holders), clock_now() + HOLDER_SEARCH);
		text_append(err->message, sizeof(err->message), "; it is held by %s", holders);
	}
	return status;
}

static const struct worker_call_kind kind = { compare, .title = "NVML" };

void version_check_poll(struct version_check *check, struct host_facts *host, int64_t now)
{
	enum worker_call_state state = worker_call_poll(&check->worker, now);
	if (state == CALL_ENDED) {
		text_copy(check->result_version, sizeof(check->result_version),
			  check->asked_version);
		worker_call_reply(&check->worker, 0, &check->result);
	}
	if (!*host->driver_version)
		return;
	if (state == CALL_IDLE && now >= check->next_time) {
		check->next_time = now + COMPARISON_PERIOD;
		text_copy(check->asked_version, sizeof(check->asked_version), host->driver_version);
		worker_call_start(&check->worker, &kind,
				  &(struct comparison){ host->driver_version },
				  (struct time_limits){ COMPARISON_PERIOD }, NULL);
	}
	if (strcmp(check->result_version, host->driver_version) == 0)
		host_learn_library(&check->result, host);
}

void version_check_run(struct host_facts *host)
{
	if (host->has_tried_nvml || host->nvml_response == RESPONSE_STUCK ||
	    host->nvml_error.code || !*host->driver_version ||
	    host->nvml_error.status == RMT_ERR_NVML_ABSENT)
		return;
	const struct comparison comparison = { host->driver_version, .names_holders = true };
	struct worker_call worker = { 0 };
	struct rmt_error result;
	worker_call_run(&worker, &kind, &comparison, (struct time_limits){ SINGLE_PATIENCE },
			&result);
	host_learn_library(&result, host);
	worker_call_free(&worker);
}
