// SPDX-License-Identifier: MIT
/* Repeats a report that opens the GPUs anew each time, such as a list of processes. */
#pragma once

#include "commands/smi/smi.h"
#include "runtime/monitor/question.h"

/* The first columns of each query that lists things of a GPU. */
#define SMI_LISTING_COLUMNS                                                                 \
	{ "timestamp", NULL, NULL, SMI_TIMESTAMP }, { "gpu_name", NULL, "name", SMI_TEXT }, \
		{ "gpu_bus_id", NULL, "pci_address", SMI_BUS_ID },                          \
		{ "gpu_serial", NULL, "serial", SMI_TEXT },                                 \
	{                                                                                   \
		"gpu_uuid", NULL, "uuid", SMI_TEXT                                          \
	}

struct smi_listing {
	/* The caller sets these, and leaves the rest zero. */
	struct invocation *call;
	/* Asks the targets, prints, and flushes. The troubles it finds are mentioned later. */
	enum rmt_status (*take_round)(struct smi_listing *listing, struct rmt_error *err);
	void *context;
	int64_t interval; /* 0 for one round */
	uint64_t count; /* of rounds; 0 for no limit */

	struct targets targets;
	struct labels labels[RMT_MAX_GPUS]; /* those that the chosen columns need */
	int64_t time; /* of this round, by the wall clock */
	/* So that a loop mentions each trouble once. */
	enum rmt_status said_error[RMT_MAX_GPUS];
	uint32_t said_asleep;
};

/* Takes the rounds, until Ctrl-C or a closed pipe at the latest. */
enum rmt_status smi_listing_run(struct smi_listing *listing, struct rmt_error *err);
/* Adds a row that describes the GPU at a position of the inventory, and has the round's time. */
struct row *smi_listing_add_row(struct smi_listing *listing, unsigned position);
/* Prints the line with which -L and nvlink introduce a GPU. */
void smi_print_gpu_line(const struct gpu *gpu);
