// SPDX-License-Identifier: MIT
/*
 * As much of UVM as it takes to own an address space's page tables and map RM's memory into them
 * (uvm.c, uvm_va_space.c, uvm_map_external.c, uvm_user_channel.c). There is no managed memory.
 */
#include "sim/rm/uvm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sim/rm/objects/channel.h"

#define INVALID_ADDRESS "NV_ERR_INVALID_ADDRESS"
#define INVALID_DEVICE "NV_ERR_INVALID_DEVICE"
#define OUT_OF_RANGE "NV_ERR_OUT_OF_RANGE"

struct rm_uvm {
	struct rm_ranges ranges; /* external ones, each a struct rm_range and no more */
	uint64_t flags;
	bool has_gpu[SIM_MAX_GPUS];
	struct rm_space *spaces[SIM_MAX_GPUS];
};

static rm_status initialize(struct rm_call *call)
{
	uint64_t flags = abi_get(call->params, "flags");
	if (call->file->uvm)
		return flags == call->file->uvm->flags ? RM_OK : RM_INVALID_ARGUMENT;
	if (flags & ~abi_const(call->abi, "UVM_INIT_FLAGS_MASK"))
		return RM_INVALID_ARGUMENT;
	struct rm_uvm *uvm = calloc(1, sizeof(*uvm));
	if (!uvm)
		return RM_NO_MEMORY;
	uvm->flags = flags;
	call->file->uvm = uvm;
	return RM_OK;
}

/* This is what the driver says on kernels where it need not hold the process's memory map. */
static rm_status initialize_mm(struct rm_call *call)
{
	const struct rm_file *file =
		rm_caller_file(call, (int)abi_get(call->params, "uvmFd"), SIM_NODE_UVM);
	return file && file->uvm ? "NV_WARN_NOTHING_TO_DO" : RM_INVALID_ARGUMENT;
}

static struct sim_gpu *gpu_named(const struct rm_call *call, struct abi_view view,
				 const char *member)
{
	struct sim_machine *machine = call->model->machine;
	size_t size = 0;
	const uint8_t *uuid = abi_bytes(view, member, &size);
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (!memcmp(machine->gpus[i].uuid_bytes, uuid, sizeof(machine->gpus[i].uuid_bytes)))
			return &machine->gpus[i];
	return NULL;
}

/* UVM then keeps the GPU running, as an open node does. */
static rm_status register_gpu(struct rm_call *call)
{
	struct sim_gpu *gpu = gpu_named(call, call->params, "gpu_uuid");
	if (!gpu || !gpu->state.started)
		return "NV_ERR_GPU_UUID_NOT_FOUND";
	if (call->file->uvm->has_gpu[gpu->index])
		return INVALID_DEVICE;
	/* UVM makes a client and a device of its own (nv_gpu_ops.c). */
	rm_status status = rm_take_locks(call, ABI_API_LOCK_WRITE, ABI_GPU_LOCKS_ALL, gpu);
	if (!status)
		status = rm_enter_gpu(call, gpu);
	if (status)
		return status;
	sim_gpu_opened(call->model->machine, gpu);
	call->file->uvm->has_gpu[gpu->index] = true;
	abi_set(call->params, "numaEnabled", false);
	return RM_OK;
}

/* The control file shows that the client is the caller's. */
static struct rm_object *object_named(const struct rm_call *call, const char *member)
{
	struct rm_object *client =
		rm_client_find(call->model, (uint32_t)abi_get(call->params, "hClient"));
	const struct rm_file *file =
		rm_caller_file(call, (int)abi_get(call->params, "rmCtrlFd"), SIM_NODE_CONTROL);
	if (!client || client->root.file != file)
		return NULL;
	return rm_object_find(client, (uint32_t)abi_get(call->params, member));
}

static rm_status register_space(struct rm_call *call)
{
	struct rm_uvm *uvm = call->file->uvm;
	const struct sim_gpu *gpu = gpu_named(call, call->params, "gpuUuid");
	const struct rm_object *object = object_named(call, "hVaSpace");
	if (!gpu || !uvm->has_gpu[gpu->index] || uvm->spaces[gpu->index])
		return INVALID_DEVICE;
	if (!object)
		return RM_NOT_FOUND;
	if (object->kind != &rm_space_kind)
		return "NV_ERR_INVALID_OBJECT";
	if (object->gpu != gpu)
		return "NV_ERR_OTHER_DEVICE_FOUND";
	if (object->space->has_directory)
		return "NV_ERR_INVALID_FLAGS";
	object->space->has_directory = true;
	uvm->spaces[gpu->index] = rm_space_hold(object->space);
	return RM_OK;
}

