// SPDX-License-Identifier: MIT
/* The counters of the PCIe link, which the firmware keeps (ctrl2080bus.h). */
#include <string.h>

#include "sim/rm/internal.h"

/* How often the `pcie-clear` fault strikes. */
#define FOREIGN_CLEAR_INTERVAL (25 * MILLISECOND)

static bool selects(const struct rm_call *call, const char *counter)
{
	return abi_get(call->params, "pexCounterMask") & abi_const(call->abi, counter);
}

/* A counter's place in the reply is the number of its bit in the mask. */
static void give_counter(const struct rm_call *call, const char *counter, int64_t count)
{
	if (selects(call, counter))
		abi_set_at(call->params, "pexCounters",
			   (size_t)__builtin_ctzll(abi_const(call->abi, counter)), (uint64_t)count);
}

/* The link has no errors but the machine's replays, and those of `pcie-errors`. */
static rm_status get_error_counters(struct rm_call *call)
{
	if (!sim_has(call->gpu->pcie_replays))
		return RM_NOT_SUPPORTED;
	uint64_t mask = abi_get(call->params, "pexCounterMask");
	memset(call->params.bytes, 0, call->params.type->size);
	abi_set(call->params, "pexCounterMask", mask);
	give_counter(call, "NV2080_CTRL_BUS_PEX_COUNTER_REPLAY_COUNT", call->gpu->pcie_replays);
	const _Atomic uint32_t *errors = call->gpu->state.pcie_errors;
	give_counter(call, "NV2080_CTRL_BUS_PEX_COUNTER_LCRC_ERRORS_COUNT", errors[SIM_PCIE_CRC]);
	if (selects(call, "NV2080_CTRL_BUS_PEX_COUNTER_TOTAL_CORR_ERROR_COUNT"))
		abi_set(call->params, "pexTotalCorrectableErrors", errors[SIM_PCIE_CORRECTABLE]);
	if (selects(call, "NV2080_CTRL_BUS_PEX_COUNTER_CORR_ERROR_COUNT"))
		abi_set(call->params, "pexCorrectableErrors", errors[SIM_PCIE_CORRECTABLE]);
	return RM_OK;
}

static bool read_traffic(const struct rm_call *call, uint64_t time_ns, struct sim_totals *totals)
{
	sim_read_totals(call->model->machine, call->gpu, time_ns, totals);
	return sim_has(totals->pcie_tx_bytes) && sim_has(totals->pcie_rx_bytes);
}

/* These count bytes, and wrap at 32 bits. */
static rm_status get_traffic(struct rm_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	struct sim_totals now, *cleared = &rm_gpu_of(call->model, call->gpu)->pcie_cleared;
	if (!read_traffic(call, call->now_ns, &now))
		return RM_NOT_SUPPORTED;
	if (machine->faults.pcie_clear)
		read_traffic(call,
			     call->now_ns -
				     (call->now_ns - machine->created_ns) % FOREIGN_CLEAR_INTERVAL,
			     cleared);
	give_counter(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_TX_BYTES",
		     now.pcie_tx_bytes - cleared->pcie_tx_bytes);
	give_counter(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_RX_BYTES",
		     now.pcie_rx_bytes - cleared->pcie_rx_bytes);
	return RM_OK;
}

static rm_status clear_traffic(struct rm_call *call)
{
	struct sim_totals now, *cleared = &rm_gpu_of(call->model, call->gpu)->pcie_cleared;
	if (!read_traffic(call, call->now_ns, &now))
		return RM_NOT_SUPPORTED;
	if (selects(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_TX_BYTES"))
		cleared->pcie_tx_bytes = now.pcie_tx_bytes;
	if (selects(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_RX_BYTES"))
		cleared->pcie_rx_bytes = now.pcie_rx_bytes;
	return RM_OK;
}

const struct rm_control rm_bus_controls[] = {
	{ "NV2080_CTRL_CMD_BUS_GET_PEX_UTIL_COUNTERS", get_traffic },
	{ "NV2080_CTRL_CMD_BUS_CLEAR_PEX_UTIL_COUNTERS", clear_traffic },
	{ "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS", get_error_counters },
	{ 0 },
};
