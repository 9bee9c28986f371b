// SPDX-License-Identifier: MIT
/* Asks a running disk about itself, as any NBD client could. */
#pragma once

#include "features/vram/counters.h"
#include "features/vram/endpoint.h"

struct disk_facts {
	char backend[16], device[256];
	bool is_swap;
	uint64_t counts[DISK_COUNTER_COUNT];
	bool has_count[DISK_COUNTER_COUNT]; /* a server of another version may lack one */
};

/*
 * Reads a disk's facts. It gives up if `stop_fd` (-1 for none) is readable before the disk answers.
 */
enum rmt_status disk_ask(const struct endpoint *endpoint, int64_t patience, int stop_fd,
			 struct disk_facts *facts, struct rmt_error *err);
