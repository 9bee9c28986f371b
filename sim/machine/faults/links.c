// SPDX-License-Identifier: MIT
/* The faults of a GPU's PCIe link, its NVLinks and their fabric. */
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/faults/refresh.h"
#include "sim/machine/rm_errors.h"

static int check_amount(const struct fault *fault, struct rmt_error *err)
{
	if (fault->texts[KEY_COUNT] || fault->texts[KEY_RATE])
		return 0;
	return sim_fail(err, RMT_ERR_ARGUMENT, "the fault lacks 'count' or 'rate'; write %s",
			fault->kind->usage);
}

/* A count alone leaves the rate as it was. */
static void count_errors(struct sim_counter *counter, const struct fault *fault)
{
	sim_counter_change(counter, fault->numbers[KEY_COUNT],
			   fault->texts[KEY_RATE] ? fault->numbers[KEY_RATE] : counter->per_second);
}

/* PCIe */

static const char *has_no_such_width(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)gpu;
	uint32_t width = fault->numbers[KEY_WIDTH];
	return width & (width - 1) ? "can train only to a width of 1, 2, 4, 8 or 16" : NULL;
}

static void degrade_link(struct sim_gpu *gpu, const struct fault *fault)
{
	bool told = fault->texts[KEY_GEN] || fault->texts[KEY_WIDTH];
	gpu->state.link_generation = told ? fault->numbers[KEY_GEN] : 1;
	gpu->state.link_width = told ? fault->numbers[KEY_WIDTH] : 4;
}

static const char *has_no_such_slot(const struct sim_gpu *gpu, const struct fault *fault)
{
	return sim_gpu_port(fault->machine, gpu) ? has_no_such_width(gpu, fault)
						 : "has no port above it";
}

static void narrow_slot(struct sim_gpu *gpu, const struct fault *fault)
{
	bool told = fault->texts[KEY_GEN] || fault->texts[KEY_WIDTH];
	gpu->state.slot_generation = fault->numbers[KEY_GEN];
	gpu->state.slot_width = told ? fault->numbers[KEY_WIDTH] : 4;
}

static const char *counts_no_replays(const struct sim_gpu *gpu, const struct fault *fault)
{
	return fault->texts[KEY_REPLAYS] && !sim_has(gpu->pcie_replays) ? "does not count replays"
									: NULL;
}

/* Linux's AER driver runs on the port, so a GPU on a root bus gets no line (aer.c). */
static void log_fatal_error(const struct fault *fault, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	if (sim_gpu_port(fault->machine, gpu) &&
	    (fault->numbers[KEY_COUNT] || fault->numbers[KEY_RATE]))
		sim_log(fault->machine,
			"nvidia %s: PCIe Bus Error: severity=Uncorrected (Fatal), type=Data Link "
			"Layer, (Receiver ID)",
			sim_address_text(gpu->address, address));
}

static int damage_packets(const struct fault *fault, struct rmt_error *err)
{
	const char *const *texts = fault->texts;
	if (check_amount(fault, err) < 0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++) {
		struct sim_link_errors *errors = &gpu->state.link_errors;
		/* The GPU sends a packet again when the other end refuses it. */
		if (texts[KEY_REPLAYS]) {
			count_errors(&errors->pcie_replays, fault);
			count_errors(&errors->pcie[SIM_PCIE_NAKS_RECEIVED], fault);
		}
		if (texts[KEY_NONFATAL])
			count_errors(&errors->pcie[SIM_PCIE_NONFATAL], fault);
		if (texts[KEY_FATAL]) {
			count_errors(&errors->pcie[SIM_PCIE_FATAL], fault);
			log_fatal_error(fault, gpu);
		}
		if (!texts[KEY_REPLAYS] && !texts[KEY_NONFATAL] && !texts[KEY_FATAL]) {
			count_errors(&errors->pcie[SIM_PCIE_CRC], fault);
			count_errors(&errors->pcie[SIM_PCIE_CORRECTABLE], fault);
		}
	}
	return 0;
}

/* NVLink */

static const char *lacks_nvlinks(const struct sim_gpu *gpu, const struct fault *fault)
{
	return fault->numbers[KEY_COUNT] <= gpu->nvlink_count ? NULL
							      : "has fewer NVLinks than that";
}

static void drop_nvlinks(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.nvlinks_down = fault->numbers[KEY_COUNT];
}

static void give_up_nvlinks(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.nvlinks_unused = fault->numbers[KEY_COUNT];
}

static const char *lacks_a_partner(const struct sim_gpu *gpu, const struct fault *fault)
{
	uint32_t partner = gpu->index ^ 1;
	return gpu->nvlink_count && partner < fault->machine->gpu_count &&
			       fault->machine->gpus[partner].nvlink_count == gpu->nvlink_count
		       ? NULL
		       : "has no neighbour with the same NVLinks";
}

