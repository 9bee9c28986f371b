// SPDX-License-Identifier: MIT
#include "features/reset/persistence.h"

#include "features/settings/steps.h"
#include "lib/base/util.h"
#include "lib/rm/persistence.h"

static enum rmt_status read_legacy(const struct worker_call_args *args, struct rmt_error *err)
{
	return rm_read_persistence(args->device, args->result, err);
}

enum rmt_status persistence_read_all(struct caller *caller, struct targets *targets,
				     struct persistence out[RMT_MAX_GPUS], struct rmt_error *err)
{
	static const struct worker_call_kind kind = { read_legacy, sizeof(bool),
						      .opens_gpu = true };
	struct targets asked = *targets;
	struct worker_call workers = { 0 };
	if (targets_run(caller, &asked, BIT(asked.inventory.count) - 1, &workers, &kind, NULL, err))
		return err->status;
	for (size_t i = 0; i < asked.inventory.count; i++) {
		const bool *is_on = worker_call_result(&workers, i);
		out[i] = (struct persistence){ is_on, is_on && *is_on };
		/* Any other failure is left to the reading, which finds out its cause. */
		if (asked.inventory.gpus[i].state == RMT_STATE_HUNG) {
			targets->inventory.gpus[i] = asked.inventory.gpus[i];
			targets->errors[i] = asked.errors[i];
		}
	}
	worker_call_free(&workers);
	return RMT_OK;
}

static enum rmt_status set_and_stay(const struct worker_call_args *args, struct rmt_error *err)
{
	if (rm_set_persistence(args->device, *(const bool *)args->context, err))
		return err->status;
	worker_reply(args, NULL);
	worker_await_request(args, NEVER);
	return RMT_OK;
}

enum rmt_status persistence_set_legacy(struct worker_call *worker, const struct caller *caller,
				       const struct gpu *gpu, bool on, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { set_and_stay, .opens_gpu = true };
	if (worker_call_start_each(worker, &kind, &on, gpu, BIT(0), change_time_limits(caller),
				   err))
		return err->status;
	worker_call_wait(worker);
	worker_call_reply(worker, 0, err);
	return err->status;
}

static enum rmt_status take_step(struct nvml_session *session, const struct caller *caller,
				 nvml_step *step, struct setting_change *change,
				 struct rmt_error *err)
{
	return nvml_session_run(session, change->position, step, change, sizeof(*change),
				change_time_limits(caller), err);
}

static enum rmt_status set_through_nvml(struct nvml_session *session, const struct caller *caller,
					bool on, struct rmt_error *err)
{
	struct setting_change change = { SETTING_PERSISTENCE,
					 __builtin_ctz(session->targets->chosen),
					 .written = { on } };
	enum rmt_status status = take_step(session, caller, setting_read, &change, err);
	if (status || change.now.current.first == on)
		return status;
	if (take_step(session, caller, setting_write, &change, err) ||
	    take_step(session, caller, setting_read, &change, err))
		return err->status;
	return change.now.current.first == on
		       ? RMT_OK
		       : fail(err, RMT_ERR_FAILED, "nvidia-persistenced ignores the request");
}

enum rmt_status persistence_set_daemons(const struct caller *caller, const struct gpu *gpu, bool on,
					struct rmt_error *err)
{
	const struct value_text address = pci_name(gpu->address);
	struct caller finder = *caller;
	struct targets targets;
	struct persistence ignored[RMT_MAX_GPUS];
	struct nvml_session session = { 0 };
	finder.devices = address.text;
	finder.wakes = true;
	enum rmt_status status = RMT_OK;
	if (change_find_gpus(&finder, &targets, err) ||
	    persistence_read_all(&finder, &targets, ignored, err) ||
	    nvml_session_open(&session, &finder, &targets, err) ||
	    set_through_nvml(&session, caller, on, err))
		status = err->status;
	nvml_session_close(&session, caller);
	return status;
}
