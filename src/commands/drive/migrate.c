// SPDX-License-Identifier: MIT
/* The commands that move, suspend and resume a CUDA process. */
#include "features/migrate/migrate.h"
#include "command/invocation.h"
#include "command/table.h"
#include "lib/gpu/selector.h"

static enum rmt_status check_one_gpu(const char *text, struct rmt_error *err)
{
	struct selector selector;
	enum rmt_status status = selector_parse(text, &selector, err);
	return status || selector.count == 1 ? status : fail(err, RMT_ERR_ARGUMENT, "give one GPU");
}

static const struct command_option pid_option = {
	PID_OPTION,
	.required = true,
	.help = "The CUDA process, as rmtool process list shows it",
};

static const struct command_option to_option = {
	.name = "to",
	TAKES_TEXT("GPU"),
	.required = true,
	.check = check_one_gpu,
	.help = "The GPU to move it to: an index, a PCI address or a UUID",
};

static const struct command_option from_option = {
	.name = "from",
	TAKES_TEXT("GPU"),
	.check = check_one_gpu,
	.help = "The GPU to leave, if it uses several",
};

static const struct command_option dry_run_option = {
	.name = "dry-run",
	.help = "Make every check and list the steps, but change nothing",
};

static const struct command_option force_option = {
	.name = "force",
	.help = "Go on with a traced process, or where its own GPU's room cannot be checked",
};

static const struct field migration_fields[] = {
	{ "pid", NULL, "The process", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "state", NULL, "running, locked or suspended, as the command leaves it", FIELD_TEXT,
	  .role = ROLE_GAUGE },
	{ "from", NULL, "The GPUs that it was on", FIELD_LIST },
	{ "to", NULL, "Those that it is on; with --dry-run, those that it would be on",
	  FIELD_LIST },
	{ "memory_bytes", "MEMORY", "Its GPU memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "paused_ns", "PAUSED", "From this command's lock to its unlock", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "steps", NULL, "Those taken; with --dry-run, those that would be", FIELD_LIST },
	{ 0 },
};

static enum rmt_status run(struct invocation *call, struct rmt_error *err)
{
	static const char *const states[] = { "running", "locked", "suspended" };
	const struct migration_request request = {
		.caller = &call->caller,
		.action = call->command == &resserve_migrate_command   ? MIGRATION_MOVE
			  : call->command == &resserve_suspend_command ? MIGRATION_SUSPEND
								       : MIGRATION_RESUME,
		.pid = (int)argument(call, &pid_option).number,
		.from = argument(call, &from_option).text,
		.to = argument(call, &to_option).text,
		.lock_timeout = (int64_t)argument(call, &timeout_option).number,
		.is_dry_run = argument(call, &dry_run_option).given,
		.is_forced = argument(call, &force_option).given,
	};
	struct migration_result result;
	if (migration_run(&request, &result, err))
		return err->status;
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	row_set(rows, row, "pid", request.pid);
	row_set_text(rows, row, "state", states[result.state]);
	row_set_text(rows, row, "from", result.from);
	row_set_text(rows, row, "to", result.to);
	if (result.knows_bytes)
		row_set(rows, row, "memory_bytes", result.bytes);
	if (result.paused)
		row_set(rows, row, "paused_ns", result.paused);
	row_set_text(rows, row, "steps", result.steps);
	return RMT_OK;
}

#define MIGRATION_COMMAND(verb)                           \
	.name = "resserve " verb, .subject = "migration", \
	.fields = FIELD_GROUPS(migration_fields), .run = run

const struct command resserve_migrate_command = {
	MIGRATION_COMMAND("migrate"),
	.summary = "Move a CUDA process to another GPU of the same kind",
	.details =
		"The process stands still while its GPU memory passes through the host's. After "
		"a failure it is put back. After an interruption, run the command again to "
		"finish, or resserve resume to undo. --timeout is how long its GPU work may take "
		"to end.",
	.example = "rmtool resserve migrate --pid=4242 --to=1",
	.options =
		OPTIONS(&pid_option, &to_option, &from_option, &force_option, &dry_run_option,
			&timeout_option, &untested_driver_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
};

const struct command resserve_suspend_command = {
	MIGRATION_COMMAND("suspend"),
	.summary = "Stop a process's CUDA calls, and move its GPU memory to the host's",
	.details = "Its other threads go on. --timeout is how long its GPU work may take to end.",
	.example = "rmtool resserve suspend --pid=4242",
	.options = OPTIONS(&pid_option, &force_option, &dry_run_option, &timeout_option,
			   OUTPUT_OPTIONS, WAITING_OPTIONS),
};

const struct command resserve_resume_command = {
	MIGRATION_COMMAND("resume"),
	.summary = "Let a suspended or half-moved CUDA process run again",
	.details =
		"It needs room on the GPUs that the process was on. If rmtool did not suspend it, "
		"nothing tells which those are, so every GPU must be unused.",
	.example = "rmtool resserve resume --pid=4242",
	.options = OPTIONS(&pid_option, &force_option, &dry_run_option, OUTPUT_OPTIONS,
			   WAITING_OPTIONS),
};
