// SPDX-License-Identifier: MIT
#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/util.h"
#include "runtime/monitor/process_list.h"

static const struct command_option idle_option = {
	.name = "idle",
	.help = "Add a row for each GPU or MIG instance that has no process",
};

static const struct field usage_fields[] = {
	{ "pid", NULL, "Process id, as the driver gives it", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "pid_namespace", "PID-NS", "own, or other if the pid means nothing in our /proc",
	  FIELD_TEXT },
	{ "type", NULL, "compute, graphics, both or other", FIELD_TEXT },
	{ "mem_used_bytes", "MEMORY", "GPU memory that it owns", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "gpu_utilization_percent", "UTIL",
	  "Its share of the graphics and compute engine's time, over about 10 s", FIELD_UNSIGNED,
	  UNIT_PERCENT, ROLE_GAUGE },
	{ 0 },
};

static const struct field identity_fields[] = {
	{ "uid", NULL, "Real user id", FIELD_UNSIGNED },
	{ "user", NULL, "That user's name, or else the number", FIELD_TEXT },
	{ "process", NULL, "The kernel's short name for it", FIELD_TEXT },
	{ "command", NULL, "The first 511 bytes of its arguments", FIELD_TEXT },
	{ "job", NULL, "In short: SCHEDULER:JOB, else pod:UID, else RUNTIME:ID", FIELD_TEXT },
	{ "container_runtime", NULL,
	  "docker, podman, cri-o, containerd, lxc, apptainer or singularity", FIELD_TEXT },
	{ "container_id", NULL, "The container's whole id", FIELD_TEXT },
	{ "pod_uid", NULL, "UID of the Kubernetes pod", FIELD_TEXT },
	{ "slurm_job", NULL, "Slurm's job id, or its SLUID if the number cannot be found",
	  FIELD_TEXT },
	{ "slurm_step", NULL, "The step of that job", FIELD_TEXT },
	{ "slurm_sluid", NULL, "That job's unique id, if its cgroup is named by it", FIELD_TEXT },
	{ "scheduler", NULL, "slurm, pbs, lsf or nomad", FIELD_TEXT },
	{ "job_id", NULL, "The job's id under any scheduler; for Nomad, the allocation's",
	  FIELD_TEXT },
	{ "job_step", NULL, "Slurm's step, or Nomad's task", FIELD_TEXT },
	{ 0 },
};

static const struct field instance_fields[] = {
	{ "gpu_instance", "GI", "Id of the MIG GPU instance", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "compute_instance", "CI", "Id of the compute instance within it", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ 0 },
};

static const struct field mig_device_fields[] = {
	{ "mig_profile", "PROFILE", "The instance's size, such as 1g.10gb", FIELD_TEXT },
	{ "mig_uuid", NULL, "The instance's name for CUDA_VISIBLE_DEVICES", FIELD_TEXT },
	{ "mig_mem_used_bytes", "MIG-USED", "Memory in use in the whole instance", FIELD_UNSIGNED,
	  UNIT_BYTES, ROLE_GAUGE },
	{ "mig_mem_total_bytes", "MIG-TOTAL", "Memory of the instance", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ 0 },
};

static void set_identity(struct rows *rows, struct row *row, const struct host_process *process)
{
	const struct workload *workload = &process->workload;
	if (process->standing == PID_UNEXAMINED)
		row_set_gap(rows, row, "pid_namespace", process_gap(process));
	else
		row_set_text(rows, row, "pid_namespace",
			     process->standing == PID_FOREIGN ? "other" : "own");
	if (!process_is_named(process)) {
		row_set_gaps(rows, row, identity_fields, process_gap(process));
		return;
	}
	row_set(rows, row, "uid", process->uid);
	row_set_text(rows, row, "user", process->user);
	row_set_text(rows, row, "process", process->name);
	row_set_text(rows, row, "command", process->has_command ? process->command : process->name);
	row_set_unless_empty(rows, row, "job", workload_title(workload).text);
	row_set_unless_empty(rows, row, "container_runtime", workload->runtime);
	row_set_unless_empty(rows, row, "container_id", workload->container);
	row_set_unless_empty(rows, row, "pod_uid", workload->pod);
	row_set_unless_empty(rows, row, "scheduler", workload->scheduler);
	row_set_unless_empty(rows, row, "job_id", workload->job);
	row_set_unless_empty(rows, row, "job_step", workload->step);
	if (*workload_slurm_job(workload)) {
		row_set_text(rows, row, "slurm_job", workload->job);
		row_set_unless_empty(rows, row, "slurm_step", workload->step);
		row_set_unless_empty(rows, row, "slurm_sluid", workload->sluid);
	}
}

