// SPDX-License-Identifier: MIT
/*
 * A GPU's MIG devices, each of which is one compute instance within a GPU instance. They are read
 * from NVML, since RM tells only an administrator, and never the UUIDs. Holds no pointers.
 */
#pragma once

#include "lib/gpu/users.h"

/* Devices in the same GPU instance share its memory, and all engines but the multiprocessors. */
struct mig_device {
	uint32_t index; /* as nvidia-smi -L numbers it */
	uint32_t gpu_instance, compute_instance; /* NO_MIG_INSTANCE if unknown */
	char profile[32], uuid[96]; /* empty if unknown */
	enum rmt_gap memory_gap;
	struct nvml_memory_v2 memory; /* in bytes */

	/* The rest is read only with the details, and is otherwise RMT_GAP_NO_SOURCE. */
	enum rmt_gap engines_gap, bar1_gap, sram_errors_gap;
	struct nvml_engines engines;
	struct nvml_memory bar1;
	unsigned long long sram_errors; /* uncorrected, since the driver loaded */
};

struct mig_devices {
	size_t count;
	struct mig_device items[MAX_MIG_DEVICES]; /* by rising index */
};

/* Lists the MIG devices that this user may see, or none if MIG is off. May hang. */
enum rmt_status mig_devices_read(const struct nvml *nvml, nvml_device device, bool with_details,
				 struct mig_devices *out, struct rmt_error *err);
/* Returns the MIG device with these ids, or NULL. */
const struct mig_device *mig_device_find(const struct mig_devices *devices, uint32_t gpu_instance,
					 uint32_t compute_instance);
/* Returns the MIG device in which the process runs, or NULL. */
const struct mig_device *mig_device_of(const struct mig_devices *devices,
				       const struct gpu_user *user);
/* Copies "1g.10gb" from a name of NVML's, such as "NVIDIA A100-SXM4-80GB MIG 1g.10gb", or "". */
void mig_copy_profile_name(char *out, size_t size, const char *name);
