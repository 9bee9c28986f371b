// SPDX-License-Identifier: MIT
/*
 * The state of the simulated driver. Throughout sim/rm/, a file name in a comment, such as
 * (escape.c), names the source file of NVIDIA's open kernel modules that has the rule.
 */
#pragma once

#include <sys/queue.h>

#include "lib/base/abi.h"
#include "sim/machine/machine.h"
#include "sim/rm/core/firmware.h"
#include "sim/rm/core/ranges.h"
#include "sim/supervisor/driver.h"

enum {
	DRV_PAGE_SIZE = 4096
};

/* The telemetry page of one GPU, with the objects and files that use it. */
struct drv_page {
	bool ready;
	LIST_HEAD(, drv_object) objects;
	LIST_HEAD(, drv_file) files;
	struct drv_heaps {
		sim_value free_bytes, instance_free_bytes[SIM_MAX_MIG_INSTANCES];
		uint64_t changes;
	} heaps; /* as they were when the kernel last wrote the page */
	uint32_t shown_instance; /* the position of the MIG instance whose heap changed last */
	uint64_t next_poll_ns; /* 0 while nobody asks for polling */
	_Alignas(uint64_t) uint8_t bytes[DRV_PAGE_SIZE];
};

/* How the `page-insert` fault has moved the page away from the layout of the driver's table. */
struct drv_page_layout {
	size_t size;
	struct sim_page_insert insert;
	size_t cut_offset, cut_bytes; /* the members that were dropped to keep the size */
};

/* What the driver keeps about a GPU while it runs. */
struct drv_gpu {
	uint64_t start_ends_ns; /* 0 unless it is starting or waking */
	bool was_running; /* at the last tick */
	struct sim_totals pcie_cleared;
	struct drv_ranges video_heap, groups, channels; /* groups and channels by their ids */
	LIST_HEAD(, drv_event) listeners;
	struct drv_page page;
	struct drv_firmware firmware;
};

struct drv_model {
	struct sim_driver driver; /* first, so that it converts */
	struct sim_machine *machine;
	const struct abi *abi;
	bool predates_tables; /* only the version and the list of cards are known */
	struct drv_page_layout page_layout;
	uint64_t timer_offset_ns;
	LIST_HEAD(, drv_file) starting_files;
	struct drv_object *clients;
	struct drv_ranges client_handles;
	uint32_t clients_made;
	uint64_t spaces_made;
	uint64_t object_count, cpu_mapping_count, gpu_mapping_count;
	uint64_t video_bytes, system_bytes;
	struct drv_ranges system_heap;
	int store; /* see storage.c; -1 until it is needed */
	uint64_t store_size;
	LIST_HEAD(, drv_window) mirrors;
	uint64_t channels_made, channel_count, privileged_channel_count;
	LIST_HEAD(, drv_channel) running;
	LIST_HEAD(, drv_file) doorbells;
	uint64_t last_work_ns;
	uint64_t doorbell_count, unordered_doorbell_count, copy_count, copied_bytes;
	LIST_HEAD(, drv_os_event) os_events;
	uint32_t notices_seen;
	bool persistence_notice_logged;
	struct drv_profiler profiler;
	uint64_t rpc_count, wpr_number_misuses, refused_controls;
	struct drv_route *routes;
	size_t route_count;
	struct drv_gpu gpus[SIM_MAX_GPUS];
};

static inline struct drv_gpu *drv_gpu_of(struct drv_model *model, const struct sim_gpu *gpu)
{
	return &model->gpus[gpu->index];
}

/* Converts a time to the GPU's timer, which is set from the wall clock (timer.c). */
static inline uint64_t drv_timer_ns(const struct drv_model *model, uint64_t now_ns)
{
	return now_ns + model->timer_offset_ns;
}
