// SPDX-License-Identifier: MIT
/* OTLP over HTTP: a snapshot as metrics of OpenTelemetry's hardware conventions. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/push/otlp_settings.h"

/* The field numbers of opentelemetry-proto, as MESSAGE_FIELD, and of google.rpc.Status. */
enum {
	REQUEST_RESOURCE_METRICS = 1,
	RESOURCE_METRICS_RESOURCE = 1,
	RESOURCE_METRICS_SCOPE_METRICS = 2,
	RESOURCE_ATTRIBUTES = 1,
	SCOPE_METRICS_SCOPE = 1,
	SCOPE_METRICS_METRICS = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	METRIC_NAME = 1,
	METRIC_DESCRIPTION = 2,
	METRIC_UNIT = 3,
	METRIC_GAUGE = 5,
	METRIC_SUM = 7,
	GAUGE_OR_SUM_DATA_POINTS = 1,
	SUM_AGGREGATION_TEMPORALITY = 2,
	SUM_IS_MONOTONIC = 3,
	POINT_START_TIME = 2,
	POINT_TIME = 3,
	POINT_AS_DOUBLE = 4,
	POINT_AS_INT = 6,
	POINT_ATTRIBUTES = 7,
	KEY_VALUE_KEY = 1,
	KEY_VALUE_VALUE = 2,
	ANY_VALUE_STRING = 1,
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_SUCCESS_REJECTED_POINTS = 1,
	PARTIAL_SUCCESS_MESSAGE = 2,
	STATUS_MESSAGE = 2,
};

enum {
	TEMPORALITY_DELTA = 1,
	TEMPORALITY_CUMULATIVE = 2,
};

enum instrument {
	GAUGE,
	UP_DOWN_COUNTER,
	COUNTER
};

enum {
	KIND_SIZE = 16
};

struct otlp_encoder;

struct metric {
	const char *name, *description, *unit;
	enum instrument instrument;
	/* Adds the points of `encoding->gpu`. */
	void (*add)(struct otlp_encoder *encoding);
	enum rmt_field field; /* for add_field() */
	int64_t divisor; /* from our unit to its own; 0 for an integer that stays */
	const char *kind_key; /* the attribute that tells one GPU's points apart */
};

struct otlp_encoder {
	const struct snapshot *snapshot;
	const struct metric *metric;
	const struct gpu_snapshot *gpu; /* NULL for a metric of the server */
	struct pb_buffer *out;
	size_t points;
};

/* A counter as it was last sent. */
struct sent_counter {
	struct sent_counter *next;
	const struct metric *metric;
	struct pci_address address;
	char kind[KIND_SIZE];
	int64_t start_time, time, value;
};

static struct sent_counter *known_series;

static void put_attribute(struct pb_buffer *out, uint32_t field, const char *key, const char *text)
{
	if (!*text)
		return;
	size_t pair = pb_begin(out, field);
	pb_put_string(out, KEY_VALUE_KEY, key);
	size_t value = pb_begin(out, KEY_VALUE_VALUE);
	pb_put_string(out, ANY_VALUE_STRING, text);
	pb_end(out, value);
	pb_end(out, pair);
}

static void put_identity(const struct otlp_encoder *encoding)
{
	const struct gpu *gpu = &encoding->gpu->gpu;
	const struct value_text address = pci_name(gpu->address);
	char name[32] = "";
	if (gpu->index >= 0)
		text_format(name, sizeof(name), "GPU %d", gpu->index);
	const struct pair attributes[] = {
		{ "hw.id", *gpu->uuid ? gpu->uuid : address.text },
		{ "hw.type", "gpu" },
		{ "hw.name", name },
		{ "hw.vendor", "NVIDIA" },
		{ "hw.model", gpu->name },
		{ "hw.serial_number", encoding->gpu->serial },
		{ "hw.driver_version", encoding->snapshot->driver_version },
		{ "hw.firmware_version", gpu->vbios },
	};
	for (size_t i = 0; i < COUNT(attributes); i++)
		put_attribute(encoding->out, POINT_ATTRIBUTES, attributes[i].key,
			      attributes[i].value);
}

