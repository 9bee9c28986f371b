// SPDX-License-Identifier: MIT
/* The seccomp filter that sends system calls to the supervisor. */
#pragma once

#include <stdbool.h>

/* Filters the calling process from now on. Returns the listener, or a negative errno. */
int filter_install(bool admin);
