// SPDX-License-Identifier: MIT
/* The front's side of the steps: their deadlines, and what the user is told. */
#include <string.h>
#include <unistd.h>

#include "features/reset/progress.h"
#include "features/reset/steps.h"
#include "features/settings/change.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

#define PROGRESS_CHECK (5 * MILLISECOND)

static const struct {
	const char *name;
	int inner_waits; /* how many parts of it have a deadline of their own */
} steps[] = {
	[STEP_END_PERSISTENCE] = { "turning persistence off", 8 },
	[STEP_DRAIN] = { "barring new users" },
	[STEP_CHECK] = { "the search for its users", 3 },
	[STEP_UNBIND] = { "the unbind" },
	[STEP_RESET] = { "the PCI reset" },
	[STEP_BIND] = { "the bind" },
	[STEP_UNDRAIN] = { "admitting users again" },
	[STEP_RESUME_PERSISTENCE] = { "turning persistence on", 8 },
};

/* Returns false if a step is late. */
static bool await_steps(struct reset_progress *progress, struct worker *worker, int64_t limit)
{
	int64_t due = NEVER;
	for (int step = -1; progress->step != STEP_END && !worker_has_ended(worker);) {
		if (progress->step != step) {
			step = progress->step;
			due = clock_now() + limit +
			      steps[MIN(step, STEP_END - 1)].inner_waits *
				      MAX(limit, progress->caller.limits.start);
		}
		if (clock_now() > due)
			return false;
		progress->must_stop |= wakeup_was_interrupted();
		clock_sleep_until(clock_now() + PROGRESS_CHECK);
		calls_print();
	}
	return true;
}

static enum reset_outcome explain_late_step(const struct reset_progress *progress, pid_t pid,
					    int64_t limit, struct rmt_error *err)
{
	enum reset_step step = MIN((int)progress->step, STEP_END - 1);
	error_set(err, RMT_ERR_TIMEOUT, "%s did not end within %s; ", steps[step].name,
		  duration_text(limit).text);
	if (step >= STEP_UNBIND && step <= STEP_BIND)
		text_append(
			err->message, sizeof(err->message),
			"%sthe GPU is unbound, and process %d binds it as soon as it can; if that "
			"process is killed, run: %s",
			step == STEP_UNBIND ? "rmtool health says what it waits for; " : "", pid,
			pci_bind_command(progress->plan.gpu.address).text);
	else
		text_append(err->message, sizeof(err->message),
			    "the GPU is bound and was %sreset, and process %d restores it once the "
			    "driver answers; if it never does, restart the machine",
			    progress->was_reset ? "" : "not ", pid);
	return RESET_UNFINISHED;
}

static bool owes_persistence(const struct reset_progress *progress)
{
	return progress->owes_legacy_mode || progress->owes_daemons_mode;
}

static void explain_persistence(const struct reset_progress *progress,
				struct reset_persistence *out)
{
	const struct rmt_error *cause = &progress->failure_to_persist;
	*out = (struct reset_persistence){ reset_ends_persistence(&progress->plan) ||
					   (progress->may_be_persistent && progress->was_unbound &&
					    !progress->is_given_up) };
	if (owes_persistence(progress))
		error_set(&out->loss, never_ok(cause->status),
			  "persistence mode is not on again (%s); turn it on with: rmtool gpu set "
			  "-d %s --persistence=on",
			  cause->status ? cause->message : "the reset has not got that far",
			  pci_name(progress->plan.gpu.address).text);
}

