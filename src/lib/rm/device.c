// SPDX-License-Identifier: MIT
#include "lib/rm/device.h"

#include <assert.h>
#include <unistd.h>

#include "lib/base/text.h"

struct value_text rm_node_path(uint32_t minor)
{
	return value_text_of("/dev/nvidia%u", minor);
}

/* RM gives a GPU its instance when it starts. */
static enum rmt_status find_instance(const struct rm *rm, uint32_t gpu_id, uint32_t *instance,
				     struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, rm, "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2");
	abi_set(params, "gpuId", gpu_id);
	enum rmt_status status = rm_control_send(&control, rm->client, err);
	*instance = abi_get(params, "deviceInstance");
	return status;
}

bool rm_is_running(const struct rm *rm, uint32_t gpu_id)
{
	uint32_t instance = 0;
	return find_instance(rm, gpu_id, &instance, NULL) == RMT_OK;
}

bool rm_gpu_is_running(uint32_t gpu_id)
{
	struct rm rm;
	if (rm_open(&rm, NULL))
		return false;
	bool is_running = rm_connect(&rm, NULL) == RMT_OK && rm_is_running(&rm, gpu_id);
	rm_close(&rm);
	return is_running;
}

static enum rmt_status start(struct rm_device *device, const struct rm_start_watch *watch,
			     struct rmt_error *err)
{
	bool starting = watch && !rm_is_running(&device->rm, device->gpu_id);
	if (starting)
		watch->notify(watch->context, true);
	enum rmt_status status =
		rm_open_node(device->node.text, "the GPU's node", &device->fd, err);
	if (starting)
		watch->notify(watch->context, false);
	return status;
}

static enum rmt_status attach(struct rm_device *device, struct rmt_error *err)
{
	const struct rm *rm = &device->rm;
	uint32_t instance = 0;
	enum rmt_status status = find_instance(rm, device->gpu_id, &instance, err);
	if (status)
		return status;

	struct rm_allocation allocation;
	struct abi_view params = rm_allocation_prepare(&allocation, rm, "NV01_DEVICE_0");
	abi_set(params, "deviceId", instance);
	abi_set(params, "hClientShare", rm->client);
	status = rm_allocate(&allocation, rm->client, &device->device, err);
	if (status)
		return status;
	rm_allocation_prepare(&allocation, rm, "NV20_SUBDEVICE_0");
	return rm_allocate(&allocation, device->device, &device->subdevice, err);
}

enum rmt_status rm_device_open(struct rm_device *device, uint32_t gpu_id, uint32_t minor,
			       const struct rm_start_watch *watch, struct rmt_error *err)
{
	*device = (struct rm_device){ .fd = -1, .gpu_id = gpu_id };
	device->node = rm_node_path(minor);
	enum rmt_status status = rm_open(&device->rm, err);
	if (!status)
		status = rm_connect(&device->rm, err);
	if (!status)
		status = start(device, watch, err);
	if (!status)
		status = attach(device, err);
	if (status)
		rm_device_close(device);
	return status;
}

void rm_device_close(struct rm_device *device)
{
	rm_close(&device->rm);
	if (device->fd >= 0)
		close(device->fd);
	device->fd = -1;
}

enum rmt_status rm_query(struct rm_control *control, const struct rm_device *device,
			 const char *name, struct rmt_error *err)
{
	rm_control_prepare(control, &device->rm, name);
	return rm_control_send(control, device->subdevice, err);
}

static const struct rm_info_control inline_memory_info = { "NV2080_CTRL_CMD_FB_GET_INFO_V2",
							   "fbInfoListSize", "fbInfoList" };
const struct rm_info_control rm_memory_info = { "NV2080_CTRL_CMD_FB_GET_INFO", "fbInfoListSize",
						"fbInfoList", "NV2080_CTRL_FB_INFO",
						&inline_memory_info };
const struct rm_info_control rm_gpu_info = { "NV2080_CTRL_CMD_GPU_GET_INFO_V2", "gpuInfoListSize",
					     "gpuInfoList" };
const struct rm_info_control rm_bus_info = { "NV2080_CTRL_CMD_BUS_GET_INFO_V2", "busInfoListSize",
					     "busInfoList" };

enum rmt_status rm_get_info_of(const struct rm *rm, uint32_t object,
			       const struct rm_info_control *form, const char *const *indices,
			       size_t count, uint32_t *words, struct rmt_error *err)
{
	assert(count <= RM_MAX_INFO_INDICES);
	const struct abi *abi = rm->abi;
	if (form->inline_form && rm_needs_inline_form(rm, form->control))
		form = form->inline_form;
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, rm, form->control);
	_Alignas(8) uint8_t list[RM_MAX_INFO_INDICES * 16] = { 0 };
	struct abi_view entries[RM_MAX_INFO_INDICES];
	abi_set(params, form->count, count);
	const struct abi_struct *type = form->entry ? abi_struct(abi, form->entry) : NULL;
	if (type)
		rm_control_point(&control, form->list, list, count * type->size);
	for (size_t i = 0; i < count; i++) {
		entries[i] = type ? abi_view(abi, type, list + i * type->size)
				  : abi_at(params, form->list, i);
		abi_set(entries[i], "index", abi_const(abi, indices[i]));
	}
	enum rmt_status status = rm_control_send(&control, object, err);
	for (size_t i = 0; i < count; i++)
		words[i] = abi_get(entries[i], "data");
	return status;
}

enum rmt_status rm_get_info(const struct rm_device *device, const struct rm_info_control *form,
			    const char *const *indices, size_t count, uint32_t *words,
			    struct rmt_error *err)
{
	return rm_get_info_of(&device->rm, device->subdevice, form, indices, count, words, err);
}
