// SPDX-License-Identifier: MIT
#include "runtime/monitor/process_list.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"

static enum rmt_status rm_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct process_table *table = args->context;
	struct gpu_users *users = args->result;
	struct users_reader reader = { 0 };
	if (!(table->wanted & LIST_PROCESSES)) {
		enum rmt_status status = mig_is_enabled(args->device, &users->has_mig, err);
		return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
	}
	enum rmt_status status = users_read(args->device, &reader, users, err);
	if (!status && (table->wanted & LIST_UTILIZATION))
		users_add_utilization(args->device, table->namespace == PID_NAMESPACE_FIRST, users);
	return status;
}

static enum rmt_status ask_rm(struct caller *caller, struct targets *targets,
			      const struct process_table *table, struct worker_call *workers,
			      struct rmt_error *err)
{
	static const struct worker_call_kind kind = { rm_in_worker, sizeof(struct gpu_users),
						      true };
	if (targets->inventory.has_rm && caller->sources != RMT_SOURCES_NVML)
		return targets_run(caller, targets, targets->chosen, workers, &kind, table, err);
	/* NVML must not start beside a hung GPU, and without RM only this read shows one. */
	return targets_identify(caller, targets, targets->chosen, err);
}

static bool is_open_to_nvml(const struct caller *caller, const struct gpu *gpu)
{
	bool is_awake =
		gpu->state == RMT_STATE_OK || (gpu->state == RMT_STATE_ASLEEP && caller->wakes);
	/* In a container with one MIG instance, only NVML gets at its processes. */
	bool is_refused = gpu->state == RMT_STATE_DENIED && !gpu->is_unreachable;
	return (is_awake || is_refused) && gpu->index >= 0;
}

/* Adds one GPU to the list. `answers` is NULL if NVML was not asked, or failed as a whole. */
static void add_gpu(struct process_list *list, struct targets *targets, unsigned position,
		    const struct gpu_users *from_rm, const struct nvml_request *request,
		    const struct nvml_answer *answers)
{
	struct gpu *gpu = &targets->inventory.gpus[position];
	struct rmt_error *error = &targets->errors[position];
	struct gpu_process_list *out = &list->gpus[position];
	const struct gpu_users *from_nvml = nvml_answer_users(answers, position);
	const struct gpu_users *users = from_rm ? from_rm : from_nvml;
	out->users_gap = out->devices_gap = from_rm ? RMT_GAP_NONE : targets_gap(targets, position);
	out->tasks = list->table.tasks + list->table.count;
	process_table_add(&list->table, gpu->index, from_rm, from_nvml);
	if (users) {
		out->users_gap = RMT_GAP_NONE;
		out->has_mig = users->has_mig;
		out->origin = users->origin;
		out->count = users->count;
		gpu->state = RMT_STATE_OK;
		*error = (struct rmt_error){ 0 };
	} else if ((request->users & BIT(position)) && !error->status) {
		*error = answers ? answers[position].users_error : list->nvml_error;
		out->users_gap = gap_of_status(error->status);
	}
	if (!(request->devices & BIT(position)))
		return;
	if (answers && !answers[position].devices_error.status) {
		out->devices = answers[position].devices;
		out->devices_gap = RMT_GAP_NONE;
		return;
	}
	if (answers)
		list->nvml_error = answers[position].devices_error;
	out->devices_gap = gap_of_status(list->nvml_error.status);
}

/* Asks NVML for what RM's workers could not tell, and fills the list from both. */
static void add_gpus(struct process_list *list, const struct caller *caller,
		     struct targets *targets, struct worker_call *rm)
{
	struct nvml_request request = { &targets->inventory, list->table.wanted };
	struct worker_call nvml = { 0 };
	/* These close their GPUs first, so that NVML's worker sees which ones it has to start. */
	workers_finish(rm->workers, COUNT(rm->workers));
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu_users *from_rm = worker_call_result(rm, position);
		if (from_rm || is_open_to_nvml(caller, &targets->inventory.gpus[position]))
			nvml_request_add(&request, position, from_rm);
	}
	if ((request.users || request.devices) &&
	    !targets_find_nvml_obstacle(caller, targets, &list->nvml_error))
		targets->is_nvml_late =
			worker_call_run(&nvml, &nvml_query, &request, caller->limits,
					&list->nvml_error) == RMT_ERR_TIMEOUT;
	FOR_EACH_BIT(position, targets->chosen)
		add_gpu(list, targets, position, worker_call_result(rm, position), &request,
			worker_call_result(&nvml, 0));
	worker_call_free(&nvml);
}

enum rmt_status process_list_take(struct caller *caller, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err)
{
	struct process_list *list = calloc(1, sizeof(*list));
	struct worker_call rm = { 0 };
	if (!list)
		return fail_no_memory(err);
	if (process_table_open(&list->table, wanted | LIST_ONCE, caller->limits.answer, err) ||
	    ask_rm(caller, targets, &list->table, &rm, err)) {
		process_list_free(list);
		return err->status;
	}
	add_gpus(list, caller, targets, &rm);
	worker_call_free(&rm);
	enum rmt_status status = process_table_name(&list->table, err);
	if (status)
		process_list_free(list);
	else
		*out = list;
	return status;
}

void process_list_free(struct process_list *list)
{
	if (list)
		process_table_close(&list->table);
	free(list);
}