static enum reset_outcome explain_end(const struct reset_progress *progress, struct rmt_error *err)
{
	struct pci_address address = progress->plan.gpu.address;
	const struct rmt_error *first =
		progress->failure.status ? &progress->failure : &progress->failure_to_restore;
	bool is_unbound = pci_is_unbound(address);
	if (progress->was_reset && !is_unbound)
		return RESET_DONE;
	*err = *first;
	err->status = never_ok(err->status);
	if (is_unbound) {
		text_append(
			err->message, sizeof(err->message),
			"; the GPU was %sreset, and is unbound; look for NVRM in the kernel log, "
			"and bind it with: %s",
			progress->was_reset ? "" : "not ", pci_bind_command(address).text);
		return RESET_UNFINISHED;
	}
	if (progress->step != STEP_END || progress->failure_to_restore.status) {
		text_append(err->message, sizeof(err->message),
			    "; the GPU is bound, but may refuse new users until a reset succeeds");
		return RESET_UNFINISHED;
	}
	if (!progress->was_unbound && !progress->has_stopped) {
		text_append(err->message, sizeof(err->message), "; %s",
			    owes_persistence(progress) ? "the GPU was not reset"
						       : "nothing was changed");
		return RESET_NOT_BEGUN;
	}
	text_append(err->message, sizeof(err->message), "; the GPU %s",
		    progress->was_unbound ? "is bound again, but was not reset, and its settings "
					    "are at their defaults"
					  : "was not reset, but its power limit, clocks and "
					    "accounting are at their defaults");
	return RESET_FAILED;
}

static enum reset_outcome supervise(struct reset_progress *progress, struct rmt_error *err)
{
	const int64_t limit = change_time_limits(&progress->caller).answer;
	const struct value_text title = gpu_title(&progress->plan.gpu);
	for (int tries = 0; tries < 2 && progress->step != STEP_END; tries++) {
		struct worker worker;
		if (worker_start(&worker, title.text, reset_run_steps, progress, err)) {
			if (tries)
				break;
			return RESET_NOT_BEGUN;
		}
		if (!await_steps(progress, &worker, limit)) {
			progress->must_stop = progress->is_given_up = true;
			shared_free(worker.calls, sizeof(*worker.calls));
			return explain_late_step(progress, worker.pid, limit, err);
		}
		if (progress->step != STEP_END && !progress->failure.status)
			worker_explain_end(&worker, &progress->failure);
		workers_finish(&worker, 1);
	}
	return explain_end(progress, err);
}

enum reset_outcome reset_make_steps(const struct caller *caller, const struct reset_plan *plan,
				    struct reset_persistence *persistence, struct rmt_error *err)
{
	struct reset_progress *progress = shared_allocate(sizeof(*progress));
	if (!progress) {
		(void)fail_no_memory(err);
		return RESET_NOT_BEGUN;
	}
	progress->caller = *caller;
	progress->plan = *plan;
	progress->front = getpid();
	enum reset_outcome outcome = supervise(progress, err);
	explain_persistence(progress, persistence);
	shared_free(progress, sizeof(*progress));
	return outcome;
}

void reset_tell_steps(const struct caller *caller, const struct reset_plan *plan)
{
	const struct gpu *gpu = &plan->gpu;
	const char *methods = plan->resets_the_bus ? "bus" : plan->pci.methods;
	if (*plan->leaving)
		caller_remark(caller, gpu,
			      formatted("would have %s step aside", plan->leaving).text);
	if (reset_ends_persistence(plan))
		caller_remark(
			caller, gpu,
			formatted("would turn %s persistence mode off, and on again at the end",
				  plan->persistence.is_daemons ? "nvidia-persistenced's"
							       : "the driver's")
				.text);
	caller_remark(caller, gpu, "would bar new users, and check again that nothing uses it");
	caller_remark(
		caller, gpu,
		formatted("would unbind it: echo %s > " NVIDIA_UNBIND, pci_name(gpu->address).text)
			.text);
	caller_remark(caller, gpu,
		      formatted("would reset it%s%.*s: echo 1 > %s", *methods ? " by " : "",
				(int)strcspn(methods, " "), methods,
				pci_path(gpu->address, "reset").text)
			      .text);
	caller_remark(caller, gpu,
		      formatted("would bind it: %s", pci_bind_command(gpu->address).text).text);
	caller_remark(caller, gpu,
		      "would start it, and clear its faults; it would lose its power limit, locked "
		      "and application clocks, compute mode, accounting and MIG instances");
}
