// SPDX-License-Identifier: MIT
/* Memory in the GPU's address space. Each mapping reserves addresses of its own. */
#include <inttypes.h>

#include "lib/objects/channel.h"
#include "lib/objects/memory.h"

/* RM refuses all of these alike, so we check first, to say what is wrong. */
#define FIRST_ADDRESS MIB
#define FIRMWARE_START (4 * GIB)
#define FIRMWARE_END (4 * GIB + 512 * MIB)
#define ADDRESS_LIMIT BIT(49)

static enum rmt_status check_address(const struct rmt_memory *memory, uint64_t address,
				     uint64_t size, struct rmt_error *err)
{
	if (address % SMALL_PAGE)
		return fail(err, RMT_ERR_ARGUMENT, "0x%" PRIx64 " is not a multiple of 4 KiB",
			    address);
	if (address < FIRST_ADDRESS || address >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - address)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a mapping at 0x%" PRIx64 " would leave the address space, 0x%" PRIx64
			    " to 0x%" PRIx64,
			    address, FIRST_ADDRESS, ADDRESS_LIMIT - 1);
	if (address < FIRMWARE_END && address + size > FIRMWARE_START)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a mapping at 0x%" PRIx64
			    " would touch the firmware's range, 0x%" PRIx64 " to 0x%" PRIx64,
			    address, FIRMWARE_START, FIRMWARE_END - 1);
	const struct rmt_memory *other =
		index_find(&memory->context->mappings, address, address + size - 1);
	if (!other)
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED,
		    "a mapping at 0x%" PRIx64 " would overlap %s 0x%x, at 0x%" PRIx64
		    " to 0x%" PRIx64,
		    address, other->is_for_a_channel ? "a channel's buffer" : "memory",
		    other->handle, other->by_address.first, other->by_address.last);
}

static enum rmt_status reserve(struct rmt_memory *memory, uint64_t *address, struct rmt_error *err)
{
	const struct rm_device *device = &memory->context->device;
	const struct abi *abi = device->rm.abi;
	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm, "NV50_MEMORY_VIRTUAL");
	abi_set(params, "owner", device->rm.client);
	/* Unless ours is forced, RM aligns to a compression page, which may have 2 MiB. */
	abi_set(params, "flags",
		abi_const(abi, "NVOS32_ALLOC_FLAGS_VIRTUAL") |
			abi_const(abi, "NVOS32_ALLOC_FLAGS_ALIGNMENT_FORCE") |
			(*address ? abi_const(abi, "NVOS32_ALLOC_FLAGS_FIXED_ADDRESS_ALLOCATE")
				  : 0));
	abi_set(params, "alignment", memory->mapped_page_size);
	abi_set(params, "hVASpace", memory->context->address_space);
	abi_set(params, "size", memory->mapped_size);
	abi_set(params, "offset", *address);
	set_choice(params, "attr", "NVOS32_ATTR_PAGE_SIZE",
		   memory->mapped_page_size == HUGE_PAGE ? "NVOS32_ATTR_PAGE_SIZE_HUGE"
							 : "NVOS32_ATTR_PAGE_SIZE_4KB");
	enum rmt_status status =
		rm_allocate(&allocation, device->device, &memory->virtual_handle, err);
	if (status && *address && err && err->code)
		return fail_with_code(err, status, err->code,
				      "cannot map at 0x%" PRIx64
				      ", which RM may be using itself: %s",
				      *address, err->message);
	if (!status && !*address)
		*address = abi_get(params, "offset");
	return status;
}

static struct abi_view prepare_escape(struct rm_escape *escape, const struct rmt_memory *memory,
				      const char *name)
{
	const struct rm_device *device = &memory->context->device;
	struct abi_view params = rm_escape_prepare(escape, &device->rm, name);
	abi_set(params, "hClient", device->rm.client);
	abi_set(params, "hDevice", device->device);
	abi_set(params, "hDma", memory->virtual_handle);
	abi_set(params, "hMemory", memory->handle);
	return params;
}

static enum rmt_status fill_page_tables(struct rmt_memory *memory, struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view params = prepare_escape(&escape, memory, "NV_ESC_RM_MAP_MEMORY_DMA");
	abi_set(params, "length", memory->mapped_size);
	set_choice(params, "flags", "NVOS46_FLAGS_PAGE_SIZE",
		   memory->mapped_page_size == HUGE_PAGE ? "NVOS46_FLAGS_PAGE_SIZE_HUGE"
							 : "NVOS46_FLAGS_PAGE_SIZE_4KB");
	if (memory->type == RMT_MEMORY_SYSTEM)
		set_choice(params, "flags", "NVOS46_FLAGS_CACHE_SNOOP",
			   "NVOS46_FLAGS_CACHE_SNOOP_ENABLE");
	if (memory->is_read_only)
		set_choice(params, "flags", "NVOS46_FLAGS_ACCESS", "NVOS46_FLAGS_ACCESS_READ_ONLY");
	const struct rm *rm = &memory->context->device.rm;
	struct rmt_error cause;
	enum rmt_status status = rm_escape_send(&escape, rm->fd, "", &cause);
	memory->gpu_address = status ? 0 : abi_get(params, "dmaOffset");
	if (status && escape_was_blocked(rm, &cause))
		return fail(
			err, RMT_ERR_NO_PERMISSION,
			"this sandbox forbids mapping memory for the GPU, which channels need too; "
			"under gVisor, allow and ask for the graphics driver capability");
	if (status && err)
		*err = cause;
	return status;
}

