// SPDX-License-Identifier: MIT
/* What the kernel keeps of its messages to and from the GSP firmware. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DRV_HISTORY_DEPTH 128

struct drv_model;
struct drv_object;
struct sim_gpu;

struct drv_message {
	uint32_t function, sequence, data[2];
	uint64_t start_us, end_us; /* wall clock */
};

struct drv_history {
	uint64_t count; /* ever added */
	struct drv_message ring[DRV_HISTORY_DEPTH];
};

/* The state of one GPU's firmware. It is all zeros while the GPU is stopped. */
struct drv_firmware {
	bool booted;
	struct drv_history calls, events;
	uint32_t load_rate;
	uint64_t next_load_ns;
	uint32_t objects, peak_objects; /* that the run's clients have there */
};

/* The profiler of the firmware's messages. All GPUs share one (rpc.c). */
struct drv_profiler {
	bool on, racing;
	uint64_t races;
	uint64_t since_ns, elapsed_ns;
	struct drv_message *entries;
	size_t count, room;
	size_t cursor, last_page_size;
};

/* Counts a race if the profiler has just come to be on while several GPUs run. */
void drv_profiler_count_race(struct drv_model *model);
/* Brings each GPU's history up to date with starts, stops and other programs' calls. */
void drv_firmware_follow(struct drv_model *model, uint64_t now_ns);
/* Records the call NV_VGPU_MSG_FUNCTION_`function`, unless the GPU is NULL or has no GSP. */
void drv_firmware_call(struct drv_model *model, const struct sim_gpu *gpu, const char *function,
		       uint64_t data0, uint64_t data1);
/* Records the event NV_VGPU_MSG_EVENT_`event`, unless the GPU is NULL or has no GSP. */
void drv_firmware_event(struct drv_model *model, const struct sim_gpu *gpu, const char *event,
			uint64_t data0, uint64_t data1);
/* Counts an object that the firmware also keeps, and records the call that makes it there. */
void drv_firmware_object_made(struct drv_model *model, const struct drv_object *object);
void drv_firmware_object_freed(struct drv_model *model, const struct drv_object *object);
