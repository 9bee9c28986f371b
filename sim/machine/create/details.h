// SPDX-License-Identifier: MIT
/* Details for a GPU whose description does not give them. */
#pragma once

#include "sim/machine/gpu.h"

/* Gives a built-in GPU the details that real boards of its kind report. */
void sim_make_details(struct sim_gpu *gpu);
/* Lists the supported clocks, from the highest ones down to those usual for the architecture. */
void sim_make_supported_clocks(struct sim_gpu *gpu);
/* Gives a GPU its product's NVLinks, which lead to switches that are not on this host's bus. */
void sim_make_nvlinks(struct sim_gpu *gpu);