enum rmt_status rmt_memory_map(struct rmt_memory *memory, uint64_t *address, struct rmt_error *err)
{
	if (memory->virtual_handle)
		return fail(err, RMT_ERR_FAILED, "0x%x is already mapped, at 0x%" PRIx64,
			    memory->handle, memory->gpu_address);
	memory->may_have_data = true;
	uint64_t place = *address;
	uint64_t size = round_up(memory->size, SMALL_PAGE);
	memory->mapped_size = size;
	memory->mapped_page_size =
		(place | size) % memory->page_size == 0 ? memory->page_size : SMALL_PAGE;
	enum rmt_status status = place ? check_address(memory, place, size, err) : RMT_OK;
	if (!status)
		status = reserve(memory, &place, err);
	if (!status)
		status = fill_page_tables(memory, err);
	if (!status && memory->gpu_address != place)
		status = fail(err, RMT_ERR_FAILED,
			      "RM mapped it at 0x%" PRIx64 ", not at 0x%" PRIx64,
			      memory->gpu_address, place);
	if (!status && !index_add(&memory->context->mappings, &memory->by_address, place,
				  place + size - 1, memory))
		status = fail_no_memory(err);
	if (status)
		mapping_remove(memory, NULL);
	else
		*address = place;
	return status;
}

enum rmt_status mapping_remove(struct rmt_memory *memory, struct rmt_error *err)
{
	const struct rm_device *device = &memory->context->device;
	if (!memory->virtual_handle)
		return RMT_OK;
	if (memory->gpu_address) {
		/* With no size, since with one a wrong address would also report success. */
		struct rm_escape escape;
		abi_set(prepare_escape(&escape, memory, "NV_ESC_RM_UNMAP_MEMORY_DMA"), "dmaOffset",
			memory->gpu_address);
		rm_escape_send(&escape, device->rm.fd, "", NULL);
	}
	/* This alone would also take the mapping along. */
	enum rmt_status status = rm_free(&device->rm, device->device, memory->virtual_handle, err);
	index_remove(&memory->context->mappings, &memory->by_address);
	memory->virtual_handle = 0;
	memory->gpu_address = 0;
	return status;
}

enum rmt_status rmt_memory_unmap(struct rmt_memory *memory, struct rmt_error *err)
{
	if (!memory->virtual_handle)
		return fail(err, RMT_ERR_FAILED, "0x%x is not mapped", memory->handle);
	enum rmt_status status = channels_check_idle(memory, NULL, err);
	return status ? status : mapping_remove(memory, err);
}

/* Ask only about mapped addresses: a miss trips an assertion in the driver. */
static enum rmt_status ask_tables(const struct rmt_memory *memory, struct rm_control *control,
				  const char *name, struct abi_view *block, struct rmt_error *err)
{
	const struct rm_device *device = &memory->context->device;
	struct abi_view params = rm_control_prepare(control, &device->rm, name);
	abi_set(params, "gpuAddr", memory->gpu_address);
	abi_set(params, "hVASpace", memory->context->address_space);
	enum rmt_status status = rm_control_send(control, device->device, err);
	*block = abi_at(params, "pteBlocks", 0);
	for (size_t i = 0; !status && i < abi_count(params, "pteBlocks"); i++)
		if (abi_get(abi_at(params, "pteBlocks", i), "pageSize") == memory->mapped_page_size)
			*block = abi_at(params, "pteBlocks", i);
	return status;
}

enum rmt_status mapping_read_entry(const struct rmt_memory *memory, struct page_entry *entry,
				   struct rmt_error *err)
{
	static const char *const apertures[] = { "video", "peer", "system", "system_noncoherent" };
	struct rm_control control;
	struct abi_view block;
	enum rmt_status status =
		ask_tables(memory, &control, "NV0080_CTRL_CMD_DMA_GET_PTE_INFO", &block, err);
	const struct abi *abi = block.abi;
	uint64_t flags = abi_get(block, "pteFlags");
	uint64_t aperture =
		abi_bits_get(abi, "NV0080_CTRL_DMA_PTE_INFO_PARAMS_FLAGS_APERTURE", flags);
	*entry = (struct page_entry){
		.is_valid = abi_bits_get(abi, "NV0080_CTRL_DMA_PTE_INFO_PARAMS_FLAGS_VALID", flags),
		.is_read_only =
			abi_bits_get(abi, "NV0080_CTRL_DMA_PTE_INFO_PARAMS_FLAGS_READ_ONLY", flags),
		.aperture = aperture < COUNT(apertures) ? apertures[aperture] : "unknown",
		.page_size = abi_get(block, "pageSize"),
		.kind = abi_get(block, "kind"),
	};
	return status;
}

enum rmt_status mapping_find_table(const struct rmt_memory *memory, uint64_t *address,
				   struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view block;
	enum rmt_status status =
		ask_tables(memory, &control, "NV0080_CTRL_CMD_DMA_GET_PDE_INFO", &block, err);
	*address = abi_get(block, "ptePhysAddr");
	return status;
}
