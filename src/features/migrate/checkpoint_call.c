// SPDX-License-Identifier: MIT
#include "features/migrate/checkpoint_call.h"

#include <signal.h>

#include "lib/base/util.h"

static enum rmt_status take_steps(const struct worker_call_args *args, struct rmt_error *err)
{
	/* A terminal sends these to the whole group, and no step may be cut short. */
	static const int signals[] = { SIGHUP, SIGQUIT, SIGTSTP };
	struct cuda cuda;
	for (size_t i = 0; i < COUNT(signals); i++)
		signal(signals[i], SIG_IGN);
	if (cuda_load_for_all_gpus(&cuda, err))
		return err->status;
	do {
		err->status = cuda_checkpoint(&cuda, args->context, args->result, err);
		worker_reply(args, err);
	} while (worker_await_request(args, NEVER) == REQUEST_WAITING);
	return RMT_OK;
}

enum rmt_status checkpoint_call(struct worker_call *worker, const struct checkpoint_step *step,
				int64_t deadline, int *state, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { take_steps, sizeof(*state),
						      .request_size = sizeof(*step),
						      .omits_advice = true };
	const struct time_limits limits = { deadline };
	if (worker->exchange)
		worker_call_ask(worker, step, limits);
	else if (worker_call_start(worker, &kind, step, limits, err))
		return RMT_ERR_FAILED;
	worker_call_wait(worker);
	const int *result = worker_call_reply(worker, 0, err);
	if (result)
		*state = *result;
	else
		worker_call_free(worker);
	return err->status;
}
