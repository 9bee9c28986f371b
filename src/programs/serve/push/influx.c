// SPDX-License-Identifier: MIT
/* InfluxDB 1, 2 and 3: the lines of `sample all --format=influx`, with a tag for the host. */
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "lib/base/input_file.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/push/target.h"

#define DEFAULT_INTERVAL (10 * SECOND)

enum {
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_FIRST_SERVER_ERROR = 500,
};

static const struct field host_fields[] = {
	{ "host", .type = FIELD_TEXT, .role = ROLE_KEY },
	{ 0 },
};

static const struct field verdict_fields[] = {
	{ "verdict", .type = FIELD_TEXT },
	{ "cause", .type = FIELD_TEXT },
	{ 0 },
};

static const struct field host_health_fields[] = {
	{ "health", .type = FIELD_UNSIGNED },
	{ "state", .type = FIELD_TEXT },
	{ 0 },
};

static const struct field xid_fields[] = {
	{ "index", .type = FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "uuid", .type = FIELD_TEXT, .role = ROLE_KEY },
	{ "pci_address", .type = FIELD_TEXT, .role = ROLE_KEY },
	{ "xid", .type = FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "count", .type = FIELD_UNSIGNED },
	{ "last_time_ns", .type = FIELD_SIGNED },
	{ 0 },
};

static const struct field tally_fields[] = {
	{ "reason", .type = FIELD_TEXT, .role = ROLE_KEY },
	{ "dropped_points", .type = FIELD_UNSIGNED },
	{ 0 },
};

static const char *host_name;

/* `gpu` may be NULL. */
static struct row *add_row(struct rows *rows, const struct snapshot *snapshot,
			   const struct gpu *gpu)
{
	struct row *row = rows_add(rows);
	if (row)
		row->time = snapshot->time;
	row_set_text(rows, row, "host", host_name);
	if (!gpu)
		return row;
	row_set_text(rows, row, "pci_address", pci_name(gpu->address).text);
	row_set_text(rows, row, "uuid", gpu->uuid);
	if (gpu->index >= 0)
		row_set(rows, row, "index", gpu->index);
	return row;
}

static void set_health(struct rows *rows, struct row *row, const struct health *health)
{
	row_set_text(rows, row, "verdict", verdict_name(health->verdict));
	row_set_text(rows, row, "cause", health->cause);
}

static void add_host(struct rows *rows, const struct snapshot *snapshot)
{
	struct row *row = add_row(rows, snapshot, NULL);
	set_health(rows, row, &snapshot->host_health);
	row_set(rows, row, "health", snapshot->host_health.verdict);
	row_set_text(rows, row, "state", snapshot->driver_answers ? "ok" : "no_driver");
}

static void add_gpus(struct invocation *call, const struct snapshot *snapshot)
{
	struct rows *rows = &call->rows;
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct gpu_snapshot *gpu = &snapshot->gpus[i];
		struct row *row = add_row(rows, snapshot, &gpu->gpu);
		row_set_unless_empty(rows, row, "name", gpu->gpu.name);
		if (gpu->gpu.minor >= 0)
			row_set(rows, row, "minor", gpu->gpu.minor);
		row_set_unless_empty(rows, row, "driver_version", snapshot->driver_version);
		row_set_text(rows, row, "state", snapshot_state_name(gpu->state));
		set_health(rows, row, &gpu->health);
		set_reading(call, row, &gpu->reading);
	}
}

static void add_xids(struct rows *rows, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct gpu_snapshot *gpu = &snapshot->gpus[i];
		for (size_t j = 0; j < gpu->xid_count; j++) {
			struct row *row = add_row(rows, snapshot, &gpu->gpu);
			row_set(rows, row, "xid", gpu->xids[j].code);
			row_set(rows, row, "count", gpu->xids[j].count);
			row_set(rows, row, "last_time_ns", gpu->xids[j].last_time);
		}
	}
}

