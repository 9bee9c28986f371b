// SPDX-License-Identifier: MIT
#include "features/policy/run.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "features/policy/dry_run.h"
#include "features/policy/objects.h"
#include "features/policy/observe_gpus.h"
#include "lib/base/input_file.h"
#include "lib/base/parts.h"
#include "lib/base/tap.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/policy_lock.h"
#include "runtime/worker/targets.h"
#include "runtime/worker/wakeup.h"

#define LOG_PATIENCE (500 * MILLISECOND)

struct rules {
	struct policy policy;
	struct policy_state state;
};

struct run {
	const struct policy_request *request;
	struct caller *caller;
	struct rules *rules;
	bool has_failed, is_log_closed, has_told_of_limit;
	struct targets targets;
	struct monitor monitor;
	struct world world;
	struct decisions decisions;
	struct dry_run dry_run;
	struct world dry_world; /* the world as it would be after a dry run's decisions */
};

static volatile sig_atomic_t wants_reload;

static void ask_for_reload(int signal)
{
	(void)signal;
	wants_reload = true;
	wakeup_now();
}

static bool is_reload_wanted(void)
{
	return wants_reload;
}

enum rmt_status policy_load(const char *path, struct policy *policy, struct rmt_error *err)
{
	/* Kept, so that a reload after an upgrade does not meet another version's module. */
	static policy_parser *parse;
	char *text = NULL;
	if ((!parse && part_load(PART_POLICY, "policy_parse", (void **)&parse, err)) ||
	    input_load_text(path, POLICY_MAX_BYTES, &text, err))
		return err->status;
	enum rmt_status status = parse(path, text, policy, err);
	free(text);
	return status;
}

/* A GPU whose holder has timed out is not tried again, since each try would cost as much. */
static void carry_out(struct run *run, int64_t now, bool is_ending)
{
	const struct policy_log *log = &run->request->log;
	uint32_t silent = 0;
	for (size_t i = 0; i < run->decisions.count && (is_ending || !wakeup_was_interrupted());
	     i++) {
		struct decision *decision = &run->decisions.items[i];
		struct rmt_error error = { 0 };
		if (run->request->is_dry_run) {
			dry_run_add(&run->dry_run, decision);
		} else if (decision->kind != DECIDE_WAIT) {
			enum rmt_status status =
				silent & BIT(decision->gpu)
					? fail(&error, RMT_ERR_TIMEOUT,
					       "its holder does not answer")
					: policy_act(run->caller, &run->world, decision, &error);
			silent |= status == RMT_ERR_TIMEOUT ? BIT(decision->gpu) : 0;
			decision->is_done = !status;
			run->has_failed |= status != RMT_OK;
		}
		policy_note(&run->rules->policy, &run->rules->state, decision, now);
		log->add(log->context, decision,
			 decision->gpu == NO_GPU ? NULL : &run->world.gpus[decision->gpu],
			 decision->is_done ? "" : error.message);
	}
}

static const struct world *see_objects(struct run *run, bool and_channels)
{
	bool fits = observe_objects(run->caller, &run->world, and_channels);
	if (!fits && !run->has_told_of_limit)
		caller_remark(
			run->caller, NULL,
			"there are over 1,024 reservations or 4,096 channels, so the rules wait");
	run->has_told_of_limit = !fits;
	if (!run->request->is_dry_run)
		return &run->world;
	run->dry_world = run->world;
	dry_run_apply(&run->dry_run, &run->dry_world);
	return &run->dry_world;
}

static enum rmt_status flush_log(struct run *run, struct rmt_error *err)
{
	return run->request->log.flush(run->request->log.context, &run->is_log_closed, err);
}

static enum rmt_status evaluate(struct run *run, struct rmt_error *err)
{
	struct rules *rules = run->rules;
	int64_t now = clock_now();
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	observe_gpus(&run->world, &run->monitor);
	const struct world *world =
		see_objects(run, policy_needs_channels(&rules->policy, &rules->state));
	policy_decide(&rules->policy, world, &rules->state, now, &run->decisions);
	carry_out(run, now, false);
	return flush_log(run, err);
}

static void undo(struct run *run)
{
	struct policy_state *state = &run->rules->state;
	int64_t now = clock_now();
	for (size_t i = 0; i < state->channel_count; i++)
		state->channels[i].retry_at = 0;
	while (state->channel_count) {
		policy_undo(see_objects(run, true), state, now, &run->decisions);
		if (!run->decisions.count)
			break;
		carry_out(run, now, true);
	}
	if (state->channel_count && !run->request->is_dry_run)
		caller_remark(run->caller, NULL,
			      "some channels stay as the rules left them; see rmtool channel list");
}

