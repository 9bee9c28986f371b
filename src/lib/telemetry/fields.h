// SPDX-License-Identifier: MIT
/* Every field of a reading, declared once. The last five columns are for src/runtime/report/. */
#pragma once

#include "lib/base/clock.h"
#include "rmtool.h"

/* How often a sampler refreshes a field, at most. */
#define PACE_TICK INT64_C(0)
#define PACE_PCIE (500 * MILLISECOND)
#define PACE_SLOW SECOND
#define PACE_STATUS (4 * SECOND)
#define PACE_FIXED (10 * SECOND)
#define PACE_HOURLY (3600 * SECOND)

/* X(enumerator, name, pace, type, unit, role, table heading, help) */
/* clang-format off */
#define READING_FIELDS(X) \
	X(POWER_MW, "power_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, "POWER", \
	  "Power draw: the average where the GPU gives one, else the instant value") \
	X(ENERGY_COUNTER_MJ, "energy_counter_mj", TICK, UNSIGNED, MILLIJOULES, COUNTER, "ENERGY", \
	  "The driver's count of energy used since it was loaded") \
	X(GRAPHICS_CLOCK_MHZ, "graphics_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, "GR-CLOCK", \
	  "Graphics clock") \
	X(SM_CLOCK_MHZ, "sm_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, "SM-CLOCK", \
	  "Streaming multiprocessor clock; the graphics clock where the page holds 0 for it") \
	X(MEM_CLOCK_MHZ, "mem_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, "MEM-CLOCK", \
	  "Memory clock") \
	X(TEMPERATURE_C, "temperature_c", TICK, SIGNED, CELSIUS, GAUGE, "TEMP", \
	  "Temperature of the GPU") \
	X(CLOCKS_EVENT_REASONS, "clocks_event_reasons", TICK, MASK, NONE, GAUGE, "REASON-MASK", \
	  "Why the clocks are held down, as NVML's bit mask") \
	X(MEM_USED_BYTES, "mem_used_bytes", TICK, UNSIGNED, BYTES, GAUGE, "MEM-USED", \
	  "Video memory in use") \
	X(MEM_TOTAL_BYTES, "mem_total_bytes", FIXED, UNSIGNED, BYTES, GAUGE, "MEM-TOTAL", \
	  "Video memory: reserved, used and free together") \
	X(PCIE_TX_KBPS, "pcie_tx_kbps", PCIE, UNSIGNED, KILOBYTES_PER_SECOND, GAUGE, "PCIE-TX", \
	  "PCIe traffic from the GPU, over about 20 ms") \
	X(PCIE_RX_KBPS, "pcie_rx_kbps", PCIE, UNSIGNED, KILOBYTES_PER_SECOND, GAUGE, "PCIE-RX", \
	  "PCIe traffic to the GPU, over about 20 ms") \
	X(NVLINK_ACTIVE_LINKS, "nvlink_active_links", SLOW, UNSIGNED, NONE, GAUGE, "NVLINKS-UP", \
	  "NVLinks that are up") \
	X(MEM_FREE_BYTES, "mem_free_bytes", TICK, UNSIGNED, BYTES, GAUGE, "MEM-FREE", \
	  "Video memory that is free") \
	X(MEM_RESERVED_BYTES, "mem_reserved_bytes", FIXED, UNSIGNED, BYTES, GAUGE, "RESERVED", \
	  "Video memory kept for the driver and firmware") \
	X(MEM_SHARED_WITH_SYSTEM, "mem_shared_with_system", FIXED, BOOL, NONE, GAUGE, "SHARED", \
	  "The GPU has no memory of its own, and uses the system's") \
	X(BAR1_TOTAL_BYTES, "bar1_total_bytes", FIXED, UNSIGNED, BYTES, GAUGE, "BAR1-TOTAL", \
	  "Size of the window through which the CPU reaches video memory") \
	X(BAR1_USED_BYTES, "bar1_used_bytes", TICK, UNSIGNED, BYTES, GAUGE, "BAR1-USED", \
	  "Part of that window in use") \
	X(BAR1_FREE_BYTES, "bar1_free_bytes", TICK, UNSIGNED, BYTES, GAUGE, "BAR1-FREE", \
	  "Part of that window that is free") \
	X(GPU_UTILIZATION_PERCENT, "gpu_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "GPU-UTIL", \
	  "Share of time that the graphics and compute engine was busy") \
	X(MEM_UTILIZATION_PERCENT, "mem_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "MEM-UTIL", \
	  "Share of time that video memory was read or written") \
	X(NVENC_UTILIZATION_PERCENT, "nvenc_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "NVENC", \
	  "Use of the video encoders") \
	X(NVDEC_UTILIZATION_PERCENT, "nvdec_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "NVDEC", \
	  "Use of the video decoders") \
	X(NVJPG_UTILIZATION_PERCENT, "nvjpg_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "NVJPG", \
	  "Use of the JPEG decoders") \
	X(OFA_UTILIZATION_PERCENT, "ofa_utilization_percent", TICK, UNSIGNED, PERCENT, GAUGE, "OFA", \
	  "Use of the optical flow accelerators") \
	X(PSTATE, "pstate", TICK, UNSIGNED, NONE, GAUGE, "PSTATE", \
	  "Performance state, from 0 (fastest) to 15") \
	X(VIDEO_CLOCK_MHZ, "video_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, "VIDEO-CLOCK", \
	  "Clock of the video engines") \
	X(GRAPHICS_CLOCK_MAX_MHZ, "graphics_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, NULL, \
	  "Highest graphics clock") \
	X(SM_CLOCK_MAX_MHZ, "sm_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, NULL, \
	  "Highest streaming multiprocessor clock") \
	X(MEM_CLOCK_MAX_MHZ, "mem_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, NULL, \
	  "Highest memory clock") \
	X(POWER_AVERAGE_MW, "power_average_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, "AVERAGE", \
	  "Power draw, averaged by the GPU") \
	X(POWER_INSTANT_MW, "power_instant_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, "INSTANT", \
	  "Power draw at one instant") \
	X(POWER_LIMIT_MW, "power_limit_mw", SLOW, UNSIGNED, MILLIWATTS, GAUGE, "LIMIT", \
	  "Power limit in force") \
	X(POWER_LIMIT_REQUESTED_MW, "power_limit_requested_mw", SLOW, UNSIGNED, MILLIWATTS, GAUGE, NULL, \
	  "Power limit that software asked for") \
	X(POWER_LIMIT_DEFAULT_MW, "power_limit_default_mw", FIXED, UNSIGNED, MILLIWATTS, GAUGE, NULL, \
	  "Power limit after a restart") \
	X(POWER_LIMIT_MIN_MW, "power_limit_min_mw", FIXED, UNSIGNED, MILLIWATTS, GAUGE, NULL, \
	  "Lowest power limit that can be set") \
	X(POWER_LIMIT_MAX_MW, "power_limit_max_mw", FIXED, UNSIGNED, MILLIWATTS, GAUGE, NULL, \
	  "Highest power limit that can be set") \
	X(MEM_TEMPERATURE_C, "mem_temperature_c", TICK, SIGNED, CELSIUS, GAUGE, "MEM-TEMP", \
	  "Temperature of the memory") \
	X(SLOWDOWN_TEMPERATURE_C, "slowdown_temperature_c", FIXED, SIGNED, CELSIUS, GAUGE, NULL, \
	  "Temperature at which the GPU slows itself down") \
	X(SHUTDOWN_TEMPERATURE_C, "shutdown_temperature_c", FIXED, SIGNED, CELSIUS, GAUGE, NULL, \
	  "Temperature at which the GPU turns itself off") \
	X(FAN_SPEED_PERCENT, "fan_speed_percent", SLOW, UNSIGNED, PERCENT, GAUGE, "FAN", \
	  "Speed that the fan is set to") \
	X(FAN_SPEED_RPM, "fan_speed_rpm", SLOW, UNSIGNED, NONE, GAUGE, "FAN-RPM", \
	  "Speed of the first fan, in turns a minute") \
	X(PCIE_GENERATION, "pcie_generation", SLOW, UNSIGNED, NONE, GAUGE, "GEN", \
	  "PCIe generation now; an idle GPU lowers it") \
	X(PCIE_WIDTH, "pcie_width", SLOW, UNSIGNED, NONE, GAUGE, "WIDTH", \
	  "PCIe lanes now") \
	X(PCIE_GENERATION_MAX, "pcie_generation_max", FIXED, UNSIGNED, NONE, GAUGE, "MAX-GEN", \
	  "Highest PCIe generation of this GPU in this slot") \
	X(PCIE_WIDTH_MAX, "pcie_width_max", FIXED, UNSIGNED, NONE, GAUGE, "MAX-WIDTH", \
	  "Most PCIe lanes that the GPU can use") \
	X(PCIE_REPLAYS, "pcie_replays", SLOW, UNSIGNED, NONE, COUNTER, "REPLAYS", \
	  "PCIe packets sent again") \
	X(NVLINK_LINKS, "nvlink_links", SLOW, UNSIGNED, NONE, GAUGE, "NVLINKS", \
	  "NVLinks that answer, up or down") \
	X(ECC_ENABLED, "ecc_enabled", FIXED, BOOL, NONE, GAUGE, "ECC", \
	  "Error correction is on") \
	X(ECC_CORRECTED_VOLATILE, "ecc_corrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors since the driver was loaded") \
	X(ECC_UNCORRECTED_VOLATILE, "ecc_uncorrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors since the driver was loaded") \
	X(ECC_CORRECTED_AGGREGATE, "ecc_corrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors in the GPU's life") \
	X(ECC_UNCORRECTED_AGGREGATE, "ecc_uncorrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors in the GPU's life") \
	X(ECC_DRAM_CORRECTED_VOLATILE, "ecc_dram_corrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors in video memory since the driver was loaded") \
	X(ECC_DRAM_UNCORRECTED_VOLATILE, "ecc_dram_uncorrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors in video memory since the driver was loaded") \
	X(ECC_DRAM_CORRECTED_AGGREGATE, "ecc_dram_corrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors in video memory in the GPU's life") \
	X(ECC_DRAM_UNCORRECTED_AGGREGATE, "ecc_dram_uncorrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors in video memory in the GPU's life") \
	X(ECC_SRAM_CORRECTED_VOLATILE, "ecc_sram_corrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors on the chip since the driver was loaded") \
	X(ECC_SRAM_UNCORRECTED_VOLATILE, "ecc_sram_uncorrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors on the chip since the driver was loaded") \
	X(ECC_SRAM_CORRECTED_AGGREGATE, "ecc_sram_corrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Corrected errors on the chip in the GPU's life") \
	X(ECC_SRAM_UNCORRECTED_AGGREGATE, "ecc_sram_uncorrected_aggregate", SLOW, UNSIGNED, NONE, COUNTER, NULL, \
	  "Uncorrected errors on the chip in the GPU's life") \
	X(REMAPPED_ROWS_CORRECTED, "remapped_rows_corrected", SLOW, UNSIGNED, NONE, GAUGE, NULL, \
	  "Memory rows replaced after corrected errors") \
	X(REMAPPED_ROWS_UNCORRECTED, "remapped_rows_uncorrected", SLOW, UNSIGNED, NONE, GAUGE, NULL, \
	  "Memory rows replaced after uncorrected errors") \
	X(REMAP_PENDING, "remap_pending", SLOW, BOOL, NONE, GAUGE, NULL, \
	  "A row will be replaced at the next reset") \
	X(REMAP_FAILED, "remap_failed", SLOW, BOOL, NONE, GAUGE, NULL, \
	  "A row could not be replaced") \
	X(MIG_ENABLED, "mig_enabled", FIXED, BOOL, NONE, GAUGE, "MIG", \
	  "The GPU is split into instances") \
	X(MIG_INSTANCES, "mig_instances", SLOW, UNSIGNED, NONE, GAUGE, NULL, \
	  "How many GPU instances there are") \
	X(COMPUTE_CAPABILITY, "compute_capability", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "CUDA's compute capability without its dot: 90 is 9.0") \
	X(COMPUTE_MODE, "compute_mode", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "Who may compute: 0 anyone, 1 one thread, 2 nobody, 3 one process") \
	X(PERSISTENCE_ENABLED, "persistence_enabled", FIXED, BOOL, NONE, GAUGE, NULL, \
	  "The GPU keeps running while nothing uses it") \
	X(RECOVERY_ACTION, "recovery_action", SLOW, UNSIGNED, NONE, GAUGE, NULL, \
	  "What the driver asks for: 0 nothing, 1 a reset, 2 a reboot, 3 an end to peer traffic, " \
	  "4 an end to all work and a reset, 5 recovery of the IMEX domain, " \
	  "6 a reset of its PCIe bus, 7 a reboot of the whole system") \
	X(SW_POWER_CAP_TIME_US, "sw_power_cap_time_us", SLOW, UNSIGNED, MICROSECONDS, COUNTER, NULL, \
	  "Time for which the power limit has held the clocks down") \
	X(SYNC_BOOST_TIME_US, "sync_boost_time_us", SLOW, UNSIGNED, MICROSECONDS, COUNTER, NULL, \
	  "Time for which slower GPUs of its sync boost group have held the clocks down") \
	X(SW_THERMAL_SLOWDOWN_TIME_US, "sw_thermal_slowdown_time_us", SLOW, UNSIGNED, MICROSECONDS, COUNTER, NULL, \
	  "Time for which the firmware has held the clocks down for heat") \
	X(HW_THERMAL_SLOWDOWN_TIME_US, "hw_thermal_slowdown_time_us", SLOW, UNSIGNED, MICROSECONDS, COUNTER, NULL, \
	  "Time for which the hardware has held the clocks down for heat") \
	X(HW_POWER_BRAKE_SLOWDOWN_TIME_US, "hw_power_brake_slowdown_time_us", SLOW, UNSIGNED, MICROSECONDS, COUNTER, NULL, \
	  "Time for which the power supply's brake has held the clocks down") \
	X(RESET_STATUS, "reset_status", STATUS, UNSIGNED, NONE, GAUGE, NULL, \
	  "What the firmware asks for: 0 nothing, 1 a reset, 2 an end to all work and a reset") \
	X(FABRIC_STATE, "fabric_state", STATUS, UNSIGNED, NONE, GAUGE, NULL, \
	  "Joining the NVLink fabric: 1 not started, 2 in progress, 3 done, 4 failed") \
	X(FABRIC_FAULTS, "fabric_faults", STATUS, MASK, NONE, GAUGE, NULL, \
	  "What the fabric reports, as bits: 0x1 degraded bandwidth, 0x2 route recovery, " \
	  "0x4 unhealthy route, 0x8 access timeout recovery, 0x10 incorrect configuration, " \
	  "0x20 no partition, 0x40 otherwise limited, 0x80 otherwise unhealthy") \
	X(SRAM_THRESHOLD_EXCEEDED, "sram_threshold_exceeded", FIXED, BOOL, NONE, GAUGE, NULL, \
	  "Uncorrected errors on the chip have passed NVIDIA's limit for its life") \
	X(RETIRED_PAGES, "retired_pages", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "Memory pages taken out of use after errors, on GPUs that do not remap rows") \
	X(RETIREMENT_PENDING, "retirement_pending", FIXED, BOOL, NONE, GAUGE, NULL, \
	  "A page will be taken out of use when the GPU next starts") \
	X(REPAIR_STATUS, "repair_status", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "Spare memory channels and processors: 0 none needed, 1 a repair waits for a reset, " \
	  "2 the memory cannot be repaired") \
	X(MEM_MAX_TEMPERATURE_C, "mem_max_temperature_c", HOURLY, SIGNED, CELSIUS, GAUGE, NULL, \
	  "Temperature of the memory at which the GPU slows itself down") \
	X(C2C_ENABLED, "c2c_enabled", FIXED, BOOL, NONE, GAUGE, NULL, \
	  "A chip-to-chip link to the CPU carries the data, instead of PCIe") \
	X(PCIE_PORT_GENERATION, "pcie_port_generation", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "Highest PCIe generation of the port that the GPU is plugged into") \
	X(PCIE_PORT_WIDTH, "pcie_port_width", FIXED, UNSIGNED, NONE, GAUGE, NULL, \
	  "Most PCIe lanes that this port can use") \
	X(PCIE_CORRECTED_ERRORS, "pcie_corrected_errors", STATUS, UNSIGNED, NONE, COUNTER, NULL, \
	  "PCIe errors that the link has corrected") \
	X(PCIE_UNCORRECTED_ERRORS, "pcie_uncorrected_errors", STATUS, UNSIGNED, NONE, COUNTER, NULL, \
	  "Fatal and nonfatal PCIe errors; the GPU counts each kind in 8 bits") \
	X(NVLINK_ERRORS, "nvlink_errors", STATUS, UNSIGNED, NONE, COUNTER, NULL, \
	  "Damaged packets, replays and recoveries on all NVLinks") \
	X(NVLINK_CONNECTED_LINKS, "nvlink_connected_links", SLOW, UNSIGNED, NONE, GAUGE, NULL, \
	  "NVLinks that have found something at their far end, up or down") \
	X(INFOROM_CORRUPTED, "inforom_corrupted", HOURLY, BOOL, NONE, GAUGE, NULL, \
	  "The flash memory that holds the GPU's settings and error history fails its checksums")
/* clang-format on */
