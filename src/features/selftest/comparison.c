// SPDX-License-Identifier: MIT
#include "features/selftest/comparison.h"

#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	MAX_ATTEMPTS = 4,
	SIDES = 2, /* the page, and the controls */
};

/* docs/hardware.md states these. All other fields must be equal. */
static const struct {
	int64_t absolute, percent;
} tolerances[RMT_FIELD_COUNT] = {
#define TOLERANCE(absolute, percent) absolute, percent
#include "lib/telemetry/field_table.h"
};

/* A live value may lie anywhere between the witness's readings before and after it. */
static bool agrees(enum rmt_field field, int64_t value, const struct rmt_reading theirs[2],
		   int64_t byte_rounding)
{
	int64_t low = MIN(theirs[0].value[field], theirs[1].value[field]);
	int64_t high = MAX(theirs[0].value[field], theirs[1].value[field]);
	int64_t slack = has_field(MEMORY_FIELDS | BAR1_FIELDS, field) ? byte_rounding : 0;
	slack += tolerances[field].absolute + llabs(high) * tolerances[field].percent / 100;
	if (field == RMT_CLOCKS_EVENT_REASONS)
		return value == low || value == high;
	return value >= low - slack && value <= high + slack;
}

struct agreement {
	field_set compared[SIDES], agreed[SIDES];
	struct rmt_reading ours[SIDES], theirs[2];
};

static enum rmt_status attempt(const struct probe *probe, struct rm_source *source,
			       const struct witness *witness, struct agreement *tally)
{
	struct rmt_reading *controls = &tally->ours[1];
	reading_clear(&tally->ours[0], RMT_GAP_NO_SOURCE);
	reading_clear(controls, RMT_GAP_NO_SOURCE);
	enum rmt_status status = witness->read(probe, witness->context, &tally->theirs[0]);
	if (status)
		return status;
	page_await(&source->page, ALL_FIELDS, &tally->ours[0]);
	controls_read(source, control_fields(), controls, probe->err);
	if (controls->state == RMT_STATE_OK)
		throughput_read(source, controls, probe->err);
	if (controls->state != RMT_STATE_OK)
		return probe->err->status;
	status = witness->read(probe, witness->context, &tally->theirs[1]);
	field_set known = reading_fields_with(&tally->theirs[0], RMT_GAP_NONE) &
			  reading_fields_with(&tally->theirs[1], RMT_GAP_NONE);
	for (size_t side = 0; !status && side < SIDES; side++) {
		const struct rmt_reading *ours = &tally->ours[side];
		FOR_EACH_FIELD(field, known & reading_fields_with(ours, RMT_GAP_NONE)) {
			tally->compared[side] |= field_bit(field);
			if (agrees(field, ours->value[field], tally->theirs,
				   witness->byte_rounding))
				tally->agreed[side] |= field_bit(field);
		}
	}
	return status;
}

static field_set disputed(const struct agreement *tally)
{
	return (tally->compared[0] & ~tally->agreed[0]) | (tally->compared[1] & ~tally->agreed[1]);
}

enum rmt_status compare_with(const struct probe *probe, struct rm_source *source,
			     const struct witness *witness)
{
	struct agreement tally = { 0 };
	for (int count = 0; count < MAX_ATTEMPTS && (!count || any_field(disputed(&tally)));
	     count++) {
		if (count)
			clock_sleep_until(clock_now() + 150 * MILLISECOND);
		enum rmt_status status = attempt(probe, source, witness, &tally);
		if (status)
			return status;
	}
	note_reading(probe, "page", &tally.ours[0], reading_fields_with(&tally.ours[0], 0));
	note_reading(probe, "control", &tally.ours[1], reading_fields_with(&tally.ours[1], 0));
	note_reading(probe, "theirs", &tally.theirs[1], reading_fields_with(&tally.theirs[1], 0));

	int compared = 0;
	char names[300] = "";
	FOR_EACH_FIELD(field, tally.compared[0] | tally.compared[1])
		compared++;
	FOR_EACH_FIELD(field, disputed(&tally))
		text_append(names, sizeof(names), "%s%s", *names ? ", " : "",
			    rmt_field_name(field));
	if (*names)
		return conclude(probe, CHECK_FAIL, "RM and %s differ on %s", witness->name, names);
	if (!compared)
		return conclude(probe, CHECK_SKIP, "RM and %s have no field in common",
				witness->name);
	return conclude(probe, CHECK_PASS, "RM and %s agree on %d fields", witness->name, compared);
}
