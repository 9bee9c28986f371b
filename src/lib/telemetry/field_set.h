// SPDX-License-Identifier: MIT
/*
 * A set of fields, with a bit for each. It is a vector of as many words as the fields need, so |, &
 * and ~ work as on an integer. Unlike an integer it is neither a condition nor a constant: test it
 * with any_field() or has_field(), and write the empty set as NO_FIELDS.
 */
#pragma once

#include "rmtool.h"

enum {
	/* A vector's length is a power of two, so this rounds up to one. */
	FIELD_SET_WORDS = 1 << (31 - __builtin_clz(2 * ((RMT_FIELD_COUNT + 63) / 64) - 1))
};

typedef uint64_t field_set __attribute__((vector_size(8 * FIELD_SET_WORDS), aligned(8)));

#define NO_FIELDS ((field_set){ 0 })
#define ALL_FIELDS fields_below(RMT_FIELD_COUNT)
#define FIELD(name) field_bit(RMT_##name)
/* The fields from `first` to `last`, in the order of enum rmt_field. */
#define FIELDS(first, last) (fields_below(RMT_##last + 1) & ~fields_below(RMT_##first))

static inline field_set fields_below(unsigned end)
{
	field_set set = NO_FIELDS;
#pragma GCC unroll 16
	for (unsigned i = 0; i < FIELD_SET_WORDS; i++)
		if (i <= end / 64)
			set[i] = i < end / 64 ? UINT64_MAX : (UINT64_C(1) << end % 64) - 1;
	return set;
}

static inline field_set field_bit(enum rmt_field field)
{
	field_set set = NO_FIELDS;
#pragma GCC unroll 16
	for (unsigned i = 0; i < FIELD_SET_WORDS; i++)
		set[i] = (uint64_t)(i == field / 64) << field % 64;
	return set;
}

/* Returns the set, or else no fields. gcc 12 for aarch64 can crash on a ?: between two sets. */
static inline field_set fields_if(bool condition, field_set set)
{
	return set & -(uint64_t)condition;
}

static inline bool has_field(field_set set, enum rmt_field field)
{
	return set[field / 64] >> field % 64 & 1;
}

/* Returns the set's first field, or RMT_FIELD_COUNT or more if it has none. */
static inline enum rmt_field first_field(field_set set)
{
	for (unsigned i = 0; i < FIELD_SET_WORDS; i++)
		if (set[i])
			return 64 * i + __builtin_ctzll(set[i]);
	return RMT_FIELD_COUNT;
}

static inline bool any_field(field_set set)
{
	return first_field(set) < RMT_FIELD_COUNT;
}

/* The position of FOR_EACH_FIELD in its set. */
struct field_cursor {
	field_set set;
	unsigned next_word;
	uint64_t bits; /* those of the current word that are still to come */
};

static inline bool field_cursor_next(struct field_cursor *cursor, enum rmt_field *field)
{
	while (!cursor->bits) {
		if (cursor->next_word == FIELD_SET_WORDS)
			return false;
		cursor->bits = cursor->set[cursor->next_word++];
	}
	*field = 64 * (cursor->next_word - 1) + __builtin_ctzll(cursor->bits);
	cursor->bits &= cursor->bits - 1;
	return *field < RMT_FIELD_COUNT;
}

/* Declares `field`, and runs the next statement for each field of the set, which is taken once. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `field` */
#define FOR_EACH_FIELD(field, set)                                                        \
	for (struct field_cursor field##_cursor = { set }, *field##_at = &field##_cursor; \
	     field##_at; field##_at = NULL)                                               \
		for (enum rmt_field field = 0; field_cursor_next(field##_at, &field);)
/* NOLINTEND(bugprone-macro-parentheses) */
