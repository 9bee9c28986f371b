// SPDX-License-Identifier: MIT
#include "lib/rm/drain.h"

/* Sets `new_state`, or reads the state if that is NULL. The flags stay 0, since they remove the
 * device. */
static enum rmt_status exchange(uint32_t gpu_id, const char *new_state, bool *is_drained,
				struct rmt_error *err)
{
	struct rm rm;
	struct rm_control control;
	if (rm_open(&rm, err))
		return err->status;
	enum rmt_status status = rm_connect(&rm, err);
	if (!status) {
		struct abi_view params =
			rm_control_prepare(&control, &rm,
					   new_state ? "NV0000_CTRL_CMD_GPU_MODIFY_DRAIN_STATE"
						     : "NV0000_CTRL_CMD_GPU_QUERY_DRAIN_STATE");
		abi_set(params, "gpuId", gpu_id);
		if (new_state)
			abi_set(params, "newState", abi_const(rm.abi, new_state));
		status = rm_control_send(&control, rm.client, err);
		if (!new_state)
			*is_drained = abi_get(params, "drainState") ==
				      abi_const(rm.abi, "NV0000_CTRL_GPU_DRAIN_STATE_ENABLED");
	}
	rm_close(&rm);
	return status;
}

enum rmt_status rm_read_drain(uint32_t gpu_id, bool *is_drained, struct rmt_error *err)
{
	return exchange(gpu_id, NULL, is_drained, err);
}

enum rmt_status rm_set_drain(uint32_t gpu_id, bool drains, struct rmt_error *err)
{
	struct rmt_error ignored;
	bool is_drained = false;
	enum rmt_status status = exchange(gpu_id,
					  drains ? "NV0000_CTRL_GPU_DRAIN_STATE_ENABLED"
						 : "NV0000_CTRL_GPU_DRAIN_STATE_DISABLED",
					  NULL, err);
	/* RM sets the state, and then tells the firmware, which a sick GPU fails. */
	if (status && !rm_read_drain(gpu_id, &is_drained, &ignored) && is_drained == drains)
		return RMT_OK;
	return status;
}
