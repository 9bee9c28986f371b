// SPDX-License-Identifier: MIT
#include "features/fleet/query.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define MAX_ANSWER (256 * MIB)

/* Parsed as it arrives. */
struct query_answer {
	json_tokener *tokener;
	json_object *document;
	size_t size;
	bool is_no_json;
};

static enum rmt_status set_address(struct prometheus *server, CURLU *url, const char *text,
				   struct rmt_error *err)
{
	char *part = NULL;
	char path[2048];
	if ((!text_starts_with(text, "http://") && !text_starts_with(text, "https://")) ||
	    curl_url_set(url, CURLUPART_URL, text, 0) ||
	    curl_url_get(url, CURLUPART_PATH, &part, 0))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--prometheus takes a URL such as http://127.0.0.1:9090");
	size_t length = strlen(part);
	while (length && part[length - 1] == '/')
		length--;
	text_format(path, sizeof(path), "%.*s/api/v1/query", (int)length, part);
	curl_free(part);
	part = NULL;
	if (curl_url_set(url, CURLUPART_PATH, path, 0) ||
	    curl_url_get(url, CURLUPART_URL, &part, 0))
		return fail_no_memory(err);
	curl_easy_setopt(server->curl, CURLOPT_URL, part);
	curl_free(part);
	part = NULL;

	static const CURLUPart hidden[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY };
	for (size_t i = 0; i < COUNT(hidden); i++)
		curl_url_set(url, hidden[i], NULL, 0);
	curl_url_get(url, CURLUPART_URL, &part, 0);
	text_copy(server->name, sizeof(server->name), part ? part : "Prometheus");
	curl_free(part);
	return RMT_OK;
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context)
{
	struct query_answer *answer = context;
	size *= count;
	answer->size += size;
	if (!answer->document && !answer->is_no_json) {
		answer->document = json_tokener_parse_ex(answer->tokener, bytes, (int)size);
		answer->is_no_json = !answer->document && json_tokener_get_error(answer->tokener) !=
								  json_tokener_continue;
	}
	return answer->size > MAX_ANSWER || answer->is_no_json ? 0 : size;
}

enum rmt_status prometheus_open(struct prometheus *server, const struct fleet_request *request,
				struct rmt_error *err)
{
	*server = (struct prometheus){ .curl = curl_easy_init() };
	CURL *curl = server->curl;
	CURLU *url = curl_url();
	enum rmt_status status = curl && url ? set_address(server, url, request->url, err)
					     : fail(err, RMT_ERR_FAILED, "cannot start libcurl");
	curl_url_cleanup(url);
	if (status)
		return status;
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, server->curl_error);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout / MILLISECOND));
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "rmtool/" RMTOOL_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	if (request->ca_file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, request->ca_file);
	if (request->token) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request->token);
	}
	return RMT_OK;
}

void prometheus_close(struct prometheus *server)
{
	curl_easy_cleanup(server->curl);
}

static json_object *member(json_object *object, const char *name)
{
	json_object *found = NULL;
	return json_object_object_get_ex(object, name, &found) ? found : NULL;
}

static const char *text_of(json_object *object)
{
	return json_object_is_type(object, json_type_string) ? json_object_get_string(object) : "";
}

/* A sample is [time, "value"]. */
static json_object *sample_part(json_object *series, size_t position)
{
	json_object *sample = member(series, "value");
	return json_object_is_type(sample, json_type_array)
		       ? json_object_array_get_idx(sample, position)
		       : NULL;
}

const char *series_label(json_object *series, const char *name)
{
	return text_of(member(member(series, "metric"), name));
}

double series_value(json_object *series)
{
	const char *text = text_of(sample_part(series, 1));
	char *end = NULL;
	double value = strtod(text, &end);
	return *text && !*end && isfinite(value) ? value : NAN;
}

static enum rmt_status judge(const struct prometheus *server, CURLcode code,
			     const struct query_answer *answer, struct rmt_error *err)
{
	json_object *document = answer->document;
	const char *name = server->name;
	long http = 0;
	curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &http);
	if (answer->size > MAX_ANSWER)
		return fail(err, RMT_ERR_FAILED,
			    "%s sends over 256 MiB; choose a part of the fleet with --match", name);
	if (code && !answer->is_no_json)
		return fail(err, RMT_ERR_FAILED, "cannot ask %s: %s", name,
			    *server->curl_error ? server->curl_error : curl_easy_strerror(code));
	if (http == 401 || http == 403)
		return fail(
			err, RMT_ERR_NO_PERMISSION,
			"%s refuses us (HTTP %ld); give --token-file, or a user and password in "
			"the URL",
			name, http);
	if (*text_of(member(document, "error")))
		return fail(err, http == 400 ? RMT_ERR_ARGUMENT : RMT_ERR_FAILED,
			    "%s refuses the query: %.200s", name,
			    text_of(member(document, "error")));
	if (http != 200 || strcmp(text_of(member(document, "status")), "success") != 0 ||
	    !json_object_is_type(member(member(document, "data"), "result"), json_type_array))
		return fail(
			err, RMT_ERR_FAILED,
			"%s does not answer as Prometheus does (HTTP %ld); --prometheus takes the "
			"address of its web page, not an exporter's",
			name, http);
	return RMT_OK;
}

static CURLcode post(struct prometheus *server, const char *query, struct query_answer *answer)
{
	char *escaped = curl_easy_escape(server->curl, query, 0);
	char *body = NULL;
	CURLcode code = CURLE_OUT_OF_MEMORY;
	*server->curl_error = '\0';
	if (escaped && answer->tokener &&
	    asprintf(&body, "query=%s%s%s", escaped, *server->time ? "&time=" : "", server->time) >
		    0) {
		curl_easy_setopt(server->curl, CURLOPT_COPYPOSTFIELDS, body);
		curl_easy_setopt(server->curl, CURLOPT_WRITEDATA, answer);
		free(body);
		code = curl_easy_perform(server->curl);
	}
	curl_free(escaped);
	return code;
}

enum rmt_status prometheus_query(struct prometheus *server, const char *query, json_object **series,
				 struct rmt_error *err)
{
	struct query_answer answer = { json_tokener_new() };
	enum rmt_status status = judge(server, post(server, query, &answer), &answer, err);
	*series =
		status ? NULL : json_object_get(member(member(answer.document, "data"), "result"));
	json_object *time = *series ? sample_part(json_object_array_get_idx(*series, 0), 0) : NULL;
	if (time && !*server->time)
		text_format(server->time, sizeof(server->time), "%.3f",
			    json_object_get_double(time));
	json_object *warnings = member(answer.document, "warnings");
	if (!*server->warning && json_object_is_type(warnings, json_type_array))
		text_copy(server->warning, sizeof(server->warning),
			  text_of(json_object_array_get_idx(warnings, 0)));
	json_object_put(answer.document);
	if (answer.tokener)
		json_tokener_free(answer.tokener);
	return status;
}
