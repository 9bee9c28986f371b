// SPDX-License-Identifier: MIT
/*
 * The raw log, to which each process of a recorded command appends what it taps. It lives in
 * memory, for as long as `rmtool record` runs, and is no stable format.
 */
#pragma once

#include "lib/base/tap.h"
#include "lib/base/util.h"

/* The environment variable that holds the log's path. */
#define LOG_VARIABLE "RMTOOL_RECORD_LOG"
/* Appends fail once the log has reached this size. */
#define LOG_MAX_SIZE (256 * MIB)
#define LOG_ALIGNMENT 8

/* The start of each event. The parts' bytes follow it, each padded to the alignment. */
struct log_header {
	uint32_t size; /* with the parts */
	int32_t process, thread;
	int32_t result;
	int64_t time;
	uint8_t kind, is_answer, part_count;
	char name[85];
	struct {
		uint64_t tag, size;
	} parts[TAP_MAX_PARTS];
};

/* Starts appending, if this process runs under `rmtool record`. */
void log_join(void);
