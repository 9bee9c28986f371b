// SPDX-License-Identifier: MIT
/* The counters of the PCIe link and the state of C2C, which the firmware keeps (ctrl2080bus.h). */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define COUNTER "NV2080_CTRL_BUS_PEX_COUNTER_"
#define C2C_LINKS 10
#define C2C_MBYTES_PER_S 45000
/* How often the `pcie-clear` fault strikes. */
#define FOREIGN_CLEAR_INTERVAL (25 * MILLISECOND)

static bool selects(const struct drv_call *call, const char *counter)
{
	return abi_get(call->params, "pexCounterMask") & abi_const(call->abi, counter);
}

/* A counter's place in the reply is the number of its bit in the mask. */
static void give_counter(const struct drv_call *call, const char *counter, int64_t count)
{
	if (selects(call, counter))
		abi_set_at(call->params, "pexCounters",
			   (size_t)__builtin_ctzll(abi_const(call->abi, counter)), (uint64_t)count);
}

/* The link has no errors but the machine's replays, and those of `pcie-errors`. */
static drv_status get_error_counters(struct drv_call *call)
{
	static const struct {
		const char *counter, *member;
		enum sim_pcie_error kind;
	} totals[] = {
		{ COUNTER "TOTAL_CORR_ERROR_COUNT", "pexTotalCorrectableErrors",
		  SIM_PCIE_CORRECTABLE },
		{ COUNTER "CORR_ERROR_COUNT", "pexCorrectableErrors", SIM_PCIE_CORRECTABLE },
		{ COUNTER "NON_FATAL_ERROR_COUNT", "pexTotalNonFatalErrors", SIM_PCIE_NONFATAL },
		{ COUNTER "FATAL_ERROR_COUNT", "pexTotalFatalErrors", SIM_PCIE_FATAL },
	};
	const struct sim_gpu *gpu = call->gpu;
	if (!sim_has(gpu->pcie_replays))
		return DRV_NOT_SUPPORTED;
	uint64_t mask = abi_get(call->params, "pexCounterMask");
	memset(call->params.bytes, 0, call->params.type->size);
	abi_set(call->params, "pexCounterMask", mask);
	give_counter(call, COUNTER "REPLAY_COUNT", sim_pcie_replays(gpu));
	give_counter(call, COUNTER "REPLAY_ROLLOVER_COUNT",
		     sim_or(gpu->details.replay_rollovers, 0));
	give_counter(call, COUNTER "LCRC_ERRORS_COUNT", sim_pcie_errors(gpu, SIM_PCIE_CRC));
	give_counter(call, COUNTER "BAD_TLP_COUNT", sim_pcie_errors(gpu, SIM_PCIE_CRC));
	give_counter(call, COUNTER "NAKS_SENT_COUNT", sim_pcie_errors(gpu, SIM_PCIE_CRC));
	give_counter(call, COUNTER "NAKS_RCVD_COUNT", sim_pcie_errors(gpu, SIM_PCIE_NAKS_RECEIVED));
	for (size_t i = 0; i < COUNT(totals); i++)
		if (selects(call, totals[i].counter))
			abi_set(call->params, totals[i].member,
				(uint64_t)sim_pcie_errors(gpu, totals[i].kind));
	return DRV_OK;
}

/* The count of links and their speed are invented. */
static drv_status get_c2c_info(struct drv_call *call)
{
	if (!sim_has(call->gpu->c2c))
		return DRV_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	if (!call->gpu->c2c)
		return DRV_OK;
	abi_set(call->params, "bIsLinkUp", true);
	drv_set_if_present(call->params, "bLinkInHS", true);
	abi_set(call->params, "nrLinks", C2C_LINKS);
	drv_set_if_present(call->params, "maxNrLinks", C2C_LINKS);
	abi_set(call->params, "linkMask", BIT(C2C_LINKS) - 1);
	abi_set(call->params, "perLinkBwMBps", C2C_MBYTES_PER_S);
	abi_set(call->params, "remoteType",
		abi_const(call->abi, "NV2080_CTRL_BUS_GET_C2C_INFO_REMOTE_TYPE_CPU"));
	return DRV_OK;
}