static void put_point(struct otlp_encoder *encoding, const char *kind, int64_t start_time,
		      int64_t value, int64_t divisor)
{
	struct pb_buffer *out = encoding->out;
	size_t point = pb_begin(out, GAUGE_OR_SUM_DATA_POINTS);
	if (encoding->metric->instrument != GAUGE)
		pb_put_fixed64(out, POINT_START_TIME, start_time);
	pb_put_fixed64(out, POINT_TIME, encoding->snapshot->time);
	if (divisor)
		pb_put_double(out, POINT_AS_DOUBLE, (double)value / (double)divisor);
	else
		pb_put_fixed64(out, POINT_AS_INT, value);
	if (encoding->gpu)
		put_identity(encoding);
	put_attribute(out, POINT_ATTRIBUTES, encoding->metric->kind_key, kind);
	pb_end(out, point);
	encoding->points++;
}

/* A new one has no time. NULL when memory runs out. */
static struct sent_counter *series_of(const struct otlp_encoder *encoding, const char *kind)
{
	struct pci_address address = { 0 };
	if (encoding->gpu)
		address = encoding->gpu->gpu.address;
	struct sent_counter *series = known_series;
	while (series && (series->metric != encoding->metric || strcmp(series->kind, kind) != 0 ||
			  compare_pci_addresses(series->address, address)))
		series = series->next;
	if (series || !(series = malloc(sizeof(*series))))
		return series;
	*series = (struct sent_counter){ known_series, encoding->metric, address };
	text_copy(series->kind, sizeof(series->kind), kind);
	return known_series = series;
}

/*
 * When the driver began to count is unknown. OTLP says so with a first point that starts at its
 * own time, and a count that falls, as after a reset, begins again in that way.
 */
static void add_count(struct otlp_encoder *encoding, const char *kind, int64_t value, bool is_ours)
{
	const struct snapshot *snapshot = encoding->snapshot;
	struct sent_counter *series = series_of(encoding, kind);
	if (!series)
		return;
	bool is_new = !series->time || value < series->value;
	if (is_new) {
		series->start_time =
			is_ours && !series->time ? snapshot->start_time : snapshot->time;
		series->time = series->start_time;
		series->value = 0;
	}
	int64_t divisor = encoding->metric->divisor;
	if (!otlp_settings.wants_deltas)
		put_point(encoding, kind, series->start_time, value, divisor);
	else if (series->time < snapshot->time)
		put_point(encoding, kind, series->time, value - series->value, divisor);
	series->time = snapshot->time;
	series->value = value;
}

static void add_reading(struct otlp_encoder *encoding, const char *kind, enum rmt_field field)
{
	const struct rmt_reading *reading = &encoding->gpu->reading;
	if (reading->gap[field])
		return;
	if (encoding->metric->instrument == COUNTER)
		add_count(encoding, kind, reading->value[field], false);
	else
		put_point(encoding, kind, encoding->snapshot->start_time, reading->value[field],
			  encoding->metric->divisor);
}

static void add_field(struct otlp_encoder *encoding)
{
	add_reading(encoding, "", encoding->metric->field);
}

/* The conventions ask for the instant value. Older drivers do not say which kind theirs is. */
static void add_power(struct otlp_encoder *encoding)
{
	const uint8_t *gaps = encoding->gpu->reading.gap;
	bool tells_kind = !gaps[RMT_POWER_INSTANT_MW] || !gaps[RMT_POWER_AVERAGE_MW];
	add_reading(encoding, "", tells_kind ? RMT_POWER_INSTANT_MW : RMT_POWER_MW);
}

static void add_utilization(struct otlp_encoder *encoding)
{
	add_reading(encoding, "general", RMT_GPU_UTILIZATION_PERCENT);
	add_reading(encoding, "encoder", RMT_NVENC_UTILIZATION_PERCENT);
	add_reading(encoding, "decoder", RMT_NVDEC_UTILIZATION_PERCENT);
}

