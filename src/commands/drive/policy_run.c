// SPDX-License-Identifier: MIT
/* The loop of `policy run`: look, decide, act and log. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/drive/policy.h"
#include "features/policy/dry_run.h"
#include "lib/base/tap.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/policy_lock.h"
#include "runtime/worker/wakeup.h"

#define LOG_PATIENCE (500 * MILLISECOND)

struct rules {
	struct policy policy;
	struct policy_state state;
};

struct run {
	struct invocation *call;
	struct rules *rules;
	bool is_dry, has_failed;
	struct observer observer;
	struct decisions decisions;
	struct dry_run dry_run;
	struct world dry_world;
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

static void add_decision(struct run *run, const struct decision *decision, const char *error)
{
	static const char *const names[] = { "reserve", "release",   "stop",
					     "start",	"timeslice", "wait" };
	struct rows *rows = &run->call->rows;
	struct row *row = rows_add(rows);
	const char *result = run->is_dry ? "dry_run" : decision->is_done ? "done" : "failed";
	bool is_on_channel = decision->kind >= DECIDE_STOP && decision->kind <= DECIDE_TIMESLICE;
	row_set_text(rows, row, "rule", decision->rule_name);
	row_set_text(rows, row, "decision", names[decision->kind]);
	row_set_text(rows, row, "result", decision->kind == DECIDE_WAIT ? "" : result);
	row_set_text(rows, row, "reason", decision->reason);
	row_set_text(rows, row, "error", error);
	if (decision->gpu != NO_GPU) {
		const struct world_gpu *gpu = &run->observer.world.gpus[decision->gpu];
		char address[PCI_ADDRESS_SIZE];
		format_pci_address(address, gpu->address);
		row_set(rows, row, "index", gpu->index);
		row_set_text(rows, row, "pci_address", address);
	}
	/* What a dry run only pretends to have made or read has no number. */
	if (decision->reservation && decision->reservation < FIRST_DRY_RUN_ID)
		row_set(rows, row, "reservation", decision->reservation);
	if (is_on_channel && decision->channel.holder < FIRST_DRY_RUN_ID)
		row_set(rows, row, "channel", decision->channel.number);
	if (decision->timeslice)
		row_set(rows, row, "timeslice_us", decision->timeslice / MICROSECOND);
}

/* After a timeout, each further try on that GPU would cost as much again. */
static void carry_out(struct run *run, int64_t now, bool is_ending)
{
	struct invocation *call = run->call;
	uint32_t silent = 0;
	for (size_t i = 0; i < run->decisions.count && (is_ending || !wakeup_was_interrupted());
	     i++) {
		struct decision *decision = &run->decisions.items[i];
		struct rmt_error error = { 0 };
		if (run->is_dry) {
			dry_run_add(&run->dry_run, decision);
		} else if (decision->kind != DECIDE_WAIT) {
			enum rmt_status status =
				silent & BIT(decision->gpu)
					? fail(&error, RMT_ERR_TIMEOUT,
					       "its holder does not answer")
					: policy_act(call, &run->observer.world, decision, &error);
			silent |= status == RMT_ERR_TIMEOUT ? BIT(decision->gpu) : 0;
			decision->is_done = !status;
			run->has_failed |= status != RMT_OK;
			if (status && !invocation_wants(call, "error"))
				remark(call, NULL, error.message);
		}
		policy_note(&run->rules->policy, &run->rules->state, decision, now);
		add_decision(run, decision, decision->is_done ? "" : error.message);
	}
}

static const struct world *see_objects(struct run *run, bool and_channels)
{
	observe_objects(&run->observer, and_channels);
	if (!run->is_dry)
		return &run->observer.world;
	run->dry_world = run->observer.world;
	dry_run_apply(&run->dry_run, &run->dry_world);
	return &run->dry_world;
}

static enum rmt_status log_decisions(struct invocation *call, struct rmt_error *err)
{
	return call->rows.count && !call->is_closed ? invocation_emit(call, err) : RMT_OK;
}

