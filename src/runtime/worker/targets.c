// SPDX-License-Identifier: MIT
#include "runtime/worker/targets.h"
#include "lib/telemetry/nvml_rule.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"
#include "runtime/worker/wakeup.h"

/* Each retry that fails holds a loop up for one deadline. */
#define DEADLINES_BEFORE_RETRY 5
#define DRIVER_CHECK (200 * MILLISECOND)

static enum rmt_status scan_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	return inventory_scan(args->result, err);
}

/* Without access to the driver, procfs still maps nodes to GPUs, and so shows which are here. */
static void identify_denied(struct caller *caller, struct targets *targets)
{
	struct inventory *inventory = &targets->inventory;
	for (size_t i = 0; i < inventory->count; i++) {
		inventory->gpus[i].is_unreachable = false;
		inventory->gpus[i].can_suspend = gpu_is_asleep(&inventory->gpus[i]);
	}
	struct rmt_error ignored;
	targets_identify(caller, targets, UINT32_MAX, &ignored);
	for (size_t i = 0; i < inventory->count; i++)
		inventory->gpus[i].is_unreachable = true;
	inventory_number(inventory);
}

static enum rmt_status scan(struct caller *caller, struct targets *targets, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { scan_in_worker, sizeof(struct inventory) };
	struct worker_call worker = { 0 };
	struct rmt_error failure;
	targets->driver_answers = !worker_call_run(&worker, &kind, NULL, caller->limits, &failure);
	if (targets->driver_answers)
		targets->inventory = *(const struct inventory *)worker_call_result(&worker, 0);
	worker_call_free(&worker);
	if (targets->driver_answers)
		return RMT_OK;

	enum rmt_state state = state_of_status(failure.status);
	if (state != RMT_STATE_OK)
		inventory_from_host(&targets->inventory, state);
	if (!targets->inventory.count || caller->needs_driver) {
		*err = failure;
		return failure.status;
	}
	if (state == RMT_STATE_DENIED)
		identify_denied(caller, targets);
	caller_complain(caller, NULL, &failure);
	return RMT_OK;
}

bool can_be_asked(const struct caller *caller, const struct gpu *gpu, bool opens)
{
	if (gpu->state == RMT_STATE_ASLEEP)
		return caller->wakes && gpu->index >= 0;
	if (gpu->is_unreachable)
		return false;
	if (opens)
		return gpu->index >= 0 && gpu->state == RMT_STATE_OK;
	return !gpu->can_suspend || caller->wakes || !gpu_is_asleep(gpu);
}

enum rmt_status targets_run(struct caller *caller, struct targets *targets, uint32_t positions,
			    struct worker_call *workers, const struct worker_call_kind *kind,
			    const void *context, struct rmt_error *err)
{
	struct gpu *gpus = targets->inventory.gpus;
	FOR_EACH_BIT(position, positions) {
		if (!can_be_asked(caller, &gpus[position], kind->opens_gpu))
			positions &= ~BIT(position);
	}
	if (!positions)
		return RMT_OK;
	if (worker_call_start_each(workers, kind, context, gpus, positions, caller->limits, err))
		return RMT_ERR_FAILED;
	worker_call_wait(workers);
	FOR_EACH_BIT(position, positions) {
		struct gpu *gpu = &gpus[position];
		struct rmt_error error;
		gpu->is_unreachable = !worker_call_reply(workers, position, &error);
		if (gpu->state != RMT_STATE_OK && gpu->state != RMT_STATE_ASLEEP)
			continue;
		gpu->state = state_of_status(error.status);
		targets->errors[position] = error;
	}
	return RMT_OK;
}

void targets_retry_hung(const struct caller *caller, struct targets *targets)
{
	struct gpu *gpus = targets->inventory.gpus;
	bool is_any_stuck = workers_reap_killed();
	uint32_t hung = 0;
	for (size_t i = 0; i < targets->inventory.count; i++)
		hung |= gpus[i].state == RMT_STATE_HUNG ? BIT(i) : 0;
	if (!targets->retry_time && (hung || targets->is_nvml_late))
		targets->retry_time = clock_now() + DEADLINES_BEFORE_RETRY * caller->limits.answer;
	if (!targets->retry_time || clock_now() < targets->retry_time || is_any_stuck)
		return;
	targets->retry_time = 0;
	targets->is_nvml_late = false;
	FOR_EACH_BIT(position, hung) {
		gpus[position].state = RMT_STATE_OK;
		gpus[position].is_unreachable = false;
		targets->errors[position] = (struct rmt_error){ 0 };
	}
}

enum rmt_gap targets_find_nvml_obstacle(const struct caller *caller, const struct targets *targets,
					struct rmt_error *err)
{
	if (!targets->is_nvml_late)
		return nvml_find_obstacle(&targets->inventory, caller->sources, caller->wakes, err);
	error_set(err, RMT_ERR_TIMEOUT,
		  "NVML has not answered an earlier call, so it was not asked");
	return RMT_GAP_TIMEOUT;
}

enum rmt_gap targets_gap(const struct targets *targets, size_t position)
{
	enum rmt_state state = targets->inventory.gpus[position].state;
	enum rmt_status status = targets->errors[position].status;
	return state == RMT_STATE_OK && status ? gap_of_status(status) : gap_of_state(state);
}

static enum rmt_status identify_in_worker(const struct worker_call_args *args,
					  struct rmt_error *err)
{
	(void)err;
	struct gpu *gpu = args->result;
	*gpu = *args->gpu;
	gpu_identify(gpu);
	return RMT_OK;
}

