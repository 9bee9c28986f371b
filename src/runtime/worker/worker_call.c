// SPDX-License-Identifier: MIT
#include "runtime/worker/worker_call.h"

#include <signal.h>
#include <string.h>

#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

struct mailbox {
	struct stopwatch stopwatch;
	_Atomic uint32_t answered; /* the number of the request that worker_reply() last answered */
	_Atomic bool has_returned;
	/* These are two, since a handler may return while the front reads its last reply. */
	struct rmt_error replied_error, returned_error;
};

/* The memory that the front shares with the workers of one call. */
struct exchange {
	struct eventcount requests, replies;
	struct deadlines deadlines;
	_Atomic uint32_t asked; /* the number of the latest request */
	_Atomic bool is_over;
	struct mailbox mailboxes[RMT_MAX_GPUS];
	_Alignas(16) uint8_t bytes[]; /* the request, then the result of each position */
};

/* A worker's own state. Its handler sees only the first member. */
struct assignment {
	struct worker_call_args args;
	const struct worker_call *call;
	struct mailbox *mailbox;
	bool is_waking;
};

static size_t result_offset(const struct worker_call_kind *kind, size_t position)
{
	return round_up(kind->request_size, 16) + position * round_up(kind->result_size, 16);
}

static size_t exchange_size(const struct worker_call *call)
{
	size_t count = call->positions ? 32 - (size_t)__builtin_clz(call->positions) : 0;
	return sizeof(struct exchange) + result_offset(&call->kind, count);
}

static bool has_reply(const struct exchange *exchange, const struct mailbox *mailbox)
{
	return mailbox->has_returned || mailbox->answered == exchange->asked;
}

static bool another_goes_first(const void *context)
{
	const struct worker_call *call = context;
	FOR_EACH_BIT(position, call->positions) {
		const struct mailbox *mailbox = &call->exchange->mailboxes[position];
		if (!has_reply(call->exchange, mailbox) && !mailbox->stopwatch.starting)
			return true;
	}
	return false;
}

static void note_start(void *context, bool starting)
{
	const struct assignment *own = context;
	struct exchange *exchange = own->call->exchange;
	stopwatch_starting(&own->mailbox->stopwatch, &exchange->deadlines, starting);
	eventcount_signal(&exchange->replies);
	if (starting)
		deadlines_defer_start(&exchange->deadlines, &exchange->replies, another_goes_first,
				      own->call);
}

/* A GPU that was asleep counts as starting until the first reply. */
static void finish_waking(struct assignment *own)
{
	if (own->is_waking)
		note_start(own, false);
	own->is_waking = false;
}

void worker_reply(const struct worker_call_args *args, const struct rmt_error *error)
{
	struct assignment *own = (struct assignment *)args;
	struct exchange *exchange = own->call->exchange;
	finish_waking(own);
	own->mailbox->replied_error = error ? *error : (struct rmt_error){ 0 };
	own->mailbox->answered++;
	eventcount_signal(&exchange->replies);
}

enum worker_request worker_await_request(const struct worker_call_args *args, int64_t until)
{
	const struct assignment *own = (const struct assignment *)args;
	struct exchange *exchange = own->call->exchange;
	for (;;) {
		uint32_t seen = eventcount_read(&exchange->requests);
		if (exchange->is_over)
			return REQUEST_TO_END;
		if (!has_reply(exchange, own->mailbox))
			return REQUEST_WAITING;
		if (clock_now() >= until)
			return REQUEST_NONE;
		eventcount_wait(&exchange->requests, seen, until);
	}
}

void worker_renew_deadline(const void *args)
{
	const struct assignment *own = args;
	stopwatch_run(&own->mailbox->stopwatch, &own->call->exchange->deadlines);
}

static void run_handler(void *assignment)
{
	struct assignment *own = assignment;
	struct worker_call_args *args = &own->args;
	const struct gpu *gpu = args->gpu;
	const struct rm_start_watch watch = { note_start, own };
	struct rmt_error *err = &own->mailbox->returned_error;
	struct rm_device device;
	enum rmt_status status = RMT_OK;
	args->watch = &watch;
	own->is_waking = gpu && gpu->state == RMT_STATE_ASLEEP;
	if (own->is_waking)
		note_start(own, true);
	if (gpu && own->call->kind.opens_gpu) {
		status = rm_device_open(&device, gpu->gpu_id, gpu->minor, &watch, err);
		args->device = status ? NULL : &device;
	}
	err->status = status ? status : own->call->kind.run(args, err);
	finish_waking(own);
	/* The reply goes out first, since a close that stops the GPU takes long. */
	own->mailbox->has_returned = true;
	eventcount_signal(&own->call->exchange->replies);
	if (args->device)
		rm_device_close(&device);
}

void worker_call_ask(struct worker_call *call, const void *context, struct time_limits limits)
{
	struct exchange *exchange = call->exchange;
	if (call->kind.request_size)
		memcpy(exchange->bytes, context, call->kind.request_size);
	deadlines_begin(&exchange->deadlines, limits.answer, limits.start);
	call->replied = 0;
	if (exchange->asked++)
		eventcount_signal(&exchange->requests);
}

static enum rmt_status start_worker(struct worker_call *call, size_t position,
				    const struct gpu *gpu, const void *context,
				    struct rmt_error *err)
{
	const struct worker_call_kind *kind = &call->kind;
	uint8_t *bytes = call->exchange->bytes;
	struct assignment assignment = {
		.args = { .gpu = gpu,
			  .context = kind->request_size ? bytes : context,
			  .result = bytes + result_offset(kind, position) },
		.call = call,
		.mailbox = &call->exchange->mailboxes[position],
	};
	const char *title = kind->title ? kind->title : "driver";
	return worker_start(&call->workers[position], gpu ? gpu_title(gpu).text : title,
			    run_handler, &assignment, err);
}

