// SPDX-License-Identifier: MIT
/* Turns each item of a snapshot's lists into a row, so that it is spelt as a GPU's values are. */
#pragma once

#include "commands/smi/report/snapshot.h"

struct item_list {
	enum {
		ITEMS_NONE,
		ITEMS_PROCESSES,
		ITEMS_MIG_DEVICES,
		ITEMS_MEMORY_CLOCKS,
		ITEMS_GRAPHICS_CLOCKS, /* those that go with one item of ITEMS_MEMORY_CLOCKS */
		ITEMS_RETIRED_PAGES, /* `which` is the cause */
		ITEMS_ACCOUNTED,
		/* These always have one item, whose values may be gaps. */
		ITEMS_SAMPLES, /* a summary; `which` is an enum sample_kind */
		ITEMS_ECC_PLACES, /* `which` is the kind of count */
	} kind;
	unsigned which;
};

/* Holds one item at a time. Zero it, and set `gpu` and `list`. */
struct item_cursor {
	const struct smi_gpu *gpu;
	struct item_list list;
	size_t outer; /* how many items the list around this one has given, if there is one */
	size_t given;
	struct rows rows;
	struct row *row;
};

/* Has the snapshot read this list. */
void items_want(struct smi_snapshot *snapshot, struct item_list list);
/* Returns why a GPU's list is unknown, or RMT_GAP_NONE. */
enum rmt_gap items_gap(const struct smi_gpu *gpu, struct item_list list);
/* Sets `row` to the next item. After the last one it frees the rows, and returns false. */
bool items_next(struct smi_snapshot *snapshot, struct item_cursor *cursor);
/*
 * Sets `row` to the report's time, versions and number of GPUs. Call rows_clear() afterwards.
 * Returns false without memory.
 */
bool items_get_head(struct smi_snapshot *snapshot, struct item_cursor *cursor);
