// SPDX-License-Identifier: MIT
/* Mapping an object: RM_MAP_MEMORY prepares a file, which mmap then shows. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/rm/core/injection.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/open.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/device.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/objects/windows.h"
#include "sim/rm/page/page.h"

drv_status drv_enter_mapping(struct drv_call *call)
{
	if (drv_take_locks(call, ABI_API_LOCK_WRITE, ABI_GPU_LOCKS_DEVICE, call->gpu) ||
	    (call->gpu && call->gpu->state.hung))
		return drv_blocked;
	return drv_injected_error(call, call->gpu);
}

/* Finds the memory and checks the device that the call names with it (mapping_cpu.c). */
static drv_status find_memory(struct drv_call *call, struct abi_view request)
{
	struct drv_object *client = NULL;
	drv_status status =
		drv_client_of_call(call, (uint32_t)abi_get(request, "hClient"), &client);
	if (status)
		return status;
	call->object = drv_object_find(client, (uint32_t)abi_get(request, "hMemory"));
	const struct drv_object *device =
		drv_object_find(client, (uint32_t)abi_get(request, "hDevice"));
	if (!call->object || !device)
		return "NV_ERR_OBJECT_NOT_FOUND";
	bool belongs_to_client = !call->object->parent || call->object->parent == client;
	bool is_device = device->kind == &drv_device_kind || device->kind == &drv_subdevice_kind;
	if (belongs_to_client ? device != client : !is_device)
		return "NV_ERR_INVALID_OBJECT_PARENT";
	call->gpu = call->object->gpu;
	return drv_enter_mapping(call);
}

/* (mapping_cpu.c) */
static drv_status check_request(const struct drv_call *call, struct abi_view request)
{
	const struct abi *abi = call->abi;
	uint64_t flags = abi_get(request, "flags");
	if (abi_bits_get(abi, "NVOS33_FLAGS_PERSISTENT", flags) ||
	    abi_bits_get(abi, "NVOS33_FLAGS_MEM_SPACE", flags) ||
	    abi_bits_get(abi, "NVOS33_FLAGS_OS_DESCRIPTOR", flags) ||
	    abi_bits_get(abi, "NVOS33_FLAGS_ACCESS", flags) >
		    abi_const(abi, "NVOS33_FLAGS_ACCESS_WRITE_ONLY"))
		return "NV_ERR_INVALID_FLAGS";
	if (!call->object->kind->map)
		return DRV_NOT_SUPPORTED;

	uint64_t size = call->object->kind->mappable_bytes(call);
	uint64_t offset = abi_get(request, "offset"), length = abi_get(request, "length");
	if (offset >= size)
		return "NV_ERR_INVALID_BASE";
	if (length && abi_bits_get(abi, "NVOS33_FLAGS_SKIP_SIZE_CHECK", flags))
		return DRV_NO_PERMISSION;
	return !length || length > size - offset ? "NV_ERR_INVALID_LIMIT" : DRV_OK;
}

static void use_bar1(struct drv_model *model, struct sim_gpu *gpu, int64_t bytes)
{
	if (!bytes)
		return;
	gpu->state.bar1_bytes += bytes;
	drv_page_update_memory(model, gpu);
}

/* System memory maps through a control file, and the rest through the GPU's (nv-usermap.c). */
static drv_status find_file(const struct drv_call *call, struct drv_file **file)
{
	bool on_gpu = call->object->kind->maps_through_gpu_node;
	/* Only the process that made the client may map (osapi.c). */
	if (call->object->client->root.process != sim_caller_process(call->caller))
		return "NV_ERR_INVALID_CLIENT";
	*file = drv_caller_file(call, (int)abi_get(call->escape, "fd"),
				on_gpu ? SIM_NODE_GPU : SIM_NODE_CONTROL);
	if (!*file || (on_gpu && ((*file)->gpu != call->gpu || (*file)->progress != FILE_READY)))
		return DRV_INVALID_ARGUMENT;
	return (*file)->mappable_bytes ? "NV_ERR_STATE_IN_USE" : DRV_OK;
}

