// SPDX-License-Identifier: MIT
/* RM takes a caller for an administrator if its thread has CAP_SYS_ADMIN in effect. */
#pragma once

#include <stdbool.h>

bool is_administrator(void);
/* Turns it on or off for this thread, which stays free to turn it back. */
bool set_administrator(bool in_effect);
