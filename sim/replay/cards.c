// SPDX-License-Identifier: MIT
/* The recorded list of cards, which gives each GPU's id and address. */
#include <stdlib.h>
#include <string.h>

#include "sim/machine/attach.h"
#include "sim/replay/cards.h"
#include "sim/replay/params.h"

struct replay_entry *cards_entry(const struct replay *replay, struct abi_view *card)
{
	const struct abi_escape *escape = abi_escape(replay->abi, "NV_ESC_CARD_INFO");
	*card = abi_view(replay->abi, abi_struct_at(replay->abi, escape->params), NULL);
	return entry_find(replay, "escape %u", escape->nr);
}

/* The text is that of an entry, so it lasts. */
static const char *known_gpu(const struct replay *replay, struct abi_view card)
{
	char address[SIM_ADDRESS_SIZE];
	sim_address_text((struct sim_pci_address){ abi_get(card, "pci_info.domain"),
						   abi_get(card, "pci_info.bus"),
						   abi_get(card, "pci_info.slot"),
						   abi_get(card, "pci_info.function") },
			 address);
	for (size_t i = 0; i < replay->entry_count; i++)
		if (!strcmp(replay->entries[i].gpu, address))
			return replay->entries[i].gpu;
	return NULL;
}

const char *gpu_by_id(struct replay *replay, uint64_t gpu_id)
{
	struct abi_view card;
	const struct replay_entry *entry = cards_entry(replay, &card);
	uint8_t *cards = entry ? item_decode(&reply_now(replay, entry)->out, entry->in.size) : NULL;
	const char *gpu = NULL;
	for (size_t at = 0; cards && at + card.type->size <= entry->in.size;
	     at += card.type->size) {
		card.bytes = cards + at;
		if (abi_get(card, "valid") && abi_get(card, "gpu_id") == gpu_id)
			gpu = known_gpu(replay, card);
	}
	free(cards);
	return gpu;
}
