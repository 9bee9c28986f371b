// SPDX-License-Identifier: MIT
#include "lib/lists/accounting.h"

#include <limits.h>

#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

static void note(const struct scan_progress *progress)
{
	if (progress)
		progress->note(progress->context);
}

static enum rmt_status add_account(const struct rm_device *device, uint32_t pid,
				   struct accounts *out, struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(
		&control, &device->rm, "NV0000_CTRL_CMD_GPUACCT_GET_PROC_ACCOUNTING_INFO");
	abi_set(params, "gpuId", device->gpu_id);
	abi_set(params, "pid", pid);
	struct rmt_error failure;
	if (rm_control_send(&control, device->rm.client, &failure)) {
		/* A newer process has pushed it out of the list. */
		if (failure.code == abi_const(params.abi, "NV_ERR_OBJECT_NOT_FOUND"))
			return RMT_OK;
		return fail_with_code(err, failure.status, failure.code, "%s", failure.message);
	}
	uint64_t start = abi_get(params, "startTime");
	uint64_t end = abi_get(params, "endTime");
	out->items[out->count++] = (struct account){
		.pid = pid,
		.is_running = !end,
		.gpu_percent = abi_get(params, "gpuUtil"),
		.memory_percent = abi_get(params, "fbUtil"),
		.most_bytes = abi_get(params, "maxFbUsage"),
		.milliseconds = end > start ? (end - start) / 1000 : 0,
	};
	return RMT_OK;
}

enum rmt_status accounts_read(const struct rm_device *device, const struct scan_progress *progress,
			      struct accounts *out, struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV0000_CTRL_CMD_GPUACCT_GET_ACCOUNTING_PIDS");
	abi_set(params, "gpuId", device->gpu_id);
	out->count = 0;
	enum rmt_status status = rm_control_send(&control, device->rm.client, err);
	size_t count = status ? 0 : MIN(abi_get(params, "pidCount"), abi_count(params, "pidTbl"));
	for (size_t i = 0; !status && i < MIN(count, COUNT(out->items)); i++) {
		status = add_account(device, abi_get_at(params, "pidTbl", i), out, err);
		note(progress);
	}
	return status;
}

static struct account account_of(uint32_t pid, const struct nvml_accounting *stats)
{
	return (struct account){
		.pid = pid,
		.is_running = stats->is_running,
		.utilization_gap =
			stats->gpu_percent == UINT_MAX ? RMT_GAP_NOT_SUPPORTED : RMT_GAP_NONE,
		.memory_gap =
			stats->most_bytes == ULLONG_MAX ? RMT_GAP_NOT_SUPPORTED : RMT_GAP_NONE,
		.gpu_percent = stats->gpu_percent,
		.memory_percent = stats->memory_percent,
		.most_bytes = stats->most_bytes,
		.milliseconds = stats->milliseconds,
	};
}

enum rmt_status accounts_read_nvml(const struct nvml *nvml, nvml_device device,
				   const struct scan_progress *progress, struct accounts *out,
				   struct rmt_error *err)
{
	unsigned pids[MAX_ACCOUNTS];
	unsigned count = COUNT(pids);
	int result = nvml_call_unrecorded(nvml, nvmlDeviceGetAccountingPids, device, &count, pids);
	out->count = 0;
	for (size_t i = 0; result == NVML_OK && i < MIN(count, COUNT(pids)); i++) {
		struct nvml_accounting stats = { 0 };
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetAccountingStats, device, pids[i],
					      &stats);
		if (result == NVML_OK)
			out->items[out->count++] = account_of(pids[i], &stats);
		else if (result == NVML_NOT_FOUND)
			result = NVML_OK;
		note(progress);
	}
	return result == NVML_OK ? RMT_OK : nvml_list_failure(err, "accounted processes", result);
}
