// SPDX-License-Identifier: MIT
/* All that the rules can see at one moment. */
#pragma once

#include "features/policy/rules.h"

enum {
	MAX_RESERVATIONS = 1024,
	MAX_CHANNELS = 4096,
};

struct world_gpu {
	int index;
	struct pci_address address;
	struct rmt_reading reading;
	enum verdict verdict;
	char cause[96]; /* of the verdict */
	/* Both are false if its holder did not answer. Its reservations are then the last seen. */
	bool knows_reservations, knows_channels;
	bool has_holder_of_other_build;
};

struct world_reservation {
	uint64_t id;
	unsigned gpu;
	char owner[OWNER_SIZE];
	enum rule_engine engine; /* RULE_ENGINE_ANY if it has no channels */
	uint64_t channels, memory;
};

/* Each new holder numbers its channels from 0. */
struct channel_id {
	unsigned gpu;
	uint64_t holder, number;
};

struct world_channel {
	struct channel_id id;
	uint64_t reservation; /* 0 for none */
	enum rule_engine engine;
	bool is_started, has_work, is_broken;
	uint64_t submitted;
};

/* A GPU keeps its position here for the whole run, even if it leaves the machine. */
struct world {
	size_t gpu_count, reservation_count, channel_count;
	struct world_gpu gpus[RMT_MAX_GPUS];
	struct world_reservation reservations[MAX_RESERVATIONS];
	struct world_channel channels[MAX_CHANNELS];
};

static inline bool is_same_channel(const struct channel_id *a, const struct channel_id *b)
{
	return a->gpu == b->gpu && a->holder == b->holder && a->number == b->number;
}
