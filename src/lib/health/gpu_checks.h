// SPDX-License-Identifier: MIT
/* The checks that judge a GPU by its readings. */
#pragma once

#include "lib/telemetry/reading_store.h"

struct finding;
struct findings;

/* The fields that the checks need. A check whose fields are not read has the verdict unknown. */
#define HEALTH_FIELDS                                                                             \
	(FIELD(CLOCKS_EVENT_REASONS) | FIELD(TEMPERATURE_C) | FIELD(MEM_TEMPERATURE_C) |          \
	 FIELD(MEM_MAX_TEMPERATURE_C) | FIELD(PSTATE) | FIELD(GPU_UTILIZATION_PERCENT) |          \
	 FIELD(MEM_SHARED_WITH_SYSTEM) | FIELD(POWER_LIMIT_MW) | NVLINK_FIELDS |                  \
	 FIELDS(PCIE_GENERATION, PCIE_REPLAYS) | FIELDS(ECC_ENABLED, ECC_UNCORRECTED_AGGREGATE) | \
	 FIELD(ECC_SRAM_CORRECTED_VOLATILE) |                                                     \
	 FIELDS(ECC_SRAM_CORRECTED_AGGREGATE, ECC_SRAM_UNCORRECTED_AGGREGATE) | REMAP_FIELDS |    \
	 FIELD(MIG_ENABLED) | FIELD(COMPUTE_CAPABILITY) | FIELD(RECOVERY_ACTION) |                \
	 FIELD(INFOROM_CORRUPTED) | RM_DECIDES_FIELDS)
#define HEALTH_LABELS (BIT(LABEL_NAME) | BIT(LABEL_VBIOS))

/* Adds a finding for each check. If the GPU cannot be read, each has the cause of `response`. */
void readings_check(const struct view *view, const struct finding *response, struct findings *out);
