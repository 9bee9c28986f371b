// SPDX-License-Identifier: MIT
#include "lib/telemetry/rise.h"

#include <string.h>

#include "lib/base/util.h"

#define MARK_SPACING (RISE_WINDOW / (RISE_MARKS - 1))
/* This watch ends before the page's first round does, so it delays no sound GPU's verdict. */
#define SHORT_WATCH (25 * MILLISECOND)

enum {
	/* Sound GPUs have a few hundred, from the training of their link. */
	MANY_PCIE_ERRORS = 1000
};

struct rise rise_log_add(struct rise_log *log, int64_t value, int64_t time)
{
	/* The counter was cleared, or has wrapped. */
	if (value < log->latest)
		log->count = 0;
	log->latest = value;
	while (log->count > 1 && time - log->marks[1].time >= RISE_WINDOW)
		memmove(log->marks, log->marks + 1, --log->count * sizeof(*log->marks));
	if (!log->count ||
	    (log->count < RISE_MARKS && time - log->marks[log->count - 1].time >= MARK_SPACING)) {
		log->marks[log->count].value = value;
		log->marks[log->count++].time = time;
	}
	return (struct rise){ value - log->marks[0].value, time - log->marks[0].time };
}

int64_t rise_time_to_watch(enum rmt_field field, int64_t value, struct rise rise, int64_t longest)
{
	if (!value)
		return 0;
	bool is_suspect = rise.count || field == RMT_NVLINK_ERRORS ||
			  field == RMT_PCIE_UNCORRECTED_ERRORS || value >= MANY_PCIE_ERRORS;
	return MAX((is_suspect ? longest : MIN(SHORT_WATCH, longest)) - rise.duration, 0);
}
