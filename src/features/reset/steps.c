// SPDX-License-Identifier: MIT
#include "features/reset/steps.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "features/settings/change.h"
#include "lib/base/util.h"
#include "lib/health/history.h"
#include "lib/host/kernel_log.h"
#include "lib/rm/drain.h"
#include "runtime/worker/wakeup.h"

#define PROGRESS_CHECK (5 * MILLISECOND)

enum step {
	STEP_DRAIN,
	STEP_CHECK,
	STEP_UNBIND,
	STEP_RESET,
	STEP_BIND,
	STEP_UNDRAIN,
	STEP_END,
};

static const char *const step_names[] = {
	[STEP_DRAIN] = "barring new users", [STEP_CHECK] = "the search for its users",
	[STEP_UNBIND] = "the unbind",	    [STEP_RESET] = "the PCI reset",
	[STEP_BIND] = "the bind",	    [STEP_UNDRAIN] = "admitting users again",
};

/* The front and the process that makes the steps share it. */
struct reset_progress {
	struct caller caller;
	struct reset_plan plan;
	pid_t front;
	_Atomic int step;
	_Atomic bool must_stop; /* no unbind is to begin any more */
	_Atomic bool is_given_up; /* the user was told of a failure, so no reset is to follow */
	bool has_drained, has_set_methods, was_unbound, was_reset;
	struct rmt_error failure, failure_to_restore;
};

/* Draining keeps anybody from opening the GPU between the search and the unbind. */
static enum rmt_status drain(struct reset_progress *progress, struct rmt_error *err)
{
	uint32_t gpu_id = progress->plan.gpu.gpu_id;
	bool was_drained = false;
	if (rm_read_drain(gpu_id, &was_drained, err))
		return err->status;
	progress->has_drained = !was_drained;
	return was_drained ? RMT_OK : rm_set_drain(gpu_id, true, err);
}

static enum rmt_status reset_function(struct reset_progress *progress, struct rmt_error *err)
{
	struct pci_address address = progress->plan.gpu.address;
	progress->has_set_methods = progress->plan.resets_the_bus;
	int result = progress->has_set_methods ? pci_set_reset_methods(address, "bus") : 0;
	if (!result)
		result = pci_reset(address);
	if (result)
		return fail(err, RMT_ERR_FAILED, "the PCI reset failed: %s",
			    result == -ENOTTY ? "none of Linux's methods worked"
					      : strerror(-result));
	progress->was_reset = true;
	kernel_log_write(reset_line(RESET_LINE_MADE, address).text, NULL);
	return RMT_OK;
}

static enum rmt_status go_forward(struct reset_progress *progress, struct rmt_error *err)
{
	if (drain(progress, err))
		return err->status;
	progress->step = STEP_CHECK;
	if (!progress->must_stop && reset_await_free_gpu(&progress->caller, &progress->plan, err))
		return err->status;
	progress->step = STEP_UNBIND;
	if (progress->must_stop || getppid() != progress->front)
		return fail(err, RMT_ERR_FAILED, "interrupted");
	int result = pci_unbind_nvidia(progress->plan.gpu.address);
	if (result)
		return fail(err, RMT_ERR_FAILED, "the unbind failed: %s", strerror(-result));
	progress->step = STEP_RESET;
	return progress->is_given_up ? RMT_OK : reset_function(progress, err);
}

/* Leaves the GPU bound and open to users, wherever the steps have ended. */
static void restore(struct reset_progress *progress)
{
	const struct reset_plan *plan = &progress->plan;
	struct rmt_error *err = &progress->failure_to_restore;
	if (progress->has_set_methods)
		pci_set_reset_methods(plan->gpu.address, plan->pci.methods);
	if (pci_is_unbound(plan->gpu.address)) {
		progress->was_unbound = true;
		progress->step = STEP_BIND;
		int result = pci_bind_nvidia(plan->gpu.address);
		/* udev or a person may have been quicker. */
		if (result && pci_is_unbound(plan->gpu.address))
			error_set(err, RMT_ERR_FAILED, "the bind failed: %s", strerror(-result));
	} else if (progress->has_drained && !progress->was_unbound) {
		progress->step = STEP_UNDRAIN;
		if (rm_set_drain(plan->gpu.gpu_id, false, err) == RMT_OK)
			err->status = RMT_OK;
	}
	progress->step = STEP_END;
}

static void make_steps(void *context)
{
	struct reset_progress *progress = context;
	prctl(PR_SET_PDEATHSIG, 0);
	setsid();
	signal(SIGHUP, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	/* A process that follows one which has died only restores. */
	if (!progress->failure.status) {
		struct rmt_error error;
		if (go_forward(progress, &error))
			progress->failure = error;
	}
	restore(progress);
}

/* Returns false if a step is late. */
static bool await_steps(struct reset_progress *progress, struct worker *worker, int64_t limit)
{
	int64_t due = NEVER;
	for (int step = -1; progress->step != STEP_END && !worker_has_ended(worker);) {
		if (progress->step != step) {
			step = progress->step;
			/* The search has a deadline of its own for each of its three parts. */
			due = clock_now() + limit +
			      (step == STEP_CHECK ? 3 * progress->caller.limits.start : 0);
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
	enum step step = MIN((int)progress->step, STEP_UNDRAIN);
	error_set(err, RMT_ERR_TIMEOUT, "%s did not end within %s; ", step_names[step],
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
			    "the GPU is bound and was not reset, and process %d admits users again "
			    "once the driver answers; if it never does, restart the machine",
			    pid);
	return RESET_UNFINISHED;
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
	text_append(err->message, sizeof(err->message), "; %s",
		    progress->was_unbound ? "the GPU is bound again, but was not reset, and its "
					    "settings are at their defaults"
					  : "nothing was changed");
	return progress->was_unbound ? RESET_FAILED : RESET_NOT_BEGUN;
}

static enum reset_outcome supervise(struct reset_progress *progress, struct rmt_error *err)
{
	const int64_t limit = change_time_limits(&progress->caller).answer;
	const struct value_text title = gpu_title(&progress->plan.gpu);
	for (int tries = 0; tries < 2 && progress->step != STEP_END; tries++) {
		struct worker worker;
		if (worker_start(&worker, title.text, make_steps, progress, err)) {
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
				    struct rmt_error *err)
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
