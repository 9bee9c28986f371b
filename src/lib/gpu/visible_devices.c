// SPDX-License-Identifier: MIT
#include "lib/gpu/visible_devices.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

static uint32_t find_by_index(const struct cuda_view *view, uint32_t found, long index)
{
	FOR_EACH_BIT(position, found) {
		long earlier = 0;
		FOR_EACH_BIT(other, found)
			earlier +=
				view->ranks[other] < view->ranks[position] ||
				(view->ranks[other] == view->ranks[position] && other < position);
		if (earlier == index)
			return BIT(position);
	}
	return 0;
}

static uint32_t find_by_uuid(const struct inventory *inventory, uint32_t found, const char *start,
			     size_t length)
{
	uint32_t matches = 0;
	FOR_EACH_BIT(position, found)
		if (strncasecmp(inventory->gpus[position].uuid, start, length) == 0)
			matches |= BIT(position);
	return __builtin_popcount(matches) == 1 ? matches : 0;
}

/*
 * The list ends at its first entry that names no GPU, or one for the second time. A MIG device is
 * no whole GPU, so it ends there too. As for CUDA, an index may have spaces before it and any text
 * after it.
 */
uint32_t visible_devices_listed(const struct inventory *inventory, const struct cuda_view *view,
				uint32_t found)
{
	uint32_t listed = 0;
	if (!view->list)
		return found;
	for (const char *entry = view->list; *entry; entry += *entry == ',') {
		size_t length = strcspn(entry, ",");
		char *end = NULL;
		long index = strtol(entry, &end, 10);
		uint32_t gpu = 0;
		if (end != entry)
			gpu = find_by_index(view, found, index);
		else if (text_starts_with(entry, UUID_PREFIX) && length > strlen(UUID_PREFIX))
			gpu = find_by_uuid(inventory, found, entry, length);
		if (!gpu || gpu & listed)
			break;
		listed |= gpu;
		entry += length;
	}
	return listed;
}

/*
 * CUDA opens the node of each GPU that it shows, and may open every other one that it can. So the
 * open nodes also tell of what we cannot read: a device cgroup, among whose GPUs the indices then
 * count, and a list that the program set for itself.
 */
uint32_t visible_devices(const struct inventory *inventory, const struct cuda_view *view)
{
	uint32_t opened = view->opened & view->present;
	uint32_t among_present = visible_devices_listed(inventory, view, view->present);
	if (!opened)
		return among_present;
	if (!(opened & ~among_present) ||
	    __builtin_popcount(opened) == __builtin_popcount(among_present))
		return opened;
	uint32_t among_opened = visible_devices_listed(inventory, view, opened);
	return among_present & ~opened ? among_opened : among_opened & among_present;
}
