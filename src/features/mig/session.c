// SPDX-License-Identifier: MIT
#include "features/mig/session.h"

#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

#define BUSY_PAUSE (200 * MILLISECOND)

enum {
	BUSY_TRIES = 6
};

_Static_assert(sizeof(struct mig_layout) <= NVML_STEP_DATA_SIZE, "a step returns a layout");

const struct gpu *mig_session_gpu(const struct mig_session *session, size_t position)
{
	return &session->targets.inventory.gpus[position];
}

enum rmt_status mig_blame(const struct mig_session *session, size_t position, struct rmt_error *err)
{
	const struct rmt_error cause = *err;
	return fail_with_code(err, never_ok(cause.status), cause.code, "%s: %s",
			      gpu_title(mig_session_gpu(session, position)).text, cause.message);
}

/* The layout stays as it was unless the reading succeeds. */
static enum rmt_status read_layout(struct mig_session *session, size_t position,
				   bool needs_instances, struct rmt_error *err)
{
	struct mig_layout layout = { 0 };
	if (nvml_session_run(&session->nvml, position, mig_layout_read, &layout, sizeof(layout),
			     session->caller->limits, err))
		return err->status;
	if (needs_instances && layout.denial.status) {
		*err = layout.denial;
		return err->status;
	}
	session->layouts[position] = layout;
	session->readable |= BIT(position);
	session->enabled |= layout.mode.is_on ? BIT(position) : 0;
	return RMT_OK;
}

static enum rmt_status find_gpus(struct mig_session *session, enum mig_purpose purpose,
				 bool is_dry_run, struct rmt_error *err)
{
	struct caller *caller = session->caller;
	if (purpose == MIG_TO_READ)
		return targets_find(caller, &session->targets, err);
	if (change_find_gpus(caller, &session->targets, err))
		return err->status;
	if (mig_has_config_capability())
		return RMT_OK;
	return change_check_privilege(caller, "changing MIG instances with no access to mig/config",
				      is_dry_run, err);
}

/* Returns the chosen GPUs that answer. Their errors are those of the listing of processes. */
static uint32_t find_sound_gpus(struct mig_session *session)
{
	uint32_t sound = 0;
	FOR_EACH_BIT(position, session->targets.chosen) {
		const struct gpu *gpu = mig_session_gpu(session, position);
		struct rmt_error *error = &session->targets.errors[position];
		if (gpu->state == RMT_STATE_ASLEEP && !session->caller->wakes)
			error_set(error, RMT_ERR_BUSY, "it is asleep; --wake wakes it");
		else if (gpu->index >= 0 && !gpu->is_unreachable &&
			 !status_is_sickness(error->status))
			*error = (struct rmt_error){ 0 };
		else if (!error->status)
			error_set(error, RMT_ERR_NO_PERMISSION, "it cannot be opened here");
		sound |= error->status ? 0 : BIT(position);
	}
	return sound;
}

static enum rmt_status read_layouts(struct mig_session *session, bool is_change,
				    struct rmt_error *err)
{
	struct targets *targets = &session->targets;
	uint32_t sound = find_sound_gpus(session);
	FOR_EACH_BIT(position, targets->chosen & ~sound) {
		const struct gpu *gpu = mig_session_gpu(session, position);
		*err = targets->errors[position];
		if (is_change)
			return mig_blame(session, position, err);
		if (gpu->state == RMT_STATE_ASLEEP)
			remark_asleep(session->caller, gpu);
		else
			caller_complain(session->caller, gpu, err);
	}
	if (sound && nvml_session_open(&session->nvml, session->caller, targets, err)) {
		if (is_change)
			return err->status;
		caller_complain(session->caller, NULL, err);
		return RMT_OK;
	}
	FOR_EACH_BIT(position, sound) {
		if (read_layout(session, position, is_change, err) == RMT_OK)
			continue;
		if (is_change)
			return mig_blame(session, position, err);
		caller_complain(session->caller, mig_session_gpu(session, position), err);
	}
	return RMT_OK;
}

enum rmt_status mig_session_open(struct caller *caller, enum mig_purpose purpose, bool is_dry_run,
				 struct mig_session **out, struct rmt_error *err)
{
	struct mig_session *session = calloc(1, sizeof(*session));
	if (!session)
		return fail_no_memory(err);
	session->caller = caller;
	struct targets *targets = &session->targets;
	/* Even an empty listing asks each GPU in a worker, and so finds one that would hang NVML.
	 */
	unsigned wanted = purpose == MIG_TO_DESTROY ? LIST_PROCESSES | LIST_NAMES : 0;
	if (find_gpus(session, purpose, is_dry_run, err) ||
	    targets_identify(caller, targets, targets->chosen, err) ||
	    process_list_take(caller, targets, wanted, &session->processes, err) ||
	    read_layouts(session, purpose != MIG_TO_READ, err)) {
		mig_session_close(session);
		return never_ok(err->status);
	}
	*out = session;
	return RMT_OK;
}

