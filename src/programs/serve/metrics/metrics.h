// SPDX-License-Identifier: MIT
/* The body of /metrics. */
#pragma once

#include "lib/base/error.h"

struct body {
	char *bytes;
	size_t size;
};

/* Prepares what all scrapes share. Call it once, before the first. */
void metrics_prepare(void);
/* Renders the body, on any thread and without calling the driver. Free it with metrics_free(). */
enum rmt_status metrics_render(struct body *out, struct rmt_error *err);
void metrics_free(void *bytes);
