// SPDX-License-Identifier: MIT
/* Address spaces, and the objects that stand for parts of them (gpu_vaspace.c, virtual_mem.c). */
#include <stdlib.h>

#include "sim/rm/core/values.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/space.h"

#define LOWEST_ADDRESS MIB
/* The firmware's figure. A reservation is aligned to it unless its alignment is forced. */
#define COMPRESSION_PAGE (64 * KIB)

static uint64_t address_limit(const struct sim_gpu *gpu)
{
	return BIT(sim_address_bits(&gpu->chip));
}

struct drv_space *drv_space_hold(struct drv_space *space)
{
	if (space)
		space->references++;
	return space;
}

void drv_space_release(struct drv_space *space)
{
	if (space && !--space->references)
		free(space);
}

/* The firmware keeps a part of every space that RM manages (gpu_vaspace.c). */
static drv_status create_space(struct drv_call *call, struct drv_space draft,
			       struct drv_space **out)
{
	/* Page tables need a heap, which under MIG only an instance has (mem_mgr.c). */
	if (sim_mig_in_use(call->gpu) && !draft.external)
		return DRV_NOT_FOUND;
	struct drv_space *space = malloc(sizeof(*space));
	if (!space)
		return DRV_NO_MEMORY;
	*space = draft;
	space->references = 1;
	space->gpu = call->gpu;
	space->id = ++call->model->spaces_made;
	space->has_directory = !space->external;
	struct drv_range *kept = &space->firmware.range;
	kept->start = abi_const(call->abi, "SPLIT_VAS_SERVER_RM_MANAGED_VA_START");
	kept->size = abi_const(call->abi, "SPLIT_VAS_SERVER_RM_MANAGED_VA_SIZE");
	if (!space->external)
		drv_ranges_insert(&space->blocks, kept);
	*out = space;
	return DRV_OK;
}

static bool device_mode_is(const struct drv_call *call, const struct drv_object *device,
			   const char *mode)
{
	return device->device.space_mode ==
	       drv_const(call->abi, "NV_DEVICE_ALLOCATION_VAMODE_", mode);
}

/* (vaspace.c) */
static drv_status default_space(struct drv_call *call, struct drv_object *device,
				struct drv_space **space)
{
	struct drv_space draft = { .start = LOWEST_ADDRESS, .end = address_limit(call->gpu) };
	if (device_mode_is(call, device, "MULTIPLE_VASPACES"))
		return DRV_INVALID_STATE;
	drv_status status =
		device->device.space ? DRV_OK : create_space(call, draft, &device->device.space);
	*space = device->device.space;
	return status;
}

drv_status drv_named_space(struct drv_call *call, bool depend, struct drv_space **space)
{
	if (!abi_get(call->params, "hVASpace"))
		return default_space(call, drv_device_of(call->object), space);
	struct drv_object *object = drv_named_object(call, "hVASpace", &drv_space_kind);
	if (!object)
		return drv_wrong_handle(call, "hVASpace");
	if (object->gpu != call->gpu)
		return DRV_INVALID_ARGUMENT;
	if (depend)
		drv_depend_on(call, object);
	*space = object->space;
	return DRV_OK;
}

static bool has_space_flag(const struct drv_call *call, const char *flag)
{
	return abi_get(call->params, "flags") &
	       drv_const(call->abi, "NV_VASPACE_ALLOCATION_FLAGS_", flag);
}

static bool has_index(const struct drv_call *call, const char *index)
{
	return abi_get(call->params, "index") ==
	       drv_const(call->abi, "NV_VASPACE_ALLOCATION_INDEX_GPU_", index);
}

/* (vaspace_api.c) */
static drv_status create_asked_space(struct drv_call *call, struct drv_space **space)
{
	uint64_t base = abi_get(call->params, "vaBase"), size = abi_get(call->params, "vaSize");
	uint64_t big_page = abi_get(call->params, "bigPageSize"), limit = address_limit(call->gpu);
	if (big_page == abi_const(call->abi, "NV_VASPACE_BIG_PAGE_SIZE_128K"))
		return DRV_NOT_SUPPORTED;
	if ((big_page && big_page != DRV_BIG_PAGE) || base >= limit || size > limit - base)
		return DRV_INVALID_ARGUMENT;
	struct drv_space draft = {
		.start = base || has_space_flag(call, "ALLOW_ZERO_ADDRESS") ? base : LOWEST_ADDRESS,
		.end = size ? base + size : limit,
		.external = has_space_flag(call, "IS_EXTERNALLY_OWNED"),
		.needs_fixed = has_space_flag(call, "REQUIRE_FIXED_OFFSET"),
	};
	return draft.start < draft.end ? create_space(call, draft, space) : DRV_INVALID_ARGUMENT;
}

static drv_status construct_space(struct drv_call *call)
{
	struct drv_object *device = drv_device_of(call->object);
	struct drv_space **space = &call->object->space, *shared = NULL;
	if ((has_space_flag(call, "ENABLE_PAGE_FAULTING") &&
	     !has_space_flag(call, "IS_EXTERNALLY_OWNED")) ||
	    has_index(call, "HOST"))
		return DRV_INVALID_ARGUMENT;
	if (device_mode_is(call, device, "SINGLE_VASPACE"))
		return DRV_INVALID_STATE;
	drv_status status = DRV_NOT_SUPPORTED;
	if (has_index(call, "NEW"))
		status = create_asked_space(call, space);
	else if (has_index(call, "DEVICE"))
		status = default_space(call, device, &shared);
	if (status)
		return status;
	if (shared)
		*space = drv_space_hold(shared);
	abi_set(call->params, "vaBase", (*space)->start);
	abi_set(call->params, "vaSize", (*space)->end - (*space)->start);
	return DRV_OK;
}

