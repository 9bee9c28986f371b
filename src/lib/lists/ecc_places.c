// SPDX-License-Identifier: MIT
#include "lib/lists/ecc_places.h"

#include "lib/vendor/nvml_call.h"

static const unsigned locations[ECC_PLACE_COUNT] = {
	[ECC_IN_REGISTERS] = NVML_IN_REGISTERS,
	[ECC_IN_L1] = NVML_IN_L1,
	[ECC_IN_L2] = NVML_IN_L2,
	[ECC_IN_TEXTURE_MEMORY] = NVML_IN_TEXTURE_MEMORY,
	[ECC_IN_TEXTURE_SHARED] = NVML_IN_TEXTURE_SHARED,
	[ECC_IN_CBU] = NVML_IN_CBU,
};

enum rmt_status ecc_places_read(const struct nvml *nvml, nvml_device device, struct ecc_places *out,
				struct rmt_error *err)
{
	unsigned architecture = 0;
	if (nvml_call(nvml, nvmlDeviceGetArchitecture, device, &architecture) == NVML_OK &&
	    architecture >= NVML_TURING)
		return nvml_list_failure(err, "errors of each cache", NVML_UNSUPPORTED);
	for (unsigned kind = 0; kind < ECC_KIND_COUNT; kind++) {
		unsigned type = kind & ECC_UNCORRECTED ? NVML_UNCORRECTED : NVML_CORRECTED;
		unsigned span = kind & ECC_AGGREGATE ? NVML_AGGREGATE : NVML_VOLATILE;
		for (size_t place = 0; place < ECC_PLACE_COUNT; place++) {
			struct ecc_count *count = &out->counts[kind][place];
			count->gap =
				nvml_gap_of(nvml_call(nvml, nvmlDeviceGetMemoryErrorCounter, device,
						      type, span, locations[place], &count->value));
		}
	}
	return RMT_OK;
}
