// SPDX-License-Identifier: MIT
#include "runtime/monitor/process_list.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/telemetry/nvml_rule.h"

struct list_request {
	const struct inventory *inventory;
	unsigned wanted;
	bool in_first_namespace;
	uint32_t users_from_nvml, kinds_from_nvml, devices_from_nvml; /* a bit for each position */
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

static enum rmt_status ask_rm(struct caller *caller, struct targets *targets,
			      struct list_request *request, struct process_list *list,
			      struct rmt_error *err)
{
	static const struct worker_call_kind kind = { rm_in_worker, sizeof(struct gpu_users),
						      true };
	struct worker_call workers = { 0 };
	bool uses_rm = targets->inventory.has_rm && caller->sources != RMT_SOURCES_NVML;
	enum rmt_status status = uses_rm ? targets_run(caller, targets, targets->chosen, &workers,
						       &kind, request, err)
					 : RMT_OK;
	FOR_EACH_BIT(position, status ? 0 : targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		const struct gpu_users *users = worker_call_result(&workers, position);
		struct gpu_process_list *out = &list->gpus[position];
		bool is_awake = gpu->state == RMT_STATE_OK ||
				(gpu->state == RMT_STATE_ASLEEP && caller->wakes);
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

static enum rmt_status nvml_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct list_request *request = args->context;
	struct nvml nvml;
	if (nvml_load(&nvml, err) ||
	    nvml_start_watched(&nvml, request->inventory, args->watch, err))
		return err->status;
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

/* Adds NVML's answer on one GPU to the list. `answer` is NULL if NVML failed as a whole. */
static void take_answer(struct targets *targets, const struct list_request *request,
			unsigned position, const struct nvml_answer *answer,
			struct process_list *list)
{
	struct gpu_process_list *out = &list->gpus[position];
	struct rmt_error *error = &targets->errors[position];
	const struct rmt_error *users_error = answer ? &answer->users_error : &list->nvml_error;
	const struct rmt_error *devices_error = answer ? &answer->devices_error : &list->nvml_error;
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
		list->nvml_error = *devices_error;
}

static void ask_nvml(struct caller *caller, struct targets *targets,
		     const struct list_request *request, struct process_list *list)
{
	static const struct worker_call_kind kind = { nvml_in_worker,
						      RMT_MAX_GPUS * sizeof(struct nvml_answer) };
	struct worker_call workers = { 0 };
	struct rmt_error *failure = &list->nvml_error;
	if (!nvml_find_obstacle(&targets->inventory, caller->sources, caller->wakes, failure))
		worker_call_run(&workers, &kind, request, caller->limits, failure);
	const struct nvml_answer *answers = worker_call_result(&workers, 0);
	FOR_EACH_BIT(position, left_to_nvml(request))
		take_answer(targets, request, position, answers ? answers + position : NULL, list);
	worker_call_free(&workers);
}

static enum rmt_status add_names(uint32_t positions, struct process_list *list,
				 struct rmt_error *err)
{
	size_t count = 0;
	uint32_t *pids = calloc((size_t)RMT_MAX_GPUS * MAX_PROCESSES, sizeof(*pids));
	if (!pids)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	FOR_EACH_BIT(position, positions) {
		for (size_t i = 0; i < list->gpus[position].users.count; i++)
			pids[count++] = list->gpus[position].users.items[i].pid;
	}
	enum rmt_status status = pid_name_cache_request(&list->names, pids, count, err);
	pid_name_cache_wait(&list->names);
	free(pids);
	return status;
}

enum rmt_status process_list_take(struct caller *caller, struct targets *targets, unsigned wanted,
				  struct process_list **out, struct rmt_error *err)
{
	struct process_list *list = *out = calloc(1, sizeof(*list));
	if (!list)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	list->namespace = host_pid_namespace();
	pid_name_cache_init(&list->names,
			    NAMES_WITH_COMMANDS | (wanted & LIST_CUDA ? NAMES_WITH_CUDA : 0),
			    caller->limits.answer);
	struct list_request request = { &targets->inventory, wanted,
					list->namespace == PID_NAMESPACE_FIRST };
	enum rmt_status status = ask_rm(caller, targets, &request, list, err);
	if (!status && left_to_nvml(&request))
		ask_nvml(caller, targets, &request, list);
	if (!status && (wanted & LIST_NAMES))
		status = add_names(targets->chosen, list, err);
	return status;
}

void process_list_free(struct process_list *list)
{
	if (list)
		pid_name_cache_free(&list->names);
	free(list);
}
