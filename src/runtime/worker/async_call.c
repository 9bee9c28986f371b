// SPDX-License-Identifier: MIT
#include "runtime/worker/async_call.h"

#include <signal.h>

bool async_call_start(struct async_call *async_call, const char *title, void (*run)(void *context),
		      void *context, int64_t due)
{
	async_call->due = due;
	return worker_start(&async_call->worker, title, run, context, NULL) == RMT_OK;
}

enum async_call_state async_call_check(struct async_call *async_call, int64_t now)
{
	struct worker *worker = &async_call->worker;
	bool was_stuck = worker->is_stuck;
	if (!worker->pid)
		return ASYNC_CALL_IDLE;
	if (worker_has_ended(worker)) {
		workers_finish(worker, 1);
		return was_stuck ? ASYNC_CALL_IDLE : ASYNC_CALL_ENDED;
	}
	if (was_stuck || now <= async_call->due)
		return was_stuck ? ASYNC_CALL_STUCK : ASYNC_CALL_RUNNING;
	kill(worker->pid, SIGKILL);
	worker->is_stuck = true;
	return ASYNC_CALL_LATE;
}

void async_call_abandon(struct async_call *async_call)
{
	async_call->worker.is_stuck = true;
	workers_finish(&async_call->worker, 1);
}
