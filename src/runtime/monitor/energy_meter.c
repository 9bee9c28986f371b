// SPDX-License-Identifier: MIT
#include "runtime/monitor/energy_meter.h"

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/telemetry/clock_reasons.h"

/* Sampled values are joined by a line across a pause of at most this long. */
#define BRIDGED_PAUSE (2 * SECOND)
/* A counter that stands still for this long is not waited for. */
#define LONGEST_REST (1200 * MILLISECOND)
/* A command must last this many of the counter's rests, or its steps cover mostly other time. */
#define LEAST_RESTS 4

struct point {
	enum rmt_gap gap;
	enum rmt_origin origin;
	int64_t time, value;
};

static struct point point_of(const struct rmt_reading *reading, enum rmt_field field, int64_t time)
{
	return (struct point){ reading->gap[field], reading->origin[field], time,
			       reading->value[field] };
}

static struct point counter_of(const struct rmt_reading *reading)
{
	return point_of(reading, RMT_ENERGY_COUNTER_MJ,
			reading->measured_ns[RMT_ENERGY_COUNTER_MJ]);
}

/* Prefers instant power, since the average trails by up to a second and flattens peaks. */
static struct point power_of(const struct rmt_reading *reading, int64_t now)
{
	return point_of(reading,
			reading->gap[RMT_POWER_INSTANT_MW] ? RMT_POWER_MW : RMT_POWER_INSTANT_MW,
			now);
}

static struct point throttling_of(const struct rmt_reading *reading, int64_t now)
{
	struct point point = point_of(reading, RMT_CLOCKS_EVENT_REASONS, now);
	point.value = (point.value & SLOWDOWN_REASONS) != 0;
	return point;
}

static struct series series_from(struct point point)
{
	return (struct series){ .gap = point.gap,
				.origin = point.origin,
				.first_time = point.time,
				.last_time = point.time,
				.last = point.value,
				.peak = point.value };
}

/* Returns value times nanoseconds under the straight line between two samples. */
static double area_between(int64_t first, int64_t second, int64_t elapsed)
{
	return ((double)first + (double)second) / 2 * (double)elapsed;
}

static void series_add(struct series *series, struct point point, int64_t longest_pause)
{
	enum rmt_gap pause = series->pause;
	series->pause = point.gap;
	if (series->gap || point.gap)
		return;
	int64_t elapsed = point.time - series->last_time;
	if (elapsed > longest_pause)
		series->gap = pause ? pause : RMT_GAP_STALE;
	series->integral += area_between(series->last, point.value, elapsed);
	series->last_time = point.time;
	series->last = point.value;
	series->peak = MAX(series->peak, point.value);
}

/* A sample from after the end counts only for the line that leads to it. */
static void series_add_until(struct series *series, struct point point, int64_t longest_pause,
			     int64_t end)
{
	if (end && series->last_time >= end)
		return;
	if (end && point.time > end && !point.gap) {
		double share = (double)(end - series->last_time) /
			       (double)(point.time - series->last_time);
		point.value =
			series->last + (int64_t)(share * (double)(point.value - series->last));
		point.time = end;
	}
	series_add(series, point, longest_pause);
}

/* Returns whether the counter has moved since its previous reading. */
static bool follow_counter(struct energy_meter *meter, struct point count)
{
	struct series *counter = &meter->counter;
	bool has_moved = !count.gap && count.value != counter->last;
	series_add(counter, count, INT64_MAX);
	if (has_moved)
		meter->moved = count.time;
	meter->longest_rest = MAX(meter->longest_rest, counter->last_time - meter->moved);
	return has_moved;
}

static bool is_worth_waiting_for(const struct energy_meter *meter)
{
	const struct series *counter = &meter->counter;
	enum rmt_gap gap = counter->gap ? counter->gap : counter->pause;
	return gap ? gap == RMT_GAP_STALE : counter->last_time - meter->moved < LONGEST_REST;
}

bool energy_meter_prepare(struct energy_meter *meter, const struct rmt_reading *reading)
{
	struct point count = counter_of(reading);
	if (!meter->moved || meter->counter.gap || count.value < meter->counter.last)
		*meter =
			(struct energy_meter){ .counter = series_from(count), .moved = count.time };
	else if (follow_counter(meter, count))
		meter->before = (struct counter_step){ count.time, count.value };
	return meter->before.time || !is_worth_waiting_for(meter);
}

