// SPDX-License-Identifier: MIT
/* The forms in which nvidia-smi writes values and gaps. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "lib/base/util.h"
#include "sim/machine/create/smi.h"

#define MILLION INT64_C(1000000)

/* How a number is written, what it is multiplied by, and the most that it may then be. */
static const struct {
	const char *unit, *example;
	int64_t scale, max;
} forms[] = {
	[TALLY] = { "", "0", 1, SMI_MAX_TALLY },
	[SMALL] = { "", "1", 1, INT32_MAX },
	[PERCENT] = { "%", "65 %", 1, 1000 },
	[FINE_PERCENT] = { "%", "100.00%", SIM_FINE, 1000 * SIM_FINE },
	[CELSIUS] = { "C", "40 C", 1, 1000 },
	[MHZ] = { "MHz", "1980 MHz", 1, MILLION },
	[WATTS] = { "W", "68.57 W", 1000, UINT32_MAX },
	[WATTS_PER_S] = { "W/s", "30.00 W/s", 1000, UINT32_MAX },
	[BYTES] = { "MiB", "81559 MiB", MIB, INT64_C(1) << 42 },
	[RATE] = { "KB/s", "502 KB/s", KIB, INT64_C(1) << 42 },
	[DURATION] = { "us", "7015662857 us", 1000, SMI_MAX_TALLY },
	[MICROSECONDS] = { "us", "61655 us", 1, SMI_MAX_TALLY },
	[MILLISECONDS] = { "ms", "250 ms", 1, SMI_MAX_TALLY / MILLION },
	[SECONDS] = { "seconds", "3600 seconds", 1, UINT32_MAX },
	[WIDTH] = { "x", "16x", 1, 63 },
	[BANKS] = { "bank(s)", "640 bank(s)", 1, INT32_MAX },
	[GROUPS] = { "group(s)", "252 group(s)", 1, INT32_MAX },
	[PSTATE] = { "", "P0", 1, 15 },
	[SWITCH] = { .example = "Enabled" },
	[HEX] = { .example = "233010DE" },
	[WIDE_HEX] = { .example = "0x0123456789abcdef" },
	[DATE] = { .example = "2026/08/20 23:33:00.497" },
};

const struct smi_row *smi_find_row(const struct smi_row *rows, const char *path)
{
	for (; rows->path; rows++) {
		size_t length = strcspn(rows->path, "*");
		if (strncmp(path, rows->path, length) != 0)
			continue;
		if (rows->path[length] ? text_ends_with(path + length, rows->path + length + 1)
				       : !path[length])
			return rows;
	}
	return NULL;
}

bool smi_is_missing(const char *text)
{
	static const char *const signs[] = {
		"N/A",		"Not ",	       "Unknown", "Error",   "deprecated",
		"Insufficient", "GPU is lost", "reset",	  "Invalid", "Timeout",
		"Uninitial",	"redacted",    "ERR!",
	};
	for (size_t i = 0; i < COUNT(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return !text[0];
}

static sim_value gap_of(const char *text)
{
	if (strcasestr(text, "Insufficient Permissions"))
		return SIM_DENIED;
	return strcasestr(text, "deprecated") ? SIM_DEPRECATED : SIM_NA;
}

/* How a message names the value: as the file does. */
static struct formatted name_of(const struct smi_reader *reader, const char *path)
{
	const char *slash = strrchr(path, '/'), *element = slash ? slash + 1 : path;
	char name[48];
	text_printable(name, sizeof(name), reader->label ? reader->label : element);
	return formatted(reader->label ? "'%s'" : "<%s>", name);
}

bool smi_refuse_value(struct smi_reader *reader, const char *path, const char *text,
		      const char *example)
{
	char shown[48];
	text_printable(shown, sizeof(shown), text);
	return refuse(reader, "%s holds '%s'; expected a value such as '%s', or N/A",
		      name_of(reader, path).text, shown, example);
}

static bool parse_switch(const char *text, sim_value *value)
{
	static const char *const words[] = { "Disabled", "Enabled", "No", "Yes", "Not Active",
					     "Active",	 "0",	    "1",  "Off", "On" };
	for (size_t i = 0; i < COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = (sim_value)(i % 2);
			return true;
		}
	}
	return false;
}

/* Nothing else shows that a text report was cut off inside a number, so there it `needs_unit`. */
static bool parse_quantity(const char *text, enum smi_form form, bool needs_unit, sim_value *value)
{
	bool negative = form == CELSIUS && *text == '-';
	text += negative || (form == PSTATE && *text == 'P');
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	int64_t scale = forms[form].scale, whole = strtoll(text, &end, 10), fraction = 0;
	if (*end == '.')
		for (int64_t weight = scale / 10; isdigit((unsigned char)*++end); weight /= 10)
			fraction += weight * (*end - '0');
	end += strspn(end, " ");
	/* Before driver 331, MiB was written as MB or Mb. */
	bool unit_fits = (!*end && !needs_unit) || same(end, forms[form].unit) ||
			 (form == BYTES && strcasecmp(end, "MB") == 0);
	if (!unit_fits || whole > forms[form].max / scale)
		return false;
	*value = (negative ? -1 : 1) * (whole * scale + fraction);
	return true;
}

static bool parse_hex(const char *text, uint64_t most, sim_value *value)
{
	char *end;
	errno = 0;
	unsigned long long number = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)*text) || *end || errno || number > most)
		return false;
	*value = (sim_value)number;
	return true;
}

