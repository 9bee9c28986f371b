// SPDX-License-Identifier: MIT
/* The chip itself: its units and its registers. */
#pragma once

#include "lib/rm/device.h"

extern const struct rm_info_control graphics_info;

/* A count that the driver would not give. */
#define UNITS_UNKNOWN UINT32_MAX

struct graphics_units {
	uint32_t gpcs, tpcs, sms, cores, tensor_cores, rt_cores;
	uint32_t sm_major, sm_minor;
};

enum rmt_status graphics_units_read(const struct rm_device *device, struct graphics_units *out,
				    struct rmt_error *err);
/* Reads a 32-bit register. RM lets a user read only those on its allow-list. */
enum rmt_status register_read(const struct rm_device *device, uint32_t offset, uint32_t *value,
			      struct rmt_error *err);

/* The units that support ECC and that have it on, a bit for each. They have no public names. */
struct ecc_units {
	uint64_t supported, enabled;
};

enum rmt_status ecc_units_read(const struct rm_device *device, struct ecc_units *out,
			       struct rmt_error *err);
