// SPDX-License-Identifier: MIT
/* Commands and streams as JSON over HTTP. */
#pragma once

#include "programs/serve/http/http.h"

#define REST_PREFIX "/v1/"
#define STREAM_NAME "samples"

enum MHD_Result rest_answer(struct http_exchange *exchange);

/* Both give NULL if memory runs out. `write` returns false if it does. */
struct MHD_Response *rest_response_of(bool (*write)(FILE *out, void *context), void *context);
struct MHD_Response *rest_error_response(const struct rmt_error *error);

/* In the order of enum rmt_status, ending in NULL. */
extern const char *const status_names[];
