// SPDX-License-Identifier: MIT
#include "commands/smi/streams/scroll.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	STAMP_WIDTH = -11,
	GPU_WIDTH = 4,
	USUAL_WIDTH = 6,
};

static enum rmt_status check_stamps(const char *text, struct rmt_error *err)
{
	if (text[strspn(text, "DTdt,")])
		return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is none of D, T and DT", text);
	return RMT_OK;
}

const struct command_option scroll_delay_option = {
	.name = "delay",
	.key = 'd',
	.type = OPTION_INTEGER,
	.value_name = "SECONDS",
	.initial = "1",
	.least = 1,
	.most = DAY / SECOND,
	.help = "Time between samples",
};

const struct command_option scroll_count_option = {
	.name = "count",
	.key = 'c',
	.type = OPTION_INTEGER,
	.least = 1,
	.help = "Stop after this many samples, instead of at Ctrl-C",
};

const struct command_option scroll_stamp_option = {
	.name = "options",
	.key = 'o',
	TAKES_TEXT("DT"),
	.check = check_stamps,
	.help = "Start each line with the date (D), the time (T), or both",
};

/* Adds each column of the group, unless an earlier letter has. Returns whether there is any. */
static bool add_group(struct scroll *scroll, const struct scroll_column *known, char group,
		      bool are_names)
{
	bool exists = false;
	for (const struct scroll_column *column = known; column->heading; column++) {
		if (column->group != group || column->is_name != are_names)
			continue;
		size_t i = 0;
		while (i < scroll->column_count && scroll->columns[i] != column)
			i++;
		scroll->columns[i] = column;
		scroll->column_count = MAX(scroll->column_count, i + 1);
		exists = true;
	}
	return exists;
}

enum rmt_status scroll_begin(struct scroll *scroll, const struct invocation *call,
			     const struct scroll_column *known, const char *groups,
			     struct rmt_error *err)
{
	const char *stamps = argument(call, &scroll_stamp_option).text;
	*scroll = (struct scroll){
		.shows_date = stamps && strpbrk(stamps, "Dd"),
		.shows_time = stamps && strpbrk(stamps, "Tt"),
		.interval = (int64_t)argument(call, &scroll_delay_option).number * SECOND,
		.count = argument(call, &scroll_count_option).number,
	};
	add_group(scroll, known, 0, false);
	for (const char *letter = groups; *letter; letter++)
		if (*letter != ',' &&
		    !add_group(scroll, known, (char)tolower((unsigned char)*letter), false))
			return fail(err, RMT_ERR_ARGUMENT,
				    "--select: '%.80s' has a letter that names no group; see "
				    "rmtool %s --help",
				    groups, call->command->name);
	add_group(scroll, known, 0, true);
	return smi_parse_format(argument(call, &smi_format_option).text, &scroll->format, err);
}

struct scroll_line {
	bool is_header;
	const char *date, *time, *gpu;
	const char *cells[SCROLL_MAX_COLUMNS];
};

static void print_csv(const struct scroll *scroll, const struct scroll_line *line)
{
	fputs(line->is_header ? "#" : "", stdout);
	if (scroll->shows_date)
		printf("%s, ", line->date);
	if (scroll->shows_time)
		printf("%s, ", line->time);
	fputs(line->gpu, stdout);
	for (size_t i = 0; i < scroll->column_count; i++) {
		fputs(", ", stdout);
		for (const char *text = line->cells[i]; *text; text++)
			printf(*text == ',' ? "\\x%02x" : "%c", *text);
	}
	putchar('\n');
}

static void print_aligned(const struct scroll *scroll, const struct scroll_line *line)
{
	putchar(line->is_header ? '#' : ' ');
	if (scroll->shows_date)
		printf("%*s ", STAMP_WIDTH, line->date);
	if (scroll->shows_time)
		printf("%*s ", STAMP_WIDTH, line->time);
	printf("%*s ", GPU_WIDTH, line->gpu);
	for (size_t i = 0; i < scroll->column_count; i++) {
		const struct scroll_column *column = scroll->columns[i];
		int width = line->is_header ? column->heading_width : column->width;
		if (column->is_name)
			printf("   %*s%s", width, line->cells[i], line->is_header ? " " : "");
		else
			printf("%*s ", width ? width : USUAL_WIDTH, line->cells[i]);
	}
	putchar('\n');
}

static void print_line(const struct scroll *scroll, const struct scroll_line *line)
{
	(scroll->format.is_csv ? print_csv : print_aligned)(scroll, line);
}

static void print_header(const struct scroll *scroll)
{
	struct scroll_line headings = { true, "Date", "Time", "gpu" };
	struct scroll_line units = { true, "YYYYMMDD", "HH:MM:SS", "Idx" };
	for (size_t i = 0; i < scroll->column_count; i++) {
		headings.cells[i] = scroll->columns[i]->heading;
		units.cells[i] = scroll->columns[i]->unit;
	}
	if (!scroll->format.omits_header)
		print_line(scroll, &headings);
	if (!scroll->format.omits_units)
		print_line(scroll, &units);
}

void scroll_print(struct scroll *scroll, int gpu, int64_t time)
{
	char date[16] = "-";
	char clock[16] = "-";
	char index[16];
	struct tm local;
	time_t seconds = time / SECOND;
	if (localtime_r(&seconds, &local)) {
		strftime(date, sizeof(date), "%Y%m%d", &local);
		strftime(clock, sizeof(clock), "%H:%M:%S", &local);
	}
	text_format(index, sizeof(index), "%d", gpu);
	struct scroll_line line = { false, date, clock, index };
	for (size_t i = 0; i < scroll->column_count; i++)
		line.cells[i] = *scroll->cells[i] ? scroll->cells[i] : "-";
	if (!scroll->has_begun)
		print_header(scroll);
	scroll->has_begun = true;
	print_line(scroll, &line);
	memset(scroll->cells, 0, sizeof(scroll->cells));
}
