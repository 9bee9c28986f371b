// SPDX-License-Identifier: MIT
#include "lib/gpu/vgpu_guests.h"

#include <ctype.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/nvml_call.h"

static enum rmt_gap gap_of_result(int result)
{
	if (result == NVML_NOT_FOUND)
		return RMT_GAP_NO_SOURCE;
	return result ? gap_of_status(nvml_status_of(result)) : RMT_GAP_NONE;
}

/* Whatever NVML has left in the buffer, it is a string afterwards. */
static int settle_text(int result, char text[VGPU_TEXT_SIZE])
{
	text[result ? 0 : VGPU_TEXT_SIZE - 1] = '\0';
	return result;
}

void vgpu_name_type(const struct nvml *nvml, uint32_t id, char name[VGPU_TEXT_SIZE])
{
	char text[VGPU_TEXT_SIZE] = "";
	unsigned size = sizeof(text);
	if (!settle_text(nvml_call_unrecorded(nvml, nvmlVgpuTypeGetName, id, text, &size), text))
		text_copy(name, VGPU_TEXT_SIZE, text);
}

static void read_identity(const struct nvml *nvml, struct vgpu_guest *guest)
{
	unsigned id_type = 0;
	settle_text(nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetUUID, guest->instance,
					 guest->uuid, VGPU_TEXT_SIZE),
		    guest->uuid);
	settle_text(nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetMdevUUID, guest->instance,
					 guest->mdev_uuid, VGPU_TEXT_SIZE),
		    guest->mdev_uuid);
	settle_text(nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetVmID, guest->instance,
					 guest->vm_uuid, VGPU_TEXT_SIZE, &id_type),
		    guest->vm_uuid);
	if (id_type != NVML_VM_BY_UUID)
		*guest->vm_uuid = '\0';
}

static void read_guest(const struct nvml *nvml, struct vgpu_guest *guest)
{
	unsigned long long bytes = 0;
	read_identity(nvml, guest);
	guest->driver_gap = gap_of_result(settle_text(
		nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetVmDriverVersion, guest->instance,
				     guest->driver_version, VGPU_TEXT_SIZE),
		guest->driver_version));
	/* It is "Not Available" until the guest has loaded one. */
	if (!guest->driver_gap && !isdigit((unsigned char)*guest->driver_version))
		guest->driver_gap = RMT_GAP_NO_SOURCE;
	guest->used_gap = gap_of_result(
		nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetFbUsage, guest->instance, &bytes));
	guest->used_bytes = bytes;
	int result = nvml_call_unrecorded(nvml, nvmlVgpuInstanceGetType, guest->instance,
					  &guest->type_id);
	if (!result) {
		vgpu_name_type(nvml, guest->type_id, guest->type);
		result = nvml_call_unrecorded(nvml, nvmlVgpuTypeGetFramebufferSize, guest->type_id,
					      &bytes);
	}
	guest->total_gap = gap_of_result(result);
	guest->total_bytes = bytes;
}

static void read_loads(const struct nvml *nvml, nvml_device device, struct vgpu_guests *guests)
{
	struct nvml_vgpu_sample samples[MAX_VGPU_DEVICES];
	unsigned count = COUNT(samples);
	unsigned type = 0;
	int result = nvml_call_unrecorded(nvml, nvmlDeviceGetVgpuUtilization, device, 0, &type,
					  &count, samples);
	if (!result && type != NVML_AS_UNSIGNED)
		result = NVML_UNSUPPORTED;
	for (struct vgpu_guest *guest = guests->items; guest < guests->items + guests->count;
	     guest++) {
		guest->load_gap = result ? gap_of_result(result) : RMT_GAP_NO_SOURCE;
		for (size_t i = 0; !result && i < MIN(count, COUNT(samples)); i++) {
			if (samples[i].instance != guest->instance)
				continue;
			guest->load_gap = RMT_GAP_NONE;
			guest->load_percent[LOAD_GPU] = samples[i].gpu.as_unsigned;
			guest->load_percent[LOAD_MEMORY] = samples[i].memory.as_unsigned;
			guest->load_percent[LOAD_ENCODER] = samples[i].encoder.as_unsigned;
			guest->load_percent[LOAD_DECODER] = samples[i].decoder.as_unsigned;
		}
	}
}

enum rmt_status vgpu_guests_read(const struct nvml *nvml, nvml_device device,
				 struct vgpu_guests *out, struct rmt_error *err)
{
	unsigned instances[MAX_VGPU_DEVICES];
	unsigned count = COUNT(instances);
	int result =
		nvml_call_unrecorded(nvml, nvmlDeviceGetActiveVgpus, device, &count, instances);
	if (result)
		return nvml_list_failure(err, "vGPUs", result);
	out->count = MIN(count, COUNT(instances));
	for (size_t i = 0; i < out->count; i++) {
		out->items[i].instance = instances[i];
		read_guest(nvml, &out->items[i]);
	}
	if (out->count)
		read_loads(nvml, device, out);
	return RMT_OK;
}

enum fit {
	FIT_NONE,
	FIT_BY_TYPE,
	FIT_BY_UUID,
};

/* NVML does not name a guest's function, so only its type and its machine can tell. */
static enum fit fit_of(const struct vgpu_guest *guest, const struct vfio_files *files,
		       const struct vgpu_device *device)
{
	if (device->kind == VGPU_MEDIATED)
		return strcasecmp(guest->mdev_uuid, device->name) == 0 ? FIT_BY_UUID : FIT_NONE;
	if (!device->type_id || device->type_id != guest->type_id)
		return FIT_NONE;
	const struct vfio_file *file = vfio_file_of(files, device);
	if (!file)
		return files->is_complete && !files->gap ? FIT_NONE : FIT_BY_TYPE;
	if (!file->has_machine || !*file->vm_uuid || !*guest->vm_uuid)
		return FIT_BY_TYPE;
	return strcasecmp(file->vm_uuid, guest->vm_uuid) == 0 ? FIT_BY_UUID : FIT_NONE;
}

const struct vgpu_guest *vgpu_guest_of(const struct vgpu_guests *guests,
				       const struct vgpu_layout *layout,
				       const struct vfio_files *files,
				       const struct vgpu_device *device)
{
	const struct vgpu_guest *found = NULL;
	enum fit best = FIT_NONE;
	for (const struct vgpu_guest *guest = guests->items; guest < guests->items + guests->count;
	     guest++) {
		enum fit fit = fit_of(guest, files, device);
		if (fit >= best)
			found = fit > best ? guest : NULL;
		best = MAX(best, fit);
	}
	for (const struct vgpu_device *other = layout->devices;
	     found && other < layout->devices + layout->device_count; other++)
		if (other != device && fit_of(found, files, other) >= best)
			return NULL;
	return found;
}
