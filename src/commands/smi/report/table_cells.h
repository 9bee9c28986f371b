// SPDX-License-Identifier: MIT
/* How the table of bare `smi` spells its cells. A failed read is ERR!, and another gap is N/A. */
#pragma once

#include "commands/smi/report/snapshot.h"

/* What differs between drivers. */
struct table_style {
	struct driver_release since;
	int spare; /* columns that the middle of each table has gained since driver 535 */
	int watts_width, pid_width, name_width;
	int bar1_shift; /* how far a MIG device's BAR1 stands to the right of its memory */
	const char *mig_prefix, *engines_title, *engines;
	bool has_old_rules; /* a rule starts with a bar, and the line above Processes has spaces */
	const char *driver_title, *cuda_title;
};

/* Widths between the bars, on driver 535. */
enum {
	WHOLE_WIDTH = 87,
	LEFT_WIDTH = 41,
	MIDDLE_WIDTH = 22,
	RIGHT_WIDTH = 22,
	MIG_MEMORY_WIDTH = 32,
	PRODUCT_WIDTH = 27,
};

/* One row of values, as the table shows them. */
struct table_row {
	const struct table_style *style;
	const struct rows *rows;
	struct row *values;
	bool is_hung;
};

const struct value *table_value(struct table_row row, const char *field);
bool table_is_on(struct table_row row, const char *field);
/* In a column that is aligned to the right, `absent` has the spaces that follow N/A. */
struct value_text table_cell(struct table_row row, const char *field, enum smi_style style,
			     const char *suffix, const char *absent);
struct value_text number_cell(struct table_row row, const char *field);
/* Gives `on` or "Off". */
struct value_text switch_cell(struct table_row row, const char *field, const char *on);
struct value_text watts_cell(struct table_row row, const char *field);
/* Gives the uncorrected errors, or only the mode under MIG, where each device has its own count. */
struct value_text ecc_cell(struct table_row row);
struct value_text mig_cell(struct table_row row);
struct value_text compute_mode_cell(struct table_row row);
/* Fills the width of the middle column. */
struct value_text memory_cell(struct table_row row);
/* Prints the name in `width` characters. One that is longer loses its start or its end to "...". */
void table_print_name(struct table_row row, int width, bool keeps_end);
