// SPDX-License-Identifier: MIT
/* An open GPU: a client of its own, with the device and subdevice that controls go to. */
#pragma once

#include "lib/rm/object.h"

struct rm_device {
	struct rm rm;
	struct value_text node;
	int fd; /* RM serves a GPU only to a process that holds its node open */
	uint32_t gpu_id, device, subdevice;
};

/* A callback before and after the start of a GPU that was not running, which can take seconds. */
struct rm_start_watch {
	void (*notify)(void *context, bool starting);
	void *context;
};

/* Returns the path of a GPU's node, such as "/dev/nvidia0". */
struct value_text rm_node_path(uint32_t minor);
/* Whether the GPU is running. `rm` must be connected. The call starts no GPU. */
bool rm_is_running(const struct rm *rm, uint32_t gpu_id);
/* As rm_is_running(), but it opens and closes a client of its own. */
bool rm_gpu_is_running(uint32_t gpu_id);

/* Opens a GPU, and starts it if it is not running. `watch` may be NULL. */
enum rmt_status rm_device_open(struct rm_device *device, uint32_t gpu_id, uint32_t minor,
			       const struct rm_start_watch *watch, struct rmt_error *err);
void rm_device_close(struct rm_device *device);

/* Sends the subdevice a control that takes no input. The answer is then in `control->params`. */
enum rmt_status rm_query(struct rm_control *control, const struct rm_device *device,
			 const char *name, struct rmt_error *err);

/* The drivers' *_GET_INFO controls: a list of indices in, a word for each out. */
struct rm_info_control {
	const char *control, *count, *list;
	const char *entry; /* the entries' type, if `list` is a pointer to them */
	const struct rm_info_control *inline_form; /* for a sandbox that refuses the pointer */
};

/* Sizes of the heap and BAR1, in KiB. Unlike its _V2 form, it has never changed. */
extern const struct rm_info_control rm_memory_info;
extern const struct rm_info_control rm_bus_info, rm_gpu_info;

enum {
	RM_MAX_INFO_INDICES = 15
};

/* Asks the subdevice for a word for each index. If the driver refuses one index, all fail. */
enum rmt_status rm_get_info(const struct rm_device *device, const struct rm_info_control *form,
			    const char *const *indices, size_t count, uint32_t *words,
			    struct rmt_error *err);
/* As rm_get_info(), but asks `object` instead of the subdevice. */
enum rmt_status rm_get_info_of(const struct rm *rm, uint32_t object,
			       const struct rm_info_control *form, const char *const *indices,
			       size_t count, uint32_t *words, struct rmt_error *err);
