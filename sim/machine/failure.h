// SPDX-License-Identifier: MIT
/*
 * How the machine's functions fail. Those that return an int and take `err` return 0, or -1 with
 * `err` filled in.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

#define sim_fail(err, status, ...) (error_set(err, status, __VA_ARGS__), -1)
#define sim_fail_errno(err, errnum, ...) (error_set_errno(err, errnum, __VA_ARGS__), -1)

/*
 * Refuses an unknown name of the kind `what`. The message suggests a near name, or gives `advice`.
 */
int sim_refuse_name(const char *what, const struct text_nearest *nearest, const char *advice,
		    struct rmt_error *err);