static bool read_range(const struct rm_call *call, struct rm_range *range)
{
	*range =
		(struct rm_range){ abi_get(call->params, "base"), abi_get(call->params, "length") };
	return range->start && range->size && (range->start | range->size) % RM_PAGE_SIZE == 0 &&
	       (range->start | range->size) < RM_BEYOND_ALL;
}

/* A graphics channel's context buffers go into the range. A copy channel has none. */
static rm_status check_context_range(const struct rm_call *call, const struct rm_channel *channel)
{
	struct rm_range range;
	if (!channel->graphics_objects)
		return RM_OK;
	if (!read_range(call, &range))
		return INVALID_ADDRESS;
	return rm_range_end(&range) > BIT(channel->gpu->chip.architecture >= SIM_HOPPER ? 57 : 40)
		       ? OUT_OF_RANGE
		       : RM_OK;
}

static rm_status register_channel(struct rm_call *call)
{
	const struct sim_gpu *gpu = gpu_named(call, call->params, "gpuUuid");
	const struct rm_object *object = object_named(call, "hChannel");
	if (!gpu || !call->file->uvm->spaces[gpu->index])
		return INVALID_DEVICE;
	if (!object || object->kind != &rm_channel_kind || object->channel->has_context ||
	    object->channel->space != call->file->uvm->spaces[gpu->index])
		return "NV_ERR_INVALID_CHANNEL";
	rm_status status = check_context_range(call, object->channel);
	object->channel->has_context = !status;
	return status;
}

static rm_status create_range(struct rm_call *call)
{
	struct rm_range asked;
	if (!read_range(call, &asked))
		return INVALID_ADDRESS;
	if (rm_ranges_overlap(&call->file->uvm->ranges, asked.start, asked.size))
		return "NV_ERR_UVM_ADDRESS_IN_USE";
	struct rm_range *range = malloc(sizeof(*range));
	if (!range)
		return RM_NO_MEMORY;
	*range = asked;
	rm_ranges_insert(&call->file->uvm->ranges, range);
	return RM_OK;
}

/* The new mapping takes the place of any that were there. */
static rm_status map_on_gpu(struct rm_call *call, struct abi_view attributes,
			    struct rm_gpu_mapping draft)
{
	const struct sim_gpu *gpu = gpu_named(call, attributes, "gpuUuid");
	if (abi_get(attributes, "gpuMappingType") >=
		    abi_const(call->abi, "UvmGpuMappingTypeCount") ||
	    abi_get(attributes, "gpuCachingType") >= abi_const(call->abi, "UvmGpuCachingTypeCount"))
		return RM_INVALID_ARGUMENT;
	draft.space = gpu ? call->file->uvm->spaces[gpu->index] : NULL;
	if (!draft.space)
		return INVALID_DEVICE;
	if (rm_range_end(&draft.range) > BIT(sim_address_bits(&gpu->chip)))
		return OUT_OF_RANGE;
	if (draft.storage->place == RM_VIDEO && draft.storage->gpu != gpu)
		return RM_NOT_SUPPORTED;
	draft.read_only = draft.storage->device_read_only ||
			  abi_get(attributes, "gpuMappingType") ==
				  abi_const(call->abi, "UvmGpuMappingTypeReadOnly");
	rm_status status = rm_gpu_unmap_span(call->model, draft.space, NULL, draft.range.start,
					     draft.range.size);
	return status ? status : rm_gpu_mapping_add(call->model, &draft);
}

