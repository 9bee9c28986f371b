// SPDX-License-Identifier: MIT
#include "commands/drive/holder_policy.h"

#include "lib/base/text.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/policy_lock.h"
#include "runtime/holder/wire.h"

/* The process whose changes the channels have, or 0. */
static pid_t policy;

/* What was undone, until a command has been told. */
static struct {
	pid_t policy;
	unsigned starts, timeslices, failures;
} undone;

static bool is_of_the_policy(const struct session *session)
{
	pid_t owner = policy_lock_owner(HOLDER_FOLDER_FD);
	return owner > 0 && owner == wire_peer_pid(session->socket);
}

/* A policy that has just died has lost its lock, and its order must not pass for a person's. */
static enum rmt_status learn_author(const struct session *session, bool *is_policy,
				    struct rmt_error *err)
{
	*is_policy = is_of_the_policy(session);
	if (*is_policy)
		policy = wire_peer_pid(session->socket);
	return session_check_asker(session, err);
}

enum rmt_status session_schedule(struct session *session, struct rmt_channel *channel, bool run,
				 struct rmt_error *err)
{
	bool is_policy = false, was_started = channel->is_started;
	enum rmt_status status = learn_author(session, &is_policy, err);
	if (!status)
		status = rmt_channel_schedule(channel, run, err);
	if (!status)
		channel->is_stopped_by_policy =
			is_policy && !run && (was_started || channel->is_stopped_by_policy);
	return status;
}

enum rmt_status session_set_timeslice(struct session *session, struct rmt_channel *channel,
				      uint64_t microseconds, struct rmt_error *err)
{
	bool is_policy = false;
	uint64_t earlier = channel->timeslice_before_policy;
	enum rmt_status status = learn_author(session, &is_policy, err);
	if (!status && is_policy && !earlier)
		status = channel_get_timeslice(channel, &earlier, err);
	if (!status)
		status = rmt_channel_set_timeslice(channel, microseconds, err);
	if (!status)
		channel->timeslice_before_policy =
			is_policy && earlier != microseconds ? earlier : 0;
	return status;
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

void session_tell_of_dead_policy(struct session *session)
{
	char line[256];
	if (!undone.policy || is_of_the_policy(session))
		return;
	text_format(line, sizeof(line),
		    "a policy, process %d, ended with its rules in force, so %u stopped channel%s "
		    "started and %u timeslice%s restored",
		    undone.policy, undone.starts, undone.starts == 1 ? " was" : "s were",
		    undone.timeslices, undone.timeslices == 1 ? "" : "s");
	if (undone.failures)
		text_append(line, sizeof(line),
			    "; the driver refused %u more, see rmtool channel list",
			    undone.failures);
	remark(&session->call, &session->context->gpu, line);
	undone = (__typeof__(undone)){ 0 };
}
