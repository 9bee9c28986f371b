// SPDX-License-Identifier: MIT
/* What `cudasw run` and `profile` share. */
#pragma once

#include "command/invocation.h"
#include "features/profile/collector.h"

extern const struct command_option cupti_option;

/* Tells the user if no process was traced. Call it after collector_close(). */
void remark_if_unheard(struct invocation *call, const struct collector *collector);