static void add_drops(struct rows *rows, const struct snapshot *snapshot,
		      const struct push_counts *tally)
{
	for (size_t i = 0; i < DROP_REASON_COUNT; i++) {
		struct row *row = add_row(rows, snapshot, NULL);
		row_set_text(rows, row, "reason", drop_reason_names[i]);
		row_set(rows, row, "dropped_points", tally->dropped[i]);
	}
}

static void begin_measurement(struct invocation *call, const char *subject,
			      const struct field *const *groups)
{
	const struct command shape = { .subject = subject, .fields = groups };
	invocation_begin(call, &shape, NULL);
	call->command = NULL;
	for (; call->report.column_count < call->rows.field_count; call->report.column_count++)
		call->columns[call->report.column_count] = call->report.column_count;
	call->report.format = FORMAT_INFLUX;
}

static size_t end_measurement(struct invocation *call, const struct snapshot *snapshot,
			      struct pb_buffer *out)
{
	char *text = NULL;
	size_t size = 0;
	size_t lines = call->rows.count;
	call->report.simulated = snapshot->is_simulated;
	call->report.out = open_memory(&text, &size);
	bool is_written = call->report.out && !report_write(&call->report, &call->rows, NULL);
	if (call->report.out && close_memory(call->report.out, &text) && is_written)
		pb_append(out, text, size);
	else
		out->out_of_memory = true;
	free(text);
	rows_clear(&call->rows);
	return lines;
}

static size_t encode(const struct snapshot *snapshot, const struct push_counts *tally,
		     struct pb_buffer *out)
{
	struct invocation call;
	begin_measurement(&call, "gpu",
			  FIELD_GROUPS(host_fields, gpu_fields, verdict_fields, reading_fields));
	add_gpus(&call, snapshot);
	size_t lines = end_measurement(&call, snapshot, out);
	begin_measurement(&call, "gpu_xid", FIELD_GROUPS(host_fields, xid_fields));
	add_xids(&call.rows, snapshot);
	lines += end_measurement(&call, snapshot, out);
	begin_measurement(&call, "host",
			  FIELD_GROUPS(host_fields, verdict_fields, host_health_fields));
	add_host(&call.rows, snapshot);
	lines += end_measurement(&call, snapshot, out);
	begin_measurement(&call, "push", FIELD_GROUPS(host_fields, tally_fields));
	add_drops(&call.rows, snapshot, tally);
	return lines + end_measurement(&call, snapshot, out);
}

/* Some versions give these a 5xx, and a push that is sent again and again holds up the rest. */
static bool is_final(const char *complaint)
{
	static const char *const phrases[] = { "partial write", "points beyond retention policy",
					       "unable to parse" };
	for (size_t i = 0; i < COUNT(phrases); i++)
		if (strstr(complaint, phrases[i]))
			return true;
	return false;
}

/* Versions 1 and 2 count the lines that a partial write left out, and 3 lists them. 0 for all. */
static uint64_t count_refused(const struct post_reply *reply)
{
	static const char label[] = "dropped=";
	static const char entry[] = "\"line_number\":";
	const char *count = strstr(reply->body, label);
	uint64_t listed = 0;
	for (const char *next = reply->body; (next = strstr(next, entry)); next++)
		listed++;
	if (listed)
		return strstr(reply->body, "partial write") && !reply->is_cut ? listed : 0;
	return count ? strtoull(count + strlen(label), NULL, 10) : 0;
}

/* Version 3 may quote a whole line before it says what is wrong with it. */
static void take_complaint(const struct post_reply *reply, struct push_outcome *outcome)
{
	const char *cause = strstr(reply->body, "\"error_message\":");
	const char *start = cause ? cause : reply->body;
	text_format(outcome->detail, sizeof(outcome->detail), "%.*s",
		    (int)strcspn(start, cause ? "\r\n}" : "\r\n"), start);
}

