// SPDX-License-Identifier: MIT
#include "features/settings/nvml_session.h"

#include <assert.h>
#include <signal.h>
#include <string.h>

#include "features/settings/change.h"
#include "lib/base/util.h"
#include "lib/telemetry/nvml_rule.h"

struct step_request {
	const struct inventory *inventory; /* the worker has it as it was at the fork */
	nvml_step *step; /* NULL to stop NVML */
	size_t position;
	_Alignas(16) uint8_t data[NVML_STEP_DATA_SIZE];
};

static enum rmt_status run_step(const struct nvml *nvml, const struct step_request *request,
				void *data, struct rmt_error *err)
{
	const struct gpu *gpu = &request->inventory->gpus[request->position];
	nvml_device device = NULL;
	memcpy(data, request->data, sizeof(request->data));
	/*
	 * A change of the MIG or persistence mode can end a handle, so each step takes a new one.
	 * Only the address names the GPU, since some virtual machines give several GPUs one UUID.
	 */
	if (!nvml_renew(nvml, NULL, &gpu->address, &device) &&
	    nvml_find(nvml, NULL, &gpu->address, &device, err)) {
		nvml_explain_absence(nvml, gpu->address, err);
		return err->code ? nvml_explain((int)err->code, "cannot open it", err)
				 : err->status;
	}
	return request->step(nvml, device, data, err);
}

static enum rmt_status serve_steps(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct step_request *request = args->context;
	struct nvml nvml;
	/* A terminal that closes signals the whole group, and the front may have steps to undo. */
	signal(SIGHUP, SIG_IGN);
	if (nvml_load(&nvml, err) ||
	    nvml_start_watched(&nvml, request->inventory, args->watch, err))
		return err->status;
	worker_reply(args, NULL);
	while (worker_await_request(args, NEVER) == REQUEST_WAITING && request->step) {
		struct rmt_error error;
		worker_reply(args, run_step(&nvml, request, args->result, &error) ? &error : NULL);
	}
	nvml_stop(&nvml);
	return RMT_OK;
}

enum rmt_status nvml_session_open(struct nvml_session *session, const struct caller *caller,
				  const struct targets *targets, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { serve_steps, NVML_STEP_DATA_SIZE,
						      .awaits_exit = true,
						      .request_size = sizeof(struct step_request),
						      .title = "NVML" };
	const struct step_request request = { &targets->inventory };
	*session = (struct nvml_session){ .targets = targets, .is_broken = true };
	if (nvml_find_obstacle(&targets->inventory, caller->sources, caller->wakes, err) ||
	    worker_call_run(&session->worker, &kind, &request, caller->limits, err))
		return err->status;
	session->is_broken = false;
	return RMT_OK;
}

enum rmt_status nvml_session_run(struct nvml_session *session, size_t position, nvml_step *step,
				 void *data, size_t size, struct time_limits limits,
				 struct rmt_error *err)
{
	struct step_request request = { &session->targets->inventory, step, position };
	assert(size <= sizeof(request.data));
	if (session->is_broken)
		return fail(err, RMT_ERR_TIMEOUT, "NVML has not finished an earlier call");
	memcpy(request.data, data, size);
	worker_call_ask(&session->worker, &request, limits);
	worker_call_wait(&session->worker);
	const void *result = worker_call_reply(&session->worker, 0, err);
	session->is_broken = !result;
	if (result)
		memcpy(data, result, size);
	return err->status;
}

void nvml_session_close(struct nvml_session *session, const struct caller *caller)
{
	if (session->worker.exchange && !session->is_broken) {
		worker_call_ask(&session->worker, &(struct step_request){ 0 },
				change_time_limits(caller));
		worker_call_wait(&session->worker);
	}
	worker_call_free(&session->worker);
	session->is_broken = true;
}

enum rmt_status nvml_explain(int result, const char *what, struct rmt_error *err)
{
	static const char *const causes[] = {
		[NVML_BAD_ARGUMENT] = "the driver refuses that value",
		[NVML_UNSUPPORTED] = "this GPU does not support it",
		[NVML_DENIED] = "it needs root",
		[NVML_NO_FUNCTION] = "this driver's NVML lacks the call",
		[NVML_LOST] = "the GPU has fallen off the bus",
		[NVML_NEEDS_RESET] = "the GPU needs a reset first",
		[NVML_IN_USE] = "the GPU is in use",
		[NVML_NO_RESOURCES] = "the GPU has no room for it",
		[NVML_WITHDRAWN] = "this driver no longer supports it",
	};
	if (result == NVML_OK)
		return RMT_OK;
	const char *cause = (size_t)result < COUNT(causes) ? causes[result] : NULL;
	enum rmt_status status = result == NVML_BAD_ARGUMENT ? RMT_ERR_ARGUMENT
				 : result == NVML_IN_USE     ? RMT_ERR_BUSY
							     : nvml_status_of(result);
	return fail_with_code(err, status, result, "%s: %s (%s, code %d)", what,
			      cause ? cause : "NVML failed", nvml_result_name(result), result);
}
