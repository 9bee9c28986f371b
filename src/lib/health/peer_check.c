// SPDX-License-Identifier: MIT
#include "lib/health/peer_check.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/reading_facts.h"

#define CHECK_THE_LINK "check the slot, the riser and the seating of the card"

static const struct {
	const char *name, *action;
} traits[TRAIT_COUNT] = {
	[TRAIT_ECC] = { "ECC mode", "give them one ECC mode, and reset the GPUs that change" },
	[TRAIT_POWER_LIMIT] = { "power limit", "give them one power limit" },
	[TRAIT_VBIOS] = { "VBIOS", "update them to one VBIOS" },
	[TRAIT_PCIE_WIDTH] = { "PCIe link width", CHECK_THE_LINK },
	[TRAIT_PCIE_GENERATION_MAX] = { "highest PCIe link generation", CHECK_THE_LINK },
	[TRAIT_PCIE_GENERATION] = { "PCIe link generation", CHECK_THE_LINK },
	[TRAIT_NVLINKS] = { "number of NVLinks up", "check the links, then reset the GPU" },
};

/* A value of 0 stands for none. */
static void set_number(struct peer *peer, enum trait trait, const char *prefix, int64_t value,
		       const char *unit)
{
	if (value)
		text_format(peer->traits[trait], sizeof(*peer->traits), "%s%" PRId64 "%s", prefix,
			    value, unit);
}

static void describe_pcie(const struct view *view, struct peer *peer)
{
	int64_t generation = value_of(view, RMT_PCIE_GENERATION);
	int64_t width = value_of(view, RMT_PCIE_WIDTH);
	bool fills_a_narrow_port = width == value_of(view, RMT_PCIE_PORT_WIDTH) &&
				   width < value_of(view, RMT_PCIE_WIDTH_MAX);
	if (fills_a_narrow_port || value_of(view, RMT_C2C_ENABLED))
		return;
	set_number(peer, TRAIT_PCIE_GENERATION_MAX, "Gen", value_of(view, RMT_PCIE_GENERATION_MAX),
		   "");
	if (has(view, RMT_PSTATE) && !is_in_fast_pstate(view))
		return;
	set_number(peer, TRAIT_PCIE_WIDTH, "x", width, "");
	/* An idle GPU may fall back to the first two generations in any P-state. */
	set_number(peer, TRAIT_PCIE_GENERATION, "Gen", generation > 2 ? generation : 0, "");
}

static struct peer describe(const struct view *view)
{
	struct peer peer = { view->gpu.address, view->gpu.device_id };
	text_copy(peer.name, sizeof(peer.name), name_of(view));
	if (has(view, RMT_ECC_ENABLED))
		text_copy(peer.traits[TRAIT_ECC], sizeof(*peer.traits),
			  value_of(view, RMT_ECC_ENABLED) ? "on" : "off");
	set_number(&peer, TRAIT_POWER_LIMIT, "", (value_of(view, RMT_POWER_LIMIT_MW) + 500) / 1000,
		   " W");
	if (!view->labels.gap[LABEL_VBIOS])
		text_copy(peer.traits[TRAIT_VBIOS], sizeof(*peer.traits),
			  view->labels.text[LABEL_VBIOS]);
	describe_pcie(view, &peer);
	/* A card with no link up has no bridge, or else the nvlink check tells of it. */
	set_number(&peer, TRAIT_NVLINKS, "", value_of(view, RMT_NVLINK_ACTIVE_LINKS), "");
	return peer;
}

void peers_add(struct peers *peers, const struct view *view)
{
	if (is_readable(view) && peers->count < COUNT(peers->items))
		peers->items[peers->count++] = describe(view);
}

static bool is_same_model(const struct peer *a, const struct peer *b)
{
	return a->device_id == b->device_id && strcmp(a->name, b->name) == 0 &&
	       (a->device_id || *a->name);
}

struct model {
	size_t count;
	const struct peer *gpus[RMT_MAX_GPUS + 1]; /* the first is the one that is checked */
};

static size_t count_with(const struct model *model, enum trait trait, const char *value)
{
	size_t count = 0;
	for (size_t i = 0; i < model->count; i++)
		count += strcmp(model->gpus[i]->traits[trait], value) == 0;
	return count;
}

static void compare(const struct model *model, enum trait trait, struct finding *finding)
{
	const char *own = model->gpus[0]->traits[trait];
	size_t known = model->count - count_with(model, trait, "");
	if (!*own || 2 * count_with(model, trait, own) > known)
		return;
	const char *usual = own;
	size_t most = 0;
	for (size_t i = 1; i < model->count; i++) {
		const char *value = model->gpus[i]->traits[trait];
		if (*value && strcmp(value, own) != 0 && count_with(model, trait, value) > most) {
			usual = value;
			most = count_with(model, trait, value);
		}
	}
	finding_raise(
		finding, VERDICT_WARN,
		formatted("its %s differs from other GPUs of its model", traits[trait].name).text,
		traits[trait].action);
	finding_note(finding, "%s: %s here, %s on %zu of %zu", traits[trait].name, own, usual, most,
		     known);
}

void peers_check(const struct peers *peers, const struct view *view, struct finding *finding)
{
	if (!is_readable(view))
		return;
	const struct peer own = describe(view);
	struct model model = { 1, { &own } };
	for (const struct peer *peer = peers->items; peer < peers->items + peers->count; peer++)
		if (is_same_model(peer, &own) && compare_pci_addresses(peer->address, own.address))
			model.gpus[model.count++] = peer;
	for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
		compare(&model, trait, finding);
	if (finding->verdict == VERDICT_OK && model.count > 1)
		finding_note(finding, "like the other GPUs of its model");
}
