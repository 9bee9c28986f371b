// SPDX-License-Identifier: MIT
#include "features/gsp/history_poll.h"

#include "lib/base/util.h"
#include "lib/gpu/gsp.h"
#include "lib/host/aside.h"

/* Waits as worker_await_request() does, but fails if the GPU is to be unbound or changed. */
static enum rmt_status await_request(const struct worker_call_args *args, int64_t until,
				     enum worker_request *request, struct rmt_error *err)
{
	int64_t next_check = 0;
	do {
		if (clock_now() >= next_check && aside_is_asked(args->gpu->address))
			return fail(err, RMT_ERR_BUSY,
				    "an administrator is changing it, so rmtool has let go of it");
		if (gpu_check_binding(args->gpu, &next_check, err))
			return err->status;
		*request = worker_await_request(args, MIN(until, next_check));
	} while (*request == REQUEST_NONE && clock_now() < until);
	return RMT_OK;
}

static enum rmt_status poll_windows(const struct worker_call_args *args, struct rpc_tally *tally,
				    struct rmt_error *err)
{
	const struct history_settings *settings = args->context;
	struct history_result *result = args->result;
	struct rpc_history history;
	int64_t window_began = 0;
	uint32_t polls = 0;
	for (enum worker_request request = REQUEST_WAITING; request != REQUEST_TO_END;) {
		if (gsp_read_history(args->device, &history, err))
			return err->status;
		rpc_tally_add_history(tally, args->device->rm.abi, &history);
		polls++;
		if (request == REQUEST_WAITING) {
			enum rmt_status status = rpc_tally_sum_up(tally, &result->summary, err);
			if (status || !settings->keeps_polling)
				return status;
			window_began = clock_now();
			polls = 0;
			worker_reply(args, NULL);
		}
		/* A window's last poll is the one that its request brings. */
		uint32_t planned = settings->window / settings->poll_period;
		int64_t next_poll =
			polls + 1 < planned
				? window_began + (polls + 1) * settings->window / planned
				: NEVER;
		if (await_request(args, next_poll, &request, err))
			return err->status;
	}
	return RMT_OK;
}

static enum rmt_status poll_history(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct history_settings *settings = args->context;
	struct history_result *result = args->result;
	struct gsp_features features;
	if (gsp_read_features(args->device, &features, err))
		return err->status;
	result->has_gsp = true;
	struct rpc_tally tally = { .by_function = settings->by_function };
	enum rmt_status status = poll_windows(args, &tally, err);
	rpc_tally_free(&tally);
	return status;
}

const struct worker_call_kind history_poll_kind = { poll_history, sizeof(struct history_result),
						    .opens_gpu = true };
