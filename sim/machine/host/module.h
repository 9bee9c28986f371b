// SPDX-License-Identifier: MIT
/* Loading the kernel module, and unbinding a GPU from it. */
#pragma once

#include "sim/machine/machine.h"

/* Logs an attempt to load the module, which fails under `probe-failed`. */
void sim_log_module_load(struct sim_machine *machine);
void sim_log_module_unload(struct sim_machine *machine);
/* Tries to load the module, as the kernel does for an open. Returns whether it stayed. */
bool sim_module_request(struct sim_machine *machine);
/*
 * Begins an unbind, and completes it unless the GPU is open. With `waits_for_processes`, the
 * machine's invented processes count as having it open. The caller updates the host tree.
 */
void sim_gpu_unbind(struct sim_machine *machine, struct sim_gpu *gpu, bool waits_for_processes);
/* Has the driver probe an unbound GPU, and returns whether it took it. The caller updates too. */
bool sim_gpu_bind(struct sim_machine *machine, struct sim_gpu *gpu);
/* Completes the waiting unbinds whose GPUs have been closed. */
void sim_unbinds_tick(struct sim_machine *machine, uint64_t now_ns);
uint32_t sim_unbinds_waiting(const struct sim_machine *machine);
