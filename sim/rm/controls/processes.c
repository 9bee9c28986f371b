// SPDX-License-Identifier: MIT
/* Controls about the processes that use a GPU (gpu_rmapi.c, kernel_fifo_ctrl.c). */
#include <string.h>

#include "sim/machine/processes.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/device.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/mig.h"

struct pid_list {
	bool is_translated; /* into the caller's namespace */
	size_t count;
	uint32_t pids[SIM_MAX_PROCESSES];
};

/* For each client, the driver looks for the host's pid among those that it has translated. */
static void add_client(struct pid_list *list, uint32_t pid)
{
	for (size_t i = 0; !list->is_translated && i < list->count; i++)
		if (list->pids[i] == pid)
			return;
	if (list->count < COUNT(list->pids))
		list->pids[list->count++] = pid;
}

/* The machine's processes hold a subdevice, and the GPU's compute or graphics classes. */
static bool holds_class(const struct drv_call *call, const struct sim_process *process,
			const struct abi_class *class)
{
	if (!strcmp(abi_text(call->abi, class->impl), drv_subdevice_kind.name))
		return true;
	struct sim_class classes[SIM_MAX_CLASSES];
	for (size_t i = 0, count = sim_gpu_classes(call->model->machine, call->gpu, classes);
	     i < count; i++)
		if (classes[i].engine == SIM_ENGINE_GR &&
		    abi_class(call->abi, classes[i].name) == class)
			return strstr(classes[i].name, "COMPUTE") ? process->compute
								  : process->graphics;
	return false;
}

static drv_status get_pids(struct drv_call *call)
{
	uint64_t type = abi_get(call->params, "idType");
	bool by_class = type == abi_const(call->abi, "NV2080_CTRL_GPU_GET_PIDS_ID_TYPE_CLASS");
	if (!by_class &&
	    type != abi_const(call->abi, "NV2080_CTRL_GPU_GET_PIDS_ID_TYPE_VGPU_GUEST"))
		return DRV_INVALID_ARGUMENT;
	if (!drv_mig_monitors(call))
		return DRV_NO_PERMISSION;
	abi_set(call->params, "pidTblCount", 0);
	const struct abi_class *class =
		abi_class_by_id(call->abi, (uint32_t)abi_get(call->params, "id"));
	if (!by_class || !class)
		return DRV_OK;

	/* A process that has no pid in the caller's namespace is left out. */
	const struct sim_machine *machine = call->model->machine;
	struct pid_list list = { sim_in_container(machine) && !machine->faults.host_pids };
	SIM_FOR_EACH_PROCESS(process, call->gpu)
		if (!process->hidden && holds_class(call, process, class))
			for (unsigned i = 0; i <= process->further_clients; i++)
				add_client(&list, sim_listed_pid(machine, process->pid));
	const struct drv_object *last_client = NULL;
	for (const struct drv_object *object = call->model->clients; object;
	     object = drv_object_next(object)) {
		if (object->class != class || object->gpu != call->gpu ||
		    object->client == last_client ||
		    (object->kind != &drv_subdevice_kind &&
		     object->parent->kind != &drv_channel_kind))
			continue;
		last_client = object->client;
		add_client(&list, sim_listed_pid(machine, (uint32_t)last_client->root.process));
	}
	size_t count = MIN(list.count, abi_count(call->params, "pidTbl"));
	for (size_t i = 0; i < count; i++)
		abi_set_at(call->params, "pidTbl", i, list.pids[i]);
	abi_set(call->params, "pidTblCount", count);
	return DRV_OK;
}

static sim_value video_bytes_of(const struct drv_call *call, uint64_t pid)
{
	uint64_t bytes = 0;
	for (const struct drv_object *object = call->model->clients; object;
	     object = drv_object_next(object))
		if (object->kind == &drv_video_kind && object->gpu == call->gpu &&
		    sim_listed_pid(call->model->machine, (uint32_t)object->client->root.process) ==
			    pid)
			bytes += object->storage->size;
	return (sim_value)bytes;
}

/*
 * A process that the GPU does not know succeeds, with zeros. One whose memory the machine lacks
 * fails in its own entry, which is all that the control has to say so with.
 */
static drv_status describe_process(const struct drv_call *call, struct abi_view info)
{
	const struct sim_gpu *gpu = call->gpu;
	uint64_t pid = abi_get(info, "pid");
	int64_t no_instance = (int64_t)abi_const(info.abi, "NV2080_CTRL_GPU_PARTITION_ID_INVALID");
	struct sim_process total = { .memory_bytes = video_bytes_of(call, pid),
				     .gpu_instance_id = SIM_NA,
				     .compute_instance_id = SIM_NA };
	drv_status status = DRV_OK;
	SIM_FOR_EACH_PROCESS(process, gpu) {
		if (sim_listed_pid(call->model->machine, process->pid) != pid || process->hidden)
			continue;
		if (!sim_has(process->memory_bytes))
			status = DRV_NOT_SUPPORTED;
		total.memory_bytes += sim_or(process->memory_bytes, 0);
		total.gpu_instance_id = process->gpu_instance_id;
		total.compute_instance_id = process->compute_instance_id;
	}
	size_t size = 0;
	uint8_t *data = abi_bytes(info, "data", &size);
	memset(data, 0, size);
	abi_set(info, "data.vidMemUsage.memPrivate", (uint64_t)total.memory_bytes);
	abi_set(info, "smcSubscription.gpuInstanceId",
		(uint64_t)sim_or(total.gpu_instance_id, no_instance));
	abi_set(info, "smcSubscription.computeInstanceId",
		(uint64_t)sim_or(total.compute_instance_id, no_instance));
	return status;
}

