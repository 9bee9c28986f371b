// SPDX-License-Identifier: MIT
/* Runs a plan, all or none. */
#include <string.h>

#include "features/mig/plan.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

static bool has_had_effect(enum change_result result)
{
	return result == CHANGE_DONE || result == CHANGE_ACCEPTED;
}

/* Returns false, after a complaint, at the first step that is not done and read back. */
static bool take_steps(struct mig_session *session, struct mig_plan *plan)
{
	for (struct planned_step *next = plan->steps; next < plan->steps + plan->step_count;
	     next++) {
		struct mig_entry *entry = next->entry;
		struct mig_step *step = &next->step;
		struct rmt_error error;
		if (wakeup_was_interrupted()) {
			error_set(&error, RMT_ERR_FAILED, "interrupted");
			caller_complain(session->caller, NULL, &error);
			return false;
		}
		bool is_compute = step->parent != NO_MIG_INSTANCE;
		/* A new GPU instance has its id only once it exists. */
		if (is_compute)
			step->parent = entry->device.gpu_instance;
		next->result = mig_session_take(session, entry->position, step, &error);
		if (step->creates && has_had_effect(next->result))
			*(is_compute ? &entry->device.compute_instance
				     : &entry->device.gpu_instance) = step->instance.id;
		if (next->result != CHANGE_DONE) {
			caller_complain(session->caller, mig_session_gpu(session, entry->position),
					&error);
			return false;
		}
	}
	return true;
}

static void undo_steps(struct mig_session *session, struct mig_plan *plan)
{
	for (size_t i = plan->step_count; i-- > 0 && !session->nvml.is_broken;) {
		struct planned_step *taken = &plan->steps[i];
		size_t position = taken->entry->position;
		struct mig_step inverse = taken->step;
		struct rmt_error error;
		if (!has_had_effect(taken->result))
			continue;
		inverse.creates = !inverse.creates;
		enum change_result result = mig_session_take(session, position, &inverse, &error);
		if (has_had_effect(result))
			taken->result = CHANGE_UNDONE;
		else if (result == CHANGE_UNKNOWN)
			taken->result = CHANGE_UNKNOWN;
		if (result != CHANGE_DONE)
			caller_remark(session->caller, mig_session_gpu(session, position),
				      formatted("while undoing: %s", error.message).text);
	}
}

/* Says how a step stands that was not undone, and the command that undoes it. */
static void tell_remainder(const struct mig_session *session, const struct planned_step *taken)
{
	const struct gpu *gpu = mig_session_gpu(session, taken->entry->position);
	const struct mig_step *step = &taken->step;
	const struct mig_instance *instance = &step->instance;
	const struct mig_title title = mig_step_title(step);
	char text[REMARK_SIZE];
	if (taken->result == CHANGE_UNKNOWN)
		text_format(text, sizeof(text),
			    "whether %s exists is unknown; rmtool mig list -d %d tells", title.text,
			    gpu->index);
	else if (step->creates)
		text_format(text, sizeof(text),
			    "%s was created and remains; rmtool mig destroy -d %d "
			    "--gpu-instance=%u removes it",
			    title.text, gpu->index, taken->entry->device.gpu_instance);
	else if (step->parent == NO_MIG_INSTANCE)
		text_format(text, sizeof(text),
			    "%s is destroyed; rmtool smi mig -i %d -cgi %s:%u makes it again",
			    title.text, gpu->index, instance->profile, instance->placement.start);
	else
		text_format(text, sizeof(text),
			    "%s is destroyed; rmtool smi mig -i %d -gi %u -cci %u makes it again",
			    title.text, gpu->index, step->parent, instance->profile_id);
	caller_remark(session->caller, gpu, text);
}

/* Containers name a device by its UUID, so one that comes back under another is not as it was. */
static bool tell_new_uuid(const struct mig_session *session, const struct mig_entry *entry)
{
	const struct mig_device *old = &entry->device;
	const struct mig_device *now = mig_device_find(&session->layouts[entry->position].devices,
						       old->gpu_instance, old->compute_instance);
	if (!entry->has_device || entry->result != CHANGE_UNDONE ||
	    (now && strcmp(now->uuid, old->uuid) == 0))
		return false;
	caller_remark(session->caller, mig_session_gpu(session, entry->position),
		      formatted("MIG device %s was made again, but %s; rmtool mig list shows it",
				old->uuid, now ? "with another UUID" : "not found under its ids")
			      .text);
	return true;
}

static void tell_state(const struct mig_session *session, const struct mig_plan *plan)
{
	bool differs = false;
	bool has_undone = false;
	/* Backwards, so that the commands come in the order in which they work. */
	for (size_t i = plan->step_count; i-- > 0;) {
		const struct planned_step *step = &plan->steps[i];
		bool remains = has_had_effect(step->result) || step->result == CHANGE_UNKNOWN;
		if (remains)
			tell_remainder(session, step);
		differs |= remains;
		has_undone |= step->result == CHANGE_UNDONE;
	}
	for (size_t i = 0; i < plan->entry_count; i++)
		differs |= tell_new_uuid(session, &plan->entries[i]);
	if (!differs)
		caller_remark(session->caller, NULL,
			      has_undone
				      ? "every step was undone, so the instances are as they were"
				      : "nothing was changed");
}

/* An entry is done if all its steps are. Otherwise the gravest of their results is its own. */
static enum change_result result_of(const struct mig_plan *plan, const struct mig_entry *entry)
{
	unsigned seen = 0;
	for (const struct planned_step *step = plan->steps; step < plan->steps + plan->step_count;
	     step++)
		if (step->entry == entry)
			seen |= BIT(has_had_effect(step->result) ? CHANGE_DONE : step->result);
	if (seen == BIT(CHANGE_DONE))
		return CHANGE_DONE;
	if (seen & BIT(CHANGE_UNKNOWN))
		return CHANGE_UNKNOWN;
	if (seen & (BIT(CHANGE_FAILED) | BIT(CHANGE_DONE)))
		return CHANGE_FAILED;
	return seen & BIT(CHANGE_UNDONE) ? CHANGE_UNDONE : CHANGE_NOT_TRIED;
}

/* Indexes are given out anew with each creation, so they are taken after the last. */
static void add_new_device(const struct mig_session *session, struct mig_entry *entry)
{
	const struct mig_device *device =
		mig_device_find(&session->layouts[entry->position].devices,
				entry->device.gpu_instance, entry->device.compute_instance);
	entry->has_device = device;
	if (device)
		entry->device = *device;
	else
		caller_remark(session->caller, mig_session_gpu(session, entry->position),
			      formatted("GPU instance %u has its compute instance, but NVML shows "
					"no device for it here",
					entry->device.gpu_instance)
				      .text);
}

void mig_plan_run(struct mig_session *session, struct mig_plan *plan)
{
	wakeup_defer_interrupts();
	bool is_done = take_steps(session, plan);
	if (!is_done)
		undo_steps(session, plan);
	for (struct mig_entry *entry = plan->entries; entry < plan->entries + plan->entry_count;
	     entry++) {
		entry->result = result_of(plan, entry);
		if (entry->result == CHANGE_DONE && plan->steps[0].step.creates)
			add_new_device(session, entry);
	}
	if (!is_done)
		tell_state(session, plan);
}
