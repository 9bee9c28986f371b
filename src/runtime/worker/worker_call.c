// SPDX-License-Identifier: MIT
#include "runtime/worker/worker_call.h"

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

struct worker_call_slot {
	struct stopwatch stopwatch;
	_Atomic bool done;
	struct rmt_error error;
};

struct worker_call_memory {
	struct eventcount eventcount;
	struct deadlines deadlines;
	_Atomic bool is_over;
	struct worker_call_slot slots[RMT_MAX_GPUS];
	_Alignas(16) uint8_t results[];
};

struct assignment {
	const struct worker_calls *calls;
	size_t index;
};

static size_t result_stride(const struct worker_calls *calls)
{
	return (calls->kind->result_size + 15) / 16 * 16;
}

static size_t shared_size(const struct worker_calls *calls)
{
	return sizeof(struct worker_call_memory) + calls->count * result_stride(calls);
}

static void *result_of(const struct worker_calls *calls, size_t index)
{
	return calls->shared->results + index * result_stride(calls);
}

static bool another_goes_first(const void *context)
{
	const struct worker_calls *calls = context;
	for (size_t i = 0; i < calls->count; i++)
		if (!calls->shared->slots[i].done && !calls->shared->slots[i].stopwatch.starting)
			return true;
	return false;
}

static void note_start(void *context, bool starting)
{
	const struct assignment *assignment = context;
	struct worker_call_memory *shared = assignment->calls->shared;
	stopwatch_starting(&shared->slots[assignment->index].stopwatch, &shared->deadlines,
			   starting);
	eventcount_signal(&shared->eventcount);
	if (starting)
		deadlines_defer_start(&shared->deadlines, &shared->eventcount, another_goes_first,
				      assignment->calls);
}

static void linger(struct worker_call_memory *shared)
{
	for (;;) {
		uint32_t rings = eventcount_read(&shared->eventcount);
		if (shared->is_over)
			return;
		eventcount_wait(&shared->eventcount, rings, NEVER);
	}
}

static void run_in_worker(void *context)
{
	const struct assignment *assignment = context;
	const struct worker_calls *calls = assignment->calls;
	const struct gpu *gpu = calls->items[assignment->index].gpu;
	struct worker_call_slot *slot = &calls->shared->slots[assignment->index];
	const struct rm_start_watch watch = { note_start, context };
	struct worker_call_args call = { gpu, NULL, &watch, calls->context,
					 result_of(calls, assignment->index) };
	struct rm_device device;
	enum rmt_status status = RMT_OK;
	/* Resuming from suspension takes as long as a start. */
	bool is_waking = gpu && gpu->state == RMT_STATE_ASLEEP;
	if (is_waking)
		note_start(context, true);
	if (gpu && calls->kind->opens_gpu) {
		status = rm_device_open(&device, gpu->gpu_id, gpu->minor, &watch, &slot->error);
		call.device = status ? NULL : &device;
	}
	if (!status)
		status = calls->kind->run(&call, &slot->error);
	slot->error.status = status;
	if (is_waking)
		note_start(context, false);
	/* Before closing, which takes long if that stops the GPU. */
	slot->done = true;
	eventcount_signal(&calls->shared->eventcount);
	if (calls->kind->lingers)
		linger(calls->shared);
	if (call.device)
		rm_device_close(&device);
}

/* Until when a job is worth waiting for; 0 if none is. */
static int64_t unfinished_until(struct worker_calls *calls, int64_t now)
{
	struct worker_call_memory *shared = calls->shared;
	int64_t until = 0;
	for (size_t i = 0; i < calls->count; i++)
		if (!shared->slots[i].done && !worker_has_ended(&calls->workers[i]))
			until = MAX(until,
				    stopwatch_due(&shared->slots[i].stopwatch, &shared->deadlines));
	return until > now ? until : 0;
}

static void collect(struct worker_calls *calls, size_t index)
{
	struct worker_call *reply = &calls->items[index];
	struct worker *worker = &calls->workers[index];
	const struct worker_call_slot *slot = &calls->shared->slots[index];
	if (slot->done) {
		reply->error = slot->error;
		reply->result = result_of(calls, index);
	} else if (worker->has_ended) {
		worker_explain_end(worker, &reply->error);
	} else {
		worker->is_stuck = true;
		stopwatch_explain(&slot->stopwatch, &calls->shared->deadlines,
				  reply->gpu ? "it" : "the driver", &reply->error);
		worker_explain_silence(worker, &reply->error);
	}
}

enum rmt_status worker_calls_run(struct worker_calls *calls, int64_t deadline,
				 int64_t start_deadline, struct rmt_error *err)
{
	struct worker_call_memory *shared = shared_allocate(shared_size(calls));
	if (!shared)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	calls->shared = shared;
	deadlines_begin(&shared->deadlines, deadline, start_deadline);
	wakeup_use(&shared->eventcount);
	for (size_t i = 0; i < calls->count; i++) {
		struct assignment assignment = { calls, i };
		char title[GPU_TITLE_SIZE] = "driver";
		if (calls->items[i].gpu)
			gpu_title(calls->items[i].gpu, title);
		if (worker_start(&calls->workers[i], title, run_in_worker, &assignment, err))
			return RMT_ERR_FAILED;
	}
	for (;;) {
		uint32_t rings = eventcount_read(&shared->eventcount);
		int64_t until = unfinished_until(calls, clock_now());
		if (!until)
			break;
		wakeup_wait(&shared->eventcount, rings, until);
	}
	for (size_t i = 0; i < calls->count; i++)
		collect(calls, i);
	return RMT_OK;
}

void worker_calls_free(struct worker_calls *calls)
{
	if (!calls->shared)
		return;
	calls->shared->is_over = true;
	if (calls->kind->lingers)
		eventcount_signal(&calls->shared->eventcount);
	workers_finish(calls->workers, calls->count);
	shared_free(calls->shared, shared_size(calls));
	calls->shared = NULL;
}
