// SPDX-License-Identifier: MIT
/* Fills in the GPUs of the world that a policy sees, from a monitor. */
#pragma once

#include "features/policy/world.h"
#include "runtime/monitor/monitor.h"

/* Returns the GPU's position in the world, or NO_GPU. */
unsigned world_find_gpu(const struct world *world, struct pci_address address);
/* Adds the chosen GPUs that are new to the world. Returns `chosen` less those without room. */
uint32_t world_add_gpus(struct world *world, const struct inventory *inventory, uint32_t chosen);

/* Returns whether some rule names a GPU by UUID, so that the GPUs must be identified first. */
bool policy_needs_uuids(const struct policy *policy);
/* Sets the `gpus` of each rule to those of the chosen that it names. `path` is for the message. */
enum rmt_status policy_bind(struct policy *policy, const char *path, const struct world *world,
			    const struct monitor_gpus *gpus, struct rmt_error *err);

/* Starts the monitor anew, on the GPUs and fields that the rules are about. It needs verdicts. */
enum rmt_status policy_start_monitor(const struct policy *policy, struct world *world,
				     struct monitor_gpus gpus, struct monitor *monitor,
				     struct rmt_error *err);
/* Takes the reading and verdict of each GPU. They are unknown for one that no rule is about. */
void observe_gpus(struct world *world, struct monitor *monitor);