static void set_mig_device(struct rows *rows, struct row *row, const struct mig_device *device)
{
	row_set_unless_empty(rows, row, "mig_profile", device->profile);
	row_set_unless_empty(rows, row, "mig_uuid", device->uuid);
	if (!device->memory_gap) {
		row_set(rows, row, "mig_mem_used_bytes", device->memory.used);
		row_set(rows, row, "mig_mem_total_bytes", device->memory.total);
	}
}

static void set_measured(struct rows *rows, struct row *row, const char *name, uint64_t number,
			 enum rmt_gap gap, enum rmt_origin origin)
{
	value_set_origin(row_set_or_gap(rows, row, name, number, gap), origin);
}

static void set_user(struct rows *rows, struct row *row, const struct gpu_process_list *gpu,
		     const struct gpu_user *user)
{
	static const char *const types[2][2] = { { "other", "graphics" }, { "compute", "both" } };
	const struct mig_device *device = mig_device_of(&gpu->devices, user);
	row_set(rows, row, "pid", user->pid);
	row_set_text(rows, row, "type", types[user->is_compute][user->is_graphics]);
	set_measured(rows, row, "mem_used_bytes", user->memory_bytes, user->memory_gap,
		     gpu->origin);
	set_measured(rows, row, "gpu_utilization_percent", user->utilization_percent,
		     user->utilization_gap, gpu->origin);
	set_mig_instances(rows, row, user->gpu_instance, user->compute_instance);
	if (device)
		set_mig_device(rows, row, device);
	else if (gpu->has_mig)
		row_set_gaps(rows, row, mig_device_fields,
			     gpu->devices_gap ? gpu->devices_gap : RMT_GAP_NO_SOURCE);
}

static void add_rows(struct invocation *call, const struct inventory *inventory,
		     const struct process_list *list, size_t position)
{
	const struct gpu *gpu = &inventory->gpus[position];
	const struct gpu_process_list *found = &list->gpus[position];
	struct rows *rows = &call->rows;
	size_t count_before = rows->count;
	bool shows_idle = argument(call, &idle_option).given;
	uint32_t idle_devices = shows_idle ? BIT(found->devices.count) - 1 : 0;
	for (size_t i = 0; i < found->count; i++) {
		const struct gpu_user *user = &found->tasks[i].user;
		const struct mig_device *device = mig_device_of(&found->devices, user);
		struct row *row = add_gpu_row(call, inventory, gpu, NULL);
		set_user(rows, row, found, user);
		set_identity(rows, row, found->tasks[i].process);
		if (device)
			idle_devices &= ~BIT(device - found->devices.items);
	}
	FOR_EACH_BIT(i, idle_devices) {
		const struct mig_device *device = &found->devices.items[i];
		struct row *row = add_gpu_row(call, inventory, gpu, NULL);
		set_mig_instances(rows, row, device->gpu_instance, device->compute_instance);
		set_mig_device(rows, row, device);
	}
	/* A GPU that could not be asked must not pass for a free one. */
	if (found->users_gap)
		set_remaining_gaps(call, add_gpu_row(call, inventory, gpu, NULL), found->users_gap);
	else if (shows_idle && rows->count == count_before)
		add_gpu_row(call, inventory, gpu, NULL);
}

static size_t count_standing(const struct process_list *list, enum pid_standing standing)
{
	size_t count = 0;
	for (size_t i = 0; i < list->table.names.known.count; i++)
		count += list->table.names.known.items[i].standing == standing;
	return count;
}