static enum rmt_status look(struct run *run, struct rmt_error *err)
{
	struct rules *rules = run->rules;
	int64_t now = clock_now();
	tap_answer(&(struct tap_event){ TAP_MOMENT }, 0);
	observe_gpus(&run->observer.world, &run->observer.monitor);
	const struct world *world =
		see_objects(run, policy_needs_channels(&rules->policy, &rules->state));
	policy_decide(&rules->policy, world, &rules->state, now, &run->decisions);
	carry_out(run, now, false);
	return log_decisions(run->call, err);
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
	if (state->channel_count && !run->is_dry)
		remark(run->call, NULL,
		       "some channels stay as the rules left them; see rmtool channel list");
}

static struct rules *load_rules(struct run *run, struct rmt_error *err)
{
	struct rules *rules = calloc(1, sizeof(*rules));
	if (!rules)
		error_set(err, RMT_ERR_FAILED, "out of memory");
	else if (!(err->status = policy_load(run->call->operands[0], &rules->policy, err)) &&
		 !(err->status = observer_bind(&run->observer, &rules->policy, err)))
		return rules;
	free(rules);
	return NULL;
}

static enum rmt_status start_sampling(struct run *run, const char *verb, struct rmt_error *err)
{
	const struct policy *policy = &run->rules->policy;
	char interval[32];
	char line[256];
	struct observer *observer = &run->observer;
	const struct targets *targets = &observer->targets;
	const struct monitor_gpus gpus = { &targets->inventory, targets->chosen, targets->errors };
	if (policy_start_monitor(policy, &observer->world, gpus, &observer->monitor, err))
		return RMT_ERR_FAILED;
	monitor_wait(&observer->monitor, NULL);
	format_duration(interval, sizeof(interval), policy->interval);
	text_format(line, sizeof(line), "%s %.100s: %zu rule%s, a look every %s%s", verb,
		    run->call->operands[0], policy->count, policy->count == 1 ? "" : "s", interval,
		    run->is_dry ? "; nothing will be changed" : "");
	remark(run->call, NULL, line);
	return RMT_OK;
}

/* Returns whether there are new rules. */
static bool reload(struct run *run)
{
	struct rmt_error error;
	char line[sizeof(error.message) + 32];
	wants_reload = false;
	struct rules *rules = load_rules(run, &error);
	if (!rules) {
		text_format(line, sizeof(line), "the old rules stay: %s", error.message);
		remark(run->call, NULL, line);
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
	while (!monitor_wait(&run->observer.monitor, is_reload_wanted) && !wakeup_was_interrupted())
		if (reload(run))
			return true;
	return false;
}

static enum rmt_status follow_rules(struct run *run, struct rmt_error *err)
{
	uint64_t looks_left = argument_named(run->call, "count").number;
	enum rmt_status status = start_sampling(run, "running", err);
	while (!status && !wakeup_was_interrupted()) {
		status = look(run, err);
		if (status || run->call->is_closed || --looks_left == 0)
			break;
		if (await_tick(run))
			status = start_sampling(run, "reloaded", err);
	}
	undo(run);
	return status ? status : log_decisions(run->call, err);
}

enum rmt_status policy_run(struct invocation *call, struct rmt_error *err)
{
	const struct sigaction action = { .sa_handler = ask_for_reload, .sa_flags = SA_RESTART };
	if (!call->report.stream)
		return fail(err, RMT_ERR_ARGUMENT,
			    "that format holds one instant, and this is a log; use json or influx");
	struct run *run = calloc(1, sizeof(*run));
	int lock = -1;
	if (!run)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	run->call = run->observer.call = call;
	run->is_dry = argument(call, &dry_run_option).given;
	struct monitor_settings settings = { .verdicts = VERDICTS_OF_GPUS,
					     .log_patience = LOG_PATIENCE };
	apply_monitor_options(call, &settings);
	sigaction(SIGHUP, &action, NULL);
	run->rules = load_rules(run, err);
	enum rmt_status status = run->rules ? RMT_OK : never_ok(err->status);
	if (!status && !run->is_dry)
		status = policy_lock_take(&lock, err);
	if (!status)
		status = monitor_open(&run->observer.monitor, &settings, err);
	if (!status) {
		wakeup_catch_interrupts();
		status = follow_rules(run, err);
		/* A signal is how a service ends, whatever it met on the way. */
		call->caller.worst =
			run->has_failed && !wakeup_was_interrupted() ? RMT_ERR_FAILED : RMT_OK;
	}
	monitor_close(&run->observer.monitor);
	if (lock >= 0)
		close(lock);
	free(run->rules);
	free(run);
	return status;
}
