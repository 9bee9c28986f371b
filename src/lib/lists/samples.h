// SPDX-License-Identifier: MIT
/* A summary of the last few seconds of power, load or clocks, which the driver keeps for NVML. */
#pragma once

#include "lib/vendor/nvml.h"

enum sample_kind {
	SAMPLES_OF_POWER, /* milliwatts */
	SAMPLES_OF_GPU, /* percent, as are the next three */
	SAMPLES_OF_MEMORY,
	SAMPLES_OF_ENCODER,
	SAMPLES_OF_DECODER,
	SAMPLES_OF_SM_CLOCK, /* MHz, as is the next */
	SAMPLES_OF_MEMORY_CLOCK,
	SAMPLE_KIND_COUNT
};

struct sample_summary {
	uint64_t count; /* 0 if the driver has kept none */
	int64_t duration; /* from the first sample to the last */
	uint64_t least, most, mean;
};

enum rmt_status samples_summarize(const struct nvml *nvml, nvml_device device,
				  enum sample_kind kind, struct sample_summary *out,
				  struct rmt_error *err);
