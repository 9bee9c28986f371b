// SPDX-License-Identifier: MIT
#include "lib/gpu/rpc_profiler.h"

#include "lib/base/util.h"

#define SWITCH "NV0000_CTRL_CMD_DIAG_PROFILE_RPC"

bool rpc_profiler_exists(const struct abi *abi)
{
	return abi && abi_control(abi, SWITCH);
}

static enum rmt_status order(const struct rm *rm, const char *command, struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, rm, SWITCH);
	if (control.control)
		abi_set(params, "rpcProfileCmd", abi_const(rm->abi, command));
	return rm_control_send(&control, rm->client, err);
}

enum rmt_status rpc_profiler_stop(const struct rm *rm, struct rmt_error *err)
{
	return order(rm, "NV0000_CTRL_PROFILE_RPC_CMD_DISABLE", err);
}

enum rmt_status rpc_profiler_clear(const struct rm *rm, struct rmt_error *err)
{
	enum rmt_status status = rpc_profiler_stop(rm, err);
	return status ? status : order(rm, "NV0000_CTRL_PROFILE_RPC_CMD_RESET", err);
}

enum rmt_status rpc_profiler_start(const struct rm *rm, struct rmt_error *err)
{
	enum rmt_status status = rpc_profiler_clear(rm, err);
	return status ? status : order(rm, "NV0000_CTRL_PROFILE_RPC_CMD_ENABLE", err);
}

static void add_entry(struct rpc_tally *tally, struct abi_view entry)
{
	uint64_t start = abi_get(entry, "startTimeInNs");
	uint64_t end = abi_get(entry, "endTimeInNs"); /* 0 if the call failed */
	rpc_tally_add(tally,
		      (struct rpc_sample){ { .function = abi_get(entry, "rpcDataTag") },
					   end && end >= start ? end - start : RPC_UNTIMED });
}

enum rmt_status rpc_profiler_read(const struct rm *rm, struct rpc_tally *tally,
				  struct rmt_error *err)
{
	for (size_t taken = 0;;) {
		/*
		 * Given the offset that equals its last count, the driver goes on from a pointer
		 * that it has kept, even if someone has reset the list since (rpc.c). Pages that
		 * overlap by one make it start from the head.
		 */
		size_t overlap = taken ? 1 : 0;
		struct rm_control control;
		struct abi_view params =
			rm_control_prepare(&control, rm, "NV0000_CTRL_CMD_DIAG_DUMP_RPC");
		abi_set(params, "firstEntryOffset", taken - overlap);
		enum rmt_status status = rm_control_send(&control, rm->client, err);
		if (status)
			return status;
		size_t count = MIN(abi_get(params, "outputEntryCount"),
				   abi_count(params, "rpcProfilerBuffer"));
		for (size_t i = overlap; i < count; i++, taken++)
			add_entry(tally, abi_at(params, "rpcProfilerBuffer", i));
		tally->calls.covered_ns = abi_get(params, "elapsedTimeInNs");
		if (count <= overlap || !abi_get(params, "remainingEntryCount"))
			return RMT_OK;
	}
}