/* nvidia-smi prints the local time and no zone, so the time is taken as local here too. */
static bool parse_date(const char *text, sim_value *microseconds)
{
	struct tm time = { .tm_isdst = -1 };
	const char *rest = strptime(text, "%Y/%m/%d %H:%M:%S.", &time);
	if (!rest || strlen(rest) != 3 || strspn(rest, DIGITS) != 3)
		return false;
	*microseconds = mktime(&time) * MILLION + strtol(rest, NULL, 10) * 1000;
	return true;
}

bool smi_read_value(struct smi_reader *reader, const char *path, const char *text,
		    enum smi_form form, sim_value *value)
{
	bool good;
	if (form == SWITCH)
		good = parse_switch(text, value);
	else if (form == HEX || form == WIDE_HEX)
		good = parse_hex(text, form == HEX ? UINT32_MAX : UINT64_MAX, value);
	else if (form == DATE)
		good = parse_date(text, value);
	else
		good = parse_quantity(text, form, reader->label, value);
	if (good)
		return true;
	*value = gap_of(text);
	return smi_is_missing(text) || smi_refuse_value(reader, path, text, forms[form].example);
}

/* Later drivers add words, so an unknown one is a gap and no fault of the file. */
static sim_value position_of(const char *const *words, const char *text, size_t length)
{
	for (sim_value i = 0; length && words[i]; i++) {
		for (const char *word = words[i]; *word; word += *word == '|') {
			size_t word_length = strcspn(word, "|");
			if (word_length == length && strncasecmp(word, text, length) == 0)
				return i;
			word += word_length;
		}
	}
	return gap_of(text);
}

static sim_value set_of(const char *const *words, const char *text)
{
	if (text[0] && smi_is_missing(text))
		return gap_of(text);
	sim_value set = 0;
	while (*(text += strspn(text, " ,"))) {
		size_t length = strcspn(text, " ,");
		sim_value position = position_of(words, text, length);
		if (sim_has(position))
			set |= INT64_C(1) << position;
		text += length;
	}
	return set;
}

static bool read_text(struct smi_reader *reader, const char *path, const char *text, char *out,
		      size_t size)
{
	static const char *const gaps[] = {
		"N/A|[N/A]|Unknown Error|GPU is lost|Not Supported|Insufficient Permissions|"
		"GPU requires reset|Requested functionality has been deprecated",
		NULL,
	};
	if (sim_has(position_of(gaps, text, strlen(text))))
		return true;
	if (strlen(text) >= size)
		return refuse(reader, "%s is longer than %zu bytes", name_of(reader, path).text,
			      size - 1);
	text_copy(out, size, text);
	return true;
}

bool smi_read_row(struct smi_reader *reader, const struct smi_row *rows, void *object,
		  const char *path, const char *text)
{
	const struct smi_row *row = smi_find_row(rows, path);
	if (!row)
		return true;
	void *member = (char *)object + row->offset;
	if (row->form == TEXT)
		return read_text(reader, path, text, member, row->size);
	sim_value value = gap_of(text), *stored = member;
	if (row->form == WORD)
		value = position_of(row->words, text, strlen(text));
	else if (row->form == WORD_SET)
		value = set_of(row->words, text);
	else if (row->form != GAP && !smi_read_value(reader, path, text, row->form, &value))
		return false;
	if (sim_has(value) || !sim_has(*stored))
		*stored = value;
	return true;
}
