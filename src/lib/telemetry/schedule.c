// SPDX-License-Identifier: MIT
/* Decides when a source reads which field. */
#include <string.h>

#include "lib/base/thread.h"
#include "lib/base/util.h"
#include "lib/telemetry/feed.h"

#define QUICK_LEAD (20 * MILLISECOND)
#define THROUGHPUT_LEAD (100 * MILLISECOND)
#define FABRIC_RECHECK (100 * MILLISECOND)
#define HEARTBEAT (500 * MILLISECOND)
/* A call that takes longer would let other fields grow old behind it. */
#define SLOW_CALL (250 * MILLISECOND)

enum {
	MAX_THREADS = 4,
	LAST_WATCHED_FIELD = RMT_NVLINK_ERRORS, /* of LINK_ERROR_FIELDS and FABRIC_FIELDS */
	PAUSE_PER_SLOW_TIME = 10, /* so a slow call holds a lone thread for a tenth of the time */
};

/* Quick fields and PCIe throughput take turns, so that the second never holds up the first. */
struct duty {
	field_set fields;
	int64_t lead, next_turn;
	field_set needs; /* those of `fields` that were last left to this source */
	field_set owed; /* due, and not yet asked for */
};

/* Its threads hold the lock except while they wait or are in a call. */
struct schedule {
	const struct source_service *service;
	pthread_mutex_t *lock;
	pthread_cond_t thread_ended;
	unsigned threads, calls;
	field_set in_calls, slow; /* being read now; slow the last time */
	bool has_news; /* a gap or the state has changed, and readers were not woken yet */
	struct rmt_reading reading;
	int64_t asked[RMT_FIELD_COUNT];
	int64_t pauses[RMT_FIELD_COUNT]; /* after a failed or slow read; 0 otherwise */
	int64_t last_call;
	int64_t calls_began[MAX_THREADS]; /* 0 in a free place */
	int64_t first_tick; /* the store's first tick, when the turns were planned */
	struct duty duties[2];
	struct rise_log error_logs[LINK_COUNTERS];
	struct rises rises;
	/* When each field that is watched is due; else 0. */
	int64_t rereads[LAST_WATCHED_FIELD + 1];
};

bool reading_store_sleep_until(struct reading_store *store, int64_t time)
{
	for (;;) {
		uint32_t signals = eventcount_read(&store->eventcount);
		if (store->stopped || clock_now() >= time)
			return !store->stopped;
		eventcount_wait(&store->eventcount, signals, time);
	}
}

int64_t reading_store_next_turn(const struct reading_store *store, int64_t now, int64_t lead)
{
	int64_t interval = store->settings.interval;
	int64_t first_tick = store->first_tick;
	if (store->settings.keeps_first_values)
		return NEVER;
	/* While others are still answering, keep what we have from growing old. */
	if (!first_tick)
		return now + HEARTBEAT;
	int64_t first_turn = first_tick - MIN(lead, interval * 9 / 10);
	return first_turn + ((now - first_turn) / interval + 1) * interval;
}

int64_t pause_after_gap(enum rmt_gap gap, int64_t pause)
{
	/* The driver may log each refusal, and what a GPU lacks it will go on lacking. */
	if (gap == RMT_GAP_NOT_SUPPORTED || gap == RMT_GAP_NO_PERMISSION ||
	    gap == RMT_GAP_NO_SOURCE || gap == RMT_GAP_DEPRECATED)
		return MIN(MAX(4 * pause, PACE_FIXED), 1800 * SECOND);
	if (gap == RMT_GAP_READ_ERROR)
		return MIN(MAX(2 * pause, 100 * MILLISECOND), 300 * SECOND);
	return 0;
}

