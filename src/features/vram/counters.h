// SPDX-License-Identifier: MIT
/* What a disk counts. Clients read them from the export's description. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* X(enumerator, name, unit, role, help) */
/* clang-format off */
#define DISK_COUNTERS(X) \
	X(SIZE, "size_bytes", BYTES, GAUGE, "Size of the disk") \
	X(HELD, "held_bytes", BYTES, GAUGE, "Device memory that it holds") \
	X(USED, "used_bytes", BYTES, GAUGE, "The part of that which has data or is reserved") \
	X(CLIENTS, "clients", NONE, GAUGE, "Connections, apart from the one that asks") \
	X(READS, "reads", NONE, COUNTER, "Read requests") \
	X(WRITES, "writes", NONE, COUNTER, "Write requests") \
	X(ZEROES, "zeroes", NONE, COUNTER, "Zero requests") \
	X(TRIMS, "trims", NONE, COUNTER, "Trim requests") \
	X(READ_BYTES, "read_bytes", BYTES, COUNTER, "Bytes that clients have read") \
	X(WRITTEN_BYTES, "written_bytes", BYTES, COUNTER, "Bytes that clients have written") \
	X(ERRORS, "errors", NONE, COUNTER, "Requests that failed") \
	X(NO_SPACE, "no_space_errors", NONE, COUNTER, "Those among them that found the device full") \
	X(TRANSFERS, "transfers", NONE, COUNTER, "Transfers to or from the device") \
	X(TRANSFERRED, "transferred_bytes", BYTES, COUNTER, "Bytes in them") \
	X(BATCHES, "batches", NONE, COUNTER, "Waits for the device; each covers many transfers") \
	X(MOVED, "moved_bytes", BYTES, COUNTER, "Data that was moved so that memory could be given back")
/* clang-format on */

#define COUNTER_NAME(enumerator, name, ...) name,
#define COUNTER_ENUMERATOR(enumerator, ...) COUNT_##enumerator,
enum disk_counter {
	DISK_COUNTERS(COUNTER_ENUMERATOR) DISK_COUNTER_COUNT
};

struct counters {
	_Atomic uint64_t values[DISK_COUNTER_COUNT];
};

static inline void tally(struct counters *counters, enum disk_counter counter, int64_t change)
{
	atomic_fetch_add_explicit(&counters->values[counter], change, memory_order_relaxed);
}

/* An export's description is this word, name=value for each counter, and "device=NAME" last. */
#define DESCRIPTION_MARK "rmvram"
