// SPDX-License-Identifier: MIT
/* Choosing among the known layouts. */
#include "lib/telemetry/page_map.h"

#include <assert.h>
#include <string.h>

#define PAGE_TYPE "NV00DE_SHARED_DATA"

bool page_map_assume(const struct abi *abi, struct page_map *map)
{
	const struct abi_struct *type = abi_struct(abi, PAGE_TYPE);
	*map = (struct page_map){ .abi = abi };
	if (!abi_has(abi_view(abi, type, NULL), "clkPublicDomainInfos") ||
	    type->size > PAGE_MAX_SIZE)
		return false;
	map->size = type->size;
	for (size_t i = 0; i < type->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[type->first_member + i];
		if (!abi_has(abi_view(abi, abi_struct_at(abi, member->type), NULL), PAGE_STAMP))
			continue;
		for (size_t j = 0; j < member->count; j++) {
			uint16_t home = member->offset + j * member->element_size;
			assert(map->count < PAGE_MAX_PLACES);
			map->places[map->count++] =
				(struct page_place){ abi_text(abi, member->name), home,
						     member->element_size, home, true };
		}
	}
	return true;
}

static bool has_size(const struct abi *abi, size_t size)
{
	const struct abi_struct *type = abi_struct(abi, PAGE_TYPE);
	return type && type->size == size;
}

bool page_map_choose(const struct abi *driver, bool has_own_table, size_t size,
		     struct page_map *map)
{
	const struct abi_tables *tables = driver->tables;
	const struct abi *chosen = has_size(driver, size) ? driver : NULL;
	for (size_t i = 0; i < tables->driver_count && chosen != driver; i++) {
		const struct abi *abi = &tables->drivers[i];
		if (has_size(abi, size) && (!chosen || chosen->branch != driver->branch))
			chosen = abi;
	}
	if (!chosen || !page_map_assume(chosen, map)) {
		page_map_assume(driver, map);
		map->size = size;
		return false;
	}
	return has_own_table && chosen->branch == driver->branch &&
	       !abi_struct(chosen, PAGE_TYPE)->is_inferred;
}

bool page_map_take_basis(const struct page_map *map, struct page_map *basis)
{
	const struct abi *abi = map->abi;
	while (abi > abi->tables->drivers && abi_struct(abi, PAGE_TYPE)->is_inferred)
		abi--;
	bool has_basis = abi != map->abi && page_map_assume(abi, basis);
	basis->size = map->size;
	return has_basis;
}

const struct page_place *page_map_at(const struct page_map *map, size_t home)
{
	for (const struct page_place *place = map->places; place < map->places + map->count;
	     place++)
		if (home >= place->home && home < (size_t)place->home + place->size)
			return place;
	return NULL;
}

const struct page_place *page_map_named(const struct page_map *map, const char *name)
{
	for (size_t i = 0; i < map->count; i++)
		if (strcmp(map->places[i].name, name) == 0)
			return &map->places[i];
	return NULL;
}

size_t page_map_count_found(const struct page_map *map)
{
	size_t found = 0;
	for (size_t i = 0; i < map->count; i++)
		found += map->places[i].is_found;
	return found;
}
