// SPDX-License-Identifier: MIT
/* Allocating, controlling, mapping and freeing RM's objects. Every call here may hang. */
#pragma once

#include "lib/rm/driver.h"

/* Allocates the client, which RM frees when `rm->fd` is closed. */
enum rmt_status rm_connect(struct rm *rm, struct rmt_error *err);
enum rmt_status rm_free(const struct rm *rm, uint32_t parent, uint32_t handle,
			struct rmt_error *err);

struct rm_allocation {
	const struct rm *rm;
	const struct abi_class *class; /* NULL if this driver lacks it */
	const char *name;
	struct abi_view params;
	/* RM copies the size that it expects, in and out, so leave room for a newer driver's. */
	_Alignas(8) uint8_t bytes[4096];
};

/* Sets up an allocation of this class, and returns its zeroed parameters to fill in. */
struct abi_view rm_allocation_prepare(struct rm_allocation *allocation, const struct rm *rm,
				      const char *class_name);
/* Allocates the prepared object below `parent`. RM chooses the handle if `*handle` is 0. */
enum rmt_status rm_allocate(struct rm_allocation *allocation, uint32_t parent, uint32_t *handle,
			    struct rmt_error *err);

enum {
	RM_MAX_BUFFERS = TAP_MAX_PARTS - 2
};

struct rm_control {
	const struct rm *rm;
	const struct abi_control *control; /* NULL if this driver lacks it; then sending fails */
	const char *name;
	struct abi_view params;
	size_t buffer_count;
	struct tap_part buffers[RM_MAX_BUFFERS];
	_Alignas(8) uint8_t bytes[16384];
};

/* Sets up the control of this name, and returns its zeroed parameters for the caller to fill. */
struct abi_view rm_control_prepare(struct rm_control *control, const struct rm *rm,
				   const char *name);
/* Points a member at a buffer. Recordings see only the buffers that were given in this way. */
void rm_control_point(struct rm_control *control, const char *member, void *buffer, size_t size);
enum rmt_status rm_control_send(struct rm_control *control, uint32_t object, struct rmt_error *err);
/* Sends a control whose parameters do not fit struct rm_control, or have no known layout. */
enum rmt_status rm_control_bytes(const struct rm *rm, uint32_t object, uint32_t id,
				 const char *name, void *params, size_t size,
				 struct rmt_error *err);

/* As rm_control_bytes(). `memory` lists the parameters and then the buffers that they point to. */
enum rmt_status rm_control_parts(const struct rm *rm, uint32_t object, uint32_t id,
				 const char *name, const struct tap_part *memory, size_t count,
				 struct rmt_error *err);

/* Whether a sandbox kept the control from the driver, so that its answer is unknown. */
bool rm_sandbox_refused(const struct rmt_error *err);
/*
 * Whether a control's _V2 form, which has its list inline, must be used, as under gVisor. The form
 * with a pointer is otherwise preferred, since it keeps its size in every driver.
 */
bool rm_needs_inline_form(const struct rm *rm, const char *pointer_form);
/* Whether this control makes every other GPU's calls wait. */
bool rm_locks_all_gpus(const struct abi *abi, const char *control);

struct rm_mapping {
	/* Set by the caller. */
	const char *node; /* the control node for system memory, else the GPU's */
	uint32_t device, memory;
	uint64_t offset, length;
	bool read_only;

	void *address; /* NULL while unmapped */
	uint64_t cookie; /* what RM calls the linear address; it is no pointer */
};

/* What mmap() must cover: whole host pages, of which the first `lead` bytes are not ours. */
struct rm_host_pages {
	size_t lead, size;
};

struct rm_host_pages rm_host_pages_of(const struct rm_mapping *mapping, size_t host_page);
enum rmt_status rm_map(const struct rm *rm, struct rm_mapping *mapping, struct rmt_error *err);
/* Undoes rm_map(). Does nothing if the memory is not mapped. */
void rm_unmap(const struct rm *rm, struct rm_mapping *mapping);
