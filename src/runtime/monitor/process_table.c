// SPDX-License-Identifier: MIT
#include "runtime/monitor/process_table.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/host/pods.h"
#include "lib/telemetry/nvml_rule.h"

/* Graphics drivers make compute objects too, and only NVML knows who really runs CUDA. */
static bool has_unclear_kind(const struct gpu_user *user)
{
	return user->is_compute && user->is_graphics;
}

void nvml_request_add(struct nvml_request *request, unsigned position,
		      const struct gpu_users *from_rm)
{
	if (!from_rm && (request->wanted & LIST_PROCESSES))
		request->users |= BIT(position);
	for (size_t i = 0; from_rm && i < from_rm->count; i++)
		if (has_unclear_kind(&from_rm->items[i]))
			request->users |= BIT(position);
	if ((!from_rm || from_rm->has_mig) && (request->wanted & LIST_MIG_DEVICES))
		request->devices |= BIT(position);
}

static enum rmt_status ask_nvml(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct nvml_request *request = args->context;
	struct nvml nvml;
	if (nvml_load(&nvml, err))
		return err->status;
	if (request->wanted & LIST_ONCE
		    ? nvml_start_watched(&nvml, request->inventory, args->watch, err)
		    : nvml_start(&nvml, err))
		return err->status;
	FOR_EACH_BIT(position, request->users | request->devices) {
		const struct gpu *gpu = &request->inventory->gpus[position];
		struct nvml_answer *answer = (struct nvml_answer *)args->result + position;
		nvml_device device = NULL;
		if (nvml_find(&nvml, gpu->uuid, &gpu->address, &device, &answer->users_error)) {
			answer->devices_error = answer->users_error;
			continue;
		}
		if ((request->users & BIT(position)) &&
		    users_read_nvml(&nvml, device, &answer->users, &answer->users_error) == RMT_OK)
			answer->time = clock_now();
		if ((request->devices & BIT(position)) &&
		    mig_devices_read(&nvml, device, request->wanted & LIST_MIG_DETAILS,
				     &answer->devices, &answer->devices_error) == RMT_OK)
			answer->devices_time = clock_now();
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

const struct worker_call_kind nvml_query = { ask_nvml, RMT_MAX_GPUS * sizeof(struct nvml_answer),
					     .title = "NVML" };

const struct gpu_users *nvml_answer_users(const struct nvml_answer *answers, unsigned position)
{
	return answers && answers[position].time ? &answers[position].users : NULL;
}

enum rmt_status process_table_open(struct process_table *table, unsigned wanted, int64_t deadline,
				   struct rmt_error *err)
{
	*table = (struct process_table){ .namespace = host_pid_namespace(), .wanted = wanted };
	pid_name_cache_init(&table->names, wanted & LIST_CUDA ? DETAIL_CUDA : DETAIL_COMMAND,
			    deadline);
	table->names.measures_usage = wanted & LIST_USAGE;
	table->tasks =
		reallocarray(NULL, (size_t)RMT_MAX_GPUS * MAX_PROCESSES, sizeof(struct task));
	return table->tasks ? RMT_OK : fail_no_memory(err);
}

void process_table_add(struct process_table *table, int gpu, const struct gpu_users *from_rm,
		       const struct gpu_users *from_nvml)
{
	const struct gpu_users *users = from_rm ? from_rm : from_nvml;
	/* A worker may be rewriting the list, so its count is read once and is not trusted. */
	size_t count = users ? users->count : 0;
	for (size_t i = 0; i < MIN(count, MAX_PROCESSES); i++) {
		struct gpu_user user = users->items[i];
		const struct gpu_user *known = from_nvml ? users_find(from_nvml, user.pid) : NULL;
		if (known && has_unclear_kind(&user)) {
			user.is_compute = known->is_compute;
			user.is_graphics = known->is_graphics;
		}
		table->tasks[table->count++] = (struct task){ gpu, user };
	}
}

static enum rmt_status request_names(struct process_table *table, struct rmt_error *err)
{
	uint32_t *pids = calloc(table->count + 1, sizeof(*pids));
	if (!pids)
		return fail_no_memory(err);
	for (size_t i = 0; i < table->count; i++)
		pids[i] = table->tasks[i].user.pid;
	enum rmt_status status = pid_name_cache_request(&table->names, pids, table->count, err);
	free(pids);
	return status;
}

enum rmt_status process_table_name(struct process_table *table, struct rmt_error *err)
{
	pid_name_cache_collect(&table->names, clock_now());
	enum rmt_status status = table->wanted & LIST_NAMES ? request_names(table, err) : RMT_OK;
	if (table->wanted & LIST_ONCE)
		pid_name_cache_wait(&table->names);
	for (struct task *task = table->tasks; task < table->tasks + table->count; task++)
		task->process = pid_name_cache_find(&table->names, task->user.pid);
	return status;
}

void process_table_name_pods(const struct process_table *table, const char *folder)
{
	for (size_t i = 0; i < table->count; i++)
		if (pods_learn(folder, &table->tasks[i].process->workload))
			return;
}

void process_table_close(struct process_table *table)
{
	pid_name_cache_free(&table->names);
	free(table->tasks);
}
