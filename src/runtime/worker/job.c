// SPDX-License-Identifier: MIT
#include "runtime/worker/job.h"

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

struct job_slot {
	struct stopwatch stopwatch;
	_Atomic bool done;
	struct rmt_error error;
};

struct job_board {
	struct bell bell;
	struct deadlines deadlines;
	_Atomic bool is_over;
	struct job_slot slots[RMT_MAX_GPUS];
	_Alignas(16) uint8_t results[];
};

struct assignment {
	const struct jobs *jobs;
	size_t index;
};

static size_t result_stride(const struct jobs *jobs)
{
	return (jobs->kind->result_size + 15) / 16 * 16;
}

static size_t board_size(const struct jobs *jobs)
{
	return sizeof(struct job_board) + jobs->count * result_stride(jobs);
}

static void *result_of(const struct jobs *jobs, size_t index)
{
	return jobs->board->results + index * result_stride(jobs);
}

static bool another_goes_first(const void *context)
{
	const struct jobs *jobs = context;
	for (size_t i = 0; i < jobs->count; i++)
		if (!jobs->board->slots[i].done && !jobs->board->slots[i].stopwatch.starting)
			return true;
	return false;
}

static void note_start(void *context, bool starting)
{
	const struct assignment *assignment = context;
	struct job_board *board = assignment->jobs->board;
	stopwatch_starting(&board->slots[assignment->index].stopwatch, &board->deadlines, starting);
	bell_ring(&board->bell);
	if (starting)
		deadlines_defer_start(&board->deadlines, &board->bell, another_goes_first,
				      assignment->jobs);
}

static void linger(struct job_board *board)
{
	for (;;) {
		uint32_t rings = bell_count(&board->bell);
		if (board->is_over)
			return;
		bell_wait(&board->bell, rings, NEVER);
	}
}

static void do_job(void *context)
{
	const struct assignment *assignment = context;
	const struct jobs *jobs = assignment->jobs;
	const struct gpu *gpu = jobs->items[assignment->index].gpu;
	struct job_slot *slot = &jobs->board->slots[assignment->index];
	const struct rm_start_watch watch = { note_start, context };
	struct job_call call = { gpu, NULL, &watch, jobs->context,
				 result_of(jobs, assignment->index) };
	struct rm_device device;
	enum rmt_status status = RMT_OK;
	/* Resuming from suspension takes as long as a start. */
	bool is_waking = gpu && gpu->state == RMT_STATE_ASLEEP;
	if (is_waking)
		note_start(context, true);
	if (gpu && jobs->kind->opens_gpu) {
		status = rm_device_open(&device, gpu->gpu_id, gpu->minor, &watch, &slot->error);
		call.device = status ? NULL : &device;
	}
	if (!status)
		status = jobs->kind->run(&call, &slot->error);
	slot->error.status = status;
	if (is_waking)
		note_start(context, false);
	/* Before closing, which takes long if that stops the GPU. */
	slot->done = true;
	bell_ring(&jobs->board->bell);
	if (jobs->kind->lingers)
		linger(jobs->board);
	if (call.device)
		rm_device_close(&device);
}

/* Until when a job is worth waiting for; 0 if none is. */
static int64_t unfinished_until(struct jobs *jobs, int64_t now)
{
	struct job_board *board = jobs->board;
	int64_t until = 0;
	for (size_t i = 0; i < jobs->count; i++)
		if (!board->slots[i].done && !worker_has_ended(&jobs->workers[i]))
			until = MAX(until,
				    stopwatch_due(&board->slots[i].stopwatch, &board->deadlines));
	return until > now ? until : 0;
}

static void collect(struct jobs *jobs, size_t index)
{
	struct job *job = &jobs->items[index];
	struct worker *worker = &jobs->workers[index];
	const struct job_slot *slot = &jobs->board->slots[index];
	if (slot->done) {
		job->error = slot->error;
		job->result = result_of(jobs, index);
	} else if (worker->has_ended) {
		worker_explain_end(worker, &job->error);
	} else {
		worker->is_stuck = true;
		stopwatch_explain(&slot->stopwatch, &jobs->board->deadlines,
				  job->gpu ? "it" : "the driver", &job->error);
		worker_explain_silence(worker, &job->error);
	}
}

enum rmt_status jobs_run(struct jobs *jobs, int64_t deadline, int64_t start_deadline,
			 struct rmt_error *err)
{
	struct job_board *board = shared_allocate(board_size(jobs));
	if (!board)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	jobs->board = board;
	deadlines_begin(&board->deadlines, deadline, start_deadline);
	wakeup_use(&board->bell);
	for (size_t i = 0; i < jobs->count; i++) {
		struct assignment assignment = { jobs, i };
		char title[GPU_TITLE_SIZE] = "driver";
		if (jobs->items[i].gpu)
			gpu_title(jobs->items[i].gpu, title);
		if (worker_start(&jobs->workers[i], title, do_job, &assignment, err))
			return RMT_ERR_FAILED;
	}
	for (;;) {
		uint32_t rings = bell_count(&board->bell);
		int64_t until = unfinished_until(jobs, clock_now());
		if (!until)
			break;
		wakeup_wait(&board->bell, rings, until);
	}
	for (size_t i = 0; i < jobs->count; i++)
		collect(jobs, i);
	return RMT_OK;
}

void jobs_free(struct jobs *jobs)
{
	if (!jobs->board)
		return;
	jobs->board->is_over = true;
	if (jobs->kind->lingers)
		bell_ring(&jobs->board->bell);
	workers_finish(jobs->workers, jobs->count);
	shared_free(jobs->board, board_size(jobs));
	jobs->board = NULL;
}
