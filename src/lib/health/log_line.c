// SPDX-License-Identifier: MIT
#include "lib/health/log_line.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/quotation.h"
#include "lib/health/stamp.h"

enum {
	STAMP_REACH = 256, /* how far before a message its stamp may be */
	VALUE_SIZE = 64,
};

/* Drops colour codes, and makes any run of blanks one space. `out` has room for `length` + 1. */
static void copy_clean(char *out, const char *text, size_t length, bool keeps_runs)
{
	const char *start = out;
	for (const char *end = text + length; text < end; text++) {
		bool has_next = text + 1 < end;
		bool is_hard_space = has_next && text[0] == '\xc2' && text[1] == '\xa0';
		if (has_next && text[0] == '\033' && text[1] == '[') {
			for (text += 2; text < end - 1 && *text < '@'; text++)
				continue;
		} else if (is_hard_space || *text == '\t' || *text == ' ') {
			text += is_hard_space;
			if (keeps_runs || out == start || out[-1] != ' ')
				*out++ = ' ';
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
}

static const char *line_start(const char *first, const char *at)
{
	while (at > first && !log_ends_line(at[-1]))
		at--;
	return at;
}

static const char *line_end(const char *at, const char *last)
{
	while (at < last && !log_ends_line(*at))
		at++;
	return at;
}

/* `line` is a line's start, and after `first`. */
static const char *previous_line(const char *first, const char *line)
{
	bool is_crlf = line - first >= 2 && line[-2] == '\r' && line[-1] == '\n';
	return line_start(first, line - 1 - is_crlf);
}

static const char *next_line(const char *line, const char *last)
{
	const char *end = line_end(line, last);
	bool is_crlf = last - end >= 2 && end[0] == '\r' && end[1] == '\n';
	return end + (end < last) + is_crlf;
}

static const char *skip_any(const char *at, const char *last, const char *letters)
{
	while (at < last && *at && strchr(letters, *at))
		at++;
	return at;
}

/* "NAME=" of journalctl's formats verbose and export, or "NAME" : of json-pretty. */
static bool is_field(const char *line, const char *last)
{
	const char *name = skip_any(line, last, " \t\"");
	const char *end = skip_any(name, last, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
	return end > name && last - end >= 1 &&
	       (*end == '=' || (last - end >= 3 && memcmp(end, "\" :", 3) == 0));
}

/* Returns whether the entry ends before `last`. */
static bool find_fields(const char *first, const char *start, const char *last,
			struct log_line *line)
{
	line->entry = line->entry_end = start;
	while (line->entry > first && is_field(previous_line(first, line->entry), last))
		line->entry = previous_line(first, line->entry);
	while (is_field(line->entry_end, last))
		line->entry_end = next_line(line->entry_end, last);
	/* In the verbose format only the next entry ends one, and a follower cannot wait for that.
	 */
	return line_end(line->entry_end, last) < last || *start == ' ';
}

/* journalctl writes a message's further lines under its first, with spaces for the prefix. */
static const char *find_head(const char *first, const char *start, size_t indent)
{
	const char *head = start;
	while (head > first && *head == ' ')
		head = previous_line(first, head);
	bool fits = indent > 2 && head + indent < line_end(head, start) &&
		    memcmp(head + indent - 2, ": ", 2) == 0;
	return fits ? head : start;
}

bool log_line_find(const char *text, size_t mark, size_t length, struct log_line *line)
{
	const char *message = line->message = text + mark;
	const char *first = message - MIN(mark, (size_t)LOG_LINE_REACH - 1);
	const char *last = message + MIN(length - mark, (size_t)LOG_LINE_REACH);
	const char *start = line_start(first, message);
	size_t size = message - start;
	bool is_indented = skip_any(start, message, " ") == message;
	copy_clean(line->prefix, is_indented ? find_head(first, start, size) : start, size, true);

	bool is_whole = true;
	line->entry = line->entry_end = NULL;
	line->is_json = strstr(line->prefix, "\":") || strstr(line->prefix, "\" : ");
	if (is_field(start, last)) {
		is_whole = find_fields(first, start, last, line);
	} else if (line->is_json) {
		line->entry = start;
		line->entry_end = line_end(message, last);
		is_whole = line->entry_end < last;
	}
	return is_whole || last == message + LOG_LINE_REACH;
}

void log_line_copy_message(const struct log_line *line, const char *end, char *out)
{
	copy_clean(out, line->message, end - line->message, false);
	if (line->is_json)
		out[strcspn(out, "\"")] = '\0';
}

/* The start of a field's value in the journal's entry. False if it has no such field. */
static bool find_value(const struct log_line *line, const char *name, char value[VALUE_SIZE])
{
	const char *end = line->entry_end;
	size_t length = strlen(name);
	for (const char *at = line->entry; at && (at = memmem(at, end - at, name, length));) {
		const char *before = at;
		at += length;
		bool is_json_key =
			before > line->entry && before[-1] == '"' && at < end && *at == '"';
		bool starts_line = skip_any(line_start(line->entry, before), end, " ") == before;
		if (!is_json_key && !(starts_line && at < end && *at == '='))
			continue;
		at = skip_any(at, end, "\" :=");
		text_format(value, VALUE_SIZE, "%.*s", (int)(line_end(at, end) - at), at);
		value[strcspn(value, "\"")] = '\0';
		return true;
	}
	return false;
}

static bool value_differs(const struct log_line *line, const char *name, const char *expected)
{
	char value[VALUE_SIZE];
	return find_value(line, name, value) && strcmp(value, expected) != 0;
}

bool log_line_is_quotation(const struct log_line *line)
{
	char value[VALUE_SIZE];
	/* What a program writes to /dev/kmsg has the kernel's transport, but another facility. */
	if (value_differs(line, "_TRANSPORT", "kernel") ||
	    value_differs(line, "SYSLOG_FACILITY", "0") ||
	    (find_value(line, "SYSLOG_IDENTIFIER", value) && !is_kernel_tag(value)))
		return true;
	/* In JSON, only the message's own string can tell more. */
	const char *prefix = line->prefix;
	for (const char *at = prefix; line->is_json && (at = strchr(at, '"')); at++)
		if (at == line->prefix || at[-1] != '\\')
			prefix = at + 1;
	bool is_journals = find_value(line, "_TRANSPORT", value);
	/* A program may also log JSON through syslog. */
	char head[STAMP_REACH];
	text_copy(head, MIN(sizeof(head), strcspn(line->prefix, "{") + 1), line->prefix);
	return (line->is_json && prefix_quotes(head, false, false)) ||
	       prefix_quotes(prefix, is_journals, line->is_live);
}

static int64_t microseconds_in(const struct log_line *line, const char *name)
{
	char value[VALUE_SIZE];
	uint64_t number = find_value(line, name, value) ? strtoull(value, NULL, 10) : 0;
	return number < INT64_MAX / MICROSECOND ? (int64_t)number * MICROSECOND : 0;
}

void log_line_stamp(const struct log_line *line, struct xid *xid)
{
	char host[VALUE_SIZE];
	int64_t wall_time = microseconds_in(line, "__REALTIME_TIMESTAMP");
	/* The first is the kernel's own stamp, and the second that of the journal's reading. */
	int64_t uptime = microseconds_in(line, "_SOURCE_MONOTONIC_TIMESTAMP");
	if (!uptime)
		uptime = microseconds_in(line, "__MONOTONIC_TIMESTAMP");
	if (wall_time || uptime) {
		int64_t shown = wall_time ? wall_time : uptime;
		xid->wall_time = wall_time;
		xid->uptime = uptime ? uptime : -1;
		text_format(xid->stamp, sizeof(xid->stamp), "%lld.%06lld",
			    (long long)(shown / SECOND), (long long)(shown % SECOND / MICROSECOND));
	} else {
		size_t length = strlen(line->prefix);
		stamp_parse(line->prefix + length - MIN(length, (size_t)STAMP_REACH), clock_wall(),
			    xid);
	}
	if (find_value(line, "_HOSTNAME", host))
		text_copy(xid->host, sizeof(xid->host), host);
}