void energy_meter_start(struct energy_meter *meter, const struct rmt_reading *reading,
			int64_t interval, int64_t now)
{
	energy_meter_prepare(meter, reading);
	if (!meter->counter.gap && !meter->before.time)
		meter->counter.gap = meter->counter.pause ? meter->counter.pause : RMT_GAP_STALE;
	meter->longest_pause = interval + BRIDGED_PAUSE;
	meter->power = series_from(power_of(reading, now));
	meter->throttled = series_from(throttling_of(reading, now));
}

static void add_count(struct energy_meter *meter, struct point count, int64_t end)
{
	struct series *counter = &meter->counter;
	if (!count.gap && count.value < counter->last) {
		counter->gap = RMT_GAP_READ_ERROR;
		meter->was_reset = true;
	}
	/* The counter may restart and overtake its old value while the GPU cannot be read. */
	if (count.gap == RMT_GAP_LOST || count.gap == RMT_GAP_ASLEEP)
		counter->gap = count.gap;
	bool was_read_since_end = end && counter->last_time >= end;
	if (!counter->gap && follow_counter(meter, count) && was_read_since_end)
		meter->after = (struct counter_step){ count.time, count.value };
}

bool energy_meter_add(struct energy_meter *meter, const struct rmt_reading *reading, int64_t now,
		      int64_t end)
{
	if (!meter->counter.gap && !meter->after.time)
		add_count(meter, counter_of(reading), end);
	series_add_until(&meter->power, power_of(reading, now), meter->longest_pause, end);
	series_add_until(&meter->throttled, throttling_of(reading, now), meter->longest_pause, end);
	return end && now >= end &&
	       (meter->counter.gap || meter->after.time || !is_worth_waiting_for(meter));
}

static void series_stop(struct series *series, bool is_whole, enum rmt_gap otherwise)
{
	if (!series->gap && !is_whole)
		series->gap = series->pause ? series->pause : otherwise;
}

void energy_meter_stop(struct energy_meter *meter, int64_t start, int64_t end)
{
	series_stop(&meter->power, meter->power.last_time >= end, RMT_GAP_TIMEOUT);
	series_stop(&meter->throttled, meter->throttled.last_time >= end, RMT_GAP_TIMEOUT);
	series_stop(&meter->counter, meter->after.time,
		    meter->counter.last_time >= end ? RMT_GAP_STALE : RMT_GAP_TIMEOUT);
	int64_t duration = end - start;
	int64_t outside = meter->after.time - meter->before.time - duration;
	meter->was_too_brief =
		!meter->counter.gap && duration < MAX(outside, LEAST_RESTS * meter->longest_rest);
	if (meter->was_too_brief)
		meter->counter.gap = RMT_GAP_STALE;
}

double energy_meter_mean(const struct energy_meter *meter)
{
	return (double)(meter->after.value - meter->before.value) * SECOND /
	       (double)MAX(meter->after.time - meter->before.time, 1);
}

double series_mean(const struct series *series)
{
	int64_t span = series->last_time - series->first_time;
	return span > 0 ? series->integral / (double)span : (double)series->last;
}

double energy_meter_estimate(const struct energy_meter *meter, int64_t duration)
{
	return series_mean(&meter->power) * (double)duration / SECOND;
}

bool energy_since(struct energy_mark *mark, const struct rmt_reading *reading, int64_t now,
		  double *millijoules)
{
	const struct energy_mark last = *mark;
	const struct point count = counter_of(reading);
	const struct point power = point_of(reading, RMT_POWER_MW, now);
	*mark = (struct energy_mark){ !count.gap, !power.gap, now, count.value, power.value };
	if (last.has_count && !count.gap && count.value >= last.count)
		*millijoules = (double)(count.value - last.count);
	else if (last.has_power && !power.gap && now - last.time <= BRIDGED_PAUSE)
		*millijoules = area_between(last.power, power.value, now - last.time) / SECOND;
	else
		return false;
	return true;
}
