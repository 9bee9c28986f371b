// SPDX-License-Identifier: MIT
#include "programs/serve/push/sender.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <zlib.h>

#include "lib/base/deadline.h"
#include "lib/base/eventcount.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"

#define QUEUE_LIMIT (4 * MIB)
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)

enum {
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
	GZIP_MEMORY_LEVEL = 6,
	LINE_SIZE = 1200,
};

const char *const drop_reason_names[] = { "queue_full", "refused" };

/* One push that waits to be sent. */
struct parcel {
	STAILQ_ENTRY(parcel) link;
	size_t points, size;
	uint8_t bytes[];
};

struct sender {
	const struct push_target *target;
	pthread_t thread;
	struct eventcount eventcount;
	atomic_bool is_stopping;
	bool was_warned; /* by the last answer */
	long last_trouble; /* the HTTP status that was logged last, 0 for no answer, or -1 */

	pthread_mutex_t lock; /* of the rest */
	STAILQ_HEAD(, parcel) queue; /* oldest first */
	size_t queued_bytes;
	struct push_counts tally;
	bool has_overflowed; /* since the parcel in hand was taken */
};

static struct parcel *parcel_new(const void *bytes, size_t size, size_t points)
{
	struct parcel *parcel = malloc(sizeof(*parcel) + size);
	if (!parcel)
		return NULL;
	*parcel = (struct parcel){ .points = points, .size = size };
	memcpy(parcel->bytes, bytes, size);
	return parcel;
}

static struct parcel *gzip_parcel(const struct pb_buffer *body, size_t points)
{
	z_stream stream = { .next_in = body->bytes, .avail_in = body->size };
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return NULL;
	stream.avail_out = deflateBound(&stream, body->size);
	uint8_t *packed = stream.next_out = malloc(stream.avail_out);
	struct parcel *parcel = NULL;
	if (packed && deflate(&stream, Z_FINISH) == Z_STREAM_END)
		parcel = parcel_new(packed, stream.total_out, points);
	deflateEnd(&stream);
	free(packed);
	return parcel;
}

/* Returns NULL if the queue is empty. */
static struct parcel *take_oldest(struct sender *sender)
{
	struct parcel *parcel = STAILQ_FIRST(&sender->queue);
	if (parcel) {
		STAILQ_REMOVE_HEAD(&sender->queue, link);
		sender->queued_bytes -= parcel->size;
	}
	return parcel;
}

/* Drops the oldest parcels to make room, and returns how many points they had. */
static size_t enqueue(struct sender *sender, struct parcel *parcel)
{
	size_t dropped = 0;
	struct parcel *oldest;
	sender->queued_bytes += parcel->size;
	while (sender->queued_bytes > QUEUE_LIMIT && (oldest = take_oldest(sender))) {
		dropped += oldest->points;
		free(oldest);
	}
	STAILQ_INSERT_TAIL(&sender->queue, parcel, link);
	return dropped;
}

void sender_add(struct sender *sender, const struct pb_buffer *body, size_t points)
{
	struct parcel *parcel = NULL;
	if (!body->out_of_memory)
		parcel = sender->target->compresses ? gzip_parcel(body, points)
						    : parcel_new(body->bytes, body->size, points);
	pthread_mutex_lock(&sender->lock);
	size_t dropped = parcel ? enqueue(sender, parcel) : points;
	sender->tally.queued += points - dropped;
	sender->tally.dropped[DROP_QUEUE_FULL] += dropped;
	sender->has_overflowed |= dropped > 0;
	pthread_mutex_unlock(&sender->lock);
	eventcount_signal(&sender->eventcount);
}

struct push_counts sender_tally(struct sender *sender)
{
	pthread_mutex_lock(&sender->lock);
	struct push_counts tally = sender->tally;
	pthread_mutex_unlock(&sender->lock);
	return tally;
}

static void tell(const struct sender *sender, const char *text)
{
	const struct push_target *target = sender->target;
	target->host->sayf("%s: %s: %s", target->protocol->name, post_origin(target->post), text);
}

/* A trouble that lasts gets one line, and so does its end. */
static void log_change(struct sender *sender, const struct post_reply *reply,
		       const struct push_outcome *outcome)
{
	long trouble = outcome->may_retry || outcome->refused ? reply->status : -1;
	if (trouble == sender->last_trouble || sender->is_stopping)
		return;
	sender->last_trouble = trouble;
	char text[LINE_SIZE] = "";
	char detail[2 * sizeof(outcome->detail)];
	text_printable(detail, sizeof(detail), outcome->detail);
	if (reply->status)
		text_format(text, sizeof(text), "HTTP %ld", reply->status);
	else
		text_copy(text, sizeof(text), detail);
	if (reply->status && *detail && !post_quotes_secret(sender->target->post, outcome->detail))
		text_append(text, sizeof(text), " (%s)", detail);
	text_append(text, sizeof(text), "; %s",
		    outcome->may_retry ? "keeping the points, to try again"
				       : "dropping the points that it refuses");
	tell(sender, trouble < 0 ? "takes pushes again" : text);
}

