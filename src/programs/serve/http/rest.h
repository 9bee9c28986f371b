// SPDX-License-Identifier: MIT
/* Commands and streams as JSON over HTTP. */
#pragma once

#include "programs/serve/http/http.h"

#define REST_PREFIX "/v1/"
#define STREAM_NAME "samples"

enum MHD_Result rest_answer(struct http_exchange *exchange);

/* These two make a response, or NULL if memory runs out. `write` returns false in that case. */
struct MHD_Response *rest_response_of(bool (*write)(FILE *out, void *context), void *context);
struct MHD_Response *rest_error_response(const struct rmt_error *error);
/* Writes the OpenAPI document. It has the signature that rest_response_of() takes. */
bool openapi_write(FILE *out, void *unused);

/* The names of the statuses, in the order of enum rmt_status and ending in NULL. */
extern const char *const status_names[];
