// SPDX-License-Identifier: MIT
/*
 * Whether a setting outlasts the command. Without persistence, the driver stops a GPU at its last
 * close, and the GPU then forgets its power limit, clocks and accounting.
 */
#include "features/settings/run.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static enum rmt_status list_running(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct targets *targets = args->context;
	uint32_t *running = args->result;
	struct rm rm;
	if (rm_open(&rm, err))
		return err->status;
	enum rmt_status status = rm_connect(&rm, err);
	FOR_EACH_BIT(position, status ? 0 : targets->chosen) {
		if (rm_is_running(&rm, targets->inventory.gpus[position].gpu_id))
			*running |= BIT(position);
	}
	rm_close(&rm);
	return status;
}

bool settings_find_running(const struct settings_run *run, uint32_t *positions)
{
	static const struct worker_call_kind kind = { list_running, sizeof(*positions) };
	const struct targets *targets = &run->outcome->targets;
	struct worker_call worker = { 0 };
	struct rmt_error ignored;
	bool is_known = targets->inventory.has_rm &&
			!worker_call_run(&worker, &kind, targets, change_time_limits(run->caller),
					 &ignored);
	*positions = is_known ? *(const uint32_t *)worker_call_result(&worker, 0) : 0;
	worker_call_free(&worker);
	return is_known;
}

static bool is_kept_running(struct settings_run *run, const struct setting_change *change)
{
	/* nvidia-persistenced closes a GPU whose persistence is turned off. */
	const unsigned keepers =
		(OPENERS_THAT_LEAVE | OPENERS_THAT_STAY) & ~(1U << OPENER_PERSISTENCED);
	size_t position = change->position;
	struct openers openers;
	struct rmt_error ignored;
	/* The MIG mode changes only on a GPU that nothing else has open. */
	if (run->switching_mig & BIT(position))
		return false;
	/* The driver also knows of the holders that /proc hides, such as a display. */
	if ((run->were_running & BIT(position)) &&
	    !(settings_asks_for(run, SETTING_PERSISTENCE) &&
	      settings_is_on(run, position, SETTING_PERSISTENCE)))
		return true;
	return !openers_find(run->caller, gpu_of_change(run->outcome, change), &openers,
			     &ignored) &&
	       openers_count(&openers, keepers);
}

/* A GPU starts with its defaults, so a default that is given as a number lasts too. */
static bool wants_default(struct settings_run *run, const struct setting_change *change)
{
	struct setting_change usual = { change->setting, change->position, { .is_default = true } };
	struct rmt_error ignored;
	if (!setting_is_readable(change->setting))
		return change->wanted.first == (unsigned)NVML_CLOCK_UNLIMITED &&
		       change->wanted.second == (unsigned)NVML_CLOCK_UNLIMITED;
	return !settings_run_step(run, &usual, setting_check, &ignored) &&
	       setting_values_match(usual.wanted, change->wanted);
}

enum rmt_status settings_check_lifetime(struct settings_run *run, struct setting_change *change,
					struct rmt_error *err)
{
	const struct setting_facts *facts = &setting_facts[change->setting];
	bool is_mig = change->setting == SETTING_MIG;
	if (!(is_mig || (facts->needs_persistence && !change->wanted.is_default)) ||
	    settings_will_be_on(run, change->position, SETTING_PERSISTENCE))
		return RMT_OK;
	/* Setup scripts give nvidia-smi -pl before -pm 1, and it only warns them. */
	if (run->request->is_lenient) {
		change->lacks_persistence = true;
		return RMT_OK;
	}
	if (is_mig || wants_default(run, change))
		return RMT_OK;
	change->lacks_persistence = true;
	/* The caller reports a read that hung. */
	if (is_kept_running(run, change) || run->session.is_broken)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "%s would be lost as this command ends, since %s; %s --persistence=on",
		    facts->noun,
		    run->switching_mig & BIT(change->position)
			    ? "a new MIG mode leaves only persistence to keep the GPU running"
			    : "neither persistence nor another program would keep the GPU running",
		    settings_asks_for(run, SETTING_PERSISTENCE) ? "use" : "add");
}

void settings_confirm_lifetime(struct settings_run *run)
{
	uint32_t relying = 0;
	uint32_t running = 0;
	FOR_EACH_CHANGE(change, run->outcome)
		relying |= change->lacks_persistence ? BIT(change->position) : 0;
	relying &= run->were_running;
	if (run->request->is_lenient || !relying || !settings_find_running(run, &running))
		return;
	FOR_EACH_CHANGE(change, run->outcome) {
		struct rmt_error error;
		if (!change->lacks_persistence || !(relying & ~running & BIT(change->position)))
			continue;
		change->now.is_known = false;
		change->result = CHANGE_FAILED;
		run->outcome->is_complete = false;
		change->failure =
			fail(&error, RMT_ERR_FAILED,
			     "%s is lost, since the program that kept the GPU running has "
			     "closed it; set it again with --persistence=on",
			     setting_facts[change->setting].noun);
		caller_complain(run->caller, gpu_of_change(run->outcome, change), &error);
	}
}
