// SPDX-License-Identifier: MIT
/* How people name GPUs: indices, PCI addresses, and UUIDs or their prefixes, in a comma list. */
#pragma once

#include "lib/gpu/inventory.h"

struct selector_item {
	enum {
		SELECT_INDEX,
		SELECT_ADDRESS,
		SELECT_UUID
	} kind;
	uint64_t index;
	struct pci_address address;
	char text[GPU_TEXT_SIZE];
};

struct selector {
	size_t count;
	struct selector_item items[RMT_MAX_GPUS];
};

/* Parses a list of GPUs. It checks only the spelling, and touches no GPU. */
enum rmt_status selector_parse(const char *text, struct selector *out, struct rmt_error *err);
/* Whether the selector has a UUID, so that the GPUs must be identified before it is applied. */
bool selector_needs_uuids(const struct selector *selector);
/* Sets a bit for each chosen position in the inventory. */
enum rmt_status selector_apply(const struct selector *selector, const struct inventory *inventory,
			       uint32_t *chosen, struct rmt_error *err);
