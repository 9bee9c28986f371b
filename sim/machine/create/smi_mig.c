// SPDX-License-Identifier: MIT
/* The MIG devices of a GPU's report. */
#include <stddef.h>

#include "sim/machine/create/smi.h"

#define MIG(member) offsetof(struct sim_mig_instance, member)
#define SHARED "device_attributes/shared/"

/* The SMALL ones are 32 bits wide. */
static const struct smi_row mig_fields[] = {
	{ "gpu_instance_id", SMALL, MIG(gpu_instance_id) },
	{ "compute_instance_id", SMALL, MIG(compute_instance_id) },
	{ SHARED "multiprocessor_count", SMALL, MIG(sm_count) },
	{ SHARED "copy_engine_count", SMALL, MIG(engine_count[SIM_ENGINE_COPY]) },
	{ SHARED "encoder_count", SMALL, MIG(engine_count[SIM_ENGINE_NVENC]) },
	{ SHARED "decoder_count", SMALL, MIG(engine_count[SIM_ENGINE_NVDEC]) },
	{ SHARED "ofa_count", SMALL, MIG(engine_count[SIM_ENGINE_OFA]) },
	{ SHARED "jpg_count", SMALL, MIG(engine_count[SIM_ENGINE_NVJPG]) },
	{ "ecc_error_count/volatile_count/sram_uncorrectable", TALLY, MIG(sram_uncorrected) },
	{ "fb_memory_usage/total", BYTES, MIG(memory.total) },
	{ "fb_memory_usage/reserved", BYTES, MIG(memory.reserved) },
	{ "fb_memory_usage/used", BYTES, MIG(memory.used) },
	{ "fb_memory_usage/free", BYTES, MIG(memory.free) },
	{ "bar1_memory_usage/total", BYTES, MIG(bar1.total) },
	{ "bar1_memory_usage/used", BYTES, MIG(bar1.used) },
	{ "bar1_memory_usage/free", BYTES, MIG(bar1.free) },
	{ 0 },
};

bool smi_enter_mig(struct smi_reader *reader)
{
	struct sim_gpu *gpu = reader->gpu;
	const struct sim_memory none = { SIM_NA, SIM_NA, SIM_NA, SIM_NA };
	if (gpu->mig.instance_count == SIM_MAX_MIG_INSTANCES)
		return refuse(reader, "a GPU has at most %d MIG devices", SIM_MAX_MIG_INSTANCES);
	gpu->mig.instances[gpu->mig.instance_count++] = (struct sim_mig_instance){
		.engine_count[SIM_ENGINE_GR] = 1,
		.memory = none,
		.bar1 = none,
		.sram_uncorrected = SIM_NA,
	};
	return true;
}

bool smi_read_mig(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_mig *mig = &reader->gpu->mig;
	struct sim_mig_instance *instance = &mig->instances[mig->instance_count - 1];
	const struct smi_row *field = smi_find_row(mig_fields, path);
	if (!field || field->form != SMALL)
		return smi_read_row(reader, mig_fields, instance, path, text);
	sim_value value;
	if (!smi_read_value(reader, path, text, SMALL, &value))
		return false;
	uint32_t narrow = (uint32_t)sim_or(value, 0);
	memcpy((char *)instance + field->offset, &narrow, sizeof(narrow));
	return true;
}
