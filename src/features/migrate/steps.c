// SPDX-License-Identifier: MIT
/* The steps that change a process, and the way back when one fails. */
#include <signal.h>

#include "features/migrate/migration.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/process.h"

#define SLOWEST_COPY (100 * MIB) /* bytes a second that a checkpoint or restore is allowed */
#define STATE_UNKNOWN (-1)

static int64_t deadline_of(const struct migration *move, enum checkpoint_action action)
{
	int64_t deadline = move->caller->limits.start;
	if (action == CHECKPOINT_LOCK)
		return deadline + move->request->lock_timeout;
	if (action != CHECKPOINT_SAVE && action != CHECKPOINT_RESTORE && action != CHECKPOINT_MOVE)
		return deadline;
	return deadline + (int64_t)(placement_bytes(&move->before) / SLOWEST_COPY) * SECOND;
}

enum rmt_status migration_call(struct migration *move, enum checkpoint_action action,
			       struct rmt_error *err)
{
	struct checkpoint_step step = {
		.action = action,
		.pid = move->pid,
		/* 0 would wait for ever. */
		.lock_timeout_ms =
			(unsigned)MAX(move->request->lock_timeout / MILLISECOND, INT64_C(1)),
	};
	if (move->source) {
		step.from = move->source->address;
		step.to = move->target->address;
	} else {
		step.from = step.to = move->before.shares[0].gpu;
	}
	int state = STATE_UNKNOWN;
	enum rmt_status status =
		checkpoint_call(&move->checkpointer, &step, deadline_of(move, action), &state, err);
	if (action == CHECKPOINT_ASK)
		move->state = status ? STATE_UNKNOWN : state;
	return status;
}

static void note_step(struct migration *move, const char *name)
{
	text_append(move->steps, sizeof(move->steps), "%s%s", *move->steps ? "," : "", name);
}

enum rmt_status migration_blame(const struct migration *move, const char *verb,
				struct rmt_error *err)
{
	return fail(err, err->status, "cannot %s process %d: %.170s", verb, move->pid,
		    err->message);
}

static enum rmt_status take_step(struct migration *move, enum checkpoint_action action,
				 struct rmt_error *err)
{
	static const struct {
		const char *name;
		int outcome;
	} steps[] = {
		[CHECKPOINT_LOCK] = { "lock", CUDA_LOCKED },
		[CHECKPOINT_SAVE] = { "checkpoint", CUDA_CHECKPOINTED },
		[CHECKPOINT_RESTORE] = { "restore", CUDA_LOCKED },
		[CHECKPOINT_MOVE] = { "restore", CUDA_LOCKED },
		[CHECKPOINT_UNLOCK] = { "unlock", CUDA_RUNNING },
	};
	if (action == CHECKPOINT_LOCK)
		move->locked_at = clock_now();
	if (!move->request->is_dry_run && migration_call(move, action, err)) {
		if (action == CHECKPOINT_LOCK && err->code == CUDA_NOT_READY)
			error_set(err, RMT_ERR_FAILED, "its GPU work did not end within --timeout");
		return migration_blame(move, steps[action].name, err);
	}
	if (action == CHECKPOINT_UNLOCK && move->locked_at && !move->request->is_dry_run)
		move->paused = clock_now() - move->locked_at;
	note_step(move, steps[action].name);
	move->state = steps[action].outcome;
	return RMT_OK;
}

/* These signals are blocked while the process stands still. One undoes the move between steps. */
static sigset_t interruptions(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGPIPE };
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT(numbers); i++)
		sigaddset(&signals, numbers[i]);
	return signals;
}

static enum rmt_status heed_signals(struct rmt_error *err)
{
	sigset_t signals = interruptions();
	enum rmt_status status = RMT_OK;
	for (int number; (number = sigtimedwait(&signals, NULL, &(struct timespec){ 0 })) > 0;) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			status = fail(err, RMT_ERR_FAILED, "interrupted");
	}
	return status;
}

static enum rmt_status set_aside(struct migration *move, struct rmt_error *err)
{
	if ((move->state == CUDA_RUNNING && take_step(move, CHECKPOINT_LOCK, err)) ||
	    heed_signals(err) ||
	    (move->state == CUDA_LOCKED && take_step(move, CHECKPOINT_SAVE, err)))
		return err->status;
	return heed_signals(err);
}

/*
 * A restore that runs out of memory can leave the process beyond any later one. So the room is
 * checked at the last moment, when CUDA has started.
 */
static enum rmt_status restore(struct migration *move, struct rmt_error *err)
{
	if (!move->request->is_dry_run &&
	    (migration_call(move, CHECKPOINT_START, err) || migration_survey(move, err) ||
	     migration_check_room(move, err)))
		return migration_blame(move, "restore", err);
	return take_step(move, move->source ? CHECKPOINT_MOVE : CHECKPOINT_RESTORE, err);
}

