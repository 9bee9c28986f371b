// SPDX-License-Identifier: MIT
#include "runtime/holder/policy_undo.h"

#include "lib/base/text.h"
#include "runtime/holder/holder.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/policy_lock.h"

/* The pid of the policy that has changed channels of this holder, or 0. */
static pid_t policy;

/* What was undone after a policy died. It is kept until a front has been told. */
static struct {
	pid_t policy;
	unsigned starts, timeslices, failures;
} undone;

static bool is_of_the_policy(void)
{
	pid_t owner = policy_lock_owner(HOLDER_FOLDER_FD);
	return owner > 0 && owner == holder_front_pid();
}

/*
 * Learns whether the policy sent this request. One that has just died has lost its lock, and its
 * request must not pass for a person's, so this fails if the front has gone.
 */
static enum rmt_status learn_author(bool *is_policy, struct rmt_error *err)
{
	*is_policy = is_of_the_policy();
	if (*is_policy)
		policy = holder_front_pid();
	return holder_check_front(err);
}

enum rmt_status holder_schedule(struct rmt_channel *channel, bool run, struct rmt_error *err)
{
	bool is_policy = false, was_started = channel->is_started;
	if (learn_author(&is_policy, err) || rmt_channel_schedule(channel, run, err))
		return err->status;
	channel->was_adjusted = true;
	channel->is_stopped_by_policy =
		is_policy && !run && (was_started || channel->is_stopped_by_policy);
	return RMT_OK;
}

enum rmt_status holder_set_timeslice(struct rmt_channel *channel, uint64_t microseconds,
				     struct rmt_error *err)
{
	bool is_policy = false;
	uint64_t earlier = channel->timeslice_before_policy;
	if (learn_author(&is_policy, err) ||
	    (is_policy && !earlier && channel_get_timeslice(channel, &earlier, err)) ||
	    rmt_channel_set_timeslice(channel, microseconds, err))
		return err->status;
	channel->was_adjusted = true;
	channel->timeslice_before_policy = is_policy && earlier != microseconds ? earlier : 0;
	return RMT_OK;
}

static void count(enum rmt_status status, unsigned *successes)
{
	undone.policy = policy;
	++*(status ? &undone.failures : successes);
}

static void undo(void *object, void *unused)
{
	(void)unused;
	struct rmt_channel *channel = object;
	struct rmt_channel_status status;
	rmt_channel_status(channel, &status);
	bool works = status.state != RMT_CHANNEL_ERROR;
	if (works && channel->timeslice_before_policy)
		count(rmt_channel_set_timeslice(channel, channel->timeslice_before_policy, NULL),
		      &undone.timeslices);
	if (works && channel->is_stopped_by_policy)
		count(rmt_channel_schedule(channel, true, NULL), &undone.starts);
	channel->timeslice_before_policy = 0;
	channel->is_stopped_by_policy = false;
}

bool holder_undo_dead_policy(struct rmt_context *context)
{
	if (policy && policy_lock_owner(HOLDER_FOLDER_FD) != policy) {
		index_visit(&context->channels, undo, NULL);
		policy = 0;
	}
	return policy;
}

void holder_tell_of_dead_policy(const struct gpu *gpu)
{
	char line[256 + VALUE_TEXT_SIZE];
	if (!undone.policy || is_of_the_policy())
		return;
	text_format(
		line, sizeof(line),
		"%s: a policy, process %d, ended with its rules in force, so %u stopped channel%s "
		"started and %u timeslice%s restored",
		gpu_title(gpu).text, undone.policy, undone.starts,
		undone.starts == 1 ? " was" : "s were", undone.timeslices,
		undone.timeslices == 1 ? "" : "s");
	if (undone.failures)
		text_append(line, sizeof(line),
			    "; the driver refused %u more, see rmtool channel list",
			    undone.failures);
	holder_say(line);
	undone = (__typeof__(undone)){ 0 };
}
