// SPDX-License-Identifier: MIT
/* Comparing a caller's parameters with recorded ones, and filling them from a reply. */
#pragma once

#include "sim/replay/request.h"

/* Our copy of the caller's memory that an escape points to. */
struct caller_buffer {
	uint64_t address;
	size_t offset; /* of its pointer in the parameters */
	size_t size;
	uint8_t *bytes;
};

/* The parameters of an escape, an allocation or a control. */
struct replay_params {
	struct abi_view view;
	struct caller_buffer own, nested[MAX_ITEMS];
	size_t nested_count;
};

/* Reads the parameters and the buffers that they point to. Call params_free() even if it fails. */
int params_read(const struct replay_request *request, const struct abi_struct *type,
		uint64_t address, size_t size, struct replay_params *params);
int params_write(const struct replay_request *request, const struct replay_params *params);
void params_free(struct replay_params *params);
/* Returns the first entry, from this one on and with its key, that had these inputs; or NULL. */
struct replay_entry *params_match(const struct replay *replay, struct replay_entry *entry,
				  const struct replay_params *params);
/* Copies the reply in, and keeps the caller's pointers, handles and poll mask. */
int params_fill(struct replay_params *params, const struct replay_reply *reply);
/*
 * Returns an item's bytes, padded with zeros to `size`, for the caller to free. NULL if too large.
 */
uint8_t *item_decode(const struct replay_item *item, size_t size);
