// SPDX-License-Identifier: MIT
#pragma once

#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define BIT(n) (UINT64_C(1) << (n))

#define KIB BIT(10)
#define MIB BIT(20)
#define GIB BIT(30)

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
	return value / unit * unit;
}

/* Orders two numbers as strcmp() orders strings. */
static inline int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Declares `position`, and runs the next statement for each bit that is set in a 32-bit mask. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `position` */
#define FOR_EACH_BIT(position, mask)                               \
	for (unsigned position = 0; (position) < 32; (position)++) \
		if ((mask)&BIT(position))
/* NOLINTEND(bugprone-macro-parentheses) */