void mig_session_close(struct mig_session *session)
{
	if (!session)
		return;
	nvml_session_close(&session->nvml, session->caller);
	process_list_free(session->processes);
	free(session);
}

enum rmt_status mig_require_mode(const struct mig_session *session, size_t position,
				 struct rmt_error *err)
{
	const struct mig_mode *mode = &session->layouts[position].mode;
	int index = mig_session_gpu(session, position)->index;
	if (mode->is_on)
		return RMT_OK;
	if (!mode->is_supported)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "it has no MIG");
	if (mode->will_be_on)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "MIG is pending until a reset; rmtool gpu reset -d %d turns it on",
			    index);
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "MIG is off; rmtool gpu set -d %d --mig=on turns it on", index);
}

static bool is_in_the_way(const struct gpu_user *user, const struct mig_step *step)
{
	if (step->parent == NO_MIG_INSTANCE)
		return user->gpu_instance == step->instance.id;
	return user->gpu_instance == step->parent && user->compute_instance == step->instance.id;
}

enum rmt_status mig_require_unused(const struct mig_session *session, size_t position,
				   const struct mig_step *step, struct rmt_error *err)
{
	enum {
		MOST_NAMED = 4
	};
	const struct gpu_process_list *list = &session->processes->gpus[position];
	char users[200] = "";
	size_t count = 0;
	for (const struct task *task = list->tasks; task < list->tasks + list->count; task++) {
		if (!is_in_the_way(&task->user, step) || count++ >= MOST_NAMED)
			continue;
		text_append(users, sizeof(users), "%spid %u", *users ? ", " : "", task->user.pid);
		if (process_is_named(task->process))
			text_append(users, sizeof(users), " (%s)", task->process->name);
	}
	if (count > MOST_NAMED)
		text_append(users, sizeof(users), " and %zu more", count - MOST_NAMED);
	if (!count)
		return RMT_OK;
	return fail_with_code(err, RMT_ERR_BUSY, NVML_IN_USE, "%s is in use by %s",
			      mig_step_title(step).text, users);
}

static size_t count_siblings(const struct mig_layout *layout, const struct mig_step *step)
{
	const struct mig_level *level = mig_level_within(layout, step->parent);
	return level ? level->count : 0;
}

/* A monitor that is reading a device holds it for that moment, and the driver calls that a use. */
static enum rmt_status run_step(struct mig_session *session, size_t position, struct mig_step *step,
				struct rmt_error *err)
{
	for (int tries = 1;; tries++) {
		enum rmt_status status =
			nvml_session_run(&session->nvml, position, mig_step_run, step,
					 sizeof(*step), change_time_limits(session->caller), err);
		if (status != RMT_ERR_BUSY || step->creates || tries == BUSY_TRIES)
			return status;
		clock_sleep_until(clock_now() + BUSY_PAUSE);
	}
}

enum change_result mig_session_take(struct mig_session *session, size_t position,
				    struct mig_step *step, struct rmt_error *err)
{
	const struct mig_layout *layout = &session->layouts[position];
	size_t count_before = count_siblings(layout, step);
	struct rmt_error unread;
	enum rmt_status status = run_step(session, position, step, err);
	bool is_read = read_layout(session, position, true, &unread) == RMT_OK;
	/* A call that hung or failed may have had its effect all the same. */
	if (status)
		return is_read && count_siblings(layout, step) == count_before ? CHANGE_FAILED
									       : CHANGE_UNKNOWN;
	const char *verb = step->creates ? "created" : "destroyed";
	if (!is_read) {
		fail_with_code(err, unread.status, unread.code,
			       "%s was %s, but that could not be read back: %s",
			       mig_step_title(step).text, verb, unread.message);
		return CHANGE_ACCEPTED;
	}
	bool exists = mig_instance_by_id(mig_level_within(layout, step->parent), step->instance.id);
	if (exists == step->creates)
		return CHANGE_DONE;
	error_set(err, RMT_ERR_FAILED, "the driver says that it %s %s, but %s lists it", verb,
		  mig_step_title(step).text, exists ? "still" : "never");
	return CHANGE_FAILED;
}
