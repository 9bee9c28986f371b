// SPDX-License-Identifier: MIT
/* A report lists only MIG devices. Their ids, sizes and engines tell the rest. */
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/change/mig.h"
#include "sim/machine/create/instances.h"

#define MOST_SLICES 7

/* Ids count the whole memory, then its halves, its quarters and its eighths. */
static void place_by_id(const struct sim_gpu *gpu, struct sim_mig_instance *instance)
{
	uint32_t slices = sim_mig_memory_slices(gpu);
	for (uint32_t parts = 1; parts <= slices; parts *= 2) {
		uint32_t part = instance->gpu_instance_id - (parts - 1);
		if (part >= parts)
			continue;
		instance->size = slices / parts;
		instance->start = part * instance->size;
	}
}

/* The memory of a profile differs a little from one driver to the next. */
static bool fits(const struct sim_mig_profile *profile, const struct sim_mig_instance *instance)
{
	int64_t mib = sim_or(instance->memory.total, 0) / (int64_t)MIB;
	return profile->size == instance->size &&
	       llabs(mib - profile->memory_mib) < profile->memory_mib / 8 &&
	       profile->copy_engines == instance->engine_count[SIM_ENGINE_COPY] &&
	       profile->ofa_engines == instance->engine_count[SIM_ENGINE_OFA] &&
	       profile->sm_count >= instance->sm_count;
}

/* An instance that fits no known profile is named after its share of the SMs and its memory. */
static void estimate_profile(const struct sim_gpu *gpu, struct sim_mig_instance *instance)
{
	uint32_t sms_per_slice = MAX(gpu->chip.tpc_count * gpu->chip.sm_per_tpc / MOST_SLICES, 1U);
	uint32_t slices = (instance->sm_count + sms_per_slice / 2) / sms_per_slice;
	uint64_t bytes = (uint64_t)sim_or(instance->memory.total, 0);
	instance->slices = MIN(MAX(slices, 1U), (uint32_t)MOST_SLICES);
	instance->profile_id = SIM_NO_PROFILE;
	text_format(instance->name, sizeof(instance->name), "%ug.%ugb", instance->slices,
		    (unsigned)((bytes + GIB - 1) / GIB));
}

static struct sim_mig_instance gpu_instance_of(const struct sim_machine *machine,
					       const struct sim_gpu *gpu,
					       const struct sim_mig_instance *device)
{
	struct sim_mig_instance instance = *device;
	instance.compute_instance_id = 0;
	place_by_id(gpu, &instance);
	struct sim_mig_profile profile;
	for (size_t i = 0; sim_mig_profile_at(machine, gpu, i, &profile); i++) {
		if (!fits(&profile, &instance))
			continue;
		instance.slices = profile.slices;
		instance.sm_count = profile.sm_count;
		instance.profile_id = profile.id;
		text_copy(instance.name, sizeof(instance.name), profile.name);
		return instance;
	}
	estimate_profile(gpu, &instance);
	return instance;
}

/* The device takes the smallest profile that has its SMs, and the slices after those before it. */
static void complete_device(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
			    struct sim_mig_instance *device)
{
	struct sim_mig_profile best = { .id = SIM_NO_PROFILE, .slices = parent->slices }, profile;
	text_copy(best.name, sizeof(best.name), parent->name);
	for (uint32_t id = 0; parent->profile_id != SIM_NO_PROFILE && id < SIM_COMPUTE_PROFILES;
	     id++)
		if (sim_mig_compute_profile(gpu, parent, id, &profile) &&
		    profile.sm_count >= device->sm_count &&
		    (!best.sm_count || profile.sm_count < best.sm_count))
			best = profile;
	device->slices = parent->slices;
	device->compute_slices = device->size = best.slices;
	device->profile_id = best.id;
	text_copy(device->name, sizeof(device->name), best.name);
	for (const struct sim_mig_instance *other = gpu->mig.instances; other < device; other++)
		if (other->gpu_instance_id == device->gpu_instance_id)
			device->start = MIN(other->start + other->size, (uint32_t)MOST_SLICES);
}

void sim_complete_instances(const struct sim_machine *machine, struct sim_gpu *gpu)
{
	for (uint32_t i = 0; i < gpu->mig.instance_count; i++) {
		struct sim_mig_instance *device = &gpu->mig.instances[i];
		if (!sim_mig_find(gpu, NULL, device->gpu_instance_id)) {
			struct sim_mig_instance parent = gpu_instance_of(machine, gpu, device);
			sim_mig_add(gpu, &parent);
		}
		complete_device(gpu, sim_mig_find(gpu, NULL, device->gpu_instance_id), device);
	}
}