enum rmt_status worker_call_start_each(struct worker_call *call,
				       const struct worker_call_kind *kind, const void *context,
				       const struct gpu *gpus, uint32_t positions,
				       struct time_limits limits, struct rmt_error *err)
{
	if (worker_call_is_busy(call))
		return fail(err, RMT_ERR_BUSY, "an earlier worker has not ended yet");
	worker_call_free(call);
	*call = (struct worker_call){ *kind, .is_per_gpu = gpus, .positions = positions };
	call->exchange = shared_allocate(exchange_size(call));
	if (!call->exchange)
		return fail_no_memory(err);
	worker_call_ask(call, context, limits);
	wakeup_catch_exits();
	FOR_EACH_BIT(position, positions) {
		if (start_worker(call, position, gpus ? &gpus[position] : NULL, context, err)) {
			worker_call_free(call);
			return RMT_ERR_FAILED;
		}
	}
	return RMT_OK;
}

enum rmt_status worker_call_start(struct worker_call *call, const struct worker_call_kind *kind,
				  const void *context, struct time_limits limits,
				  struct rmt_error *err)
{
	return worker_call_start_each(call, kind, context, NULL, BIT(0), limits, err);
}

static int64_t due_time(const struct worker_call *call, size_t position)
{
	return stopwatch_due(&call->exchange->mailboxes[position].stopwatch,
			     &call->exchange->deadlines);
}

/* Returns the latest deadline of the workers that are still awaited, or 0 if none is. */
static int64_t awaited_until(struct worker_call *call)
{
	int64_t until = 0;
	FOR_EACH_BIT(position, call->positions) {
		struct worker *worker = &call->workers[position];
		const struct mailbox *mailbox = &call->exchange->mailboxes[position];
		bool is_done = has_reply(call->exchange, mailbox) &&
			       !(call->kind.awaits_exit && mailbox->has_returned);
		if (!is_done && !worker->is_stuck && !worker_has_ended(worker))
			until = MAX(until, due_time(call, position));
	}
	return until;
}

/* Settles who has replied in time, so that a reply which comes later changes nothing. */
static void collect_replies(struct worker_call *call)
{
	FOR_EACH_BIT(position, call->positions) {
		struct worker *worker = &call->workers[position];
		if (!worker->is_stuck &&
		    has_reply(call->exchange, &call->exchange->mailboxes[position]))
			call->replied |= BIT(position);
		else if (!worker->has_ended)
			worker->is_stuck = true;
	}
}

void worker_call_wait(struct worker_call *call)
{
	struct eventcount *replies = &call->exchange->replies;
	wakeup_use(replies);
	for (;;) {
		uint32_t seen = eventcount_read(replies);
		int64_t until = awaited_until(call);
		if (until <= clock_now())
			break;
		wakeup_wait(replies, seen, until);
	}
	wakeup_use(NULL);
	collect_replies(call);
}

enum rmt_status worker_call_run(struct worker_call *call, const struct worker_call_kind *kind,
				const void *context, struct time_limits limits,
				struct rmt_error *err)
{
	if (worker_call_start(call, kind, context, limits, err))
		return err->status;
	worker_call_wait(call);
	worker_call_reply(call, 0, err);
	return err->status;
}

enum worker_call_state worker_call_poll(struct worker_call *call, int64_t now)
{
	struct worker *worker = &call->workers[0];
	if (!worker_call_is_busy(call) || (worker->is_stuck && worker_has_ended(worker))) {
		worker_call_free(call);
		return CALL_IDLE;
	}
	if (worker->is_stuck)
		return CALL_STUCK;
	if (!worker_has_ended(worker) && now <= due_time(call, 0))
		return CALL_RUNNING;
	collect_replies(call);
	if (worker->has_ended)
		return CALL_ENDED;
	kill(worker->pid, SIGKILL);
	worker->is_stuck = true;
	return CALL_LATE;
}

bool worker_call_is_busy(const struct worker_call *call)
{
	FOR_EACH_BIT(position, call->positions) {
		if (call->workers[position].pid && !call->workers[position].has_ended)
			return true;
	}
	return false;
}

const void *worker_call_reply(const struct worker_call *call, size_t position,
			      struct rmt_error *err)
{
	const struct exchange *exchange = call->exchange;
	const struct mailbox *mailbox = &exchange->mailboxes[position];
	const struct worker *worker = &call->workers[position];
	if (call->replied & BIT(position)) {
		*err = mailbox->answered == exchange->asked ? mailbox->replied_error
							    : mailbox->returned_error;
		return exchange->bytes + result_offset(&call->kind, position);
	}
	if (worker->is_stuck) {
		stopwatch_explain(&mailbox->stopwatch, &exchange->deadlines,
				  call->is_per_gpu ? "it" : "the driver", err);
		if (call->kind.omits_advice)
			worker_name_running_call(worker, err);
		else
			worker_explain_silence(worker, err);
	} else {
		worker_explain_end(worker, err);
	}
	return NULL;
}

const void *worker_call_result(const struct worker_call *call, size_t position)
{
	struct rmt_error error;
	if (!(call->replied & BIT(position)))
		return NULL;
	const void *result = worker_call_reply(call, position, &error);
	return error.status ? NULL : result;
}

void worker_call_free(struct worker_call *call)
{
	if (!call->exchange)
		return;
	call->exchange->is_over = true;
	eventcount_signal(&call->exchange->requests);
	FOR_EACH_BIT(position, call->positions & ~call->replied)
		call->workers[position].is_stuck = true;
	workers_finish(call->workers, COUNT(call->workers));
	shared_free(call->exchange, exchange_size(call));
	*call = (struct worker_call){ 0 };
}