drv_status drv_map_memory(struct drv_call *call)
{
	struct abi_view request = abi_at(call->escape, "params", 0);
	struct drv_file *file = NULL;
	drv_status status = find_memory(call, request);
	if (!status)
		status = check_request(call, request);
	if (!status)
		status = find_file(call, &file);
	if (status)
		return status;

	struct drv_cpu_mapping *mapping = malloc(sizeof(*mapping));
	if (!mapping)
		return DRV_NO_MEMORY;
	*mapping = (struct drv_cpu_mapping){
		.file = file,
		.offset = abi_get(request, "offset"),
		.length = abi_get(request, "length"),
		.read_only = drv_field_is(call->abi, "NVOS33_FLAGS_ACCESS", "READ_ONLY",
					  abi_get(request, "flags")),
	};
	status = call->object->kind->map(call, mapping);
	if (status) {
		free(mapping);
		return status;
	}
	/* The caller only hands this address back, so any unique one will do. */
	mapping->address = file->open->id * DRV_HUGE_PAGE + mapping->offset % DRV_PAGE_SIZE;
	LIST_INSERT_HEAD(&call->object->mappings, mapping, among_mappings);
	file->mapping = mapping;
	call->model->cpu_mapping_count++;
	use_bar1(call->model, call->gpu, (int64_t)mapping->bar1_bytes);
	abi_set(request, "pLinearAddress", mapping->address);
	return DRV_OK;
}

/* The caller's mmap keeps system memory. It loses video memory along with its part of BAR1. */
static void unmap(struct drv_model *model, struct drv_object *object,
		  struct drv_cpu_mapping *mapping)
{
	if (mapping->file) {
		mapping->file->mapping = NULL;
		if (mapping->bar1_bytes && mapping->file->window)
			drv_window_close(mapping->file->window);
	}
	use_bar1(model, object->gpu, -(int64_t)mapping->bar1_bytes);
	LIST_REMOVE(mapping, among_mappings);
	model->cpu_mapping_count--;
	free(mapping);
}

void drv_unmap_all(struct drv_model *model, struct drv_object *object)
{
	for (struct drv_cpu_mapping *mapping = LIST_FIRST(&object->mappings), *next; mapping;
	     mapping = next) {
		next = LIST_NEXT(mapping, among_mappings);
		unmap(model, object, mapping);
	}
}

/* (rs_server.c) */
drv_status drv_unmap_memory(struct drv_call *call)
{
	drv_status status = find_memory(call, call->escape);
	if (status)
		return status;
	uint64_t address = abi_get(call->escape, "pLinearAddress");
	struct drv_cpu_mapping *mapping = LIST_FIRST(&call->object->mappings);
	while (mapping && mapping->address != address)
		mapping = LIST_NEXT(mapping, among_mappings);
	if (!mapping)
		return DRV_NOT_FOUND;
	unmap(call->model, call->object, mapping);
	return DRV_OK;
}

/* RM still counts the mapping, and its part of BAR1, until it is unmapped. */
void drv_file_stop_showing(struct drv_file *file)
{
	if (file->usermode.bytes) {
		LIST_REMOVE(file, usermode.among_doorbells);
		munmap(file->usermode.bytes, file->mappable_bytes);
	}
	if (file->mapping)
		file->mapping->file = NULL;
	if (file->window)
		drv_window_close(file->window);
	if (file->page_gpu)
		LIST_REMOVE(file, among_page_files);
	if (file->page_copy)
		munmap(file->page_copy, DRV_PAGE_SIZE);
}

/* (nv-mmap.c) */
int drv_mmap(struct drv_call *call, const struct sim_mmap *request)
{
	int result = drv_file_wait(call);
	if (result)
		return result;
	if (call->file->progress == FILE_FAILED)
		return -EIO;
	if (!call->file->mappable_bytes || request->offset)
		return -EINVAL;
	if (call->file->gpu) {
		uint64_t length = round_up(request->length, (uint64_t)getpagesize());
		return length == call->file->mappable_bytes ? 0 : -ENXIO;
	}
	return request->length > call->file->mappable_bytes ? -ERANGE : 0;
}
