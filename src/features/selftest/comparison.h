// SPDX-License-Identifier: MIT
/* Compares RM's readings with another source's. */
#pragma once

#include "features/selftest/check.h"

struct witness {
	const char *name;
	enum rmt_status (*read)(const struct probe *probe, const void *context,
				struct rmt_reading *reading);
	const void *context;
	int64_t byte_rounding; /* of the sizes that it reports */
};

/* Reads both sources, and concludes the check by whether they agree. */
enum rmt_status compare_with(const struct probe *probe, struct rm_source *source,
			     const struct witness *witness);