static int64_t due_time(const struct schedule *schedule, enum rmt_field field)
{
	const struct source_service *service = schedule->service;
	const struct reading_store *store = service->store;
	int64_t asked = schedule->asked[field];
	if (service->source == SOURCE_CALLER)
		return asked;
	int64_t pace =
		MAX(reading_store_pace(store, service->source, field), schedule->pauses[field]);
	enum lock_use use = reading_store_lock_use(store, service->source, field);
	if (use == LOCK_USE_NONE)
		return asked + pace - MIN(store->settings.interval, pace) / 2;
	return reading_store_lock_turn(store, service->slot, use, asked + schedule->pauses[field]);
}

static field_set fields_due(const struct schedule *schedule, field_set fields, int64_t now)
{
	field_set due = NO_FIELDS;
	FOR_EACH_FIELD(field, fields) {
		if (now >= due_time(schedule, field))
			due |= field_bit(field);
	}
	return due;
}

/* Where the page has all the quick fields, most turns have nothing to read. */
static int64_t next_busy_turn(const struct schedule *schedule, const struct duty *duty)
{
	const struct reading_store *store = schedule->service->store;
	if (!store->settings.saves_wakeups || !store->first_tick)
		return duty->next_turn;
	int64_t due = duty == schedule->duties ? schedule->last_call + HEARTBEAT
					       : clock_now() + PACE_SLOW;
	FOR_EACH_FIELD(field, duty->needs)
		due = MIN(due, due_time(schedule, field));
	return due <= duty->next_turn ? duty->next_turn
				      : reading_store_next_turn(store, due - 1, duty->lead);
}

static void publish_oldest_call(const struct schedule *schedule)
{
	const struct source_service *service = schedule->service;
	int64_t oldest = 0;
	for (size_t i = 0; i < MAX_THREADS; i++)
		if (schedule->calls_began[i] && (!oldest || schedule->calls_began[i] < oldest))
			oldest = schedule->calls_began[i];
	service->slot->sources[service->source].oldest_call = oldest;
}

/* The source is late once no call has come back for a whole deadline. Returns the call's place. */
static size_t begin_call(struct schedule *schedule)
{
	const struct source_service *service = schedule->service;
	size_t place = 0;
	while (place + 1 < MAX_THREADS && schedule->calls_began[place])
		place++;
	schedule->calls_began[place] = schedule->last_call = clock_now();
	publish_oldest_call(schedule);
	if (!schedule->calls++)
		source_slot_enter(service->store, service->slot, service->source);
	pthread_mutex_unlock(schedule->lock);
	return place;
}

static void end_call(struct schedule *schedule, size_t place)
{
	const struct source_service *service = schedule->service;
	struct source_slot *source = &service->slot->sources[service->source];
	pthread_mutex_lock(schedule->lock);
	schedule->calls_began[place] = 0;
	publish_oldest_call(schedule);
	if (--schedule->calls) {
		source->overtaken = clock_now();
		source_slot_enter(service->store, service->slot, service->source);
	} else {
		stopwatch_stop(&source->stopwatch);
	}
}

static bool is_sick(const struct schedule *schedule)
{
	return schedule->reading.state != RMT_STATE_OK &&
	       schedule->service->source != SOURCE_CALLER;
}

/* Takes over what one call gave. The fields that it did not touch are pending in `part`. */
static void take_part(struct schedule *schedule, field_set fields, const struct rmt_reading *part,
		      int64_t least_pause)
{
	struct rmt_reading *reading = &schedule->reading;
	FOR_EACH_FIELD(field, fields) {
		enum rmt_gap gap = part->gap[field];
		if (gap == GAP_PENDING)
			continue;
		schedule->has_news |= gap != reading->gap[field];
		schedule->pauses[field] =
			MAX(pause_after_gap(gap, schedule->pauses[field]), least_pause);
		if (gap)
			reading_set_gaps(reading, field_bit(field), gap);
		else
			reading_put(reading, field, part->value[field], part->origin[field],
				    part->measured_ns[field]);
	}
	reading->read_errors += part->read_errors;
	if (!is_sick(schedule) && (any_field(fields) || part->state != RMT_STATE_OK)) {
		schedule->has_news |= part->state != reading->state;
		reading->state = part->state;
	}
	if (is_sick(schedule))
		reading_set_gaps(reading, reading_fields_with(reading, GAP_PENDING),
				 gap_of_state(reading->state));
}

