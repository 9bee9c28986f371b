// SPDX-License-Identifier: MIT
/*
 * What `nvidia-smi -q` reports about a GPU beyond its readings and its health. Choices are numbered
 * as nvml.h numbers them. None of it changes during a run.
 */
#pragma once

#include <stddef.h>

#include "sim/machine/value.h"

#define SIM_MAX_MEMORY_CLOCKS 8
#define SIM_MAX_GRAPHICS_CLOCKS 1024
#define SIM_MAX_LISTED_PAGES 64
#define SIM_ACCOUNTING_BUFFER 4000
#define SIM_MAX_ACCOUNTED (8 * SIM_ACCOUNTING_BUFFER) /* on all GPUs together */
#define SIM_ECC_PLACES 7
#define SIM_INFOROM_OBJECTS 3

enum sim_brand {
	SIM_BRAND_TESLA = 2,
	SIM_BRAND_GEFORCE = 5,
	SIM_BRAND_NVIDIA = 14,
};

enum sim_addressing {
	SIM_ADDRESSING_NONE,
	SIM_ADDRESSING_HMM,
	SIM_ADDRESSING_ATS,
};

/* Power smoothing's values, in the order of NVML's fields. Percentages are in SIM_FINE units. */
enum sim_smoothing {
	SIM_SMOOTHING_ENABLED,
	SIM_SMOOTHING_PRIVILEGE,
	SIM_SMOOTHING_IMMEDIATE_RAMP_DOWN,
	SIM_SMOOTHING_CEILING_MW,
	SIM_SMOOTHING_FLOOR_MW,
	SIM_SMOOTHING_MAX_FLOOR_PERCENT,
	SIM_SMOOTHING_MIN_FLOOR_PERCENT,
	SIM_SMOOTHING_LIFETIME_PERCENT,
	SIM_SMOOTHING_PRESETS,
	SIM_SMOOTHING_FLOOR_PERCENT,
	SIM_SMOOTHING_RAMP_UP,
	SIM_SMOOTHING_RAMP_DOWN,
	SIM_SMOOTHING_HYSTERESIS,
	SIM_SMOOTHING_ACTIVE_PRESET,
	SIM_SMOOTHING_OVERRIDE_FLOOR_PERCENT,
	SIM_SMOOTHING_OVERRIDE_RAMP_UP,
	SIM_SMOOTHING_OVERRIDE_RAMP_DOWN,
	SIM_SMOOTHING_OVERRIDE_HYSTERESIS,
	SIM_SMOOTHING_VALUES,
};

#define SIM_FINE INT64_C(1000000000000) /* parts of one percent */

struct sim_power_limits {
	sim_value requested_mw, enforced_mw, default_mw, min_mw, max_mw;
};

struct sim_clock_pair {
	sim_value graphics_mhz, memory_mhz;
};

/* Of the video encoder, or of frame buffer capture. */
struct sim_sessions {
	sim_value count, fps, latency_us;
};

/* Every member is a sim_value. */
struct sim_details {
	sim_value brand, architecture, addressing, display_attached;
	sim_value pdi, board_id, on_multi_gpu_board, module_id;
	sim_value chassis_slot, tray, host_id, peer_is_switch, fabric_guid;
	sim_value bbx_flush_us, bbx_flush_duration_us, time_run_s; /* the flush is a wall time */
	sim_value driver_model, pending_driver_model;
	sim_value operation_mode, pending_operation_mode;
	sim_value dram_encryption, pending_dram_encryption;
	sim_value vgpu_by_sriov, vgpu_heterogeneous, egm;
	sim_value accounting, accounting_buffer; /* the mode at the start of the run */
	sim_value
		root_port_hidden; /* the driver cannot read the port, as in many virtual machines */
	sim_value bridge_type, bridge_firmware;
	sim_value replay_rollovers, atomics_outbound, atomics_inbound;
	sim_value protected_total, protected_used, protected_free;
	struct sim_sessions encoder, capture;

	/* Before Turing. By [lifetime][uncorrected][NVML's location], but for device memory. */
	sim_value ecc_places[2][2][SIM_ECC_PLACES];
	sim_value banks_remapped, banks_inactive, bank_remap_pending;
	sim_value bank_groups_max, bank_groups_none;

	sim_value target_celsius, target_min_celsius, target_max_celsius;
	struct sim_power_limits module_limits, base_limits;
	sim_value memory_instant_mw, edpp_percent; /* the latter in SIM_FINE units */
	sim_value smoothing_gap, smoothing[SIM_SMOOTHING_VALUES]; /* the gap is that of them all */
	sim_value requested_profiles, enforced_profiles; /* a bit for each power profile */

	sim_value supported_reasons; /* enum sim_clock_reason bits */
	struct sim_clock_pair application_clocks; /* at the start of the run */
	struct sim_clock_pair default_application_clocks;
	sim_value customer_boost_mhz, auto_boost, auto_boost_default;
};

/* A missing text is empty. */
struct sim_detail_texts {
	char gpu_part_number[32]; /* "2330-885-A1": the device id, the chip's SKU, its revision */
	char chassis_serial[17];
	char inforom_image[16], inforom_objects[SIM_INFOROM_OBJECTS][16]; /* OEM, ECC, power */
};

/* The graphics clocks that go with one memory clock, highest first. */
struct sim_clock_list {
	sim_value memory_mhz;
	uint32_t count;
	uint16_t graphics_mhz[SIM_MAX_GRAPHICS_CLOCKS];
};

struct sim_supported_clocks {
	uint32_t count; /* 0 if the GPU names none */
	struct sim_clock_list lists[SIM_MAX_MEMORY_CLOCKS]; /* highest first */
};

/* Returns the list that goes with a memory clock, or NULL. */
static inline const struct sim_clock_list *
sim_clock_list_of(const struct sim_supported_clocks *clocks, int64_t memory_mhz)
{
	for (uint32_t i = 0; i < clocks->count; i++)
		if (clocks->lists[i].memory_mhz == memory_mhz)
			return &clocks->lists[i];
	return NULL;
}

static inline bool sim_clocks_supported(const struct sim_supported_clocks *clocks,
					struct sim_clock_pair pair)
{
	const struct sim_clock_list *list = sim_clock_list_of(clocks, pair.memory_mhz);
	for (uint32_t i = 0; list && i < list->count; i++)
		if (list->graphics_mhz[i] == pair.graphics_mhz)
			return true;
	return false;
}

/* The first of the pages that were retired for one cause, if a file lists them. */
struct sim_page_list {
	uint32_t count;
	struct sim_listed_page {
		sim_value address, time_s;
	} pages[SIM_MAX_LISTED_PAGES];
};

struct sim_accounted {
	sim_value pid, gpu_percent, memory_percent, max_memory_bytes, time_ms, running;
};

/* A GPU's part of sim_machine.accounted. */
struct sim_accounted_range {
	bool saved; /* if not, the GPU's own processes are the accounted ones */
	uint32_t first, count;
};
