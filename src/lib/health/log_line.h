// SPDX-License-Identifier: MIT
/* What a log wraps around one of the driver's messages: who logged it, where and when. */
#pragma once

#include "lib/health/xid.h"

enum {
	LOG_LINE_REACH = 8192 /* how far before and after a message's start its wrapping counts */
};

/* One line of a log. Its pointers point into the log's text. */
struct log_line {
	bool is_live;
	const char *message;
	bool is_json;
	/* A journal's entry, where the line is in one of journalctl's formats that name fields. */
	const char *entry, *entry_end;
	char prefix[LOG_LINE_REACH + 1]; /* what stands before the message */
};

static inline bool log_ends_line(char letter)
{
	return letter == '\n' || letter == '\r' || letter == '\0';
}

/* Describes the line of the message at `mark`. False if it may go on beyond `length` bytes. */
bool log_line_find(const char *text, size_t mark, size_t length, struct log_line *line);
/*
 * Copies the message up to `end`, without colour codes and runs of blanks. `out` needs room for
 * those bytes and a NUL.
 */
void log_line_copy_message(const struct log_line *line, const char *end, char *out);
/* Whether the message is not the kernel's own, but quoted by a program or a person. */
bool log_line_is_quotation(const struct log_line *line);
/* Sets the Xid's host, stamp and times. */
void log_line_stamp(const struct log_line *line, struct xid *xid);
