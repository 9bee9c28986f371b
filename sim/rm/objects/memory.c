// SPDX-License-Identifier: MIT
/* The classes of physical memory (standard_mem.c, video_mem.c, system_mem.c, os_desc_mem.c). */
#include <unistd.h>

#include "sim/machine/condition.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/page_tables.h"
#include "sim/rm/objects/windows.h"

#define ATTR "NVOS32_ATTR_"
#define ATTR2 "NVOS32_ATTR2_"

struct drv_storage *drv_storage_of(struct drv_object *client, uint64_t handle)
{
	const struct drv_object *object = drv_object_find(client, (uint32_t)handle);
	bool is_memory =
		object && (object->kind == &drv_video_kind || object->kind == &drv_system_kind ||
			   object->kind == &drv_caller_memory_kind);
	return is_memory ? object->storage : NULL;
}

bool drv_has_alloc_flag(const struct drv_call *call, const char *flag)
{
	return abi_get(call->params, "flags") & drv_const(call->abi, "NVOS32_ALLOC_FLAGS_", flag);
}

static bool has_attr(const struct drv_call *call, const char *field, const char *choice)
{
	return drv_field_is(call->abi, field, choice, abi_get(call->params, "attr"));
}

static bool has_attr2(const struct drv_call *call, const char *field, const char *choice)
{
	return drv_field_is(call->abi, field, choice, abi_get(call->params, "attr2"));
}

static void report(const struct drv_call *call, const char *member, const char *field,
		   const char *choice)
{
	uint64_t others = abi_get(call->params, member) & ~abi_bits_put(call->abi, field, ~0ULL);
	abi_set(call->params, member, others | drv_choice(call->abi, field, choice));
}

/* (standard_mem.c, mem_utils.c) */
drv_status drv_check_memory_params(const struct drv_call *call)
{
	struct abi_view params = call->params;
	uint64_t owner = abi_get(params, "owner");
	if (abi_get(params, "internalflags") || !abi_get(params, "size"))
		return DRV_INVALID_ARGUMENT;
	if (!owner || owner == UINT32_MAX ||
	    (owner >= abi_const(call->abi, "HEAP_OWNER_RM_SCRATCH_BEGIN") &&
	     owner <= abi_const(call->abi, "HEAP_OWNER_RM_SCRATCH_END")))
		return "NV_ERR_INVALID_OWNER";
	if (has_attr2(call, ATTR2 "PAGE_OFFLINING", "OFF"))
		return DRV_NO_PERMISSION;
	if (!drv_has_alloc_flag(call, "USE_BEGIN_END") &&
	    (abi_get(params, "rangeLo") || abi_get(params, "rangeHi")))
		return DRV_INVALID_ARGUMENT;
	if (abi_get(params, "type") >= abi_const(call->abi, "NVOS32_NUM_MEM_TYPES"))
		return DRV_INVALID_ARGUMENT;
	return abi_get(params, "size") < DRV_BEYOND_ALL ? DRV_OK : DRV_NO_MEMORY;
}

/* (mem_mgr.c) */
drv_status drv_asked_page_size(const struct drv_call *call, uint64_t *page_size)
{
	if (has_attr(call, ATTR "PAGE_SIZE", "DEFAULT"))
		*page_size = 0;
	else if (has_attr(call, ATTR "PAGE_SIZE", "4KB"))
		*page_size = DRV_PAGE_SIZE;
	else if (has_attr(call, ATTR "PAGE_SIZE", "BIG"))
		*page_size = DRV_BIG_PAGE;
	else if (has_attr2(call, ATTR2 "PAGE_SIZE_HUGE", "DEFAULT") ||
		 has_attr2(call, ATTR2 "PAGE_SIZE_HUGE", "2MB"))
		*page_size = DRV_HUGE_PAGE;
	else if (has_attr2(call, ATTR2 "PAGE_SIZE_HUGE", "512MB") &&
		 call->gpu->chip.architecture >= SIM_AMPERE)
		*page_size = DRV_GIANT_PAGE;
	else
		return DRV_INVALID_STATE;
	return DRV_OK;
}

