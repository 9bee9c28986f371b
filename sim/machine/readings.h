// SPDX-License-Identifier: MIT
/* A GPU's readings, which are a pure function of the machine and the time. */
#pragma once

#include "sim/machine/value.h"

struct sim_gpu;
struct sim_machine;

/* Why the clocks are down. The telemetry page and NVML use these same bits. */
enum sim_clock_reason {
	SIM_REASON_IDLE = 1 << 0,
	SIM_REASON_APPLICATION_CLOCKS = 1 << 1,
	SIM_REASON_SW_POWER_CAP = 1 << 2,
	SIM_REASON_HW_SLOWDOWN = 1 << 3,
	SIM_REASON_SYNC_BOOST = 1 << 4,
	SIM_REASON_SW_THERMAL = 1 << 5,
	SIM_REASON_HW_THERMAL = 1 << 6,
	SIM_REASON_POWER_BRAKE = 1 << 7,
	SIM_REASON_DISPLAY_CLOCKS = 1 << 8,
	/* From driver 615. */
	SIM_REASON_BOARD_LIMIT = 1 << 9,
	SIM_REASON_RELIABILITY = 1 << 10,
};

#define SIM_COMMON_REASONS (2 * SIM_REASON_DISPLAY_CLOCKS - 1)

struct sim_clocks {
	sim_value graphics_mhz, sm_mhz, memory_mhz, video_mhz;
};

struct sim_reading {
	uint64_t step; /* page intervals since the machine was created */
	struct sim_clocks clocks;
	sim_value clock_reasons; /* enum sim_clock_reason bits */
	sim_value pstate; /* 0 for P0 */
	sim_value gpu_percent, memory_percent;
	sim_value encoder_percent, decoder_percent, jpeg_percent, ofa_percent;
	sim_value gpu_celsius, memory_celsius;
	sim_value geforce_memory_celsius; /* which only the page shows */
	sim_value power_average_mw, power_instant_mw;
	sim_value module_average_mw, module_instant_mw, memory_average_mw;
	sim_value fan_percent, fan_rpm;
	sim_value pcie_generation, pcie_width; /* the link as it is now */
	sim_value pcie_tx_bytes_per_s, pcie_rx_bytes_per_s;
};

/* Running totals since the driver was loaded: exact integrals of the readings. */
struct sim_totals {
	sim_value energy_mj, pcie_tx_bytes, pcie_rx_bytes;
	int64_t capped_ns, idle_ns; /* time that a varying load spends power-capped, and idle */
};

/* What keeps the clocks down. The first six are in the order of NVML's performance policies. */
enum sim_throttle {
	SIM_THROTTLE_POWER,
	SIM_THROTTLE_SW_THERMAL,
	SIM_THROTTLE_SYNC_BOOST,
	SIM_THROTTLE_BOARD_LIMIT,
	SIM_THROTTLE_IDLE,
	SIM_THROTTLE_RELIABILITY,
	SIM_THROTTLE_POLICIES,
	SIM_THROTTLE_HW_THERMAL = SIM_THROTTLE_POLICIES,
	SIM_THROTTLE_POWER_BRAKE,
	SIM_THROTTLES,
};

/* For how long each cause has kept the clocks down since the driver was loaded. */
struct sim_throttling {
	sim_value ns[SIM_THROTTLES];
};

/* Prepares the readings of a new machine. */
void sim_readings_start(struct sim_machine *machine);
/*
 * Keeps the totals continuous. Call it after a change to `steady`, to a held load, or to what slows
 * the clocks.
 */
void sim_readings_change_pace(struct sim_machine *machine);
/* Restarts the GPU's energy and its throttled times from 0. */
void sim_readings_restart(struct sim_machine *machine, const struct sim_gpu *gpu);
/* Gives the reading at a time. It changes once in each page interval, counted from `created_ns`. */
void sim_read(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
	      struct sim_reading *reading);
/*
 * Gives what a page holds that nobody has polled for long. It differs from every current reading.
 */
void sim_read_stale(const struct sim_gpu *gpu, struct sim_reading *reading);
/* Gives the totals at a time; they grow continuously. RM's PCIe counters are their low 32 bits. */
void sim_read_totals(const struct sim_machine *machine, const struct sim_gpu *gpu, uint64_t now_ns,
		     struct sim_totals *totals);
/* Gives the totals without the bytes that the run's own channels have moved. */
void sim_read_load_totals(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns, struct sim_totals *totals);
/* Gives the throttled times so far. Returns false if the GPU reports no reasons for its clocks. */
bool sim_read_throttling(const struct sim_machine *machine, const struct sim_gpu *gpu,
			 uint64_t now_ns, struct sim_throttling *throttling);
/* Returns how long any policy has kept the clocks down, assuming that they overlap completely. */
int64_t sim_throttled_ns(const struct sim_throttling *throttling);
/* Returns how long the driver has been loaded, which is longer than the run has lasted. */
int64_t sim_driver_age_ns(const struct sim_machine *machine, uint64_t now_ns);
/* Returns when the GPU's reading next changes. */
uint64_t sim_next_step_ns(const struct sim_machine *machine, const struct sim_gpu *gpu,
			  uint64_t now_ns);
