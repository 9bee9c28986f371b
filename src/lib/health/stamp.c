// SPDX-License-Identifier: MIT
#include "lib/health/stamp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	DAY_SECONDS = 86400,
	MOST_SECOND_DIGITS = 9,
	MOST_MICROSECOND_DIGITS = 15,
	UNIX_TIME_DIGITS = 10,
	MOST_DATE_WORDS = 6,
};

static const char *skip_fraction(const char *text, int64_t *nanoseconds)
{
	*nanoseconds = 0;
	if ((*text != '.' && *text != ',') || !isdigit((unsigned char)text[1]))
		return text;
	int64_t worth = SECOND;
	for (text++; isdigit((unsigned char)*text); text++) {
		worth /= 10;
		*nanoseconds += (*text - '0') * worth;
	}
	return text;
}

/* "LEVEL,SEQUENCE,MICROSECONDS,FLAGS;" */
static bool parse_record_header(const char *text, struct xid *xid)
{
	text += strspn(text, " \t");
	for (int field = 0; field < 2; field++) {
		size_t length = strspn(text, DIGITS);
		if (!length || text[length] != ',')
			return false;
		text += length + 1;
	}
	size_t length = strspn(text, DIGITS);
	if (!length || length > MOST_MICROSECOND_DIGITS || !strchr(text, ';'))
		return false;
	long long microseconds = strtoll(text, NULL, 10);
	xid->uptime = microseconds * MICROSECOND;
	text_format(xid->stamp, sizeof(xid->stamp), "%lld.%06lld", microseconds / 1000000,
		    microseconds % 1000000);
	return true;
}

static void set_stamp(struct xid *xid, const char *start, const char *end)
{
	text_format(xid->stamp, sizeof(xid->stamp), "%.*s", (int)(end - start), start);
}

/* "[  123.456789]" */
static void find_uptime(const char *prefix, struct xid *xid)
{
	for (const char *at = prefix; (at = strchr(at, '['));) {
		at += 1 + strspn(at + 1, " ");
		size_t length = strspn(at, DIGITS);
		int64_t fraction = 0;
		const char *end = skip_fraction(at + length, &fraction);
		if (!length || length > MOST_SECOND_DIGITS || end == at + length ||
		    (*end != ']' && *end != ' '))
			continue;
		xid->uptime = strtoll(at, NULL, 10) * SECOND + fraction;
		set_stamp(xid, at, end);
		return;
	}
}

/* mktime() looks at the zone's file each time, so its last answers are kept, one for each year
 * tried. */
static time_t local_seconds(struct tm parts)
{
	static _Thread_local struct {
		time_t as_utc, local;
	} minutes[2];
	int second = parts.tm_sec;
	size_t slot = (size_t)parts.tm_year % COUNT(minutes);
	parts.tm_sec = 0;
	time_t as_utc = timegm(&parts);
	if (minutes[slot].as_utc != as_utc) {
		parts.tm_isdst = -1;
		minutes[slot].as_utc = as_utc;
		minutes[slot].local = mktime(&parts);
	}
	return minutes[slot].local + second;
}

static void set_wall_time(struct xid *xid, time_t seconds, int64_t fraction)
{
	if (seconds > 0 && seconds < INT64_MAX / SECOND)
		xid->wall_time = seconds * SECOND + fraction;
}

/* "1738599858.123456", as journalctl -o short-unix writes it. */
static bool parse_unix_time(const char *text, struct xid *xid)
{
	int64_t fraction = 0;
	if (strspn(text, DIGITS) != UNIX_TIME_DIGITS || text[UNIX_TIME_DIGITS] != '.')
		return false;
	set_stamp(xid, text, skip_fraction(text + UNIX_TIME_DIGITS, &fraction));
	set_wall_time(xid, strtoll(text, NULL, 10), fraction);
	return true;
}

