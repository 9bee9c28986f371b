// SPDX-License-Identifier: MIT
/* rmtool-sim: the program behind `rmtool sim`. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/create/create.h"
#include "sim/machine/faults/faults.h"
#include "sim/run.h"
#include "sim/supervisor/supervisor.h"

static enum rmt_status refuse_word(const char *what, const char *word, const char *nearest,
				   struct rmt_error *err)
{
	char shown[128];
	text_printable(shown, sizeof(shown), word);
	if (nearest)
		return fail(err, RMT_ERR_ARGUMENT, "unknown %s '%s'; did you mean '%s'?", what,
			    shown, nearest);
	return fail(err, RMT_ERR_ARGUMENT, "unknown %s '%s'; see `rmtool sim --help`", what, shown);
}

/* Takes one option, and its value, off the front of `*words`. */
static enum rmt_status parse_run_option(char ***words, struct run_options *options,
					struct rmt_error *err)
{
	const struct {
		const char *name, **value;
	} known[] = {
		{ "--machine", &options->machine },
		{ "--driver", &options->driver },
		{ "--replay", &options->replay },
		{ "--stats", &options->stats },
		{ "--fault", &options->faults[options->fault_count] },
		{ "--admin", NULL },
	};
	char *value = *(*words)++;
	const char *name = strsep(&value, "=");
	struct text_nearest nearest = { .typed = name };
	size_t i = 0;
	for (; i < COUNT(known) && strcmp(name, known[i].name) != 0; i++)
		text_nearest_offer(&nearest, known[i].name);
	if (i == COUNT(known))
		return refuse_word("option", name, nearest.best, err);

	if (!known[i].value) {
		options->admin = true;
		return value ? fail(err, RMT_ERR_ARGUMENT, "%s takes no value", name) : RMT_OK;
	}
	if (!value && **words && !text_starts_with(**words, "--"))
		value = *(*words)++;
	if (!value || !value[0])
		return fail(err, RMT_ERR_ARGUMENT, "%s needs a value", name);
	*known[i].value = value;
	if (options->faults[options->fault_count] && ++options->fault_count > MAX_RUN_FAULTS)
		return fail(err, RMT_ERR_ARGUMENT, "a run starts with at most %d faults",
			    MAX_RUN_FAULTS);
	return RMT_OK;
}

static enum rmt_status run(char **words, int *exit_status, struct rmt_error *err)
{
	struct run_options options = { 0 };
	while (*words && (*words)[0] == '-') {
		if (!strcmp(*words, "--")) {
			words++;
			break;
		}
		enum rmt_status status = parse_run_option(&words, &options, err);
		if (status)
			return status;
	}
	if (!*words)
		return fail(err, RMT_ERR_ARGUMENT,
			    "no command to run; write `rmtool sim run [OPTION...] -- COMMAND`");
	if (options.replay && (options.machine || options.driver || options.fault_count))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--replay cannot go with %s: the recording has its own machine, driver "
			    "and faults",
			    options.machine  ? "--machine"
			    : options.driver ? "--driver"
					     : "--fault");
	options.command = words;
	return run_command(&options, exit_status, err);
}

static bool is_in_a_replay(void)
{
	return access(SIM_REPLAY_FILE, F_OK) == 0;
}

static enum rmt_status fault(char **specs, struct rmt_error *err)
{
	struct sim_machine *machine = NULL;
	if (!*specs)
		return fail(err, RMT_ERR_ARGUMENT,
			    "name a fault such as hang:gpu=1, or clear; see `rmtool sim faults`");
	if (is_in_a_replay())
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "a replay takes no faults; it plays only what was recorded");
	if (sim_machine_attach(NULL, &machine, err) < 0)
		return never_ok(err->status);
	while (*specs && sim_fault_apply(machine, *specs, err) == 0)
		specs++;
	sim_machine_detach(machine);
	return *specs ? never_ok(err->status) : RMT_OK;
}

static enum rmt_status list(struct rmt_error *err)
{
	for (const struct sim_builtin *builtin = sim_builtins; builtin->name; builtin++) {
		struct sim_machine *machine = calloc(1, sizeof(*machine));
		if (!machine)
			return fail_errno(err, ENOMEM, "cannot list the machines");
		machine->numa_node_count = 1;
		builtin->define(machine);
		printf("%s\t%u\t%s\t%s\n", builtin->name, machine->gpu_count,
		       machine->driver_version[0] ? machine->driver_version : SIM_DEFAULT_DRIVER,
		       builtin->summary);
		free(machine);
	}
	return RMT_OK;
}

static enum rmt_status stats(struct rmt_error *err)
{
	struct sim_machine *machine = NULL;
	if (!is_in_a_replay() && sim_machine_attach(NULL, &machine, err) < 0)
		return never_ok(err->status);
	sim_machine_detach(machine);
	FILE *totals = fopen(SIM_STATS_FILE, "re");
	if (!totals)
		return fail_errno(err, errno, "cannot read " SIM_STATS_FILE);
	for (int byte; (byte = getc(totals)) != EOF;)
		putchar(byte);
	(void)fclose(totals);
	return RMT_OK;
}

static enum rmt_status list_faults(void)
{
	for (size_t i = 0; sim_fault_help(i).usage; i++)
		printf("%s\t%s\n", sim_fault_help(i).usage, sim_fault_help(i).summary);
	return RMT_OK;
}

static enum rmt_status dispatch(char **words, int *exit_status, struct rmt_error *err)
{
	static const char *const verbs[] = { "run", "fault", "faults", "list", "stats" };
	const char *verb = *words++;
	if (!verb)
		return fail(err, RMT_ERR_ARGUMENT,
			    "name a command: run, fault, faults, list or stats");
	if (!strcmp(verb, "run"))
		return run(words, exit_status, err);
	if (!strcmp(verb, "fault"))
		return fault(words, err);
	if (!strcmp(verb, "faults"))
		return *words ? refuse_word("argument", *words, NULL, err) : list_faults();
	if (!strcmp(verb, "list"))
		return *words ? refuse_word("argument", *words, NULL, err) : list(err);
	if (!strcmp(verb, "stats"))
		return *words ? refuse_word("argument", *words, NULL, err) : stats(err);

	struct text_nearest nearest = { .typed = verb };
	for (size_t i = 0; i < COUNT(verbs); i++)
		text_nearest_offer(&nearest, verbs[i]);
	return refuse_word("command", verb, nearest.best, err);
}

int main(int argc, char **argv)
{
	struct rmt_error err = { 0 };
	int exit_status = 0;
	enum rmt_status status = dispatch(argv + (argc > 0), &exit_status, &err);
	signal(SIGPIPE, SIG_IGN);
	if (!status)
		status = output_flush(stdout, &err);
	if (!status)
		return exit_status;
	(void)fprintf(stderr, "rmtool: %s\n", err.message);
	return exit_status_of(status);
}