/* Restores and unlocks the process: on the target, or without a source where it was before. */
static enum rmt_status bring_back(struct migration *move, struct rmt_error *err)
{
	if (move->state == CUDA_CHECKPOINTED && restore(move, err))
		return err->status;
	return move->state == CUDA_LOCKED ? take_step(move, CHECKPOINT_UNLOCK, err) : RMT_OK;
}

/* The target's memory stays reserved until just before the restore, which needs it free. */
static enum rmt_status carry_over(struct migration *move, struct rmt_error *err)
{
	bool reserves = move->source && move->state != CUDA_CHECKPOINTED;
	enum rmt_status status = move->source ? set_aside(move, err) : RMT_OK;
	if (!status && reserves) {
		if (migration_release(move, err))
			return migration_blame(move, "release the memory reserved for", err);
		note_step(move, "release");
	}
	return status ? status : bring_back(move, err);
}

void migration_describe_state(struct migration *move, bool is_in_doubt, struct rmt_error *err)
{
	char words[200], gpus[64];
	const char *state = NULL;
	placement_list(move, &move->now, gpus, sizeof(gpus));
	if (host_has_ended((uint32_t)move->pid))
		text_copy(words, sizeof(words), "it has ended");
	else if (move->state == CUDA_FAILED)
		text_copy(words, sizeof(words), "the driver has lost its GPU state; restart it");
	else if (move->state == CUDA_RUNNING && !is_in_doubt)
		text_format(words, sizeof(words), "it is running%s%s", *gpus ? " on GPU " : "",
			    gpus);
	else if (move->state == CUDA_RUNNING)
		state = "it is running, but the call may yet stop it";
	else if (move->state == CUDA_LOCKED)
		state = "it is locked";
	else if (move->state == CUDA_CHECKPOINTED)
		state = "it is suspended, with its GPU memory in the host's";
	else
		state = move->state == STATE_UNKNOWN ? "the driver will not tell its state"
						     : "the driver is still copying its memory";
	if (state)
		text_format(words, sizeof(words),
			    "%s; resume it with: rmtool resserve resume --pid=%d", state,
			    move->pid);
	else
		move->journal.has_entry = false;
	text_append(err->message, sizeof(err->message), "; %s", words);
}

/* Puts the process back after a failed step, unless that timed out and so may still be at work. */
static enum rmt_status recover(struct migration *move, bool may_undo, struct rmt_error *err)
{
	struct rmt_error trouble;
	const struct gpu *source = move->source;
	bool is_in_doubt = err->status == RMT_ERR_TIMEOUT;
	migration_release(move, &trouble);
	migration_call(move, CHECKPOINT_ASK, &trouble);
	move->source = NULL;
	if (may_undo && !is_in_doubt && bring_back(move, &trouble)) {
		caller_remark(move->caller, NULL, trouble.message);
		is_in_doubt = trouble.status == RMT_ERR_TIMEOUT;
		migration_call(move, CHECKPOINT_ASK, &trouble);
	}
	migration_survey(move, &trouble);
	/* It was only the unlock that failed, and the second try worked. */
	if (source && move->state == CUDA_RUNNING && placement_find(&move->now, move->target)) {
		caller_remark(move->caller, NULL, err->message);
		return RMT_OK;
	}
	migration_describe_state(move, is_in_doubt, err);
	return err->status;
}

enum rmt_status migration_secure_target(struct migration *move, struct rmt_error *err)
{
	struct rmt_error ignored;
	int64_t lifetime = deadline_of(move, CHECKPOINT_LOCK) + deadline_of(move, CHECKPOINT_SAVE);
	if (!migration_reserve(move, lifetime, err)) {
		note_step(move, "reserve");
		return RMT_OK;
	}
	migration_release(move, &ignored);
	migration_blame(move, "reserve memory on the target for", err);
	migration_describe_state(move, false, err);
	return err->status;
}

enum rmt_status migration_perform(struct migration *move, enum migration_goal goal,
				  struct rmt_error *err)
{
	sigset_t signals = interruptions(), earlier;
	struct rmt_error ignored;
	sigprocmask(SIG_BLOCK, &signals, &earlier);
	enum rmt_status status =
		goal == GOAL_SUSPENDED ? set_aside(move, err) : carry_over(move, err);
	if (!move->request->is_dry_run && status)
		status = recover(move, move->source || goal == GOAL_SUSPENDED, err);
	else if (!move->request->is_dry_run && *move->steps)
		migration_survey(move, &ignored);
	heed_signals(&ignored);
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	return status;
}
