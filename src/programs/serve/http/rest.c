// SPDX-License-Identifier: MIT
#include "programs/serve/http/rest.h"

#include <json-c/json.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "commands/fleet/relay.h"
#include "lib/base/clock.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "programs/serve/http/access.h"
#include "runtime/report/writer.h"

#define HANG_UP_CHECK (500 * MILLISECOND)
#define STREAM_BLOCK (8 * KIB)

const char *const status_names[] = {
	"ok",	     "failed",	 "bad_argument", "not_supported", "no_permission", "not_found",
	"no_driver", "gpu_lost", "timeout",	 "nvml_absent",	  "nvml_symbol",   "nvml_init",
	"busy",	     NULL,
};
_Static_assert(COUNT(status_names) == RMT_ERR_BUSY + 2, "every status has a name");

struct rest_call {
	struct remote_request request;
	struct remote_option options[REMOTE_MAX_OPTIONS];
	char name[2 * COMMAND_NAME_SIZE];
	struct json_object *body;
	struct remote_reply reply;

	/* Of a stream. */
	struct sample_stream *stream;
	struct connection *connection;
	int socket;
	char *text;
	size_t size, sent;
};

static void free_call(void *context)
{
	struct rest_call *call = context;
	sample_stream_close(call->stream);
	rows_clear(&call->reply.call.rows);
	json_object_put(call->body);
	free(call->text);
	free(call);
}

static char *text_of(bool (*write)(FILE *out, void *context), void *context, size_t *size)
{
	char *text = NULL;
	FILE *out = open_memory(&text, size);
	if (!out)
		return NULL;
	bool is_whole = write(out, context);
	if (close_memory(out, &text) && is_whole)
		return text;
	free(text);
	return NULL;
}

struct MHD_Response *rest_response_of(bool (*write)(FILE *out, void *context), void *context)
{
	size_t size = 0;
	char *text = text_of(write, context, &size);
	struct MHD_Response *response =
		text ? MHD_create_response_from_buffer_with_free_callback(size, text, free) : NULL;
	if (!response)
		free(text);
	return response;
}

static bool write_error(FILE *out, void *context)
{
	const struct rmt_error *error = context;
	fprintf(out, "{\"status\": \"%s\", \"error\": ", status_names[error->status]);
	put_json_string(out, error->message, SIZE_MAX);
	fputs("}\n", out);
	return true;
}

struct MHD_Response *rest_error_response(const struct rmt_error *error)
{
	struct rmt_error copy = *error;
	return rest_response_of(write_error, &copy);
}

static bool write_rows(FILE *out, void *context)
{
	struct invocation *call = context;
	call->report.out = out;
	return report_write(&call->report, &call->rows, NULL) == RMT_OK;
}

/* The document of --format=json, with what the exit status and stderr would have told. */
static bool write_reply(FILE *out, void *context)
{
	struct remote_reply *reply = context;
	struct report *report = &reply->call.report;
	const struct rows *rows = &reply->call.rows;
	report->format = FORMAT_JSON;
	fprintf(out, "{\"schema\": %d, \"simulated\": %s, \"status\": \"%s\", \"remarks\": [",
		JSON_SCHEMA, report->simulated ? "true" : "false",
		status_names[reply->call.caller.worst]);
	for (const char *line = reply->remarks, *end; (end = strchr(line, '\n')); line = end + 1) {
		fputs(line == reply->remarks ? "" : ", ", out);
		put_json_string(out, line, end - line);
	}
	fputs("], \"rows\": [", out);
	struct batch batch = { report, rows, out, clock_wall(),
			       .column_count = report->column_count };
	memcpy(batch.columns, report->columns, report->column_count * sizeof(*batch.columns));
	put_json_rows(&batch);
	return !rows->out_of_memory;
}

static enum rmt_status add_option(struct rest_call *call, const char *name, const char *value,
				  size_t value_size)
{
	struct rmt_error *err = &call->reply.error;
	if (call->request.option_count == COUNT(call->options))
		return fail(err, RMT_ERR_ARGUMENT, "there are too many options");
	if (strlen(value) != value_size)
		return fail(err, RMT_ERR_ARGUMENT, "the value of '%.80s' holds a NUL", name);
	call->options[call->request.option_count++] = (struct remote_option){ name, value };
	return RMT_OK;
}

static enum MHD_Result add_parameter(void *call, enum MHD_ValueKind kind, const char *name,
				     size_t name_size, const char *value, size_t value_size)
{
	(void)kind;
	if (!name_size && !value)
		return MHD_YES;
	return add_option(call, name, value ? value : "", value_size) ? MHD_NO : MHD_YES;
}

