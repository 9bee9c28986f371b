// SPDX-License-Identifier: MIT
/* What sysfs shows of the things that stand in the way of a GPU's reset. */
#pragma once

#include "sim/machine/host/tree.h"

#define HOST_FRAMEBUFFERS "/sys/class/graphics"

/* Writes or removes the files of displays, second functions and driver overrides. */
void host_write_hindrances(struct sim_tree *tree);
