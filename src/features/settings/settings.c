// SPDX-License-Identifier: MIT
#include "features/settings/settings.h"

#include <stdlib.h>

#include "features/settings/run.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/page_map.h"
#include "runtime/worker/wakeup.h"

enum {
	POWER_ROUNDING = 999 /* milliwatts; a GPU may keep only whole watts */
};

bool setting_is_pending(const struct setting_state *state)
{
	return state->is_known && !setting_values_match(state->current, state->pending);
}

bool setting_is_at(enum setting setting, const struct setting_state *state,
		   struct setting_value value)
{
	/* Writing a pending MIG mode again makes NVML try again to bring it into force. */
	return state->is_known && setting_values_match(state->pending, value) &&
	       !(setting == SETTING_MIG && setting_is_pending(state));
}

bool setting_change_holds(const struct setting_change *change)
{
	return change->result != CHANGE_NOT_TRIED && change->result != CHANGE_FAILED &&
	       change->result != CHANGE_UNDONE && change->result != CHANGE_UNKNOWN;
}

enum rmt_status settings_run_step(struct settings_run *run, struct setting_change *change,
				  nvml_step *step, struct rmt_error *err)
{
	struct time_limits limits =
		step == setting_write ? change_time_limits(run->caller) : run->caller->limits;
	change->now.is_known = false;
	return nvml_session_run(&run->session, change->position, step, change, sizeof(*change),
				limits, err);
}

bool settings_skip_failure(struct settings_run *run, struct setting_change *change,
			   enum rmt_status status)
{
	bool is_unknown_pair =
		status == RMT_ERR_ARGUMENT && change->setting == SETTING_APPLICATION_CLOCKS;
	change->failure = status;
	change->result = CHANGE_FAILED;
	if (run->request->is_lenient && (status == RMT_ERR_NOT_SUPPORTED || is_unknown_pair))
		return true;
	run->outcome->cause = change;
	return false;
}

static enum rmt_status check_read_back(const struct settings_run *run,
				       const struct setting_change *change, struct rmt_error *err)
{
	enum setting setting = change->setting;
	struct setting_value found = change->now.pending;
	bool is_rounded = setting == SETTING_POWER_LIMIT &&
			  llabs((int64_t)found.first - change->written.first) <= POWER_ROUNDING;
	/* A script for nvidia-smi expects a busy GPU's MIG mode to be left pending. */
	bool is_refused = change->activation == NVML_IN_USE && setting_is_pending(&change->now) &&
			  !run->request->is_lenient;
	if (!is_refused && (is_rounded || setting_values_match(found, change->written)))
		return RMT_OK;
	if (change->activation)
		return nvml_explain(change->activation, "cannot bring the MIG mode into force",
				    err);
	return fail(err, RMT_ERR_FAILED, "the driver accepted %s for %s, but reports %s",
		    setting_text(setting, change->written).text, setting_facts[setting].noun,
		    setting_text(setting, found).text);
}

/* A new MIG mode may reset the GPU. The pending ECC mode outlasts that. */
static void note_mig_write(struct settings_run *run, size_t position)
{
	run->wrote_mig |= BIT(position);
	FOR_EACH_CHANGE(change, run->outcome) {
		if (change->position == position && change->setting != SETTING_ECC)
			change->now.is_known = false;
	}
}

/* Writes the value unless the GPU has it, and reads it back. */
static enum rmt_status bring_to(struct settings_run *run, struct setting_change *change,
				struct setting_value value, struct rmt_error *err)
{
	bool is_readable = setting_is_readable(change->setting);
	struct rmt_error reading;
	/* An earlier step may have reset the GPU, so what the check read may be out of date. */
	if (is_readable && settings_run_step(run, change, setting_read, err) &&
	    run->session.is_broken)
		return err->status;
	if (setting_is_at(change->setting, &change->now, value))
		return RMT_OK;
	change->written = value;
	change->was_written = true;
	if (change->setting == SETTING_MIG)
		note_mig_write(run, change->position);
	enum rmt_status status = settings_run_step(run, change, setting_write, err);
	if (!is_readable || run->session.is_broken)
		return status;
	/* A write that failed may still have had an effect. */
	if (settings_run_step(run, change, setting_read, status ? &reading : err))
		return err->status;
	return status ? status : check_read_back(run, change, err);
}

bool setting_is_as_it_began(const struct setting_change *change)
{
	return change->now.is_known &&
	       setting_values_match(change->now.current, change->old.current) &&
	       setting_values_match(change->now.pending, change->old.pending);
}

static enum change_result result_of_success(const struct setting_change *change)
{
	if (!setting_is_readable(change->setting))
		return CHANGE_ACCEPTED;
	if (setting_is_pending(&change->now))
		return CHANGE_PENDING;
	return setting_is_as_it_began(change) ? CHANGE_NEEDLESS : CHANGE_DONE;
}

static enum rmt_status make_change(struct settings_run *run, struct setting_change *change,
				   struct rmt_error *err)
{
	enum rmt_status status = bring_to(run, change, change->wanted, err);
	char names[192];
	if (status == RMT_ERR_BUSY && openers_name(&run->asides[change->position].openers,
						   OPENERS_THAT_STAY, names, sizeof(names)))
		text_append(err->message, sizeof(err->message), "; first stop %s", names);
	if (!status)
		change->result = result_of_success(change);
	return status;
}

