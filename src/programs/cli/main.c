// SPDX-License-Identifier: MIT
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/arguments.h"
#include "features/record/log.h"
#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/host/files.h"
#include "programs/cli/help.h"
#include "runtime/worker/wakeup.h"

static void say(const char *line)
{
	char printable[2048];
	text_printable(printable, sizeof(printable), line);
	if (output_await_room(STDERR_FILENO))
		fprintf(stderr, "rmtool: %s\n", printable);
}

static void show_progress(const char *line)
{
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "\r\033[K%s", line);
	else if (*line)
		say(line);
}

static enum rmt_status emit(struct invocation *call, struct rmt_error *err)
{
	static bool has_said_so;
	struct report *report = &call->report;
	if (!report->started) {
		if (!report->out)
			report->out = stdout;
		report->simulated |= host_access(SIMULATOR_MARK) == 0;
		/* The other formats say so themselves. */
		if (report->simulated && !has_said_so &&
		    (report->format == FORMAT_TABLE || report->format == FORMAT_CSV)) {
			say("these values are simulated");
			has_said_so = true;
		}
		if (report->format == FORMAT_TABLE) {
			setlocale(LC_CTYPE, "");
			report->width = terminal_width(report->out);
		}
	}
	enum rmt_status status = report_write(report, &call->rows, err);
	call->is_closed = status && output_is_unread(report->out);
	report->started |= call->is_closed;
	if (report->stream)
		wakeup_when_unread();
	return call->is_closed ? RMT_OK : status;
}

static void do_nothing(int signal)
{
	(void)signal;
}

/* Failed writes then return an error. Unlike ignoring the signals, this does not outlast an exec.
 */
static void survive_failed_writes(void)
{
	const struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGXFSZ, &action, NULL);
}

static enum rmt_status print_about(const struct command_line *request, struct rmt_error *err)
{
	survive_failed_writes();
	if (request->kind == REQUEST_VERSION)
		puts("rmtool " RMTOOL_VERSION);
	else if (request->command && request->command->requests)
		help_describe_requests(stdout, request->command, request->subcommand);
	else if (request->command)
		help_describe_command(stdout, request->command);
	else
		help_list_commands(stdout, request->noun);
	return output_flush(stdout, err);
}

static enum rmt_status run(struct invocation *call, struct rmt_error *err)
{
	if (!call->command->runs_a_program)
		survive_failed_writes();
	log_join();
	return invocation_run(call, err);
}

int main(int count, char **words)
{
	static const struct front front = { emit, say, show_progress };
	static struct invocation call;
	struct command_line request;
	struct rmt_error err;
	/* Linked as nvidia-smi, its own name gives the command. */
	static char smi[] = "smi", overview[] = "overview";
	if (count > 0 && strcmp(basename(*words), "nvidia-smi") == 0)
		*words = smi;
	else if (count == 1)
		*words = overview;
	else if (count > 0)
		words++;
	char **operands = calloc(count + 1, sizeof(*operands));
	enum rmt_status status =
		operands ? arguments_parse(words, operands, &front, &request, &call, &err)
			 : fail_no_memory(&err);
	if (!status)
		status = request.kind == REQUEST_RUN ? run(&call, &err)
						     : print_about(&request, &err);
	if (status) {
		survive_failed_writes();
		say(err.message);
	}
	free(operands);
	if (call.program_status)
		return call.program_status;
	return exit_status_of(status ? status : call.caller.worst);
}
