// SPDX-License-Identifier: MIT
/* Shared by the engines that execute methods. */
#pragma once

#include "sim/rm/objects/channel.h"

#define RM_METHOD_COST 512 /* in bytes of a channel's budget */

enum rm_step {
	RM_STEP_DONE,
	RM_STEP_AGAIN, /* the same method comes again: it waits, or has more to do */
	RM_STEP_KILLED,
};

/* Kills the channel for a fault in its methods, and is that step. */
#define rm_step_fail(...) (rm_channel_kill(__VA_ARGS__), RM_STEP_KILLED)

enum rm_unit {
	RM_HOST,
	RM_COPY,
	RM_COMPUTE
};

/* Bytes as an engine names them. */
struct rm_target {
	enum rm_unit unit;
	uint64_t address;
	const struct rm_ranges *heap; /* NULL unless the address is physical */
};

/* The methods that an engine knows. Their places index its array in the channel. */
struct rm_method_list {
	const char *prefix;
	const char *names[RM_MAX_METHODS];
	uint32_t offsets[RM_MAX_METHODS];
	size_t count; /* 0 until the offsets have been looked up */
};

struct rm_semaphore {
	struct rm_target target;
	uint64_t payload;
	bool wide, stamped; /* 64 bits; followed by the time */
	const char *reduction; /* "ADD", "MIN" and so on; NULL stores the payload */
	bool is_signed;
};

/* work_access.c. The first two kill the channel if they fail. */

bool rm_work_read(struct rm_channel *channel, struct rm_target from, void *bytes, size_t size);
bool rm_work_write(struct rm_channel *channel, struct rm_target to, const void *bytes, size_t size);
/* Kills the channel, and returns false. */
bool rm_work_page_fault(struct rm_channel *channel, struct rm_target target, const char *type,
			bool write);
/* The method's place in the list, or -1. */
int rm_method_find(const struct abi *abi, struct rm_method_list *list, uint32_t offset);
/* Joins an address from two methods' data. `upper_field` says how many bits the engine keeps. */
uint64_t rm_work_address(const struct abi *abi, const char *upper_field, uint32_t upper,
			 uint32_t lower);
/* The reduction that a bit field selects, whose values are named FIELD_ADD, FIELD_IADD or so. */
const char *rm_reduction_of(const struct abi *abi, const char *field, uint32_t word);
bool rm_semaphore_is_aligned(struct rm_semaphore semaphore);
enum rm_step rm_semaphore_release(struct rm_channel *channel, struct rm_semaphore semaphore);

/* work_host.c, work_copy.c, work_compute.c */

enum rm_step rm_host_execute(struct rm_channel *channel, struct rm_method method);
enum rm_step rm_copy_execute(struct rm_channel *channel, struct rm_method method);
enum rm_step rm_compute_execute(struct rm_channel *channel, struct rm_method method);
/* Kills the channel with the Xid of its copy engine. */
enum rm_step rm_copy_fail(struct rm_channel *channel, const char *cause);
