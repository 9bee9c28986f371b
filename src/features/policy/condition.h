// SPDX-License-Identifier: MIT
/* A test of a GPU's readings. It has three answers, since a gap is neither true nor false. */
#pragma once

#include "lib/health/verdict.h"

/* In this order, `and` is the lesser of two and `or` the greater. */
enum truth {
	TRUTH_NO,
	TRUTH_UNKNOWN,
	TRUTH_YES,
};

enum comparison {
	COMPARE_LESS,
	COMPARE_AT_MOST,
	COMPARE_GREATER,
	COMPARE_AT_LEAST,
	COMPARE_EQUAL,
	COMPARE_UNEQUAL,
};

enum {
	/* What a term can be about, besides each enum rmt_field. */
	SUBJECT_HEALTH = RMT_FIELD_COUNT,
	SUBJECT_IDLE,

	MAX_TERMS = 8,
	REASON_SIZE = 512,
};

struct term {
	unsigned subject;
	enum comparison comparison;
	int64_t value;
	bool follows_or, is_size, is_flag;
	char text[80];
};

/* A condition that the file leaves out has no terms. */
struct condition {
	size_t count;
	struct term terms[MAX_TERMS];
};

struct facts {
	const struct rmt_reading *reading;
	enum verdict verdict;
	enum truth idle;
};

/* Parses the text into a zeroed `condition`. It is only in the parser's module. */
enum rmt_status condition_parse(const char *text, struct condition *condition,
				struct rmt_error *err);

/* Tests the condition. One without terms gives `if_left_out`. */
enum truth condition_test(const struct condition *condition, const struct facts *facts,
			  enum truth if_left_out);
/* Appends the condition with its readings to `reason`, as in "temperature_c > 85 (is 91)". */
void condition_explain(const struct condition *condition, const struct facts *facts,
		       char reason[REASON_SIZE]);
/* Returns the fields that the condition reads. */
field_set condition_fields(const struct condition *condition);
/* Returns whether a term of the condition is about that subject. */
bool condition_mentions(const struct condition *condition, unsigned subject);
