// SPDX-License-Identifier: MIT
/* The plugin's parameters, and checking them against the devices before nbdkit forks. */
#pragma once

#include "features/vram/backend.h"

struct settings {
	const struct backend_type *backend;
	char device[256];
	bool has_size, is_swap, is_serial;
	uint64_t size;
	struct backend_options options;
	struct device_facts facts; /* of the device, from settings_settle() */
};

extern const struct settings default_settings;

enum rmt_status settings_set(struct settings *settings, const char *key, const char *value,
			     struct rmt_error *err);
/*
 * Chooses the device and the size, and with `tries` tries them out. This runs in a short-lived
 * child, since vendors' drivers do not survive a fork and nbdkit reports no failure after its own.
 */
enum rmt_status settings_settle(struct settings *settings, bool tries, struct rmt_error *err);
/* Lists a back end's devices, in a child. It starts those of unknown size. */
enum rmt_status devices_list(const struct backend_type *backend, struct device_list *list,
			     struct rmt_error *err);
