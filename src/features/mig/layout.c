// SPDX-License-Identifier: MIT
#include "features/mig/layout.h"

#include <stdlib.h>
#include <string.h>

#include "features/settings/nvml_session.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

enum {
	/* Newer drivers have profiles past the header's count, up to a first invalid index. */
	MOST_PROFILE_INDEXES = 64,
	/* NVML fills its lists without being told their length. */
	LIST_ROOM = 64,
};

/* A GPU, whose parts are GPU instances, or a GPU instance, whose parts are compute instances. */
struct parent {
	const struct nvml *nvml;
	nvml_device device;
	nvml_gpu_instance instance; /* NULL for the GPU */
};

static void set_name(struct mig_profile *profile, char *name, size_t size)
{
	char raw[MIG_NAME_SIZE];
	name[size - 1] = '\0';
	mig_copy_profile_name(raw, sizeof(raw), name);
	text_printable(profile->name, sizeof(profile->name), raw);
}

/* NVML describes a profile by its index, but every other call takes the id that it gives here. */
static int describe_profile(const struct parent *parent, unsigned index, struct mig_profile *out)
{
	if (parent->instance) {
		struct nvml_compute_profile info = { NVML_COMPUTE_PROFILE_VERSION };
		int result = nvml_call_unrecorded(
			parent->nvml, nvmlGpuInstanceGetComputeInstanceProfileInfoV,
			parent->instance, index, NVML_SHARED_ENGINES, &info);
		*out = (struct mig_profile){ info.id, .slices = info.slices,
					     .total = info.instance_count,
					     .engines = info.engines };
		set_name(out, info.name, sizeof(info.name));
		return result;
	}
	struct nvml_gpu_profile info = { NVML_GPU_PROFILE_VERSION };
	int result = nvml_call_unrecorded(parent->nvml, nvmlDeviceGetGpuInstanceProfileInfoV,
					  parent->device, index, &info);
	*out = (struct mig_profile){ info.id,
				     .slices = info.slices,
				     .total = info.instance_count,
				     .engines = info.engines,
				     .memory_bytes = info.memory_mib * MIB,
				     .has_p2p = info.has_p2p };
	set_name(out, info.name, sizeof(info.name));
	return result;
}

static int by_size(const void *first, const void *second)
{
	const struct mig_profile *a = first;
	const struct mig_profile *b = second;
	if (a->slices != b->slices)
		return compare_numbers(a->slices, b->slices);
	if (a->memory_bytes != b->memory_bytes)
		return compare_numbers(a->memory_bytes, b->memory_bytes);
	return compare_numbers(a->id, b->id);
}

static int read_profiles(const struct parent *parent, struct mig_profiles *out)
{
	unsigned known = parent->instance ? NVML_COMPUTE_PROFILE_COUNT : NVML_GPU_PROFILE_COUNT;
	out->count = 0;
	for (unsigned index = 0; index < MOST_PROFILE_INDEXES && out->count < COUNT(out->items);
	     index++) {
		int result = describe_profile(parent, index, &out->items[out->count]);
		if (result == NVML_BAD_ARGUMENT && index >= known)
			break;
		if (result != NVML_OK && result != NVML_UNSUPPORTED && result != NVML_BAD_ARGUMENT)
			return result;
		out->count += result == NVML_OK;
	}
	qsort(out->items, out->count, sizeof(*out->items), by_size);
	return NVML_OK;
}

int mig_read_compute_profiles(const struct nvml *nvml, nvml_gpu_instance parent,
			      struct mig_profiles *out)
{
	return read_profiles(&(struct parent){ nvml, .instance = parent }, out);
}

static void read_free_count(const struct parent *parent, struct mig_profile *profile)
{
	const struct nvml *nvml = parent->nvml;
	profile->free_gap = nvml_gap_of(
		parent->instance
			? nvml_call_unrecorded(nvml,
					       nvmlGpuInstanceGetComputeInstanceRemainingCapacity,
					       parent->instance, profile->id, &profile->free)
			: nvml_call_unrecorded(nvml, nvmlDeviceGetGpuInstanceRemainingCapacity,
					       parent->device, profile->id, &profile->free));
}

static void read_placements(const struct parent *parent, struct mig_profile *profile)
{
	const struct nvml *nvml = parent->nvml;
	struct nvml_placement placements[LIST_ROOM] = { 0 };
	unsigned count = COUNT(placements);
	profile->placements_gap = nvml_gap_of(
		parent->instance
			? nvml_call_unrecorded(nvml,
					       nvmlGpuInstanceGetComputeInstancePossiblePlacements,
					       parent->instance, profile->id, placements, &count)
			: nvml_call_unrecorded(nvml, nvmlDeviceGetGpuInstancePossiblePlacements_v2,
					       parent->device, profile->id, placements, &count));
	for (size_t i = 0; !profile->placements_gap && i < MIN(count, COUNT(placements)); i++) {
		if ((uint64_t)placements[i].start + MAX(placements[i].size, 1) > MIG_MAX_SLICES)
			continue;
		profile->starts |= BIT(placements[i].start);
		profile->size = placements[i].size;
	}
}

static void add_instance(struct mig_level *level, const struct mig_profile *profile, unsigned id,
			 struct nvml_placement placement)
{
	struct mig_instance *instance = &level->instances[level->count++];
	*instance = (struct mig_instance){ id, profile->id, .placement = placement };
	text_copy(instance->profile, sizeof(instance->profile), profile->name);
}

