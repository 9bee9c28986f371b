// SPDX-License-Identifier: MIT
#include "features/migrate/migrate.h"

#include <signal.h>
#include <stdlib.h>

#include "features/migrate/migration.h"
#include "features/profile/table.h"
#include "lib/base/text.h"
#include "lib/host/process.h"

static void fill_result(const struct migration *move, int state, struct migration_result *result)
{
	const struct placement *known = move->before.count ? &move->before : &move->now;
	*result = (struct migration_result){
		.state = state == CUDA_RUNNING	? PROCESS_RUNNING
			 : state == CUDA_LOCKED ? PROCESS_LOCKED
						: PROCESS_SUSPENDED,
		.knows_bytes = known->count,
		.bytes = placement_bytes(known),
		.paused = move->paused,
	};
	placement_list(move, &move->before, result->from, sizeof(result->from));
	placement_list(move, &move->now, result->to, sizeof(result->to));
	text_copy(result->steps, sizeof(result->steps), move->steps);
}

/* Sets `now` to where a dry run would have left the process. */
static void predict(struct migration *move)
{
	const struct share *share = placement_find(&move->before, move->source);
	move->now = move->state == CUDA_CHECKPOINTED ? (struct placement){ 0 } : move->before;
	if (share)
		move->now.shares[share - move->before.shares].gpu = move->target->address;
	caller_remark(move->caller, NULL, "this was a dry run: nothing was changed");
}

static enum rmt_status perform(struct migration *move, enum migration_goal goal,
			       struct rmt_error *err)
{
	enum rmt_status status = migration_perform(move, goal, err);
	if (status)
		return status;
	if (move->request->is_dry_run)
		predict(move);
	else if (move->state == CUDA_RUNNING)
		move->journal.has_entry = false;
	if (move->source && placement_find(&move->now, move->source))
		return fail(err, RMT_ERR_FAILED,
			    "the driver did not move process %d; it is running on GPU %d",
			    move->pid, move->source->index);

	return RMT_OK;
}

static enum rmt_status require_driver(const struct migration *move, struct rmt_error *err)
{
	const char *version = move->targets.inventory.driver_version;
	bool moves = move->request->action == MIGRATION_MOVE;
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
	if (targets_find(move->caller, &move->targets, err) || require_driver(move, err) ||
	    learn_state(move, err))
		return err->status;
	if (move->journal.has_entry)
		migration_release(move, &ignored);
	if (migration_survey(move, err))
		return err->status;
	if (move->state == CUDA_RUNNING && !move->request->is_dry_run)
		move->journal.has_entry = false;
	move->before = move->state == CUDA_CHECKPOINTED ? move->journal.placement : move->now;
	return RMT_OK;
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

/* Only the restore needs CUDA to start in the worker, so that is tried before anything changes. */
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
			caller_remark(
				move->caller, &inventory->gpus[i],
				"it has MIG, under which some drivers cannot checkpoint a process");
}

static enum rmt_status prepare_checkpoint(struct migration *move, struct rmt_error *err)
{
	bool is_traced = false;
	tables_visit(move->pid, note_tracing, &is_traced, NULL);
	if (is_traced && !move->request->is_forced)
		return fail(err, RMT_ERR_FAILED,
			    "process %d is traced, and some drivers cannot restore one that uses "
			    "CUPTI; --force takes that risk",
			    move->pid);
	warn_of_mig(move);
	enum rmt_status status = migration_check_host_memory(move, err);
	return status || move->request->is_dry_run
		       ? status
		       : journal_write(&move->journal, &move->before, err);
}

/* Ends a refusal with the process's state, if an earlier run has left it locked or suspended. */
static enum rmt_status mention_state(struct migration *move, struct rmt_error *err)
{
	if (move->state != CUDA_RUNNING && move->journal.has_entry)
		migration_describe_state(move, false, err);
	return err->status;
}

static enum rmt_status migrate(struct migration *move, struct rmt_error *err)
{
	if (refuse_foreign(move, err) || migration_choose(move, err))
		return mention_state(move, err);
	if (move->source && (migration_check_target(move, err) || rehearse_restore(move, err)))
		return mention_state(move, err);
	if (move->source && move->state != CUDA_CHECKPOINTED) {
		if (prepare_checkpoint(move, err))
			return mention_state(move, err);
		if (migration_secure_target(move, err))
			return err->status;
	}
	return perform(move, GOAL_RUNNING, err);
}

static enum rmt_status suspend(struct migration *move, struct rmt_error *err)
{
	if (move->state != CUDA_CHECKPOINTED &&
	    (refuse_foreign(move, err) || rehearse_restore(move, err) ||
	     prepare_checkpoint(move, err)))
		return mention_state(move, err);
	return perform(move, GOAL_SUSPENDED, err);
}

static enum rmt_status resume(struct migration *move, struct rmt_error *err)
{
	if (move->state != CUDA_CHECKPOINTED || !migration_check_room(move, err))
		return perform(move, GOAL_RUNNING, err);
	text_append(err->message, sizeof(err->message), "; it stays suspended, so make room%s",
		    move->journal.has_entry ? ", or use rmtool resserve migrate" : "");
	return err->status;
}

enum rmt_status migration_run(const struct migration_request *request,
			      struct migration_result *result, struct rmt_error *err)
{
	struct migration move = { .request = request,
				  .caller = request->caller,
				  .pid = request->pid };
	enum rmt_status status = journal_open(&move.journal, (uint32_t)move.pid, err);
	if (!status)
		status = begin(&move, err);
	int first_state = move.state;
	if (!status)
		status = (request->action == MIGRATION_MOVE	 ? migrate
			  : request->action == MIGRATION_SUSPEND ? suspend
								 : resume)(&move, err);
	if (!status)
		fill_result(&move, request->is_dry_run ? first_state : move.state, result);
	worker_call_free(&move.checkpointer);
	journal_close(&move.journal);
	return status;
}
