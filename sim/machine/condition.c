// SPDX-License-Identifier: MIT
/* A GPU as its faults have left it. RM, the page and NVML all read it through these. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/machine/processes.h"

#define USUAL_SLOWDOWN_CELSIUS 89
#define USUAL_OPERATING_CELSIUS 87
#define USUAL_MEMORY_MAX_CELSIUS 95
#define IDLE_BELOW_PERCENT 10
#define BUSY_PERCENT 90
#define FIRST_BUS_RESET_BRANCH 610
#define FIRST_DRAIN_BRANCH 570
#define FIRST_RETIREMENT_S 1700000000
#define SECONDS_PER_DAY 86400

void sim_mark_missing(void *values, size_t size)
{
	const sim_value missing = SIM_NA;
	for (size_t offset = 0; offset < size; offset += sizeof(missing))
		memcpy((char *)values + offset, &missing, sizeof(missing));
}

static struct sim_memory less(struct sim_memory memory, int64_t taken)
{
	if (sim_has(memory.used) && sim_has(memory.free)) {
		taken = MAX(MIN(taken, memory.free), -memory.used);
		memory.used += taken;
		memory.free -= taken;
	}
	return memory;
}

struct sim_memory sim_gpu_memory(const struct sim_gpu *gpu)
{
	return less(gpu->memory,
		    gpu->state.video_bytes + gpu->state.withheld_bytes + gpu->state.process_bytes);
}

struct sim_memory sim_instance_memory(const struct sim_gpu *gpu,
				      const struct sim_mig_instance *instance)
{
	return less(instance->memory, sim_process_bytes_added(gpu, instance));
}

struct sim_memory sim_gpu_bar1(const struct sim_gpu *gpu)
{
	return less(gpu->bar1, gpu->state.bar1_bytes);
}

static void add(sim_value *value, int64_t amount)
{
	if (sim_has(*value))
		*value += amount;
}

static void add_errors(struct sim_ecc_counts *counts, const _Atomic int64_t errors[2][2])
{
	int64_t dram = errors[0][0], dram_corrected = errors[0][1];
	int64_t sram = errors[1][0], sram_corrected = errors[1][1];
	add(&counts->dram_uncorrected, dram);
	add(&counts->sram_uncorrected, sram);
	add(&counts->total_uncorrected, dram + sram);
	add(&counts->dram_corrected, dram_corrected);
	add(&counts->sram_corrected, sram_corrected);
	add(&counts->total_corrected, dram_corrected + sram_corrected);
}

static void zero(sim_value *value)
{
	if (sim_has(*value))
		*value = 0;
}

static void zero_counts(struct sim_ecc_counts *counts)
{
	zero(&counts->sram_corrected);
	zero(&counts->sram_uncorrected);
	zero(&counts->dram_corrected);
	zero(&counts->dram_uncorrected);
	zero(&counts->total_corrected);
	zero(&counts->total_uncorrected);
	zero(&counts->sram_parity);
}

struct sim_ecc sim_gpu_ecc(const struct sim_gpu *gpu)
{
	struct sim_ecc ecc = gpu->ecc;
	if (gpu->settings.ecc == 1 && ecc.enabled != 1)
		ecc = (struct sim_ecc){ .enabled = 1 };
	if (gpu->state.restarted)
		zero_counts(&ecc.since_load);
	add_errors(&ecc.since_load, gpu->state.volatile_ecc_errors);
	add_errors(&ecc.lifetime, gpu->state.ecc_errors);
	add(&ecc.sram_sources[SIM_SRAM_SM], gpu->state.ecc_errors[1][0]);
	if (gpu->state.was_reset) {
		zero(&ecc.channel_repair_pending);
		zero(&ecc.tpc_repair_pending);
	}
	if (gpu->state.sram_threshold_exceeded)
		ecc.sram_threshold_exceeded = 1;
	if (gpu->state.ecc_off || gpu->settings.ecc == 0) {
		sim_mark_missing(&ecc, sizeof(ecc));
		ecc.enabled = ecc.pending_enabled = 0;
	}
	ecc.pending_enabled = sim_or(gpu->settings.pending_ecc, ecc.pending_enabled);
	return ecc;
}

struct sim_row_remap sim_gpu_row_remap(const struct sim_gpu *gpu)
{
	struct sim_row_remap remap = gpu->row_remap;
	int64_t corrected = gpu->state.remapped_rows[true];
	int64_t uncorrected = (int64_t)gpu->state.remapped_rows[false] + gpu->state.remap_pending;
	add(&remap.corrected, corrected);
	add(&remap.uncorrected, uncorrected);
	/* Each row takes the first spare of another bank. */
	int64_t banks = MIN(sim_or(remap.banks_max, 0), corrected + uncorrected);
	add(&remap.banks_max, -banks);
	add(&remap.banks_high, banks);
	/* Older files do not count inactive rows, but one that is pending is one. */
	remap.corrected_inactive =
		sim_or(remap.corrected_inactive, sim_has(remap.corrected) ? 0 : SIM_NA);
	remap.uncorrected_inactive = sim_or(remap.uncorrected_inactive, remap.pending);
	if (gpu->state.was_reset) {
		zero(&remap.pending);
		zero(&remap.corrected_inactive);
		zero(&remap.uncorrected_inactive);
	}
	add(&remap.uncorrected_inactive, gpu->state.remap_pending);
	if (gpu->state.remap_pending)
		remap.pending = 1;
	if (gpu->state.remap_failed)
		remap.failed = 1;
	/* nvml.h says that MIG hides the rows. --query-gpu shows that the histogram stays. */
	if (sim_mig_in_use(gpu))
		sim_mark_missing(&remap, offsetof(struct sim_row_remap, banks_max));
	return remap;
}

