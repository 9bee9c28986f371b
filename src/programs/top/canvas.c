// SPDX-License-Identifier: MIT
#include "programs/top/canvas.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	EIGHTHS = 8,
	MAX_TEXT = 1024,
};

static SCREEN *screen;
static bool has_unicode, has_colour;

enum rmt_status canvas_open(bool only_ascii, struct rmt_error *err)
{
	static const short colours[] = {
		[STYLE_GOOD] = COLOR_GREEN,
		[STYLE_WARNING] = COLOR_YELLOW,
		[STYLE_BAD] = COLOR_RED,
		[STYLE_PLOT] = COLOR_CYAN,
	};
	const char *name = getenv("TERM");
	const char *no_colour = getenv("NO_COLOR");
	setlocale(LC_CTYPE, "");
	has_unicode = !only_ascii && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	/* With these set, ncurses would keep their size when the window changes. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		canvas_close();
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "cannot draw on the terminal '%.60s'; set TERM, such as to xterm",
			    name ? name : "");
	}
	has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		     use_default_colors() == OK;
	for (size_t style = STYLE_GOOD; has_colour && style < COUNT(colours); style++)
		init_pair((short)style, colours[style], -1);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(25);
	/*
	 * We draw straight on ncurses's virtual screen, and use stdscr only for keys. That saves a
	 * third copy of every cell.
	 */
	wresize(stdscr, 1, 1);
	untouchwin(stdscr);
	malloc_trim(0);
	return RMT_OK;
}

void canvas_close(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(screen);
	screen = NULL;
}

void canvas_clear(void)
{
	werase(newscr);
}

void canvas_show(void)
{
	doupdate();
}

static void use_style(enum style style)
{
	attr_t attributes = style == STYLE_HEADING ? A_REVERSE : A_NORMAL;
	if (style == STYLE_STRONG || style == STYLE_BAD)
		attributes = A_BOLD;
	wattr_set(newscr, attributes, (short)(has_colour && style <= STYLE_PLOT ? style : 0), NULL);
}

static void put(int y, int x, wchar_t character)
{
	if (y < LINES && x >= 0 && x + MAX(wcwidth(character), 1) <= COLS)
		mvwaddnwstr(newscr, y, x, &character, 1);
}

/* Keeps what fits in `room` columns, and returns how many it takes. */
static int widen(const char *text, int room, wchar_t out[MAX_TEXT])
{
	int columns = 0;
	size_t count = 0;
	while (*text && count < MAX_TEXT - 1) {
		size_t length = text_utf8_length(text);
		wchar_t character = (unsigned char)*text;
		if (length != 1 && (!has_unicode || mbtowc(&character, text, length) < 1 ||
				    wcwidth(character) < 1))
			character = L'?';
		if (columns + wcwidth(character) > room)
			break;
		columns += wcwidth(character);
		out[count++] = character;
		text += MAX(length, 1);
	}
	out[count] = L'\0';
	return columns;
}

void draw_text(struct pen *pen, int width, enum style style, const char *format, ...)
{
	char text[MAX_TEXT];
	char printable[MAX_TEXT];
	wchar_t characters[MAX_TEXT];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_printable(printable, sizeof(printable), text);
	int room = abs(width);
	int columns = widen(printable, room, characters);
	int x = pen->x + (width < 0 ? room - columns : 0);
	use_style(style);
	for (int i = 0; style == STYLE_HEADING && i <= room; i++)
		put(pen->y, pen->x + i, L' ');
	for (const wchar_t *character = characters; *character; character++) {
		put(pen->y, x, *character);
		x += wcwidth(*character);
	}
	pen->x += room + 1;
}

/* Of `cells` in a row, how many eighths of one are filled. A value above 0 always shows. */
static int eighths_in(int cell, int cells, int percent)
{
	int eighths = (percent * cells * EIGHTHS + 99) / 100 - cell * EIGHTHS;
	return MAX(0, MIN(eighths, EIGHTHS));
}

void draw_bar(struct pen *pen, int width, int percent, enum style style)
{
	const wchar_t *shapes = has_unicode ? L"·▏▎▍▌▋▊▉█" : L".||||||||";
	for (int i = 0; percent >= 0 && i < width; i++) {
		int eighths = eighths_in(i, width, percent);
		use_style(eighths ? style : STYLE_PLAIN);
		put(pen->y, pen->x + i, shapes[eighths]);
	}
	pen->x += width + 1;
}

void draw_plot(struct pen *pen, int width, int height, const int8_t *history, size_t length)
{
	const wchar_t *shapes = has_unicode ? L" ▁▂▃▄▅▆▇█" : L" _.-=+*##";
	use_style(STYLE_PLOT);
	for (int age = 0; age < MIN(width, (int)length); age++) {
		/* An idle GPU keeps a base line, so that only a gap is blank. */
		for (int level = 0; history[age] >= 0 && level < height; level++)
			put(pen->y + height - 1 - level, pen->x + width - 1 - age,
			    shapes[MAX(eighths_in(level, height, history[age]), !level)]);
	}
	pen->x += width + 1;
}
