// SPDX-License-Identifier: MIT
/* The process that makes the steps. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "features/reset/progress.h"
#include "lib/health/history.h"
#include "lib/host/kernel_log.h"
#include "lib/rm/drain.h"

static void note_stop(struct reset_progress *progress)
{
	progress->has_stopped |= !rm_gpu_is_running(progress->plan.gpu.gpu_id);
}

/*
 * `keeper` is left with the GPU running. Only then does a drain tell RM to shut the NVLinks down
 * for a reset (client_resource.c), which Blackwell does not do otherwise.
 */
static enum rmt_status end_persistence(struct reset_progress *progress, struct worker_call *keeper,
				       struct rmt_error *err)
{
	const struct reset_plan *plan = &progress->plan;
	struct rmt_error cause;
	/* The daemon goes first, since it may have to take the GPU's NUMA memory offline. */
	progress->owes_daemons_mode = plan->persistence.is_daemons;
	if (plan->persistence.is_daemons) {
		if (persistence_set_daemons(&progress->caller, &plan->gpu, false, &cause))
			return fail(err, cause.status,
				    "nvidia-persistenced keeps it running (%s); stop that for the "
				    "time being: systemctl stop nvidia-persistenced",
				    cause.message);
		note_stop(progress);
	}
	progress->owes_legacy_mode = plan->persistence.is_legacy;
	if (plan->persistence.is_known &&
	    persistence_set_legacy(keeper, &progress->caller, &plan->gpu, false, &cause) &&
	    plan->persistence.is_legacy)
		return fail(err, cause.status,
			    "persistence mode keeps it running, and cannot be turned off (%s)",
			    cause.message);
	return RMT_OK;
}

static void resume_persistence(struct reset_progress *progress)
{
	struct gpu *gpu = &progress->plan.gpu;
	struct rmt_error error;
	struct worker_call worker = { 0 };
	if (!progress->owes_daemons_mode && !progress->owes_legacy_mode)
		return;
	note_stop(progress);
	gpu_find_node(gpu);
	if (progress->owes_daemons_mode &&
	    persistence_set_daemons(&progress->caller, gpu, true, &error))
		progress->failure_to_persist = error;
	else
		progress->owes_daemons_mode = false;
	if (progress->owes_legacy_mode &&
	    persistence_set_legacy(&worker, &progress->caller, gpu, true, &error))
		progress->failure_to_persist = error;
	else
		progress->owes_legacy_mode = false;
	worker_call_free(&worker);
}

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
	/* Linux would reset a GPU that has a driver too, and its drain has ended with the unbind.
	 */
	if (!pci_is_unbound(address))
		return fail(err, RMT_ERR_BUSY, "it still had a driver after the unbind");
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

static enum rmt_status go_forward(struct reset_progress *progress, struct worker_call *keeper,
				  struct rmt_error *err)
{
	/* Another command may have bound it anew since the checks, and users are found by node. */
	gpu_find_node(&progress->plan.gpu);
	if (end_persistence(progress, keeper, err))
		return err->status;
	progress->step = STEP_DRAIN;
	if (drain(progress, err))
		return err->status;
	progress->step = STEP_CHECK;
	if (progress->must_stop)
		return fail(err, RMT_ERR_FAILED, "interrupted");
	worker_call_free(keeper);
	if (reset_await_free_gpu(&progress->caller, &progress->plan, &progress->may_be_persistent,
				 err))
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

/* Leaves the GPU bound, open to users and as persistent as it was, wherever the steps have ended.
 */
static void restore(struct reset_progress *progress)
{
	const struct reset_plan *plan = &progress->plan;
	struct rmt_error *err = &progress->failure_to_restore;
	if (progress->has_set_methods)
		pci_set_reset_methods(plan->gpu.address, plan->pci.methods);
	if (pci_is_unbound(plan->gpu.address)) {
		progress->was_unbound = true;
		/* The unbind has waited for no user, so it was persistence that it ended. */
		progress->owes_legacy_mode |= progress->may_be_persistent && !progress->is_given_up;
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
	progress->step = STEP_RESUME_PERSISTENCE;
	if (!err->status)
		resume_persistence(progress);
}

void reset_run_steps(void *shared)
{
	struct reset_progress *progress = shared;
	struct worker_call keeper = { 0 };
	prctl(PR_SET_PDEATHSIG, 0);
	setsid();
	signal(SIGHUP, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	/* A process that follows one which has died only restores. */
	if (!progress->failure.status) {
		struct rmt_error error;
		if (go_forward(progress, &keeper, &error))
			progress->failure = error;
	}
	restore(progress);
	worker_call_free(&keeper);
	progress->step = STEP_END;
}
