// SPDX-License-Identifier: MIT
/* Mapping memory for the GPU (rs_server.c, virtual_mem.c, dma.c, virt_mem_allocator_gm107.c). */
#include <stdlib.h>

#include "sim/rm/objects/space.h"

#define FLAGS "NVOS46_FLAGS_"
#define INVALID_OFFSET "NV_ERR_INVALID_OFFSET"

static bool is_reservation(const struct rm_mapper *mapper)
{
	return mapper->block.range.size;
}

rm_status rm_gpu_mapping_add(struct rm_model *model, const struct rm_gpu_mapping *draft)
{
	struct rm_gpu_mapping *mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return RM_NO_MEMORY;
	*mapping = *draft;
	mapping->block = (struct rm_block){ .page_sizes = mapping->page_size };
	if (!mapping->mapper || !is_reservation(mapping->mapper))
		mapping->block.range = mapping->range;
	if (mapping->mapper) {
		LIST_INSERT_HEAD(&mapping->mapper->mappings, mapping, in_mapper);
		LIST_INSERT_HEAD(&mapping->memory->gpu_mappings, mapping, of_memory);
	}
	rm_ranges_insert(&draft->space->pages, &mapping->range);
	if (mapping->block.range.size)
		rm_ranges_insert(&draft->space->blocks, &mapping->block.range);
	rm_storage_hold(draft->storage);
	model->gpu_mapping_count++;
	return RM_OK;
}

void rm_gpu_mapping_remove(struct rm_model *model, struct rm_gpu_mapping *mapping)
{
	if (mapping->block.range.size)
		rm_ranges_remove(&mapping->space->blocks, &mapping->block.range);
	rm_ranges_remove(&mapping->space->pages, &mapping->range);
	rm_storage_release(mapping->storage);
	if (mapping->mapper) {
		LIST_REMOVE(mapping, in_mapper);
		LIST_REMOVE(mapping, of_memory);
	}
	model->gpu_mapping_count--;
	free(mapping);
}

/* Sets call->object to the object that is mapped into. */
static rm_status find_mapper(struct rm_call *call)
{
	struct rm_object *client = NULL;
	rm_status status =
		rm_client_of_call(call, (uint32_t)abi_get(call->escape, "hClient"), &client);
	if (status)
		return status;
	call->object = rm_object_find(client, (uint32_t)abi_get(call->escape, "hDma"));
	const struct rm_object *device =
		rm_object_find(client, (uint32_t)abi_get(call->escape, "hDevice"));
	if (!call->object || !device)
		return RM_NOT_FOUND;
	if (device->kind != &rm_device_kind && device->kind != &rm_subdevice_kind)
		return "NV_ERR_INVALID_OBJECT";
	if (call->object->kind != &rm_reservation_kind &&
	    call->object->kind != &rm_address_range_kind)
		return "NV_ERR_INVALID_OBJECT_HANDLE";
	if (device->kind == &rm_subdevice_kind && call->object->kind == &rm_reservation_kind)
		return RM_NOT_SUPPORTED;
	call->gpu = device->gpu;
	if (call->gpu != call->object->gpu)
		return RM_INVALID_ARGUMENT;
	return rm_enter_mapping(call);
}

static bool has_flag(const struct rm_call *call, const char *field, const char *choice)
{
	return rm_field_is(call->abi, field, choice, abi_get(call->escape, "flags"));
}

