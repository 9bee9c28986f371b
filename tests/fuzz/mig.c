// SPDX-License-Identifier: MIT
/* A list of MIG profiles, and the places that it is given on an A100. */
#include <string.h>

#include "features/mig/placement.h"
#include "features/mig/plan.h"
#include "fuzz.h"
#include "lib/base/util.h"

static const struct mig_level a100 = {
	.profiles = { 5,
		      {
			      { 19, "1g.5gb", 1, 7, 7, 0x7f, 1 },
			      { 20, "1g.5gb+me", 1, 1, 1, 0x7f, 1 },
			      { 14, "2g.10gb", 2, 3, 3, 0x15, 2 },
			      { 9, "3g.20gb", 3, 2, 2, 0x11, 4 },
			      { 0, "7g.40gb", 7, 1, 1, 0x01, 8 },
		      } },
};

void fuzz_mig_profiles(struct input input)
{
	struct rmt_error err;
	struct mig_wishes wishes, again;
	struct mig_instance placed[MIG_MAX_WISHES];
	uint64_t ids = 0, taken = 0;
	if (succeeded(mig_parse_ids(input.bytes, &ids, &err), &err))
		require(ids);
	if (!succeeded(mig_parse_profiles(input.bytes, &wishes, &err), &err))
		return;
	require(wishes.count >= 1 && wishes.count <= MIG_MAX_WISHES);
	for (const struct mig_wish *wish = wishes.items; wish < wishes.items + wishes.count;
	     wish++) {
		require(mig_parse_profiles(wish->typed, &again, NULL) == RMT_OK &&
			again.count == 1);
		require(strcmp(again.items[0].name, wish->name) == 0 &&
			again.items[0].start == wish->start);
	}
	if (!succeeded(mig_place(&a100, &wishes, placed, &err), &err))
		return;
	for (size_t i = 0; i < wishes.count; i++) {
		struct nvml_placement place = placed[i].placement;
		uint64_t slices = (BIT(place.size) - 1) << place.start;
		require(mig_profile_by_id(&a100.profiles, placed[i].profile_id)->starts &
			BIT(place.start));
		require(wishes.items[i].start == MIG_ANY_START ||
			wishes.items[i].start == (int)place.start);
		require(!(taken & slices));
		taken |= slices;
	}
}
