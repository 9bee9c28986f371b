// SPDX-License-Identifier: MIT
#include "commands/monitor/gpu_processes.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/host/cuda_process.h"
#include "lib/host/slurm.h"
#include "lib/telemetry/feed.h"

struct list_request {
	const struct inventory *inventory;
	unsigned wanted;
	bool in_first_namespace;
	uint32_t users_from_nvml, kinds_from_nvml, devices_from_nvml; /* positions */
};

struct nvml_answer {
	struct rmt_error users_error, devices_error;
	struct gpu_users users;
	struct mig_devices devices;
};

static enum rmt_status rm_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct list_request *request = args->context;
	struct gpu_users *users = args->result;
	struct users_reader reader = { 0 };
	if (!(request->wanted & LIST_PROCESSES)) {
		enum rmt_status status = mig_is_enabled(args->device, &users->has_mig, err);
		return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
	}
	enum rmt_status status = users_read(args->device, &reader, users, err);
	if (!status && (request->wanted & LIST_UTILIZATION))
		users_add_utilization(args->device, request->in_first_namespace, users);
	return status;
}

/* Graphics drivers make compute objects too, and only NVML knows who really runs CUDA. */
static bool has_unclear_kind(const struct gpu_users *users)
{
	for (size_t i = 0; i < users->count; i++)
		if (users->items[i].is_compute && users->items[i].is_graphics)
			return true;
	return false;
}

static enum rmt_status ask_rm(struct invocation *call, struct targets *targets,
			      struct list_request *request, struct process_list *process_list,
			      struct rmt_error *err)
{
	static const struct worker_call_kind kind = { rm_in_worker, sizeof(struct gpu_users),
						      true };
	struct worker_call workers = { 0 };
	bool uses_rm = targets->inventory.has_rm &&
		       argument(call, &source_option).number != RMT_SOURCES_NVML;
	enum rmt_status status = uses_rm ? targets_run(&call->caller, targets, targets->chosen,
						       &workers, &kind, request, err)
					 : RMT_OK;
	FOR_EACH_BIT(position, status ? 0 : targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		const struct gpu_users *users = worker_call_result(&workers, position);
		struct gpu_process_list *out = &process_list->gpus[position];
		bool is_awake = gpu->state == RMT_STATE_OK || (gpu->state == RMT_STATE_ASLEEP &&
							       argument(call, &wake_option).given);
		/* In a container with one MIG instance, only NVML gets at its processes. */
		bool is_refused = gpu->state == RMT_STATE_DENIED && !gpu->is_unreachable;
		bool is_open_to_nvml = (is_awake || is_refused) && gpu->index >= 0;
		out->users_gap = users ? RMT_GAP_NONE : targets_gap(targets, position);
		out->devices_gap = out->users_gap;
		if (users)
			users_copy(&out->users, users);
		if (!users && is_open_to_nvml && (request->wanted & LIST_PROCESSES))
			request->users_from_nvml |= BIT(position);
		if (users && has_unclear_kind(users))
			request->kinds_from_nvml |= BIT(position);
		if ((users ? users->has_mig : is_open_to_nvml) &&
		    (request->wanted & LIST_MIG_DEVICES))
			request->devices_from_nvml |= BIT(position);
	}
	worker_call_free(&workers);
	return status;
}

static uint32_t left_to_nvml(const struct list_request *request)
{
	return request->users_from_nvml | request->kinds_from_nvml | request->devices_from_nvml;
}

enum rmt_status start_nvml_in_worker(const struct worker_call_args *args,
				     const struct inventory *inventory, struct nvml *nvml,
				     struct rmt_error *err)
{
	enum rmt_status status = nvml_load(nvml, err);
	bool starts = !status && nvml_starts_a_gpu(inventory);
	if (starts)
		args->watch->notify(args->watch->context, true);
	if (!status)
		status = nvml_start(nvml, err);
	if (starts)
		args->watch->notify(args->watch->context, false);
	return status;
}

