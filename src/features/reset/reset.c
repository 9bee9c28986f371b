// SPDX-License-Identifier: MIT
#include "features/reset/reset.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/health/node.h"
#include "runtime/aside/step_aside.h"
#include "runtime/worker/wakeup.h"

struct reset_job {
	struct caller *caller;
	struct caller reader; /* as the caller, but it wakes GPUs unless this is a dry run */
	const struct reset_request *request;
	struct targets targets, targets_after;
	struct persistence persistence[RMT_MAX_GPUS];
	struct reset_plan plans[RMT_MAX_GPUS];
	struct view before[RMT_MAX_GPUS], after[RMT_MAX_GPUS];
	struct node node;
	struct step_aside aside;
};

/* NVML must still stay away from the GPUs that hung and have not been reset. */
static void keep_others_hung(struct reset_job *job, const struct gpu *reset)
{
	struct inventory *before = &job->targets.inventory;
	struct inventory *after = &job->targets_after.inventory;
	for (struct gpu *old = before->gpus; old < before->gpus + before->count; old++) {
		if (!compare_pci_addresses(old->address, reset->address))
			old->state = RMT_STATE_OK;
		for (size_t i = 0; old->state == RMT_STATE_HUNG && i < after->count; i++)
			if (!compare_pci_addresses(old->address, after->gpus[i].address))
				after->gpus[i] = *old;
	}
}

/* The GPU may have another minor now, and what was wrong with it before no longer counts. */
static enum rmt_status read_again(struct reset_job *job, const struct gpu *gpu,
				  const struct view **after, struct rmt_error *err)
{
	const struct value_text address = pci_name(gpu->address);
	struct targets *targets = &job->targets_after;
	struct caller reader = job->reader;
	reader.devices = address.text;
	reader.needs_driver = true;
	reader.limits = change_time_limits(&reader);
	if (targets_find(&reader, targets, err))
		return err->status;
	keep_others_hung(job, gpu);
	if (reset_read_state(&reader, targets, targets->chosen, job->after, err))
		return err->status;
	*after = &job->after[__builtin_ctz(targets->chosen)];
	return RMT_OK;
}

static enum change_result verify(struct reset_job *job, struct reset_report *report,
				 struct rmt_error *err)
{
	struct rmt_error cause;
	if (read_again(job, report->gpu, &report->after, &cause)) {
		error_set(err, cause.status,
			  "it was reset and is bound, but was not read again: %s", cause.message);
		return CHANGE_UNKNOWN;
	}
	const struct view *after = report->after;
	if (!reset_state_is_sound(after)) {
		error_set(err, never_ok(after->error.status),
			  "it was reset and is bound, but that did not cure it (%s); see rmtool "
			  "health, or restart the machine",
			  after->error.status ? after->error.message : reset_state_name(after));
		return CHANGE_FAILED;
	}
	if (node_note_reset(&job->node, report->gpu->address, &cause))
		caller_remark(job->caller, report->gpu,
			      formatted("its earlier faults still count: %s", cause.message).text);
	return CHANGE_DONE;
}

static enum change_result reset_one(struct reset_job *job, const struct reset_plan *plan,
				    struct reset_report *report, struct rmt_error *err)
{
	static const enum change_result results[] = { [RESET_NOT_BEGUN] = CHANGE_NOT_TRIED,
						      [RESET_FAILED] = CHANGE_FAILED,
						      [RESET_UNFINISHED] = CHANGE_UNKNOWN };
	if (step_aside_begin(&job->aside, job->caller, &plan->gpu, err) ||
	    reset_refuse_users(plan, &job->aside.openers, err))
		return CHANGE_NOT_TRIED;
	enum reset_outcome outcome = reset_make_steps(job->caller, plan, &report->persistence, err);
	return outcome == RESET_DONE ? verify(job, report, err) : results[outcome];
}

static enum rmt_status look_for_hidden_users(const struct worker_call_args *args,
					     struct rmt_error *err)
{
	const struct reset_job *job = args->context;
	const struct reset_plan *plan = &job->plans[args->gpu - job->targets.inventory.gpus];
	return reset_await_free_gpu(job->caller, plan, &(bool){ false }, err);
}

/* While monitors or persistence keep the GPU running, a dry run cannot tell if more does. */
static bool rehearse(struct reset_job *job, size_t position)
{
	static const struct worker_call_kind kind = { look_for_hidden_users };
	const struct reset_plan *plan = &job->plans[position];
	const struct time_limits limits = { 4 * change_time_limits(job->caller).answer };
	struct worker_call worker = { 0 };
	struct rmt_error error = { 0 };
	if (!*plan->leaving && !reset_ends_persistence(plan) &&
	    !worker_call_start_each(&worker, &kind, job, job->targets.inventory.gpus, BIT(position),
				    limits, &error)) {
		worker_call_wait(&worker);
		worker_call_reply(&worker, position, &error);
	}
	worker_call_free(&worker);
	if (error.status)
		caller_complain(job->caller, &plan->gpu, &error);
	return !error.status;
}

