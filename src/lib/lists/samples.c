// SPDX-License-Identifier: MIT
#include "lib/lists/samples.h"

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/telemetry/nvml_query.h"
#include "lib/vendor/nvml_call.h"

enum {
	MAX_SAMPLES = 1024 /* drivers keep about 120 */
};

static const unsigned nvml_kinds[SAMPLE_KIND_COUNT] = {
	[SAMPLES_OF_POWER] = NVML_POWER_SAMPLES,
	[SAMPLES_OF_GPU] = NVML_GPU_SAMPLES,
	[SAMPLES_OF_MEMORY] = NVML_MEMORY_SAMPLES,
	[SAMPLES_OF_ENCODER] = NVML_ENCODER_SAMPLES,
	[SAMPLES_OF_DECODER] = NVML_DECODER_SAMPLES,
	[SAMPLES_OF_SM_CLOCK] = NVML_SM_CLOCK_SAMPLES,
	[SAMPLES_OF_MEMORY_CLOCK] = NVML_MEMORY_CLOCK_SAMPLES,
};

enum rmt_status samples_summarize(const struct nvml *nvml, nvml_device device,
				  enum sample_kind kind, struct sample_summary *out,
				  struct rmt_error *err)
{
	struct nvml_sample samples[MAX_SAMPLES];
	unsigned count = COUNT(samples);
	unsigned type = NVML_AS_UNSIGNED;
	int result = nvml_call_unrecorded(nvml, nvmlDeviceGetSamples, device, nvml_kinds[kind], 0,
					  &type, &count, samples);
	*out = (struct sample_summary){ 0 };
	if (result == NVML_NOT_FOUND || (result == NVML_OK && !count))
		return RMT_OK;
	if (result != NVML_OK)
		return nvml_list_failure(err, "samples", result);
	uint64_t sum = 0;
	uint64_t first = UINT64_MAX;
	uint64_t last = 0;
	*out = (struct sample_summary){ MIN(count, COUNT(samples)), .least = UINT64_MAX };
	for (const struct nvml_sample *sample = samples; sample < samples + out->count; sample++) {
		uint64_t value = nvml_field_number(
			&(struct nvml_field_value){ .type = type, .value = sample->value });
		sum += value;
		out->least = MIN(out->least, value);
		out->most = MAX(out->most, value);
		first = MIN(first, sample->time);
		last = MAX(last, sample->time);
	}
	out->mean = sum / out->count;
	out->duration = (int64_t)((last - first) * MICROSECOND);
	return RMT_OK;
}
