// SPDX-License-Identifier: MIT
/*
 * MIG's mode, and the making and ending of instances. Where a function takes a `parent`, NULL means
 * that it is about the GPU's GPU instances, and a GPU instance means its compute instances.
 */
#pragma once

#include "sim/machine/change/mig_profiles.h"

#define SIM_ANY_START UINT32_MAX

/* Ampere stores the mode on the board. For later GPUs the module keeps it (gpu_mgr.c). */
static inline bool sim_mig_needs_reset(const struct sim_gpu *gpu)
{
	return gpu->chip.architecture < SIM_HOPPER;
}

/* Sets the mode, or on Ampere the pending mode. */
void sim_mig_request(struct sim_gpu *gpu, bool on);
void sim_mig_destroy_all(struct sim_gpu *gpu);
/* Gives the profile with that id. Returns false if there is none. */
bool sim_mig_profile(const struct sim_machine *machine, const struct sim_gpu *gpu,
		     const struct sim_mig_instance *parent, uint32_t id,
		     struct sim_mig_profile *profile);
/* Lists the instances, and returns their number. */
size_t sim_mig_list(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
		    const struct sim_mig_instance *list[SIM_MAX_MIG_INSTANCES]);
/* Returns the instance with that id, or NULL. */
const struct sim_mig_instance *sim_mig_find(const struct sim_gpu *gpu,
					    const struct sim_mig_instance *parent, uint32_t id);
/* Returns how many more instances of the profile fit. */
uint32_t sim_mig_capacity(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
			  const struct sim_mig_profile *profile);
/* Describes the instance that would be made at `start`. Returns false if there is no room. */
bool sim_mig_plan(const struct sim_gpu *gpu, const struct sim_mig_instance *parent,
		  const struct sim_mig_profile *profile, uint32_t start,
		  struct sim_mig_instance *instance);
void sim_mig_add(struct sim_gpu *gpu, const struct sim_mig_instance *instance);
/* Whether a GPU instance has a compute instance, or a compute instance a process. */
bool sim_mig_is_busy(const struct sim_gpu *gpu, const struct sim_mig_instance *instance);
void sim_mig_remove(struct sim_gpu *gpu, const struct sim_mig_instance *instance);
