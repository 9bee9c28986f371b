// SPDX-License-Identifier: MIT
/*
 * What each section of the telemetry page holds (cl00de.h). A section is never written if the GPU
 * has none of its readings; a single missing reading is 0.
 */
#include "sim/rm/page/sections.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/rm/core/values.h"

enum {
	STEPS_PER_DEGREE = 256,
	NARROWEST_HBM_BUS_BITS = 1024,
	FIRST_BRANCH_WITH_GEFORCE_MEMORY_SENSOR = 590,
};

/* Returns whether there was a value. */
static bool put(struct abi_view view, const char *path, sim_value value)
{
	if (sim_has(value))
		drv_set_if_present(view, path, (uint64_t)value);
	return sim_has(value);
}

static sim_value scaled(sim_value value, int64_t times, int64_t over)
{
	return sim_has(value) ? value * times / over : SIM_NA;
}

/* With MIG on, BAR1 reads 0 (kern_bus.c). */
static bool fill_bar1(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_gpu *gpu = source->gpu;
	if (sim_or(gpu->mig.enabled, false))
		return true;
	put(section, "bar1AvailSize", scaled(sim_gpu_bar1(gpu).free, 1, KIB));
	return put(section, "bar1Size", scaled(gpu->bar1.total, 1, KIB));
}

/* Every MIG instance writes its own heap over the last one's (mem_mgr.c). */
static bool fill_heap(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_gpu *gpu = source->gpu;
	struct sim_memory heap = sim_gpu_memory(gpu);
	uint32_t shown = source->model->gpus[gpu->index].page.shown_instance;
	if (sim_mig_in_use(gpu))
		heap = sim_instance_memory(gpu, &gpu->mig.gpu_instances[shown]);
	if (!sim_has(heap.used) || !sim_has(heap.free))
		return false;
	put(section, "totalPmaMemory", heap.used + heap.free);
	return put(section, "freePmaMemory", heap.free);
}

void drv_fill_early_header(struct abi_view page, const struct drv_section_source *source)
{
	fill_bar1(page, source);
	fill_heap(page, source);
}

static bool put_clock(struct abi_view section, const char *domain, sim_value mhz)
{
	struct abi_view clock =
		abi_at(section, "info", drv_const(section.abi, "RUSD_CLK_PUBLIC_DOMAIN_", domain));
	put(clock, "actualClkKHz", scaled(mhz, 1000, 1));
	return put(clock, "targetClkMHz", mhz);
}

/* Real firmware leaves the SM clock at 0. */
static bool fill_clocks(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_clocks *clocks = &source->reading.clocks;
	bool any = put_clock(section, "GRAPHICS", clocks->graphics_mhz);
	any |= put_clock(section, "MEMORY", clocks->memory_mhz);
	any |= put_clock(section, "VIDEO", clocks->video_mhz);
	return any;
}

static bool fill_reasons(struct abi_view section, const struct drv_section_source *source)
{
	sim_value reasons = source->reading.clock_reasons;
	uint64_t unused = 0;
	if (sim_has(reasons) &&
	    !abi_find_const(section.abi, "RUSD_CLK_THROTTLE_REASON_BOARD_LIMIT", &unused))
		reasons &= ~(SIM_REASON_BOARD_LIMIT | SIM_REASON_RELIABILITY);
	return put(section, "reasonMask", reasons);
}

/*
 * A time is kept for each of several clock levels. NVML's figure is the time below TURBO_BOOST. The
 * others are our own, and differ so that a reader of the wrong one is found out.
 */
static void put_violation(struct abi_view violation, int64_t ns, int64_t below_max_ns)
{
	const struct drv_info points[] = {
		{ "MAX_CLOCK", below_max_ns },
		{ "TURBO_BOOST", ns },
		{ "3D_BOOST", ns / 2 },
		{ "RATED_TDP", ns / 4 },
	};
	for (size_t i = 0; i < COUNT(points); i++) {
		uint64_t point = drv_const(violation.abi, "RUSD_PERF_POINT_", points[i].name);
		abi_set(violation, "perfPointMask",
			abi_get(violation, "perfPointMask") | BIT(point));
		abi_set_at(violation, "timeNs", point, (uint64_t)points[i].value);
	}
}

