// SPDX-License-Identifier: MIT
#include "lib/objects/context.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"
#include "lib/objects/channel.h"
#include "lib/objects/event.h"
#include "lib/objects/reservation.h"

void set_choice(struct abi_view params, const char *member, const char *field, const char *choice)
{
	abi_set(params, member,
		abi_get(params, member) |
			abi_bits_put(params.abi, field, abi_const(params.abi, choice)));
}

/* With the right layout, RM's own refusals have a status code and no errno. */
bool escape_was_blocked(const struct rm *rm, const struct rmt_error *err)
{
	return rm->tested && !rm->abi->is_partial && !err->code && err->status == RMT_ERR_FAILED;
}

enum rmt_status context_open(const struct gpu *gpu, const struct rm_start_watch *watch,
			     struct rmt_context **out, struct rmt_error *err)
{
	struct rmt_context *context = calloc(1, sizeof(*context));
	if (!context)
		return fail_no_memory(err);
	context->gpu = *gpu;
	context->handles_used = &context->own_handles_used;
	context->event_fd = -1;
	enum rmt_status status =
		rm_device_open(&context->device, gpu->gpu_id, gpu->minor, watch, err);
	if (status)
		free(context);
	else
		*out = context;
	return status;
}

bool context_holds_objects(const struct rmt_context *context)
{
	return context->memories.count || context->channels.count || context->reservations.count ||
	       context->subscriptions.count;
}

void context_clear(struct rmt_context *context)
{
	for (void *object = NULL; (object = index_any(&context->reservations));)
		reservation_dissolve(object);
	for (void *object = NULL; (object = index_any(&context->channels));)
		channel_destroy(object);
	for (void *object = NULL; (object = index_any(&context->memories));)
		memory_destroy(object);
	events_close(context);
}

void rmt_context_close(struct rmt_context *context)
{
	if (!context)
		return;
	context_clear(context);
	rm_unmap(&context->device.rm, &context->doorbell);
	rm_device_close(&context->device);
	free(context);
}

enum rmt_status rmt_heap_info(struct rmt_context *context, struct rmt_heap_info *info,
			      struct rmt_error *err)
{
	static const char *const indices[] = {
		"NV2080_CTRL_FB_INFO_INDEX_TOTAL_RAM_SIZE",
		"NV2080_CTRL_FB_INFO_INDEX_HEAP_SIZE",
		"NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE",
		"NV2080_CTRL_FB_INFO_INDEX_LARGEST_FREE_REGION_SIZE_KB",
		"NV2080_CTRL_FB_INFO_INDEX_BAR1_SIZE",
		"NV2080_CTRL_FB_INFO_INDEX_BAR1_AVAIL_SIZE",
	};
	uint32_t kib[COUNT(indices)];
	enum rmt_status status =
		rm_get_info(&context->device, &rm_memory_info, indices, COUNT(indices), kib, err);
	*info = (struct rmt_heap_info){ kib[0] * KIB, kib[1] * KIB, kib[2] * KIB,
					kib[3] * KIB, kib[4] * KIB, kib[5] * KIB };
	return status;
}

/* What a GPU does not have, it does not stand in the way. */
static enum rmt_status unless_unsupported(enum rmt_status status)
{
	return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
}

static enum rmt_status refuse_mig(const struct rm_device *device, struct rmt_error *err)
{
	bool enabled = false;
	enum rmt_status status = unless_unsupported(mig_is_enabled(device, &enabled, err));
	if (!enabled)
		return status;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "MIG is on, so memory and channels belong to its instances, which rmtool does "
		    "not enter; use a GPU without MIG");
}

static enum rmt_status refuse_confidential(const struct rm *rm, struct rmt_error *err)
{
	struct rm_allocation allocation;
	struct rm_control control;
	uint32_t handle = 0;
	rm_allocation_prepare(&allocation, rm, "NV_CONFIDENTIAL_COMPUTE");
	enum rmt_status status = rm_allocate(&allocation, rm->client, &handle, err);
	if (status)
		return unless_unsupported(status);
	struct abi_view params = rm_control_prepare(
		&control, rm, "NV_CONF_COMPUTE_CTRL_CMD_SYSTEM_GET_CAPABILITIES");
	status = rm_control_send(&control, handle, err);
	rm_free(rm, rm->client, handle, NULL);
	if (status)
		return unless_unsupported(status);
	/* In this mode the driver reports the feature itself as off (conf_compute_api.c). */
	bool protects_pcie =
		abi_has(params, "multiGpuMode") &&
		abi_get(params, "multiGpuMode") ==
			abi_const(rm->abi, "NV_CONF_COMPUTE_SYSTEM_MULTI_GPU_MODE_PROTECTED_PCIE");
	if (!protects_pcie && !abi_get(params, "ccFeature"))
		return RMT_OK;
	return fail(
		err, RMT_ERR_NOT_SUPPORTED,
		"confidential computing is on%s, which needs encrypted channels and keeps the CPU "
		"out of video memory; rmtool can only read such a GPU",
		protects_pcie ? " (protected PCIe)" : "");
}

static enum rmt_status learn_about_memory(struct rmt_context *context, struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	struct pci_function function;
	context->numa_node =
		pci_describe(context->gpu.address, &function) ? -1 : function.numa_node;
	context->clears_system_memory = module_parameter("InitializeSystemMemoryAllocations") == 1;

	struct rmt_heap_info heap;
	enum rmt_status status = rmt_heap_info(context, &heap, err);
	context->has_video_memory = heap.total_bytes != 0;
	if (status || !context->has_video_memory)
		return status;
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, &device->rm, "NV0080_CTRL_CMD_FB_GET_CAPS_V2");
	const struct abi_bitfield *bit =
		abi_bitfield(device->rm.abi, "NV0080_CTRL_FB_CAPS_VIDMEM_ALLOCS_ARE_CLEARED");
	status = rm_control_send(&control, device->device, err);
	context->clears_video_memory =
		!status && (abi_get_at(params, "capsTbl", bit->low / 8) & BIT(bit->low % 8));
	return unless_unsupported(status);
}

static enum rmt_status refuse_untested(const struct rm *rm, bool is_allowed, struct rmt_error *err)
{
	if ((rm->tested && !rm->abi->is_partial) || is_allowed)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "rmtool has no full table for driver %s, and RM would not notice a wrong "
		    "layout here; --untested-driver tries that of %s",
		    rm->version, rm->abi->tag);
}

enum rmt_status context_check_gpu(const struct rm_device *device, bool allows_untested_driver,
				  struct rmt_error *err)
{
	enum rmt_status status = refuse_untested(&device->rm, allows_untested_driver, err);
	if (!status)
		status = refuse_mig(device, err);
	return status ? status : refuse_confidential(&device->rm, err);
}

enum rmt_status context_prepare(struct rmt_context *context, struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	if (context->address_space)
		return refuse_untested(&device->rm, context->allows_untested_driver, err);
	enum rmt_status status = context_check_gpu(device, context->allows_untested_driver, err);
	if (!status)
		status = learn_about_memory(context, err);
	if (status)
		return status;
	/* With no flags RM keeps the page tables, and no UVM is needed. */
	struct rm_allocation allocation;
	rm_allocation_prepare(&allocation, &device->rm, "FERMI_VASPACE_A");
	return rm_allocate(&allocation, device->device, &context->address_space, err);
}
