// SPDX-License-Identifier: MIT
/* Readings and labels from NVML. The calls that read may hang. */
#pragma once

#include "lib/gpu/labels.h"
#include "lib/telemetry/reading.h"
#include "lib/vendor/nvml.h"

/* What earlier reads learnt about a device, which spares later ones a call. Zero means nothing. */
struct nvml_lessons {
	_Atomic bool lacks_old_temperature;
	_Atomic enum {
		SLOWDOWN_IDS_UNASKED,
		SLOWDOWN_IDS_UNKNOWN,
		SLOWDOWN_IDS_EARLIER,
		SLOWDOWN_IDS_CURRENT,
	} slowdown_ids;
};

/* Returns the fields that nvml_read_fields() can give. */
field_set nvml_fields(void);
/* Returns the fields that the same function of NVML gives as this one. */
field_set nvml_group_of(enum rmt_field field);
/*
 * Sets a value or a gap for these fields, and maybe for others that come with them. Returns the
 * fault that NVML named instead of answering, or NVML_OK.
 */
int nvml_read_fields(const struct nvml *nvml, nvml_device device, field_set fields,
		     struct nvml_lessons *lessons, struct rmt_reading *reading);
/* Sets a text or a gap for each label whose bit is in `wanted`. */
void nvml_read_labels(const struct nvml *nvml, nvml_device device, unsigned wanted,
		      struct labels *labels);