static bool fill_throttling(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_machine *machine = source->model->machine;
	struct sim_throttling times;
	if (!sim_read_throttling(machine, source->gpu, source->now_ns, &times))
		return fill_reasons(section, source);
	int64_t extra_ns = sim_driver_age_ns(machine, source->now_ns) / 8;
	for (enum sim_throttle policy = 0; policy < SIM_THROTTLE_POLICIES; policy++) {
		int64_t ns = times.ns[policy];
		put_violation(abi_at(section, "violation", policy), ns,
			      policy == SIM_THROTTLE_POWER ? ns + extra_ns : ns);
	}
	int64_t any_ns = sim_throttled_ns(&times);
	put_violation(abi_at(section, "globalViolation", 0), any_ns, any_ns + extra_ns);
	abi_set(section, "supportedViolationTimeMask", BIT(SIM_THROTTLE_POLICIES) - 1);
	abi_set(section, "referenceTimeNs", drv_timer_ns(source->model, source->now_ns));
	return fill_reasons(section, source);
}

static void put_engine(struct abi_view section, const struct sim_gpu *gpu, const char *engine,
		       sim_value percent)
{
	uint64_t index = 0;
	if (!drv_find_const(section.abi, "RUSD_ENG_UTILIZATION_VID_ENG_", engine, &index))
		return;
	struct abi_view use = abi_at(section, "info.engUtil", index);
	if (put(use, "clkPercentBusy", percent))
		put(use, "samplingPeriodUs", gpu->page_interval_ms * MILLISECOND / MICROSECOND);
}

static bool fill_utilization(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_reading *reading = &source->reading;
	put_engine(section, source->gpu, "NVENC", reading->encoder_percent);
	put_engine(section, source->gpu, "NVDEC", reading->decoder_percent);
	put_engine(section, source->gpu, "NVJPG", reading->jpeg_percent);
	put_engine(section, source->gpu, "NVOFA", reading->ofa_percent);
	put(section, "info.memoryPercentBusy", reading->memory_percent);
	return put(section, "info.gpuPercentBusy", reading->gpu_percent);
}

static bool put_errors(struct abi_view section, const char *type, const sim_value counts[4])
{
	struct abi_view errors =
		abi_at(section, "count", drv_const(section.abi, "RUSD_MEMORY_ERROR_TYPE_", type));
	bool any = put(errors, "correctedVolatile", counts[0]);
	any |= put(errors, "uncorrectedVolatile", counts[1]);
	any |= put(errors, "correctedAggregate", counts[2]);
	any |= put(errors, "uncorrectedAggregate", counts[3]);
	return any;
}

static bool fill_ecc(struct abi_view section, const struct drv_section_source *source)
{
	struct sim_ecc ecc = sim_gpu_ecc(source->gpu);
	const struct sim_ecc_counts *now = &ecc.since_load, *ever = &ecc.lifetime;
	const sim_value total[] = { now->total_corrected, now->total_uncorrected,
				    ever->total_corrected, ever->total_uncorrected };
	const sim_value dram[] = { now->dram_corrected, now->dram_uncorrected, ever->dram_corrected,
				   ever->dram_uncorrected };
	const sim_value sram[] = { now->sram_corrected, now->sram_uncorrected, ever->sram_corrected,
				   ever->sram_uncorrected };
	bool any = put_errors(section, "TOTAL", total);
	any |= put_errors(section, "DRAM", dram);
	any |= put_errors(section, "SRAM", sram);

	drv_fill_volatile_ecc(abi_at(section, "info.volatileCounts", 0), &ecc);
	drv_fill_aggregate_ecc(abi_at(section, "info.clientExposedCounts", 0), &ecc);
	return any;
}