static void add_fullness(struct otlp_encoder *encoding)
{
	const struct rmt_reading *reading = &encoding->gpu->reading;
	if (!reading->gap[RMT_MEM_USED_BYTES] && !reading->gap[RMT_MEM_TOTAL_BYTES] &&
	    reading->value[RMT_MEM_TOTAL_BYTES])
		put_point(encoding, "", 0, reading->value[RMT_MEM_USED_BYTES],
			  reading->value[RMT_MEM_TOTAL_BYTES]);
}

static void add_errors(struct otlp_encoder *encoding)
{
	const struct gpu_snapshot *gpu = encoding->gpu;
	add_reading(encoding, "corrected", RMT_ECC_CORRECTED_VOLATILE);
	add_reading(encoding, "uncorrected", RMT_ECC_UNCORRECTED_VOLATILE);
	add_reading(encoding, "pcie_replay", RMT_PCIE_REPLAYS);
	for (size_t i = 0; i < gpu->xid_count; i++)
		add_count(encoding, formatted("xid_%u", gpu->xids[i].code).text,
			  (int64_t)gpu->xids[i].count, true);
}

static void add_status(struct otlp_encoder *encoding)
{
	static const char *const states[] = {
		[VERDICT_OK] = "ok", [VERDICT_WARN] = "degraded", [VERDICT_FAIL] = "failed"
	};
	enum verdict verdict = encoding->gpu->health.verdict;
	for (size_t i = 0; states[verdict] && i < COUNT(states); i++)
		if (states[i])
			put_point(encoding, states[i], encoding->snapshot->start_time, i == verdict,
				  0);
}

static void add_state(struct otlp_encoder *encoding)
{
	if (encoding->gpu->state < STATE_STARTING)
		put_point(encoding, "", 0, !state_is_down(encoding->gpu->state), 0);
}

/* The field table fills the other positions, with the metrics that are one field each. */
static const struct metric gpu_metrics[] = {
	[0] = { "hw.gpu.utilization", "Share of time that the engine was busy", "1", GAUGE,
		add_utilization, .divisor = 100, .kind_key = "hw.gpu.task" },
	[3] = { "hw.gpu.memory.utilization", "Share of the video memory in use", "1", GAUGE,
		add_fullness },
	[4] = { "hw.power", "Instant power draw", "W", GAUGE, add_power, .divisor = 1000 },
	[7] = { "hw.errors", "Memory errors, PCIe replays and Xids", "{error}", COUNTER, add_errors,
		.kind_key = "error.type" },
	[8] = { "hw.status", "1 for the state that the GPU is in", "1", UP_DOWN_COUNTER, add_status,
		.kind_key = "hw.state" },
	[9] = { "rmtool.gpu.up", "0 if the GPU is lost, hung or denied, or its sampler has stopped",
		"", GAUGE, add_state },
#define OTLP(...) __VA_ARGS__
#define ROW(field, name, position, metric, help, unit, instrument, divisor) \
	[position] = { metric, help, unit, instrument, add_field, field, divisor },
#include "lib/telemetry/field_table.h"
};

static const struct metric drop_metric = { "rmtool.push.dropped", "Points that were given up",
					   "{point}", COUNTER, .kind_key = "reason" };

static const struct metric host_metric = { "rmtool.host.health", HEALTH_SCALE, "", GAUGE };

static void add_points(struct otlp_encoder *encoding, const struct push_counts *tally)
{
	const struct snapshot *snapshot = encoding->snapshot;
	encoding->gpu = NULL;
	if (encoding->metric == &host_metric) {
		put_point(encoding, "", 0, snapshot->host_health.verdict, 0);
		return;
	}
	if (encoding->metric == &drop_metric) {
		for (size_t i = 0; i < DROP_REASON_COUNT; i++)
			add_count(encoding, drop_reason_names[i], (int64_t)tally->dropped[i], true);
		return;
	}
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		encoding->gpu = &snapshot->gpus[i];
		encoding->metric->add(encoding);
	}
}

