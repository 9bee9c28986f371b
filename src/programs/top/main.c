// SPDX-License-Identifier: MIT
/* rmtool top: the layout, the keys, and the loop that waits for nothing but them and the clock. */
#include <curses.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "command/arguments.h"
#include "command/table.h"
#include "commands/monitor/top.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/top/canvas.h"
#include "programs/top/panels.h"
#include "runtime/worker/start_up_pages.h"

/* Until the first values are in, and for a moment after, the screen follows them closely. */
#define EAGER_LOOK (100 * MILLISECOND)
/* However long the interval, a GPU that hangs shows within this time after its deadline. */
#define SLOWEST_LOOK (2 * SECOND)

enum {
	/* The title, two headings, the chosen GPU's summary and the keys. */
	FIXED_LINES = 5,
	LEAST_PROCESS_LINES = 3,
	LEAST_PLOT_HEIGHT = 2,
	MOST_PLOT_HEIGHT = 8,
};

struct top {
	struct overview overview;
	size_t chosen;
	struct table_state table;
	int process_lines;
	struct signal_prompt prompt;
	bool shows_help;
};

/* This replaces the full table of commands, which would link them all and their libraries. */
const struct command *const commands[] = { &top_command, NULL };

static volatile sig_atomic_t must_quit;

static void draw_title(const struct overview *overview)
{
	const struct monitor *monitor = &overview->watch.monitor;
	char note[96] = "";
	size_t unknown = 0;
	for (size_t i = 0; i < monitor->gpu_count; i++)
		unknown += !monitor->users.knows[i] &&
			   overview->views[i].gpu.state != RMT_STATE_ASLEEP;
	if (unknown)
		text_format(note, sizeof(note), ", unknown on %zu GPU%s", unknown,
			    unknown == 1 ? "" : "s");
	else if (monitor->users.table.namespace != PID_NAMESPACE_FIRST)
		text_copy(note, sizeof(note), " in this PID namespace");
	char host[128] = "";
	if (overview->host_health.verdict >= VERDICT_WARN)
		text_format(host, sizeof(host), "  host %s: %s",
			    verdict_name(overview->host_health.verdict),
			    overview->host_health.cause);
	draw_text(&(struct pen){ 0, 0 }, COLS, STYLE_STRONG,
		  "rmtool top%s%s  driver %s  %zu process%s%s",
		  overview->is_simulated ? " (simulated)" : "", host,
		  overview->watch.targets.inventory.driver_version, monitor->users.table.count,
		  monitor->users.table.count == 1 ? "" : "es", note);
}

/* GPUs get their lines first, then a few processes, then the plots, then more processes. */
static void draw_panels(struct top *top)
{
	struct overview *overview = &top->overview;
	int spare = LINES - FIXED_LINES;
	int gpu_lines = MAX(1, count_gpu_lines(overview, top->chosen, spare - LEAST_PROCESS_LINES));
	spare -= gpu_lines;
	int plot_height = MAX(LEAST_PLOT_HEIGHT, MIN(spare / 4, MOST_PLOT_HEIGHT));
	if (spare - 1 - plot_height < LEAST_PROCESS_LINES)
		plot_height = 0;
	int plot_lines = plot_height ? plot_height + 1 : 0;
	top->process_lines = MAX(spare - plot_lines, 0);
	draw_gpus(overview, top->chosen, 1, gpu_lines, COLS);
	draw_details(&overview->gpus[top->chosen], 2 + gpu_lines, plot_height, COLS);
	draw_processes(overview, &top->table, 3 + gpu_lines + plot_lines, top->process_lines, COLS);
	if (!signal_prompt_draw(&top->prompt, LINES - 1, COLS) && spare >= 0)
		draw_text(&(struct pen){ LINES - 1, 0 }, COLS, STYLE_PLAIN,
			  "q quit  h help  Left/Right GPU  Up/Down scroll  g p u m t j c sort  k "
			  "signal");
}

static void draw(struct top *top)
{
	canvas_clear();
	draw_title(&top->overview);
	if (top->shows_help)
		draw_help(COLS);
	else
		draw_panels(top);
	canvas_show();
}

