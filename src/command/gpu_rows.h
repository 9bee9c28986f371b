// SPDX-License-Identifier: MIT
/* The fields that describe a GPU and its readings, and how rows get them. */
#pragma once

#include "command/invocation.h"
#include "lib/telemetry/reading_store.h"

extern const struct field gpu_fields[], pci_fields[], label_fields[], reading_fields[];

#define GPU_COLUMNS "index,uuid,name,pci_address,minor,driver_version,state"

/* The labels and reading fields that the chosen columns need. */
unsigned wanted_labels(const struct invocation *call);
field_set wanted_fields(const struct invocation *call);

/* Adds a row with the GPU and PCI fields. What `labels` lacks, identification may have found. */
struct row *add_gpu_row(struct invocation *call, const struct inventory *inventory,
			const struct gpu *gpu, const struct labels *labels);
void set_pci_fields(struct invocation *call, struct row *row, struct pci_address address);
void set_reading_field(struct invocation *call, struct row *row, const char *name,
		       const struct rmt_reading *reading, enum rmt_field field);
void set_reading(struct invocation *call, struct row *row, const struct rmt_reading *reading);
/* Gives this reason to every value of the row that was never set. */
void set_remaining_gaps(struct invocation *call, struct row *row, enum rmt_gap gap);

enum {
	REASON_LIST_SIZE = 640
};

/* The names of the clock event reasons in the mask, with commas between. */
void list_reasons(uint64_t mask, char list[REASON_LIST_SIZE]);
