// SPDX-License-Identifier: MIT
/*
 * A GPU's values as faults and the run's own processes have changed them. RM, the telemetry page
 * and NVML all read them through these functions.
 */
#pragma once

#include "sim/machine/machine.h"

/* Sets every member to SIM_NA, in a struct that holds nothing but sim_values. */
void sim_mark_missing(void *values, size_t size);
/* Changes a reading by the GPU's faults and processes. */
void sim_apply_condition(const struct sim_gpu *gpu, struct sim_reading *reading);
struct sim_memory sim_gpu_memory(const struct sim_gpu *gpu);
struct sim_memory sim_instance_memory(const struct sim_gpu *gpu,
				      const struct sim_mig_instance *instance);
struct sim_memory sim_gpu_bar1(const struct sim_gpu *gpu);
struct sim_ecc sim_gpu_ecc(const struct sim_gpu *gpu);
struct sim_row_remap sim_gpu_row_remap(const struct sim_gpu *gpu);
struct sim_retired_pages sim_gpu_retired_pages(const struct sim_gpu *gpu);
/* Returns one of the pages retired for a cause. What no file says about it is made up. */
struct sim_listed_page sim_retired_page(const struct sim_gpu *gpu, bool uncorrected,
					uint32_t position);
/* Returns the degrees that are left until the GPU or its memory reaches its limit. */
sim_value sim_gpu_thermal_margin(const struct sim_gpu *gpu, const struct sim_reading *reading);
/* Returns the recovery action that the GPU needs, whatever the driver. */
enum sim_recovery sim_gpu_need(const struct sim_gpu *gpu);
/* Returns the recovery action as this driver reports it, or SIM_NA if it reports none. */
sim_value sim_gpu_recovery(const struct sim_machine *machine, const struct sim_gpu *gpu);