static bool make_changes(struct settings_run *run)
{
	struct rmt_error error;
	FOR_EACH_CHANGE(change, run->outcome) {
		if (wakeup_was_interrupted()) {
			error_set(&error, RMT_ERR_FAILED, "interrupted");
			caller_complain(run->caller, NULL, &error);
			return false;
		}
		/* MIG takes these over, so they are set again only if it is undone. */
		if (change->is_only_kept && setting_facts[change->setting].excludes_mig)
			continue;
		if (change->failure || !make_change(run, change, &error) ||
		    settings_skip_failure(run, change, error.status))
			continue;
		caller_complain(run->caller, gpu_of_change(run->outcome, change), &error);
		if (change->was_written && run->session.is_broken)
			change->result = CHANGE_UNKNOWN;
		return false;
	}
	return true;
}

static enum change_result result_of_undoing(const struct setting_change *change)
{
	if (!change->now.is_known)
		return CHANGE_UNKNOWN;
	if (change->failure)
		return CHANGE_FAILED;
	if (!setting_is_as_it_began(change))
		return result_of_success(change);
	bool had_changed = change->was_written &&
			   (change->result == CHANGE_DONE || change->result == CHANGE_PENDING);
	return had_changed ? CHANGE_UNDONE : change->result;
}

static void undo_change(struct settings_run *run, struct setting_change *change)
{
	struct rmt_error error;
	if (run->session.is_broken || !change->old.is_known ||
	    !(change->was_written || (run->wrote_mig & BIT(change->position))))
		return;
	if (bring_to(run, change, change->old.pending, &error))
		caller_remark(run->caller, gpu_of_change(run->outcome, change),
			      formatted("while undoing: %s", error.message).text);
	change->result = result_of_undoing(change);
}

/*
 * Undoing the MIG mode may reset the GPU again. A pending ECC mode and what MIG excludes are
 * therefore taken back before it, and the settings that a reset drops after it.
 */
static void undo_changes(struct settings_run *run)
{
	FOR_EACH_CHANGE(change, run->outcome) {
		if (change->setting == SETTING_ECC ||
		    (setting_facts[change->setting].excludes_mig && change->was_written &&
		     (run->wrote_mig & BIT(change->position))))
			undo_change(run, change);
	}
	FOR_EACH_CHANGE(change, run->outcome) {
		if (change->setting != SETTING_ECC)
			undo_change(run, change);
	}
	/* After a hang, nobody has read what a new MIG mode did to the other settings. */
	FOR_EACH_CHANGE(change, run->outcome) {
		if (change->old.is_known && !change->now.is_known &&
		    (run->wrote_mig & BIT(change->position)))
			change->result = CHANGE_UNKNOWN;
	}
}

static bool switches_mig(const struct settings_run *run, const struct setting_change *change)
{
	return change->setting == SETTING_MIG && (run->switching_mig & BIT(change->position));
}

static void remark_on_users(const struct settings_run *run, const struct gpu *gpu)
{
	struct openers openers;
	struct rmt_error error;
	char names[192];
	if (openers_find(run->caller, gpu, &openers, &error))
		caller_remark(run->caller, gpu, error.message);
	else if (openers_name(&openers, OPENERS_THAT_STAY, names, sizeof(names)))
		caller_remark(
			run->caller, gpu,
			formatted("it is open in %s, which may keep the MIG mode from changing",
				  names)
				.text);
}

static void plan_changes(struct settings_run *run)
{
	FOR_EACH_CHANGE(change, run->outcome) {
		if (switches_mig(run, change))
			remark_on_users(run, gpu_of_change(run->outcome, change));
		change->now = change->old;
		if (change->failure)
			continue;
		if (setting_is_at(change->setting, &change->old, change->wanted)) {
			change->result = result_of_success(change);
			continue;
		}
		change->result = CHANGE_PLANNED;
		change->now.pending = change->wanted;
		if (change->setting != SETTING_ECC)
			change->now.current = change->wanted;
	}
}

/* Our own server and holders would keep the GPU busy, and so its MIG mode as it is. */
static bool have_others_step_aside(struct settings_run *run)
{
	FOR_EACH_CHANGE(change, run->outcome) {
		const struct gpu *gpu = gpu_of_change(run->outcome, change);
		struct rmt_error error;
		if (switches_mig(run, change) &&
		    step_aside_begin(&run->asides[change->position], run->caller, gpu, &error)) {
			settings_skip_failure(run, change, error.status);
			caller_complain(run->caller, gpu, &error);
			return false;
		}
	}
	return true;
}

/* A reading accepts a page that was written a moment ago, and would show the old power limit. */
static void outlast_old_pages(const struct settings_outcome *outcome)
{
	int64_t until = clock_now() + PAGE_RECENT;
	FOR_EACH_CHANGE(change, outcome) {
		if (change->setting == SETTING_POWER_LIMIT && change->result == CHANGE_DONE)
			wakeup_sleep_until(until);
	}
}

static bool carry_out(struct settings_run *run)
{
	wakeup_defer_interrupts();
	bool is_complete = have_others_step_aside(run) && make_changes(run);
	if (!is_complete) {
		undo_changes(run);
		settings_tell_remains(run->caller, run->outcome);
	}
	outlast_old_pages(run->outcome);
	return is_complete;
}

enum rmt_status settings_change(struct caller *caller, const struct settings_request *request,
				struct settings_outcome *outcome, struct rmt_error *err)
{
	struct settings_run run = { caller, request, outcome };
	*outcome = (struct settings_outcome){ 0 };
	enum rmt_status status = settings_check(&run, err);
	if (!status && request->is_dry_run)
		plan_changes(&run);
	outcome->is_complete = !status && (request->is_dry_run || carry_out(&run));
	nvml_session_close(&run.session, caller);
	if (outcome->is_complete && !request->is_dry_run)
		settings_confirm_lifetime(&run);
	FOR_EACH_BIT(position, outcome->targets.chosen)
		step_aside_end(&run.asides[position]);
	return status;
}
