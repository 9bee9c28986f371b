// SPDX-License-Identifier: MIT
/* What dmon and pmon share: their options, and columns that scroll under one header. */
#pragma once

#include "commands/smi/smi_options.h"

struct scroll_column {
	char group; /* the letter of -s that chooses it; 0 if it is always there */
	const char *heading, *unit;
	int source; /* for the command, which fills the cells */
	/* These are 0 for the usual six characters, and negative for a cell that is flush left. */
	int heading_width, width;
	bool is_name; /* it is indented, and ends the line */
};

enum {
	SCROLL_MAX_COLUMNS = 32,
	SCROLL_CELL_SIZE = 64,
};

struct scroll {
	struct smi_format format;
	bool shows_date, shows_time, has_begun;
	int64_t interval;
	uint64_t count; /* of samples; 0 for no limit */
	size_t column_count;
	const struct scroll_column *columns[SCROLL_MAX_COLUMNS];
	char cells[SCROLL_MAX_COLUMNS]
		  [SCROLL_CELL_SIZE]; /* of the next line; empty ones print "-" */
};

extern const struct command_option scroll_delay_option, scroll_count_option, scroll_stamp_option;
#define SCROLL_OPTIONS                                                                        \
	&scroll_delay_option, &scroll_count_option, &scroll_stamp_option, &smi_format_option, \
		SMI_REPORT_OPTIONS

/*
 * Reads the options, and chooses from `known`, which ends in a NULL heading. The groups come in the
 * order of the letters in `groups`, between the columns that are always there.
 */
enum rmt_status scroll_begin(struct scroll *scroll, const struct invocation *call,
			     const struct scroll_column *known, const char *groups,
			     struct rmt_error *err);
/* Prints the cells as a GPU's line, after the header if it is the first, and clears them. */
void scroll_print(struct scroll *scroll, int gpu, int64_t time);
