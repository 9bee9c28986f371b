// SPDX-License-Identifier: MIT
/* Moving, suspending and resuming a CUDA process, from whatever state the driver has it in. */
#include <signal.h>
#include <stdlib.h>

#include "command/table.h"
#include "commands/drive/migrate.h"
#include "features/profile/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/host/process.h"

static enum rmt_status check_one_gpu(const char *text, struct rmt_error *err)
{
	struct selector selector;
	enum rmt_status status = selector_parse(text, &selector, err);
	return status || selector.count == 1 ? status : fail(err, RMT_ERR_ARGUMENT, "give one GPU");
}

static const struct command_option pid_option = {
	.name = "pid",
	.type = OPTION_INTEGER,
	.least = 1,
	.most = INT32_MAX,
	.required = true,
	.help = "The CUDA process, as rmtool process list shows it",
};

static const struct command_option to_option = {
	.name = "to",
	.type = OPTION_TEXT,
	.value_name = "GPU",
	.required = true,
	.check = check_one_gpu,
	.help = "The GPU to move it to: an index, a PCI address or a UUID",
};

static const struct command_option from_option = {
	.name = "from",
	.type = OPTION_TEXT,
	.value_name = "GPU",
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

static void add_row(struct migration *move, int state)
{
	const char *name = state == CUDA_RUNNING  ? "running"
			   : state == CUDA_LOCKED ? "locked"
						  : "suspended";
	struct rows *rows = &move->call->rows;
	struct row *row = rows_add(rows);
	const struct placement *known = move->before.count ? &move->before : &move->now;
	char gpus[128];
	row_set(rows, row, "pid", move->pid);
	row_set_text(rows, row, "state", name);
	placement_list(move, &move->before, gpus, sizeof(gpus));
	row_set_text(rows, row, "from", gpus);
	placement_list(move, &move->now, gpus, sizeof(gpus));
	row_set_text(rows, row, "to", gpus);
	if (known->count)
		row_set(rows, row, "memory_bytes", placement_bytes(known));
	if (move->paused)
		row_set(rows, row, "paused_ns", move->paused);
	row_set_text(rows, row, "steps", move->steps);
}

static void predict(struct migration *move)
{
	const struct share *share = placement_find(&move->before, move->source);
	move->now = move->state == CUDA_CHECKPOINTED ? (struct placement){ 0 } : move->before;
	if (share)
		move->now.shares[share - move->before.shares].gpu = move->target->address;
	remark(move->call, NULL, "this was a dry run: nothing was changed");
}

static enum rmt_status perform(struct migration *move, enum migration_goal goal,
			       struct rmt_error *err)
{
	int first_state = move->state;
	enum rmt_status status = migration_perform(move, goal, err);
	if (status)
		return status;
	if (move->is_rehearsal)
		predict(move);
	else if (move->state == CUDA_RUNNING)
		move->journal.has_entry = false;
	if (move->source && placement_find(&move->now, move->source))
		return fail(err, RMT_ERR_FAILED,
			    "the driver did not move process %d; it is running on GPU %d",
			    move->pid, move->source->index);
	add_row(move, move->is_rehearsal ? first_state : move->state);
	return RMT_OK;
}

static enum rmt_status require_driver(const struct migration *move, struct rmt_error *err)
{
	const char *version = move->targets.inventory.driver_version;
	bool moves = argument(move->call, &to_option).given;
	unsigned needed = moves ? CUDA_FIRST_REMAP_BRANCH : CUDA_FIRST_CHECKPOINT_BRANCH;
	if (strtoul(version, NULL, 10) >= needed || !*version)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED, "%s a process needs driver %u or newer, not %s",
		    moves ? "moving" : "suspending or resuming", needed, version);
}

static enum rmt_status learn_state(struct migration *move, struct rmt_error *err)
{
	if (migration_call(move, CHECKPOINT_ASK, err)) {
		if (err->code == CUDA_SYSTEM_REFUSED && geteuid())
			text_append(err->message, sizeof(err->message), "; try as root");
		if (err->code != CUDA_NOT_STARTED && err->code != CUDA_BAD_VALUE)
			return migration_blame(move, "learn the state of", err);
		return fail(err, RMT_ERR_NOT_FOUND,
			    "process %d does not use CUDA; see rmtool process list", move->pid);
	}
	if (move->state == CUDA_FAILED)
		return fail(err, RMT_ERR_FAILED,
			    "the driver has lost the GPU state of process %d; restart it",
			    move->pid);
	if (move->state < CUDA_RUNNING || move->state > CUDA_FAILED)
		return fail(err, RMT_ERR_BUSY,
			    "the driver is still copying the memory of process %d; try again later",
			    move->pid);
	return RMT_OK;
}

