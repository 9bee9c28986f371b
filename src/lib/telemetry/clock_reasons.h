// SPDX-License-Identifier: MIT
/* What the bits of RMT_CLOCKS_EVENT_REASONS mean. Each is a reason why the clocks are held down. */
#pragma once

#include <stdint.h>

enum clock_reason {
	REASON_GPU_IDLE = 1 << 0,
	REASON_APPLICATIONS_CLOCKS = 1 << 1,
	REASON_SW_POWER_CAP = 1 << 2,
	REASON_HW_SLOWDOWN = 1 << 3,
	REASON_SYNC_BOOST = 1 << 4,
	REASON_SW_THERMAL = 1 << 5,
	REASON_HW_THERMAL = 1 << 6,
	REASON_POWER_BRAKE = 1 << 7,
	REASON_DISPLAY_CLOCKS = 1 << 8,
	REASON_BOARD_LIMIT = 1 << 9,
	REASON_RELIABILITY = 1 << 10,

	THERMAL_REASONS = REASON_SW_THERMAL | REASON_HW_THERMAL,
	/* These mean that something is wrong. A power cap does not, as it is normal under load. */
	SLOWDOWN_REASONS = THERMAL_REASONS | REASON_HW_SLOWDOWN | REASON_POWER_BRAKE,
};

enum {
	REASON_LIST_SIZE = 640
};

/* Writes the names of the reasons in the mask. A bit that has no name is called "bit_N". */
void clock_reasons_list(uint64_t mask, const char *separator, char list[REASON_LIST_SIZE]);
/* Returns the mask of the reasons whose names are in the text. */
uint64_t clock_reasons_named(const char *text);
/* Returns one word for the gravest reason in the mask, or "" if the GPU is at most idle. */
const char *clock_reasons_summary(uint64_t mask);
