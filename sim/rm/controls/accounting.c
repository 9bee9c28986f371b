// SPDX-License-Identifier: MIT
/* Controls that read what processes have used over their lives (gpu_acct.c). */
#include "sim/machine/attach.h"
#include "sim/machine/processes.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

static const struct sim_gpu *started_gpu(const struct drv_call *call)
{
	const struct sim_gpu *gpu =
		sim_gpu_by_id(call->model->machine, (uint32_t)abi_get(call->params, "gpuId"));
	return gpu && gpu->state.started ? gpu : NULL;
}

static drv_status get_state(struct drv_call *call)
{
	const struct sim_gpu *gpu = started_gpu(call);
	if (!gpu)
		return DRV_INVALID_ARGUMENT;
	abi_set(call->params, "state",
		drv_const(call->abi, "NV0000_CTRL_GPU_ACCOUNTING_STATE_",
			  sim_gpu_accounting(gpu) == 1 ? "ENABLED" : "DISABLED"));
	return DRV_OK;
}

static drv_status get_pids(struct drv_call *call)
{
	const struct sim_gpu *gpu = started_gpu(call);
	if (!gpu)
		return DRV_INVALID_ARGUMENT;
	struct sim_accounted process;
	size_t count = 0, room = abi_count(call->params, "pidTbl");
	for (uint32_t next = 0;
	     count < room && sim_next_accounted(call->model->machine, gpu, &next, &process);)
		abi_set_at(call->params, "pidTbl", count++, (uint64_t)process.pid);
	abi_set(call->params, "pidCount", count);
	return DRV_OK;
}

/* A process that still runs has no end time. */
static drv_status get_process(struct drv_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	const struct sim_gpu *gpu = started_gpu(call);
	struct sim_accounted process;
	if (!gpu)
		return DRV_INVALID_ARGUMENT;
	if (!sim_find_accounted(machine, gpu, (uint32_t)abi_get(call->params, "pid"), &process))
		return DRV_NOT_FOUND;
	uint64_t start_us = sim_accounted_start_us(machine);
	abi_set(call->params, "gpuUtil", (uint64_t)sim_or(process.gpu_percent, 0));
	abi_set(call->params, "fbUtil", (uint64_t)sim_or(process.memory_percent, 0));
	abi_set(call->params, "maxFbUsage", (uint64_t)sim_or(process.max_memory_bytes, 0));
	abi_set(call->params, "startTime", start_us);
	abi_set(call->params, "endTime",
		process.running == 1 ? 0 : start_us + (uint64_t)sim_or(process.time_ms, 0) * 1000);
	return DRV_OK;
}

const struct drv_control_handler drv_accounting_controls[] = {
	{ "NV0000_CTRL_CMD_GPUACCT_GET_ACCOUNTING_STATE", get_state },
	{ "NV0000_CTRL_CMD_GPUACCT_GET_ACCOUNTING_PIDS", get_pids },
	{ "NV0000_CTRL_CMD_GPUACCT_GET_PROC_ACCOUNTING_INFO", get_process },
	{ 0 },
};