struct sim_retired_pages sim_gpu_retired_pages(const struct sim_gpu *gpu)
{
	struct sim_retired_pages pages = gpu->retired_pages;
	add(&pages.corrected, gpu->state.retired_pages[true]);
	add(&pages.uncorrected, gpu->state.retired_pages[false]);
	if (gpu->state.restarted)
		zero(&pages.pending);
	if (gpu->state.retirement_pending)
		pages.pending = 1;
	return pages;
}

struct sim_listed_page sim_retired_page(const struct sim_gpu *gpu, bool uncorrected,
					uint32_t position)
{
	const struct sim_page_list *list = &gpu->page_lists[uncorrected];
	int64_t number = 2 * (int64_t)position + uncorrected + 1;
	struct sim_listed_page page = { number, FIRST_RETIREMENT_S + number * SECONDS_PER_DAY };
	if (position < list->count) {
		page.address = sim_or(list->pages[position].address, page.address);
		page.time_s = sim_or(list->pages[position].time_s, page.time_s);
	}
	return page;
}

static int64_t memory_limit(const struct sim_gpu *gpu)
{
	return sim_or(gpu->memory_max_celsius, USUAL_MEMORY_MAX_CELSIUS);
}

sim_value sim_gpu_thermal_margin(const struct sim_gpu *gpu, const struct sim_reading *reading)
{
	if (!sim_has(gpu->t_limit.celsius) || !sim_has(reading->gpu_celsius))
		return SIM_NA;
	int64_t margin = gpu->t_limit.celsius - reading->gpu_celsius;
	return gpu->state.memory_hot ? MIN(margin, memory_limit(gpu) - reading->memory_celsius)
				     : margin;
}

/* The firmware decides this; here only a pending remap asks for a reset by itself. */
enum sim_recovery sim_gpu_need(const struct sim_gpu *gpu)
{
	enum sim_recovery action = gpu->state.recovery;
	return action == SIM_RECOVERY_NONE && gpu->state.remap_pending
		       ? SIM_RECOVERY_DRAIN_AND_RESET
		       : action;
}

sim_value sim_gpu_recovery(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	if (machine->driver_branch < SIM_FIRST_RECOVERY_BRANCH)
		return SIM_NA;
	enum sim_recovery action = sim_gpu_need(gpu);
	if (action == SIM_RECOVERY_DRAIN_AND_RESET && machine->driver_branch < FIRST_DRAIN_BRANCH)
		action = SIM_RECOVERY_RESET;
	if (action == SIM_RECOVERY_BUS_RESET && machine->driver_branch < FIRST_BUS_RESET_BRANCH)
		action = SIM_RECOVERY_RESET;
	return action;
}

