// SPDX-License-Identifier: MIT
/* A GPU's links as its faults have left them. RM, the page, NVML and sysfs read them here. */
#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"

#define LINKS_PER_GROUP 6
#define PACKET_BYTES 256

static int64_t count_at(const struct sim_counter *counter, uint64_t now_ns)
{
	uint64_t since_ns = counter->since_ns;
	uint64_t ms = now_ns > since_ns ? (now_ns - since_ns) / NS_PER_MS : 0;
	return counter->count + (int64_t)(ms * counter->per_second / (SECOND / MILLISECOND));
}

int64_t sim_counter_read(const struct sim_counter *counter)
{
	return count_at(counter, sim_now_ns());
}

void sim_counter_change(struct sim_counter *counter, int64_t more, uint32_t per_second)
{
	uint64_t now_ns = sim_now_ns();
	int64_t count = count_at(counter, now_ns) + more;
	counter->since_ns = now_ns;
	counter->count = count;
	counter->per_second = per_second;
}

int64_t sim_pcie_errors(const struct sim_gpu *gpu, enum sim_pcie_error kind)
{
	const struct sim_link_errors *errors = &gpu->state.link_errors;
	return sim_counter_read(&errors->pcie[kind]) - errors->pcie_cleared[kind];
}

sim_value sim_pcie_replays(const struct sim_gpu *gpu)
{
	if (!sim_has(gpu->pcie_replays))
		return SIM_NA;
	return (gpu->state.was_reset ? 0 : gpu->pcie_replays) +
	       sim_counter_read(&gpu->state.link_errors.pcie_replays);
}

static void restart_counter(struct sim_counter *counter)
{
	counter->since_ns = sim_now_ns();
	counter->count = 0;
}

void sim_link_errors_restart(struct sim_gpu *gpu)
{
	struct sim_link_errors *errors = &gpu->state.link_errors;
	restart_counter(&errors->pcie_replays);
	for (enum sim_pcie_error kind = 0; kind < SIM_PCIE_ERROR_KINDS; kind++)
		errors->pcie_cleared[kind] = sim_counter_read(&errors->pcie[kind]);
	for (uint32_t link = 0; link < gpu->nvlink_count; link++)
		for (enum sim_nvlink_error kind = 0; kind < SIM_NVLINK_ERROR_KINDS; kind++)
			restart_counter(&errors->nvlink[link][kind]);
}

/* (subdevice_ctrl_gpu_kernel.c) */
struct sim_fabric sim_gpu_fabric(const struct sim_gpu *gpu)
{
	const struct sim_fabric_fault *fault = &gpu->state.fabric;
	struct sim_fabric fabric = gpu->fabric;
	if (fault->state != SIM_NO_FABRIC) {
		fabric.state = fault->state;
		fabric.rm_status = fault->rm_status;
		fabric.nvml_status = fault->nvml_status;
	}
	if (fabric.state != SIM_FABRIC_COMPLETED)
		return (struct sim_fabric){ fabric.state };
	if (fabric.rm_status)
		return (struct sim_fabric){ fabric.state, fabric.rm_status, fabric.nvml_status };
	if (fault->degraded) {
		fabric.health[SIM_FABRIC_DEGRADED] = SIM_FABRIC_TRUE;
		fabric.summary = SIM_FABRIC_LIMITED;
	}
	return fabric;
}

/* The driver gives up the last links of each group: 4, 5, 10, 11, 16 and 17 on an H100 PCIe. */
bool sim_nvlink_used(const struct sim_gpu *gpu, uint32_t link)
{
	uint32_t groups = MAX(gpu->nvlink_count / LINKS_PER_GROUP, 1);
	uint32_t rank = link % LINKS_PER_GROUP * groups + link / LINKS_PER_GROUP;
	return rank + gpu->state.nvlinks_unused < gpu->nvlink_count;
}

bool sim_nvlink_active(const struct sim_gpu *gpu, uint32_t link)
{
	uint32_t later_links = 0;
	for (uint32_t other = link + 1; other < gpu->nvlink_count; other++)
		later_links += sim_nvlink_used(gpu, other);
	return gpu->nvlinks[link].active && sim_nvlink_used(gpu, link) &&
	       later_links >= gpu->state.nvlinks_down;
}

/* Each active link has carried as much as PCIe has. */
int64_t sim_nvlink_traffic(const struct sim_machine *machine, const struct sim_gpu *gpu,
			   uint32_t link, enum sim_nvlink_traffic kind)
{
	struct sim_totals totals;
	sim_read_load_totals(machine, gpu, sim_now_ns(), &totals);
	int64_t bytes = sim_or(
		kind <= SIM_NVLINK_SENT_BYTES ? totals.pcie_tx_bytes : totals.pcie_rx_bytes, 0);
	bool in_packets = kind == SIM_NVLINK_SENT_PACKETS || kind == SIM_NVLINK_RECEIVED_PACKETS;
	return sim_nvlink_active(gpu, link) ? bytes / (in_packets ? PACKET_BYTES : 1) : 0;
}

/* A rate is a mantissa and, in the low byte, a negative exponent. 15e-255 stands for none. */
sim_value sim_nvlink_error_rate(sim_value errors)
{
	if (!sim_has(errors))
		return errors;
	return errors ? 1 << 8 | 12 : 15 << 8 | 255;
}

static bool same_address(struct sim_pci_address a, struct sim_pci_address b)
{
	return a.domain == b.domain && a.bus == b.bus && a.device == b.device;
}

static bool reaches(const struct sim_gpu *gpu, struct sim_pci_address address)
{
	for (uint32_t i = 0; i < gpu->nvlink_count; i++)
		if (sim_nvlink_active(gpu, i) &&
		    same_address(gpu->nvlinks[i].peer_address, address))
			return true;
	return false;
}

static bool nvlink_connects(const struct sim_gpu *a, const struct sim_gpu *b)
{
	for (uint32_t i = 0; i < a->nvlink_count; i++) {
		const struct sim_nvlink *link = &a->nvlinks[i];
		if (sim_nvlink_active(a, i) && link->peer == SIM_PEER_SWITCH &&
		    reaches(b, link->peer_address))
			return true;
	}
	return reaches(a, b->address);
}

enum sim_peer_path sim_peer_path(const struct sim_gpu *a, const struct sim_gpu *b)
{
	if (sim_mig_in_use(a) || sim_mig_in_use(b))
		return SIM_NO_PEER_PATH;
	if (a == b)
		return SIM_PEER_LOOPBACK;
	if (nvlink_connects(a, b))
		return SIM_PEER_BY_NVLINK;
	return a->data_center && b->data_center ? SIM_PEER_BY_PCIE : SIM_NO_PEER_PATH;
}
