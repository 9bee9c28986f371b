// SPDX-License-Identifier: MIT
#include "lib/objects/memory.h"

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/host/memory_room.h"
#include "lib/objects/channel.h"

/* RM wants an owner that is neither 0 nor all ones: "rmtl". */
#define OWNER 0x726d746c

static const char *const type_names[] = { "video", "system" };

static enum rmt_status refuse_size(enum rmt_memory_type type, uint64_t size, uint64_t available,
				   struct rmt_error *err)
{
	return fail(err, RMT_ERR_FAILED, "cannot allocate %s: only %s of %s memory is free",
		    size_text(size).text, size_text(available).text, type_names[type]);
}

/* The driver would try anyway, and bring the host to its knees. */
static enum rmt_status check_system_room(uint64_t size, struct rmt_error *err)
{
	uint64_t available = size >= 16 * MIB ? host_memory_room() : UINT64_MAX;
	return size > available ? refuse_size(RMT_MEMORY_SYSTEM, size, available, err) : RMT_OK;
}

static void explain_lack_of_room(struct rmt_memory *memory, struct rmt_error *err)
{
	const struct rm *rm = &memory->context->device.rm;
	struct rmt_heap_info heap;
	if (memory->type != RMT_MEMORY_VIDEO || !err->code ||
	    rmt_heap_info(memory->context, &heap, NULL) || heap.free_bytes >= memory->size)
		return;
	uint32_t code = err->code;
	refuse_size(memory->type, memory->size, heap.free_bytes, err);
	text_append(err->message, sizeof(err->message), " (%s)", rm_status_name(rm->abi, code));
	err->code = code;
}

/* Before 550 RM takes no node, but its pages follow the calling thread's policy. */
static enum rmt_status allocate_on_node(struct rm_allocation *allocation, struct rmt_memory *memory,
					struct rmt_error *err)
{
	uint32_t parent = memory->context->device.device;
	unsigned long before[16];
	unsigned long nodes[COUNT(before)] = { 0 };
	const size_t bits = sizeof(nodes) * 8;
	size_t node = memory->numa_node;
	int policy = 0;
	if (abi_has(allocation->params, "numaNode")) {
		set_choice(allocation->params, "attr2", "NVOS32_ATTR2_FIXED_NUMA_NODE_ID",
			   "NVOS32_ATTR2_FIXED_NUMA_NODE_ID_YES");
		abi_set(allocation->params, "numaNode", node);
		return rm_allocate(allocation, parent, &memory->handle, err);
	}
	nodes[node % bits / 64] = BIT(node % 64);
	bool is_bound = node < bits &&
			syscall(SYS_get_mempolicy, &policy, before, bits, 0, 0) == 0 &&
			syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, bits) == 0;
	enum rmt_status status = rm_allocate(allocation, parent, &memory->handle, err);
	if (is_bound)
		syscall(SYS_set_mempolicy, policy, before, bits);
	else
		memory->numa_node = -1;
	return status;
}

static enum rmt_status ask_for(struct rmt_memory *memory, struct rmt_error *err)
{
	const struct rm_device *device = &memory->context->device;
	bool is_video = memory->type == RMT_MEMORY_VIDEO;
	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm,
				      is_video ? "NV01_MEMORY_LOCAL_USER" : "NV01_MEMORY_SYSTEM");
	memory->page_size = is_video && memory->size >= HUGE_PAGE ? HUGE_PAGE : SMALL_PAGE;
	abi_set(params, "owner", OWNER);
	abi_set(params, "size", round_up(memory->size, memory->page_size));
	set_choice(params, "attr", "NVOS32_ATTR_PAGE_SIZE",
		   memory->page_size == HUGE_PAGE ? "NVOS32_ATTR_PAGE_SIZE_HUGE"
						  : "NVOS32_ATTR_PAGE_SIZE_4KB");
	set_choice(params, "attr", "NVOS32_ATTR_LOCATION",
		   is_video ? "NVOS32_ATTR_LOCATION_VIDMEM" : "NVOS32_ATTR_LOCATION_PCI");
	set_choice(params, "attr", "NVOS32_ATTR_PHYSICALITY",
		   is_video ? "NVOS32_ATTR_PHYSICALITY_ALLOW_NONCONTIGUOUS"
			    : "NVOS32_ATTR_PHYSICALITY_NONCONTIGUOUS");
	if (!is_video) {
		set_choice(params, "attr", "NVOS32_ATTR_COHERENCY", "NVOS32_ATTR_COHERENCY_CACHED");
		/* The GPU's cache would not see what the CPU writes. */
		set_choice(params, "attr2", "NVOS32_ATTR2_GPU_CACHEABLE",
			   "NVOS32_ATTR2_GPU_CACHEABLE_NO");
	}
	enum rmt_status status = memory->numa_node >= 0 ? allocate_on_node(&allocation, memory, err)
							: rm_allocate(&allocation, device->device,
								      &memory->handle, err);
	memory->allocated_size = abi_get(params, "size");
	return status;
}

static enum rmt_status allocate(struct rmt_memory *memory, struct rmt_error *err)
{
	struct rmt_error cause;
	enum rmt_status status = ask_for(memory, &cause);
	/* The driver tries no other node if the one asked for is full, or has no memory at all. */
	if (status && memory->numa_node >= 0 &&
	    rm_refused_with(&memory->context->device.rm, &cause, "NV_ERR_NO_MEMORY")) {
		memory->numa_node = -1;
		status = ask_for(memory, &cause);
	}
	if (status && err) {
		*err = cause;
		explain_lack_of_room(memory, err);
	}
	return status;
}

