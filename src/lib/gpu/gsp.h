// SPDX-License-Identifier: MIT
/* The GPU System Processor, whose firmware runs most of RM. Every call here may hang. */
#pragma once

#include "lib/gpu/rpc_tally.h"
#include "lib/rm/device.h"

struct gsp_features {
	char version[72];
	char names[256]; /* with commas between; one without a public name is "bitN" */
	bool is_default; /* this GPU uses the GSP unless told not to */
};

/*
 * Call it first: it fails with RMT_ERR_NOT_SUPPORTED and a clear message if no GSP firmware runs.
 */
enum rmt_status gsp_read_features(const struct rm_device *device, struct gsp_features *out,
				  struct rmt_error *err);

struct gsp_heap {
	uint64_t total_bytes, used_bytes, peak_bytes, allocations;
	bool knows_largest_free;
	uint64_t largest_free_bytes;
};

enum rmt_status gsp_read_heap(const struct rm_device *device, struct gsp_heap *out,
			      struct rmt_error *err);
/* The file that the driver loads for this chip, such as "gsp_ga10x.bin". `*name` is static. */
enum rmt_status gsp_file_name(const struct rm_device *device, const char **name,
			      struct rmt_error *err);

/* Offsets in video memory. Both are 0 if the region is not set up. */
struct wpr_region {
	uint64_t start, end;
};

struct wpr {
	bool is_from_registers; /* they tell only of the second region */
	struct wpr_region regions[2];
};

/* Reads where the write-protected regions of video memory are. Needs an administrator. */
enum rmt_status gsp_read_wpr(const struct rm_device *device, struct wpr *out,
			     struct rmt_error *err);

/* Reads the driver's history of its latest RPCs. Needs an administrator. */
enum rmt_status gsp_read_history(const struct rm_device *device, struct rpc_history *out,
				 struct rmt_error *err);
