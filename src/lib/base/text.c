// SPDX-License-Identifier: MIT
#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/util.h"

void text_copy(char *out, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);
	memmove(out, text, length);
	out[length] = '\0';
}

/* How many of the last bytes begin a UTF-8 character and do not finish it. */
static size_t unfinished_length(const char *text, size_t length)
{
	for (size_t count = 1; count <= MIN(length, (size_t)3); count++) {
		unsigned char byte = (unsigned char)text[length - count];
		if ((byte & 0xc0) == 0x80)
			continue;
		size_t whole = 2U + (byte >= 0xe0) + (byte >= 0xf0);
		return byte >= 0xc2 && byte <= 0xf4 && count < whole ? count : 0;
	}
	return 0;
}

int text_cut_length(const char *text, size_t most)
{
	size_t length = strnlen(text, most);
	return (int)(text[length] ? length - unfinished_length(text, length) : length);
}

void text_vformat(char *out, size_t size, const char *format, va_list args)
{
	int wanted = vsnprintf(out, size, format, args);
	if (size && wanted > 0 && (size_t)wanted >= size)
		out[size - 1 - unfinished_length(out, size - 1)] = '\0';
}

void text_format(char *out, size_t size, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	text_vformat(out, size, format, args);
	va_end(args);
}

void text_append(char *out, size_t size, const char *format, ...)
{
	size_t used = strnlen(out, size - 1);
	va_list args;
	va_start(args, format);
	text_vformat(out + used, size - used, format, args);
	va_end(args);
}

struct formatted formatted(const char *format, ...)
{
	struct formatted result;
	va_list args;
	va_start(args, format);
	text_vformat(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_lists_word(const char *list, const char *word)
{
	size_t length = strlen(word);
	for (const char *at = list; length && (at = strstr(at, word)); at += length)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
		text[end - 1] = '\0';
	return text;
}

char *text_take_line(char **text)
{
	char *line = *text;
	char *end = line + strcspn(line, "\r\n");
	*text = end + (*end != '\0') + text_starts_with(end, "\r\n");
	*end = '\0';
	return line;
}

void text_plain_spaces(char *line)
{
	char *out = line;
	for (char quote = '\0'; *line; line++) {
		if (quote ? *line == quote : *line == '"' || *line == '\'')
			quote = (char)(quote ^ *line);
		else if (!quote && text_starts_with(line, "\xc2\xa0"))
			*++line = ' ';
		*out++ = *line;
	}
	*out = '\0';
}

size_t text_utf8_length(const char *text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* C0, DEL, C1, and the line separators and direction overrides that disguise text. */
static bool is_control(const unsigned char *bytes, size_t length)
{
	if (length == 1)
		return bytes[0] < 0x20 || bytes[0] == 0x7f;
	if (length == 2)
		return bytes[0] == 0xc2 && bytes[1] < 0xa0;
	return bytes[0] == 0xe2 && ((bytes[1] == 0x80 && bytes[2] >= 0xa8 && bytes[2] <= 0xae) ||
				    (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
}

size_t text_plain_length(const char *text)
{
	size_t length = text_utf8_length(text);
	return length && !is_control((const unsigned char *)text, length) ? length : 0;
}

void text_printable(char *out, size_t size, const char *text)
{
	size_t used = 0;
	while (*text) {
		size_t length = text_plain_length(text);
		bool escaped = !length;
		size_t needed = escaped ? strlen("\\xNN") : length;
		if (used + needed >= size)
			break;
		if (escaped)
			text_format(out + used, size - used, "\\x%02x", (unsigned char)*text);
		else
			memcpy(out + used, text, length);
		used += needed;
		text += escaped ? 1 : length;
	}
	out[used] = '\0';
}

size_t text_line_length(const char *text, size_t width)
{
	size_t length = 0;
	while (text[length]) {
		size_t end = length + 1 + strcspn(text + length + 1, " ,");
		end += text[end] == ',';
		if (length && end > width)
			break;
		length = end;
	}
	return length;
}

/* Edit distance, where swapping two neighbours counts as one edit. */
static size_t edit_distance(const char *a, const char *b)
{
	enum {
		LONGEST = 96
	};
	size_t rows[3][LONGEST + 1] = { 0 };
	size_t a_length = strnlen(a, LONGEST);
	size_t b_length = strnlen(b, LONGEST);
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differ = tolower((unsigned char)a[i - 1]) !=
				      tolower((unsigned char)b[j - 1]);
			size_t gap = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(gap, above[j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void text_nearest_offer(struct text_nearest *nearest, const char *name)
{
	size_t length = strlen(nearest->typed);
	size_t distance = edit_distance(nearest->typed, name);
	const char *part = length >= 3 ? strcasestr(name, nearest->typed) : NULL;
	/* A name that was cut short, like "power" for "power_mw", is as near as one slip. */
	if (part)
		distance = MIN(distance, part == name ? 1U : 2U);
	/* Otherwise about one character in four may be wrong, and at most four in all. */
	else if (distance > MIN((length + 2) / 4, 4))
		return;
	if (!nearest->best || distance < nearest->distance) {
		nearest->best = name;
		nearest->distance = distance;
	}
}

struct formatted text_suggestion(const struct text_nearest *nearest, const char *advice)
{
	if (nearest->best)
		return formatted("; did you mean %s%s?", nearest->prefix ? nearest->prefix : "",
				 nearest->best);
	return formatted("%s%s", advice ? "; " : "", advice ? advice : "");
}
