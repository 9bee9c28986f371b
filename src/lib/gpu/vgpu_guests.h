// SPDX-License-Identifier: MIT
/* The running vGPUs of one GPU, as NVML knows them on a vGPU host. Holds no pointers. */
#pragma once

#include "lib/host/vfio.h"
#include "lib/vendor/nvml.h"

enum guest_load {
	LOAD_GPU,
	LOAD_MEMORY,
	LOAD_ENCODER,
	LOAD_DECODER,
	LOAD_COUNT
};

/* Texts are empty if unknown, and gaps are of enum rmt_gap. */
struct vgpu_guest {
	uint32_t instance, type_id;
	char uuid[VGPU_TEXT_SIZE], mdev_uuid[VGPU_TEXT_SIZE], vm_uuid[VGPU_TEXT_SIZE];
	char type[VGPU_TEXT_SIZE], driver_version[VGPU_TEXT_SIZE];
	uint8_t driver_gap, used_gap, total_gap, load_gap;
	uint64_t used_bytes, total_bytes;
	uint32_t load_percent[LOAD_COUNT];
};

struct vgpu_guests {
	size_t count;
	struct vgpu_guest items[MAX_VGPU_DEVICES];
};

/*
 * Lists the guests in a zeroed `out`. RMT_ERR_NOT_SUPPORTED unless this is a vGPU host. May hang.
 */
enum rmt_status vgpu_guests_read(const struct nvml *nvml, nvml_device device,
				 struct vgpu_guests *out, struct rmt_error *err);
/* Writes the name of a vGPU type. It leaves `name` alone if NVML does not know the type. */
void vgpu_name_type(const struct nvml *nvml, uint32_t id, char name[VGPU_TEXT_SIZE]);
/* The guest that runs on this device of the layout, or NULL unless that is certain. */
const struct vgpu_guest *vgpu_guest_of(const struct vgpu_guests *guests,
				       const struct vgpu_layout *layout,
				       const struct vfio_files *files,
				       const struct vgpu_device *device);
