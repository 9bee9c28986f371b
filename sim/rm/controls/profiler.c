// SPDX-License-Identifier: MIT
/* The controls of the profiler of the firmware's messages (rpc.c). */
#include "lib/base/clock.h"
#include "sim/rm/controls/handlers.h"

static drv_status switch_profiler(struct drv_call *call)
{
	struct drv_profiler *profiler = &call->model->profiler;
	uint64_t command = abi_get(call->params, "rpcProfileCmd");
	if (command == abi_const(call->abi, "NV0000_CTRL_PROFILE_RPC_CMD_DISABLE")) {
		/* The time since the last start is added even if it was off already. */
		profiler->on = false;
		profiler->elapsed_ns += call->now_ns - profiler->since_ns;
	} else if (command == abi_const(call->abi, "NV0000_CTRL_PROFILE_RPC_CMD_ENABLE")) {
		profiler->on = true;
		profiler->since_ns = call->now_ns;
	} else if (command == abi_const(call->abi, "NV0000_CTRL_PROFILE_RPC_CMD_RESET")) {
		profiler->count = profiler->elapsed_ns = 0;
	} else {
		return DRV_INVALID_ARGUMENT;
	}
	drv_profiler_count_race(call->model);
	return DRV_OK;
}

/* The driver goes on from where it stopped whenever the offset equals the last page's size. */
static drv_status read_profiler(struct drv_call *call)
{
	struct drv_profiler *profiler = &call->model->profiler;
	size_t first = abi_get(call->params, "firstEntryOffset"), given = 0;
	if (profiler->on)
		return DRV_INVALID_STATE;
	if (first > profiler->count)
		return DRV_INVALID_ARGUMENT;
	if (!first || first != profiler->last_page_size)
		profiler->cursor = first;
	uint64_t to_wall_ns = call->model->timer_offset_ns; /* these times are monotonic */
	size_t room = abi_count(call->params, "rpcProfilerBuffer");
	for (; profiler->cursor < profiler->count && given < room; given++) {
		const struct drv_message *message = &profiler->entries[profiler->cursor++];
		struct abi_view entry = abi_at(call->params, "rpcProfilerBuffer", given);
		abi_set(entry, "startTimeInNs", message->start_us * MICROSECOND - to_wall_ns);
		abi_set(entry, "endTimeInNs", message->end_us * MICROSECOND - to_wall_ns);
		abi_set(entry, "rpcDataTag", message->function);
		abi_set(entry, "rpcExtraData", 0);
	}
	profiler->last_page_size = given;
	abi_set(call->params, "outputEntryCount", given);
	abi_set(call->params, "remainingEntryCount",
		profiler->cursor < profiler->count ? profiler->count - given - first : 0);
	abi_set(call->params, "elapsedTimeInNs", profiler->elapsed_ns);
	return DRV_OK;
}

const struct drv_control_handler drv_profiler_controls[] = {
	{ "NV0000_CTRL_CMD_DIAG_PROFILE_RPC", switch_profiler },
	{ "NV0000_CTRL_CMD_DIAG_DUMP_RPC", read_profiler },
	{ 0 },
};
