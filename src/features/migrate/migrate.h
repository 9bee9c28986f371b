// SPDX-License-Identifier: MIT
/* Moving, suspending and resuming a CUDA process, from whatever state the driver has it in. */
#pragma once

#include "runtime/worker/caller.h"

enum {
	MIGRATION_LIST_SIZE = 128
};

struct migration_request {
	struct caller *caller;
	enum migration_action {
		MIGRATION_MOVE,
		MIGRATION_SUSPEND,
		MIGRATION_RESUME,
	} action;
	int pid;
	/* For a move: a GPU each, for selector_parse(). `from` may be NULL if it uses one. */
	const char *from, *to;
	int64_t lock_timeout; /* how long the process's GPU work may take to end */
	bool is_dry_run; /* every check is made, and nothing is changed */
	bool is_forced; /* risks that cannot be checked are taken */
};

/* The lists have commas between their items. After a dry run, `to` and `steps` are a forecast. */
struct migration_result {
	enum process_state {
		PROCESS_RUNNING,
		PROCESS_LOCKED,
		PROCESS_SUSPENDED,
	} state;
	char from[MIGRATION_LIST_SIZE], to[MIGRATION_LIST_SIZE]; /* the indices of its GPUs */
	char steps[MIGRATION_LIST_SIZE];
	bool knows_bytes;
	uint64_t bytes; /* of its GPU memory */
	int64_t paused; /* from the lock to the unlock; 0 unless this run did both */
};

/*
 * Carries the request out. After a failure it puts the process back as far as it can, and the
 * message ends with the state that the process is left in.
 */
enum rmt_status migration_run(const struct migration_request *request,
			      struct migration_result *result, struct rmt_error *err);