static drv_status get_pid_info(struct drv_call *call)
{
	size_t count = abi_get(call->params, "pidInfoListCount");
	if (!count || count > abi_count(call->params, "pidInfoList"))
		return DRV_INVALID_ARGUMENT;
	if (!drv_mig_monitors(call))
		return DRV_NO_PERMISSION;
	for (size_t i = 0; i < count; i++) {
		struct abi_view info = abi_at(call->params, "pidInfoList", i);
		bool valid =
			abi_get(info, "index") ==
			abi_const(call->abi, "NV2080_CTRL_GPU_PID_INFO_INDEX_VIDEO_MEMORY_USAGE");
		drv_status status = valid ? describe_process(call, info) : DRV_INVALID_ARGUMENT;
		abi_set(info, "result", drv_status_code(call->abi, status));
	}
	return DRV_OK;
}

/* Each of the machine's processes has one channel, in a group of its own, on GR. */
static sim_value count_groups(const struct drv_call *call, const struct drv_engine *engine)
{
	const struct drv_ranges *groups = &drv_gpu_of(call->model, call->gpu)->groups;
	sim_value count = engine && engine->runlist ? 0 : sim_process_count(call->gpu);
	for (const struct drv_range *id = drv_ranges_from(groups, 0); id;
	     id = drv_ranges_next(groups, id)) {
		const struct drv_group *group = (const struct drv_group *)id;
		unsigned runlist = group->bound.type ? group->bound.runlist : group->engine.runlist;
		count += !engine || engine->runlist == runlist;
	}
	return count;
}

static drv_status get_channel_info(struct drv_call *call)
{
	struct drv_engine engine;
	bool has_engine = drv_engine_of_type(call, abi_get(call->params, "engineType"), &engine);
	const struct drv_info known[] = {
		{ "CHANNEL_GROUPS_IN_USE", count_groups(call, NULL) },
		{ "CHANNEL_GROUPS_IN_USE_PER_ENGINE",
		  has_engine ? count_groups(call, &engine) : SIM_NA },
		{ "MAX_CHANNEL_GROUPS", DRV_MAX_CHANNELS },
		{ "MAX_SUBCONTEXT_PER_GROUP", DRV_MAX_SUBCONTEXTS },
		{ "DEFAULT_CHANNEL_TIMESLICE", DRV_DEFAULT_TIMESLICE_US },
	};
	const struct drv_info_list list = { .count_member = "fifoInfoTblSize",
					    .list_member = "fifoInfoTbl",
					    .max_count = "NV2080_CTRL_FIFO_GET_INFO_MAX_ENTRIES",
					    .prefix = "NV2080_CTRL_FIFO_INFO_INDEX_",
					    .known = known,
					    .known_count = COUNT(known) };
	return drv_answer_info_list(call, &list);
}

/* Each engine has a runlist, and GR's is the first (kernel_fifo.c). */
static drv_status get_allocated_channels(struct drv_call *call)
{
	struct sim_engine engines[SIM_MAX_ENGINES];
	uint64_t runlist = abi_get(call->params, "runlistId");
	if (runlist >= sim_gpu_engines(call->gpu, engines))
		return "NV_ERR_OUT_OF_RANGE";
	size_t size = 0;
	uint8_t *channels = abi_bytes(call->params, "bitMask", &size);
	memset(channels, 0, size);
	for (uint32_t i = 0, count = runlist ? 0 : sim_process_count(call->gpu); i < count; i++)
		channels[i / 8] |= (uint8_t)BIT(i % 8);
	const struct drv_ranges *ours = &drv_gpu_of(call->model, call->gpu)->channels;
	for (const struct drv_range *id = drv_ranges_from(ours, 0); id && id->start / 8 < size;
	     id = drv_ranges_next(ours, id))
		if (((const struct drv_channel *)id)->group->bound.runlist == runlist)
			channels[id->start / 8] |= (uint8_t)BIT(id->start % 8);
	return DRV_OK;
}

const struct drv_control_handler drv_process_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_PIDS", get_pids },
	{ "NV2080_CTRL_CMD_GPU_GET_PID_INFO", get_pid_info },
	{ "NV2080_CTRL_CMD_FIFO_GET_INFO", get_channel_info },
	{ "NV2080_CTRL_CMD_FIFO_GET_ALLOCATED_CHANNELS", get_allocated_channels },
	{ 0 },
};
