// SPDX-License-Identifier: MIT
#include "features/mig/step.h"

#include "features/settings/nvml_session.h"
#include "lib/base/text.h"
#include "lib/vendor/nvml_call.h"

static int create_gpu_instance(const struct nvml *nvml, nvml_device device,
			       struct mig_instance *instance)
{
	nvml_gpu_instance handle = NULL;
	struct nvml_gpu_instance_info info;
	int result = instance->placement.size
			     ? nvml_call_unrecorded(nvml, nvmlDeviceCreateGpuInstanceWithPlacement,
						    device, instance->profile_id,
						    &instance->placement, &handle)
			     : nvml_call_unrecorded(nvml, nvmlDeviceCreateGpuInstance, device,
						    instance->profile_id, &handle);
	if (result != NVML_OK)
		return result;
	result = nvml_call_unrecorded(nvml, nvmlGpuInstanceGetInfo, handle, &info);
	/* Without its id, no later step could undo it. */
	if (result != NVML_OK) {
		nvml_call_unrecorded(nvml, nvmlGpuInstanceDestroy, handle);
		return result;
	}
	instance->id = info.id;
	instance->placement = info.placement;
	return NVML_OK;
}

static int choose_default_profile(const struct nvml *nvml, nvml_gpu_instance parent,
				  struct mig_instance *instance)
{
	struct mig_profiles profiles;
	int result = mig_read_compute_profiles(nvml, parent, &profiles);
	const struct mig_profile *profile = mig_default_profile(&profiles);
	if (result != NVML_OK || !profile)
		return result != NVML_OK ? result : NVML_UNSUPPORTED;
	instance->profile_id = profile->id;
	text_copy(instance->profile, sizeof(instance->profile), profile->name);
	return NVML_OK;
}

static int create_compute_instance(const struct nvml *nvml, nvml_gpu_instance parent,
				   struct mig_instance *instance)
{
	nvml_compute_instance handle = NULL;
	struct nvml_compute_instance_info info;
	int result = instance->profile_id == MIG_DEFAULT_PROFILE
			     ? choose_default_profile(nvml, parent, instance)
			     : NVML_OK;
	if (result != NVML_OK)
		return result;
	result = instance->placement.size
			 ? nvml_call_unrecorded(
				   nvml, nvmlGpuInstanceCreateComputeInstanceWithPlacement, parent,
				   instance->profile_id, &instance->placement, &handle)
			 : nvml_call_unrecorded(nvml, nvmlGpuInstanceCreateComputeInstance, parent,
						instance->profile_id, &handle);
	if (result != NVML_OK)
		return result;
	result = nvml_call_unrecorded(nvml, nvmlComputeInstanceGetInfo_v2, handle, &info);
	if (result != NVML_OK) {
		nvml_call_unrecorded(nvml, nvmlComputeInstanceDestroy, handle);
		return result;
	}
	instance->id = info.id;
	instance->placement = info.placement;
	return NVML_OK;
}

/* NVML reuses handles, so each step finds its own by id and keeps none. */
static int make_call(const struct nvml *nvml, nvml_device device, struct mig_step *step)
{
	bool is_compute = step->parent != NO_MIG_INSTANCE;
	nvml_gpu_instance gpu_instance = NULL;
	nvml_compute_instance compute_instance = NULL;
	if (step->creates && !is_compute)
		return create_gpu_instance(nvml, device, &step->instance);
	int result =
		nvml_call_unrecorded(nvml, nvmlDeviceGetGpuInstanceById, device,
				     is_compute ? step->parent : step->instance.id, &gpu_instance);
	if (result != NVML_OK)
		return result;
	if (!is_compute)
		return nvml_call_unrecorded(nvml, nvmlGpuInstanceDestroy, gpu_instance);
	if (step->creates)
		return create_compute_instance(nvml, gpu_instance, &step->instance);
	result = nvml_call_unrecorded(nvml, nvmlGpuInstanceGetComputeInstanceById, gpu_instance,
				      step->instance.id, &compute_instance);
	return result != NVML_OK
		       ? result
		       : nvml_call_unrecorded(nvml, nvmlComputeInstanceDestroy, compute_instance);
}

enum rmt_status mig_step_run(const struct nvml *nvml, nvml_device device, void *step,
			     struct rmt_error *err)
{
	const struct mig_step *own = step;
	int result = make_call(nvml, device, step);
	return nvml_explain(result,
			    formatted("cannot %s %s", own->creates ? "create" : "destroy",
				      mig_step_title(own).text)
				    .text,
			    err);
}

struct mig_title mig_step_title(const struct mig_step *step)
{
	const struct mig_instance *instance = &step->instance;
	const char *kind = step->parent == NO_MIG_INSTANCE ? "GPU" : "compute";
	struct mig_title title;
	if (instance->id == NO_MIG_INSTANCE)
		text_format(title.text, sizeof(title.text), "a %s %s instance", instance->profile,
			    kind);
	else
		text_format(title.text, sizeof(title.text), "%s instance %u (%s)", kind,
			    instance->id, instance->profile);
	if (step->parent != NO_MIG_INSTANCE)
		text_append(title.text, sizeof(title.text), " in GPU instance %u", step->parent);
	return title;
}