static void scale(sim_value *value, int64_t percent)
{
	if (sim_has(*value))
		*value = *value * percent / 100;
}

static void slow_down(struct sim_reading *reading, int64_t reasons, int64_t percent)
{
	reading->clock_reasons = sim_or(reading->clock_reasons, 0) | reasons;
	scale(&reading->clocks.graphics_mhz, percent);
	scale(&reading->clocks.sm_mhz, percent);
}

/* An idle link drops to its lowest speed, and keeps its width. */
static void hold_load(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	bool idle = gpu->state.load_percent < IDLE_BELOW_PERCENT;
	if (sim_has(reading->gpu_percent))
		reading->gpu_percent = gpu->state.load_percent;
	if (sim_has(reading->clock_reasons))
		reading->clock_reasons =
			(reading->clock_reasons & ~SIM_REASON_IDLE) | (idle ? SIM_REASON_IDLE : 0);
	if (sim_has(reading->pcie_generation))
		reading->pcie_generation =
			idle ? 1 : sim_or(gpu->pcie_max_generation, reading->pcie_generation);
}

static void keep_busy(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	reading->clocks = gpu->busy.clocks;
	reading->pcie_generation = gpu->pcie_max_generation;
	if (sim_has(reading->pstate))
		reading->pstate = MIN(gpu->busy.pstate, 2);
	if (sim_has(reading->clock_reasons))
		reading->clock_reasons &= ~SIM_REASON_IDLE;
	if (sim_has(reading->gpu_percent))
		reading->gpu_percent = MAX(reading->gpu_percent, BUSY_PERCENT);
}

/* The board's sensors and the link's counters stay with the host. */
static void hide_sensors(struct sim_reading *reading)
{
	reading->gpu_celsius = reading->memory_celsius = reading->geforce_memory_celsius = SIM_NA;
	reading->power_average_mw = reading->power_instant_mw = SIM_NA;
	reading->module_average_mw = reading->module_instant_mw = SIM_NA;
	reading->memory_average_mw = reading->fan_percent = reading->fan_rpm = SIM_NA;
	reading->pcie_tx_bytes_per_s = reading->pcie_rx_bytes_per_s = SIM_NA;
}

static void hide_utilization(struct sim_reading *reading)
{
	reading->gpu_percent = reading->memory_percent = SIM_NA;
	reading->encoder_percent = reading->decoder_percent = SIM_NA;
	reading->jpeg_percent = reading->ofa_percent = SIM_NA;
}

static void limit(sim_value *value, int64_t most)
{
	if (most)
		*value = MIN(sim_or(*value, most), most);
}

void sim_apply_condition(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	const struct sim_gpu_state *state = &gpu->state;
	/* An idle link may slow down by design, so only load shows that one is degraded. */
	if (state->load_held)
		hold_load(gpu, reading);
	else if (state->link_generation || state->link_width || state->slot_generation ||
		 state->slot_width)
		keep_busy(gpu, reading);
	sim_apply_process_use(gpu, reading);
	sim_apply_settings(gpu, reading);
	if (gpu->mig.enabled == 1)
		hide_utilization(reading);
	if (state->memory_hot)
		reading->memory_celsius = memory_limit(gpu) + 2;
	if (state->vgpu_guest)
		hide_sensors(reading);
	limit(&reading->pcie_generation, state->link_generation);
	limit(&reading->pcie_width, state->link_width);
	limit(&reading->pcie_generation, state->slot_generation);
	limit(&reading->pcie_width, state->slot_width);
	if (state->power_capped)
		slow_down(reading, SIM_REASON_SW_POWER_CAP, 90);
	if (state->hot) {
		reading->gpu_celsius = sim_or(gpu->gpu_max_celsius, USUAL_OPERATING_CELSIUS) + 1;
		slow_down(reading, SIM_REASON_SW_THERMAL, 80);
	}
	if (state->overheated) {
		reading->gpu_celsius = sim_or(gpu->slowdown_celsius, USUAL_SLOWDOWN_CELSIUS) + 2;
		slow_down(reading, SIM_REASON_HW_SLOWDOWN | SIM_REASON_HW_THERMAL, 50);
	}
	if (state->braked)
		slow_down(reading, SIM_REASON_HW_SLOWDOWN | SIM_REASON_POWER_BRAKE, 25);
}
