// SPDX-License-Identifier: MIT
/* The clocks to which a GPU can be set. Only NVML tells them. */
#pragma once

#include "lib/vendor/nvml.h"

enum {
	MAX_MEMORY_CLOCKS = 32,
	MAX_GRAPHICS_CLOCKS = 1024,
};

struct memory_clock {
	unsigned mhz;
	unsigned count;
	unsigned graphics_mhz[MAX_GRAPHICS_CLOCKS]; /* those that go with it */
};

/* In NVML's order, which has the fastest first. Holds no pointers. */
struct supported_clocks {
	size_t count;
	struct memory_clock items[MAX_MEMORY_CLOCKS];
};

/* RMT_ERR_NOT_SUPPORTED if the GPU has no such list. */
enum rmt_status supported_clocks_read(const struct nvml *nvml, nvml_device device,
				      struct supported_clocks *out, struct rmt_error *err);