static void obey(struct top *top, int key)
{
	const struct monitor *monitor = &top->overview.watch.monitor;
	size_t count = monitor->gpu_count;
	if (key == KEY_RESIZE)
		return;
	*top->prompt.outcome = '\0';
	if (top->prompt.is_open)
		signal_prompt_obey(&top->prompt, &monitor->users.table, key);
	else if (top->shows_help)
		top->shows_help = false;
	else if (key == 'q' || key == 'Q' || key == KEY_F(10))
		must_quit = true;
	else if (key == 'h' || key == '?' || key == KEY_F(1))
		top->shows_help = true;
	else if (key == 'k' || key == KEY_F(9))
		signal_prompt_open(&top->prompt, &monitor->users.table, top->table.first);
	else if (key == KEY_RIGHT || key == '\t')
		top->chosen = (top->chosen + 1) % count;
	else if (key == KEY_LEFT || key == KEY_BTAB)
		top->chosen = (top->chosen + count - 1) % count;
	else if (key == KEY_DOWN || key == KEY_UP)
		top->table.first += key == KEY_DOWN ? 1 : -1;
	else if (key == KEY_NPAGE || key == KEY_PPAGE)
		top->table.first += key == KEY_NPAGE ? top->process_lines : -top->process_lines;
	else if (key == KEY_HOME || key == KEY_END)
		top->table.first = key == KEY_HOME ? 0 : (long)monitor->users.table.count;
	else if (key == 'r')
		top->table.is_reversed = !top->table.is_reversed;
	else if (key == '\f')
		clearok(curscr, TRUE);
	else
		table_sort_by(&top->table, key);
}

/* Returns early for a key or a signal. Signals come only here, so that none is missed. */
static void await_key(int64_t until, const sigset_t *all_allowed)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct timespec time = clock_timespec(until - clock_now());
	if (ppoll(&input, 1, &time, all_allowed) > 0 && (input.revents & ~POLLIN))
		must_quit = true;
}

static void run(struct top *top, const sigset_t *all_allowed)
{
	struct monitor *monitor = &top->overview.watch.monitor;
	const struct reading_store *store = monitor->store;
	int64_t tick = 0;
	bool has_settled = false;
	monitor_set_interval(monitor, store->settings.interval);
	while (!must_quit) {
		int64_t now = clock_now();
		bool is_tick = now >= tick;
		if (is_tick)
			tick = reading_store_next_turn(store, now, 0);
		overview_update(&top->overview, is_tick);
		draw(top);
		bool is_settling = now < store->first_tick + SECOND ||
				   reading_store_unsettled_until(store, now);
		if (!is_settling && !has_settled)
			release_start_up_pages();
		has_settled |= !is_settling;
		int64_t until = MIN(tick, now + (is_settling ? EAGER_LOOK : SLOWEST_LOOK));
		await_key(until, all_allowed);
		if (clock_now() - until > RESUME_GRACE)
			await_key(clock_now() + RESUME_GRACE, all_allowed);
		for (int key; (key = getch()) != ERR;)
			obey(top, key);
	}
}

static void ask_to_quit(int signal)
{
	(void)signal;
	must_quit = true;
}

static const int quitting_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

/* Runs in each new worker, which must not keep ncurses's signal handlers. */
static void forget_terminal(void)
{
	signal(SIGTSTP, SIG_DFL);
	signal(SIGWINCH, SIG_DFL);
}

static enum rmt_status show(struct top *top, struct invocation *call, struct rmt_error *err)
{
	const struct sigaction action = { .sa_handler = ask_to_quit };
	sigset_t held;
	sigset_t all_allowed;
	enum rmt_status status = overview_open(&top->overview, call, err);
	if (status || !top->overview.watch.targets.driver_answers)
		return status;
	sigemptyset(&held);
	sigaddset(&held, SIGWINCH);
	sigaddset(&held, SIGCHLD);
	for (size_t i = 0; i < COUNT(quitting_signals); i++) {
		sigaddset(&held, quitting_signals[i]);
		sigaction(quitting_signals[i], &action, NULL);
	}
	sigprocmask(SIG_BLOCK, &held, &all_allowed);
	pthread_atfork(NULL, NULL, forget_terminal);
	status = canvas_open(argument(call, &ascii_option).given, err);
	if (!status)
		run(top, &all_allowed);
	canvas_close();
	sigprocmask(SIG_SETMASK, &all_allowed, NULL);
	for (size_t i = 0; !status && i < top->overview.watch.monitor.gpu_count; i++) {
		const struct view *view = &top->overview.views[i];
		if (view->error.status && view->gpu.state != RMT_STATE_OK)
			complain(call, &view->gpu, &view->error);
	}
	return status;
}

static void say(const char *line)
{
	char printable[2048];
	text_printable(printable, sizeof(printable), line);
	fprintf(stderr, "rmtool: %s\n", printable);
}

int main(int count, char **words)
{
	static const struct front front = { .say = say };
	static struct invocation call;
	static struct top top;
	struct command_line request;
	struct rmt_error err;
	char **operands = calloc(count + 1, sizeof(*operands));
	enum rmt_status status = operands ? arguments_parse(words + (count > 0), operands, &front,
							    &request, &call, &err)
					  : fail_no_memory(&err);
	if (!status && request.kind != REQUEST_RUN)
		status = fail(&err, RMT_ERR_ARGUMENT, "run this program as: rmtool top");
	top.table.prompt = &top.prompt;
	table_sort_by(&top.table, 'g');
	if (!status)
		status = show(&top, &call, &err);
	if (status)
		say(err.message);
	monitor_close(&top.overview.watch.monitor);
	free(operands);
	return exit_status_of(status ? status : call.caller.worst);
}
