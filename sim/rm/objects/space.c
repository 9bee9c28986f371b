// SPDX-License-Identifier: MIT
/* Address spaces, and the objects that stand for parts of them (gpu_vaspace.c, virtual_mem.c). */
#include "sim/rm/objects/space.h"

#include <stdlib.h>

#define LOWEST_ADDRESS MIB
/* The firmware's figure. A reservation is aligned to it unless its alignment is forced. */
#define COMPRESSION_PAGE (64 * KIB)

static uint64_t address_limit(const struct sim_gpu *gpu)
{
	return BIT(sim_address_bits(&gpu->chip));
}

struct rm_space *rm_space_hold(struct rm_space *space)
{
	if (space)
		space->references++;
	return space;
}

void rm_space_release(struct rm_space *space)
{
	if (space && !--space->references)
		free(space);
}

/* The firmware keeps a part of every space that RM manages (gpu_vaspace.c). */
static rm_status create_space(struct rm_call *call, struct rm_space draft, struct rm_space **out)
{
	/* Page tables need a heap, which under MIG only an instance has (mem_mgr.c). */
	if (sim_mig_in_use(call->gpu) && !draft.external)
		return RM_NOT_FOUND;
	struct rm_space *space = malloc(sizeof(*space));
	if (!space)
		return RM_NO_MEMORY;
	*space = draft;
	space->references = 1;
	space->gpu = call->gpu;
	space->id = ++call->model->spaces_made;
	space->has_directory = !space->external;
	struct rm_range *kept = &space->firmware.range;
	kept->start = abi_const(call->abi, "SPLIT_VAS_SERVER_RM_MANAGED_VA_START");
	kept->size = abi_const(call->abi, "SPLIT_VAS_SERVER_RM_MANAGED_VA_SIZE");
	if (!space->external)
		rm_ranges_insert(&space->blocks, kept);
	*out = space;
	return RM_OK;
}

static bool device_mode_is(const struct rm_call *call, const struct rm_object *device,
			   const char *mode)
{
	return device->device.space_mode ==
	       rm_const(call->abi, "NV_DEVICE_ALLOCATION_VAMODE_", mode);
}

/* (vaspace.c) */
static rm_status default_space(struct rm_call *call, struct rm_object *device,
			       struct rm_space **space)
{
	struct rm_space draft = { .start = LOWEST_ADDRESS, .end = address_limit(call->gpu) };
	if (device_mode_is(call, device, "MULTIPLE_VASPACES"))
		return RM_INVALID_STATE;
	rm_status status =
		device->device.space ? RM_OK : create_space(call, draft, &device->device.space);
	*space = device->device.space;
	return status;
}

rm_status rm_named_space(struct rm_call *call, bool depend, struct rm_space **space)
{
	if (!abi_get(call->params, "hVASpace"))
		return default_space(call, rm_device_of(call->object), space);
	struct rm_object *object = rm_named_object(call, "hVASpace", &rm_space_kind);
	if (!object)
		return rm_wrong_handle(call, "hVASpace");
	if (object->gpu != call->gpu)
		return RM_INVALID_ARGUMENT;
	if (depend)
		rm_depend_on(call, object);
	*space = object->space;
	return RM_OK;
}

static bool has_space_flag(const struct rm_call *call, const char *flag)
{
	return abi_get(call->params, "flags") &
	       rm_const(call->abi, "NV_VASPACE_ALLOCATION_FLAGS_", flag);
}

static bool has_index(const struct rm_call *call, const char *index)
{
	return abi_get(call->params, "index") ==
	       rm_const(call->abi, "NV_VASPACE_ALLOCATION_INDEX_GPU_", index);
}

/* (vaspace_api.c) */
static rm_status create_asked_space(struct rm_call *call, struct rm_space **space)
{
	uint64_t base = abi_get(call->params, "vaBase"), size = abi_get(call->params, "vaSize");
	uint64_t big_page = abi_get(call->params, "bigPageSize"), limit = address_limit(call->gpu);
	if (big_page == abi_const(call->abi, "NV_VASPACE_BIG_PAGE_SIZE_128K"))
		return RM_NOT_SUPPORTED;
	if ((big_page && big_page != RM_BIG_PAGE) || base >= limit || size > limit - base)
		return RM_INVALID_ARGUMENT;
	struct rm_space draft = {
		.start = base || has_space_flag(call, "ALLOW_ZERO_ADDRESS") ? base : LOWEST_ADDRESS,
		.end = size ? base + size : limit,
		.external = has_space_flag(call, "IS_EXTERNALLY_OWNED"),
		.needs_fixed = has_space_flag(call, "REQUIRE_FIXED_OFFSET"),
	};
	return draft.start < draft.end ? create_space(call, draft, space) : RM_INVALID_ARGUMENT;
}

static rm_status construct_space(struct rm_call *call)
{
	struct rm_object *device = rm_device_of(call->object);
	struct rm_space **space = &call->object->space, *shared = NULL;
	if ((has_space_flag(call, "ENABLE_PAGE_FAULTING") &&
	     !has_space_flag(call, "IS_EXTERNALLY_OWNED")) ||
	    has_index(call, "HOST"))
		return RM_INVALID_ARGUMENT;
	if (device_mode_is(call, device, "SINGLE_VASPACE"))
		return RM_INVALID_STATE;
	rm_status status = RM_NOT_SUPPORTED;
	if (has_index(call, "NEW"))
		status = create_asked_space(call, space);
	else if (has_index(call, "DEVICE"))
		status = default_space(call, device, &shared);
	if (status)
		return status;
	if (shared)
		*space = rm_space_hold(shared);
	abi_set(call->params, "vaBase", (*space)->start);
	abi_set(call->params, "vaSize", (*space)->end - (*space)->start);
	return RM_OK;
}

