// SPDX-License-Identifier: MIT
#include "lib/lists/supported_clocks.h"

#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

enum rmt_status supported_clocks_read(const struct nvml *nvml, nvml_device device,
				      struct supported_clocks *out, struct rmt_error *err)
{
	unsigned memory_mhz[MAX_MEMORY_CLOCKS];
	unsigned count = COUNT(memory_mhz);
	int result = nvml_call_filling(nvml, nvmlDeviceGetSupportedMemoryClocks, 1,
				       sizeof(memory_mhz), device, &count, memory_mhz);
	out->count = 0;
	while (result == NVML_OK && out->count < MIN(count, COUNT(memory_mhz))) {
		struct memory_clock *clock = &out->items[out->count];
		clock->mhz = memory_mhz[out->count++];
		clock->count = COUNT(clock->graphics_mhz);
		result = nvml_call_filling(nvml, nvmlDeviceGetSupportedGraphicsClocks, 1,
					   sizeof(clock->graphics_mhz), device, clock->mhz,
					   &clock->count, clock->graphics_mhz);
		clock->count = MIN(clock->count, COUNT(clock->graphics_mhz));
	}
	if (result == NVML_OK)
		return RMT_OK;
	out->count = 0;
	return nvml_list_failure(err, "supported clocks", result);
}
