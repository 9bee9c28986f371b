// SPDX-License-Identifier: MIT
/* An open GPU with its address space, and the indexes of all objects that we have made in it. */
#pragma once

#include <stdatomic.h>

#include "lib/gpu/engine.h"
#include "lib/gpu/inventory.h"
#include "lib/objects/index.h"
#include "lib/objects/methods.h"

/* Clear of the handles that RM chooses by itself, which start at 0xbef00000 or above. */
#define FIRST_HANDLE UINT32_C(0x1000)
#define LAST_HANDLE UINT32_C(0x7fffffff)

struct subscription;

struct rmt_context {
	struct gpu gpu;
	struct rm_device device;
	bool allows_untested_driver;
	/* Counts the handles of memory. A holder shares one with its user's other holders. */
	_Atomic uint64_t *handles_used;
	_Atomic uint64_t own_handles_used;

	/* From context_prepare(). */
	uint32_t address_space;
	int numa_node;
	bool has_video_memory;
	bool clears_video_memory, clears_system_memory; /* the driver does it for us */

	/* From the first channel on. */
	struct class_list classes;
	struct encoding encoding;
	struct rm_mapping doorbell;
	uint32_t doorbell_class;
	bool rings_through_bar0;

	struct index memories; /* the caller's, by handle */
	struct index mappings; /* of all memory, by GPU address */
	struct index channels; /* the caller's, by number */
	struct index reservations;
	struct index subscriptions; /* by the event's index */
	uint64_t next_channel;
	_Atomic uint64_t doorbells; /* rung so far, also by channels that have gone */
	uint64_t bytes_held[2]; /* by enum rmt_memory_type, with the channels' own */
	int event_fd;
};

/* Fails in a forked child. Escapes check that themselves, so only calls without one need this. */
static inline enum rmt_status context_check_process(const struct rmt_context *context,
						    struct rmt_error *err)
{
	return refuse_inherited(context->device.rm.fork_depth, err);
}

/* Opens a GPU for making objects, and starts it if it is not running. `watch` may be NULL. */
enum rmt_status context_open(const struct gpu *gpu, const struct rm_start_watch *watch,
			     struct rmt_context **out, struct rmt_error *err);
/* Refuses an untested driver, MIG and confidential computing, as context_prepare() does. */
enum rmt_status context_check_gpu(const struct rm_device *device, bool allows_untested_driver,
				  struct rmt_error *err);
/* Checks the GPU and sets up the address space. Call it before making memory or a channel. */
enum rmt_status context_prepare(struct rmt_context *context, struct rmt_error *err);
/* Whether the caller has made anything that is still there. */
bool context_holds_objects(const struct rmt_context *context);
/* Frees all that the caller made, whatever its state. */
void context_clear(struct rmt_context *context);

/* Whether something in front of the driver, such as gVisor, has refused an escape. */
bool escape_was_blocked(const struct rm *rm, const struct rmt_error *err);

/* Sets a bit field of a member to a named value, such as the LOCATION in an `attr`. */
void set_choice(struct abi_view params, const char *member, const char *field, const char *choice);
