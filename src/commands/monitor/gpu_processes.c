// SPDX-License-Identifier: MIT
#include "commands/monitor/gpu_processes.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/host/cuda_process.h"
#include "lib/host/slurm.h"
#include "lib/telemetry/feed.h"

struct request {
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

static enum rmt_status rm_job(const struct job_call *job, struct rmt_error *err)
{
	const struct request *request = job->context;
	struct gpu_users *users = job->result;
	struct users_reader reader = { 0 };
	if (!(request->wanted & CENSUS_PROCESSES)) {
		enum rmt_status status = mig_is_enabled(job->device, &users->has_mig, err);
		return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
	}
	enum rmt_status status = users_read(job->device, &reader, users, err);
	if (!status && (request->wanted & CENSUS_UTILIZATION))
		users_add_utilization(job->device, request->in_first_namespace, users);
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
			      struct request *request, struct census *census, struct rmt_error *err)
{
	static const struct job_kind kind = { rm_job, sizeof(struct gpu_users), true };
	struct jobs jobs = { .kind = &kind, .context = request };
	bool uses_rm = targets->inventory.has_rm &&
		       argument(call, &source_option).number != RMT_SOURCES_NVML;
	enum rmt_status status =
		uses_rm ? targets_run(call, targets, targets->chosen, &jobs, err) : RMT_OK;
	FOR_EACH_BIT(position, status ? 0 : targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		const struct gpu_users *users = targets_result(targets, &jobs, position);
		struct gpu_census *out = &census->gpus[position];
		bool is_awake = gpu->state == RMT_STATE_OK || (gpu->state == RMT_STATE_ASLEEP &&
							       argument(call, &wake_option).given);
		/* In a container with one MIG instance, only NVML gets at its processes. */
		bool is_refused = gpu->state == RMT_STATE_DENIED && !gpu->is_unreachable;
		bool is_open_to_nvml = (is_awake || is_refused) && gpu->index >= 0;
		out->users_gap = users ? RMT_GAP_NONE : targets_gap(targets, position);
		out->devices_gap = out->users_gap;
		if (users)
			users_copy(&out->users, users);
		if (!users && is_open_to_nvml && (request->wanted & CENSUS_PROCESSES))
			request->users_from_nvml |= BIT(position);
		if (users && has_unclear_kind(users))
			request->kinds_from_nvml |= BIT(position);
		if ((users ? users->has_mig : is_open_to_nvml) &&
		    (request->wanted & CENSUS_MIG_DEVICES))
			request->devices_from_nvml |= BIT(position);
	}
	jobs_free(&jobs);
	return status;
}

static uint32_t left_to_nvml(const struct request *request)
{
	return request->users_from_nvml | request->kinds_from_nvml | request->devices_from_nvml;
}

enum rmt_status start_nvml_in_job(const struct job_call *job, const struct inventory *inventory,
				  struct nvml *nvml, struct rmt_error *err)
{
	enum rmt_status status = nvml_load(nvml, err);
	bool starts = !status && nvml_starts_a_gpu(inventory);
	if (starts)
		job->watch->notify(job->watch->context, true);
	if (!status)
		status = nvml_start(nvml, err);
	if (starts)
		job->watch->notify(job->watch->context, false);
	return status;
}

static enum rmt_status nvml_job(const struct job_call *job, struct rmt_error *err)
{
	const struct request *request = job->context;
	struct nvml nvml;
	enum rmt_status status = start_nvml_in_job(job, request->inventory, &nvml, err);
	if (status)
		return status;
	FOR_EACH_BIT(position, left_to_nvml(request)) {
		const struct gpu *gpu = &request->inventory->gpus[position];
		struct nvml_answer *answer = (struct nvml_answer *)job->result + position;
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
static void take_answer(struct targets *targets, const struct request *request, unsigned position,
			const struct nvml_answer *answer, struct census *census)
{
	struct gpu_census *out = &census->gpus[position];
	struct rmt_error *error = &targets->errors[position];
	const struct rmt_error *users_error = answer ? &answer->users_error : &census->nvml_error;
	const struct rmt_error *devices_error =
		answer ? &answer->devices_error : &census->nvml_error;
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
		census->nvml_error = *devices_error;
}

static enum rmt_status run_alone(const struct invocation *call, struct jobs *jobs,
				 struct rmt_error *err)
{
	jobs->count = 1;
	return jobs_run(jobs, (int64_t)argument(call, &deadline_option).number,
			(int64_t)argument(call, &start_deadline_option).number, err);
}

static void ask_nvml(struct invocation *call, struct targets *targets,
		     const struct request *request, struct census *census)
{
	static const struct job_kind kind = { nvml_job, RMT_MAX_GPUS * sizeof(struct nvml_answer) };
	struct jobs jobs = { .kind = &kind, .context = request };
	struct rmt_error *failure = &census->nvml_error;
	if (!allow_nvml(call, &targets->inventory, failure) && !run_alone(call, &jobs, failure))
		*failure = jobs.items[0].error;
	const struct nvml_answer *answers = failure->status ? NULL : jobs.items[0].result;
	FOR_EACH_BIT(position, left_to_nvml(request))
		take_answer(targets, request, position, answers ? answers + position : NULL,
			    census);
	jobs_free(&jobs);
}

static void renew_deadline(const void *context)
{
	const struct job_call *job = context;
	job->watch->notify(job->watch->context, false);
}

/* It writes to shared memory, so what it found before it got stuck still counts. */
static enum rmt_status names_job(const struct job_call *job, struct rmt_error *err)
{
	(void)err;
	const struct census *census = job->context;
	const struct progress progress = { renew_deadline, job };
	host_processes_examine(census->processes, census->process_count, progress);
	slurm_find_job_numbers(census->processes, census->process_count, NULL, 0, progress);
	if (!census->skips_commands)
		host_processes_add_commands(census->processes, census->process_count, progress);
	if (census->looks_for_cuda)
		host_processes_look_for_cuda(census->processes, census->process_count, progress);
	return RMT_OK;
}

static enum rmt_status name_pids(const struct invocation *call, uint32_t *pids, size_t count,
				 struct census *census, struct rmt_error *err)
{
	static const struct job_kind kind = { names_job };
	count = pids_make_unique(pids, count);
	census->processes = count ? shared_allocate(count * sizeof(*census->processes)) : NULL;
	for (; census->processes && census->process_count < count; census->process_count++)
		census->processes[census->process_count].pid = pids[census->process_count];
	if (!census->processes)
		return count ? fail(err, RMT_ERR_FAILED, "out of memory") : RMT_OK;
	struct jobs jobs = { .kind = &kind, .context = census };
	enum rmt_status status = run_alone(call, &jobs, err);
	jobs_free(&jobs);
	return status;
}

static enum rmt_status add_names(const struct invocation *call, uint32_t positions,
				 struct census *census, struct rmt_error *err)
{
	size_t count = 0;
	uint32_t *pids = calloc((size_t)RMT_MAX_GPUS * MAX_PROCESSES, sizeof(*pids));
	if (!pids)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	FOR_EACH_BIT(position, positions) {
		for (size_t i = 0; i < census->gpus[position].users.count; i++)
			pids[count++] = census->gpus[position].users.items[i].pid;
	}
	enum rmt_status status = name_pids(call, pids, count, census, err);
	free(pids);
	return status;
}

enum rmt_status census_of_pids(const struct invocation *call, uint32_t *pids, size_t count,
			       struct census **out, struct rmt_error *err)
{
	struct census *census = *out = calloc(1, sizeof(*census));
	if (!census)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	census->namespace = host_pid_namespace();
	census->skips_commands = true;
	return name_pids(call, pids, count, census, err);
}

enum rmt_status census_take(struct invocation *call, struct targets *targets, unsigned wanted,
			    struct census **out, struct rmt_error *err)
{
	struct census *census = *out = calloc(1, sizeof(*census));
	if (!census)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	census->namespace = host_pid_namespace();
	census->looks_for_cuda = wanted & CENSUS_CUDA;
	struct request request = { &targets->inventory, wanted,
				   census->namespace == PID_NAMESPACE_FIRST };
	enum rmt_status status = ask_rm(call, targets, &request, census, err);
	if (!status && left_to_nvml(&request))
		ask_nvml(call, targets, &request, census);
	if (!status && (wanted & CENSUS_NAMES))
		status = add_names(call, targets->chosen, census, err);
	return status;
}

const struct host_process *census_process(const struct census *census, uint32_t pid)
{
	return host_processes_find(census->processes, census->process_count, pid);
}

const char *census_program(const struct census *census, uint32_t pid)
{
	const struct host_process *process = census_process(census, pid);
	if (!process_is_named(process))
		return NULL;
	return process->has_command ? process->program : process->name;
}

void census_free(struct census *census)
{
	if (census)
		shared_free(census->processes, census->process_count * sizeof(*census->processes));
	free(census);
}