static enum rmt_status check_request(struct rmt_context *context, enum rmt_memory_type type,
				     uint64_t size, struct rmt_error *err)
{
	if ((unsigned)type > RMT_MEMORY_SYSTEM || !size || size > BIT(48))
		return fail(err, RMT_ERR_ARGUMENT,
			    "memory is video or system, and has from 1 byte to 256 TiB");
	enum rmt_status status = context_prepare(context, err);
	if (status)
		return status;
	if (type == RMT_MEMORY_VIDEO && !context->has_video_memory)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "this GPU has no video memory of its own; allocate system memory");
	if (*context->handles_used >= LAST_HANDLE - FIRST_HANDLE)
		return fail(err, RMT_ERR_FAILED, "every handle has been used once");
	return type == RMT_MEMORY_SYSTEM ? check_system_room(size, err) : RMT_OK;
}

enum rmt_status memory_create(struct rmt_context *context, enum rmt_memory_type type, uint64_t size,
			      bool is_for_a_channel, struct rmt_memory **out, struct rmt_error *err)
{
	enum rmt_status status = check_request(context, type, size, err);
	if (status)
		return status;
	struct rmt_memory *memory = malloc(sizeof(*memory));
	if (!memory)
		return fail_no_memory(err);
	*memory = (struct rmt_memory){
		.context = context,
		.handle = is_for_a_channel
				  ? 0
				  : FIRST_HANDLE + atomic_fetch_add(context->handles_used, 1),
		.type = type,
		.size = size,
		.numa_node = type == RMT_MEMORY_SYSTEM ? context->numa_node : -1,
		.is_for_a_channel = is_for_a_channel,
	};
	status = allocate(memory, err);
	if (status) {
		free(memory);
		return status;
	}
	context->bytes_held[type] += memory->allocated_size;
	/* An administrator can turn the driver's clearing off. */
	if (!(type == RMT_MEMORY_VIDEO ? context->clears_video_memory
				       : context->clears_system_memory))
		status = memory_erase(memory, err);
	if (status)
		memory_destroy(memory);
	else
		*out = memory;
	return status;
}

enum rmt_status rmt_memory_alloc(struct rmt_context *context, enum rmt_memory_type type,
				 uint64_t size, struct rmt_memory **out, struct rmt_error *err)
{
	struct rmt_memory *memory = NULL;
	enum rmt_status status = memory_create(context, type, size, false, &memory, err);
	if (status)
		return status;
	if (!index_add(&context->memories, &memory->by_handle, memory->handle, memory->handle,
		       memory)) {
		memory_destroy(memory);
		return fail_no_memory(err);
	}
	*out = memory;
	return RMT_OK;
}

void memory_destroy(struct rmt_memory *memory)
{
	if (!memory)
		return;
	struct rmt_context *context = memory->context;
	const struct rm_device *device = &context->device;
	mapping_remove(memory, NULL);
	index_remove(&context->memories, &memory->by_handle);
	rm_unmap(&device->rm, &memory->window);
	rm_free(&device->rm, device->device, memory->handle, NULL);
	context->bytes_held[memory->type] -= memory->allocated_size;
	free(memory);
}

enum rmt_status memory_check_unused(const struct rmt_memory *memory,
				    const struct rmt_reservation *except, struct rmt_error *err)
{
	if (memory->is_pinned)
		return fail(err, RMT_ERR_BUSY, "0x%x is pinned; unpin it first", memory->handle);
	return memory->virtual_handle ? channels_check_idle(memory, except, err) : RMT_OK;
}

enum rmt_status rmt_memory_free(struct rmt_memory *memory, struct rmt_error *err)
{
	if (memory->reservation)
		return fail(err, RMT_ERR_BUSY,
			    "0x%x belongs to a reservation; release that instead", memory->handle);
	enum rmt_status status = memory_check_unused(memory, NULL, err);
	if (!status)
		memory_destroy(memory);
	return status;
}

enum rmt_status memory_is_resident(const struct rmt_memory *memory, bool *resident,
				   struct rmt_error *err)
{
	static const struct rm_info_control form = { "NV0041_CTRL_CMD_GET_SURFACE_INFO",
						     "surfaceInfoListSize", "surfaceInfoList",
						     "NV0041_CTRL_SURFACE_INFO" };
	const struct rm *rm = &memory->context->device.rm;
	const char *index = "NV0041_CTRL_SURFACE_INFO_INDEX_ADDR_SPACE_TYPE";
	const char *place = memory->type == RMT_MEMORY_VIDEO
				    ? "NV0000_CTRL_CMD_CLIENT_GET_ADDR_SPACE_TYPE_VIDMEM"
				    : "NV0000_CTRL_CMD_CLIENT_GET_ADDR_SPACE_TYPE_SYSMEM";
	uint32_t word = 0;
	enum rmt_status status = rm_get_info_of(rm, memory->handle, &form, &index, 1, &word, err);
	*resident = !status && word == abi_const(rm->abi, place);
	return status;
}

enum rmt_status rmt_memory_pin(struct rmt_memory *memory, bool pinned, struct rmt_error *err)
{
	bool resident = true;
	enum rmt_status status = pinned ? memory_is_resident(memory, &resident, err) : RMT_OK;
	if (!status && !resident)
		return fail(err, RMT_ERR_FAILED, "RM says that 0x%x is not in %s memory",
			    memory->handle, type_names[memory->type]);
	if (!status)
		memory->is_pinned = pinned;
	return status;
}

void rmt_memory_describe(const struct rmt_memory *memory, struct rmt_memory_info *info)
{
	*info = (struct rmt_memory_info){
		.handle = memory->handle,
		.type = memory->type,
		.size = memory->size,
		.allocated_size = memory->allocated_size,
		.page_size = memory->page_size,
		.gpu_address = memory->gpu_address,
		.numa_node = memory->numa_node,
		.pinned = memory->is_pinned,
	};
}
