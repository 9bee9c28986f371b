// SPDX-License-Identifier: MIT
/* Runs nbdkit with our plugin, on a socket that we own. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "features/vram/client.h"

struct disk_server {
	char plugin[PATH_MAX]; /* the caller sets this and `endpoint` */
	struct endpoint endpoint;
	struct disk_facts facts;
	pid_t pid;
	sigset_t awaited;
	bool was_stopped; /* by a signal, before the disk answered */
	bool has_said_why; /* nbdkit failed and printed the cause itself */
};

enum {
	MAX_PARAMETERS = 16
};

/*
 * Starts nbdkit, and waits until the disk answers or a signal stops it. `parameters` end in NULL.
 */
enum rmt_status server_start(struct disk_server *server, const char *const *parameters,
			     bool is_swap, struct rmt_error *err);
/* Waits until a signal has stopped nbdkit, or nbdkit has died. */
enum rmt_status server_attend(struct disk_server *server, void (*say)(const char *line),
			      struct rmt_error *err);
