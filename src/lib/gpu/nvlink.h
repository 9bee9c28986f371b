// SPDX-License-Identifier: MIT
#pragma once

#include "lib/rm/device.h"

enum {
	MAX_NVLINKS = 64
};

struct nvlink {
	unsigned number; /* RM's, which has gaps where a board leaves links out */
	bool active; /* also while it sleeps */
	bool is_asleep, has_fault;
	bool is_unused; /* the driver has not enabled it; nvlinks_read() lists none of these */
	bool is_connected; /* something is at its far end, or was until the link failed */
	enum {
		NVLINK_TO_OTHER,
		NVLINK_TO_GPU,
		NVLINK_TO_SWITCH
	} peer;
	struct pci_address peer_address;
	uint32_t megabytes_per_second; /* on the wires, each way; 0 if unknown */
};

struct nvlinks {
	size_t count;
	struct nvlink links[MAX_NVLINKS];
};

/* Reads each link's state. RMT_ERR_NOT_SUPPORTED if there is none, none is ready, or MIG is on. */
enum rmt_status nvlinks_read(const struct rm_device *device, struct nvlinks *out,
			     struct rmt_error *err);
unsigned nvlinks_active(const struct nvlinks *links);
unsigned nvlinks_connected(const struct nvlinks *links);

struct nvlink_caps {
	uint64_t discovered, enabled; /* a bit for each link */
	bool is_nvlink_5; /* or later, which has other counters */
};

enum rmt_status nvlinks_read_caps(const struct rm_device *device, struct nvlink_caps *out,
				  struct rmt_error *err);
/* Adds the counters in `mask`, as RM numbers them in that generation, to `sums` by link number. */
enum rmt_status nvlinks_read_counters(const struct rm_device *device,
				      const struct nvlink_caps *caps, uint64_t mask,
				      uint64_t sums[MAX_NVLINKS], struct rmt_error *err);
/* Sums all links' errors since the GPU started. It clears no counter, and locks no other GPU. */
enum rmt_status nvlinks_count_errors(const struct rm_device *device, uint64_t *count,
				     struct rmt_error *err);
/* How many links carry traffic from one GPU to the other, directly or through switches. */
unsigned nvlinks_between(const struct nvlinks *from, const struct nvlinks *to,
			 struct pci_address to_address);
