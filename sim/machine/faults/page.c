// SPDX-License-Identifier: MIT
/* The faults of the telemetry page. */
#include <string.h>

#include "lib/base/abi.h"
#include "sim/machine/drivers.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"

#define STAMP_SIZE 8

static int find_offset(const struct abi *abi, const char *name, uint32_t *offset,
		       struct rmt_error *err)
{
	const struct abi_struct *page = abi_struct(abi, "NV00DE_SHARED_DATA");
	struct text_nearest nearest = { .typed = name };
	*offset = page->size;
	if (!strcmp(name, "end"))
		return 0;
	for (uint32_t i = 0; i < page->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[page->first_member + i];
		if (!abi_struct_at(abi, member->type))
			continue;
		*offset = member->offset;
		if (!strcmp(name, abi_text(abi, member->name)))
			return 0;
		text_nearest_offer(&nearest, abi_text(abi, member->name));
	}
	return sim_refuse_name("section of this driver's page", &nearest,
			       "give one such as avgPowerUsage, or end", err);
}

static int insert(const struct fault *fault, struct rmt_error *err)
{
	struct sim_machine *machine = fault->machine;
	struct sim_page_insert change = { .bytes = fault->numbers[KEY_BYTES],
					  .grows = fault->texts[KEY_GROW],
					  .keeps_size = fault->texts[KEY_SAME_SIZE] };
	if (machine->running || machine->faults.page_insert.bytes)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"page-insert changes the driver, so give it once, at the start");
	if (change.bytes % STAMP_SIZE)
		return sim_fail(err, RMT_ERR_ARGUMENT, "page-insert takes a multiple of %d bytes",
				STAMP_SIZE);
	if (find_offset(sim_played_abi(machine), fault->texts[KEY_BEFORE], &change.offset, err) < 0)
		return -1;
	if (change.grows && !change.offset)
		return sim_fail(err, RMT_ERR_ARGUMENT, "no section comes before that one, to grow");
	machine->faults.page_insert = change;
	return 0;
}

const struct fault_kind fault_page_kinds[] = {
	{ "frozen-page[:gpu=N]", "The firmware stops writing the telemetry page",
	  .gpu_flag = GPU_FLAG(page_frozen) },
	{ "foreign-stamps", "The page's stamps are not on the GPU's timer",
	  .flag = FLAG(foreign_stamps) },
	{ "stale-page", "The telemetry page starts with old values", .flag = FLAG(stale_page) },
	{ "page-insert:before=SECTION,bytes=N[,grow][,same-size]",
	  "The page's sections move, as in a driver that nobody knows", .change = insert },
	{ 0 },
};