static bool fill_pstate(struct abi_view section, const struct drv_section_source *source)
{
	return put(section, "currentPstate", drv_pstate_bit(&source->reading));
}

static bool fill_power_limits(struct abi_view section, const struct drv_section_source *source)
{
	const struct sim_gpu *gpu = source->gpu;
	bool any =
		put(section, "info.requestedmW", sim_gpu_power_limit(gpu, gpu->power_requested_mw));
	any |= put(section, "info.enforcedmW", sim_gpu_power_limit(gpu, gpu->power_enforced_mw));
	return any;
}

static bool fill_power_policy(struct abi_view section, const struct drv_section_source *source)
{
	return put(section, "info.tgpmW",
		   sim_gpu_power_limit(source->gpu, source->gpu->power_enforced_mw));
}

static bool put_celsius(struct abi_view section, const char *path, sim_value celsius)
{
	return put(section, path, scaled(celsius, STEPS_PER_DEGREE, 1));
}

static bool fill_temperatures(struct abi_view section, const struct drv_section_source *source)
{
	put_celsius(section, "info.hbmTemperature", source->reading.memory_celsius);
	return put_celsius(section, "info.gpuTemperature", source->reading.gpu_celsius);
}

static bool fill_gpu_temperature(struct abi_view section, const struct drv_section_source *source)
{
	return put_celsius(section, "temperature", source->reading.gpu_celsius);
}

/* Where the page has a place for each, which one the firmware uses is not public. */
static bool uses_hbm_place(const struct abi *abi, const struct sim_gpu *gpu)
{
	uint64_t unused = 0;
	return gpu->chip.memory_bus_bits >= NARROWEST_HBM_BUS_BITS ||
	       !abi_find_const(abi, "RUSD_TEMPERATURE_TYPE_MEMORY", &unused);
}

static bool fill_hbm_temperature(struct abi_view section, const struct drv_section_source *source)
{
	return uses_hbm_place(section.abi, source->gpu) &&
	       put_celsius(section, "temperature", source->reading.memory_celsius);
}

static bool fill_memory_temperature(struct abi_view section,
				    const struct drv_section_source *source)
{
	sim_value celsius = source->reading.memory_celsius;
	if (section.abi->branch >= FIRST_BRANCH_WITH_GEFORCE_MEMORY_SENSOR)
		celsius = sim_or(celsius, source->reading.geforce_memory_celsius);
	return !uses_hbm_place(section.abi, source->gpu) &&
	       put_celsius(section, "temperature", celsius);
}

static bool fill_row_remap(struct abi_view section, const struct drv_section_source *source)
{
	struct sim_row_remap remap = sim_gpu_row_remap(source->gpu);
	put(section, "info.histogramMax", remap.banks_max);
	put(section, "info.histogramHigh", remap.banks_high);
	put(section, "info.histogramPartial", remap.banks_partial);
	put(section, "info.histogramLow", remap.banks_low);
	put(section, "info.histogramNone", remap.banks_none);
	put(section, "info.isPending", remap.pending);
	put(section, "info.hasFailureOccurred", remap.failed);
	put(section, "info.uncorrectableRows", remap.uncorrected);
	put(section, "info.correctableRowsInactive", remap.corrected_inactive);
	put(section, "info.uncorrectableRowsInactive", remap.uncorrected_inactive);
	return put(section, "info.correctableRows", remap.corrected);
}

/* No simulated GPU has spare banks, so the section holds only its stamp. */
static bool fill_bank_remap(struct abi_view section, const struct drv_section_source *source)
{
	(void)section;
	return sim_has(sim_gpu_row_remap(source->gpu).corrected);
}