static enum rmt_status nvml_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct list_request *request = args->context;
	struct nvml nvml;
	enum rmt_status status = start_nvml_in_worker(args, request->inventory, &nvml, err);
	if (status)
		return status;
	FOR_EACH_BIT(position, left_to_nvml(request)) {
		const struct gpu *gpu = &request->inventory->gpus[position];
		struct nvml_answer *answer = (struct nvml_answer *)args->result + position;
		nvml_device device = NULL;
		if (nvml_find(&nvml, gpu->uuid, &gpu->address, &device, &answer->users_error)) {
			answer->devices_error = answer->users_error;
			continue;
		}
		if ((request->users_from_nvml | request->kinds_from_nvml) & BIT(position))
			users_read_nvml(&nvml, device, &answer->users, &answer->users_error);
		if (request->devices_from_nvml & BIT(position))
			mig_devices_read(&nvml, device, &answer->devices, &answer->devices_error);
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

enum rmt_status allow_nvml(const struct invocation *call, const struct inventory *inventory,
			   struct rmt_error *err)
{
	char title[GPU_TITLE_SIZE];
	if (argument(call, &source_option).number == RMT_SOURCES_RM)
		return fail(err, RMT_ERR_NVML_ABSENT, "only NVML tells this, and --source is rm");
	for (const struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count;
	     gpu++) {
		if (gpu->index >= 0 && gpu->state == RMT_STATE_HUNG)
			return fail(err, RMT_ERR_NVML_INIT,
				    "NVML was not started, since %s is hung",
				    gpu_title(gpu, title));
		if (gpu->index >= 0 && gpu->state == RMT_STATE_ASLEEP &&
		    !argument(call, &wake_option).given)
			return fail(
				err, RMT_ERR_NVML_INIT,
				"NVML was not started, since it would wake %s; --wake allows that",
				gpu_title(gpu, title));
	}
	return RMT_OK;
}

static void take_kinds(struct gpu_users *users, const struct gpu_users *from_nvml)
{
	for (size_t i = 0; i < from_nvml->count; i++) {
		struct gpu_user *user = users_find(users, from_nvml->items[i].pid);
		if (user && user->is_compute && user->is_graphics) {
			user->is_compute = from_nvml->items[i].is_compute;
			user->is_graphics = from_nvml->items[i].is_graphics;
		}
	}
}

/* `answer` is NULL if NVML failed as a whole. */
static void take_answer(struct targets *targets, const struct list_request *request,
			unsigned position, const struct nvml_answer *answer,
			struct process_list *process_list)
{
	struct gpu_process_list *out = &process_list->gpus[position];
	struct rmt_error *error = &targets->errors[position];
	const struct rmt_error *users_error =
		answer ? &answer->users_error : &process_list->nvml_error;
	const struct rmt_error *devices_error =
		answer ? &answer->devices_error : &process_list->nvml_error;
	bool has_users = answer && !users_error->status;
	if ((request->kinds_from_nvml & BIT(position)) && has_users)
		take_kinds(&out->users, &answer->users);
	if ((request->users_from_nvml & BIT(position)) && has_users) {
		users_copy(&out->users, &answer->users);
		out->users_gap = RMT_GAP_NONE;
		targets->inventory.gpus[position].state = RMT_STATE_OK;
		*error = (struct rmt_error){ 0 };
	} else if ((request->users_from_nvml & BIT(position)) && !error->status) {
		*error = *users_error;
		out->users_gap = gap_of_status(error->status);
	}
	if (!(request->devices_from_nvml & BIT(position)))
		return;
	out->devices_gap = devices_error->status ? gap_of_status(devices_error->status) : 0;
	if (answer && !devices_error->status)
		out->devices = answer->devices;
	else if (answer)
		process_list->nvml_error = *devices_error;
}

static void ask_nvml(struct invocation *call, struct targets *targets,
		     const struct list_request *request, struct process_list *process_list)
{
	static const struct worker_call_kind kind = { nvml_in_worker,
						      RMT_MAX_GPUS * sizeof(struct nvml_answer) };
	struct worker_call workers = { 0 };
	struct rmt_error *failure = &process_list->nvml_error;
	if (!allow_nvml(call, &targets->inventory, failure))
		worker_call_run(&workers, &kind, request, call->caller.limits, failure);
	const struct nvml_answer *answers = worker_call_result(&workers, 0);
	FOR_EACH_BIT(position, left_to_nvml(request))
		take_answer(targets, request, position, answers ? answers + position : NULL,
			    process_list);
	worker_call_free(&workers);
}

/* It writes to shared memory, so what it found before it got stuck still counts. */
static enum rmt_status names_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	(void)err;
	const struct process_list *process_list = args->context;
	const struct scan_progress progress = { worker_renew_deadline, args };
	host_processes_examine(process_list->processes, process_list->process_count, progress);
	slurm_find_job_numbers(process_list->processes, process_list->process_count, NULL, 0,
			       progress);
	if (!process_list->skips_commands)
		host_processes_add_commands(process_list->processes, process_list->process_count,
					    progress);
	if (process_list->looks_for_cuda)
		host_processes_look_for_cuda(process_list->processes, process_list->process_count,
					     progress);
	return RMT_OK;
}

