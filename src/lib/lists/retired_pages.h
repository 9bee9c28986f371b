// SPDX-License-Identifier: MIT
/* The pages that a GPU before Ampere has taken out of use. Later ones remap rows instead. */
#pragma once

#include "lib/rm/device.h"
#include "lib/vendor/nvml.h"

enum retirement_cause {
	RETIRED_FOR_SINGLE_BITS,
	RETIRED_FOR_DOUBLE_BIT,
	RETIREMENT_CAUSE_COUNT
};

enum {
	MAX_RETIRED_PAGES = 64 /* the size of the GPU's own table */
};

/* Holds no pointers. */
struct retired_pages {
	struct page_list {
		unsigned count;
		unsigned long long addresses[MAX_RETIRED_PAGES]; /* as in Xid 63 */
		unsigned long long times[MAX_RETIRED_PAGES]; /* seconds since 1970 */
	} by_cause[RETIREMENT_CAUSE_COUNT];
};

/* Both give RMT_ERR_NOT_SUPPORTED if the GPU retires no pages. */
enum rmt_status retired_pages_read(const struct rm_device *device, struct retired_pages *out,
				   struct rmt_error *err);
enum rmt_status retired_pages_read_nvml(const struct nvml *nvml, nvml_device device,
					struct retired_pages *out, struct rmt_error *err);
