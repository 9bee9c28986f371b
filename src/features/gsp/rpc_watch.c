// SPDX-License-Identifier: MIT
#include "features/gsp/rpc_watch.h"

#include "lib/base/util.h"
#include "lib/gpu/gsp.h"
#include "runtime/worker/wakeup.h"

struct rpc_slot {
	struct stopwatch stopwatch;
	_Atomic uint32_t answered;
	_Atomic bool has_gsp, has_failed;
	struct rmt_error error;
	struct rpc_summary summary;
};

struct rpc_watch_memory {
	struct eventcount answers, orders;
	struct deadlines deadlines;
	_Atomic uint32_t asked; /* windows so far */
	_Atomic bool is_over;
	struct rpc_slot slots[];
};

struct post {
	const struct rpc_watch *watch;
	const struct gpu *gpu;
	struct rpc_slot *slot;
};

static size_t shared_size(const struct rpc_watch *watch)
{
	return sizeof(struct rpc_watch_memory) + watch->count * sizeof(struct rpc_slot);
}

static void note_start(void *context, bool starting)
{
	const struct post *post = context;
	struct rpc_watch_memory *shared = post->watch->shared;
	stopwatch_starting(&post->slot->stopwatch, &shared->deadlines, starting);
	eventcount_signal(&shared->answers);
}

/* Waits until another window is asked for, or the time has come. */
static enum rmt_status await_order(const struct post *post, int64_t until, uint32_t *asked)
{
	struct rpc_watch_memory *shared = post->watch->shared;
	for (int64_t next_look = 0;;) {
		uint32_t rings = eventcount_read(&shared->orders);
		if (gpu_check_binding(post->gpu, &next_look, &post->slot->error))
			return post->slot->error.status;
		*asked = shared->asked;
		if (shared->is_over || *asked != post->slot->answered || clock_now() >= until)
			return RMT_OK;
		eventcount_wait(&shared->orders, rings, MIN(until, next_look));
	}
}

static enum rmt_status poll_histories(const struct post *post, const struct rm_device *device,
				      struct rpc_tally *tally)
{
	struct rpc_watch_memory *shared = post->watch->shared;
	struct rpc_slot *slot = post->slot;
	struct rpc_history history;
	const struct rpc_watch *watch = post->watch;
	int64_t window_began = 0;
	uint32_t asked = shared->asked;
	for (uint32_t polls = 0;;) {
		enum rmt_status status = gsp_read_history(device, &history, &slot->error);
		if (status)
			return status;
		rpc_tally_add_history(tally, device->rm.abi, &history);
		polls++;
		if (asked != slot->answered) {
			status = rpc_tally_sum_up(tally, &slot->summary, &slot->error);
			if (status)
				return status;
			window_began = clock_now();
			polls = 0;
			slot->answered = asked;
			eventcount_signal(&shared->answers);
		}
		if (!watch->keeps_polling)
			return RMT_OK;
		/* A window's last poll is the one that ends it. */
		uint32_t planned = watch->window / watch->poll_period;
		int64_t next_poll = polls + 1 < planned
					    ? window_began + (polls + 1) * watch->window / planned
					    : NEVER;
		status = await_order(post, next_poll, &asked);
		if (status || shared->is_over)
			return status;
	}
}

static void follow(void *context)
{
	const struct post *post = context;
	const struct rm_start_watch start_watch = { note_start, context };
	struct rpc_slot *slot = post->slot;
	struct rpc_tally tally = { .by_function = post->watch->by_function };
	struct gsp_features features;
	struct rm_device device;
	/* Resuming from suspension takes as long as a start. */
	bool is_waking = post->gpu->state == RMT_STATE_ASLEEP;
	if (is_waking)
		note_start(context, true);
	enum rmt_status status = rm_device_open(&device, post->gpu->gpu_id, post->gpu->minor,
						&start_watch, &slot->error);
	bool is_open = !status;
	if (!status)
		status = gsp_read_features(&device, &features, &slot->error);
	if (is_waking)
		note_start(context, false);
	slot->has_gsp = !status;
	if (!status)
		status = poll_histories(post, &device, &tally);
	slot->has_failed = status != RMT_OK;
	eventcount_signal(&post->watch->shared->answers);
	rpc_tally_free(&tally);
	if (is_open)
		rm_device_close(&device);
}