static enum rmt_status begin(struct migration *move, struct rmt_error *err)
{
	struct rmt_error ignored;
	if (host_has_ended((uint32_t)move->pid)) {
		move->journal.has_entry = false;
		return fail(err, RMT_ERR_NOT_FOUND, "there is no process %d", move->pid);
	}
	if (kill(move->pid, 0) != 0)
		return fail(err, RMT_ERR_NO_PERMISSION,
			    "process %d is another user's; run this as that user, or as root",
			    move->pid);
	/* The driver's thread in it would answer only later, and then act on a stale order. */
	if (host_is_stopped((uint32_t)move->pid))
		return fail(err, RMT_ERR_FAILED,
			    "process %d is stopped, and so cannot answer the driver; continue it "
			    "with: kill -CONT %d",
			    move->pid, move->pid);
	enum rmt_status status = targets_find(&move->call->caller, &move->targets, err);
	if (!status)
		status = require_driver(move, err);
	if (!status)
		status = learn_state(move, err);
	if (!status && move->journal.has_entry)
		migration_release(move, &ignored);
	if (!status)
		status = migration_survey(move, err);
	if (!status && move->state == CUDA_RUNNING && !move->is_rehearsal)
		move->journal.has_entry = false;
	move->before = move->state == CUDA_CHECKPOINTED ? move->journal.placement : move->now;
	return status;
}

static enum rmt_status refuse_foreign(const struct migration *move, struct rmt_error *err)
{
	if (move->state == CUDA_RUNNING || move->journal.has_entry)
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED,
		    "another tool or user has %s process %d; resume it first with: rmtool resserve "
		    "resume --pid=%d",
		    move->state == CUDA_LOCKED ? "locked" : "suspended", move->pid, move->pid);
}

/* The restore needs CUDA to start here, which the steps before it do not. */
static enum rmt_status rehearse_restore(struct migration *move, struct rmt_error *err)
{
	return move->before.count && migration_call(move, CHECKPOINT_REHEARSE, err)
		       ? migration_blame(move, "prepare the restore of", err)
		       : RMT_OK;
}

static void note_tracing(const struct table *table, void *is_traced)
{
	*(bool *)is_traced |= !table->trouble.status;
}

static void warn_of_mig(const struct migration *move)
{
	const struct inventory *inventory = &move->targets.inventory;
	for (size_t i = 0; i < inventory->count; i++)
		if (move->sightings[i].has_mig &&
		    placement_find(&move->before, &inventory->gpus[i]))
			remark(move->call, &inventory->gpus[i],
			       "it has MIG, under which some drivers cannot checkpoint a process");
}

static enum rmt_status prepare_checkpoint(struct migration *move, struct rmt_error *err)
{
	bool is_traced = false;
	tables_visit(move->pid, note_tracing, &is_traced, NULL);
	if (is_traced && !move->is_forced)
		return fail(err, RMT_ERR_FAILED,
			    "process %d is traced, and some drivers cannot restore one that uses "
			    "CUPTI; --force takes that risk",
			    move->pid);
	warn_of_mig(move);
	enum rmt_status status = migration_check_host_memory(move, err);
	return status || move->is_rehearsal ? status
					    : journal_write(&move->journal, &move->before, err);
}

/* For a refusal that leaves the process as an earlier run did. */
static enum rmt_status mention_state(struct migration *move, struct rmt_error *err)
{
	if (move->state != CUDA_RUNNING && move->journal.has_entry)
		migration_describe_state(move, false, err);
	return err->status;
}

static enum rmt_status migrate(struct migration *move, struct rmt_error *err)
{
	enum rmt_status status = refuse_foreign(move, err);
	if (!status)
		status = migration_choose(move, argument(move->call, &from_option).text,
					  argument(move->call, &to_option).text, err);
	if (!status && move->source)
		status = migration_check_target(move, err);
	if (!status && move->source)
		status = rehearse_restore(move, err);
	bool saves = move->source && move->state != CUDA_CHECKPOINTED;
	if (!status && saves)
		status = prepare_checkpoint(move, err);
	if (status)
		return mention_state(move, err);
	if (saves)
		status = migration_secure_target(move, err);
	return status ? status : perform(move, GOAL_RUNNING, err);
}

static enum rmt_status suspend(struct migration *move, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	if (move->state != CUDA_CHECKPOINTED) {
		status = refuse_foreign(move, err);
		if (!status)
			status = rehearse_restore(move, err);
		if (!status)
			status = prepare_checkpoint(move, err);
	}
	return status ? mention_state(move, err) : perform(move, GOAL_SUSPENDED, err);
}

static enum rmt_status resume(struct migration *move, struct rmt_error *err)
{
	if (move->state != CUDA_CHECKPOINTED || !migration_check_room(move, err))
		return perform(move, GOAL_RUNNING, err);
	text_append(err->message, sizeof(err->message), "; it stays suspended, so make room%s",
		    move->journal.has_entry ? ", or use rmtool resserve migrate" : "");
	return err->status;
}

static enum rmt_status run(struct invocation *call, struct rmt_error *err)
{
	struct migration move = { .call = call,
				  .pid = (int)argument(call, &pid_option).number,
				  .is_rehearsal = argument(call, &dry_run_option).given,
				  .is_forced = argument(call, &force_option).given };
	enum rmt_status status = journal_open(&move.journal, (uint32_t)move.pid, err);
	if (!status)
		status = begin(&move, err);
	if (!status)
		status = (call->command == &resserve_migrate_command   ? migrate
			  : call->command == &resserve_suspend_command ? suspend
								       : resume)(&move, err);
	worker_call_free(&move.checkpointer);
	journal_close(&move.journal);
	return status;
}

#define MIGRATION_COMMAND(name)                                     \
	.noun = "resserve", .verb = (name), .subject = "migration", \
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
