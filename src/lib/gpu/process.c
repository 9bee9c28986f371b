// SPDX-License-Identifier: MIT
#include "lib/gpu/process.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "lib/gpu/engine.h"

static bool is_among(uint32_t pid, const uint32_t *pids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pids[i] == pid)
			return true;
	return false;
}

enum rmt_status processes_holding(const struct rm_device *device, uint32_t class_id,
				  uint32_t pids[MAX_PROCESSES], size_t *count,
				  struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_GPU_GET_PIDS");
	abi_set(params, "idType", abi_const(params.abi, "NV2080_CTRL_GPU_GET_PIDS_ID_TYPE_CLASS"));
	abi_set(params, "id", class_id);
	enum rmt_status status = rm_control_send(&control, device->subdevice, err);
	size_t listed =
		status ? 0 : MIN(abi_get(params, "pidTblCount"), abi_count(params, "pidTbl"));
	*count = 0;
	/* In a container RM lists a process once for each of its clients (gpu_rmapi.c). */
	for (size_t i = 0; i < listed && *count < MAX_PROCESSES; i++) {
		uint32_t pid = abi_get_at(params, "pidTbl", i);
		if (!is_among(pid, pids, *count))
			pids[(*count)++] = pid;
	}
	return status;
}

/* Returns how many it asked about. */
static size_t add_memory(const struct rm_device *device, struct gpu_process *processes,
			 size_t count)
{
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_GPU_GET_PID_INFO");
	count = MIN(count, abi_count(params, "pidInfoList"));
	abi_set(params, "pidInfoListCount", count);
	for (size_t i = 0; i < count; i++) {
		abi_set(abi_at(params, "pidInfoList", i), "pid", processes[i].pid);
		abi_set(abi_at(params, "pidInfoList", i), "index",
			abi_const(params.abi, "NV2080_CTRL_GPU_PID_INFO_INDEX_VIDEO_MEMORY_USAGE"));
	}
	enum rmt_status status = rm_control_send(&control, device->subdevice, NULL);
	for (size_t i = 0; i < count; i++) {
		struct abi_view info = abi_at(params, "pidInfoList", i);
		uint32_t code = abi_get(info, "result");
		processes[i].memory_gap = gap_of_status(
			status || !code ? status : rm_refusal(NULL, params.abi, code, ""));
		if (status)
			continue;
		processes[i].video_bytes = abi_get(info, "data.vidMemUsage.memPrivate") +
					   abi_get(info, "data.vidMemUsage.memSharedOwned");
		processes[i].gpu_instance = abi_get(info, "smcSubscription.gpuInstanceId");
		processes[i].compute_instance = abi_get(info, "smcSubscription.computeInstanceId");
	}
	return count;
}

enum rmt_status processes_attached(const struct rm_device *device, uint32_t pids[MAX_PROCESSES],
				   size_t *count, struct rmt_error *err)
{
	uint32_t own_pid = getpid();
	size_t listed = 0;
	enum rmt_status status = processes_holding(
		device, abi_class(device->rm.abi, "NV20_SUBDEVICE_0")->id, pids, &listed, err);
	*count = 0;
	for (size_t i = 0; i < listed; i++)
		if (pids[i] != own_pid)
			pids[(*count)++] = pids[i];
	return status;
}

enum rmt_status processes_list(const struct rm_device *device, struct gpu_processes *out,
			       struct rmt_error *err)
{
	uint32_t pids[MAX_PROCESSES];
	enum rmt_status status = processes_attached(device, pids, &out->count, err);
	for (size_t i = 0; i < out->count; i++)
		out->items[i] = (struct gpu_process){ .pid = pids[i] };
	for (size_t done = 0; done < out->count;)
		done += add_memory(device, out->items + done, out->count - done);
	return status;
}

static void add_class(struct gpu_processes *processes, uint32_t pid, uint32_t class_id)
{
	for (size_t i = 0; i < processes->count; i++) {
		struct gpu_process *process = &processes->items[i];
		if (process->pid == pid && process->class_count < COUNT(process->classes))
			process->classes[process->class_count++] = class_id;
	}
}

enum rmt_status processes_add_classes(const struct rm_device *device,
				      struct gpu_processes *processes, struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct class_list classes = { 0 };
	enum rmt_status status = processes->count ? gpu_classes(device, &classes, err) : RMT_OK;
	for (size_t i = 0; !status && i < classes.count; i++) {
		const struct abi_class *class = abi_class_by_id(abi, classes.ids[i]);
		uint32_t pids[MAX_PROCESSES];
		size_t count = 0;
		/* RM looks for a class only among the children of channels. */
		if (class && strcmp(abi_text(abi, class->parents), "KernelChannel") == 0)
			status = processes_holding(device, class->id, pids, &count, err);
		for (size_t j = 0; j < count; j++)
			add_class(processes, pids[j], class->id);
	}
	return status;
}

enum rmt_status channel_groups_count(const struct rm_device *device, uint32_t *count,
				     struct rmt_error *err)
{
	static const struct rm_info_control form = { "NV2080_CTRL_CMD_FIFO_GET_INFO",
						     "fifoInfoTblSize", "fifoInfoTbl" };
	const char *index = "NV2080_CTRL_FIFO_INFO_INDEX_CHANNEL_GROUPS_IN_USE";
	return rm_get_info(device, &form, &index, 1, count, err);
}
