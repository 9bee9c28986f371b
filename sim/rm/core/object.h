// SPDX-License-Identifier: MIT
/* RM's objects, and how to find one. */
#pragma once

#include "sim/rm/core/file.h"
#include "sim/rm/core/model.h"
#include "sim/rm/core/status.h"

struct drv_call;

enum {
	DRV_MAX_NOTIFIERS = 256
};

struct drv_cpu_mapping {
	LIST_ENTRY(drv_cpu_mapping) among_mappings;
	struct drv_file *file; /* NULL once closed */
	uint64_t address, offset, length, bar1_bytes;
	bool read_only;
};

/* Freeing an object first frees those that depend on it (rs_server.c). */
struct drv_dependency {
	struct drv_object *dependant; /* NULL while unused */
	LIST_ENTRY(drv_dependency) among_dependants;
};

/* One object. Each client is the root of a tree of them. */
struct drv_object {
	struct drv_range key; /* its handle; first, so that it converts */
	struct drv_object *client, *parent, *children, *sibling;
	struct drv_object **link; /* what points to it in the list of siblings */
	uint32_t handle;
	const struct abi_class *class;
	const struct drv_kind *kind;
	struct sim_gpu *gpu; /* of a device and everything below it */
	LIST_HEAD(, drv_cpu_mapping) mappings;
	LIST_HEAD(, drv_gpu_mapping) gpu_mappings; /* of memory */
	LIST_HEAD(, drv_dependency) dependants;
	struct drv_dependency needs[2];
	union {
		void *state; /* any of the pointers below, as drv_object_state() sets it */
		struct drv_storage *storage;
		struct drv_space *space;
		struct drv_mapper *mapper;
		struct drv_group *group;
		struct drv_share *share;
		struct drv_channel *channel;
		struct drv_event *event;
		unsigned *engine_count; /* an engine object: where its channel counts it */
		bool write_only; /* the usermode page */
		struct {
			unsigned event_count;
			uint8_t actions[DRV_MAX_NOTIFIERS];
		} subdevice;
		struct {
			uint64_t space_mode;
			struct drv_space *space; /* the default one, once it is needed */
		} device;
		struct {
			struct drv_file *file;
			pid_t process;
			bool admin; /* an administrator made it */
			uint32_t handles_made;
			struct drv_ranges handles;
		} root;
		struct {
			LIST_ENTRY(drv_object) among_pages;
			uint64_t poll_mask;
			uint32_t interval_ms; /* 0: the default */
		} page;
	};
};

/* A type of object, under the name that the driver's resource_list.h gives it. */
struct drv_kind {
	const char *name;
	const char *alias; /* its base type, or its name in later drivers */
	bool in_class_list; /* only a GPU that lists the class has it */
	/* Sets up call->object, which is not yet in the tree. */
	drv_status (*construct)(struct drv_call *call);
	/* Releases what the object holds. It is also called after construct() has failed. */
	void (*destruct)(struct drv_model *model, struct drv_object *object);
	uint64_t (*mappable_bytes)(const struct drv_call *call);
	/* Makes an mmap of the mapping's file show call->object. */
	drv_status (*map)(struct drv_call *call, struct drv_cpu_mapping *mapping);
	bool maps_through_gpu_node;
};

/* Returns the client with this handle, or NULL. */
struct drv_object *drv_client_find(const struct drv_model *model, uint32_t handle);
/* Finds the client that a call names, and checks that the call's file owns it. */
drv_status drv_client_of_call(const struct drv_call *call, uint32_t handle,
			      struct drv_object **client);
/* Returns the client's object with this handle, or NULL. */
struct drv_object *drv_object_find(struct drv_object *client, uint32_t handle);
/*
 * Returns the object whose handle is in a member of the parameters, or NULL if it is missing or of
 * another kind. It must belong to call->object's client.
 */
struct drv_object *drv_named_object(const struct drv_call *call, const char *member,
				    const struct drv_kind *kind);
/* Returns the status for a handle that drv_named_object() did not accept. */
drv_status drv_wrong_handle(const struct drv_call *call, const char *member);
/* Returns the device that an object is, or lies below. The object must have a GPU. */
struct drv_object *drv_device_of(struct drv_object *object);
/* Returns the next object in a walk over all clients, which starts at model->clients. */
struct drv_object *drv_object_next(const struct drv_object *object);
struct drv_object *drv_child_of_kind(const struct drv_object *parent, const struct drv_kind *kind);
/* Whether a space-separated list of names has the kind's name or its alias. */
bool drv_kind_is_among(const struct drv_kind *kind, const char *names);
/* Whether a space-separated list of names has that of the object's kind. */
bool drv_object_is_among(const struct drv_object *object, const char *names);
/* Sets call->gpu. Blocks if the GPU hangs, and fails if it is lost. */
drv_status drv_enter_gpu(struct drv_call *call, struct sim_gpu *gpu);
/* Gives call->object a zeroed state of its kind, which destruct() frees. May return NULL. */
void *drv_object_state(struct drv_call *call, size_t size);
/* Makes call->object be freed before `needed` is. */
void drv_depend_on(struct drv_call *call, struct drv_object *needed);