static int add_compute_instances(const struct parent *parent, const struct mig_profile *profile,
				 struct mig_level *level)
{
	nvml_compute_instance handles[LIST_ROOM];
	unsigned count = 0;
	int result = nvml_call_unrecorded(parent->nvml, nvmlGpuInstanceGetComputeInstances,
					  parent->instance, profile->id, handles, &count);
	for (size_t i = 0; result == NVML_OK && i < count && level->count < MAX_MIG_DEVICES; i++) {
		struct nvml_compute_instance_info info = { 0 };
		result = nvml_call_unrecorded(parent->nvml, nvmlComputeInstanceGetInfo_v2,
					      handles[i], &info);
		add_instance(level, profile, info.id, info.placement);
	}
	return result;
}

static int read_compute_level(const struct parent *parent, struct mig_level *level)
{
	int result = read_profiles(parent, &level->profiles);
	for (size_t i = 0; result == NVML_OK && i < level->profiles.count; i++) {
		struct mig_profile *profile = &level->profiles.items[i];
		read_free_count(parent, profile);
		read_placements(parent, profile);
		result = add_compute_instances(parent, profile, level);
	}
	return result;
}

static int add_gpu_instances(const struct parent *gpu, const struct mig_profile *profile,
			     struct mig_layout *layout)
{
	struct mig_level *level = &layout->gpu;
	nvml_gpu_instance handles[LIST_ROOM];
	unsigned count = 0;
	int result = nvml_call_unrecorded(gpu->nvml, nvmlDeviceGetGpuInstances, gpu->device,
					  profile->id, handles, &count);
	for (size_t i = 0; result == NVML_OK && i < count && level->count < MAX_MIG_DEVICES; i++) {
		struct nvml_gpu_instance_info info = { 0 };
		result = nvml_call_unrecorded(gpu->nvml, nvmlGpuInstanceGetInfo, handles[i], &info);
		if (result == NVML_OK)
			result = read_compute_level(
				&(struct parent){ gpu->nvml, .instance = handles[i] },
				&layout->compute[level->count]);
		add_instance(level, profile, info.id, info.placement);
	}
	return result;
}

static bool is_all_free(const struct mig_profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++)
		if (profiles->items[i].free_gap ||
		    profiles->items[i].free != profiles->items[i].total)
			return false;
	return profiles->count;
}

enum rmt_status mig_layout_read(const struct nvml *nvml, nvml_device device, void *layout,
				struct rmt_error *err)
{
	const struct parent gpu = { nvml, device };
	struct mig_layout *out = memset(layout, 0, sizeof(*out));
	struct mig_profiles *profiles = &out->gpu.profiles;
	if (nvml_explain(mig_ask_nvml_for_mode(nvml, device, &out->mode),
			 "cannot read the MIG mode", err))
		return err->status;
	if (!out->mode.is_supported)
		return RMT_OK;
	int result = read_profiles(&gpu, profiles);
	for (size_t i = 0; i < profiles->count; i++) {
		profiles->items[i].free = profiles->items[i].total;
		if (out->mode.is_on)
			read_free_count(&gpu, &profiles->items[i]);
		read_placements(&gpu, &profiles->items[i]);
	}
	for (size_t i = 0; out->mode.is_on && result == NVML_OK && i < profiles->count; i++)
		result = add_gpu_instances(&gpu, &profiles->items[i], out);
	/* One who may not list the instances can still tell that there are none. */
	if (result == NVML_DENIED && is_all_free(profiles))
		result = NVML_OK;
	if (nvml_explain(result, "cannot list the MIG instances",
			 result == NVML_DENIED ? &out->denial : err))
		out->gpu.count = 0;
	if (result != NVML_OK && result != NVML_DENIED)
		return err->status;
	return mig_devices_read(nvml, device, true, &out->devices, err);
}

const struct mig_instance *mig_instance_by_id(const struct mig_level *level, uint32_t id)
{
	for (size_t i = 0; level && i < level->count; i++)
		if (level->instances[i].id == id)
			return &level->instances[i];
	return NULL;
}

const struct mig_level *mig_level_within(const struct mig_layout *layout, uint32_t gpu_instance)
{
	if (gpu_instance == NO_MIG_INSTANCE)
		return &layout->gpu;
	const struct mig_instance *instance = mig_instance_by_id(&layout->gpu, gpu_instance);
	return instance ? &layout->compute[instance - layout->gpu.instances] : NULL;
}

const struct mig_profile *mig_profile_by_id(const struct mig_profiles *profiles, uint32_t id)
{
	for (size_t i = 0; i < profiles->count; i++)
		if (profiles->items[i].id == id)
			return &profiles->items[i];
	return NULL;
}

/* Slices do not decide: a 1g.20gb of an H100 has two profiles of one slice, with 16 and 26 SMs. */
const struct mig_profile *mig_default_profile(const struct mig_profiles *profiles)
{
	const struct mig_profile *largest = NULL;
	for (size_t i = 0; i < profiles->count; i++)
		if (!largest ||
		    profiles->items[i].engines.multiprocessors > largest->engines.multiprocessors)
			largest = &profiles->items[i];
	return largest;
}