/* One that does not suit the page size is dropped, unless it is forced (mem_mgr_gm107.c). */
drv_status drv_asked_alignment(const struct drv_call *call, uint64_t page_size, uint64_t *alignment)
{
	bool forced = drv_has_alloc_flag(call, "ALIGNMENT_FORCE");
	uint64_t asked = abi_get(call->params, "alignment");
	*alignment = page_size;
	if (!asked || (!forced && !drv_has_alloc_flag(call, "ALIGNMENT_HINT")))
		return DRV_OK;
	if (asked >= DRV_BEYOND_ALL || MAX(asked, page_size) % MIN(asked, page_size))
		return forced ? DRV_INVALID_ARGUMENT : DRV_OK;
	*alignment = MAX(asked, page_size);
	return DRV_OK;
}

void drv_report_extent(const struct drv_call *call, uint64_t start, uint64_t size,
		       uint64_t alignment)
{
	struct abi_view params = call->params;
	abi_set(params, "offset", start);
	abi_set(params, "size", size);
	abi_set(params, "limit", size - 1);
	abi_set(params, "alignment", alignment);
	abi_set(params, "address", 0);
	abi_set(params, "format", abi_const(call->abi, "NV_MMU_PTE_KIND_GENERIC_MEMORY"));
	abi_set(params, "flags",
		abi_get(params, "flags") |
			abi_const(call->abi, "NVOS32_ALLOC_FLAGS_MAP_NOT_REQUIRED"));
}

static void report_storage(const struct drv_call *call, struct drv_storage *storage,
			   uint64_t alignment)
{
	bool video = storage->place == DRV_VIDEO;
	const char *page = storage->page_size == DRV_BIG_PAGE ? "BIG" : "HUGE";
	report(call, "attr", ATTR "PAGE_SIZE", storage->page_size == DRV_PAGE_SIZE ? "4KB" : page);
	if (storage->page_size == DRV_HUGE_PAGE)
		report(call, "attr2", ATTR2 "PAGE_SIZE_HUGE", "2MB");
	report(call, "attr", ATTR "LOCATION", video ? "VIDMEM" : "PCI");
	report(call, "attr", ATTR "PHYSICALITY",
	       storage->contiguous ? "CONTIGUOUS" : "NONCONTIGUOUS");
	report(call, "attr2", ATTR2 "GPU_CACHEABLE", storage->gpu_cached ? "YES" : "NO");
	drv_report_extent(call, video ? storage->physical.start : 0, storage->size, alignment);
	storage->attributes = abi_get(call->params, "attr");
}

/* Fills in what video and system memory have in common. */
static drv_status draft_storage(const struct drv_call *call, uint64_t default_page_size,
				struct drv_storage *draft, uint64_t *alignment)
{
	drv_status status = drv_asked_page_size(call, &draft->page_size);
	if (status)
		return status;
	if (!draft->page_size)
		draft->page_size = default_page_size;
	draft->model = call->model;
	draft->gpu = call->gpu;
	draft->size = round_up(abi_get(call->params, "size"), draft->page_size);
	draft->asked_alignment = abi_get(call->params, "alignment");
	draft->user_read_only = has_attr2(call, ATTR2 "PROTECTION_USER", "READ_ONLY");
	draft->device_read_only = has_attr2(call, ATTR2 "PROTECTION_DEVICE", "READ_ONLY");
	return drv_asked_alignment(call, draft->page_size, alignment);
}

static drv_status check_video(const struct drv_call *call)
{
	if (!has_attr(call, ATTR "LOCATION", "VIDMEM") || drv_has_alloc_flag(call, "VIRTUAL"))
		return DRV_INVALID_ARGUMENT;
	/* Under MIG, only an instance has a heap. */
	if (sim_mig_in_use(call->gpu))
		return DRV_INVALID_STATE;
	const char *impossible =
		call->model->machine->faults.confidential ? "UNPROTECTED" : "PROTECTED";
	if (has_attr2(call, ATTR2 "MEMORY_PROTECTION", impossible))
		return DRV_INVALID_ARGUMENT;
	bool placed = drv_has_alloc_flag(call, "FIXED_ADDRESS_ALLOCATE") ||
		      drv_has_alloc_flag(call, "USE_BEGIN_END");
	return placed ? DRV_NOT_SUPPORTED : DRV_OK;
}