enum rmt_status targets_identify(struct caller *caller, struct targets *targets, uint32_t positions,
				 struct rmt_error *err)
{
	static const struct worker_call_kind kind = { identify_in_worker, sizeof(struct gpu) };
	struct worker_call workers = { 0 };
	struct gpu *gpus = targets->inventory.gpus;
	FOR_EACH_BIT(position, positions) {
		if (position >= targets->inventory.count || gpus[position].identified)
			positions &= ~BIT(position);
	}
	if (targets_run(caller, targets, positions, &workers, &kind, NULL, err))
		return err->status;
	FOR_EACH_BIT(position, positions) {
		const struct gpu *identified = worker_call_result(&workers, position);
		enum rmt_state state = gpus[position].state;
		if (identified) {
			gpus[position] = *identified;
			gpus[position].state = state;
		}
	}
	worker_call_free(&workers);
	return RMT_OK;
}

static uint32_t positions_here(const struct inventory *inventory, bool and_elsewhere)
{
	uint32_t positions = 0;
	for (size_t i = 0; i < inventory->count; i++)
		if (and_elsewhere || inventory->gpus[i].index >= 0)
			positions |= BIT(i);
	return positions;
}

static enum rmt_status choose(struct caller *caller, struct targets *targets, struct rmt_error *err)
{
	const struct inventory *inventory = &targets->inventory;
	const char *devices = caller->devices;
	bool wants_all = caller->wants_hidden_gpus;
	struct selector selector;
	targets->chosen = positions_here(inventory, wants_all);
	if (!targets->chosen || (devices && !positions_here(inventory, false)))
		return inventory_require_gpu(inventory, err);
	if (!devices)
		return RMT_OK;
	enum rmt_status status = selector_parse(devices, &selector, err);
	if (!status && selector_needs_uuids(&selector))
		status = targets_identify(caller, targets, positions_here(inventory, false), err);
	return status ? status : selector_apply(&selector, inventory, &targets->chosen, err);
}

static struct shunned_gpu {
	struct pci_address address;
	bool is_only_slow;
} shunned[RMT_MAX_GPUS];
static size_t shunned_count;

void targets_shun(struct pci_address address, bool is_only_slow)
{
	if (shunned_count < COUNT(shunned))
		shunned[shunned_count++] = (struct shunned_gpu){ address, is_only_slow };
}

static void mark_shunned(struct targets *targets)
{
	for (size_t i = 0; i < targets->inventory.count; i++) {
		struct gpu *gpu = &targets->inventory.gpus[i];
		for (size_t j = 0; j < shunned_count; j++) {
			if (compare_pci_addresses(gpu->address, shunned[j].address) != 0)
				continue;
			gpu->state = RMT_STATE_HUNG;
			gpu->is_unreachable = true;
			gpu->is_only_slow = shunned[j].is_only_slow;
			error_set(&targets->errors[i], RMT_ERR_TIMEOUT,
				  "it has not answered an earlier call, so it was not asked; look "
				  "for Xid in the kernel log");
		}
	}
}

void targets_await_driver(struct caller *caller)
{
	int64_t patience = caller->limits.start;
	int64_t until = clock_now() + patience;
	char message[128];
	if (module_find() != MODULE_ABSENT || !pci_has_gpu_for_nvidia())
		return;
	text_format(message, sizeof(message),
		    "the driver is not loaded; waiting for it for %s (--start-deadline)",
		    duration_text(patience).text);
	caller_remark(caller, NULL, message);
	/* The control node appears after the module, and one more pause lets the GPUs' appear. */
	for (bool is_ready = false;
	     !is_ready && clock_now() < until && !wakeup_was_interrupted();) {
		is_ready = module_find() != MODULE_ABSENT && host_access(RM_CONTROL_NODE) == 0;
		clock_sleep_until(MIN(clock_now() + DRIVER_CHECK, until));
	}
}

enum rmt_status targets_find(struct caller *caller, struct targets *targets, struct rmt_error *err)
{
	struct inventory *inventory = &targets->inventory;
	*targets = (struct targets){ 0 };
	enum rmt_status status = scan(caller, targets, err);
	mark_shunned(targets);
	/* An old driver maps device nodes to GPUs only in procfs. */
	if (!status && targets->driver_answers && !inventory->has_rm) {
		status = targets_identify(caller, targets, UINT32_MAX, err);
		inventory_number(inventory);
	}
	for (size_t i = 0; !status && targets->driver_answers && i < inventory->count; i++)
		if (!targets->errors[i].status)
			gpu_explain_state(&inventory->gpus[i], &targets->errors[i]);
	return status ? status : choose(caller, targets, err);
}

void targets_complain(struct caller *caller, const struct targets *targets)
{
	FOR_EACH_BIT(position, targets->chosen) {
		if (targets->errors[position].status)
			caller_complain(caller, &targets->inventory.gpus[position],
					&targets->errors[position]);
	}
}

void targets_complain_briefly(struct caller *caller, const struct targets *targets)
{
	const struct rmt_error *shared = NULL;
	bool is_shared = __builtin_popcount(targets->chosen) > 1;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct rmt_error *error = &targets->errors[position];
		is_shared &= error->status && targets->inventory.gpus[position].index >= 0 &&
			     (!shared || strcmp(shared->message, error->message) == 0);
		shared = error;
	}
	if (is_shared && shared)
		caller_complain(caller, NULL, shared);
	else
		targets_complain(caller, targets);
}

void remark_asleep(struct caller *caller, const struct gpu *gpu)
{
	if (gpu->state == RMT_STATE_ASLEEP && gpu->index >= 0)
		caller_remark(caller, gpu, "it is asleep, and was not opened; --wake wakes it");
}

enum rmt_status require_rm(const struct targets *targets, struct rmt_error *err)
{
	if (targets->inventory.has_rm || !targets->driver_answers)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "this needs driver %u or newer; %s can be read only through NVML",
		    rm_tables.drivers[0].branch, targets->inventory.driver_version);
}
