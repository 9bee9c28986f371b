// SPDX-License-Identifier: MIT
/* Mapping memory for the GPU (rs_server.c, virtual_mem.c, dma.c, virt_mem_allocator_gm107.c). */
#include <stdlib.h>

#include "sim/rm/core/values.h"
#include "sim/rm/objects/device.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/objects/mapping_gpu.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/space.h"

#define FLAGS "NVOS46_FLAGS_"
#define INVALID_OFFSET "NV_ERR_INVALID_OFFSET"

/* Sets call->object to the object that is mapped into. */
static drv_status find_mapper(struct drv_call *call)
{
	struct drv_object *client = NULL;
	drv_status status =
		drv_client_of_call(call, (uint32_t)abi_get(call->escape, "hClient"), &client);
	if (status)
		return status;
	call->object = drv_object_find(client, (uint32_t)abi_get(call->escape, "hDma"));
	const struct drv_object *device =
		drv_object_find(client, (uint32_t)abi_get(call->escape, "hDevice"));
	if (!call->object || !device)
		return DRV_NOT_FOUND;
	if (device->kind != &drv_device_kind && device->kind != &drv_subdevice_kind)
		return "NV_ERR_INVALID_OBJECT";
	if (call->object->kind != &drv_reservation_kind &&
	    call->object->kind != &drv_address_range_kind)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	if (device->kind == &drv_subdevice_kind && call->object->kind == &drv_reservation_kind)
		return DRV_NOT_SUPPORTED;
	call->gpu = device->gpu;
	if (call->gpu != call->object->gpu)
		return DRV_INVALID_ARGUMENT;
	return drv_enter_mapping(call);
}

static bool has_flag(const struct drv_call *call, const char *field, const char *choice)
{
	return drv_field_is(call->abi, field, choice, abi_get(call->escape, "flags"));
}

/* A page size that the memory cannot give is replaced by the memory's own. */
static drv_status choose_page_size(const struct drv_call *call, struct drv_gpu_mapping *draft,
				   uint64_t address)
{
	const struct drv_storage *storage = draft->storage;
	uint64_t code = abi_bits_get(call->abi, FLAGS "PAGE_SIZE", abi_get(call->escape, "flags"));
	uint64_t size = 0, giant_code = 0;
	if (has_flag(call, FLAGS "PAGE_SIZE", "4KB"))
		size = DRV_PAGE_SIZE;
	else if (has_flag(call, FLAGS "PAGE_SIZE", "BIG"))
		size = DRV_BIG_PAGE;
	else if (has_flag(call, FLAGS "PAGE_SIZE", "HUGE"))
		size = DRV_HUGE_PAGE;
	else if (abi_find_const(call->abi, FLAGS "PAGE_SIZE_512M", &giant_code) &&
		 code == giant_code)
		size = DRV_GIANT_PAGE;
	else if (!has_flag(call, FLAGS "PAGE_SIZE", "DEFAULT") &&
		 !has_flag(call, FLAGS "PAGE_SIZE", "BOTH"))
		return DRV_INVALID_ARGUMENT;

	if (!size) {
		size = storage->page_size;
		if (drv_mapper_is_reservation(draft->mapper) &&
		    address % size != draft->offset % size)
			size = MIN(size,
				   BIT(63 - __builtin_clzll(draft->mapper->block.page_sizes)));
	}
	bool in_whole_pages = storage->contiguous &&
			      (storage->physical.start + draft->offset) % size == 0 &&
			      abi_get(call->escape, "length") % size == 0;
	draft->page_size = size <= storage->page_size || in_whole_pages ? size : storage->page_size;
	return DRV_OK;
}

static drv_status place_in_reservation(struct drv_gpu_mapping *draft, uint64_t address)
{
	const struct drv_mapper *mapper = draft->mapper;
	uint64_t in_page = address % draft->page_size;
	if (address < mapper->start || address >= mapper->end ||
	    (in_page && in_page != draft->offset % draft->page_size))
		return INVALID_OFFSET;
	struct drv_range *range = &draft->range;
	range->start = address - in_page;
	/* (gpu_vaspace.c) */
	bool fits = range->start >= mapper->start && drv_range_end(range) <= mapper->end &&
		    !drv_ranges_overlap(&draft->space->pages, range->start, range->size);
	return fits ? DRV_OK : DRV_INVALID_ARGUMENT;
}

static drv_status place_in_space(const struct drv_call *call, struct drv_gpu_mapping *draft,
				 uint64_t address)
{
	struct drv_space *space = draft->space;
	struct drv_placement where = { MAX(draft->mapper->start, space->start),
				       MIN(draft->mapper->end, space->end), draft->range.size,
				       draft->page_size };
	if (has_flag(call, FLAGS "DMA_OFFSET_FIXED", "TRUE")) {
		uint64_t start = round_down(MIN(address, DRV_BEYOND_ALL), draft->page_size);
		where.low = MAX(start, space->start);
		where.high = MIN(start + where.size, space->end);
	} else if (space->needs_fixed) {
		return DRV_INVALID_ARGUMENT;
	} else {
		where = drv_unplaced(where, has_flag(call, FLAGS "32BIT_POINTER", "ENABLE"));
	}
	if (space->external || !drv_ranges_place(&space->blocks, &draft->range, where))
		return DRV_NO_MEMORY;
	drv_ranges_remove(&space->blocks, &draft->range);
	return DRV_OK;
}

