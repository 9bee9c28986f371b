// SPDX-License-Identifier: MIT
/* The GSP firmware's files on disk. */
#pragma once

#include "sim/machine/host/tree.h"

#define HOST_FIRMWARE "/lib/firmware/nvidia"

void host_write_firmware(struct sim_tree *tree);
