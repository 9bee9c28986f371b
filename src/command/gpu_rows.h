// SPDX-License-Identifier: MIT
/* The fields that describe a GPU and its readings, and how rows get them. */
#pragma once

#include "command/invocation.h"
#include "lib/telemetry/reading_store.h"

extern const struct field gpu_fields[], pci_fields[], label_fields[], reading_fields[];

#define GPU_COLUMNS "index,uuid,name,pci_address,minor,driver_version,state"

/* Returns a bit for each label that the chosen columns need. */
unsigned wanted_labels(const struct invocation *call);
/* Returns the fields of a reading that the chosen columns need. */
field_set wanted_fields(const struct invocation *call);

/* Adds a row with the GPU and PCI fields. `labels` may be NULL; `gpu` supplies name and UUID. */
struct row *add_gpu_row(struct invocation *call, const struct inventory *inventory,
			const struct gpu *gpu, const struct labels *labels);
/* Sets the PCI address, and reads the other PCI fields from sysfs if any is wanted. */
void set_pci_fields(struct invocation *call, struct row *row, struct pci_address address);
/* Sets the field `name` to one value of a reading, or to its gap. */
void set_reading_field(struct invocation *call, struct row *row, const char *name,
		       const struct rmt_reading *reading, enum rmt_field field);
/* Sets all of reading_fields from a reading. */
void set_reading(struct invocation *call, struct row *row, const struct rmt_reading *reading);
/* Gives this reason to every value of the row that was never set. */
void set_remaining_gaps(struct invocation *call, struct row *row, enum rmt_gap gap);