/* A page size that the memory cannot give is replaced by the memory's own. */
static rm_status choose_page_size(const struct rm_call *call, struct rm_gpu_mapping *draft,
				  uint64_t address)
{
	const struct rm_storage *storage = draft->storage;
	uint64_t code = abi_bits_get(call->abi, FLAGS "PAGE_SIZE", abi_get(call->escape, "flags"));
	uint64_t size = 0, giant_code = 0;
	if (has_flag(call, FLAGS "PAGE_SIZE", "4KB"))
		size = RM_PAGE_SIZE;
	else if (has_flag(call, FLAGS "PAGE_SIZE", "BIG"))
		size = RM_BIG_PAGE;
	else if (has_flag(call, FLAGS "PAGE_SIZE", "HUGE"))
		size = RM_HUGE_PAGE;
	else if (abi_find_const(call->abi, FLAGS "PAGE_SIZE_512M", &giant_code) &&
		 code == giant_code)
		size = RM_GIANT_PAGE;
	else if (!has_flag(call, FLAGS "PAGE_SIZE", "DEFAULT") &&
		 !has_flag(call, FLAGS "PAGE_SIZE", "BOTH"))
		return RM_INVALID_ARGUMENT;

	if (!size) {
		size = storage->page_size;
		if (is_reservation(draft->mapper) && address % size != draft->offset % size)
			size = MIN(size,
				   BIT(63 - __builtin_clzll(draft->mapper->block.page_sizes)));
	}
	bool in_whole_pages = storage->contiguous &&
			      (storage->physical.start + draft->offset) % size == 0 &&
			      abi_get(call->escape, "length") % size == 0;
	draft->page_size = size <= storage->page_size || in_whole_pages ? size : storage->page_size;
	return RM_OK;
}

static rm_status place_in_reservation(struct rm_gpu_mapping *draft, uint64_t address)
{
	const struct rm_mapper *mapper = draft->mapper;
	uint64_t in_page = address % draft->page_size;
	if (address < mapper->start || address >= mapper->end ||
	    (in_page && in_page != draft->offset % draft->page_size))
		return INVALID_OFFSET;
	struct rm_range *range = &draft->range;
	range->start = address - in_page;
	/* (gpu_vaspace.c) */
	bool fits = range->start >= mapper->start && rm_range_end(range) <= mapper->end &&
		    !rm_ranges_overlap(&draft->space->pages, range->start, range->size);
	return fits ? RM_OK : RM_INVALID_ARGUMENT;
}

static rm_status place_in_space(const struct rm_call *call, struct rm_gpu_mapping *draft,
				uint64_t address)
{
	struct rm_space *space = draft->space;
	struct rm_placement where = { MAX(draft->mapper->start, space->start),
				      MIN(draft->mapper->end, space->end), draft->range.size,
				      draft->page_size };
	if (has_flag(call, FLAGS "DMA_OFFSET_FIXED", "TRUE")) {
		uint64_t start = round_down(MIN(address, RM_BEYOND_ALL), draft->page_size);
		where.low = MAX(start, space->start);
		where.high = MIN(start + where.size, space->end);
	} else if (space->needs_fixed) {
		return RM_INVALID_ARGUMENT;
	} else {
		where = rm_unplaced(where, has_flag(call, FLAGS "32BIT_POINTER", "ENABLE"));
	}
	if (space->external || !rm_ranges_place(&space->blocks, &draft->range, where))
		return RM_NO_MEMORY;
	rm_ranges_remove(&space->blocks, &draft->range);
	return RM_OK;
}

/* (mapping.c) */
static rm_status draft_mapping(const struct rm_call *call, struct rm_gpu_mapping *draft)
{
	uint64_t handle = abi_get(call->escape, "hMemory"),
		 length = abi_get(call->escape, "length");
	*draft = (struct rm_gpu_mapping){
		.mapper = call->object->mapper,
		.space = call->object->mapper->space,
		.memory = rm_object_find(call->object->client, (uint32_t)handle),
		.storage = rm_storage_of(call->object->client, handle),
		.offset = abi_get(call->escape, "offset"),
		.read_only = has_flag(call, FLAGS "ACCESS", "READ_ONLY"),
		.snoops = has_flag(call, FLAGS "CACHE_SNOOP", "ENABLE"),
	};
	const struct rm_storage *storage = draft->storage;
	if (!storage)
		return draft->memory ? "NV_ERR_INVALID_OBJECT_HANDLE" : RM_NOT_FOUND;
	if (!length || draft->offset > storage->size || length > storage->size - draft->offset)
		return "NV_ERR_INVALID_LIMIT";
	if (storage->device_read_only && !draft->read_only)
		return RM_INVALID_ARGUMENT;
	if (call->gpu->state.lost)
		return "NV_ERR_GPU_IS_LOST";
	/* Peer mappings are not modelled. */
	return storage->gpu == call->gpu ? RM_OK : RM_NOT_SUPPORTED;
}

