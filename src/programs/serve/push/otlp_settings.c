// SPDX-License-Identifier: MIT
/* As the specification asks, an empty variable is unset, and a bad number or choice is ignored. */
#include "programs/serve/push/otlp_settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

#define METRICS_PATH "v1/metrics"

enum {
	DEFAULT_INTERVAL_MS = 60000,
	DEFAULT_TIMEOUT_MS = 10000,
	OWN_ATTRIBUTES = 4,
};

struct otlp_settings otlp_settings;

struct otlp_variable {
	char name[64];
	const char *value; /* NULL if it is unset */
};

static struct otlp_variable variable(const char *prefix, const char *name)
{
	struct otlp_variable found;
	text_format(found.name, sizeof(found.name), "OTEL_%s%s", prefix, name);
	const char *value = getenv(found.name);
	found.value = value && *value ? value : NULL;
	return found;
}

/* The one for metrics goes before the one for all signals. */
static struct otlp_variable exporter_variable(const char *name)
{
	struct otlp_variable own = variable("EXPORTER_OTLP_METRICS_", name);
	return own.value ? own : variable("EXPORTER_OTLP_", name);
}

static bool is(struct otlp_variable variable, const char *value)
{
	return variable.value && strcasecmp(variable.value, value) == 0;
}

static void ignore(const struct serve_host *host, struct otlp_variable variable,
		   const char *expected)
{
	if (variable.value)
		host->sayf("otlp: ignoring %s, which is not %s", variable.name, expected);
}

static int64_t milliseconds(const struct serve_host *host, struct otlp_variable variable,
			    uint64_t least, uint64_t otherwise)
{
	uint64_t number;
	if (!variable.value || parse_integer(variable.value, &number, NULL) || number < least ||
	    number > INT32_MAX) {
		ignore(host, variable, least ? "a positive number of ms" : "a number of ms");
		number = otherwise;
	}
	return (int64_t)number * MILLISECOND;
}

/* 0 stands for no limit, and so for the longest that may be given. */
static int64_t time_limit(const struct serve_host *host, struct otlp_variable variable,
			  uint64_t otherwise)
{
	int64_t limit = milliseconds(host, variable, 0, otherwise);
	return limit ? limit : INT32_MAX * MILLISECOND;
}

static bool percent_decode(char *text)
{
	char *out = text;
	for (; *text; text++, out++) {
		*out = *text;
		if (*out != '%')
			continue;
		if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
			return false;
		*out = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
		if (!*out)
			return false;
		text += 2;
	}
	*out = '\0';
	return true;
}

/* The caller leaves room. */
static void set_pair(struct pairs *pairs, const char *key, const char *value)
{
	size_t place = 0;
	while (place < pairs->count && strcmp(pairs->items[place].key, key) != 0)
		place++;
	pairs->items[place] = (struct pair){ key, value };
	pairs->count = MAX(pairs->count, place + 1);
}

/* A message names a pair by its position, since it may be a secret. */
static enum rmt_status add_pairs(struct pairs *pairs, struct otlp_variable variable,
				 struct rmt_error *err)
{
	char *rest = pairs->storage = strdup(variable.value ? variable.value : "");
	if (!rest)
		return fail_errno(err, ENOMEM, "cannot read %s", variable.name);
	for (size_t position = 1; rest; position++) {
		char *value = text_trim(strsep(&rest, ","));
		if (!*value)
			continue;
		if (position > MAX_PAIRS - OWN_ATTRIBUTES)
			return fail(err, RMT_ERR_ARGUMENT, "%s has more than %d entries",
				    variable.name, MAX_PAIRS - OWN_ATTRIBUTES);
		char *key = text_trim(strsep(&value, "="));
		value = value ? text_trim(value) : NULL;
		if (!*key || !value || !percent_decode(key) || !percent_decode(value))
			return fail(err, RMT_ERR_ARGUMENT,
				    "%s: entry %zu is not KEY=VALUE, with %%25 for a percent sign",
				    variable.name, position);
		set_pair(pairs, key, value);
	}
	return RMT_OK;
}

static enum rmt_status take_resource(struct pairs *resource, const char *host_name,
				     struct rmt_error *err)
{
	set_pair(resource, "service.name", "rmtool");
	set_pair(resource, "service.version", RMTOOL_VERSION);
	set_pair(resource, "host.name", host_name);
	/* Prometheus tells senders apart by this one alone. */
	set_pair(resource, "service.instance.id", host_name);
	enum rmt_status status = add_pairs(resource, variable("", "RESOURCE_ATTRIBUTES"), err);
	const char *service = variable("", "SERVICE_NAME").value;
	if (service)
		set_pair(resource, "service.name", service);
	return status;
}