static bool fill_average_power(struct abi_view section, const struct drv_section_source *source)
{
	bool any = put(section, "info.averageGpuPower", source->reading.power_average_mw);
	any |= put(section, "info.averageModulePower", source->reading.module_average_mw);
	any |= put(section, "info.averageMemoryPower", source->reading.memory_average_mw);
	return any;
}

static bool fill_instant_power(struct abi_view section, const struct drv_section_source *source)
{
	bool any = put(section, "info.instGpuPower", source->reading.power_instant_mw);
	any |= put(section, "info.instModulePower", source->reading.module_instant_mw);
	return any;
}

static bool fill_pcie(struct abi_view section, const struct drv_section_source *source)
{
	sim_value generations = drv_pcie_generations(section.abi, source->gpu, &source->reading);
	if (sim_has(generations))
		abi_set_at(section, "info.data",
			   abi_const(section.abi, "RUSD_BUS_DATA_PCIE_GEN_INFO"),
			   (uint64_t)generations);
	for (enum sim_pcie_error kind = 0; kind < SIM_PCIE_ERROR_KINDS; kind++)
		abi_set_at(section, "info.data",
			   drv_const(section.abi, "RUSD_BUS_DATA_PCIE_GPU_LINK_",
				     drv_pcie_error_names[kind]),
			   (uint64_t)sim_pcie_errors(source->gpu, kind));
	return sim_has(generations);
}

static bool fill_fans(struct abi_view section, const struct drv_section_source *source)
{
	return put(section, "info.rpmCurr", source->reading.fan_rpm);
}

static bool fill_process_use(struct abi_view section, const struct drv_section_source *source)
{
	if (!sim_has(source->reading.gpu_percent))
		return false;
	size_t count = abi_count(section, "info.samples");
	for (size_t i = 0; i < count; i++) {
		uint64_t age_ns =
			(count - 1 - i) * source->gpu->page_interval_ms * MILLISECOND / count;
		struct abi_view sample = abi_at(section, "info.samples", i);
		abi_set(sample, "timeStamp", drv_timer_ns(source->model, source->now_ns - age_ns));
		drv_fill_sample(sample, source->reading.step * count + i, source, false);
	}
	return true;
}

const struct drv_section drv_sections[] = {
	{ "bar1MemoryInfo", NULL, NULL, fill_bar1 },
	{ "pmaMemoryInfo", NULL, NULL, fill_heap },
	{ "clkPublicDomainInfos", NULL, "CLOCK", fill_clocks },
	{ "clkThrottleReason", NULL, "PERF", fill_reasons },
	{ "clkThrottleInfo", NULL, "PERF", fill_throttling, .unstamped_branch = 615 },
	{ "perfDevUtil", NULL, "PERF", fill_utilization },
	{ "perfCurrentPstate", NULL, "PERF", fill_pstate },
	{ "memEcc", NULL, "MEMORY", fill_ecc },
	{ "memRowRemap", NULL, "MEMORY", fill_row_remap },
	{ "memBankRemap", NULL, "MEMORY", fill_bank_remap },
	{ "powerLimitGpu", NULL, "POWER", fill_power_limits },
	{ "avgPowerUsage", NULL, "POWER", fill_average_power },
	{ "instPowerUsage", NULL, "POWER", fill_instant_power },
	{ "powerPolicyStatus", NULL, "POWER", fill_power_policy },
	{ "temperature", NULL, "THERMAL", fill_temperatures },
	{ "temperatures", "RUSD_TEMPERATURE_TYPE_GPU", "THERMAL", fill_gpu_temperature },
	{ "temperatures", "RUSD_TEMPERATURE_TYPE_HBM", "THERMAL", fill_hbm_temperature },
	{ "temperatures", "RUSD_TEMPERATURE_TYPE_MEMORY", "THERMAL", fill_memory_temperature },
	{ "pciBusData", NULL, "PCI", fill_pcie },
	{ "fanCoolerStatus", NULL, "FAN", fill_fans },
	{ "procUtil", NULL, "PROC_UTIL", fill_process_use },
	{ 0 },
};
