// SPDX-License-Identifier: MIT
/* Takes snapshots on each target's schedule, and hands them to its sender. */
#include <errno.h>

#include "lib/base/deadline.h"
#include "lib/base/eventcount.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "programs/serve/push/sender.h"

/* A first push this early shows a wrong URL or token while somebody is still watching. */
#define FIRST_PUSH (2 * SECOND)

enum {
	LABELS_SIZE = 48
};

static const struct protocol *const protocols[] = { &otlp_protocol, &influx_protocol };

static struct {
	const struct serve_host *host;
	struct snapshot snapshot;
	struct eventcount eventcount;
	atomic_bool is_stopping;
	size_t count;
	struct route {
		struct push_target target;
		struct sender *sender;
		int64_t due, last_snapshot_time;
		char labels[LABELS_SIZE];
	} routes[COUNT(protocols)];
} pushing;

static void push(struct route *route)
{
	struct push_counts tally = sender_tally(route->sender);
	struct pb_buffer body = { 0 };
	pushing.host->take_snapshot(&pushing.snapshot);
	/* Stores refuse a second point of the same time. */
	if (pushing.snapshot.time == route->last_snapshot_time)
		return;
	route->last_snapshot_time = pushing.snapshot.time;
	size_t points = route->target.protocol->encode(&pushing.snapshot, &tally, &body);
	if (points)
		sender_add(route->sender, &body, points);
	pb_free(&body);
}

static void *collect(void *unused)
{
	(void)unused;
	while (!pushing.is_stopping) {
		int64_t next = NEVER;
		for (struct route *route = pushing.routes; route < pushing.routes + pushing.count;
		     route++) {
			int64_t late = clock_now() - route->due;
			int64_t interval = route->target.interval;
			if (late >= 0) {
				push(route);
				route->due += (late / interval + 1) * interval;
			}
			next = MIN(next, route->due);
		}
		/* Its only ring is the one that stops us. */
		eventcount_wait(&pushing.eventcount, 0, next);
	}
	return NULL;
}

static enum rmt_status configure(const struct serve_host *host, struct route *route,
				 const struct protocol *protocol, struct rmt_error *err)
{
	struct push_target *target = &route->target;
	struct argument interval = argument_named(host->options, "push-interval");
	*target = (struct push_target){ .host = host, .protocol = protocol };
	enum rmt_status status = protocol->configure(target, err);
	if (status || !target->post)
		return status;
	if (!post_add_header(target->post, "Content-Type", protocol->content_type) ||
	    (target->compresses && !post_add_header(target->post, "Content-Encoding", "gzip")))
		return fail_errno(err, ENOMEM, "cannot start pushing");
	if (interval.given)
		target->interval = (int64_t)interval.number;
	target->interval =
		MAX(target->interval, (int64_t)argument_named(host->options, "interval").number);
	text_format(route->labels, LABELS_SIZE, "target=\"%s\",", protocol->name);
	return RMT_OK;
}

static enum rmt_status prepare(const struct serve_host *host, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	pushing.host = host;
	for (size_t i = 0; i < COUNT(protocols) && !status; i++) {
		struct route *route = &pushing.routes[pushing.count];
		if (!argument_named(host->options, protocols[i]->name).given)
			continue;
		status = configure(host, route, protocols[i], err);
		pushing.count += route->target.post != NULL;
	}
	return status;
}

static enum rmt_status start(struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (size_t i = 0; i < pushing.count && !status; i++) {
		struct route *route = &pushing.routes[i];
		route->due = clock_now() + MIN(route->target.interval, FIRST_PUSH);
		status = sender_start(&route->target, &route->sender, err);
	}
	if (status)
		return status;
	pthread_t thread;
	int errnum = thread_start(&thread, collect, NULL);
	return errnum ? fail_errno(err, errnum, "cannot start pushing") : RMT_OK;
}

static void stop(int64_t until)
{
	pushing.is_stopping = true;
	eventcount_signal(&pushing.eventcount);
	for (size_t i = 0; i < pushing.count; i++)
		sender_begin_stop(pushing.routes[i].sender);
	for (size_t i = 0; i < pushing.count; i++)
		sender_finish(pushing.routes[i].sender, until);
}

static void put_count(struct exposition *out, size_t route, const char *more, uint64_t count)
{
	exposition_put(out, SPELLED(pushing.routes[route].labels), SPELLED(more), UNIT_NONE, count);
}

static void put_metrics(struct exposition *out)
{
	struct push_counts tallies[COUNT(protocols)] = { 0 };
	exposition_begin(out, COUNTER("push_sent_points_total", "Points that the target took"));
	for (size_t i = 0; i < pushing.count; i++) {
		tallies[i] = sender_tally(pushing.routes[i].sender);
		put_count(out, i, "", tallies[i].sent);
	}
	exposition_begin(out, COUNTER("push_dropped_points_total", "Points that were given up"));
	for (size_t i = 0; i < pushing.count; i++) {
		for (size_t reason = 0; reason < DROP_REASON_COUNT; reason++) {
			char label[LABELS_SIZE];
			text_format(label, sizeof(label), "reason=\"%s\",",
				    drop_reason_names[reason]);
			put_count(out, i, label, tallies[i].dropped[reason]);
		}
	}
	exposition_begin(out, GAUGE("push_queued_points", "Points that wait to be sent"));
	for (size_t i = 0; i < pushing.count; i++)
		put_count(out, i, "", tallies[i].queued);
	exposition_begin(out, COUNTER("push_retries_total", "Requests that followed a failed one"));
	for (size_t i = 0; i < pushing.count; i++)
		put_count(out, i, "", tallies[i].retries);
}

const struct serve_module serve_module = { prepare, start, stop, put_metrics };
