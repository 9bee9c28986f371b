// SPDX-License-Identifier: MIT
/* Replaying controls. */
#pragma once

#include "sim/replay/request.h"

int control_answer(const struct replay_request *request);
