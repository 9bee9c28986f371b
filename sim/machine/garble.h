// SPDX-License-Identifier: MIT
/* The `garble` fault. */
#pragma once

#include "sim/machine/machine.h"

/* Damages a reply that is about to go out, as often as the fault asks. */
void sim_garble(struct sim_machine *machine, void *reply, size_t size);
