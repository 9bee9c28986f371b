// SPDX-License-Identifier: MIT
/* What the engines that execute methods share: access to memory, and semaphores. */
#pragma once

#include "sim/rm/work/recovery.h"

#define DRV_METHOD_COST 512 /* in bytes of a channel's budget */

enum drv_step {
	DRV_STEP_DONE,
	DRV_STEP_AGAIN, /* the same method comes again: it waits, or has more to do */
	DRV_STEP_KILLED,
};

/* Kills the channel for a fault in its methods, and evaluates to DRV_STEP_KILLED. */
#define drv_step_fail(...) (drv_channel_kill(__VA_ARGS__), DRV_STEP_KILLED)

enum drv_unit {
	DRV_HOST,
	DRV_COPY,
	DRV_COMPUTE
};

/* An address that an engine reads or writes. */
struct drv_target {
	enum drv_unit unit;
	uint64_t address;
	const struct drv_ranges *heap; /* NULL unless the address is physical */
};

/* The methods that an engine knows. Their places index its array in the channel. */
struct drv_method_list {
	const char *prefix;
	const char *names[DRV_MAX_METHODS];
	uint32_t offsets[DRV_MAX_METHODS];
	size_t count; /* 0 until the offsets have been looked up */
};

struct drv_semaphore {
	struct drv_target target;
	uint64_t payload;
	bool wide, stamped; /* 64 bits; followed by the time */
	const char *reduction; /* "ADD", "MIN" and so on; NULL stores the payload */
	bool is_signed;
};

/* Reads memory as the engine would. If that faults, it kills the channel and returns false. */
bool drv_work_read(struct drv_channel *channel, struct drv_target from, void *bytes, size_t size);
/* Writes memory as the engine would. If that faults, it kills the channel and returns false. */
bool drv_work_write(struct drv_channel *channel, struct drv_target to, const void *bytes,
		    size_t size);
/* Kills the channel for a page fault at the target, and returns false. */
bool drv_work_page_fault(struct drv_channel *channel, struct drv_target target, const char *type,
			 bool write);
/* Returns the position in the list of the method at this offset, or -1. */
int drv_method_find(const struct abi *abi, struct drv_method_list *list, uint32_t offset);
/* Joins an address from two methods' data. `upper_field` says how many bits the engine keeps. */
uint64_t drv_work_address(const struct abi *abi, const char *upper_field, uint32_t upper,
			  uint32_t lower);
/*
 * Returns the reduction that a bit field selects. Its values are named like FIELD_ADD or
 * FIELD_IADD.
 */
const char *drv_reduction_of(const struct abi *abi, const char *field, uint32_t word);
bool drv_semaphore_is_aligned(struct drv_semaphore semaphore);
enum drv_step drv_semaphore_release(struct drv_channel *channel, struct drv_semaphore semaphore);
