// SPDX-License-Identifier: MIT
/* The question that comes before a process gets a signal. */
#pragma once

#include "runtime/monitor/process_table.h"

/* A zeroed one is closed. */
struct signal_prompt {
	bool is_open;
	bool is_shown; /* the question has been drawn since its process or signal last changed */
	size_t signal; /* its position among those on offer */
	/* The process is a copy, so the answer stays about it however the rows move. */
	int gpu;
	struct host_process process;
	char outcome[160]; /* of the last answer, until the next key */
};

/* Asks about the process in this row, if there is one. */
void signal_prompt_open(struct signal_prompt *prompt, const struct process_table *table, long row);
/* Takes a key while it is open. Only y sends the signal, and only if that question is shown. */
void signal_prompt_obey(struct signal_prompt *prompt, const struct process_table *table, int key);
/* Returns the row of the process in question, or -1. */
long signal_prompt_row(const struct signal_prompt *prompt, const struct process_table *table);
/* Draws the question or the outcome on line `y`. Returns false if there is neither. */
bool signal_prompt_draw(struct signal_prompt *prompt, int y, int width);
