// SPDX-License-Identifier: MIT
#pragma once

#include "lib/lists/link_list.h"
#include "runtime/monitor/question.h"

/* Its context is a uint32_t with the wanted counters, and its answer a struct link_list. */
extern const struct question link_question;