/*
 * Publishes how the error counters have risen. That precedes their values, so that no reader takes
 * a first value for the final one.
 */
static void note_rises(struct schedule *schedule, field_set fields)
{
	const struct source_service *service = schedule->service;
	const struct rmt_reading *reading = &schedule->reading;
	struct rises *rises = &schedule->rises;
	FOR_EACH_FIELD(field, fields) {
		size_t counter = link_counter(field);
		int64_t value = reading->value[field];
		schedule->rereads[field] = 0;
		if (reading->gap[field])
			continue;
		rises->of[counter] = rise_log_add(&schedule->error_logs[counter], value,
						  reading->measured_ns[field]);
		int64_t wait = rise_time_to_watch(field, value, rises->of[counter],
						  service->store->settings.error_watch);
		if (wait)
			schedule->rereads[field] = reading->measured_ns[field] + wait;
	}
	schedule->has_news |= rises->are_watched;
	rises->are_watched = false;
	FOR_EACH_FIELD(field, LINK_ERROR_FIELDS)
		rises->are_watched |= schedule->rereads[field] != 0;
	cell_publish(&service->slot->sources[service->source].rises, rises);
}

static void watch_fabric(struct schedule *schedule)
{
	const struct source_service *service = schedule->service;
	bool waits = service->store->settings.error_watch &&
		     gpu_slot_is_registering(service->store, service->slot, &schedule->reading);
	schedule->has_news |= !waits && schedule->rereads[RMT_FABRIC_STATE];
	FOR_EACH_FIELD(field, FABRIC_FIELDS)
		schedule->rereads[field] = waits ? clock_now() + FABRIC_RECHECK : 0;
}

/* The watched fields that are to be read again by this time. */
static field_set rereads_due(const struct schedule *schedule, int64_t time)
{
	field_set due = NO_FIELDS;
	FOR_EACH_FIELD(field, (LINK_ERROR_FIELDS | FABRIC_FIELDS) & ~schedule->in_calls) {
		int64_t reread = schedule->rereads[field];
		if (reread && reread <= time)
			due |= field_bit(field);
	}
	return due;
}

static void add_thread(struct schedule *schedule);

/* Each call's values are published at once, so a slow call after it cannot hold them back. */
static void read_group(struct schedule *schedule, field_set group, field_set fields)
{
	const struct source_service *service = schedule->service;
	struct rmt_reading part;
	part.time_ns = 0;
	part.read_errors = 0;
	part.state = RMT_STATE_OK;
	memset(part.gap, GAP_PENDING, sizeof(part.gap));
	bool was_slow = any_field(schedule->slow & group);
	if (was_slow && service->relief && schedule->calls + 1 == schedule->threads)
		add_thread(schedule);
	int64_t began = clock_now();
	FOR_EACH_FIELD(field, fields)
		schedule->asked[field] = began;
	schedule->in_calls |= group;
	size_t place = begin_call(schedule);
	service->read(service->context, fields, &part);
	end_call(schedule, place);
	schedule->in_calls &= ~group;

	int64_t took = clock_now() - began;
	schedule->slow = took > SLOW_CALL ? schedule->slow | group : schedule->slow & ~group;
	/* One slow call may only have waited for another program's. */
	bool hogs_the_thread = was_slow && took > SLOW_CALL && !service->relief;
	/* Unneeded fields are ignored: dropping them later would wake every thread. */
	field_set needed = fields | schedule->duties[0].needs | schedule->duties[1].needs;
	take_part(schedule, group & needed, &part,
		  hogs_the_thread ? PAUSE_PER_SLOW_TIME * took : 0);
	if (any_field(fields & LINK_ERROR_FIELDS))
		note_rises(schedule, fields & LINK_ERROR_FIELDS);
	if (any_field(fields & FABRIC_FIELDS))
		watch_fabric(schedule);
	source_slot_store(service->slot, service->source, &schedule->reading);
}

