// SPDX-License-Identifier: MIT
/* All that can be known to fail, found before anything changes. */
#include "features/settings/run.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"

enum rmt_status settings_request_add(struct settings_request *request, enum setting setting,
				     const char *option, const char *text, struct rmt_error *err)
{
	if (request->given & BIT(setting))
		return fail(err, RMT_ERR_ARGUMENT, "--%s: another option sets %s too", option,
			    setting_facts[setting].noun);
	if (setting_parse(setting, text, &request->values[setting], err))
		return fail(err, RMT_ERR_ARGUMENT, "--%s: %s", option, err->message);
	request->given |= BIT(setting);
	return RMT_OK;
}

bool settings_is_on(struct settings_run *run, size_t position, enum setting setting)
{
	struct setting_change other = { setting, position };
	struct rmt_error ignored;
	return !settings_run_step(run, &other, setting_read, &ignored) && other.now.current.first;
}

bool settings_will_be_on(struct settings_run *run, size_t position, enum setting setting)
{
	return settings_asks_for(run, setting) ? run->request->values[setting].first
					       : settings_is_on(run, position, setting);
}

static enum rmt_status check_range(const struct settings_run *run, struct setting_change *change,
				   struct rmt_error *err)
{
	enum setting setting = change->setting;
	struct setting_value *wanted = &change->wanted;
	const struct value_text asked = setting_text(setting, *wanted);
	bool is_lock = setting_facts[setting].form == FORM_CLOCK_LOCK;
	if (!change->has_range || (is_lock && !clock_limit_is_number(wanted->first)))
		return RMT_OK;
	/* A lock from 0 means no lower bound. */
	unsigned lowest = is_lock && !wanted->first ? wanted->second : wanted->first;
	unsigned highest = is_lock ? wanted->second : wanted->first;
	bool fits = lowest >= change->least && highest <= change->most;
	if (is_lock && (fits || run->request->is_lenient)) {
		wanted->first = MIN(MAX(wanted->first, change->least), change->most);
		wanted->second = MIN(MAX(wanted->second, change->least), change->most);
		if (!fits)
			caller_remark(run->caller, gpu_of_change(run->outcome, change),
				      formatted("%s is beyond its clocks, and so means %s",
						asked.text, setting_text(setting, *wanted).text)
					      .text);
		return RMT_OK;
	}
	if (fits)
		return RMT_OK;
	return fail(
		err, RMT_ERR_ARGUMENT, "%s is out of range for %s, which goes from %s to %s",
		asked.text, setting_facts[setting].noun,
		setting_text(setting, (struct setting_value){ change->least, change->least }).text,
		setting_text(setting, (struct setting_value){ change->most, change->most }).text);
}

static enum rmt_status check_change(struct settings_run *run, struct setting_change *change,
				    struct rmt_error *err)
{
	enum setting setting = change->setting;
	const struct setting_facts *facts = &setting_facts[setting];
	if (settings_run_step(run, change, setting_check, err) || check_range(run, change, err))
		return err->status;
	/* Turning MIG on may end a mode that the GPU has now. */
	bool stays = setting_is_at(setting, &change->old, change->wanted) &&
		     !(change->wanted.first && (run->switching_mig & BIT(change->position)));
	if (facts->excludes_mig && !stays &&
	    settings_will_be_on(run, change->position, SETTING_MIG))
		return fail(err, RMT_ERR_NOT_SUPPORTED, "%s of a GPU cannot be set while MIG is on",
			    facts->noun);
	return settings_check_lifetime(run, change, err);
}

/* Scripts that run as any user turn on a mode that is on already, and nvidia-smi lets them. */
static bool needs_privilege(const struct settings_run *run, const struct setting_change *change)
{
	bool is_mode =
		change->setting == SETTING_PERSISTENCE || change->setting == SETTING_COMPUTE_MODE;
	if (!run->request->is_lenient)
		return true;
	return !change->failure &&
	       !(is_mode && setting_is_at(change->setting, &change->old, change->wanted));
}

