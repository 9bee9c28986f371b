// SPDX-License-Identifier: MIT
/*
 * As much of UVM as it takes to own an address space's page tables and map RM's memory into them
 * (uvm.c, uvm_va_space.c, uvm_map_external.c, uvm_user_channel.c). There is no managed memory.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/host/power.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/channel.h"
#include "sim/rm/objects/mapping_gpu.h"
#include "sim/rm/objects/memory.h"
#include "sim/rm/objects/space.h"
#include "sim/rm/stop.h"
#include "sim/rm/uvm.h"

#define INVALID_ADDRESS "NV_ERR_INVALID_ADDRESS"
#define INVALID_DEVICE "NV_ERR_INVALID_DEVICE"
#define OUT_OF_RANGE "NV_ERR_OUT_OF_RANGE"

struct drv_uvm {
	struct drv_ranges ranges; /* external ones, each a struct drv_range and no more */
	uint64_t flags;
	bool has_gpu[SIM_MAX_GPUS];
	struct drv_space *spaces[SIM_MAX_GPUS];
};

static drv_status initialize(struct drv_call *call)
{
	uint64_t flags = abi_get(call->params, "flags");
	if (call->file->uvm)
		return flags == call->file->uvm->flags ? DRV_OK : DRV_INVALID_ARGUMENT;
	if (flags & ~abi_const(call->abi, "UVM_INIT_FLAGS_MASK"))
		return DRV_INVALID_ARGUMENT;
	struct drv_uvm *uvm = calloc(1, sizeof(*uvm));
	if (!uvm)
		return DRV_NO_MEMORY;
	uvm->flags = flags;
	call->file->uvm = uvm;
	return DRV_OK;
}

/* This is what the driver says on kernels where it need not hold the process's memory map. */
static drv_status initialize_mm(struct drv_call *call)
{
	const struct drv_file *file =
		drv_caller_file(call, (int)abi_get(call->params, "uvmFd"), SIM_NODE_UVM);
	return file && file->uvm ? "NV_WARN_NOTHING_TO_DO" : DRV_INVALID_ARGUMENT;
}

