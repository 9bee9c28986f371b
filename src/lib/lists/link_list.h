// SPDX-License-Identifier: MIT
/* Each NVLink of a GPU, with its counters. Nothing here clears one. */
#pragma once

#include "lib/gpu/nvlink.h"
#include "lib/vendor/nvml.h"

/* In the order of nvidia-smi's reports. */
enum link_counter {
	/* Up to NVLink 4. */
	LINK_REPLAYS,
	LINK_RECOVERIES,
	LINK_CRC_ERRORS,
	/* From NVLink 5. */
	LINK_TX_PACKETS,
	LINK_TX_BYTES,
	LINK_RX_PACKETS,
	LINK_RX_BYTES,
	LINK_MALFORMED_PACKETS,
	LINK_OVERRUNS,
	LINK_RECEIVE_ERRORS,
	LINK_REMOTE_ERRORS,
	LINK_GENERAL_ERRORS,
	LINK_INTEGRITY_ERRORS,
	LINK_DISCARDS,
	LINK_GOOD_RECOVERIES,
	LINK_FAILED_RECOVERIES,
	LINK_RECOVERY_EVENTS,
	LINK_EFFECTIVE_ERRORS,
	LINK_EFFECTIVE_BER, /* a coefficient in bits 8 to 11, and a negative exponent below */
	LINK_SYMBOL_ERRORS,
	LINK_SYMBOL_BER, /* likewise */
	LINK_COUNTER_COUNT
};

/* Sets of counters have a bit for each. */
#define LINK_COUNTERS_BEFORE_5 ((1U << LINK_TX_PACKETS) - 1)
#define ALL_LINK_COUNTERS ((1U << LINK_COUNTER_COUNT) - 1)
/* Those that the reading nvlink_errors adds up. */
#define LINK_ERROR_COUNTERS                                                                \
	(LINK_COUNTERS_BEFORE_5 | 1U << LINK_RECEIVE_ERRORS | 1U << LINK_RECOVERY_EVENTS | \
	 1U << LINK_SYMBOL_ERRORS)

/* Holds no pointers. */
struct link_list {
	bool has_mig; /* the driver then lists no link */
	struct nvlinks links;
	uint32_t counters; /* those of the wanted ones that this generation has */
	struct link_count {
		uint64_t value;
		enum rmt_gap gap;
	} counts[MAX_NVLINKS][LINK_COUNTER_COUNT]; /* by position in `links` */
};

/* Both read the `wanted` counters too. A GPU without NVLink gives an empty list. */
enum rmt_status link_list_read(const struct rm_device *device, uint32_t wanted,
			       struct link_list *out, struct rmt_error *err);
enum rmt_status link_list_read_nvml(const struct nvml *nvml, nvml_device device, uint32_t wanted,
				    struct link_list *out, struct rmt_error *err);
