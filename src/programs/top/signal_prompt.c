// SPDX-License-Identifier: MIT
#include "programs/top/signal_prompt.h"

#include <curses.h>
#include <signal.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/top/canvas.h"

static const struct {
	int number;
	char name[sizeof("SIGTERM")];
} signals[] = { { SIGTERM, "SIGTERM" }, { SIGKILL, "SIGKILL" }, { SIGINT, "SIGINT" } };

static void ask_about(struct signal_prompt *prompt, const struct process_table *table, long row)
{
	if (row < 0 || row >= (long)table->count)
		return;
	const struct task *task = &table->tasks[row];
	prompt->is_open = true;
	prompt->is_shown = false;
	prompt->gpu = task->gpu;
	memcpy(&prompt->process, task->process, sizeof(prompt->process));
	prompt->process.pid = task->user.pid;
}

void signal_prompt_open(struct signal_prompt *prompt, const struct process_table *table, long row)
{
	prompt->signal = 0;
	ask_about(prompt, table, row);
	/* Text that was pasted or typed ahead must not answer a question that nobody has seen. */
	flushinp();
}

long signal_prompt_row(const struct signal_prompt *prompt, const struct process_table *table)
{
	for (size_t i = 0; prompt->is_open && i < table->count; i++)
		if (table->tasks[i].gpu == prompt->gpu &&
		    table->tasks[i].user.pid == prompt->process.pid)
			return (long)i;
	return -1;
}

static void send_signal(struct signal_prompt *prompt)
{
	const char *name = signals[prompt->signal].name;
	struct rmt_error err;
	if (host_process_signal(&prompt->process, signals[prompt->signal].number, &err))
		text_format(prompt->outcome, sizeof(prompt->outcome), "Cannot send %s to %u: %s",
			    name, prompt->process.pid, err.message);
	else
		text_format(prompt->outcome, sizeof(prompt->outcome), "Sent %s to %u", name,
			    prompt->process.pid);
}

void signal_prompt_obey(struct signal_prompt *prompt, const struct process_table *table, int key)
{
	long row = signal_prompt_row(prompt, table);
	if (key == KEY_DOWN || key == KEY_UP) {
		ask_about(prompt, table, key == KEY_DOWN ? row + 1 : MAX(row - 1, 0));
	} else if (key == '\t') {
		prompt->signal = (prompt->signal + 1) % COUNT(signals);
		prompt->is_shown = false;
	} else if (key != 'y' && key != 'Y') {
		prompt->is_open = false;
	} else if (prompt->is_shown) {
		send_signal(prompt);
		prompt->is_open = false;
	}
}

bool signal_prompt_draw(struct signal_prompt *prompt, int y, int width)
{
	const struct host_process *process = &prompt->process;
	struct pen pen = { y, 0 };
	prompt->is_shown = true;
	if (prompt->is_open)
		draw_text(&pen, width, STYLE_BAD,
			  "Send %s to %u (%s)? y/n  Up/Down process  Tab signal",
			  signals[prompt->signal].name, process->pid,
			  process_is_named(process) ? process->name : "unknown");
	else if (*prompt->outcome)
		draw_text(&pen, width, STYLE_STRONG, "%s", prompt->outcome);
	return prompt->is_open || *prompt->outcome;
}
