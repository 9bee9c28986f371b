// SPDX-License-Identifier: MIT
#include "lib/telemetry/clock_reasons.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

/* The gravest comes first. */
static const struct {
	enum clock_reason bit;
	const char *name, *summary;
} reasons[] = {
	{ REASON_POWER_BRAKE, "hw_power_brake_slowdown", "brake" },
	{ REASON_HW_THERMAL, "hw_thermal_slowdown", "thermal" },
	{ REASON_SW_THERMAL, "sw_thermal_slowdown", "thermal" },
	{ REASON_HW_SLOWDOWN, "hw_slowdown", "hardware" },
	{ REASON_SW_POWER_CAP, "sw_power_cap", "power" },
	{ REASON_BOARD_LIMIT, "board_limit", "board" },
	{ REASON_RELIABILITY, "reliability", "voltage" },
	{ REASON_SYNC_BOOST, "sync_boost", "sync" },
	{ REASON_APPLICATIONS_CLOCKS, "applications_clocks_setting", "setting" },
	{ REASON_DISPLAY_CLOCKS, "display_clock_setting", "setting" },
	{ REASON_GPU_IDLE, "gpu_idle" },
};

void clock_reasons_list(uint64_t mask, const char *separator, char list[REASON_LIST_SIZE])
{
	*list = '\0';
	for (; mask; mask &= mask - 1) {
		int bit = __builtin_ctzll(mask);
		const char *before = *list ? separator : "";
		size_t i = 0;
		while (i < COUNT(reasons) && reasons[i].bit != BIT(bit))
			i++;
		if (i < COUNT(reasons))
			text_append(list, REASON_LIST_SIZE, "%s%s", before, reasons[i].name);
		else
			text_append(list, REASON_LIST_SIZE, "%sbit_%d", before, bit);
	}
}

uint64_t clock_reasons_named(const char *text)
{
	uint64_t mask = 0;
	for (size_t i = 0; i < COUNT(reasons); i++)
		if (strstr(text, reasons[i].name))
			mask |= reasons[i].bit;
	return mask;
}

const char *clock_reasons_summary(uint64_t mask)
{
	for (size_t i = 0; i < COUNT(reasons); i++)
		if ((mask & reasons[i].bit) && reasons[i].summary)
			return reasons[i].summary;
	return mask & ~(uint64_t)REASON_GPU_IDLE ? "other" : "";
}