static struct sim_gpu *gpu_named(const struct drv_call *call, struct abi_view view,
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
static drv_status register_gpu(struct drv_call *call)
{
	struct sim_gpu *gpu = gpu_named(call, call->params, "gpu_uuid");
	if (!gpu || !gpu->state.started)
		return "NV_ERR_GPU_UUID_NOT_FOUND";
	if (call->file->uvm->has_gpu[gpu->index])
		return INVALID_DEVICE;
	/* UVM makes a client and a device of its own (nv_gpu_ops.c). */
	drv_status status = drv_take_locks(call, ABI_API_LOCK_WRITE, ABI_GPU_LOCKS_ALL, gpu);
	if (!status)
		status = drv_enter_gpu(call, gpu);
	if (status)
		return status;
	sim_gpu_opened(call->model->machine, gpu);
	call->file->uvm->has_gpu[gpu->index] = true;
	abi_set(call->params, "numaEnabled", false);
	return DRV_OK;
}

/* The control file shows that the client is the caller's. */
static struct drv_object *object_named(const struct drv_call *call, const char *member)
{
	struct drv_object *client =
		drv_client_find(call->model, (uint32_t)abi_get(call->params, "hClient"));
	const struct drv_file *file =
		drv_caller_file(call, (int)abi_get(call->params, "rmCtrlFd"), SIM_NODE_CONTROL);
	if (!client || client->root.file != file)
		return NULL;
	return drv_object_find(client, (uint32_t)abi_get(call->params, member));
}

static drv_status register_space(struct drv_call *call)
{
	struct drv_uvm *uvm = call->file->uvm;
	const struct sim_gpu *gpu = gpu_named(call, call->params, "gpuUuid");
	const struct drv_object *object = object_named(call, "hVaSpace");
	if (!gpu || !uvm->has_gpu[gpu->index] || uvm->spaces[gpu->index])
		return INVALID_DEVICE;
	if (!object)
		return DRV_NOT_FOUND;
	if (object->kind != &drv_space_kind)
		return "NV_ERR_INVALID_OBJECT";
	if (object->gpu != gpu)
		return "NV_ERR_OTHER_DEVICE_FOUND";
	if (object->space->has_directory)
		return "NV_ERR_INVALID_FLAGS";
	object->space->has_directory = true;
	uvm->spaces[gpu->index] = drv_space_hold(object->space);
	return DRV_OK;
}

static bool read_range(const struct drv_call *call, struct drv_range *range)
{
	*range = (struct drv_range){ abi_get(call->params, "base"),
				     abi_get(call->params, "length") };
	return range->start && range->size && (range->start | range->size) % DRV_PAGE_SIZE == 0 &&
	       (range->start | range->size) < DRV_BEYOND_ALL;
}

/* A graphics channel's context buffers go into the range. A copy channel has none. */
static drv_status check_context_range(const struct drv_call *call,
				      const struct drv_channel *channel)
{
	struct drv_range range;
	if (!channel->graphics_objects)
		return DRV_OK;
	if (!read_range(call, &range))
		return INVALID_ADDRESS;
	return drv_range_end(&range) > BIT(channel->gpu->chip.architecture >= SIM_HOPPER ? 57 : 40)
		       ? OUT_OF_RANGE
		       : DRV_OK;
}

static drv_status register_channel(struct drv_call *call)
{
	const struct sim_gpu *gpu = gpu_named(call, call->params, "gpuUuid");
	const struct drv_object *object = object_named(call, "hChannel");
	if (!gpu || !call->file->uvm->spaces[gpu->index])
		return INVALID_DEVICE;
	if (!object || object->kind != &drv_channel_kind || object->channel->has_context ||
	    object->channel->space != call->file->uvm->spaces[gpu->index])
		return "NV_ERR_INVALID_CHANNEL";
	drv_status status = check_context_range(call, object->channel);
	object->channel->has_context = !status;
	return status;
}

static drv_status create_range(struct drv_call *call)
{
	struct drv_range asked;
	if (!read_range(call, &asked))
		return INVALID_ADDRESS;
	if (drv_ranges_overlap(&call->file->uvm->ranges, asked.start, asked.size))
		return "NV_ERR_UVM_ADDRESS_IN_USE";
	struct drv_range *range = malloc(sizeof(*range));
	if (!range)
		return DRV_NO_MEMORY;
	*range = asked;
	drv_ranges_insert(&call->file->uvm->ranges, range);
	return DRV_OK;
}

/* The new mapping takes the place of any that were there. */
static drv_status map_on_gpu(struct drv_call *call, struct abi_view attributes,
			     struct drv_gpu_mapping draft)
{
	const struct sim_gpu *gpu = gpu_named(call, attributes, "gpuUuid");
	if (abi_get(attributes, "gpuMappingType") >=
		    abi_const(call->abi, "UvmGpuMappingTypeCount") ||
	    abi_get(attributes, "gpuCachingType") >= abi_const(call->abi, "UvmGpuCachingTypeCount"))
		return DRV_INVALID_ARGUMENT;
	draft.space = gpu ? call->file->uvm->spaces[gpu->index] : NULL;
	if (!draft.space)
		return INVALID_DEVICE;
	if (drv_range_end(&draft.range) > BIT(sim_address_bits(&gpu->chip)))
		return OUT_OF_RANGE;
	if (draft.storage->place == DRV_VIDEO && draft.storage->gpu != gpu)
		return DRV_NOT_SUPPORTED;
	draft.read_only = draft.storage->device_read_only ||
			  abi_get(attributes, "gpuMappingType") ==
				  abi_const(call->abi, "UvmGpuMappingTypeReadOnly");
	drv_status status = drv_gpu_unmap_span(call->model, draft.space, NULL, draft.range.start,
					       draft.range.size);
	return status ? status : drv_gpu_mapping_add(call->model, &draft);
}

static drv_status map_allocation(struct drv_call *call)
{
	struct drv_gpu_mapping draft = { .offset = abi_get(call->params, "offset"),
					 .page_size = DRV_PAGE_SIZE,
					 .snoops = true };
	size_t count = abi_get(call->params, "gpuAttributesCount");
	if (!read_range(call, &draft.range))
		return INVALID_ADDRESS;
	if (!count || count > abi_count(call->params, "perGpuAttributes"))
		return DRV_INVALID_ARGUMENT;
	const struct drv_range *range =
		drv_ranges_find(&call->file->uvm->ranges, draft.range.start);
	if (!range || drv_range_end(range) < drv_range_end(&draft.range))
		return INVALID_ADDRESS;
	struct drv_object *memory = object_named(call, "hMemory");
	draft.storage = memory ? drv_storage_of(memory->client, memory->handle) : NULL;
	if (!draft.storage)
		return DRV_NOT_FOUND;
	if (draft.offset % DRV_PAGE_SIZE)
		return INVALID_ADDRESS;
	if (draft.offset > draft.storage->size ||
	    draft.range.size > draft.storage->size - draft.offset)
		return "NV_ERR_INVALID_OFFSET";
	draft.address = draft.range.start;
	drv_status status = DRV_OK;
	for (size_t i = 0; !status && i < count; i++)
		status = map_on_gpu(call, abi_at(call->params, "perGpuAttributes", i), draft);
	return status;
}

static void remove_range(struct drv_model *model, struct drv_uvm *uvm, struct drv_range *range)
{
	for (size_t i = 0; i < COUNT(uvm->spaces); i++)
		if (uvm->spaces[i])
			drv_gpu_unmap_span(model, uvm->spaces[i], NULL, range->start, range->size);
	drv_ranges_remove(&uvm->ranges, range);
	free(range);
}

/* From 590 there is no length. */
static drv_status free_range(struct drv_call *call)
{
	uint64_t base = abi_get(call->params, "base");
	struct drv_range *range = drv_ranges_find(&call->file->uvm->ranges, base);
	if (!range || range->start != base ||
	    (abi_has(call->params, "length") && abi_get(call->params, "length") != range->size))
		return INVALID_ADDRESS;
	remove_range(call->model, call->file->uvm, range);
	return DRV_OK;
}

static const struct uvm_command {
	const char *name;
	drv_status (*answer)(struct drv_call *call);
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

static int run(struct drv_call *call, const struct uvm_command *command, uint64_t argument)
{
	size_t size = call->params.type->size;
	if (!sim_caller_read(call->caller, argument, call->params.bytes, size))
		return -EFAULT;
	drv_status status = call->file->uvm || command->comes_first ? command->answer(call)
								    : "NV_ERR_ILLEGAL_ACTION";
	if (status == drv_blocked)
		return drv_hold(call);
	abi_set(call->params, "rmStatus", drv_status_code(call->abi, status));
	return sim_caller_write(call->caller, argument, call->params.bytes, size) ? 0 : -EFAULT;
}

/* A request is a bare number, and tells nothing of its size. */
int drv_uvm_ioctl(struct drv_call *call, uint32_t request, uint64_t argument)
{
	const struct uvm_command *command = commands, *end = commands + COUNT(commands);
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

void drv_uvm_close(struct drv_model *model, struct drv_file *file)
{
	struct drv_uvm *uvm = file->uvm;
	if (!uvm)
		return;
	while (uvm->ranges.root)
		remove_range(model, uvm, uvm->ranges.root);
	for (uint32_t i = 0; i < model->machine->gpu_count; i++) {
		if (uvm->spaces[i])
			uvm->spaces[i]->has_directory = false;
		drv_space_release(uvm->spaces[i]);
		if (uvm->has_gpu[i])
			drv_gpu_close(model, &model->machine->gpus[i]);
	}
	free(uvm);
}
