// SPDX-License-Identifier: MIT
/* Starting, stopping and suspending GPUs. These functions keep the host tree up to date. */
#pragma once

#include "sim/machine/machine.h"

/* Returns how long an open of the GPU's node would block now: 0 if it is running and awake. */
uint32_t sim_gpu_open_delay_ms(const struct sim_gpu *gpu);
/* Counts an open whose delay is over. The GPU is then running and awake. */
void sim_gpu_opened(struct sim_machine *machine, struct sim_gpu *gpu);
/*
 * Counts a close. The last one stops a GPU without persistence, which may hold RM's locks a while.
 */
void sim_gpu_closed(struct sim_machine *machine, struct sim_gpu *gpu);
/* Whether the GPU is idle and sound, so that it can be suspended. */
bool sim_gpu_may_suspend(const struct sim_gpu *gpu);
/* Call every 100 ms or so: suspends GPUs that have had no call for long enough. */
void sim_machine_tick(struct sim_machine *machine, uint64_t now_ns);
/*
 * Call when a path of the host tree is opened. A few files wake a sleeping GPU, as they do in the
 * kernel: its `information` in /proc, and its `config` and link files in /sys. Files that
 * change with the time are written afresh.
 */
void sim_host_file_opened(struct sim_machine *machine, const char *path);
