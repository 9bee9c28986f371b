// SPDX-License-Identifier: MIT
#include "features/xid/events.h"

#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/health/xid_parser.h"
#include "lib/host/aside.h"
#include "lib/objects/event.h"
#include "runtime/worker/targets.h"

/* An event this near to a log line with its code is the same error, seen by another channel. */
#define SAME_ERROR (500 * MILLISECOND)
#define STOP_CHECK (50 * MILLISECOND)

enum {
	RING_SIZE = 1024,
	REMEMBERED_CODES = 256,
};

/* Shared with one worker. While the ring is full, events wait in the worker's own. */
struct xid_ring {
	struct gpu gpu;
	_Atomic bool stopped, has_failed;
	struct rmt_error error;
	_Atomic uint64_t written, taken;
	struct rmt_event ring[RING_SIZE];
};

struct listener {
	struct xid_ring *box;
	bool has_told_failure;
	/* When the latest burst of each code in the log was first and last seen. */
	struct burst {
		int64_t first, last;
	} logged[REMEMBERED_CODES];
};

struct xid_events {
	struct caller *caller;
	size_t count;
	struct worker workers[RMT_MAX_GPUS];
	struct listener listeners[RMT_MAX_GPUS];
};

/* It returns RMT_OK when it is stopped, or asked to step aside. */
static enum rmt_status pass_events(struct xid_ring *box, struct rmt_context *context)
{
	uint32_t index = 0;
	int64_t next_look = 0;
	enum rmt_status status =
		event_parse(context->device.rm.abi, "RC_ERROR", &index, &box->error);
	if (!status)
		status = rmt_event_subscribe(context, index, true, &box->error);
	while ((!status || status == RMT_ERR_BUSY) && !box->stopped) {
		if (clock_now() >= next_look && aside_is_asked(box->gpu.address))
			return RMT_OK;
		if (gpu_check_binding(&box->gpu, &next_look, &box->error))
			return box->error.status;
		if (box->written - box->taken == RING_SIZE) {
			clock_sleep_until(clock_now() + STOP_CHECK);
			continue;
		}
		status = rmt_event_wait(context, index, STOP_CHECK,
					&box->ring[box->written % RING_SIZE], &box->error);
		if (!status)
			box->written++;
	}
	return box->stopped ? RMT_OK : status;
}

static void listen_to_gpu(void *mailbox)
{
	struct xid_ring *box = mailbox;
	for (;;) {
		struct rmt_context *context = NULL;
		box->has_failed = context_open(&box->gpu, NULL, &context, &box->error) ||
				  pass_events(box, context);
		rmt_context_close(context);
		while (!box->has_failed && !box->stopped && aside_is_asked(box->gpu.address))
			clock_sleep_until(clock_now() + STOP_CHECK);
		if (box->has_failed || box->stopped)
			return;
		gpu_find_node(&box->gpu);
	}
}

static enum rmt_status add_listener(struct xid_events *events, const struct gpu *gpu,
				    struct rmt_error *err)
{
	struct xid_ring *box = shared_allocate(sizeof(*box));
	if (!box)
		return fail_no_memory(err);
	box->gpu = *gpu;
	events->listeners[events->count].box = box;
	return worker_start(&events->workers[events->count++], "xid events", listen_to_gpu, box,
			    err);
}

enum rmt_status xid_events_start(struct caller *caller, struct xid_events **out,
				 struct rmt_error *err)
{
	struct targets targets;
	if (targets_find(caller, &targets, err) || require_rm(&targets, err))
		return err->status;
	struct xid_events *events = calloc(1, sizeof(*events));
	if (!events)
		return fail_no_memory(err);
	events->caller = caller;
	enum rmt_status status = RMT_OK;
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		bool may_open = caller->wakes || !gpu->can_suspend;
		bool answers = gpu->state == RMT_STATE_OK || gpu->state == RMT_STATE_ASLEEP;
		if (!status && may_open && answers)
			status = add_listener(events, gpu, err);
	}
	if (!status && !events->count)
		status =
			fail(err, RMT_ERR_NOT_FOUND, "every GPU is sick, or may sleep; see --wake");
	if (status)
		xid_events_stop(events);
	else
		*out = events;
	return status;
}

void xid_events_note_logged(struct xid_events *events, const struct xid *xid)
{
	int64_t now = clock_now();
	for (size_t i = 0; i < events->count && xid->code < REMEMBERED_CODES; i++) {
		struct listener *listener = &events->listeners[i];
		struct burst *burst = &listener->logged[xid->code];
		if (!is_same_slot(listener->box->gpu.address, xid->address))
			continue;
		if (!burst->last || now - burst->last > 4 * SAME_ERROR)
			burst->first = xid->uptime >= 0 ? MIN(xid->uptime, now) : now;
		burst->last = now;
	}
}

static bool was_logged(const struct listener *listener, const struct rmt_event *event)
{
	if (event->info32 >= REMEMBERED_CODES)
		return false;
	const struct burst *burst = &listener->logged[event->info32];
	return burst->last && event->time_ns >= burst->first - SAME_ERROR &&
	       event->time_ns <= burst->last + SAME_ERROR;
}

static bool take_event(struct listener *listener, struct xid *xid)
{
	struct xid_ring *box = listener->box;
	int64_t now = clock_now();
	while (box->taken < box->written) {
		struct rmt_event event = box->ring[box->taken % RING_SIZE];
		bool is_double = was_logged(listener, &event);
		if (!is_double && now - event.time_ns < SAME_ERROR)
			return false;
		box->taken++;
		if (is_double)
			continue;
		*xid = xid_blank();
		xid->code = event.info32;
		xid->has_address = true;
		xid->address = box->gpu.address;
		xid->wall_time = clock_wall() - (now - event.time_ns);
		return true;
	}
	return false;
}

bool xid_events_next(struct xid_events *events, struct xid *xid)
{
	for (size_t i = 0; i < events->count; i++) {
		struct listener *listener = &events->listeners[i];
		if (take_event(listener, xid))
			return true;
		if (listener->box->has_failed && !listener->has_told_failure) {
			caller_remark(events->caller, &listener->box->gpu,
				      listener->box->error.message);
			listener->has_told_failure = true;
		}
	}
	return false;
}

void xid_events_stop(struct xid_events *events)
{
	if (!events)
		return;
	for (size_t i = 0; i < events->count; i++)
		events->listeners[i].box->stopped = true;
	workers_finish(events->workers, events->count);
	for (size_t i = 0; i < events->count; i++)
		shared_free(events->listeners[i].box, sizeof(struct xid_ring));
	free(events);
}
