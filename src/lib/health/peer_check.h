// SPDX-License-Identifier: MIT
/* Compares a GPU with the others of its model on this host. */
#pragma once

#include "lib/telemetry/reading_store.h"

struct finding;

enum trait {
	TRAIT_ECC,
	TRAIT_POWER_LIMIT,
	TRAIT_VBIOS,
	TRAIT_PCIE_WIDTH,
	TRAIT_PCIE_GENERATION_MAX,
	TRAIT_PCIE_GENERATION,
	TRAIT_NVLINKS,
	TRAIT_COUNT
};

struct peer {
	struct pci_address address;
	uint16_t device_id;
	char name[GPU_TEXT_SIZE];
	char traits[TRAIT_COUNT][24]; /* empty where it cannot be compared */
};

/* Start it zeroed, and add every GPU before the first check. It holds no pointers. */
struct peers {
	size_t count;
	struct peer items[RMT_MAX_GPUS];
};

/* Adds a GPU, unless it cannot be read. The view needs HEALTH_FIELDS and HEALTH_LABELS. */
void peers_add(struct peers *peers, const struct view *view);
/* Warns unless the GPU agrees with more than half of its model. It need not be in `peers`. */
void peers_check(const struct peers *peers, const struct view *view, struct finding *finding);
