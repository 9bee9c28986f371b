// SPDX-License-Identifier: MIT
#include "programs/serve/host_watch.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/vendor/nvml.h"

#define COMPARISON_PERIOD (10 * SECOND)

static enum rmt_status compare_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	return nvml_compare_versions(args->context, err);
}

static void compare_versions(struct host_watch *watch, const char *driver_version, int64_t now)
{
	static const struct worker_call_kind kind = { compare_in_worker, .title = "NVML" };
	enum worker_call_state state = worker_call_poll(&watch->comparer, now);
	if (state == CALL_ENDED) {
		text_copy(watch->result_version, sizeof(watch->result_version),
			  watch->compared_version);
		worker_call_reply(&watch->comparer, 0, &watch->result);
	}
	if (state != CALL_IDLE || !*driver_version || now < watch->next_comparison)
		return;
	watch->next_comparison = now + COMPARISON_PERIOD;
	text_copy(watch->compared_version, sizeof(watch->compared_version), driver_version);
	worker_call_start(&watch->comparer, &kind, driver_version,
			  (struct time_limits){ COMPARISON_PERIOD }, NULL);
}

void host_watch_update(struct host_watch *watch, struct monitor *monitor, bool has_restarted,
		       int64_t now)
{
	struct host_facts *host = &monitor->node->host;
	if (has_restarted)
		watch->next_comparison = 0;
	/* A call that a signal has stopped says nothing about the library. */
	if (host->nvml_response && worker_is_stopped(&monitor->workers[NVML_WORKER]))
		host->nvml_response = RESPONSE_PROMPT;
	compare_versions(watch, host->driver_version, now);
	if (*host->driver_version && strcmp(watch->result_version, host->driver_version) == 0)
		host_learn_library(&watch->result, host);
}