static void mention_blind_spots(struct invocation *call, const struct process_list *list)
{
	if (count_standing(list, PID_FOREIGN))
		remark(call, NULL,
		       "some pids are from another PID namespace, so they have no name here; run "
		       "this on the host");
	else if (list->table.namespace != PID_NAMESPACE_FIRST)
		remark(call, NULL,
		       "this is not the host's PID namespace, so the driver hides the processes "
		       "outside it; run this on the host to see all");
	if (count_standing(list, PID_CONCEALED))
		remark(call, NULL, "/proc hides other users' processes, so they have no name here");
	if (count_standing(list, PID_UNEXAMINED))
		remark(call, NULL, "/proc or the user database did not answer in time");
}

/* A table drops the columns that are empty or dull on this machine. */
static void hide_dull_columns(struct invocation *call, const struct targets *targets,
			      const struct process_list *list)
{
	bool has_mig = false;
	bool all_answer = true;
	FOR_EACH_BIT(position, targets->chosen) {
		has_mig |= list->gpus[position].has_mig;
		all_answer &= !list->gpus[position].users_gap;
	}
	for (const struct field *field = mig_device_fields; !has_mig && field->name; field++)
		invocation_hide(call, field->name);
	if (!has_mig)
		invocation_hide(call, "gpu_instance");
	if (all_answer)
		invocation_hide(call, "state");
	if (!count_standing(list, PID_FOREIGN))
		invocation_hide(call, "pid_namespace");
}

static void report(struct invocation *call, const struct targets *targets,
		   const struct process_list *list)
{
	bool lacks_devices = false;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu_process_list *found = &list->gpus[position];
		add_rows(call, &targets->inventory, list, position);
		remark_asleep(&call->caller, &targets->inventory.gpus[position]);
		lacks_devices |= found->has_mig && found->devices_gap;
	}
	if (lacks_devices && list->nvml_error.status)
		remarkf(call, "cannot describe the MIG instances: %s", list->nvml_error.message);
	if (call->report.format == FORMAT_TABLE)
		hide_dull_columns(call, targets, list);
	mention_blind_spots(call, list);
	targets_complain(&call->caller, targets);
}

static enum rmt_status list_processes(struct invocation *call, struct rmt_error *err)
{
	struct targets targets;
	struct process_list *list = NULL;
	unsigned wanted = LIST_PROCESSES;
	if (invocation_wants_any(call, identity_fields) || invocation_wants(call, "pid_namespace"))
		wanted |= LIST_NAMES;
	if (invocation_wants(call, "gpu_utilization_percent"))
		wanted |= LIST_UTILIZATION;
	if (invocation_wants_any(call, mig_device_fields) || argument(call, &idle_option).given)
		wanted |= LIST_MIG_DEVICES;
	if (targets_find(&call->caller, &targets, err) ||
	    (argument(call, &source_option).number == RMT_SOURCES_RM &&
	     require_rm(&targets, err)) ||
	    (wanted_labels(call) &&
	     targets_identify(&call->caller, &targets, targets.chosen, err)) ||
	    process_list_take(&call->caller, &targets, wanted, &list, err))
		return err->status;
	report(call, &targets, list);
	enum rmt_status status = invocation_emit(call, err);
	process_list_free(list);
	return status;
}

const struct command process_list_command = {
	.name = "process list",
	.summary = "List the processes on each GPU, with their container, pod or batch job",
	.details = "A process that has only opened a GPU, as monitors do, is left out. A GPU that "
		   "cannot be asked keeps a row, with its state and no pid.",
	.example = "rmtool process list",
	.options = OPTIONS(&idle_option, READING_OPTIONS),
	.subject = "process",
	.fields = FIELD_GROUPS(gpu_fields, usage_fields, identity_fields, instance_fields,
			       mig_device_fields),
	.table_columns = "index,minor,state,gpu_instance,mig_profile,mig_uuid,mig_mem_total_bytes,"
			 "pid,pid_namespace,user,type,mem_used_bytes,gpu_utilization_percent,job,"
			 "command",
	.remote = REMOTE_READ,
	.run = list_processes,
};
