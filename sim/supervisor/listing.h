// SPDX-License-Identifier: MIT
/* Listing the folders that have simulated entries. */
#pragma once

#include "sim/supervisor/state.h"

struct syscall_answer answer_getdents(struct trapped_call *call);
