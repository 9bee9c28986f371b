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

void settings_init(struct settings *settings);
enum rmt_status settings_set(struct settings *settings, const char *key, const char *value,
			     struct rmt_error *err);
/*
 * Chooses the device and the size, and tries them out. Vendors' drivers do not survive a fork, and
 * nbdkit reports no failure after its own, so this and the next happen in a short-lived child.
 */
enum rmt_status settings_settle(struct settings *settings, bool tries, struct rmt_error *err);
/* With `measures`, it also starts the devices whose size is otherwise unknown. */
enum rmt_status devices_list(const struct backend_type *backend, bool measures,
			     struct device_list *list, struct rmt_error *err);
