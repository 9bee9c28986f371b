// SPDX-License-Identifier: MIT
/*
 * Where a process was before rmtool began to move or suspend it, which the driver forgets at the
 * checkpoint. How far the move has come is never written down: the driver knows that. The file is
 * in the state folder of the process's user, also when root does the work, and its lock is the
 * right to work on the process.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/value.h"

struct placement {
	uint32_t count;
	uint64_t open_nodes; /* bit N: it has /dev/nvidiaN open */
	struct share {
		struct pci_address gpu;
		uint64_t bytes;
		/* Under MIG: its GPU instance, and what other processes hold in that. */
		uint32_t instance;
		uint64_t others_bytes;
	} shares[RMT_MAX_GPUS];
};

struct journal {
	int folder, file;
	char name[48];
	uint32_t pid;
	uint64_t started; /* the process's start time */
	bool has_entry; /* the file tells of this process, and not of an earlier one with its pid */
	struct placement placement;
};

/*
 * Locks and reads a process's journal, and removes those of processes that have ended. Fails with
 * RMT_ERR_BUSY while another rmtool has it. Call journal_close() even after a failure.
 */
enum rmt_status journal_open(struct journal *journal, uint32_t pid, struct rmt_error *err);
/* Records where the process is, and sets `has_entry`. */
enum rmt_status journal_write(struct journal *journal, const struct placement *placement,
			      struct rmt_error *err);
/* Gives the lock up, and removes the file unless `has_entry` is set. */
void journal_close(struct journal *journal);