/* A server may take every point, and still have something to say. */
static void log_warning(struct sender *sender, const struct push_outcome *outcome)
{
	bool is_warned = !outcome->may_retry && !outcome->refused && *outcome->detail;
	if (is_warned && !sender->was_warned &&
	    !post_quotes_secret(sender->target->post, outcome->detail))
		tell(sender, formatted("takes the points, but warns: %s", outcome->detail).text);
	sender->was_warned = is_warned;
}

/* From a half to the whole of it, so that a fleet does not come back in step. */
static int64_t jitter(int64_t pause)
{
	uint8_t chance = UINT8_MAX;
	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		return pause;
	return pause / 2 + pause / 2 * chance / UINT8_MAX;
}

/* Returns false if a stop cut it short. */
static bool rest(struct sender *sender, int64_t pause)
{
	int64_t until = clock_now() + pause;
	for (;;) {
		uint32_t signals = eventcount_read(&sender->eventcount);
		if (sender->is_stopping || clock_now() >= until)
			return !sender->is_stopping;
		eventcount_wait(&sender->eventcount, signals, until);
	}
}

static void settle(struct sender *sender, size_t points, size_t dropped, enum drop_reason reason)
{
	pthread_mutex_lock(&sender->lock);
	sender->tally.queued -= points;
	sender->tally.sent += points - dropped;
	sender->tally.dropped[reason] += dropped;
	pthread_mutex_unlock(&sender->lock);
}

/* The parcel in hand is the oldest, so it goes too once newer ones have. */
static bool claim_retry(struct sender *sender)
{
	pthread_mutex_lock(&sender->lock);
	bool is_kept = !sender->has_overflowed;
	sender->tally.retries++;
	pthread_mutex_unlock(&sender->lock);
	return is_kept;
}

/* `pause` is the last back-off, or 0. Returns false if the sender is to stop with it unsent. */
static bool deliver(struct sender *sender, const struct parcel *parcel, int64_t *pause)
{
	const struct push_target *target = sender->target;
	do {
		struct post_reply reply;
		struct push_outcome outcome = { .may_retry = true };
		post_send(target->post, parcel->bytes, parcel->size, &reply);
		if (reply.status)
			target->protocol->judge(&reply, &outcome);
		else
			text_copy(outcome.detail, sizeof(outcome.detail), reply.body);
		log_change(sender, &reply, &outcome);
		log_warning(sender, &outcome);
		if (!outcome.may_retry) {
			settle(sender, parcel->points, MIN(outcome.refused, parcel->points),
			       DROP_REFUSED);
			*pause = 0;
			return true;
		}
		*pause = *pause ? MIN(2 * *pause, LONGEST_PAUSE)
				: MIN(target->interval, FIRST_PAUSE);
		if (sender->is_stopping)
			return false;
		if (!rest(sender, MAX(reply.retry_after, jitter(*pause))) && reply.retry_after)
			return false;
	} while (claim_retry(sender));
	settle(sender, parcel->points, parcel->points, DROP_QUEUE_FULL);
	return true;
}

static void *run(void *context)
{
	struct sender *sender = context;
	int64_t pause = 0;
	for (bool goes_on = true; goes_on;) {
		uint32_t signals = eventcount_read(&sender->eventcount);
		pthread_mutex_lock(&sender->lock);
		struct parcel *parcel = take_oldest(sender);
		sender->has_overflowed = false;
		pthread_mutex_unlock(&sender->lock);
		goes_on = parcel ? deliver(sender, parcel, &pause) : !sender->is_stopping;
		if (!parcel && goes_on)
			eventcount_wait(&sender->eventcount, signals, NEVER);
		free(parcel);
	}
	return NULL;
}

enum rmt_status sender_start(const struct push_target *target, struct sender **out,
			     struct rmt_error *err)
{
	target->host->sayf("%s: pushing to %s every %s", target->protocol->name,
			   post_origin(target->post), duration_text(target->interval).text);
	struct sender *sender = malloc(sizeof(*sender));
	if (!sender)
		return fail_errno(err, ENOMEM, "cannot start pushing");
	*sender = (struct sender){
		.target = target,
		.last_trouble = -1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.queue = STAILQ_HEAD_INITIALIZER(sender->queue),
	};
	int errnum = thread_start(&sender->thread, run, sender);
	if (errnum) {
		free(sender);
		return fail_errno(err, errnum, "cannot start pushing");
	}
	*out = sender;
	return RMT_OK;
}

void sender_begin_stop(struct sender *sender)
{
	sender->is_stopping = true;
	eventcount_signal(&sender->eventcount);
}

void sender_finish(struct sender *sender, int64_t until)
{
	struct timespec limit = clock_timespec(clock_wall() + until - clock_now());
	pthread_timedjoin_np(sender->thread, NULL, &limit);
	uint64_t left = sender_tally(sender).queued;
	if (left)
		tell(sender, formatted("stopping with %" PRIu64 " points not sent", left).text);
}
