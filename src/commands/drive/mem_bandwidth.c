// SPDX-License-Identifier: MIT
#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/objects/bandwidth.h"

static const struct command_option size_option = {
	SIZE_OPTION,
	.initial = "64M",
	.least = 1,
	.most = GIB,
	.help = "Of each copy; it needs twice that in video memory",
};

static const struct command_option rounds_option = {
	.name = "count",
	.key = 'n',
	.type = OPTION_INTEGER,
	.initial = "10",
	.least = 1,
	.most = 1000000,
	.help = "Copies in each direction",
};

static const struct field bandwidth_fields[] = {
	{ "direction", NULL, "to_gpu, within_gpu or from_gpu", FIELD_TEXT, .role = ROLE_KEY },
	{ "size_bytes", "SIZE", "Of each copy", FIELD_UNSIGNED, UNIT_BYTES },
	{ "copies", NULL, "How many were timed, each from submission to completion",
	  FIELD_UNSIGNED },
	{ "mean_bytes_per_second", "MEAN", "Over all copies", FIELD_UNSIGNED, UNIT_BYTES_PER_SECOND,
	  ROLE_GAUGE },
	{ "best_bytes_per_second", "BEST", "Of the fastest copy", FIELD_UNSIGNED,
	  UNIT_BYTES_PER_SECOND, ROLE_GAUGE },
	{ "best_time_ns", "BEST-TIME", "What the fastest copy took", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "verified", NULL, "The data came back unchanged; else the command fails", FIELD_BOOL },
	{ 0 },
};

struct progress {
	struct session *session;
	uint32_t rounds;
	int shown; /* in tenths of the whole */
};

static bool show_progress(void *context, enum direction direction, uint32_t rounds_done)
{
	struct progress *progress = context;
	int tenths = (int)(10 * ((uint64_t)direction * progress->rounds + rounds_done) /
			   (DIRECTION_COUNT * (uint64_t)progress->rounds));
	if (tenths != progress->shown) {
		const char *step = tenths == 10 ? "checking the data" : direction_names[direction];
		holder_show_progress(formatted("%d %%, %s", 10 * tenths, step).text);
		progress->shown = tenths;
	}
	return holder_pause(0, NULL) == RMT_OK;
}

static enum rmt_status measure(struct session *session, struct rmt_error *err)
{
	struct rows *rows = &session->call.rows;
	struct progress progress = { session, argument(&session->call, &rounds_option).number, -1 };
	struct bandwidth_test test = { argument(&session->call, &size_option).number,
				       progress.rounds, show_progress, &progress };
	holder_ask_patience();
	enum rmt_status status = bandwidth_measure(session->context, &test, err);
	holder_show_progress("");
	for (enum direction direction = 0; !status && direction < DIRECTION_COUNT; direction++) {
		struct row *row = session_add_row(session);
		double byte_seconds = (double)test.size * SECOND;
		row_set_text(rows, row, "direction", direction_names[direction]);
		row_set(rows, row, "size_bytes", test.size);
		row_set(rows, row, "copies", test.rounds);
		row_set(rows, row, "mean_bytes_per_second",
			(uint64_t)(byte_seconds * test.rounds /
				   (double)test.total_time[direction]));
		row_set(rows, row, "best_bytes_per_second",
			(uint64_t)(byte_seconds / (double)test.best_time[direction]));
		row_set(rows, row, "best_time_ns", test.best_time[direction]);
		row_set(rows, row, "verified", true);
	}
	return status;
}

const struct command mem_bandwidth_command = {
	.name = "mem bandwidth",
	.summary = "Time the copy engine in each direction, and check the data that it moves",
	.example = "rmtool mem bandwidth -d 0 --size=8M",
	.options = OPTIONS(&size_option, &rounds_option, &untested_driver_option, HOLDER_OPTIONS),
	.subject = "bandwidth",
	.fields = FIELD_GROUPS(holder_fields, bandwidth_fields),
	.reach = REACH_ONE_GPU,
	IN_HOLDER(measure),
};
