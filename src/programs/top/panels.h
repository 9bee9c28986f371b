// SPDX-License-Identifier: MIT
/* The two halves of the screen. Each draws from line `y` on, in `width` columns. */
#pragma once

#include "programs/top/overview.h"
#include "programs/top/signal_prompt.h"

/* Returns how many of at most `room` lines the GPUs and their MIG devices take. */
int count_gpu_lines(const struct overview *overview, size_t chosen, int room);
/* Draws a heading and those lines. It scrolls to keep the chosen GPU among its `rows`. */
void draw_gpus(const struct overview *overview, size_t chosen, int y, int rows, int width);
/* Draws two lines about one GPU, the second with the headings of plots that are `height` high. */
void draw_details(const struct watched_gpu *gpu, int y, int height, int width);

struct table_state {
	int key; /* the letter of the column that it is sorted by */
	bool is_reversed;
	long first; /* the first row shown; drawing brings it into range */
	/* While it is open, its process is marked and kept in view. */
	const struct signal_prompt *prompt;
};

/* Sorts the table by the column with this letter, if there is one. */
void table_sort_by(struct table_state *state, int key);
/* Draws a heading and up to `rows` processes. It leaves the monitor's tasks in that order. */
void draw_processes(struct overview *overview, struct table_state *state, int y, int rows,
		    int width);

/* Fills the screen with the keys and what the columns mean. */
void draw_help(int width);

/* short_size() writes a size in at most five columns, such as "68.6G". */
enum {
	SHORT_SIZE = 16
};
const char *short_size(uint64_t bytes, char text[SHORT_SIZE]);
