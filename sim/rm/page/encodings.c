// SPDX-License-Identifier: MIT
/* Readings that the telemetry page and a control give in the same form. */
#include "sim/rm/page/encodings.h"
#include "lib/base/util.h"
#include "sim/machine/processes.h"
#include "sim/rm/core/values.h"

#define LINK_CAP "NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_"

enum {
	STEPS_PER_PERCENT = 100,
	TURNS = 72,
	TURN_STRIDE = 43, /* has no factor in common with TURNS, and spreads neighbours apart */
};

sim_value drv_pstate_bit(const struct sim_reading *reading)
{
	bool valid = reading->pstate >= 0 && reading->pstate < 16;
	return valid ? (sim_value)BIT(reading->pstate) : SIM_NA;
}

/* A sample names one process, so each gets its share of any TURNS samples in a row. */
static const struct sim_process *owner_of_sample(const struct sim_gpu *gpu,
						 const struct sim_reading *reading, uint64_t number)
{
	struct sim_shares shares = sim_shares_of(gpu, reading->gpu_percent);
	double place = ((double)(number * TURN_STRIDE % TURNS) + 0.5) / TURNS;
	SIM_FOR_EACH_PROCESS(process, gpu) {
		place -= sim_process_share(process, shares);
		if (place < 0)
			return process;
	}
	return NULL;
}

void drv_fill_sample(struct abi_view sample, uint64_t number,
		     const struct drv_section_source *source, bool by_control)
{
	const struct sim_reading *reading = &source->reading;
	const struct drv_info engines[] = {
		{ "gr", reading->gpu_percent },	       { "fb", reading->memory_percent },
		{ "nvenc", reading->encoder_percent }, { "nvdec", reading->decoder_percent },
		{ "nvjpg", reading->jpeg_percent },    { "nvofa", reading->ofa_percent },
	};
	uint64_t nobody = abi_const(sample.abi, "NV2080_GPUMON_PID_INVALID");
	const struct sim_process *owner = owner_of_sample(source->gpu, reading, number);
	uint64_t pid = owner ? sim_sampled_pid(source->model->machine, owner, by_control) : nobody;
	for (size_t i = 0; i < COUNT(engines); i++) {
		struct abi_view engine = abi_at(sample, engines[i].name, 0);
		uint64_t percent = (uint64_t)sim_or(engines[i].value, 0);
		drv_set_if_present(engine, "util", percent * STEPS_PER_PERCENT);
		drv_set_if_present(engine, "procId", percent ? pid : nobody);
		drv_set_if_present(engine, "subProcessID", nobody);
	}
}

static void put_counts(struct abi_view view, const struct drv_info *counts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		drv_set_if_present(view, counts[i].name, (uint64_t)sim_or(counts[i].value, 0));
}

void drv_fill_volatile_ecc(struct abi_view view, const struct sim_ecc *ecc)
{
	const struct sim_ecc_counts *now = &ecc->since_load;
	const struct drv_info counts[] = {
		{ "sramCorUni", now->sram_corrected },
		{ "sramUncParityUni", now->sram_parity },
		{ "sramUncSecDedUni", sim_sram_secded(now) },
		{ "dramCorTot", now->dram_corrected },
		{ "dramUncTot", now->dram_uncorrected },
	};
	put_counts(view, counts, COUNT(counts));
}

/* Some drivers have only the last four, and so no threshold. */
void drv_fill_aggregate_ecc(struct abi_view view, const struct sim_ecc *ecc)
{
	const struct sim_ecc_counts *ever = &ecc->lifetime;
	const struct drv_info counts[] = {
		{ "sramCorrectedUnique", ever->sram_corrected },
		{ "sramParityUncorrectedUnique", ever->sram_parity },
		{ "sramSecDedUncorrectedUnique", sim_sram_secded(ever) },
		{ "sramCorrectedTotal", ever->sram_corrected },
		{ "dramCorrectedTotal", ever->dram_corrected },
		{ "dramUncorrectedTotal", ever->dram_uncorrected },
		{ "sramBucketL2", ecc->sram_sources[SIM_SRAM_L2] },
		{ "sramBucketSM", ecc->sram_sources[SIM_SRAM_SM] },
		{ "sramBucketPcie", ecc->sram_sources[SIM_SRAM_PCIE] },
		{ "sramBucketFirmware", ecc->sram_sources[SIM_SRAM_MICROCONTROLLER] },
		{ "sramBucketOther", ecc->sram_sources[SIM_SRAM_OTHER] },
		{ "sramErrorThresholdExceeded", ecc->sram_threshold_exceeded },
		{ "sramCorrectedTotalCounts", ever->sram_corrected },
		{ "sramUncorrectedTotalCounts", ever->sram_uncorrected },
		{ "dramCorrectedTotalCounts", ever->dram_corrected },
		{ "dramUncorrectedTotalCounts", ever->dram_uncorrected },
	};
	put_counts(view, counts, COUNT(counts));
}

static sim_value device_generation(const struct sim_gpu *gpu)
{
	return sim_or(gpu->pcie_device_max_generation, gpu->pcie_max_generation);
}

/* This word counts generations from 0. */
sim_value drv_pcie_generations(const struct abi *abi, const struct sim_gpu *gpu,
			       const struct sim_reading *reading)
{
	if (!sim_has(gpu->pcie_max_generation) || !sim_has(reading->pcie_generation))
		return SIM_NA;
	return (sim_value)(drv_bits(abi, LINK_CAP, "GEN",
				    (uint64_t)sim_gpu_link_generation(gpu) - 1) |
			   drv_bits(abi, LINK_CAP, "CURR_LEVEL",
				    (uint64_t)reading->pcie_generation - 1) |
			   drv_bits(abi, LINK_CAP, "GPU_GEN",
				    (uint64_t)device_generation(gpu) - 1));
}

const char *const drv_pcie_error_names[SIM_PCIE_ERROR_KINDS] = {
	[SIM_PCIE_LINE_CODE] = "LINECODE_ERRORS",
	[SIM_PCIE_CRC] = "CRC_ERRORS",
	[SIM_PCIE_NAKS_RECEIVED] = "NAKS_RECEIVED",
	[SIM_PCIE_FAILED_L0S_EXITS] = "FAILED_L0S_EXITS",
	[SIM_PCIE_CORRECTABLE] = "CORRECTABLE_ERRORS",
	[SIM_PCIE_NONFATAL] = "NONFATAL_ERRORS",
	[SIM_PCIE_FATAL] = "FATAL_ERRORS",
	[SIM_PCIE_UNSUPPORTED] = "UNSUPPORTED_REQUESTS",
};