static void tell_news(struct schedule *schedule)
{
	if (schedule->has_news)
		eventcount_signal(&schedule->service->store->eventcount);
	schedule->has_news = false;
}

/* Reads the fields that are due, the slow ones last. Returns whether it made a call. */
static bool read_owed(struct schedule *schedule, struct duty *duty)
{
	const struct source_service *service = schedule->service;
	bool has_read = false;
	for (field_set owed;
	     any_field(owed = duty->owed & ~schedule->in_calls) && !is_sick(schedule);) {
		field_set quick = owed & ~schedule->slow;
		enum rmt_field field = first_field(any_field(quick) ? quick : owed);
		field_set group = service->group_of ? service->group_of(field) : ALL_FIELDS;
		duty->owed &= ~group;
		read_group(schedule, group, owed & group);
		has_read = true;
	}
	return has_read;
}

static void plan_turn(struct schedule *schedule, struct duty *duty, int64_t now)
{
	const struct source_service *service = schedule->service;
	struct source_slot *source = &service->slot->sources[service->source];
	/* What is no longer refreshed must be asked for anew when it is needed again. */
	field_set dropped = source->covers & duty->fields & ~duty->needs &
			    ~reading_fields_with(&schedule->reading, GAP_PENDING);
	if (any_field(dropped)) {
		reading_set_gaps(&schedule->reading, dropped, GAP_PENDING);
		source_slot_store(service->slot, service->source, &schedule->reading);
		schedule->has_news = true;
	}
	duty->owed |= fields_due(schedule, duty->needs & ~schedule->in_calls, now);
	duty->next_turn = reading_store_next_turn(service->store, now, duty->lead);
}

/*
 * Makes a call to show that the GPU still answers. While another call is running, it reads a field
 * that has worked, which tells whether that call alone is slow.
 */
static bool seek_sign_of_life(struct schedule *schedule, struct duty *duty)
{
	if (!schedule->calls) {
		read_group(schedule, NO_FIELDS, NO_FIELDS);
		return true;
	}
	field_set working = duty->needs & ~schedule->in_calls &
			    reading_fields_with(&schedule->reading, RMT_GAP_NONE);
	if (any_field(working))
		duty->owed |= field_bit(first_field(working));
	return read_owed(schedule, duty);
}

static void do_duty(struct schedule *schedule, struct duty *duty)
{
	const struct source_service *service = schedule->service;
	int64_t now = clock_now();
	bool has_turn = now >= duty->next_turn;
	duty->needs = source_slot_needs(service->slot, service->source) & duty->fields;
	duty->owed |= reading_fields_with(&schedule->reading, GAP_PENDING) & ~schedule->in_calls;
	duty->owed |= rereads_due(schedule, now);
	duty->owed &= duty->needs;
	if (has_turn)
		plan_turn(schedule, duty, now);
	bool has_read = read_owed(schedule, duty);
	bool is_quick = duty == schedule->duties;
	if (!has_read && has_turn && is_quick && now - schedule->last_call >= HEARTBEAT)
		has_read = seek_sign_of_life(schedule, duty);
	tell_news(schedule);
	if (has_read && service->poll_hook && !is_sick(schedule)) {
		size_t place = begin_call(schedule);
		service->poll_hook(service->context);
		end_call(schedule, place);
	}
}

static bool is_over(const struct schedule *schedule)
{
	const struct source_service *service = schedule->service;
	return service->store->stopped || is_sick(schedule) ||
	       (service->should_end && service->should_end(service->context));
}