static rm_status map_allocation(struct rm_call *call)
{
	struct rm_gpu_mapping draft = { .offset = abi_get(call->params, "offset"),
					.page_size = RM_PAGE_SIZE,
					.snoops = true };
	size_t count = abi_get(call->params, "gpuAttributesCount");
	if (!read_range(call, &draft.range))
		return INVALID_ADDRESS;
	if (!count || count > abi_count(call->params, "perGpuAttributes"))
		return RM_INVALID_ARGUMENT;
	const struct rm_range *range = rm_ranges_find(&call->file->uvm->ranges, draft.range.start);
	if (!range || rm_range_end(range) < rm_range_end(&draft.range))
		return INVALID_ADDRESS;
	struct rm_object *memory = object_named(call, "hMemory");
	draft.storage = memory ? rm_storage_of(memory->client, memory->handle) : NULL;
	if (!draft.storage)
		return RM_NOT_FOUND;
	if (draft.offset % RM_PAGE_SIZE)
		return INVALID_ADDRESS;
	if (draft.offset > draft.storage->size ||
	    draft.range.size > draft.storage->size - draft.offset)
		return "NV_ERR_INVALID_OFFSET";
	draft.address = draft.range.start;
	rm_status status = RM_OK;
	for (size_t i = 0; !status && i < count; i++)
		status = map_on_gpu(call, abi_at(call->params, "perGpuAttributes", i), draft);
	return status;
}

static void remove_range(struct rm_model *model, struct rm_uvm *uvm, struct rm_range *range)
{
	for (size_t i = 0; i < COUNT(uvm->spaces); i++)
		if (uvm->spaces[i])
			rm_gpu_unmap_span(model, uvm->spaces[i], NULL, range->start, range->size);
	rm_ranges_remove(&uvm->ranges, range);
	free(range);
}

/* From 590 there is no length. */
static rm_status free_range(struct rm_call *call)
{
	uint64_t base = abi_get(call->params, "base");
	struct rm_range *range = rm_ranges_find(&call->file->uvm->ranges, base);
	if (!range || range->start != base ||
	    (abi_has(call->params, "length") && abi_get(call->params, "length") != range->size))
		return INVALID_ADDRESS;
	remove_range(call->model, call->file->uvm, range);
	return RM_OK;
}

static const struct command {
	const char *name;
	rm_status (*answer)(struct rm_call *call);
	bool comes_first; /* it needs no UVM_INITIALIZE before it */
} commands[] = {
	{ "UVM_INITIALIZE", initialize, true },
	{ "UVM_MM_INITIALIZE", initialize_mm, true },
	{ "UVM_REGISTER_GPU", register_gpu },
	{ "UVM_REGISTER_GPU_VASPACE", register_space },
	{ "UVM_REGISTER_CHANNEL", register_channel },
	{ "UVM_CREATE_EXTERNAL_RANGE", create_range },
	{ "UVM_MAP_EXTERNAL_ALLOCATION", map_allocation },
	{ "UVM_FREE", free_range },
};

static int run(struct rm_call *call, const struct command *command, uint64_t argument)
{
	size_t size = call->params.type->size;
	if (!sim_caller_read(call->caller, argument, call->params.bytes, size))
		return -EFAULT;
	rm_status status = call->file->uvm || command->comes_first ? command->answer(call)
								   : "NV_ERR_ILLEGAL_ACTION";
	if (status == rm_blocked)
		return rm_hold(call);
	abi_set(call->params, "rmStatus", rm_status_code(call->abi, status));
	return sim_caller_write(call->caller, argument, call->params.bytes, size) ? 0 : -EFAULT;
}

/* A request is a bare number, and tells nothing of its size. */
int rm_uvm_ioctl(struct rm_call *call, uint32_t request, uint64_t argument)
{
	const struct command *command = commands, *end = commands + COUNT(commands);
	while (command < end && abi_const(call->abi, command->name) != request)
		command++;
	if (command == end)
		return -EINVAL;
	char name[64];
	text_format(name, sizeof(name), "%s_PARAMS", command->name);
	const struct abi_struct *type = abi_struct(call->abi, name);
	void *params = malloc(type->size);
	if (!params)
		return -ENOMEM;
	call->params = abi_view(call->abi, type, params);
	int result = run(call, command, argument);
	call->params.bytes = NULL;
	free(params);
	return result;
}

void rm_uvm_close(struct rm_model *model, struct rm_file *file)
{
	struct rm_uvm *uvm = file->uvm;
	if (!uvm)
		return;
	while (uvm->ranges.root)
		remove_range(model, uvm, uvm->ranges.root);
	for (uint32_t i = 0; i < model->machine->gpu_count; i++) {
		if (uvm->spaces[i])
			uvm->spaces[i]->has_directory = false;
		rm_space_release(uvm->spaces[i]);
		if (uvm->has_gpu[i])
			rm_gpu_close(model, &model->machine->gpus[i]);
	}
	free(uvm);
}