enum rmt_status rpc_watch_start(struct rpc_watch *watch, int64_t deadline, int64_t start_deadline,
				struct rmt_error *err)
{
	struct rpc_watch_memory *shared = shared_allocate(shared_size(watch));
	if (!shared)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	watch->shared = shared;
	shared->asked = 1;
	deadlines_begin(&shared->deadlines, deadline, start_deadline);
	wakeup_use(&shared->answers);
	for (size_t i = 0; i < watch->count; i++) {
		struct post post = { watch, watch->followers[i].gpu, &shared->slots[i] };
		char title[GPU_TITLE_SIZE];
		if (worker_start(&watch->workers[i], gpu_title(post.gpu, title), follow, &post,
				 err))
			return RMT_ERR_FAILED;
	}
	return RMT_OK;
}

/* Until when an answer is worth waiting for; 0 if none is. */
static int64_t unanswered_until(struct rpc_watch *watch)
{
	struct rpc_watch_memory *shared = watch->shared;
	int64_t until = 0;
	for (size_t i = 0; i < watch->count; i++) {
		struct rpc_slot *slot = &shared->slots[i];
		if (!watch->followers[i].error.status && slot->answered != shared->asked &&
		    !slot->has_failed && !worker_has_ended(&watch->workers[i]))
			until = MAX(until, stopwatch_due(&slot->stopwatch, &shared->deadlines));
	}
	return until > clock_now() ? until : 0;
}

static void take_answer(struct rpc_watch *watch, size_t index)
{
	struct rpc_follower *follower = &watch->followers[index];
	struct worker *worker = &watch->workers[index];
	const struct rpc_slot *slot = &watch->shared->slots[index];
	follower->summary = NULL;
	follower->is_about_history = slot->has_gsp;
	if (slot->answered == watch->shared->asked) {
		follower->summary = &slot->summary;
	} else if (slot->has_failed) {
		follower->error = slot->error;
	} else if (worker->has_ended) {
		worker_explain_end(worker, &follower->error);
	} else {
		worker->is_stuck = true;
		stopwatch_explain(&slot->stopwatch, &watch->shared->deadlines, "it",
				  &follower->error);
		worker_explain_silence(worker, &follower->error);
	}
}

void rpc_watch_collect(struct rpc_watch *watch)
{
	struct rpc_watch_memory *shared = watch->shared;
	if (watch->has_collected) {
		deadlines_begin(&shared->deadlines, shared->deadlines.answer,
				shared->deadlines.start);
		shared->asked++;
		eventcount_signal(&shared->orders);
	}
	watch->has_collected = true;
	for (;;) {
		uint32_t rings = eventcount_read(&shared->answers);
		int64_t until = unanswered_until(watch);
		if (!until)
			break;
		wakeup_wait(&shared->answers, rings, until);
	}
	for (size_t i = 0; i < watch->count; i++)
		if (!watch->followers[i].error.status)
			take_answer(watch, i);
}

bool rpc_watch_sleep_until(struct rpc_watch *watch, int64_t until)
{
	for (;;) {
		uint32_t rings = eventcount_read(&watch->shared->answers);
		if (wakeup_was_interrupted() || clock_now() >= until)
			return !wakeup_was_interrupted();
		wakeup_wait(&watch->shared->answers, rings, until);
	}
}

void rpc_watch_free(struct rpc_watch *watch)
{
	if (watch->shared) {
		watch->shared->is_over = true;
		eventcount_signal(&watch->shared->orders);
	}
	workers_finish(watch->workers, watch->count);
	shared_free(watch->shared, shared_size(watch));
	watch->shared = NULL;
}
