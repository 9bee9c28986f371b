// SPDX-License-Identifier: MIT
#include "lib/base/util.h"
#include "programs/top/canvas.h"
#include "programs/top/panels.h"

enum {
	TERM_WIDTH = 22
};

/* A line with no meaning is a heading. They all fit in 80 by 24. */
static const struct {
	const char *term, *meaning;
} lines[] = {
	{ "Keys" },
	{ "Left, Right, Tab", "choose a GPU, for its plots and its trouble" },
	{ "Up, Down, PgUp, PgDn", "scroll the processes; also Home and End" },
	{ "g p u j c", "sort by GPU, pid, user, job or command" },
	{ "m t", "sort by GPU memory or GPU utilisation" },
	{ "P M T", "sort by CPU, RAM or age" },
	{ "r", "reverse the order" },
	{ "k", "signal a process, after asking" },
	{ "h, ?, F1", "show this help" },
	{ "q, Ctrl-C", "quit" },
	{ "Columns" },
	{ "HISTORY", "utilisation over time; power under MIG" },
	{ "SLOWDOWN", "the gravest reason why the clocks are held down" },
	{ "HEALTH", "the verdict of rmtool health" },
	{ "GPU", "under MIG, GPU:DEVICE as rmtool smi -L numbers them" },
	{ "CPU, RAM, AGE", "a process's use of the host, where 100% is one CPU" },
	{ "MEMORY, UTIL", "its use of the GPU" },
	{ "JOB", "its batch job, NAMESPACE/POD, or container" },
	{ "-", "the value cannot be read; it is not zero" },
	{ "Press any key to go back" },
};

void draw_help(int width)
{
	for (size_t i = 0; i < COUNT(lines); i++) {
		struct pen pen = { 1 + (int)i, 0 };
		if (!lines[i].meaning) {
			draw_text(&pen, width, STYLE_HEADING, "%s", lines[i].term);
			continue;
		}
		draw_text(&pen, TERM_WIDTH, STYLE_STRONG, "%s", lines[i].term);
		draw_text(&pen, MAX(width - pen.x, 0), STYLE_PLAIN, "%s", lines[i].meaning);
	}
}
