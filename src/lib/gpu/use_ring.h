// SPDX-License-Identifier: MIT
/* The firmware's samples of each engine's use, over the last ten seconds. Not under MIG. */
#pragma once

#include "lib/base/clock.h"
#include "lib/rm/device.h"

#define USE_HISTORY_SPAN (10 * SECOND)

enum {
	FULLY_BUSY = 10000, /* samples count hundredths of a percent */
	USE_HISTORY_LENGTH = 72, /* as the ring's */
};

/* The ring's layout, with no bytes. It has no type if this driver lacks the ring. */
struct abi_view use_ring_layout(const struct abi *abi);
/* Reads the ring into a view from use_ring_layout(). Free `ring->bytes` even after a failure. */
enum rmt_status use_ring_read(const struct rm_device *device, struct abi_view *ring,
			      struct rmt_error *err);
bool use_ring_locks_all_gpus(const struct abi *abi);
/* Whether the pid in one engine's part of a sample is of another namespace. */
bool use_ring_is_foreign(struct abi_view engine, bool in_first_namespace);

/* The graphics engine's samples. Each charges its whole period to one process. Start it zeroed. */
struct use_history {
	int64_t last_added; /* when the page last had a new sample */
	size_t count;
	struct use_sample {
		uint64_t stamp;
		int64_t seen;
		uint32_t pid;
		uint16_t use;
		bool is_foreign; /* the pid is of another namespace */
	} samples[USE_HISTORY_LENGTH];
};

/* Replaces the samples with the ring's. Returns why it cannot, or RMT_GAP_NONE. */
enum rmt_gap use_history_read(struct use_history *history, const struct rm_device *device,
			      bool in_first_namespace, int64_t now);
/* Adds the new samples from a copy of the telemetry page's section, which has the latest five. */
void use_history_add(struct use_history *history, struct abi_view section, int64_t now);