/* Unless it is fixed, `dmaOffset` goes in as an offset. It comes out as an address (dma.c). */
rm_status rm_map_dma(struct rm_call *call)
{
	struct rm_gpu_mapping draft;
	rm_status status = find_mapper(call);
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
	status = is_reservation(draft.mapper) ? place_in_reservation(&draft, address)
					      : place_in_space(call, &draft, address);
	if (status)
		return status;
	draft.offset -= in_page;
	draft.address = draft.range.start + in_page;
	abi_set(call->escape, "dmaOffset", draft.address);
	return rm_gpu_mapping_add(call->model, &draft);
}

static rm_status keep_part(struct rm_model *model, struct rm_gpu_mapping part, uint64_t start,
			   uint64_t end)
{
	if (start >= end)
		return RM_OK;
	part.offset += start - part.range.start;
	part.address = MAX(part.address, start);
	part.range = (struct rm_range){ .start = start, .size = end - start };
	return rm_gpu_mapping_add(model, &part);
}

static rm_status cut(struct rm_model *model, struct rm_gpu_mapping *mapping, uint64_t start,
		     uint64_t end)
{
	struct rm_gpu_mapping whole = *mapping;
	start = start <= whole.address ? whole.range.start : start;
	if (start % whole.page_size)
		return RM_INVALID_ARGUMENT;
	rm_storage_hold(whole.storage);
	rm_gpu_mapping_remove(model, mapping);
	rm_status status = keep_part(model, whole, whole.range.start, start);
	if (!status)
		status = keep_part(model, whole, round_up(end, whole.page_size),
				   rm_range_end(&whole.range));
	rm_storage_release(whole.storage);
	return status;
}

/* It succeeds if nothing lies there. */
rm_status rm_gpu_unmap_span(struct rm_model *model, struct rm_space *space,
			    const struct rm_mapper *mapper, uint64_t start, uint64_t size)
{
	uint64_t end = start + size;
	rm_status status = end < start ? RM_INVALID_ARGUMENT : RM_OK;
	for (uint64_t at = start; !status && at < end;) {
		struct rm_gpu_mapping *mapping =
			(struct rm_gpu_mapping *)rm_ranges_overlap(&space->pages, at, end - at);
		if (!mapping)
			break;
		at = rm_range_end(&mapping->range);
		if (mapping->mapper == mapper)
			status = cut(model, mapping, start, MIN(end, at));
	}
	return status;
}

/* Before 550 there is no size, and the memory must be named too (rs_server.c). */
rm_status rm_unmap_dma(struct rm_call *call)
{
	rm_status status = find_mapper(call);
	if (status)
		return status;
	struct rm_mapper *mapper = call->object->mapper;
	uint64_t address = abi_get(call->escape, "dmaOffset");
	bool has_size = abi_has(call->escape, "size");
	if (has_size && abi_get(call->escape, "size"))
		return rm_gpu_unmap_span(call->model, mapper->space, mapper, address,
					 abi_get(call->escape, "size"));
	struct rm_gpu_mapping *mapping =
		(struct rm_gpu_mapping *)rm_ranges_find(&mapper->space->pages, address);
	if (!mapping || mapping->mapper != mapper || mapping->address != address ||
	    (!has_size && mapping->memory->handle != abi_get(call->escape, "hMemory")))
		return RM_NOT_FOUND;
	rm_gpu_mapping_remove(call->model, mapping);
	return RM_OK;
}
