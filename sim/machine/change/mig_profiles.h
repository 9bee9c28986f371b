// SPDX-License-Identifier: MIT
/* The ways in which each product can be cut into MIG instances. */
#pragma once

#include "sim/machine/machine.h"

#define SIM_COMPUTE_PROFILES 9
#define SIM_NO_PROFILE UINT32_MAX

/* A kind of GPU instance, or of compute instance within one. */
struct sim_mig_profile {
	uint32_t index; /* NVML_GPU_INSTANCE_PROFILE_*, the same on every product */
	uint32_t id; /* which differs from one product to the next */
	char name[SIM_MIG_NAME_SIZE]; /* "3g.20gb" */
	uint32_t slices, sm_count;
	uint32_t copy_engines, decoders, jpeg_engines, ofa_engines;
	uint32_t memory_mib;
	uint32_t most; /* instances */
	uint32_t size; /* of a placement: in slices of the memory, or of the GPU instance */
	char starts[8]; /* of the placements, a digit each, in the order that they are taken */
};

/* Gives the GPU's profile at a position in its list. Returns false past the last. */
bool sim_mig_profile_at(const struct sim_machine *machine, const struct sim_gpu *gpu,
			size_t position, struct sim_mig_profile *profile);
/* Gives a profile of compute instances, whose id is its index. Returns false if there is none. */
bool sim_mig_compute_profile(const struct sim_gpu *gpu, const struct sim_mig_instance *gpu_instance,
			     uint32_t id, struct sim_mig_profile *profile);
/* Returns the number of slices that the GPU's memory has. */
uint32_t sim_mig_memory_slices(const struct sim_gpu *gpu);