static void put_metric(struct otlp_encoder *encoding, const struct metric *metric,
		       const struct push_counts *tally)
{
	struct pb_buffer *out = encoding->out;
	size_t size_before = out->size;
	size_t points_before = encoding->points;
	size_t whole = pb_begin(out, SCOPE_METRICS_METRICS);
	pb_put_string(out, METRIC_NAME, metric->name);
	pb_put_string(out, METRIC_DESCRIPTION, metric->description);
	pb_put_string(out, METRIC_UNIT, metric->unit);
	size_t data = pb_begin(out, metric->instrument == GAUGE ? METRIC_GAUGE : METRIC_SUM);
	encoding->metric = metric;
	add_points(encoding, tally);
	if (metric->instrument != GAUGE) {
		bool is_delta = metric->instrument == COUNTER && otlp_settings.wants_deltas;
		pb_put_varint(out, SUM_AGGREGATION_TEMPORALITY,
			      is_delta ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE);
		pb_put_varint(out, SUM_IS_MONOTONIC, metric->instrument == COUNTER);
	}
	pb_end(out, data);
	pb_end(out, whole);
	if (encoding->points == points_before)
		out->size = size_before;
}

static void put_resource(struct pb_buffer *out, const struct snapshot *snapshot)
{
	size_t resource = pb_begin(out, RESOURCE_METRICS_RESOURCE);
	for (size_t i = 0; i < otlp_settings.resource.count; i++)
		put_attribute(out, RESOURCE_ATTRIBUTES, otlp_settings.resource.items[i].key,
			      otlp_settings.resource.items[i].value);
	if (snapshot->is_simulated)
		put_attribute(out, RESOURCE_ATTRIBUTES, "rmtool.simulated", "true");
	pb_end(out, resource);
}

static size_t encode(const struct snapshot *snapshot, const struct push_counts *tally,
		     struct pb_buffer *out)
{
	struct otlp_encoder encoding = { .snapshot = snapshot, .out = out };
	size_t resource_metrics = pb_begin(out, REQUEST_RESOURCE_METRICS);
	put_resource(out, snapshot);
	size_t scope_metrics = pb_begin(out, RESOURCE_METRICS_SCOPE_METRICS);
	size_t scope = pb_begin(out, SCOPE_METRICS_SCOPE);
	pb_put_string(out, SCOPE_NAME, "rmtool");
	pb_put_string(out, SCOPE_VERSION, RMTOOL_VERSION);
	pb_end(out, scope);
	for (size_t i = 0; i < COUNT(gpu_metrics); i++)
		put_metric(&encoding, &gpu_metrics[i], tally);
	put_metric(&encoding, &host_metric, tally);
	put_metric(&encoding, &drop_metric, tally);
	pb_end(out, scope_metrics);
	pb_end(out, resource_metrics);
	return encoding.points;
}

/* Zeroed if there is none. */
static struct pb_field find_field(struct pb_reader message, uint32_t number)
{
	struct pb_field field;
	while (pb_next(&message, &field))
		if (field.number == number)
			return field;
	return (struct pb_field){ 0 };
}

static void judge(const struct post_reply *reply, struct push_outcome *outcome)
{
	/* Too many requests, bad gateway, unavailable, gateway timeout. No other may be retried. */
	static const long retried[] = { 429, 502, 503, 504 };
	struct pb_reader body = { (const uint8_t *)reply->body, reply->size };
	struct pb_reader message = find_field(body, STATUS_MESSAGE).content;
	*outcome = (struct push_outcome){ .refused = UINT64_MAX };
	for (size_t i = 0; i < COUNT(retried); i++)
		outcome->may_retry |= reply->status == retried[i];
	/* Its count of rejected points is unknown, so the specification makes it a failure. */
	if (reply_is_success(reply) && reply->is_cut) {
		text_copy(outcome->detail, sizeof(outcome->detail), "its answer is too long");
		return;
	}
	if (reply_is_success(reply)) {
		struct pb_reader partial = find_field(body, RESPONSE_PARTIAL_SUCCESS).content;
		outcome->refused = find_field(partial, PARTIAL_SUCCESS_REJECTED_POINTS).value;
		message = find_field(partial, PARTIAL_SUCCESS_MESSAGE).content;
	}
	if (message.size)
		text_format(outcome->detail, sizeof(outcome->detail), "%.*s", (int)message.size,
			    (const char *)message.bytes);
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.content_type = "application/x-protobuf",
	.configure = otlp_configure,
	.encode = encode,
	.judge = judge,
};
