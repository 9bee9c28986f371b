// SPDX-License-Identifier: MIT
/* --otlp and OpenTelemetry's standard variables. */
#pragma once

#include "programs/serve/push/target.h"

enum {
	MAX_PAIRS = 64
};

struct pairs {
	char *storage;
	size_t count;
	struct pair {
		const char *key, *value;
	} items[MAX_PAIRS];
};

extern struct otlp_settings {
	struct pairs resource; /* each key once */
	bool wants_deltas;
} otlp_settings;

/* Fills in the target and `otlp_settings`. */
enum rmt_status otlp_configure(struct push_target *target, struct rmt_error *err);
