// SPDX-License-Identifier: MIT
/* The processes that have VFIO files open, and the virtual machines that they run. */
#pragma once

#include "lib/host/vgpu.h"

enum {
	MAX_VFIO_FILES = 2048
};

struct vfio_file {
	uint32_t pid;
	char name[16]; /* a group's "12", or a device's "vfio3" */
	char process[20];
	_Atomic bool has_machine; /* the next two were read; they stay empty if it is no QEMU */
	char vm_name[VGPU_TEXT_SIZE], vm_uuid[40];
};

/* Holds no pointers. Start it zeroed. */
struct vfio_files {
	_Atomic bool is_complete; /* the search has ended */
	uint8_t gap; /* enum rmt_gap: why it may have missed some */
	_Atomic size_t count;
	struct vfio_file items[MAX_VFIO_FILES];
};

/* Searches /proc for open VFIO files. */
void vfio_find_files(struct vfio_files *out);
/*
 * Reads each virtual machine's name and UUID from its process's arguments. It hangs on a process
 * that is stuck with its memory locked.
 */
void vfio_add_machines(struct vfio_files *files);
/* Returns the open file of that device, or NULL if none was seen. */
const struct vfio_file *vfio_file_of(const struct vfio_files *files,
				     const struct vgpu_device *device);
/*
 * Finds the machine's name and UUID in QEMU's NUL-separated arguments, which end in an empty one.
 */
void vfio_parse_arguments(const char *arguments, struct vfio_file *out);
