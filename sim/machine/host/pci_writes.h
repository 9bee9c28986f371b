// SPDX-License-Identifier: MIT
/* The files in sysfs that unbind, reset and bind a GPU. */
#pragma once

#include <sys/types.h>

#include "sim/machine/change/steps.h"

/* Means that a write has to wait, and must be tried again. */
#define SIM_WRITE_WAITS 1

/* How far a write has got. It starts as zeros, and is kept while the write waits. */
struct sim_pci_write {
	bool begun, stored;
	struct sim_step step;
};

/* Returns the name of the writable file at a position, or NULL past the last. */
const char *sim_pci_attribute_name(size_t position);
/* Returns the mode of the writable file at a path without links, or 0 for any other path. */
mode_t sim_pci_attribute_mode(struct sim_machine *machine, const char *path);
/* Carries out a write to such a file. Returns 0, a negative errno or SIM_WRITE_WAITS. */
int sim_pci_write(struct sim_machine *machine, const char *path, const char *text,
		  struct sim_pci_write *write);
