// SPDX-License-Identifier: MIT
/* The recorded list of cards. */
#pragma once

#include "sim/replay/state.h"

/* Returns the entry of NV_ESC_CARD_INFO, or NULL, and gives `card` the layout of one card. */
struct replay_entry *cards_entry(const struct replay *replay, struct abi_view *card);
/* Returns the PCI address of the card with this id, or NULL. */
const char *gpu_by_id(struct replay *replay, uint64_t gpu_id);