static void bridge_to_partner(struct sim_gpu *gpu, const struct fault *fault)
{
	const struct sim_gpu *partner = &fault->machine->gpus[gpu->index ^ 1];
	for (uint32_t link = 0; link < gpu->nvlink_count; link++)
		gpu->nvlinks[link] = (struct sim_nvlink){ true, SIM_PEER_GPU, partner->address,
							  partner->device_id, link };
}

static const char *lacks_that_nvlink(const struct sim_gpu *gpu, const struct fault *fault)
{
	return fault->numbers[KEY_LINK] < gpu->nvlink_count ? NULL : "has no such NVLink";
}

static int damage_flits(const struct fault *fault, struct rmt_error *err)
{
	static const char *const words[] = { "replay", "recovery", "crc" };
	unsigned kind = SIM_NVLINK_CRC;
	if (check_amount(fault, err) < 0)
		return -1;
	if (fault->texts[KEY_KIND] &&
	    fault_choice(fault, KEY_KIND, "kind of error", words, COUNT(words), &kind, err) < 0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		count_errors(&gpu->state.link_errors.nvlink[fault->numbers[KEY_LINK]][kind], fault);
	return 0;
}

static const char *lacks_fabric(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return gpu->fabric.state == SIM_NO_FABRIC ? "is in no fabric" : NULL;
}

static int probe_fabric(const struct fault *fault, struct rmt_error *err)
{
	static const char *const words[] = { NULL, "not-started", "in-progress", "completed" };
	const char *const *texts = fault->texts;
	unsigned state = 0;
	uint32_t status = 0;
	if (fault_choice(fault, KEY_STATE, "state of a fabric", words, COUNT(words), &state, err) <
	    0)
		return -1;
	if (texts[KEY_STATUS] &&
	    sim_rm_status_parse(fault->machine, texts[KEY_STATUS], &status, err) < 0)
		return -1;
	if ((status || texts[KEY_DEGRADED]) && state != SIM_FABRIC_COMPLETED)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"'status' and 'degraded' need state=completed");
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++) {
		struct sim_fabric_fault *fabric = &gpu->state.fabric;
		fabric->rm_status = status;
		fabric->nvml_status = sim_nvml_status_of(fault->machine, status);
		fabric->degraded = texts[KEY_DEGRADED];
		fabric->state = state;
	}
	return 0;
}

const struct fault_kind fault_link_kinds[] = {
	{ "pcie-degraded:gpu=N[,gen=G][,width=W]", "The GPU is busy on a slow or narrow link",
	  .obstacle = has_no_such_width, .change_gpu = degrade_link, .change = fault_change_pace },
	{ "narrow-slot:gpu=N[,gen=G][,width=W]", "The GPU is busy below a port that can do no more",
	  .obstacle = has_no_such_slot, .change_gpu = narrow_slot, .change = fault_change_pace },
	{ "pcie-errors:gpu=N[,count=C][,rate=R][,replays][,nonfatal][,fatal]",
	  "The PCIe link has C more errors, or R a second", .obstacle = counts_no_replays,
	  .change = damage_packets },
	{ "nvlink-down:gpu=N,count=C", "The GPU's last C NVLinks are down",
	  .obstacle = lacks_nvlinks, .change_gpu = drop_nvlinks },
	{ "nvlink-asleep[:gpu=N]", "The NVLinks that are up sleep, as idle ones may",
	  .gpu_flag = GPU_FLAG(nvlinks_asleep) },
	{ "nvlink-disabled[:gpu=N]", "RM does not enable NVLink 0, as on a cut-down board",
	  .gpu_flag = GPU_FLAG(first_nvlink_disabled) },
	{ "nvlink-unused:gpu=N,count=C", "The board leaves C NVLinks unused, by design",
	  .obstacle = lacks_nvlinks, .change_gpu = give_up_nvlinks },
	{ "nvlink-bridges", "NVLinks join GPU 0 to 1, 2 to 3 and so on, for the rest of the run",
	  .obstacle = lacks_a_partner, .change_gpu = bridge_to_partner },
	{ "nvlink-errors:gpu=N[,count=C][,rate=R][,link=L][,kind=KIND]",
	  "An NVLink has C more errors, or R a second", .obstacle = lacks_that_nvlink,
	  .change = damage_flits },
	{ "fabric:gpu=N,state=STATE[,status=CODE][,degraded]",
	  "The GPU has not joined its NVLink fabric, or not well", .obstacle = lacks_fabric,
	  .change = probe_fabric },
	{ 0 },
};