static bool parse_numeric_date(const char *text, struct xid *xid)
{
	static const char *const formats[] = { "%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d %T",
					       "%d.%m.%Y %T" };
	for (size_t i = 0; i < COUNT(formats); i++) {
		struct tm parts = { 0 };
		struct tm zone = { 0 };
		int64_t fraction = 0;
		const char *end = strptime(text, formats[i], &parts);
		if (!end || parts.tm_year < 0)
			continue;
		end = skip_fraction(end, &fraction);
		const char *zone_end = *end == ' ' ? NULL : strptime(end, "%z", &zone);
		if (text_starts_with(end, " UTC"))
			zone_end = end + strlen(" UTC");
		set_wall_time(xid,
			      zone_end ? timegm(&parts) - zone.tm_gmtoff : local_seconds(parts),
			      fraction);
		set_stamp(xid, text, zone_end ? zone_end : end);
		return true;
	}
	return false;
}

/* The words that stand before a time of day. */
struct date_words {
	size_t count;
	struct date_word {
		const char *text;
		size_t length, digits;
		long number; /* that those first digits spell */
	} items[MOST_DATE_WORDS];
};

/* Keeps the last few. Chinese and Japanese have no space between a word and the next number. */
static void split_date(const char *at, const char *end, struct date_words *words)
{
	words->count = 0;
	while ((at += strspn(at, " ,")) < end) {
		size_t length = 1;
		while (at + length < end && !strchr(" ,", at[length]) &&
		       (isascii(at[length - 1]) || !isdigit((unsigned char)at[length])))
			length++;
		if (words->count == MOST_DATE_WORDS)
			memmove(words->items, words->items + 1,
				--words->count * sizeof(*words->items));
		words->items[words->count++] =
			(struct date_word){ at, length, strspn(at, DIGITS), strtol(at, NULL, 10) };
		at += length;
	}
}

/* "3", "3." or "3日". */
static bool is_day(const struct date_word *word)
{
	const char *rest = word->text + word->digits;
	return word->digits && word->digits <= 2 && word->number >= 1 && word->number <= 31 &&
	       (word->length <= word->digits + (*rest == '.') || !isascii(*rest));
}

static unsigned month_of(const struct date_word *word)
{
	if (!word->digits)
		return month_from_name(word->text, word->length);
	/* As in "2月" and "Thg 2". Of two plain numbers, either might be the month. */
	bool is_marked = !isascii(word->text[word->digits]);
	return is_marked && word->number <= 12 ? word->number : 0;
}

/* Sets the day, month and year as far as the words tell them. Returns the first word of the date.
 */
static const struct date_word *read_date(const struct date_words *words, struct day_time *date,
					 long *year)
{
	const struct date_word *first = words->items;
	const struct date_word *end = first + words->count;
	const struct date_word *day = NULL;
	for (const struct date_word *word = first; word < end; word++)
		day = is_day(word) ? word : day;
	if (!day)
		return words->count && end[-1].digits ? end - 1 : end;
	date->day = day->number;
	/* A month after the day comes first, since a weekday before it may look like one. */
	for (const struct date_word *word = day + 1; word < end; word++) {
		if (word->digits == 4)
			*year = word->number;
		else if (!date->month)
			date->month = month_of(word);
	}
	if (date->month || day == first)
		return day;
	const struct date_word *month = day - 1;
	date->month = month_of(month);
	if (month == first || !is_day(month))
		return month;
	if (month[-1].digits == 4 && month[-1].length > 4)
		*year = month[-1].number;
	else if (strncasecmp(month[-1].text, "thg ", strlen("thg ")) == 0 && month->number <= 12)
		date->month = month->number;
	else
		return month;
	return month - 1;
}

/* Without a year it takes the latest one that has such a day, and does not put it after `now`. */
static time_t date_seconds(struct tm parts, long year, const struct tm *today, time_t now)
{
	if (year) {
		parts.tm_year = (int)year - 1900;
		return local_seconds(parts);
	}
	bool is_leap_day = parts.tm_mon == 1 && parts.tm_mday == 29;
	for (parts.tm_year = today->tm_year + 1;; parts.tm_year--) {
		bool is_far_ahead = parts.tm_year > today->tm_year && today->tm_yday < 364;
		if (is_far_ahead || (is_leap_day && parts.tm_year % 4))
			continue;
		time_t seconds = local_seconds(parts);
		if (seconds <= now + DAY_SECONDS)
			return seconds;
	}
}