static enum rmt_status check_privilege(struct settings_run *run, struct rmt_error *err)
{
	FOR_EACH_CHANGE(change, run->outcome) {
		if (!needs_privilege(run, change))
			continue;
		enum rmt_status status = change_check_privilege(run->caller, "changing a setting",
								run->request->is_dry_run, err);
		if (status == RMT_ERR_NO_PERMISSION)
			settings_skip_failure(run, change, status);
		return status;
	}
	return RMT_OK;
}

static enum rmt_status blame_gpu(const struct gpu *gpu, struct rmt_error *err)
{
	enum rmt_status status = err->status;
	return fail(err, status, "%s: %s", gpu_title(gpu).text, err->message);
}

/* A change wakes its own GPUs. NVML would also wake the others, and that needs --wake. */
static bool has_only_chosen_sleepers(const struct targets *targets)
{
	for (size_t i = 0; i < targets->inventory.count; i++) {
		const struct gpu *gpu = &targets->inventory.gpus[i];
		if (gpu->index >= 0 && gpu->can_suspend && gpu_is_asleep(gpu) &&
		    !(targets->chosen & BIT(i)))
			return false;
	}
	return true;
}

static enum rmt_status open_gpus(struct settings_run *run, struct rmt_error *err)
{
	struct targets *targets = &run->outcome->targets;
	if (change_find_gpus(run->caller, targets, err))
		return err->status;
	FOR_EACH_BIT(position, targets->chosen) {
		*err = targets->errors[position];
		if (err->status)
			return blame_gpu(&targets->inventory.gpus[position], err);
	}
	run->caller->wakes |= !run->request->is_dry_run && has_only_chosen_sleepers(targets);
	/* NVML starts every GPU, so this is asked first. Like NVML, it may wake those that sleep.
	 */
	if (nvml_find_obstacle(&targets->inventory, run->caller->sources, run->caller->wakes, err))
		return err->status;
	settings_find_running(run, &run->were_running);
	return nvml_session_open(&run->session, run->caller, targets, err);
}

/* A new MIG mode may reset the GPU, so what that would drop is set again afterwards. */
static void keep_over_reset(struct settings_run *run, enum setting setting, size_t position)
{
	struct setting_change change = { setting, position, .is_only_kept = true };
	struct rmt_error ignored;
	if (!setting_is_readable(setting) || setting_facts[setting].may_be_pending ||
	    settings_run_step(run, &change, setting_read, &ignored))
		return;
	change.old = change.now;
	change.wanted = change.now.current;
	run->outcome->changes[run->outcome->count++] = change;
}

static enum rmt_status add_change(struct settings_run *run, enum setting setting, size_t position,
				  struct rmt_error *err)
{
	struct settings_outcome *outcome = run->outcome;
	struct setting_change *change = &outcome->changes[outcome->count++];
	*change = (struct setting_change){ setting, position, run->request->values[setting] };
	if (check_change(run, change, err) && !settings_skip_failure(run, change, err->status))
		return blame_gpu(gpu_of_change(outcome, change), err);
	if (setting != SETTING_MIG || change->failure ||
	    change->old.current.first == change->wanted.first)
		return RMT_OK;
	run->switching_mig |= BIT(position);
	change->lets_gpu_stop = (run->were_running & BIT(position)) &&
				!settings_will_be_on(run, position, SETTING_PERSISTENCE);
	return RMT_OK;
}

enum rmt_status settings_check(struct settings_run *run, struct rmt_error *err)
{
	if (open_gpus(run, err))
		return err->status;
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
		bool is_given = settings_asks_for(run, setting);
		FOR_EACH_BIT(position,
			     is_given ? run->outcome->targets.chosen : run->switching_mig) {
			if (!is_given)
				keep_over_reset(run, setting, position);
			else if (add_change(run, setting, position, err))
				return err->status;
		}
	}
	/* Reads whose failure is no obstacle must still not have hung. */
	if (run->session.is_broken)
		return fail(err, RMT_ERR_TIMEOUT, "NVML stopped answering; nothing was changed");
	return check_privilege(run, err);
}
