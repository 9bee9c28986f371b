// SPDX-License-Identifier: MIT
#include "lib/gpu/mig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/host/files.h"
#include "lib/vendor/nvml_call.h"

enum {
	NODE_PATH_SIZE = 64
};

enum rmt_status mig_read_mode(const struct rm_device *device, struct mig_mode *out,
			      struct rmt_error *err)
{
	const char *index = "NV2080_CTRL_GPU_INFO_INDEX_GPU_SMC_MODE";
	const struct abi *abi = device->rm.abi;
	uint32_t mode = 0;
	*out = (struct mig_mode){ 0 };
	enum rmt_status status = rm_get_info(device, &rm_gpu_info, &index, 1, &mode, err);
	if (status)
		return status;
	if (mode == abi_const(abi, "NV2080_CTRL_GPU_INFO_GPU_SMC_MODE_UNSUPPORTED"))
		return fail(err, RMT_ERR_NOT_SUPPORTED, "this GPU has no MIG");
	bool stays_on = mode == abi_const(abi, "NV2080_CTRL_GPU_INFO_GPU_SMC_MODE_ENABLED");
	out->is_supported = true;
	out->is_on = stays_on ||
		     mode == abi_const(abi, "NV2080_CTRL_GPU_INFO_GPU_SMC_MODE_DISABLE_PENDING");
	out->will_be_on =
		stays_on ||
		mode == abi_const(abi, "NV2080_CTRL_GPU_INFO_GPU_SMC_MODE_ENABLE_PENDING");
	return RMT_OK;
}

enum rmt_status mig_count_instances(const struct rm_device *device, uint32_t *count,
				    struct rmt_error *err)
{
	struct rm_control control;
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_GPU_GET_ACTIVE_PARTITION_IDS", err);
	/* The first id stands for the whole GPU. */
	uint32_t ids = abi_get(control.params, "partitionCount");
	*count = ids ? ids - 1 : 0;
	return status;
}

enum rmt_status mig_is_enabled(const struct rm_device *device, bool *enabled, struct rmt_error *err)
{
	struct rmt_error refusal = { 0 };
	struct mig_mode mode;
	enum rmt_status status = mig_read_mode(device, &mode, &refusal);
	*enabled = mode.is_on;
	bool is_refused = refusal.code && !status_is_sickness(status) &&
			  (status != RMT_ERR_FAILED ||
			   rm_refused_with(&device->rm, &refusal, "NV_ERR_INVALID_ARGUMENT"));
	if (status && is_refused) {
		/* This control has never changed its size, and works exactly while MIG is on. */
		uint32_t count = 0;
		enum rmt_status second = mig_count_instances(device, &count, NULL);
		*enabled = second == RMT_OK;
		if (second == RMT_OK || second == RMT_ERR_NOT_SUPPORTED)
			return RMT_OK;
		if (status == RMT_ERR_NOT_SUPPORTED)
			status = refusal.status = RMT_ERR_FAILED;
	}
	if (status && err)
		*err = refusal;
	return status;
}

/* Opens the node of the capability "monitor" or "config", or returns -1. `path` names the node. */
static int open_capability(const char *name, char path[static NODE_PATH_SIZE])
{
	static const char key[] = "DeviceFileMinor:";
	char text[256];
	host_read(formatted("/proc/driver/nvidia/capabilities/mig/%s", name).text, text,
		  sizeof(text));
	const char *minor = strstr(text, key);
	text_copy(path, NODE_PATH_SIZE, "/dev/nvidia-caps");
	if (!minor)
		return -1;
	text_append(path, NODE_PATH_SIZE, "/nvidia-cap%lu", strtoul(minor + strlen(key), NULL, 10));
	return rm_open_capability(path);
}

bool mig_has_config_capability(void)
{
	char path[NODE_PATH_SIZE];
	int fd = open_capability("config", path);
	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

enum rmt_status mig_become_monitor(const struct rm_device *device, struct rmt_error *err)
{
	char path[NODE_PATH_SIZE];
	int fd = open_capability("monitor", path);
	if (fd < 0)
		return fail(err, RMT_ERR_NO_PERMISSION, "cannot open the MIG monitor node, %s",
			    path);

	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm, "AMPERE_SMC_MONITOR_SESSION");
	abi_set(params, "capDescriptor", fd);
	uint32_t handle = 0;
	enum rmt_status status = rm_allocate(&allocation, device->rm.client, &handle, err);
	close(fd);
	return status;
}

enum rmt_status mig_see_whole_gpu(const struct rm_device *device, struct rmt_error *err)
{
	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm, "AMPERE_SMC_PARTITION_REF");
	abi_set(params, "swizzId", abi_const(device->rm.abi, "NVC637_DEVICE_PROFILING_SWIZZID"));
	uint32_t handle = 0;
	return rm_allocate(&allocation, device->subdevice, &handle, err);
}

int mig_ask_nvml_for_mode(const struct nvml *nvml, nvml_device device, struct mig_mode *out)
{
	unsigned current = 0;
	unsigned pending = 0;
	int result = nvml_call(nvml, nvmlDeviceGetMigMode, device, &current, &pending);
	bool is_known = result == NVML_OK;
	*out = (struct mig_mode){ is_known, is_known && current, is_known && pending };
	return result == NVML_UNSUPPORTED || result == NVML_NO_FUNCTION ? NVML_OK : result;
}
