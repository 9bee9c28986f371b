// SPDX-License-Identifier: MIT
/* An open file of the driver. */
#pragma once

#include <sys/queue.h>

#include "sim/machine/gpu.h"
#include "sim/supervisor/driver.h"

struct drv_call;

/* One open of a node. It outlives its close while another file is registered to it. */
struct drv_file {
	LIST_ENTRY(drv_file) among_starting, among_page_files;
	struct sim_file *open; /* NULL once closed */
	unsigned references;
	struct drv_file *control; /* set by REGISTER_FD */
	struct sim_gpu *gpu;
	enum {
		FILE_READY,
		FILE_STARTING,
		FILE_FAILED
	} progress;
	size_t mappable_bytes; /* 0 until RM_MAP_MEMORY names this file */
	uint8_t *page_copy; /* our mapping of what the file shows of the telemetry page */
	struct sim_gpu *page_gpu; /* whose page that is; NULL once that GPU has stopped */
	struct drv_window *window; /* the memory that the file shows */
	struct drv_cpu_mapping *mapping; /* until that is unmapped */
	struct {
		LIST_ENTRY(drv_file) among_doorbells;
		uint8_t *bytes; /* NULL unless the file shows the usermode page */
		pid_t process;
		bool write_only;
	} usermode;
	struct {
		struct drv_posted *first, *last;
		bool dataless;
	} events;
	struct drv_uvm *uvm; /* of an open of UVM's node, once it is initialised */
};

/* Handles NV_ESC_REGISTER_FD. Returns 0 or a negative errno. */
int drv_file_register(struct drv_call *call);
/* Returns the file behind one of the caller's descriptors, or NULL if it is not of this kind. */
struct drv_file *drv_caller_file(const struct drv_call *call, int fd, enum sim_node_kind kind);
/* Returns the control file that the call came through, or that its file is registered to. */
struct drv_file *drv_owning_file(const struct drv_call *call);
/* Sizes the memory that an mmap of the file shows, and returns our own mapping of it, or NULL. */
uint8_t *drv_file_share(struct drv_file *file, size_t size, bool read_only);