/* (mapping.c) */
static drv_status draft_mapping(const struct drv_call *call, struct drv_gpu_mapping *draft)
{
	uint64_t handle = abi_get(call->escape, "hMemory"),
		 length = abi_get(call->escape, "length");
	*draft = (struct drv_gpu_mapping){
		.mapper = call->object->mapper,
		.space = call->object->mapper->space,
		.memory = drv_object_find(call->object->client, (uint32_t)handle),
		.storage = drv_storage_of(call->object->client, handle),
		.offset = abi_get(call->escape, "offset"),
		.read_only = has_flag(call, FLAGS "ACCESS", "READ_ONLY"),
		.snoops = has_flag(call, FLAGS "CACHE_SNOOP", "ENABLE"),
	};
	const struct drv_storage *storage = draft->storage;
	if (!storage)
		return draft->memory ? "NV_ERR_INVALID_OBJECT_HANDLE" : DRV_NOT_FOUND;
	if (!length || draft->offset > storage->size || length > storage->size - draft->offset)
		return "NV_ERR_INVALID_LIMIT";
	if (storage->device_read_only && !draft->read_only)
		return DRV_INVALID_ARGUMENT;
	if (call->gpu->state.lost)
		return "NV_ERR_GPU_IS_LOST";
	/* Peer mappings are not modelled. */
	return storage->gpu == call->gpu ? DRV_OK : DRV_NOT_SUPPORTED;
}

/* Unless it is fixed, `dmaOffset` goes in as an offset. It comes out as an address (dma.c). */
drv_status drv_map_dma(struct drv_call *call)
{
	struct drv_gpu_mapping draft;
	drv_status status = find_mapper(call);
	if (!status)
		status = draft_mapping(call, &draft);
	if (status)
		return status;
	uint64_t address = abi_get(call->escape, "dmaOffset");
	if (!has_flag(call, FLAGS "DMA_OFFSET_FIXED", "TRUE"))
		address += draft.mapper->start;
	status = choose_page_size(call, &draft, address);
	if (status)
		return status;

	uint64_t in_page = draft.offset % draft.page_size;
	draft.range.size = round_up(in_page + abi_get(call->escape, "length"), draft.page_size);
	status = drv_mapper_is_reservation(draft.mapper) ? place_in_reservation(&draft, address)
							 : place_in_space(call, &draft, address);
	if (status)
		return status;
	draft.offset -= in_page;
	draft.address = draft.range.start + in_page;
	abi_set(call->escape, "dmaOffset", draft.address);
	return drv_gpu_mapping_add(call->model, &draft);
}

static drv_status keep_part(struct drv_model *model, struct drv_gpu_mapping part, uint64_t start,
			    uint64_t end)
{
	if (start >= end)
		return DRV_OK;
	part.offset += start - part.range.start;
	part.address = MAX(part.address, start);
	part.range = (struct drv_range){ .start = start, .size = end - start };
	return drv_gpu_mapping_add(model, &part);
}

static drv_status cut(struct drv_model *model, struct drv_gpu_mapping *mapping, uint64_t start,
		      uint64_t end)
{
	struct drv_gpu_mapping whole = *mapping;
	start = start <= whole.address ? whole.range.start : start;
	if (start % whole.page_size)
		return DRV_INVALID_ARGUMENT;
	drv_storage_hold(whole.storage);
	drv_gpu_mapping_remove(model, mapping);
	drv_status status = keep_part(model, whole, whole.range.start, start);
	if (!status)
		status = keep_part(model, whole, round_up(end, whole.page_size),
				   drv_range_end(&whole.range));
	drv_storage_release(whole.storage);
	return status;
}

/* It succeeds if nothing lies there. */
drv_status drv_gpu_unmap_span(struct drv_model *model, struct drv_space *space,
			      const struct drv_mapper *mapper, uint64_t start, uint64_t size)
{
	uint64_t end = start + size;
	drv_status status = end < start ? DRV_INVALID_ARGUMENT : DRV_OK;
	for (uint64_t at = start; !status && at < end;) {
		struct drv_gpu_mapping *mapping =
			(struct drv_gpu_mapping *)drv_ranges_overlap(&space->pages, at, end - at);
		if (!mapping)
			break;
		at = drv_range_end(&mapping->range);
		if (mapping->mapper == mapper)
			status = cut(model, mapping, start, MIN(end, at));
	}
	return status;
}

/* Before 550 there is no size, and the memory must be named too (rs_server.c). */
drv_status drv_unmap_dma(struct drv_call *call)
{
	drv_status status = find_mapper(call);
	if (status)
		return status;
	struct drv_mapper *mapper = call->object->mapper;
	uint64_t address = abi_get(call->escape, "dmaOffset");
	bool has_size = abi_has(call->escape, "size");
	if (has_size && abi_get(call->escape, "size"))
		return drv_gpu_unmap_span(call->model, mapper->space, mapper, address,
					  abi_get(call->escape, "size"));
	struct drv_gpu_mapping *mapping =
		(struct drv_gpu_mapping *)drv_ranges_find(&mapper->space->pages, address);
	if (!mapping || mapping->mapper != mapper || mapping->address != address ||
	    (!has_size && mapping->memory->handle != abi_get(call->escape, "hMemory")))
		return DRV_NOT_FOUND;
	drv_gpu_mapping_remove(call->model, mapping);
	return DRV_OK;
}
