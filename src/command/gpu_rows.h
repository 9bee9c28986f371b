// SPDX-License-Identifier: MIT
/* The fields that describe a GPU and its readings, and how rows get them. */
#pragma once

#include "command/invocation.h"
#include "lib/telemetry/reading_store.h"

extern const struct field gpu_fields[], pci_fields[], label_fields[], reading_fields[];
/* Only `gpu info` and `smi` have the details. */
extern const struct field detail_label_fields[], detail_fields[];
#define DETAIL_GROUPS detail_label_fields, detail_fields

/* The headings of `gpu info`. */
#define SECTION_GPU "GPU"
#define SECTION_BOARD "Board"
#define SECTION_FIRMWARE "Firmware"
#define SECTION_MODES "Modes"
#define SECTION_PCIE "PCIe"
#define SECTION_POWER "Power"
#define SECTION_CLOCKS "Clocks"
#define SECTION_TEMPERATURE "Temperature"
#define SECTION_SLOWDOWNS "Slowdowns"
#define SECTION_MEMORY "Memory"
#define SECTION_NVLINK "NVLink"
#define SECTION_UTILIZATION "Utilization"
#define SECTION_ECC "Memory errors"
#define SECTION_REPAIRS "Repairs"
#define SECTION_FABRIC "NVLink fabric"
#define SECTION_VIDEO "Video sessions"

#define GPU_COLUMNS "index,uuid,name,pci_address,minor,driver_version,state"

/* Returns the entry of reading_fields or detail_fields for this field. */
const struct field *reading_field(enum rmt_field field);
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
/* Sets all of reading_fields and detail_fields from a reading. */
void set_reading(struct invocation *call, struct row *row, const struct rmt_reading *reading);
/* Sets gpu_instance and compute_instance, each unless it is NO_MIG_INSTANCE. */
void set_mig_instances(struct rows *rows, struct row *row, uint32_t gpu_instance,
		       uint32_t compute_instance);
/* Gives this reason to every value of the row that was never set. */
void set_remaining_gaps(struct invocation *call, struct row *row, enum rmt_gap gap);