static bool check_all(struct reset_job *job, bool is_privileged)
{
	bool may_begin = true;
	FOR_EACH_BIT(position, job->targets.chosen) {
		struct reset_plan *plan = &job->plans[position];
		plan->gpu = job->targets.inventory.gpus[position];
		plan->persistence = job->persistence[position];
		bool is_free =
			reset_check(job->caller, &job->before[position], is_privileged, plan);
		if (is_free && job->request->is_dry_run && is_privileged)
			is_free = rehearse(job, position);
		may_begin &= is_free;
	}
	return may_begin;
}

/* Returns whether the next GPU may follow. */
static bool reset_and_complain(struct reset_job *job, const struct reset_plan *plan,
			       struct reset_report *report)
{
	const struct rmt_error *loss = &report->persistence.loss;
	struct rmt_error error;
	if (wakeup_was_interrupted())
		error_set(&error, RMT_ERR_FAILED, "interrupted; nothing was changed");
	else
		report->result = reset_one(job, plan, report, &error);
	step_aside_end(&job->aside);
	if (report->result != CHANGE_DONE)
		caller_complain(job->caller, &plan->gpu, &error);
	if (loss->status)
		caller_complain(job->caller, &plan->gpu, loss);
	return report->result == CHANGE_DONE && !loss->status;
}

/* Returns whether any GPU was reported. */
static bool reset_each(struct reset_job *job)
{
	const struct reset_request *request = job->request;
	bool may_go_on = true;
	bool has_begun = false;
	FOR_EACH_BIT(position, job->targets.chosen) {
		const struct reset_plan *plan = &job->plans[position];
		struct reset_report report = { &plan->gpu, CHANGE_NOT_TRIED, &job->before[position],
					       .persistence = { reset_ends_persistence(plan) } };
		if (request->is_dry_run) {
			reset_tell_steps(job->caller, plan);
			report.result = CHANGE_PLANNED;
		} else if (may_go_on) {
			may_go_on = reset_and_complain(job, plan, &report);
		}
		has_begun |= report.result != CHANGE_NOT_TRIED;
		if (has_begun)
			request->report(&report, request->context);
	}
	return has_begun;
}

static enum rmt_status prepare(struct reset_job *job, struct rmt_error *err)
{
	if (change_check_privilege(job->caller, "a reset", false, err))
		return err->status;
	return change_find_gpus(job->caller, &job->targets, err);
}

/* Asking the driver about privilege wakes every GPU that sleeps, which a dry run must not. */
static enum rmt_status prepare_dry_run(struct reset_job *job, bool *is_privileged,
				       struct rmt_error *err)
{
	const struct inventory *inventory = &job->targets.inventory;
	*is_privileged = false;
	if (change_find_gpus(job->caller, &job->targets, err))
		return err->status;
	bool may_ask = true;
	for (size_t i = 0; i < inventory->count && !job->caller->wakes; i++) {
		may_ask &= inventory->gpus[i].state != RMT_STATE_ASLEEP;
		remark_asleep(job->caller, &inventory->gpus[i]);
	}
	struct rmt_error denial;
	*is_privileged = may_ask && !change_check_privilege(job->caller, "a reset", false, &denial);
	if (!*is_privileged)
		caller_remark(job->caller, NULL,
			      "a reset needs root, and only root sees all that would refuse it");
	return RMT_OK;
}

static enum rmt_status run_job(struct reset_job *job, struct rmt_error *err)
{
	bool is_dry_run = job->request->is_dry_run;
	bool is_privileged = true;
	if ((is_dry_run ? prepare_dry_run(job, &is_privileged, err) : prepare(job, err)) ||
	    require_rm(&job->targets, err) ||
	    persistence_read_all(&job->reader, &job->targets, job->persistence, err) ||
	    reset_read_state(&job->reader, &job->targets, job->targets.chosen, job->before, err))
		return err->status;
	bool may_begin = check_all(job, is_privileged);
	if (!is_dry_run)
		wakeup_defer_interrupts();
	if (may_begin && reset_each(job))
		return RMT_OK;
	return fail(err, never_ok(job->caller->worst), "no GPU %s reset",
		    is_dry_run ? "would be" : "was");
}

enum rmt_status reset_gpus(struct caller *caller, const struct reset_request *request,
			   struct rmt_error *err)
{
	struct reset_job *job = calloc(1, sizeof(*job));
	if (!job)
		return fail_no_memory(err);
	job->caller = caller;
	job->reader = *caller;
	job->reader.wakes |= !request->is_dry_run;
	job->request = request;
	enum rmt_status status = run_job(job, err);
	node_close(&job->node);
	free(job);
	return status;
}
