// SPDX-License-Identifier: MIT
/* Reads what traced processes publish. Any byte of it may be wrong, or change while it is read. */
#pragma once

#include "features/profile/region.h"

struct table {
	pid_t pid;
	char program[PROGRAM_NAME_SIZE];
	struct rmt_error trouble; /* why it is not traced after all */
	uint64_t missed; /* objects for which there was no room */
	uint64_t devices_known; /* a bit for each ordinal */
	struct pci_address devices[MAX_DEVICES];
	size_t count;
	struct cuda_object *objects; /* oldest first */
};

/* Maps a region. Returns NULL unless the file is a whole one and is sealed against shrinking. */
struct region *region_map(int fd, bool is_writable);
void region_unmap(struct region *region);
/* Fills in the table from the region, except for its objects. */
void table_describe(struct table *table, pid_t pid, const struct region *region);
/* Returns the address of the GPU that has this CUDA ordinal, or NULL if that is unknown. */
const struct pci_address *table_device(const struct table *table, uint32_t ordinal);

typedef void table_visitor(const struct table *table, void *context);

/* Visits this user's traced processes, or everyone's for root, by rising pid. 0 is any pid. */
enum rmt_status tables_visit(pid_t pid, table_visitor *visit, void *context, struct rmt_error *err);
