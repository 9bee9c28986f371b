// SPDX-License-Identifier: MIT
/* The checks that every control passes before its handler runs (control.c, rs_resource.c). */
#include <stdlib.h>

#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/controls/vgpu_guest.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/confidential.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/objects/mig.h"
#include "sim/rm/page/page.h"

static const struct drv_control_handler *const tables[] = {
	drv_settings_controls, drv_bus_info_controls,	drv_bus_controls,
	drv_gpu_controls,      drv_memory_controls,	drv_sensor_controls,
	drv_nvlink_controls,   drv_client_controls,	drv_engine_controls,
	drv_mig_controls,      drv_page_controls,	drv_process_controls,
	drv_register_controls, drv_surface_controls,	drv_table_controls,
	drv_channel_controls,  drv_event_controls,	drv_confidential_controls,
	drv_firmware_controls, drv_profiler_controls,	drv_ecc_controls,
	drv_board_controls,    drv_accounting_controls,
};

bool drv_routes_create(struct drv_model *model)
{
	size_t count = 0;
	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct drv_control_handler *handler = tables[i]; handler->name;
		     handler++)
			count++;
	model->routes = calloc(count + 1, sizeof(*model->routes));
	if (!model->routes)
		return false;
	for (size_t i = 0; i < COUNT(tables); i++) {
		for (const struct drv_control_handler *handler = tables[i]; handler->name;
		     handler++) {
			const struct abi_control *control = abi_control(model->abi, handler->name);
			if (control)
				model->routes[model->route_count++] =
					(struct drv_route){ control, handler };
		}
	}
	return true;
}

static struct drv_route route_of(const struct drv_model *model, uint32_t id)
{
	for (size_t i = 0; i < model->route_count; i++)
		if (model->routes[i].control->id == id)
			return model->routes[i];
	return (struct drv_route){ .control = abi_control_by_id(model->abi, id) };
}

static bool has_bits(const struct abi *abi, uint32_t id, const char *mask_name)
{
	uint64_t mask = abi_const(abi, mask_name);
	return (id & mask) == mask;
}

static drv_status check_access(const struct drv_call *call, const struct abi_control *control,
			       uint32_t id)
{
	/* These go to the firmware, whether or not the kernel knows them
	 * (rmapi_gss_legacy_control.c). */
	if (has_bits(call->abi, id, "RM_GSS_LEGACY_MASK_PRIVILEGED") && !call->caller->admin)
		return DRV_NO_PERMISSION;
	if (!control)
		return DRV_NOT_SUPPORTED;
	/* A control that is converted to its newer form names no objects of its own. */
	const char *kinds = abi_text(call->abi, control->on);
	bool fits = kinds[0] ? drv_object_is_among(call->object, kinds)
			     : abi_bits_get(call->abi, "NVXXXX_CTRL_CMD_CLASS", id) ==
				       call->object->class->id;
	if (!fits)
		return DRV_NOT_SUPPORTED;
	enum abi_priv privilege = call->caller->admin ? ABI_PRIV_ADMIN : ABI_PRIV_USER;
	/* The one right that controls need comes with CAP_SYS_NICE (client_resource.c). */
	if (control->priv > privilege || (control->rights && !call->caller->admin))
		return DRV_NO_PERMISSION;
	return control->test_only ? "NV_ERR_TEST_ONLY_CODE_NOT_ENABLED" : DRV_OK;
}

/* A control that the kernel does not know may be for the object's firmware. */
static drv_status take_locks(struct drv_call *call, const struct abi_control *control)
{
	return drv_take_locks(call, control ? control->api_lock : ABI_API_LOCK_READ,
			      control ? control->gpu_locks : ABI_GPU_LOCKS_DEVICE,
			      call->object->gpu);
}

/* A refusal leaves the caller's parameters as they were. */
static drv_status run_handler(struct drv_call *call, struct drv_route route, uint64_t address)
{
	size_t size = route.control->size;
	void *params = malloc(MAX(size, 1));
	if (!params)
		return DRV_NO_MEMORY;
	call->params = abi_view(call->abi, abi_struct_at(call->abi, route.control->params), params);
	drv_status status = drv_copy_in(call, address, params, size);
	if (!status)
		status = route.handler->answer(call);
	if (!status)
		status = drv_copy_out(call, address, params, size);
	call->params.bytes = NULL;
	free(params);
	return status;
}

drv_status drv_control(struct drv_call *call)
{
	const struct abi *abi = call->abi;
	uint32_t id = (uint32_t)abi_get(call->escape, "cmd");
	uint32_t client_handle = (uint32_t)abi_get(call->escape, "hClient");
	uint64_t address = abi_get(call->escape, "params"),
		 size = abi_get(call->escape, "paramsSize");
	bool for_firmware = has_bits(abi, id, "RM_GSS_LEGACY_MASK");
	if (!for_firmware && !abi_bits_get(abi, "NVXXXX_CTRL_CMD_CATEGORY", id) &&
	    !abi_bits_get(abi, "NVXXXX_CTRL_CMD_INDEX", id))
		return DRV_OK; /* every class has a control that does nothing */
	if (!drv_client_find(call->model, client_handle))
		return "NV_ERR_INVALID_CLIENT";

	struct drv_route route = route_of(call->model, id);
	bool size_known =
		route.control && (route.handler || (!for_firmware && !route.control->shim));
	if (!address != !size || (size_known && size != route.control->size)) {
		call->model->wpr_number_misuses +=
			route.control &&
			route.control ==
				abi_control(abi, "NV2080_CTRL_CMD_FB_GET_UGPU_MEMORY_INFO");
		return DRV_INVALID_ARGUMENT;
	}
	struct drv_object *client = NULL;
	drv_status status = drv_client_of_call(call, client_handle, &client);
	if (status)
		return status;
	call->object = drv_object_find(client, (uint32_t)abi_get(call->escape, "hObject"));
	if (!call->object)
		return "NV_ERR_OBJECT_NOT_FOUND";

	status = take_locks(call, route.control);
	if (!status)
		status = check_access(call, route.control, id);
	if (!status)
		status = drv_enter_gpu(call, call->object->gpu);
	if (!status)
		status = drv_vgpu_check_control(call, route);
	if (status)
		return status;
	if (route.control && (route.control->gsp || for_firmware))
		drv_firmware_call(call->model, call->object->gpu, "GSP_RM_CONTROL", id, size);
	if (!route.control || !route.handler)
		return DRV_NOT_SUPPORTED;
	return run_handler(call, route, address);
}
