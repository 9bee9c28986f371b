// SPDX-License-Identifier: MIT
#include "lib/rm/persistence.h"

static uint64_t code_of(const struct rm_device *device, bool on)
{
	return abi_const(device->rm.abi, on ? "NV0080_CTRL_GPU_SW_STATE_PERSISTENCE_ENABLED"
					    : "NV0080_CTRL_GPU_SW_STATE_PERSISTENCE_DISABLED");
}

enum rmt_status rm_read_persistence(const struct rm_device *device, bool *is_on,
				    struct rmt_error *err)
{
	struct rm_control control;
	rm_control_prepare(&control, &device->rm, "NV0080_CTRL_CMD_GPU_QUERY_SW_STATE_PERSISTENCE");
	enum rmt_status status = rm_control_send(&control, device->device, err);
	*is_on = !status && abi_get(control.params, "swStatePersistence") == code_of(device, true);
	return status;
}

enum rmt_status rm_set_persistence(const struct rm_device *device, bool on, struct rmt_error *err)
{
	bool is_on = false;
	enum rmt_status status = rm_read_persistence(device, &is_on, err);
	if (status || is_on == on)
		return status;
	struct rm_control control;
	rm_control_prepare(&control, &device->rm,
			   "NV0080_CTRL_CMD_GPU_MODIFY_SW_STATE_PERSISTENCE");
	abi_set(control.params, "newState", code_of(device, on));
	if (rm_control_send(&control, device->device, err) ||
	    rm_read_persistence(device, &is_on, err))
		return err->status;
	return is_on == on ? RMT_OK : fail(err, RMT_ERR_FAILED, "the driver ignores the request");
}
