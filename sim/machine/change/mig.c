// SPDX-License-Identifier: MIT
/* MIG's mode, and the making and ending of instances. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/change/mig.h"
#include "sim/machine/processes.h"

#define USED_MIB_PER_SLICE 9 /* in a new instance, about as on a real H100 */

/* Turning MIG on turns accounting off (kernel_mig_manager.c). */
void sim_mig_request(struct sim_gpu *gpu, bool on)
{
	gpu->mig.pending_enabled = on;
	if (sim_mig_needs_reset(gpu))
		return;
	gpu->mig.enabled = on;
	if (on)
		gpu->settings.accounting = 0;
}

void sim_mig_destroy_all(struct sim_gpu *gpu)
{
	gpu->mig.instance_count = gpu->mig.gpu_instance_count = 0;
}

bool sim_mig_profile(const struct sim_machine *machine, const struct sim_gpu *gpu,
		     const struct sim_mig_instance *parent, uint32_t id,
		     struct sim_mig_profile *profile)
{
	if (parent)
		return sim_mig_compute_profile(gpu, parent, id, profile);
	for (size_t i = 0; sim_mig_profile_at(machine, gpu, i, profile); i++)
		if (profile->id == id)
			return true;
	return false;
}

size_t sim_mig_list(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
		    const struct sim_mig_instance *list[SIM_MAX_MIG_INSTANCES])
{
	const struct sim_mig *mig = &gpu->mig;
	const struct sim_mig_instance *all = parent ? mig->instances : mig->gpu_instances;
	size_t count = 0;
	for (uint32_t i = 0; i < (parent ? mig->instance_count : mig->gpu_instance_count); i++)
		if (!parent || all[i].gpu_instance_id == parent->gpu_instance_id)
			list[count++] = &all[i];
	return count;
}

const struct sim_mig_instance *sim_mig_find(const struct sim_gpu *gpu,
					    const struct sim_mig_instance *parent, uint32_t id)
{
	const struct sim_mig_instance *list[SIM_MAX_MIG_INSTANCES];
	for (size_t i = sim_mig_list(gpu, parent, list); i-- > 0;)
		if (id == (parent ? list[i]->compute_instance_id : list[i]->gpu_instance_id))
			return list[i];
	return NULL;
}

static uint32_t slices_at(uint32_t start, uint32_t size)
{
	return (uint32_t)(BIT(size) - 1) << start;
}

/* Returns a bit for each slice at which the profile could start now. */
static uint32_t free_starts(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
			    const struct sim_mig_profile *profile)
{
	const struct sim_mig_instance *list[SIM_MAX_MIG_INSTANCES];
	uint32_t taken = 0, starts = 0;
	size_t count = sim_mig_list(gpu, parent, list);
	for (size_t i = 0; i < count; i++) {
		taken |= slices_at(list[i]->start, list[i]->size);
		/* One instance at most has the media engines that a "+me" profile asks for. */
		if (!parent && strchr(profile->name, '+') && strchr(list[i]->name, '+'))
			return 0;
	}
	if ((parent ? gpu->mig.instance_count : count) == SIM_MAX_MIG_INSTANCES)
		return 0;
	for (const char *digit = profile->starts; *digit; digit++)
		if (!(taken & slices_at((uint32_t)(*digit - '0'), profile->size)))
			starts |= 1U << (*digit - '0');
	return starts;
}

uint32_t sim_mig_capacity(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
			  const struct sim_mig_profile *profile)
{
	return MIN((uint32_t)__builtin_popcount(free_starts(gpu, parent, profile)), profile->most);
}

static struct sim_memory memory_of(int64_t total, int64_t used)
{
	return (struct sim_memory){ .total = total, .used = used, .free = total - used };
}

