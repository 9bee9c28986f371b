// SPDX-License-Identifier: MIT
/* Readings and labels from NVML. Both calls may hang. */
#pragma once

#include "lib/gpu/labels.h"
#include "lib/telemetry/reading.h"
#include "lib/vendor/nvml.h"

#define NVML_FIELDS                                                                      \
	(ALL_FIELDS &                                                                    \
	 ~(FIELD(MEM_SHARED_WITH_SYSTEM) | FIELD(FAN_SPEED_RPM) | FIELD(MIG_INSTANCES) | \
	   FIELD(REPAIR_STATUS) | PORT_FIELDS | FIELD(NVLINK_CONNECTED_LINKS)))

/* What spares later readings of a device a call. Start it zeroed. */
struct nvml_lessons {
	_Atomic bool lacks_old_temperature;
	_Atomic enum {
		SLOWDOWN_IDS_UNASKED,
		SLOWDOWN_IDS_UNKNOWN,
		SLOWDOWN_IDS_EARLIER,
		SLOWDOWN_IDS_CURRENT,
	} slowdown_ids;
};

/* The fields that the same function of NVML gives. */
field_set nvml_group_of(enum rmt_field field);
/*
 * Sets a value or a gap for these fields, and maybe for others that come with them. Returns the
 * fault that NVML named instead of answering, or NVML_OK.
 */
int nvml_read_fields(const struct nvml *nvml, nvml_device device, field_set fields,
		     struct nvml_lessons *lessons, struct rmt_reading *reading);
void nvml_read_labels(const struct nvml *nvml, nvml_device device, unsigned wanted,
		      struct labels *labels);