/* Does all that is due, and returns when more will be. */
static int64_t do_duties(struct schedule *schedule)
{
	const struct source_service *service = schedule->service;
	int64_t first_tick = service->store->first_tick;
	for (size_t i = 0; first_tick != schedule->first_tick && i < COUNT(schedule->duties); i++)
		schedule->duties[i].next_turn = reading_store_next_turn(service->store, clock_now(),
									schedule->duties[i].lead);
	schedule->first_tick = first_tick;
	/* However long the interval, an unbind or a GPU that may sleep must be noticed. */
	int64_t wake = clock_now() + (service->slot->gpu.can_suspend ? HEARTBEAT : SECOND);
	for (size_t i = 0; i < COUNT(schedule->duties) && !is_sick(schedule); i++) {
		struct duty *duty = &schedule->duties[i];
		if (i && !any_field(service->slot->sources[service->source].covers & duty->fields))
			continue;
		do_duty(schedule, duty);
		wake = MIN(wake, next_busy_turn(schedule, duty));
	}
	FOR_EACH_FIELD(field, rereads_due(schedule, wake) & schedule->duties[0].needs)
		wake = MIN(wake, schedule->rereads[field]);
	return wake;
}

static void work(struct schedule *schedule, bool is_extra)
{
	struct eventcount *eventcount = &schedule->service->store->eventcount;
	for (;;) {
		uint32_t signals = eventcount_read(eventcount);
		if (is_over(schedule) || (is_extra && schedule->threads - schedule->calls > 1))
			return;
		schedule->service->slot->sources[schedule->service->source].heartbeats++;
		int64_t wake = do_duties(schedule);
		if (is_sick(schedule))
			return;
		pthread_mutex_unlock(schedule->lock);
		eventcount_wait(eventcount, signals, wake);
		pthread_mutex_lock(schedule->lock);
	}
}

static void *work_as_extra(void *context)
{
	struct schedule *schedule = context;
	pthread_mutex_t *lock = schedule->lock;
	pthread_mutex_lock(lock);
	work(schedule, true);
	schedule->threads--;
	pthread_cond_signal(&schedule->thread_ended);
	pthread_mutex_unlock(lock);
	return NULL;
}

static void add_thread(struct schedule *schedule)
{
	pthread_t thread;
	if (schedule->threads == MAX_THREADS || thread_start(&thread, work_as_extra, schedule))
		return;
	pthread_detach(thread);
	schedule->threads++;
}

void source_relieve(struct source_relief *relief)
{
	pthread_mutex_lock(&relief->lock);
	struct schedule *schedule = relief->schedule;
	if (schedule && schedule->calls == schedule->threads &&
	    clock_now() - schedule->last_call > SLOW_CALL / 2)
		add_thread(schedule);
	pthread_mutex_unlock(&relief->lock);
}

enum rmt_state source_serve(const struct source_service *service)
{
	struct source_relief none = { PTHREAD_MUTEX_INITIALIZER };
	struct source_relief *relief = service->relief ? service->relief : &none;
	bool is_caller = service->source == SOURCE_CALLER;
	field_set throughput = fields_if(!is_caller, THROUGHPUT_FIELDS);
	struct schedule schedule = {
		.service = service,
		.lock = &relief->lock,
		.thread_ended = PTHREAD_COND_INITIALIZER,
		.threads = 1,
		.last_call = clock_now(),
		.first_tick = -1,
		.duties = { { ALL_FIELDS & ~throughput, QUICK_LEAD },
			    { throughput, THROUGHPUT_LEAD } },
	};
	source_slot_take(service->slot, service->source, &schedule.reading);
	stopwatch_stop(&service->slot->sources[service->source].stopwatch);
	pthread_mutex_lock(&relief->lock);
	relief->schedule = &schedule;
	work(&schedule, false);
	relief->schedule = NULL;
	while (schedule.threads > 1)
		pthread_cond_wait(&schedule.thread_ended, &relief->lock);
	pthread_mutex_unlock(&relief->lock);
	return is_caller ? RMT_STATE_OK : schedule.reading.state;
}