static enum rmt_status take_headers(struct http_post *post, struct rmt_error *err)
{
	struct otlp_variable source = exporter_variable("HEADERS");
	struct pairs headers = { 0 };
	enum rmt_status status = add_pairs(&headers, source, err);
	for (size_t i = 0; !status && i < headers.count; i++)
		if (!post_add_secret_header(post, headers.items[i].key, headers.items[i].value))
			status = fail(err, RMT_ERR_ARGUMENT, "%s: entry %zu is no HTTP header",
				      source.name, i + 1);
	free(headers.storage);
	return status;
}

static enum rmt_status take_tls(struct http_post *post, struct rmt_error *err)
{
	struct otlp_variable files[] = { exporter_variable("CERTIFICATE"),
					 exporter_variable("CLIENT_CERTIFICATE"),
					 exporter_variable("CLIENT_KEY") };
	for (size_t i = 0; i < COUNT(files); i++)
		if (files[i].value && access(files[i].value, R_OK) < 0)
			return fail(err, RMT_ERR_ARGUMENT, "cannot read the file that %s names: %s",
				    files[i].name, strerror(errno));
	post_set_tls(post, files[0].value, files[1].value, files[2].value);
	return RMT_OK;
}

static enum rmt_status take_endpoint(const struct serve_host *host, struct http_post **post,
				     struct rmt_error *err)
{
	const char *given = argument_named(host->options, "otlp").text;
	struct otlp_variable protocol = exporter_variable("PROTOCOL");
	if (is(protocol, "grpc") || is(protocol, "http/json"))
		return fail(err, RMT_ERR_ARGUMENT,
			    "%s: only http/protobuf is sent; collectors take it on port 4318",
			    protocol.name);
	if (!is(protocol, "http/protobuf"))
		ignore(host, protocol, "a protocol of OTLP");
	if (strcmp(given, "env") != 0)
		return post_new(given, strstr(given, "/" METRICS_PATH) ? NULL : METRICS_PATH,
				"--otlp", post, err);
	struct otlp_variable endpoint = exporter_variable("ENDPOINT");
	if (!endpoint.value)
		return fail(err, RMT_ERR_ARGUMENT, "--otlp=env: %s is not set", endpoint.name);
	bool is_whole = strstr(endpoint.name, "_METRICS_") != NULL;
	return post_new(endpoint.value, is_whole ? NULL : METRICS_PATH, endpoint.name, post, err);
}

static void take_choices(const struct serve_host *host, struct push_target *target)
{
	struct otlp_variable compression = exporter_variable("COMPRESSION");
	target->compresses = is(compression, "gzip");
	if (!target->compresses && !is(compression, "none"))
		ignore(host, compression, "gzip or none");

	/* With lowmemory, counters that are observed, as ours are, stay cumulative. */
	struct otlp_variable temporality =
		variable("EXPORTER_OTLP_METRICS_", "TEMPORALITY_PREFERENCE");
	otlp_settings.wants_deltas = is(temporality, "delta");
	if (!otlp_settings.wants_deltas && !is(temporality, "cumulative") &&
	    !is(temporality, "lowmemory"))
		ignore(host, temporality, "cumulative, delta or lowmemory");

	target->interval =
		milliseconds(host, variable("", "METRIC_EXPORT_INTERVAL"), 1, DEFAULT_INTERVAL_MS);
	int64_t of_request = time_limit(host, exporter_variable("TIMEOUT"), DEFAULT_TIMEOUT_MS);
	int64_t of_export = time_limit(host, variable("", "METRIC_EXPORT_TIMEOUT"), 0);
	post_set_timeout(target->post, MIN(of_request, of_export));
}

enum rmt_status otlp_configure(struct push_target *target, struct rmt_error *err)
{
	const struct serve_host *host = target->host;
	struct otlp_variable disabled = variable("", "SDK_DISABLED");
	struct otlp_variable exporter = variable("", "METRICS_EXPORTER");
	if (is(disabled, "true") || is(exporter, "none")) {
		host->sayf("otlp: turned off by OTEL_SDK_DISABLED or OTEL_METRICS_EXPORTER");
		return RMT_OK;
	}
	if (!is(disabled, "false"))
		ignore(host, disabled, "true or false");
	if (exporter.value && !strcasestr(exporter.value, "otlp"))
		ignore(host, exporter, "otlp or none");
	if (take_endpoint(host, &target->post, err) || take_headers(target->post, err) ||
	    take_tls(target->post, err) || take_resource(&otlp_settings.resource, host->name, err))
		return err->status;
	take_choices(host, target);
	return RMT_OK;
}
