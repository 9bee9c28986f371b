// SPDX-License-Identifier: MIT
#include "programs/serve/host_watch.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/vendor/nvml.h"

#define SURVEY_PERIOD (60 * SECOND) /* of the PCI bus, for changes that leave the driver alone */
#define COMPARISON_PERIOD (10 * SECOND)

enum rmt_status host_watch_start(struct host_watch *watch, struct rmt_error *err)
{
	watch->running = shared_allocate(sizeof(*watch->running));
	return watch->running ? RMT_OK : fail(err, RMT_ERR_FAILED, "out of memory");
}

static void compare_in_worker(void *context)
{
	struct version_comparison *comparison = context;
	struct rmt_error error = { 0 };
	bool differs = nvml_compare_versions(comparison->driver_version, &error) != RMT_OK;
	comparison->result = differs ? error : (struct rmt_error){ 0 };
}

static void compare_versions(struct host_watch *watch, const char *driver_version, int64_t now)
{
	enum async_call_state state = async_call_check(&watch->comparer, now);
	if (state == ASYNC_CALL_ENDED)
		watch->latest = *watch->running;
	if (state != ASYNC_CALL_IDLE || !*driver_version || now < watch->next_comparison)
		return;
	watch->next_comparison = now + COMPARISON_PERIOD;
	text_copy(watch->running->driver_version, sizeof(watch->running->driver_version),
		  driver_version);
	error_set(&watch->running->result, RMT_ERR_FAILED, "the look at NVML's file ended early");
	async_call_start(&watch->comparer, "NVML", compare_in_worker, watch->running,
			 watch->next_comparison);
}

void host_watch_update(struct host_watch *watch, struct node *node, const struct samplers *samplers,
		       bool has_new_pool, int64_t now)
{
	const struct reading_store *store = samplers->pool.store;
	struct host_facts *host = &node->host;
	if (has_new_pool)
		watch->next_survey = watch->next_comparison = 0;
	if (store && now >= watch->next_survey) {
		node_survey(node, &store->inventory, &samplers->driver_error);
		watch->next_survey = now + SURVEY_PERIOD;
	}
	node_learn(node, store, now);
	/* A call that a signal has stopped says nothing about the library. */
	if (host->nvml_response && worker_is_stopped(&samplers->pool.workers[NVML_WORKER]))
		host->nvml_response = RESPONSE_PROMPT;
	compare_versions(watch, host->driver_version, now);
	if (*host->driver_version &&
	    strcmp(watch->latest.driver_version, host->driver_version) == 0)
		host_learn_library(&watch->latest.result, host);
}
