// SPDX-License-Identifier: MIT
/* Strings in fixed buffers. Results are cut to fit and always terminated. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define DIGITS "0123456789"

void text_copy(char *out, size_t size, const char *text);
/* The precision for a %.*s that prints at most `most` bytes and splits no UTF-8 character. */
int text_cut_length(const char *text, size_t most);
/* These three print as snprintf() does, but the buffer's end never splits a UTF-8 character. */
__attribute__((format(printf, 3, 0))) void text_vformat(char *out, size_t size, const char *format,
							va_list args);
__attribute__((format(printf, 3, 4))) void text_format(char *out, size_t size, const char *format,
						       ...);
__attribute__((format(printf, 3, 4))) void text_append(char *out, size_t size, const char *format,
						       ...);

/*
 * Prints a path or a phrase that is needed only as an argument, as in open(formatted(...).text).
 * The text is valid until the end of the caller's statement.
 */
struct formatted {
	char text[1024];
};
__attribute__((format(printf, 1, 2))) struct formatted formatted(const char *format, ...);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether `word` is one of those between the list's spaces. The empty word never is. */
bool text_lists_word(const char *list, const char *word);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Ends the first line in place, at LF, CR LF or CR, and moves `*text` on to the next. */
char *text_take_line(char **text);
/* Text pasted from a web page has no-break spaces. Outside quotes, they become plain ones. */
void text_plain_spaces(char *line);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t text_utf8_length(const char *text);
/* The length of the printable UTF-8 character at `text`; 0 for a control or an invalid one. */
size_t text_plain_length(const char *text);
/* Spells control characters and invalid UTF-8 as \xNN, so that a terminal shows them inert. */
void text_printable(char *out, size_t size, const char *text);

/*
 * Returns how many bytes of `text` go on a line of `width` columns. It breaks before a space or
 * after a comma, so a longer word stays whole.
 */
size_t text_line_length(const char *text, size_t width);

/* Finds the valid name that a typo was meant to be. Set `typed`, and offer each name. */
struct text_nearest {
	const char *typed;
	const char *prefix; /* is shown before the name, as "--" is; may be NULL */
	const char *best; /* NULL until a name is near enough to have been meant */
	size_t distance;
};

void text_nearest_offer(struct text_nearest *nearest, const char *name);
/* Ends a message with "; did you mean NAME?". If no name is near, it is "; ADVICE", or empty. */
struct formatted text_suggestion(const struct text_nearest *nearest, const char *advice);