static void destruct_space(struct drv_model *model, struct drv_object *object)
{
	(void)model;
	drv_space_release(object->space);
}

/* Low addresses are kept for those who ask for them (vaspace.c). */
struct drv_placement drv_unplaced(struct drv_placement where, bool short_pointers)
{
	if (short_pointers)
		where.high = MIN(where.high, 4 * GIB);
	else if (where.high > 4 * GIB + where.size)
		where.low = MAX(where.low, 4 * GIB);
	return where;
}

static drv_status start_mapper(struct drv_call *call)
{
	struct drv_space *space = NULL;
	drv_status status = drv_named_space(call, true, &space);
	if (status)
		return status;
	struct drv_mapper *mapper = drv_object_state(call, sizeof(*mapper));
	if (!mapper)
		return DRV_NO_MEMORY;
	mapper->space = drv_space_hold(space);
	return DRV_OK;
}

/* (vaspace.c) */
static drv_status bound_reservation(const struct drv_call *call, const struct drv_space *space,
				    struct drv_placement *where)
{
	uint64_t low = space->start, high = space->end;
	bool fixed = drv_has_alloc_flag(call, "FIXED_ADDRESS_ALLOCATE");
	if (fixed) {
		low = MIN(abi_get(call->params, "offset"), DRV_BEYOND_ALL);
		high = low + where->size;
	} else if (drv_has_alloc_flag(call, "USE_BEGIN_END")) {
		low = abi_get(call->params, "rangeLo");
		high = MIN(abi_get(call->params, "rangeHi"), DRV_BEYOND_ALL) + 1;
	}
	where->low = MAX(low, space->start);
	where->high = MIN(high, space->end);
	bool short_pointers = drv_field_is(call->abi, "NVOS32_ATTR2_32BIT_POINTER", "ENABLE",
					   abi_get(call->params, "attr2"));
	if (short_pointers || (!fixed && !drv_has_alloc_flag(call, "USE_BEGIN_END")))
		*where = drv_unplaced(*where, short_pointers);
	return space->needs_fixed && !fixed ? DRV_INVALID_ARGUMENT : DRV_OK;
}

/* Whatever keeps the address from being had, the status is the same (virtual_mem.c). */
static drv_status reserve(struct drv_call *call, struct drv_mapper *mapper, uint64_t page_size)
{
	uint64_t size = abi_get(call->params, "size");
	mapper->block.page_sizes = page_size;
	if (!page_size) {
		page_size = size >= DRV_HUGE_PAGE ? DRV_HUGE_PAGE : DRV_BIG_PAGE;
		mapper->block.page_sizes = DRV_PAGE_SIZE | DRV_BIG_PAGE | page_size;
	}
	struct drv_placement where = { .size = round_up(size, page_size) };
	drv_status status = drv_asked_alignment(call, page_size, &where.alignment);
	if (!status)
		status = bound_reservation(call, mapper->space, &where);
	if (status)
		return status;
	if (!drv_has_alloc_flag(call, "ALIGNMENT_FORCE"))
		where.alignment = MAX(where.alignment, COMPRESSION_PAGE);
	if (mapper->space->external ||
	    !drv_ranges_place(&mapper->space->blocks, &mapper->block.range, where))
		return DRV_NO_RESOURCES;
	mapper->start = mapper->block.range.start;
	mapper->end = drv_range_end(&mapper->block.range);
	drv_report_extent(call, mapper->start, where.size, where.alignment);
	return DRV_OK;
}

static drv_status construct_reservation(struct drv_call *call)
{
	uint64_t page_size = 0;
	drv_status status = drv_check_memory_params(call);
	if (!status && !drv_has_alloc_flag(call, "VIRTUAL"))
		status = DRV_INVALID_ARGUMENT;
	if (!status)
		status = drv_asked_page_size(call, &page_size);
	if (!status)
		status = start_mapper(call);
	return status ? status : reserve(call, call->object->mapper, page_size);
}

/* This class reserves nothing (virt_mem_range.c). */
static drv_status construct_address_range(struct drv_call *call)
{
	drv_status status = start_mapper(call);
	if (status)
		return status;
	struct drv_mapper *mapper = call->object->mapper;
	uint64_t limit = abi_get(call->params, "limit");
	if (limit >= mapper->space->end)
		return "NV_ERR_INVALID_LIMIT";
	mapper->start = abi_get(call->params, "offset");
	mapper->end = limit ? limit + 1 : mapper->space->end;
	abi_set(call->params, "limit", mapper->end - 1);
	return mapper->start < mapper->end ? DRV_OK : "NV_ERR_INVALID_OFFSET";
}

static void destruct_mapper(struct drv_model *model, struct drv_object *object)
{
	struct drv_mapper *mapper = object->mapper;
	if (!mapper)
		return;
	for (struct drv_gpu_mapping *mapping = LIST_FIRST(&mapper->mappings), *next; mapping;
	     mapping = next) {
		next = LIST_NEXT(mapping, in_mapper);
		drv_gpu_mapping_remove(model, mapping);
	}
	if (mapper->block.range.size)
		drv_ranges_remove(&mapper->space->blocks, &mapper->block.range);
	drv_space_release(mapper->space);
	free(mapper);
}

const struct drv_kind drv_space_kind = { .name = "VaSpaceApi",
					 .construct = construct_space,
					 .destruct = destruct_space };
const struct drv_kind drv_reservation_kind = { .name = "VirtualMemory",
					       .construct = construct_reservation,
					       .destruct = destruct_mapper };
const struct drv_kind drv_address_range_kind = { .name = "VirtualMemoryRange",
						 .construct = construct_address_range,
						 .destruct = destruct_mapper };