/* Finds the GPUs anew, and sets those of each rule. After a failure the earlier ones stay. */
static enum rmt_status bind_rules(struct run *run, struct policy *policy, struct rmt_error *err)
{
	struct targets targets;
	if (targets_find(run->caller, &targets, err))
		return err->status;
	if (!targets.driver_answers)
		return fail(err, never_ok(run->caller->worst), "the GPUs cannot be listed");
	if (require_rm(&targets, err) ||
	    (policy_needs_uuids(policy) &&
	     targets_identify(run->caller, &targets, targets.chosen, err)))
		return err->status;
	targets.chosen = world_add_gpus(&run->world, &targets.inventory, targets.chosen);
	if (policy_bind(policy, run->request->path, &run->world,
			&(struct monitor_gpus){ &targets.inventory, targets.chosen }, err))
		return err->status;
	run->targets = targets;
	return RMT_OK;
}

/* Reads the file and binds its rules. Free `*rules` even after a failure. */
static enum rmt_status load_rules(struct run *run, struct rules **rules, struct rmt_error *err)
{
	*rules = calloc(1, sizeof(**rules));
	if (!*rules)
		return fail_no_memory(err);
	enum rmt_status status = policy_load(run->request->path, &(*rules)->policy, err);
	return status ? status : bind_rules(run, &(*rules)->policy, err);
}

static enum rmt_status start_sampling(struct run *run, const char *verb, struct rmt_error *err)
{
	const struct policy *policy = &run->rules->policy;
	char line[256];
	const struct targets *targets = &run->targets;
	const struct monitor_gpus gpus = { &targets->inventory, targets->chosen, targets->errors };
	if (policy_start_monitor(policy, &run->world, gpus, &run->monitor, err))
		return RMT_ERR_FAILED;
	monitor_wait(&run->monitor, NULL);
	text_format(line, sizeof(line), "%s %.100s: %zu rule%s, a look every %s%s", verb,
		    run->request->path, policy->count, policy->count == 1 ? "" : "s",
		    duration_text(policy->interval).text,
		    run->request->is_dry_run ? "; nothing will be changed" : "");
	caller_remark(run->caller, NULL, line);
	return RMT_OK;
}

/* Reads the file again, and returns whether its rules have replaced the old ones. */
static bool reload(struct run *run)
{
	struct rmt_error error;
	struct rules *rules = NULL;
	wants_reload = false;
	if (load_rules(run, &rules, &error)) {
		caller_remark(run->caller, NULL,
			      formatted("the old rules stay: %s", error.message).text);
		free(rules);
		return false;
	}
	policy_carry_over(&run->rules->policy, &run->rules->state, &rules->policy, &rules->state);
	free(run->rules);
	run->rules = rules;
	return true;
}

/* Returns at the next tick, at a signal to end, or with true once new rules have been read. */
static bool await_tick(struct run *run)
{
	while (!monitor_wait(&run->monitor, is_reload_wanted) && !wakeup_was_interrupted())
		if (reload(run))
			return true;
	return false;
}

static enum rmt_status follow_rules(struct run *run, struct rmt_error *err)
{
	uint64_t evaluations_left = run->request->evaluations;
	enum rmt_status status = start_sampling(run, "running", err);
	while (!status && !wakeup_was_interrupted()) {
		status = evaluate(run, err);
		if (status || run->is_log_closed || --evaluations_left == 0)
			break;
		if (await_tick(run))
			status = start_sampling(run, "reloaded", err);
	}
	undo(run);
	return status ? status : flush_log(run, err);
}

enum rmt_status policy_run(const struct policy_request *request, struct rmt_error *err)
{
	const struct sigaction action = { .sa_handler = ask_for_reload, .sa_flags = SA_RESTART };
	struct run *run = calloc(1, sizeof(*run));
	int lock = -1;
	if (!run)
		return fail_no_memory(err);
	run->request = request;
	run->caller = request->caller;
	const struct monitor_settings settings = { .verdicts = VERDICTS_OF_GPUS,
						   .log_patience = LOG_PATIENCE };
	sigaction(SIGHUP, &action, NULL);
	enum rmt_status status = load_rules(run, &run->rules, err);
	if (!status && !run->request->is_dry_run)
		status = policy_lock_take(&lock, err);
	if (!status)
		status = monitor_open(&run->monitor, run->caller, &settings, err);
	if (!status) {
		wakeup_catch_interrupts();
		status = follow_rules(run, err);
		/* A signal is how a service ends, whatever it met on the way. */
		run->caller->worst =
			run->has_failed && !wakeup_was_interrupted() ? RMT_ERR_FAILED : RMT_OK;
	}
	monitor_close(&run->monitor);
	if (lock >= 0)
		close(lock);
	free(run->rules);
	free(run);
	return status;
}