/* `time` is in `prefix`, after a date that may be in any language and order, or absent. */
static bool parse_worded_date(const char *prefix, const char *time, int64_t now, struct xid *xid)
{
	struct tm parts = { 0 };
	struct tm today = { 0 };
	int64_t fraction = 0;
	const char *end = time[2] == ':' ? strptime(time, "%T", &parts) : NULL;
	if (!end)
		return false;
	end = skip_fraction(end, &fraction);
	const char *start = time;
	while (start > prefix && !strchr(":[]\"'>|=", start[-1]))
		start--;

	struct date_words words;
	struct day_time *date = &xid->day_time;
	long year = 0;
	split_date(start, time, &words);
	const struct date_word *first = read_date(&words, date, &year);
	if (start == prefix || start[-1] != '[')
		start = first < words.items + words.count ? first->text : time;
	date->second = (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec;
	for (const char *at = start; at < time; at++)
		date->spelling = date->spelling * 31 + (unsigned char)*at;

	time_t seconds = now / SECOND;
	localtime_r(&seconds, &today);
	/* A larger number there is a host's name. */
	long after = *end == ' ' && strspn(end + 1, DIGITS) == 4 ? strtol(end, NULL, 10) : 0;
	if (after >= 1970 && after <= today.tm_year + 1901 && strchr("] ", end[strlen(" 1970")])) {
		year = after;
		end += strlen(" 1970");
	}
	set_stamp(xid, start, end);
	parts.tm_mday = date->day;
	parts.tm_mon = date->month - 1;
	if (date->month)
		set_wall_time(xid, date_seconds(parts, year, &today, seconds), fraction);
	if (date->month && year)
		date->second = -1;
	return true;
}

/* The word before the kernel's tag, unless that is the time. */
static void find_host(const char *prefix, struct xid *xid)
{
	static const char *const tags[] = { " kern.", " kernel:", " kernel[", " kernel - " };
	const char *end = NULL;
	for (size_t i = 0; !end && i < COUNT(tags); i++)
		end = strstr(prefix, tags[i]);
	const char *space = end ? memrchr(prefix, ' ', end - prefix) : NULL;
	if (space && space + strcspn(space, ":]") >= end)
		text_copy(xid->host, MIN(sizeof(xid->host), (size_t)(end - space)), space + 1);
}

void stamp_parse(const char *prefix, int64_t now, struct xid *xid)
{
	find_host(prefix, xid);
	if (parse_record_header(prefix, xid))
		return;
	find_uptime(prefix, xid);
	if (parse_unix_time(prefix, xid))
		return;
	/* A date has a colon, and may come after a file's name, a level or a quotation mark. */
	const char *last_colon = strrchr(prefix, ':');
	for (const char *at = prefix; last_colon && at < last_colon; at++) {
		if (!isdigit((unsigned char)*at) || (at > prefix && isalnum((unsigned char)at[-1])))
			continue;
		size_t digits = strspn(at, DIGITS);
		if (at[digits] && strchr("-/.", at[digits]) && parse_numeric_date(at, xid))
			return;
		if (digits == 2 && parse_worded_date(prefix, at, now, xid))
			return;
	}
}

static bool is_next_day(const struct day_time *earlier, const struct day_time *later)
{
	if (!earlier->day || !later->day)
		return earlier->spelling != later->spelling || !later->spelling;
	bool has_months = earlier->month && later->month;
	if (later->day == earlier->day + 1)
		return !has_months || later->month == earlier->month;
	return later->day == 1 && earlier->day >= 28 &&
	       (!has_months || later->month == earlier->month % 12 + 1);
}

bool day_time_follows(const struct day_time *earlier, const struct day_time *later, int64_t within)
{
	int64_t gap = (later->second - earlier->second) * SECOND;
	if (gap >= -SECOND)
		return gap <= within && later->spelling == earlier->spelling;
	return gap + DAY_SECONDS * SECOND <= within && is_next_day(earlier, later);
}
