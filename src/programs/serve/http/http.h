// SPDX-License-Identifier: MIT
/* The HTTP server. Each connection has a thread, so that a slow command holds up no scrape. */
#pragma once

#include <microhttpd.h>

#include "programs/serve/http/address.h"
#include "programs/serve/http/connections.h"
#include "programs/serve/remote.h"

struct http_exchange {
	struct MHD_Connection *http;
	struct connection *connection;
	const char *path;
	bool is_get, is_post; /* HEAD counts as GET */
	struct remote_caller caller;
	char peer[ADDRESS_TEXT_SIZE];
	size_t body_size;
	char body[]; /* with a NUL after it, unless it is empty */
};

/* Opens the listener. Call it before any GPU is opened, so that a wrong address shows at once. */
enum rmt_status http_listen(struct rmt_error *err);
enum rmt_status http_start(struct rmt_error *err);

/* Sends a response and frees it. It may be NULL, if making it has failed. */
enum MHD_Result http_send(struct http_exchange *exchange, unsigned code, const char *type,
			  struct MHD_Response *response);
/* Sends the error as a JSON object. */
enum MHD_Result http_send_error(struct http_exchange *exchange, unsigned code,
				const struct rmt_error *error);
/* Answers 405, with the methods that are allowed, such as "GET, POST". */
enum MHD_Result http_refuse_method(struct http_exchange *exchange, const char *allowed);
unsigned http_code_of(enum refusal refusal, enum rmt_status status);
