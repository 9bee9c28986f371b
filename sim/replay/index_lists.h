// SPDX-License-Identifier: MIT
/*
 * Controls that take a list of indices, which a command may group otherwise than it was recorded.
 */
#pragma once

#include "sim/replay/params.h"

/* Answers the list from any of the entries with the key of `first`. Returns false if it cannot. */
bool index_list_answer(const struct replay_request *request, struct replay_entry *first,
		       struct replay_params *params, int *result);
