// SPDX-License-Identifier: MIT
/* Tells a forked child that an object is its parent's, with no system call. */
#pragma once

#include "lib/base/error.h"

/* Counts the forks between the program's start and this process. Store it with each new object. */
unsigned fork_depth(void);
/* RMT_ERR_ARGUMENT if an object that was made at this depth belongs to an ancestor. */
enum rmt_status refuse_inherited(unsigned depth, struct rmt_error *err);