static void destruct_space(struct rm_model *model, struct rm_object *object)
{
	(void)model;
	rm_space_release(object->space);
}

/* Low addresses are kept for those who ask for them (vaspace.c). */
struct rm_placement rm_unplaced(struct rm_placement where, bool short_pointers)
{
	if (short_pointers)
		where.high = MIN(where.high, 4 * GIB);
	else if (where.high > 4 * GIB + where.size)
		where.low = MAX(where.low, 4 * GIB);
	return where;
}

static rm_status start_mapper(struct rm_call *call)
{
	struct rm_space *space = NULL;
	rm_status status = rm_named_space(call, true, &space);
	if (status)
		return status;
	struct rm_mapper *mapper = rm_object_state(call, sizeof(*mapper));
	if (!mapper)
		return RM_NO_MEMORY;
	mapper->space = rm_space_hold(space);
	return RM_OK;
}

/* (vaspace.c) */
static rm_status bound_reservation(const struct rm_call *call, const struct rm_space *space,
				   struct rm_placement *where)
{
	uint64_t low = space->start, high = space->end;
	bool fixed = rm_has_alloc_flag(call, "FIXED_ADDRESS_ALLOCATE");
	if (fixed) {
		low = MIN(abi_get(call->params, "offset"), RM_BEYOND_ALL);
		high = low + where->size;
	} else if (rm_has_alloc_flag(call, "USE_BEGIN_END")) {
		low = abi_get(call->params, "rangeLo");
		high = MIN(abi_get(call->params, "rangeHi"), RM_BEYOND_ALL) + 1;
	}
	where->low = MAX(low, space->start);
	where->high = MIN(high, space->end);
	bool short_pointers = rm_field_is(call->abi, "NVOS32_ATTR2_32BIT_POINTER", "ENABLE",
					  abi_get(call->params, "attr2"));
	if (short_pointers || (!fixed && !rm_has_alloc_flag(call, "USE_BEGIN_END")))
		*where = rm_unplaced(*where, short_pointers);
	return space->needs_fixed && !fixed ? RM_INVALID_ARGUMENT : RM_OK;
}

/* Whatever keeps the address from being had, the status is the same (virtual_mem.c). */
static rm_status reserve(struct rm_call *call, struct rm_mapper *mapper, uint64_t page_size)
{
	uint64_t size = abi_get(call->params, "size");
	mapper->block.page_sizes = page_size;
	if (!page_size) {
		page_size = size >= RM_HUGE_PAGE ? RM_HUGE_PAGE : RM_BIG_PAGE;
		mapper->block.page_sizes = RM_PAGE_SIZE | RM_BIG_PAGE | page_size;
	}
	struct rm_placement where = { .size = round_up(size, page_size) };
	rm_status status = rm_asked_alignment(call, page_size, &where.alignment);
	if (!status)
		status = bound_reservation(call, mapper->space, &where);
	if (status)
		return status;
	if (!rm_has_alloc_flag(call, "ALIGNMENT_FORCE"))
		where.alignment = MAX(where.alignment, COMPRESSION_PAGE);
	if (mapper->space->external ||
	    !rm_ranges_place(&mapper->space->blocks, &mapper->block.range, where))
		return RM_NO_RESOURCES;
	mapper->start = mapper->block.range.start;
	mapper->end = rm_range_end(&mapper->block.range);
	rm_report_extent(call, mapper->start, where.size, where.alignment);
	return RM_OK;
}

static rm_status construct_reservation(struct rm_call *call)
{
	uint64_t page_size = 0;
	rm_status status = rm_check_memory_params(call);
	if (!status && !rm_has_alloc_flag(call, "VIRTUAL"))
		status = RM_INVALID_ARGUMENT;
	if (!status)
		status = rm_asked_page_size(call, &page_size);
	if (!status)
		status = start_mapper(call);
	return status ? status : reserve(call, call->object->mapper, page_size);
}

/* This class reserves nothing (virt_mem_range.c). */
static rm_status construct_address_range(struct rm_call *call)
{
	rm_status status = start_mapper(call);
	if (status)
		return status;
	struct rm_mapper *mapper = call->object->mapper;
	uint64_t limit = abi_get(call->params, "limit");
	if (limit >= mapper->space->end)
		return "NV_ERR_INVALID_LIMIT";
	mapper->start = abi_get(call->params, "offset");
	mapper->end = limit ? limit + 1 : mapper->space->end;
	abi_set(call->params, "limit", mapper->end - 1);
	return mapper->start < mapper->end ? RM_OK : "NV_ERR_INVALID_OFFSET";
}

static void destruct_mapper(struct rm_model *model, struct rm_object *object)
{
	struct rm_mapper *mapper = object->mapper;
	if (!mapper)
		return;
	for (struct rm_gpu_mapping *mapping = LIST_FIRST(&mapper->mappings), *next; mapping;
	     mapping = next) {
		next = LIST_NEXT(mapping, in_mapper);
		rm_gpu_mapping_remove(model, mapping);
	}
	if (mapper->block.range.size)
		rm_ranges_remove(&mapper->space->blocks, &mapper->block.range);
	rm_space_release(mapper->space);
	free(mapper);
}

const struct rm_kind rm_space_kind = { .name = "VaSpaceApi",
				       .construct = construct_space,
				       .destruct = destruct_space };
const struct rm_kind rm_reservation_kind = { .name = "VirtualMemory",
					     .construct = construct_reservation,
					     .destruct = destruct_mapper };
const struct rm_kind rm_address_range_kind = { .name = "VirtualMemoryRange",
					       .construct = construct_address_range,
					       .destruct = destruct_mapper };
