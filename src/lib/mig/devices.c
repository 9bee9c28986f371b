// SPDX-License-Identifier: MIT
#include "lib/mig/devices.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/vendor/nvml_call.h"

void mig_copy_profile_name(char *out, size_t size, const char *name)
{
	static const char marker[] = "MIG ";
	const char *profile = strstr(name, marker);
	text_copy(out, size, profile ? profile + strlen(marker) : "");
}

static void read_identity(const struct nvml *nvml, nvml_device handle, struct mig_device *out)
{
	char name[96] = "";
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetGpuInstanceId, handle, &out->gpu_instance))
		out->gpu_instance = NO_MIG_INSTANCE;
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetComputeInstanceId, handle,
				 &out->compute_instance))
		out->compute_instance = NO_MIG_INSTANCE;
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetUUID, handle, out->uuid, sizeof(out->uuid)))
		out->uuid[0] = '\0';
	out->uuid[sizeof(out->uuid) - 1] = '\0';
	if (nvml_call_unrecorded(nvml, nvmlDeviceGetName, handle, name, sizeof(name)))
		name[0] = '\0';
	name[sizeof(name) - 1] = '\0';
	mig_copy_profile_name(out->profile, sizeof(out->profile), name);
}

static void read_memory(const struct nvml *nvml, nvml_device handle, struct mig_device *out)
{
	out->memory.version = NVML_MEMORY_V2_VERSION;
	int result = nvml_call_unrecorded(nvml, nvmlDeviceGetMemoryInfo_v2, handle, &out->memory);
	/* Drivers before 510 have MIG, but only the call that counts reserved memory as used. */
	if (result == NVML_NO_FUNCTION || result == NVML_WRONG_VERSION) {
		struct nvml_memory old = { 0 };
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetMemoryInfo, handle, &old);
		out->memory = (struct nvml_memory_v2){ .total = old.total,
						       .free = old.free,
						       .used = old.used };
	}
	out->memory_gap = nvml_gap_of(result);
}

static void read_details(const struct nvml *nvml, nvml_device handle, struct mig_device *out)
{
	struct nvml_mig_attributes attributes = { 0 };
	out->engines_gap = nvml_gap_of(
		nvml_call_unrecorded(nvml, nvmlDeviceGetAttributes_v2, handle, &attributes));
	out->engines = attributes.engines;
	out->bar1_gap = nvml_gap_of(
		nvml_call_unrecorded(nvml, nvmlDeviceGetBAR1MemoryInfo, handle, &out->bar1));
	out->sram_errors_gap = nvml_gap_of(nvml_call_unrecorded(
		nvml, nvmlDeviceGetMemoryErrorCounter, handle, NVML_UNCORRECTED, NVML_VOLATILE,
		NVML_IN_SRAM, &out->sram_errors));
}

enum rmt_status mig_devices_read(const struct nvml *nvml, nvml_device device, bool with_details,
				 struct mig_devices *out, struct rmt_error *err)
{
	unsigned slots = 0;
	struct mig_mode mode;
	out->count = 0;
	int result = mig_ask_nvml_for_mode(nvml, device, &mode);
	if (mode.is_on)
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetMaxMigDeviceCount, device, &slots);
	if (result != NVML_OK)
		return nvml_list_failure(err, "MIG devices", result);
	for (unsigned index = 0; index < MIN(slots, COUNT(out->items)); index++) {
		nvml_device handle = NULL;
		result = nvml_call_unrecorded(nvml, nvmlDeviceGetMigDeviceHandleByIndex, device,
					      index, &handle);
		/* The slot is empty, or another container's. */
		if (result == NVML_NOT_FOUND || result == NVML_DENIED)
			continue;
		if (result != NVML_OK)
			return nvml_list_failure(err, "MIG devices", result);
		struct mig_device *item = &out->items[out->count++];
		*item = (struct mig_device){ .index = index };
		item->engines_gap = item->bar1_gap = item->sram_errors_gap = RMT_GAP_NO_SOURCE;
		read_identity(nvml, handle, item);
		read_memory(nvml, handle, item);
		if (with_details)
			read_details(nvml, handle, item);
	}
	return RMT_OK;
}

const struct mig_device *mig_device_find(const struct mig_devices *devices, uint32_t gpu_instance,
					 uint32_t compute_instance)
{
	for (size_t i = 0; gpu_instance != NO_MIG_INSTANCE && i < devices->count; i++) {
		const struct mig_device *device = &devices->items[i];
		if (device->gpu_instance == gpu_instance &&
		    device->compute_instance == compute_instance)
			return device;
	}
	return NULL;
}

const struct mig_device *mig_device_of(const struct mig_devices *devices,
				       const struct gpu_user *user)
{
	return mig_device_find(devices, user->gpu_instance, user->compute_instance);
}
