// SPDX-License-Identifier: MIT
#include "runtime/worker/errand.h"

#include <signal.h>

bool errand_start(struct errand *errand, const char *title, void (*run)(void *context),
		  void *context, int64_t due)
{
	errand->due = due;
	return worker_start(&errand->worker, title, run, context, NULL) == RMT_OK;
}

enum errand_state errand_check(struct errand *errand, int64_t now)
{
	struct worker *worker = &errand->worker;
	bool was_stuck = worker->is_stuck;
	if (!worker->pid)
		return ERRAND_IDLE;
	if (worker_has_ended(worker)) {
		workers_finish(worker, 1);
		return was_stuck ? ERRAND_IDLE : ERRAND_ENDED;
	}
	if (was_stuck || now <= errand->due)
		return was_stuck ? ERRAND_STUCK : ERRAND_RUNNING;
	kill(worker->pid, SIGKILL);
	worker->is_stuck = true;
	return ERRAND_LATE;
}

void errand_abandon(struct errand *errand)
{
	errand->worker.is_stuck = true;
	workers_finish(&errand->worker, 1);
}
