// SPDX-License-Identifier: MIT
/* The terminal. Whatever is drawn is clipped to it, and no text can act as a control sequence. */
#pragma once

#include "lib/base/error.h"

enum style {
	STYLE_PLAIN,
	STYLE_GOOD,
	STYLE_WARNING,
	STYLE_BAD,
	STYLE_PLOT,
	STYLE_STRONG,
	STYLE_HEADING,
};

/* Part of one line. Each call that draws in it takes its width, and a space, off the left. */
struct pen {
	int y, x;
};

enum rmt_status canvas_open(bool only_ascii, struct rmt_error *err);
void canvas_close(void);
/* A frame is drawn between these two. */
void canvas_clear(void);
void canvas_show(void);

/* Draws text in a field of `width` columns. A negative width aligns it to the right. */
__attribute__((format(printf, 4, 5))) void draw_text(struct pen *pen, int width, enum style style,
						     const char *format, ...);
void draw_bar(struct pen *pen, int width, int percent, enum style style);
/* Draws a plot below the pen. `history` has the latest value first; a negative one is a gap. */
void draw_plot(struct pen *pen, int width, int height, const int8_t *history, size_t length);
