// SPDX-License-Identifier: MIT
/* The two halves of the screen. Each draws from line `y` on, in `width` columns. */
#pragma once

#include "programs/top/overview.h"

/* A heading, and a line for each GPU. It scrolls to keep the chosen one among its `rows`. */
void draw_gpus(const struct overview *overview, size_t chosen, int y, int rows, int width);
/* Two lines about one GPU, the second of them headings over plots that are `height` high. */
void draw_details(const struct watched_gpu *gpu, int y, int height, int width);

struct table_state {
	int key; /* the letter of the column that it is sorted by */
	bool is_reversed;
	long first; /* drawing brings it into range */
};

/* Returns whether the letter is a column's. */
bool table_sort_by(struct table_state *state, int key);
/* A heading, and up to `rows` processes. */
void draw_processes(struct user_watch *users, struct table_state *state, int y, int rows,
		    int width);

/* "68.6G", in at most five columns. */
enum {
	SHORT_SIZE = 16
};
const char *short_size(uint64_t bytes, char text[SHORT_SIZE]);
