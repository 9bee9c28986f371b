// SPDX-License-Identifier: MIT
/* The body of /metrics. */
#pragma once

#include "lib/base/error.h"

struct body {
	char *bytes;
	size_t size;
};

/* Before any scrape. */
void metrics_prepare(void);
/* From any thread. Never calls the driver. Give the body to metrics_free(). */
enum rmt_status metrics_render(struct body *out, struct rmt_error *err);
void metrics_free(void *bytes);
