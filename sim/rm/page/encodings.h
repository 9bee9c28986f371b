// SPDX-License-Identifier: MIT
/* Readings that the telemetry page and a control give in the same form. */
#pragma once

#include "sim/rm/core/model.h"

/* What a section of the page, or a sample, is filled from. */
struct drv_section_source {
	const struct drv_model *model;
	const struct sim_gpu *gpu;
	struct sim_reading reading;
	uint64_t now_ns;
};

/* The word with which each PCIe error's index ends, in the control and on the page. */
extern const char *const drv_pcie_error_names[SIM_PCIE_ERROR_KINDS];

/* Returns the word that holds the link's highest and current generation, or SIM_NA. */
sim_value drv_pcie_generations(const struct abi *abi, const struct sim_gpu *gpu,
			       const struct sim_reading *reading);
/* Returns the P-state as a mask of one bit, or SIM_NA. */
sim_value drv_pstate_bit(const struct sim_reading *reading);
/* Fills the engines of the GPU's utilisation sample with this number. */
void drv_fill_sample(struct abi_view sample, uint64_t number,
		     const struct drv_section_source *source, bool by_control);
void drv_fill_volatile_ecc(struct abi_view view, const struct sim_ecc *ecc);
void drv_fill_aggregate_ecc(struct abi_view view, const struct sim_ecc *ecc);
