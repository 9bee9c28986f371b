// SPDX-License-Identifier: MIT
/* An open GPU: a client of its own, with the device and subdevice that controls go to. */
#pragma once

#include "lib/rm/object.h"

enum {
	RM_NODE_SIZE = sizeof("/dev/nvidia4294967295")
};

struct rm_device {
	struct rm rm;
	char node[RM_NODE_SIZE];
	int fd; /* RM serves a GPU only to a process that holds its node open */
	uint32_t gpu_id, device, subdevice;
};

/* Told before a GPU that is not yet running starts, which can take seconds, and again after. */
struct rm_start_watch {
	void (*notify)(void *context, bool starting);
	void *context;
};

void rm_node_path(char path[RM_NODE_SIZE], uint32_t minor);
/* Needs rm_connect(). Starts nothing. */
bool rm_is_running(const struct rm *rm, uint32_t gpu_id);
/* The same, through a client of its own. */
bool rm_gpu_is_running(uint32_t gpu_id);

/* `watch` may be NULL. */
enum rmt_status rm_device_open(struct rm_device *device, uint32_t gpu_id, uint32_t minor,
			       const struct rm_start_watch *watch, struct rmt_error *err);
void rm_device_close(struct rm_device *device);

/* The drivers' *_GET_INFO controls: a list of indices in, a word for each out. */
struct rm_info_control {
	const char *control, *count, *list;
	const char *entry; /* the entries' type, if `list` is a pointer to them */
	const struct rm_info_control *inline_form; /* for a sandbox that refuses the pointer */
};

/* Sizes of the heap and BAR1, in KiB. Unlike its _V2 form, it has never changed. */
extern const struct rm_info_control rm_memory_info;
extern const struct rm_info_control rm_bus_info;

enum {
	RM_MAX_INFO_INDICES = 15
};

/* Asks the subdevice. One index that the driver refuses fails them all. */
enum rmt_status rm_get_info(const struct rm_device *device, const struct rm_info_control *form,
			    const char *const *indices, size_t count, uint32_t *words,
			    struct rmt_error *err);
/* The same for any object. */
enum rmt_status rm_get_info_of(const struct rm *rm, uint32_t object,
			       const struct rm_info_control *form, const char *const *indices,
			       size_t count, uint32_t *words, struct rmt_error *err);
