// SPDX-License-Identifier: MIT
/* Numbers that look random, but are the same in every run. */
#pragma once

#include <stdint.h>

/* Spreads the bits of a number. */
static inline uint64_t sim_scramble(uint64_t x)
{
	x = (x + 1) * UINT64_C(0x9e3779b97f4a7c15);
	x = (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return x ^ x >> 32;
}