static drv_status give_atomics(struct drv_call *call, const char *prefix, sim_value operations)
{
	static const char *const names[] = { "FETCHADD_32", "FETCHADD_64", "SWAP_32", "SWAP_64",
					     "CAS_32",	    "CAS_64",	   "CAS_128" };
	uint64_t caps = 0;
	for (size_t i = 0; i < COUNT(names) && !sim_gpu_is_guest(call->gpu); i++)
		caps |= drv_bits(call->abi, prefix, names[i],
				 (uint64_t)sim_or(operations, 0) >> i & 1);
	abi_set(call->params, "atomicsCaps", caps);
	return DRV_OK;
}

static drv_status get_requester_atomics(struct drv_call *call)
{
	return give_atomics(call, "NV2080_CTRL_CMD_BUS_GET_PCIE_REQ_ATOMICS_CAPS_",
			    call->gpu->details.atomics_outbound);
}

static drv_status get_completer_atomics(struct drv_call *call)
{
	return give_atomics(call, "NV2080_CTRL_CMD_BUS_GET_PCIE_CPL_ATOMICS_CAPS_",
			    call->gpu->details.atomics_inbound);
}

static bool read_traffic(const struct drv_call *call, uint64_t time_ns, struct sim_totals *totals)
{
	sim_read_totals(call->model->machine, call->gpu, time_ns, totals);
	return sim_has(totals->pcie_tx_bytes) && sim_has(totals->pcie_rx_bytes);
}

/* These count bytes, and wrap at 32 bits. */
static drv_status get_traffic(struct drv_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	struct sim_totals now, *cleared = &drv_gpu_of(call->model, call->gpu)->pcie_cleared;
	if (!read_traffic(call, call->now_ns, &now))
		return DRV_NOT_SUPPORTED;
	if (machine->faults.pcie_clear)
		read_traffic(call,
			     call->now_ns -
				     (call->now_ns - machine->created_ns) % FOREIGN_CLEAR_INTERVAL,
			     cleared);
	give_counter(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_TX_BYTES",
		     now.pcie_tx_bytes - cleared->pcie_tx_bytes);
	give_counter(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_RX_BYTES",
		     now.pcie_rx_bytes - cleared->pcie_rx_bytes);
	return DRV_OK;
}

static drv_status clear_traffic(struct drv_call *call)
{
	struct sim_totals now, *cleared = &drv_gpu_of(call->model, call->gpu)->pcie_cleared;
	if (!read_traffic(call, call->now_ns, &now))
		return DRV_NOT_SUPPORTED;
	if (selects(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_TX_BYTES"))
		cleared->pcie_tx_bytes = now.pcie_tx_bytes;
	if (selects(call, "NV2080_CTRL_BUS_PEX_UTIL_COUNTER_RX_BYTES"))
		cleared->pcie_rx_bytes = now.pcie_rx_bytes;
	return DRV_OK;
}

const struct drv_control_handler drv_bus_controls[] = {
	{ "NV2080_CTRL_CMD_BUS_GET_PEX_UTIL_COUNTERS", get_traffic },
	{ "NV2080_CTRL_CMD_BUS_CLEAR_PEX_UTIL_COUNTERS", clear_traffic },
	{ "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS", get_error_counters },
	{ "NV2080_CTRL_CMD_BUS_GET_C2C_INFO", get_c2c_info },
	{ "NV2080_CTRL_CMD_BUS_GET_PCIE_REQ_ATOMICS_CAPS", get_requester_atomics },
	{ "NV2080_CTRL_CMD_BUS_GET_PCIE_CPL_ATOMICS_CAPS", get_completer_atomics },
	{ 0 },
};
