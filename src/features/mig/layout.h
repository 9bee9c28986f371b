// SPDX-License-Identifier: MIT
/*
 * How one GPU is cut up. A GPU instance takes a run of the GPU's memory slices, and a compute
 * instance takes some of that GPU instance's multiprocessors. Holds no pointers.
 */
#pragma once

#include "lib/gpu/mig.h"
#include "lib/mig/devices.h"

enum {
	MIG_NAME_SIZE = 32,
	MIG_MAX_PROFILES = 16,
	MIG_MAX_SLICES = 32,
};

/* A size that a GPU instance or a compute instance can have. */
struct mig_profile {
	uint32_t id;
	char name[MIG_NAME_SIZE]; /* without "MIG " */
	unsigned slices; /* of compute */
	unsigned total, free; /* how many fit in all, and how many more fit now */
	uint32_t starts; /* a bit for each slice at which one may begin */
	unsigned size; /* how many slices it then covers */
	enum rmt_gap free_gap, placements_gap;
	struct nvml_engines engines;
	uint64_t memory_bytes; /* 0 for a compute instance */
	bool has_p2p;
};

struct mig_profiles {
	size_t count;
	struct mig_profile items[MIG_MAX_PROFILES]; /* the smallest first, as nvidia-smi has them */
};

/* A GPU instance or a compute instance. */
struct mig_instance {
	uint32_t id, profile_id;
	char profile[MIG_NAME_SIZE];
	struct nvml_placement placement;
};

/* What a GPU or a GPU instance can be cut into, and what it is cut into now. */
struct mig_level {
	struct mig_profiles profiles;
	size_t count;
	struct mig_instance instances[MAX_MIG_DEVICES]; /* in the order of their profiles */
};

struct mig_layout {
	struct mig_mode mode;
	struct mig_level gpu; /* with MIG off, only newer drivers give its profiles */
	struct mig_level compute[MAX_MIG_DEVICES]; /* within each of `gpu.instances` */
	struct rmt_error denial; /* why this user may not list the instances, if so */
	struct mig_devices devices;
};

/* Reads the layout. It is an nvml_step, with a struct mig_layout as its data. */
enum rmt_status mig_layout_read(const struct nvml *nvml, nvml_device device, void *layout,
				struct rmt_error *err);
/* Lists the profiles of a GPU instance's compute instances. Returns NVML's code. */
int mig_read_compute_profiles(const struct nvml *nvml, nvml_gpu_instance parent,
			      struct mig_profiles *out);

/* Returns the level within a GPU instance, or NULL. NO_MIG_INSTANCE gives the GPU's own. */
const struct mig_level *mig_level_within(const struct mig_layout *layout, uint32_t gpu_instance);
/* Returns the instance with this id, or NULL. `level` may be NULL. */
const struct mig_instance *mig_instance_by_id(const struct mig_level *level, uint32_t id);
const struct mig_profile *mig_profile_by_id(const struct mig_profiles *profiles, uint32_t id);
/* Returns the profile that takes the whole of a GPU instance, or NULL if there are none. */
const struct mig_profile *mig_default_profile(const struct mig_profiles *profiles);
