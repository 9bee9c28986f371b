// SPDX-License-Identifier: MIT
/* RM takes a caller for an administrator if its thread has CAP_SYS_ADMIN in effect. */
#pragma once

#include <stdbool.h>

bool is_administrator(void);
/* Turns CAP_SYS_ADMIN on or off for this thread. It stays permitted, so it can be turned back. */
bool set_administrator(bool in_effect);