/* The heap deals in big pages. Unless told to scatter, it tries one piece first (video_mem.c). */
static drv_status construct_video(struct drv_call *call)
{
	struct drv_storage draft = { .place = DRV_VIDEO, .gpu_cached = true };
	struct drv_storage **storage = &call->object->storage;
	uint64_t alignment = 0;
	bool large = abi_get(call->params, "size") >= DRV_HUGE_PAGE;
	drv_status status = drv_check_memory_params(call);
	if (!status)
		status = check_video(call);
	if (!status)
		status = draft_storage(call, large ? DRV_HUGE_PAGE : DRV_BIG_PAGE, &draft,
				       &alignment);
	if (status)
		return status;

	struct drv_placement where = {
		.low = (uint64_t)MAX(
			sim_or(call->gpu->memory.used, 0) + call->gpu->state.process_bytes, 0),
		.high = (uint64_t)sim_or(call->gpu->memory.total, 0),
		.size = round_up(draft.size, DRV_BIG_PAGE),
		.alignment = MAX(alignment, DRV_BIG_PAGE),
	};
	draft.protected = call->model->machine->faults.confidential;
	draft.contiguous = !has_attr(call, ATTR "PHYSICALITY", "NONCONTIGUOUS");
	status = drv_storage_create(&draft, where, storage);
	if (status && !*storage && draft.contiguous &&
	    !has_attr(call, ATTR "PHYSICALITY", "CONTIGUOUS")) {
		draft.contiguous = false;
		status = drv_storage_create(&draft, where, storage);
	}
	if (!status)
		report_storage(call, *storage, alignment);
	return status;
}

static drv_status check_system(const struct drv_call *call)
{
	if (has_attr(call, ATTR "LOCATION", "VIDMEM") || drv_has_alloc_flag(call, "VIRTUAL_ONLY") ||
	    drv_has_alloc_flag(call, "FIXED_ADDRESS_ALLOCATE") ||
	    has_attr2(call, ATTR2 "32BIT_POINTER", "ENABLE") || abi_get(call->params, "hVASpace"))
		return DRV_INVALID_ARGUMENT;
	if (!abi_has(call->params, "numaNode") ||
	    !has_attr2(call, ATTR2 "FIXED_NUMA_NODE_ID", "YES"))
		return DRV_OK;
	/* Only the GPU's own node may be named. */
	int32_t node = (int32_t)abi_get(call->params, "numaNode"), own = call->gpu->numa_node;
	return own < 0 || node == own ? DRV_OK : DRV_INVALID_ARGUMENT;
}

static drv_status construct_system(struct drv_call *call)
{
	struct drv_storage draft = { .place = DRV_SYSTEM };
	uint64_t alignment = 0;
	drv_status status = drv_check_memory_params(call);
	if (!status)
		status = check_system(call);
	if (!status)
		status = draft_storage(call, DRV_PAGE_SIZE, &draft, &alignment);
	if (status)
		return status;
	draft.contiguous = has_attr(call, ATTR "PHYSICALITY", "CONTIGUOUS");
	draft.gpu_cached = has_attr2(call, ATTR2 "GPU_CACHEABLE", "YES");
	/* The kernel's page allocator has no larger block (nv-vm.c). */
	if (draft.contiguous && draft.size > 4 * MIB)
		return DRV_NO_MEMORY;
	status = drv_storage_create(&draft, (struct drv_placement){ 0 }, &call->object->storage);
	if (!status)
		report_storage(call, call->object->storage, alignment);
	return status;
}

/* (escape.c, osmemdesc.c) */
static drv_status check_caller_flags(const struct abi *abi, uint64_t flags)
{
	bool cached = drv_field_is(abi, "NVOS02_FLAGS_COHERENCY", "CACHED", flags) ||
		      drv_field_is(abi, "NVOS02_FLAGS_COHERENCY", "WRITE_BACK", flags);
	bool valid = cached && drv_field_is(abi, "NVOS02_FLAGS_LOCATION", "PCI", flags) &&
		     drv_field_is(abi, "NVOS02_FLAGS_MAPPING", "NO_MAP", flags) &&
		     !drv_field_is(abi, "NVOS02_FLAGS_PHYSICALITY", "CONTIGUOUS", flags);
	return valid ? DRV_OK : "NV_ERR_INVALID_FLAGS";
}

static bool caller_has_pages(const struct drv_call *call, uint64_t address, uint64_t size)
{
	uint8_t byte = 0;
	for (uint64_t offset = 0; offset < size; offset += (uint64_t)getpagesize())
		if (!sim_caller_read(call->caller, address + offset, &byte, 1))
			return false;
	return true;
}