/* A point that is written twice is stored once, so any other fault of the server gets a retry. */
static void judge(const struct post_reply *reply, struct push_outcome *outcome)
{
	*outcome = (struct push_outcome){ 0 };
	if (reply_is_success(reply))
		return;
	take_complaint(reply, outcome);
	/* A cluster has taken the points, and has yet to copy them to one of its nodes. */
	if (strstr(reply->body, "hinted handoff queue not empty"))
		return;
	outcome->may_retry = reply->status == HTTP_TOO_MANY_REQUESTS ||
			     (reply->status >= HTTP_FIRST_SERVER_ERROR && !is_final(reply->body));
	outcome->refused = count_refused(reply);
	if (!outcome->refused)
		outcome->refused = UINT64_MAX;
}

struct write_api {
	const char *path, *database; /* how its path ends, and the parameter that it needs */
	const char *precisions[4]; /* those at which it reads nanoseconds rightly */
	const char *scheme; /* of the Authorization header */
	bool takes_login; /* before 1.8, USER:PASSWORD can only be sent by basic authentication */
};

/* NULL if the URL is none of these. */
static const struct write_api *api_of(const struct http_post *post)
{
	static const struct write_api apis[] = {
		{ "/api/v3/write_lp", "db", { "nanosecond", "ns", "auto" }, "Bearer" },
		{ "/api/v2/write", "bucket", { "ns", "n" }, "Token" },
		{ "/write", "db", { "ns", "n" }, "Token", true },
	};
	for (const struct write_api *api = apis; api < apis + COUNT(apis); api++)
		if (post_path_ends_with(post, api->path))
			return api;
	return NULL;
}

static bool takes_nanoseconds(const struct http_post *post, const struct write_api *api)
{
	for (const char *const *precision = api->precisions; *precision; precision++)
		if (post_has_parameter(post, "precision", *precision))
			return true;
	return !post_has_parameter(post, "precision", NULL);
}

static enum rmt_status check_url(const struct http_post *post, const struct write_api *api,
				 struct rmt_error *err)
{
	if (!api || !post_has_parameter(post, api->database, NULL))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--influx: give the whole URL: %s/write?db=NAME for InfluxDB 1, "
			    "/api/v2/write?org=NAME&bucket=NAME for 2, or /api/v3/write_lp?db=NAME "
			    "for 3",
			    post_origin(post));
	if (post_has_parameter(post, "p", NULL))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--influx: others could see a password in the URL; put USER:PASSWORD "
			    "in a file for --influx-token-file");
	if (!takes_nanoseconds(post, api))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--influx: times are sent in nanoseconds; leave precision out");
	return RMT_OK;
}

static bool authorize(struct http_post *post, const struct write_api *api, const char *token)
{
	if (api->takes_login && strchr(token, ':'))
		return post_set_login(post, token);
	char *value;
	if (asprintf(&value, "%s %s", api->scheme, token) < 0)
		return false;
	bool is_added = post_add_secret_header(post, "Authorization", value);
	free(value);
	return is_added;
}

static enum rmt_status take_token(const struct serve_host *host, struct http_post *post,
				  const struct write_api *api, struct rmt_error *err)
{
	const char *path = argument_named(host->options, "influx-token-file").text;
	char *loaded = NULL;
	enum rmt_status status = path ? input_load_token(path, &loaded, err) : RMT_OK;
	const char *token = path ? loaded : getenv("INFLUX_TOKEN");
	if (!status && token && *token && !authorize(post, api, token))
		status = fail(err, RMT_ERR_ARGUMENT, "%s: the token has a control character",
			      path ? "--influx-token-file" : "INFLUX_TOKEN");
	free(loaded);
	return status;
}

static enum rmt_status configure(struct push_target *target, struct rmt_error *err)
{
	const struct serve_host *host = target->host;
	host_name = host->name;
	target->interval = DEFAULT_INTERVAL;
	target->compresses = true;
	enum rmt_status status = post_new(argument_named(host->options, "influx").text, NULL,
					  "--influx", &target->post, err);
	if (status)
		return status;
	const struct write_api *api = api_of(target->post);
	status = check_url(target->post, api, err);
	return status ? status : take_token(host, target->post, api, err);
}

const struct protocol influx_protocol = {
	.name = "influx",
	.content_type = "text/plain; charset=utf-8",
	.configure = configure,
	.encode = encode,
	.judge = judge,
};