/* The id says which part of the memory an instance has (kmigmgrSwizzIdToSpan_GA100). */
static struct sim_mig_instance
new_gpu_instance(const struct sim_gpu *gpu, const struct sim_mig_profile *profile, uint32_t start)
{
	uint32_t parts = sim_mig_memory_slices(gpu) / profile->size;
	return (struct sim_mig_instance){
		.gpu_instance_id = parts - 1 + start / profile->size,
		.slices = profile->slices,
		.engine_count = { [SIM_ENGINE_GR] = 1,
				  [SIM_ENGINE_COPY] = profile->copy_engines,
				  [SIM_ENGINE_NVDEC] = profile->decoders,
				  [SIM_ENGINE_NVJPG] = profile->jpeg_engines,
				  [SIM_ENGINE_OFA] = profile->ofa_engines },
		.memory = memory_of((int64_t)(profile->memory_mib * MIB),
				    (int64_t)(USED_MIB_PER_SLICE * MIB * profile->slices)),
		.bar1 = memory_of(sim_or(gpu->bar1.total, 0) / parts, 0),
	};
}

bool sim_mig_plan(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
		  const struct sim_mig_profile *profile, uint32_t start,
		  struct sim_mig_instance *instance)
{
	uint32_t starts = free_starts(gpu, parent, profile);
	for (const char *digit = profile->starts; start == SIM_ANY_START && *digit; digit++)
		if (starts & 1U << (*digit - '0'))
			start = (uint32_t)(*digit - '0');
	if (start == SIM_ANY_START || !(starts & BIT(start)))
		return false;

	*instance = parent ? *parent : new_gpu_instance(gpu, profile, start);
	while (parent && sim_mig_find(gpu, parent, instance->compute_instance_id))
		instance->compute_instance_id++;
	instance->compute_slices = parent ? profile->slices : 0;
	instance->sm_count = profile->sm_count;
	instance->profile_id = profile->id;
	instance->start = start;
	instance->size = profile->size;
	text_copy(instance->name, sizeof(instance->name), profile->name);
	return true;
}

static uint64_t rank_of(const struct sim_mig_instance *instance)
{
	return (uint64_t)instance->gpu_instance_id << 32 | instance->compute_instance_id;
}

/* NVML numbers a GPU's MIG devices by rising ids, not in the order that they were made. */
void sim_mig_add(struct sim_gpu *gpu, const struct sim_mig_instance *instance)
{
	struct sim_mig *mig = &gpu->mig;
	struct sim_mig_instance *all =
		instance->compute_slices ? mig->instances : mig->gpu_instances;
	uint32_t *count =
		instance->compute_slices ? &mig->instance_count : &mig->gpu_instance_count;
	uint32_t place = *count;
	for (; place > 0 && rank_of(&all[place - 1]) > rank_of(instance); place--)
		all[place] = all[place - 1];
	all[place] = *instance;
	atomic_thread_fence(memory_order_release);
	++*count;
	gpu->state.heap_changes++;
}

bool sim_mig_is_busy(const struct sim_gpu *gpu, const struct sim_mig_instance *instance)
{
	const struct sim_mig_instance *list[SIM_MAX_MIG_INSTANCES];
	if (!instance->compute_slices)
		return sim_mig_list(gpu, instance, list);
	SIM_FOR_EACH_PROCESS(process, gpu)
		if (process->gpu_instance_id == instance->gpu_instance_id &&
		    process->compute_instance_id == instance->compute_instance_id)
			return true;
	return false;
}

void sim_mig_remove(struct sim_gpu *gpu, const struct sim_mig_instance *instance)
{
	struct sim_mig *mig = &gpu->mig;
	struct sim_mig_instance *all =
		instance->compute_slices ? mig->instances : mig->gpu_instances;
	uint32_t *count =
		instance->compute_slices ? &mig->instance_count : &mig->gpu_instance_count;
	size_t place = (size_t)(instance - all);
	memmove(&all[place], &all[place + 1], (*count - place - 1) * sizeof(*all));
	--*count;
	gpu->state.heap_changes++;
}
