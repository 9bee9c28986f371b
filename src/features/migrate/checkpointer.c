// SPDX-License-Identifier: MIT
#include "features/migrate/checkpointer.h"

#include <signal.h>

#include "lib/base/deadline.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

struct checkpoint_desk {
	struct eventcount orders, answers;
	_Atomic uint32_t asked, answered;
	_Atomic bool is_over;
	struct checkpoint_step step;
	int state;
	struct rmt_error error;
};

static void serve(void *context)
{
	/* A terminal sends these to the whole group, and no step may be cut short. */
	static const int signals[] = { SIGHUP, SIGQUIT, SIGTSTP };
	struct checkpoint_desk *desk = context;
	struct cuda cuda;
	for (size_t i = 0; i < COUNT(signals); i++)
		signal(signals[i], SIG_IGN);
	enum rmt_status load_status = cuda_load_for_all_gpus(&cuda, &desk->error);
	for (uint32_t rings; rings = eventcount_read(&desk->orders), !desk->is_over;) {
		if (desk->answered == desk->asked) {
			eventcount_wait(&desk->orders, rings, NEVER);
			continue;
		}
		if (!load_status)
			desk->error.status =
				cuda_checkpoint(&cuda, &desk->step, &desk->state, &desk->error);
		desk->answered++;
		eventcount_signal(&desk->answers);
	}
}

static enum rmt_status start(struct checkpointer *checkpointer, struct rmt_error *err)
{
	checkpointer->desk = shared_allocate(sizeof(*checkpointer->desk));
	if (!checkpointer->desk)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	return worker_start(&checkpointer->worker, "driver", serve, checkpointer->desk, err);
}

static enum rmt_status await_answer(struct checkpointer *checkpointer, int64_t deadline,
				    struct rmt_error *err)
{
	struct checkpoint_desk *desk = checkpointer->desk;
	struct worker *worker = &checkpointer->worker;
	struct deadlines deadlines;
	struct stopwatch stopwatch = { 0 };
	deadlines_begin(&deadlines, deadline, deadline);
	int64_t until = stopwatch_due(&stopwatch, &deadlines);
	for (uint32_t rings;
	     rings = eventcount_read(&desk->answers), desk->answered != desk->asked;) {
		if (worker_has_ended(worker))
			return worker_explain_end(worker, err);
		if (clock_now() >= until) {
			worker->is_stuck = true;
			stopwatch_explain(&stopwatch, &deadlines, "the driver", err);
			worker_explain_silence(worker, err);
			return RMT_ERR_TIMEOUT;
		}
		wakeup_wait(&desk->answers, rings, until);
	}
	return RMT_OK;
}

enum rmt_status checkpointer_call(struct checkpointer *checkpointer,
				  const struct checkpoint_step *step, int64_t deadline, int *state,
				  struct rmt_error *err)
{
	enum rmt_status status = checkpointer->desk ? RMT_OK : start(checkpointer, err);
	struct checkpoint_desk *desk = checkpointer->desk;
	if (!status) {
		desk->step = *step;
		desk->asked++;
		eventcount_signal(&desk->orders);
		wakeup_use(&desk->answers);
		status = await_answer(checkpointer, deadline, err);
		wakeup_use(NULL);
	}
	if (status) {
		checkpointer_end(checkpointer);
		return status;
	}
	*state = desk->state;
	*err = desk->error;
	return err->status;
}

void checkpointer_end(struct checkpointer *checkpointer)
{
	struct checkpoint_desk *desk = checkpointer->desk;
	if (!desk)
		return;
	desk->is_over = true;
	eventcount_signal(&desk->orders);
	workers_finish(&checkpointer->worker, 1);
	shared_free(desk, sizeof(*desk));
	checkpointer->desk = NULL;
}