static enum rmt_status add_body(struct rest_call *call, const char *text, size_t size)
{
	struct rmt_error *err = &call->reply.error;
	struct json_tokener *tokener = json_tokener_new_ex(4);
	if (!tokener)
		return fail_no_memory(err);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	call->body = json_tokener_parse_ex(tokener, text, (int)size + 1);
	json_tokener_free(tokener);
	if (strlen(text) != size || !json_object_is_type(call->body, json_type_object))
		return fail(
			err, RMT_ERR_ARGUMENT,
			"the body must be a JSON object of options, such as {\"device\": \"0\"}");
	json_object_object_foreach(call->body, name, value)
	{
		enum json_type type = json_object_get_type(value);
		if (type == json_type_null || type == json_type_array || type == json_type_object)
			return fail(err, RMT_ERR_ARGUMENT,
				    "the value of '%.80s' must be a string, number or boolean",
				    name);
		const char *spelled = json_object_get_string(value);
		size_t length = type == json_type_string ? (size_t)json_object_get_string_len(value)
							 : strlen(spelled);
		if (add_option(call, name, spelled, length))
			return RMT_ERR_ARGUMENT;
	}
	return RMT_OK;
}

static enum rmt_status read_request(struct rest_call *call, struct http_exchange *exchange)
{
	address_format(MHD_get_connection_info(exchange->http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
			       ->client_addr,
		       exchange->peer);
	text_copy(call->name, sizeof(call->name), exchange->path + strlen(REST_PREFIX));
	for (char *letter = call->name; *letter; letter++)
		if (*letter == '/')
			*letter = ' ';
	call->request = (struct remote_request){ exchange->caller, call->name, call->options };
	MHD_get_connection_values_n(exchange->http, MHD_GET_ARGUMENT_KIND, add_parameter, call);
	if (!call->reply.error.status && exchange->body_size)
		add_body(call, exchange->body, exchange->body_size);
	return call->reply.error.status;
}

/* False at the end, or once the client has hung up. */
static bool await_sample(struct rest_call *call)
{
	enum rmt_status status = RMT_ERR_BUSY;
	connection_enter(call->connection, PHASE_WORKING);
	while (status == RMT_ERR_BUSY &&
	       poll(&(struct pollfd){ call->socket, POLLRDHUP }, 1, 0) == 0)
		status = sample_stream_next(call->stream, clock_now() + HANG_UP_CHECK);
	connection_enter(call->connection, PHASE_SENDING);
	free(call->text);
	call->sent = call->size = 0;
	call->text = status ? NULL : text_of(write_rows, &call->reply.call, &call->size);
	return call->text != NULL;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
	(void)position;
	struct rest_call *call = context;
	while (!call->text || call->sent == call->size)
		if (!await_sample(call))
			return MHD_CONTENT_READER_END_OF_STREAM;
	size_t size = MIN(room, call->size - call->sent);
	memcpy(out, call->text + call->sent, size);
	call->sent += size;
	return (ssize_t)size;
}

static enum MHD_Result send_stream(struct http_exchange *exchange, struct rest_call *call)
{
	call->connection = exchange->connection;
	call->socket = MHD_get_connection_info(exchange->http, MHD_CONNECTION_INFO_CONNECTION_FD)
			       ->connect_fd;
	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, call, free_call);
	if (!response)
		free_call(call);
	return http_send(exchange, MHD_HTTP_OK, "application/x-ndjson", response);
}

static enum MHD_Result send_reply(struct http_exchange *exchange, struct remote_reply *reply)
{
	if (reply->error.status)
		return http_send_error(exchange, http_code_of(reply->refusal, reply->error.status),
				       &reply->error);
	return http_send(exchange, MHD_HTTP_OK, "application/json",
			 rest_response_of(write_reply, reply));
}

enum MHD_Result rest_answer(struct http_exchange *exchange)
{
	struct rest_call *call = calloc(1, sizeof(*call));
	if (!call)
		return MHD_NO;
	struct remote_reply *reply = &call->reply;
	enum rmt_status status = read_request(call, exchange);
	const struct command *command = remote_command_named(call->name);
	bool changes = command && command->remote == REMOTE_CHANGE;
	bool has_wrong_method = !exchange->is_post && (changes || !exchange->is_get);
	/* A stranger learns nothing but that a token is needed. */
	if (status || has_wrong_method)
		reply->refusal = access_check(&exchange->caller, MAY_READ, &reply->error);
	else if (strcmp(call->name, STREAM_NAME) == 0)
		call->stream = sample_stream_open(&call->request, reply);
	else
		remote_call(&call->request, reply);
	if (call->stream)
		return send_stream(exchange, call);
	enum MHD_Result result =
		has_wrong_method && !reply->refusal
			? http_refuse_method(exchange, changes ? "POST" : "GET, HEAD, POST")
			: send_reply(exchange, reply);
	free_call(call);
	return result;
}
