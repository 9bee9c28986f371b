// SPDX-License-Identifier: MIT
/* The least, mean and greatest of a value over the recent past, in fixed room. */
#pragma once

#include <stdint.h>

/* A window moves a slice at a time, so it reaches back up to one slice more than its span. */
enum {
	WINDOW_SLICES = 12
};

struct tally {
	int64_t least, most, sum, count;
};

/* Start it zeroed. */
struct window {
	int64_t newest; /* the number of the newest slice, counted from time 0 */
	struct tally slices[WINDOW_SLICES + 1];
};

/* Forgets what is older than `span`. */
void window_advance(struct window *window, int64_t span, int64_t now);
void window_add(struct window *window, int64_t value);
/* Combines the window's slices. The count is 0 if the window is empty. */
struct tally window_sum_up(const struct window *window);