/* A process can name its pages only through RM_ALLOC_MEMORY, which locks them (escape.c). */
static drv_status construct_caller_memory(struct drv_call *call)
{
	if (!abi_has(call->escape, "params"))
		return DRV_NOT_SUPPORTED;
	const struct abi *abi = call->abi;
	uint64_t flags = abi_get(call->escape, "params.flags"), host_page = (uint64_t)getpagesize();
	uint64_t address = abi_get(call->escape, "params.pMemory");
	uint64_t limit = abi_get(call->escape, "params.limit");
	drv_status status = check_caller_flags(abi, flags);
	if (status)
		return status;
	if (address % host_page)
		return DRV_NOT_SUPPORTED;
	if (limit == UINT64_MAX)
		return "NV_ERR_INVALID_LIMIT";
	if (limit >= DRV_BEYOND_ALL || !caller_has_pages(call, address, limit + 1))
		return "NV_ERR_INVALID_ADDRESS";
	if (!limit)
		return "NV_ERR_INVALID_PARAM_STRUCT";
	struct drv_storage draft = {
		.model = call->model,
		.gpu = call->gpu,
		.place = DRV_CALLER,
		.size = round_up(limit + 1, host_page),
		.page_size = DRV_PAGE_SIZE,
		.attributes = drv_choice(abi, ATTR "COHERENCY", "WRITE_BACK"),
		.gpu_cached = abi_bits_get(abi, "NVOS02_FLAGS_GPU_CACHEABLE", flags),
		.device_read_only = abi_bits_get(abi, "NVOS02_FLAGS_ALLOC_DEVICE_READ_ONLY", flags),
		.process = sim_caller_process(call->caller),
		.home = address,
	};
	return drv_storage_create(&draft, (struct drv_placement){ 0 }, &call->object->storage);
}

/* Memory that is freed is unmapped (rs_client.c). */
static void destruct(struct drv_model *model, struct drv_object *object)
{
	for (struct drv_gpu_mapping *mapping = LIST_FIRST(&object->gpu_mappings), *next; mapping;
	     mapping = next) {
		next = LIST_NEXT(mapping, of_memory);
		drv_gpu_mapping_remove(model, mapping);
	}
	drv_storage_release(object->storage);
}

static uint64_t mappable_bytes(const struct drv_call *call)
{
	return call->object->storage->size;
}

/* (mapping_cpu.c) */
static drv_status map_system(struct drv_call *call, struct drv_cpu_mapping *mapping)
{
	struct drv_storage *storage = call->object->storage;
	if (storage->user_read_only && !mapping->read_only)
		return DRV_INVALID_ARGUMENT;
	return drv_window_open(storage, mapping->file, mapping->offset, mapping->length);
}

/* BAR1 is mapped in big pages (kern_bus_gm107.c). */
static drv_status map_video(struct drv_call *call, struct drv_cpu_mapping *mapping)
{
	uint64_t bytes = round_up(mapping->offset + mapping->length, DRV_BIG_PAGE) -
			 round_down(mapping->offset, DRV_BIG_PAGE);
	if (call->object->storage->protected)
		return DRV_NOT_SUPPORTED;
	if ((int64_t)bytes > sim_or(sim_gpu_bar1(call->gpu).free,
				    (int64_t)(256 * MIB) - call->gpu->state.bar1_bytes))
		return DRV_NO_MEMORY;
	mapping->bar1_bytes = bytes;
	return map_system(call, mapping);
}

const struct drv_kind drv_video_kind = {
	.name = "VideoMemory",
	.alias = "Memory",
	.construct = construct_video,
	.destruct = destruct,
	.mappable_bytes = mappable_bytes,
	.map = map_video,
	.maps_through_gpu_node = true,
};

const struct drv_kind drv_system_kind = {
	.name = "SystemMemory",
	.alias = "Memory",
	.construct = construct_system,
	.destruct = destruct,
	.mappable_bytes = mappable_bytes,
	.map = map_system,
};

const struct drv_kind drv_caller_memory_kind = {
	.name = "OsDescMemory",
	.alias = "Memory",
	.construct = construct_caller_memory,
	.destruct = destruct,
};
