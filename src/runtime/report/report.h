// SPDX-License-Identifier: MIT
/* Handlers fill typed rows and never print. Each output format is written once, from these. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

enum field_type {
	FIELD_TEXT,
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_BOOL,
	FIELD_MASK, /* a number, shown as hex in tables */
	FIELD_HANDLE, /* a number, written "0x1234" everywhere and as a string in JSON */
	FIELD_LIST, /* text of comma-separated names: an array in JSON */
};

/* Names end in their unit. Tables round for people; Prometheus converts to its base units. */
enum field_unit {
	UNIT_NONE,
	UNIT_BYTES, /* _bytes */
	UNIT_MILLIWATTS, /* _mw */
	UNIT_MILLIJOULES, /* _mj */
	UNIT_MEGAHERTZ, /* _mhz */
	UNIT_CELSIUS, /* _c */
	UNIT_PERCENT, /* _percent */
	UNIT_KILOBYTES_PER_SECOND, /* _kbps, as NVML counts them */
	UNIT_BYTES_PER_SECOND, /* _bytes_per_second */
	UNIT_NANOSECONDS, /* _ns */
	UNIT_MICROSECONDS, /* _us */
	UNIT_BASIS_POINTS, /* _basis_points: hundredths of a percent */
	UNIT_DATE, /* _ms: milliseconds since 1970 */
};

/*
 * KEY fields tell rows apart: labels in Prometheus and tags in Influx, which keep them even when
 * --fields leaves them out. INFO fields describe: labels of one rmtool_SUBJECT_info series, and
 * Influx fields.
 */
enum field_role {
	ROLE_INFO,
	ROLE_KEY,
	ROLE_GAUGE,
	ROLE_COUNTER,
};

struct field {
	const char *name;
	const char *heading; /* a short table heading; NULL to derive it from the name */
	const char *help;
	enum field_type type;
	enum field_unit unit;
	enum field_role role;
	bool on_request; /* left out unless --fields names it */

	/* These three concern only tables. The other formats keep the number. */
	bool in_tenths; /* 90 is shown as 9.0 */
	/* The words for the values 0, 1 and so on, or for a mask's bits. They end in NULL. */
	const char *const *names;
	const char *section; /* the heading under which a vertical table groups it; may be NULL */
};

enum {
	/* The widest rows hold every field of a reading, and describe the GPU too. */
	REPORT_MAX_FIELDS = RMT_FIELD_COUNT + 64
};

struct value {
	uint64_t number; /* FIELD_SIGNED holds an int64_t here */
	char *text; /* owned by the row */
	uint8_t gap; /* enum rmt_gap; a value that was never set is RMT_GAP_NOT_SUPPORTED */
	uint8_t origin; /* enum rmt_origin; JSON lists it in `sources` unless RMT_FROM_NOWHERE */
};

struct row {
	int64_t time; /* wall clock, nanoseconds; 0 for the time of writing */
	struct value values[]; /* one for each field of the set, in its order */
};

struct rows {
	const struct field *const *fields;
	size_t field_count;
	struct row **items;
	size_t count, capacity;
	bool out_of_memory; /* then report_write() fails */
};

/* Appends a row, or returns NULL when memory runs out. The calls below accept that NULL. */
struct row *rows_add(struct rows *rows);
/*
 * Returns the value of the named field, or NULL if the rows have no such field. The setters then do
 * nothing, so that one function can fill the rows of several commands. A misspelt name is caught by
 * tests/project/test_field_names.py instead.
 */
struct value *row_value(const struct rows *rows, struct row *row, const char *name);
/* Sets a number, and returns the value as row_value() does. */
struct value *row_set(struct rows *rows, struct row *row, const char *name, uint64_t number);
/* Sets a copy of the text. An empty string is a value, not a gap. */
struct value *row_set_text(struct rows *rows, struct row *row, const char *name, const char *text);
/* Marks the value as missing, for this reason. */
struct value *row_set_gap(struct rows *rows, struct row *row, const char *name, enum rmt_gap gap);
/* Sets the gap if there is one, and otherwise the number. */
struct value *row_set_or_gap(struct rows *rows, struct row *row, const char *name, uint64_t number,
			     enum rmt_gap gap);
/* Sets the gap if there is one, and otherwise the text. */
struct value *row_set_text_or_gap(struct rows *rows, struct row *row, const char *name,
				  const char *text, enum rmt_gap gap);
/* Sets the text, but leaves the value as it is if the text is empty. */
void row_set_unless_empty(struct rows *rows, struct row *row, const char *name, const char *text);
/* Marks each field of a table as missing. The table ends in a NULL name. */
void row_set_gaps(struct rows *rows, struct row *row, const struct field *fields, enum rmt_gap gap);
/* Records the source of a value that a setter returned. Does nothing for NULL or a gap. */
void value_set_origin(struct value *value, enum rmt_origin origin);
/* Frees the rows and keeps the fields, so that the set can be filled again. */
void rows_clear(struct rows *rows);
/* Writes the rows as bytes for rows_decode() in another process. */
void rows_encode(FILE *out, const struct rows *rows);
/* Appends encoded rows to a set with the same fields. Returns false if the bytes are malformed. */
bool rows_decode(const char *bytes, size_t size, struct rows *rows);

enum report_format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_PROMETHEUS,
	FORMAT_INFLUX,
};

/* In the order of enum report_format, ending in NULL. */
extern const char *const report_format_names[];

struct report {
	FILE *out;
	enum report_format format;
	/* Names the Influx measurement rmtool_SUBJECT, and each metric rmtool_SUBJECT_FIELD. */
	const char *subject;
	const uint16_t *columns; /* indices of the fields to show, in order */
	size_t column_count;
	bool simulated;
	bool stream; /* rows come in batches, each row with its time; one JSON object a line */
	bool has_more; /* not a stream, but the next write goes on with the same report */
	bool has_unique_keys; /* no two rows have the same, so none is compared with the rest */
	bool vertical; /* the table is a block of "name  value" lines for each row */
	bool has_chosen_columns; /* the user named them, so a table keeps them all, in order */
	size_t width; /* of the terminal that a table must fit; 0 for no limit */

	/* The writers keep these between two writes. They start at zero. */
	bool started, is_unfinished;
	uint16_t widths[REPORT_MAX_FIELDS];
};

/*
 * Writes and flushes the rows: the whole report, or the next batch of a stream. After a failed
 * write, errno tells why.
 */
enum rmt_status report_write(struct report *report, const struct rows *rows, struct rmt_error *err);
/* Returns 0 for a pipe or a file, whose reader expects each row on one line. */
size_t terminal_width(FILE *out);