static enum rmt_status name_pids(const struct invocation *call, uint32_t *pids, size_t count,
				 struct process_list *process_list, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { names_in_worker };
	count = pids_make_unique(pids, count);
	process_list->processes =
		count ? shared_allocate(count * sizeof(*process_list->processes)) : NULL;
	for (; process_list->processes && process_list->process_count < count;
	     process_list->process_count++)
		process_list->processes[process_list->process_count].pid =
			pids[process_list->process_count];
	if (!process_list->processes)
		return count ? fail(err, RMT_ERR_FAILED, "out of memory") : RMT_OK;
	struct worker_call workers = { 0 };
	enum rmt_status status =
		worker_call_start(&workers, &kind, process_list, call->caller.limits, err);
	if (!status)
		worker_call_wait(&workers);
	worker_call_free(&workers);
	return status;
}

static enum rmt_status add_names(const struct invocation *call, uint32_t positions,
				 struct process_list *process_list, struct rmt_error *err)
{
	size_t count = 0;
	uint32_t *pids = calloc((size_t)RMT_MAX_GPUS * MAX_PROCESSES, sizeof(*pids));
	if (!pids)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	FOR_EACH_BIT(position, positions) {
		for (size_t i = 0; i < process_list->gpus[position].users.count; i++)
			pids[count++] = process_list->gpus[position].users.items[i].pid;
	}
	enum rmt_status status = name_pids(call, pids, count, process_list, err);
	free(pids);
	return status;
}

enum rmt_status process_list_of_pids(const struct invocation *call, uint32_t *pids, size_t count,
				     struct process_list **out, struct rmt_error *err)
{
	struct process_list *process_list = *out = calloc(1, sizeof(*process_list));
	if (!process_list)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	process_list->namespace = host_pid_namespace();
	process_list->skips_commands = true;
	return name_pids(call, pids, count, process_list, err);
}

enum rmt_status process_list_take(struct invocation *call, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err)
{
	struct process_list *process_list = *out = calloc(1, sizeof(*process_list));
	if (!process_list)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	process_list->namespace = host_pid_namespace();
	process_list->looks_for_cuda = wanted & LIST_CUDA;
	struct list_request request = { &targets->inventory, wanted,
					process_list->namespace == PID_NAMESPACE_FIRST };
	enum rmt_status status = ask_rm(call, targets, &request, process_list, err);
	if (!status && left_to_nvml(&request))
		ask_nvml(call, targets, &request, process_list);
	if (!status && (wanted & LIST_NAMES))
		status = add_names(call, targets->chosen, process_list, err);
	return status;
}

const struct host_process *process_list_find(const struct process_list *process_list, uint32_t pid)
{
	return host_processes_find(process_list->processes, process_list->process_count, pid);
}

const char *process_list_program(const struct process_list *process_list, uint32_t pid)
{
	const struct host_process *process = process_list_find(process_list, pid);
	if (!process_is_named(process))
		return NULL;
	return process->has_command ? process->program : process->name;
}

void process_list_free(struct process_list *process_list)
{
	if (process_list)
		shared_free(process_list->processes,
			    process_list->process_count * sizeof(*process_list->processes));
	free(process_list);
}
