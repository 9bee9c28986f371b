// SPDX-License-Identifier: MIT
/*
 * The details: fields that are read only when somebody names them or asks for `gpu info`, and that
 * no monitor polls. This file is a part of field_table.h, which explains the entries.
 */
/* clang-format off */
DETAIL(DISPLAY_ATTACHED, "display_attached", FIXED, BOOL, NONE, GAUGE, MODES,
	"The driver reports a display on one of the connectors",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetDisplayMode, &value)
	SMI("display_attached", NULL, YES))
DETAIL(DISPLAY_ACTIVE, "display_active", FIXED, BOOL, NONE, GAUGE, MODES,
	"A display has been set up on the GPU, attached or not",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetDisplayActive, &value)
	SMI("display_active", NULL, ENABLED))
DETAIL(ADDRESSING_MODE, "addressing_mode", FIXED, UNSIGNED, NONE, GAUGE, MODES,
	"How the GPU reaches memory from malloc: 0 not at all, 1 by HMM, 2 by ATS",
	FROM_NVML(nvml_read_addressing_mode) NAMES(addressing_mode_names)
	SMI("addressing_mode", NULL, NAMED))
DETAIL(MIG_ENABLED_PENDING, "mig_enabled_pending", FIXED, BOOL, NONE, GAUGE, MODES,
	"MIG will be on after the next reset",
	FROM_CONTROL(read_mig_mode) FROM_NVML_GROUP(read_mig_modes)
	SMI("mig.mode.pending", NULL, ENABLED))
DETAIL(ACCOUNTING_ENABLED, "accounting_enabled", FIXED, BOOL, NONE, GAUGE, MODES,
	"The driver keeps each process's use of the GPU",
	FROM_CONTROL(control_read_accounting)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetAccountingMode, &value)
	SMI("accounting.mode", NULL, ENABLED))
DETAIL(ACCOUNTING_BUFFER_SIZE, "accounting_buffer_size", FIXED, UNSIGNED, NONE, GAUGE, MODES,
	"How many processes it keeps",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetAccountingBufferSize, &value)
	SMI("accounting.buffer_size", NULL, NUMBER))
DETAIL(HOST_VGPU_MODE, "host_vgpu_mode", FIXED, UNSIGNED, NONE, GAUGE, MODES,
	"How a vGPU host shares the GPU: 0 without SR-IOV, 1 with it",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetHostVgpuMode, &value) NAMES(host_vgpu_mode_names))
DETAIL(VGPU_HETEROGENEOUS, "vgpu_heterogeneous", FIXED, BOOL, NONE, GAUGE, MODES,
	"vGPUs of different sizes may share the GPU",
	FROM_NVML(nvml_read_heterogeneous_mode))
DETAIL(EGM_ENABLED, "egm_enabled", FIXED, BOOL, NONE, GAUGE, MODES,
	"Extended GPU memory: other GPUs can reach this one's system memory over NVLink",
	FROM_CONTROL(control_read_egm) FROM_NVML(nvml_read_egm))

DETAIL(BOARD_ID, "board_id", FIXED, MASK, NONE, GAUGE, BOARD,
	"The driver's number for the board, which the GPUs of one board share",
	FROM_CONTROL(control_read_board_id) FROM_NVML_CALL(unsigned, nvmlDeviceGetBoardId, &value))
DETAIL(MULTI_GPU_BOARD, "multi_gpu_board", FIXED, BOOL, NONE, GAUGE, BOARD,
	"The board has several GPUs",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetMultiGpuBoard, &value))
DETAIL(CHASSIS_SLOT, "chassis_slot", FIXED, UNSIGNED, NONE, GAUGE, BOARD,
	"The slot of the rack that holds the GPU, counting those of switches too",
	FROM_NVML_GROUP(nvml_read_platform) SMI("platform.slot_number", NULL, NUMBER))
DETAIL(CHASSIS_TRAY, "chassis_tray", FIXED, UNSIGNED, NONE, GAUGE, BOARD,
	"Its place among the rack's compute trays",
	FROM_NVML_GROUP(nvml_read_platform) SMI("platform.tray_index", NULL, NUMBER))
DETAIL(CHASSIS_HOST, "chassis_host", FIXED, UNSIGNED, NONE, GAUGE, BOARD,
	"The number of this host within the tray",
	FROM_NVML_GROUP(nvml_read_platform) SMI("platform.host_id", NULL, NUMBER))
DETAIL(NVLINK_PEER_TYPE, "nvlink_peer_type", FIXED, UNSIGNED, NONE, GAUGE, NVLINK,
	"What the platform wires the NVLinks to: 0 other GPUs, 1 switches",
	FROM_NVML_GROUP(nvml_read_platform) NAMES(peer_type_names)
	SMI("platform.peer_type", NULL, NAMED))
DETAIL(MODULE_ID, "module_id", FIXED, UNSIGNED, NONE, GAUGE, BOARD,
	"The GPU's position on the baseboard",
	FROM_NVML_GROUP(nvml_read_platform) SMI("platform.module_id", NULL, NUMBER))

DETAIL(GSP_ENABLED, "gsp_enabled", FIXED, BOOL, NONE, GAUGE, FIRMWARE,
	"The GPU's own processor, the GSP, runs most of the driver",
	FROM_CONTROL(control_read_gsp_mode) FROM_NVML_GROUP(nvml_read_gsp_mode)
	SMI("gsp.mode.current", NULL, ENABLED))
DETAIL(GSP_ENABLED_DEFAULT, "gsp_enabled_default", FIXED, BOOL, NONE, GAUGE, FIRMWARE,
	"It does so on this GPU by default",
	FROM_CONTROL(control_read_gsp_mode) FROM_NVML_GROUP(nvml_read_gsp_mode)
	SMI("gsp.mode.default", NULL, ENABLED))
DETAIL(BBX_FLUSH_TIME_MS, "bbx_flush_time_ms", FIXED, UNSIGNED, DATE, GAUGE, FIRMWARE,
	"When the InfoROM's black box was last written, in milliseconds since 1970",
	FROM_NVML_GROUP(nvml_read_bbx_flush))
DETAIL(BBX_FLUSH_DURATION_US, "bbx_flush_duration_us",
	FIXED, UNSIGNED, MICROSECONDS, GAUGE, FIRMWARE, "How long that took",
	FROM_NVML_GROUP(nvml_read_bbx_flush))

DETAIL(PCIE_GPU_GENERATION_MAX, "pcie_gpu_generation_max", FIXED, UNSIGNED, NONE, GAUGE, PCIE,
	"Highest PCIe generation of this GPU in any slot",
	FROM_CONTROL(read_fastest_link)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetGpuMaxPcieLinkGeneration, &value)
	SMI("pcie.link.gen.gpumax", NULL, NUMBER))
DETAIL(PCIE_HOST_GENERATION_MAX, "pcie_host_generation_max", FIXED, UNSIGNED, NONE, GAUGE, PCIE,
	"Highest PCIe generation of the root port above it",
	FROM_CONTROL(read_root_link) SMI("pcie.link.gen.hostmax", NULL, NUMBER))
DETAIL(PCIE_REPLAY_ROLLOVERS, "pcie_replay_rollovers", SLOW, UNSIGNED, NONE, COUNTER, PCIE,
	"Times that one packet was replayed so often that the link was retrained",
	FROM_CONTROL(control_read_rollovers)
	FROM_NVML_ID(NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER, 95))
DETAIL(PCIE_ATOMICS_OUTBOUND, "pcie_atomics_outbound", FIXED, MASK, NONE, GAUGE, PCIE,
	"Atomic operations that the GPU can send, as bits: 0x1 and 0x2 fetch-and-add of 32 and 64 "
	"bits, 0x4 and 0x8 swap, 0x10 to 0x40 compare-and-swap of 32 to 128 bits",
	FROM_CONTROL(control_read_outbound_atomics)
	FROM_NVML_ID(NVML_FI_DEV_PCIE_OUTBOUND_ATOMICS_MASK, 228) NAMES(atomic_operation_names))
DETAIL(PCIE_ATOMICS_INBOUND, "pcie_atomics_inbound", FIXED, MASK, NONE, GAUGE, PCIE,
	"Atomic operations that it can complete, as the same bits",
	FROM_CONTROL(control_read_inbound_atomics)
	FROM_NVML_ID(NVML_FI_DEV_PCIE_INBOUND_ATOMICS_MASK, 229) NAMES(atomic_operation_names))

DETAIL(PROTECTED_MEM_TOTAL_BYTES, "protected_mem_total_bytes",
	SLOW, UNSIGNED, BYTES, GAUGE, MEMORY, "Video memory that confidential computing protects",
	FROM_NVML_GROUP(nvml_read_protected_memory) SMI("protected_memory.total", "MiB", MEBIBYTES))
DETAIL(PROTECTED_MEM_USED_BYTES, "protected_mem_used_bytes", SLOW, UNSIGNED, BYTES, GAUGE, MEMORY,
	"Part of it in use",
	FROM_NVML_GROUP(nvml_read_protected_memory) SMI("protected_memory.used", "MiB", MEBIBYTES))
DETAIL(PROTECTED_MEM_FREE_BYTES, "protected_mem_free_bytes", SLOW, UNSIGNED, BYTES, GAUGE, MEMORY,
	"Part of it that is free",
	FROM_NVML_GROUP(nvml_read_protected_memory) SMI("protected_memory.free", "MiB", MEBIBYTES))
DETAIL(DRAM_ENCRYPTION_ENABLED, "dram_encryption_enabled", FIXED, BOOL, NONE, GAUGE, MEMORY,
	"Video memory is encrypted",
	FROM_CONTROL(control_read_dram_encryption) FROM_NVML_GROUP(nvml_read_dram_encryption)
	SMI("dramEncryption.mode.current", NULL, ENABLED))
DETAIL(DRAM_ENCRYPTION_ENABLED_PENDING, "dram_encryption_enabled_pending",
	FIXED, BOOL, NONE, GAUGE, MEMORY, "It will be after the next reset",
	FROM_CONTROL(control_read_dram_encryption) FROM_NVML_GROUP(nvml_read_dram_encryption)
	SMI("dramEncryption.mode.pending", NULL, ENABLED))

DETAIL(ENCODER_SESSIONS, "encoder_sessions", SLOW, UNSIGNED, NONE, GAUGE, VIDEO,
	"Sessions of the video encoders",
	FROM_NVML_GROUP(nvml_read_encoder_stats) SMI("encoder.stats.sessionCount", NULL, NUMBER))
DETAIL(ENCODER_FPS, "encoder_fps", SLOW, UNSIGNED, NONE, GAUGE, VIDEO,
	"Their average of frames a second",
	FROM_NVML_GROUP(nvml_read_encoder_stats) SMI("encoder.stats.averageFps", NULL, NUMBER))
DETAIL(ENCODER_LATENCY_US, "encoder_latency_us", SLOW, UNSIGNED, MICROSECONDS, GAUGE, VIDEO,
	"Their average time for a frame",
	FROM_NVML_GROUP(nvml_read_encoder_stats) SMI("encoder.stats.averageLatency", NULL, NUMBER))
DETAIL(FBC_SESSIONS, "fbc_sessions", SLOW, UNSIGNED, NONE, GAUGE, VIDEO,
	"Sessions that capture the frame buffer",
	FROM_NVML_GROUP(nvml_read_capture_stats))
DETAIL(FBC_FPS, "fbc_fps", SLOW, UNSIGNED, NONE, GAUGE, VIDEO,
	"Their average of frames a second",
	FROM_NVML_GROUP(nvml_read_capture_stats))
DETAIL(FBC_LATENCY_US, "fbc_latency_us", SLOW, UNSIGNED, MICROSECONDS, GAUGE, VIDEO,
	"Their average time for a frame",
	FROM_NVML_GROUP(nvml_read_capture_stats))

DETAIL(ECC_ENABLED_PENDING, "ecc_enabled_pending", FIXED, BOOL, NONE, GAUGE, ECC,
	"Error correction will be on after the next reset",
	FROM_CONTROL(control_read_pending_ecc) FROM_NVML_GROUP(read_ecc_modes)
	SMI("ecc.mode.pending", NULL, ENABLED))
DETAIL(ECC_SRAM_PARITY_VOLATILE, "ecc_sram_parity_volatile", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors on the chip that parity found, since the driver was loaded",
	FROM_CONTROL(control_read_volatile_sram) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.volatile.sram.parity", NULL, NUMBER))
DETAIL(ECC_SRAM_SECDED_VOLATILE, "ecc_sram_secded_volatile", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors on the chip that SEC-DED found, since the driver was loaded",
	FROM_CONTROL(control_read_volatile_sram) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.volatile.sram.secded", NULL, NUMBER))
DETAIL(ECC_SRAM_PARITY_AGGREGATE, "ecc_sram_parity_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors on the chip that parity found, in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.parity", NULL, NUMBER))
DETAIL(ECC_SRAM_SECDED_AGGREGATE, "ecc_sram_secded_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors on the chip that SEC-DED found, in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.secded", NULL, NUMBER))
DETAIL(ECC_SRAM_L2_AGGREGATE, "ecc_sram_l2_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors in the L2 cache in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.l2", NULL, NUMBER))
DETAIL(ECC_SRAM_SM_AGGREGATE, "ecc_sram_sm_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors in the streaming multiprocessors in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.sm", NULL, NUMBER))
DETAIL(ECC_SRAM_PCIE_AGGREGATE, "ecc_sram_pcie_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors in the PCIe unit in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.pcie", NULL, NUMBER))
DETAIL(ECC_SRAM_MCU_AGGREGATE, "ecc_sram_mcu_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors in the microcontrollers in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.mcu", NULL, NUMBER))
DETAIL(ECC_SRAM_OTHER_AGGREGATE, "ecc_sram_other_aggregate", SLOW, UNSIGNED, NONE, COUNTER, ECC,
	"Uncorrected errors elsewhere on the chip in the GPU's life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.other", NULL, NUMBER))

DETAIL(CHANNEL_REPAIR_PENDING, "channel_repair_pending", FIXED, BOOL, NONE, GAUGE, REPAIRS,
	"A spare memory channel will take over at the next reset",
	FROM_CONTROL(control_read_repair_status) FROM_NVML_GROUP(nvml_read_pending_repairs))
DETAIL(TPC_REPAIR_PENDING, "tpc_repair_pending", FIXED, BOOL, NONE, GAUGE, REPAIRS,
	"A spare cluster of processors will take over at the next reset",
	FROM_CONTROL(control_read_repair_status) FROM_NVML_GROUP(nvml_read_pending_repairs))
DETAIL(MEM_UNREPAIRABLE, "mem_unrepairable", FIXED, BOOL, NONE, GAUGE, REPAIRS,
	"The memory has a fault for which no spare is left",
	FROM_CONTROL(control_read_repair_status) FROM_NVML(nvml_read_unrepairable))
DETAIL(RETIRED_PAGES_CORRECTED, "retired_pages_corrected", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Pages taken out of use after repeated single-bit errors",
	FROM_CONTROL(control_read_retired_pages) FROM_NVML_GROUP(nvml_read_retired_pages)
	SMI("retired_pages.single_bit_ecc.count", NULL, NUMBER, "retired_pages.sbe"))
DETAIL(RETIRED_PAGES_UNCORRECTED, "retired_pages_uncorrected",
	FIXED, UNSIGNED, NONE, GAUGE, REPAIRS, "Pages taken out of use after a double-bit error",
	FROM_CONTROL(control_read_retired_pages) FROM_NVML_GROUP(nvml_read_retired_pages)
	SMI("retired_pages.double_bit.count", NULL, NUMBER, "retired_pages.dbe"))
DETAIL(REMAPPED_ROWS_CORRECTED_INACTIVE, "remapped_rows_corrected_inactive",
	SLOW, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Replacements of rows after corrected errors that are not in effect",
	FROM_PAGE() FROM_NVML_GROUP(nvml_read_inactive_rows)
	SMI("remapped_rows.correctable_inactive", NULL, NUMBER))
DETAIL(REMAPPED_ROWS_UNCORRECTED_INACTIVE, "remapped_rows_uncorrected_inactive",
	SLOW, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Replacements of rows after uncorrected errors that are not in effect",
	FROM_PAGE() FROM_NVML_GROUP(nvml_read_inactive_rows)
	SMI("remapped_rows.uncorrectable_inactive", NULL, NUMBER))
DETAIL(REMAP_BANKS_MAX, "remap_banks_max", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Memory banks that have all their spare rows",
	FROM_CONTROL(control_read_spare_rows) FROM_NVML_GROUP(nvml_read_spare_rows)
	SMI("remapped_rows.histogram.max", NULL, NUMBER))
DETAIL(REMAP_BANKS_HIGH, "remap_banks_high", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Banks that have used one spare row",
	FROM_CONTROL(control_read_spare_rows) FROM_NVML_GROUP(nvml_read_spare_rows)
	SMI("remapped_rows.histogram.high", NULL, NUMBER))
DETAIL(REMAP_BANKS_PARTIAL, "remap_banks_partial", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Banks that have used several",
	FROM_CONTROL(control_read_spare_rows) FROM_NVML_GROUP(nvml_read_spare_rows)
	SMI("remapped_rows.histogram.partial", NULL, NUMBER))
DETAIL(REMAP_BANKS_LOW, "remap_banks_low", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Banks that have one spare row left",
	FROM_CONTROL(control_read_spare_rows) FROM_NVML_GROUP(nvml_read_spare_rows)
	SMI("remapped_rows.histogram.low", NULL, NUMBER))
DETAIL(REMAP_BANKS_NONE, "remap_banks_none", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS,
	"Banks that have none left",
	FROM_CONTROL(control_read_spare_rows) FROM_NVML_GROUP(nvml_read_spare_rows)
	SMI("remapped_rows.histogram.none", NULL, NUMBER))

DETAIL(TEMPERATURE_MARGIN_C, "temperature_margin_c", TICK, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"T.Limit: how far the GPU is below its highest operating temperature",
	FROM_NVML(nvml_read_margin) SMI("temperature.gpu.tlimit", NULL, NUMBER))
DETAIL(SHUTDOWN_MARGIN_C, "shutdown_margin_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"The margin at which the GPU turns itself off",
	FROM_NVML(nvml_read_margin_threshold, NVML_SHUTDOWN_MARGIN_FIELD))
DETAIL(SLOWDOWN_MARGIN_C, "slowdown_margin_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"The margin at which the hardware slows it down",
	FROM_NVML(nvml_read_margin_threshold, NVML_SLOWDOWN_MARGIN_FIELD))
DETAIL(GPU_MAX_MARGIN_C, "gpu_max_margin_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"The margin at which the firmware slows it down",
	FROM_NVML(nvml_read_margin_threshold, NVML_GPU_MARGIN_FIELD))
DETAIL(MEM_MAX_MARGIN_C, "mem_max_margin_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"The memory's margin at which the firmware slows it down",
	FROM_NVML(nvml_read_margin_threshold, NVML_MEMORY_MARGIN_FIELD))
DETAIL(GPU_MAX_TEMPERATURE_C, "gpu_max_temperature_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"Highest operating temperature, at which the firmware slows the GPU down",
	FROM_NVML(read_other_threshold, NVML_GPU_THRESHOLD))
DETAIL(TARGET_TEMPERATURE_C, "target_temperature_c", FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE,
	"Temperature that the GPU tries not to pass",
	FROM_NVML(read_other_threshold, NVML_TARGET_THRESHOLD))
DETAIL(TARGET_TEMPERATURE_MIN_C, "target_temperature_min_c",
	FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE, "Lowest target that can be set",
	FROM_NVML(read_other_threshold, NVML_LOWEST_TARGET_THRESHOLD))
DETAIL(TARGET_TEMPERATURE_MAX_C, "target_temperature_max_c",
	FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE, "Highest target that can be set",
	FROM_NVML(read_other_threshold, NVML_HIGHEST_TARGET_THRESHOLD))

DETAIL(MEM_POWER_AVERAGE_MW, "mem_power_average_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER,
	"Power draw of the memory, averaged",
	FROM_PAGE() FROM_NVML(nvml_read_memory_power, NVML_FI_DEV_POWER_AVERAGE)
	TOLERANCE(5000, 10))
DETAIL(MEM_POWER_INSTANT_MW, "mem_power_instant_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER,
	"Power draw of the memory at one instant",
	FROM_NVML(nvml_read_memory_power, NVML_FI_DEV_POWER_INSTANT))
DETAIL(MODULE_POWER_AVERAGE_MW, "module_power_average_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER,
	"Power draw of the whole module, with its CPU, averaged",
	FROM_PAGE() FROM_NVML(nvml_read_module_power, NVML_FI_DEV_POWER_AVERAGE)
	TOLERANCE(5000, 10) SMI("module.power.draw.average", "W", WATTS))
DETAIL(MODULE_POWER_INSTANT_MW, "module_power_instant_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER,
	"Power draw of the module at one instant",
	FROM_PAGE() FROM_NVML(nvml_read_module_power, NVML_FI_DEV_POWER_INSTANT)
	TOLERANCE(5000, 10) SMI("module.power.draw.instant", "W", WATTS))
DETAIL(MODULE_POWER_LIMIT_MW, "module_power_limit_mw", SLOW, UNSIGNED, MILLIWATTS, GAUGE, POWER,
	"The module's power limit in force",
	FROM_NVML(nvml_read_module_power, NVML_POWER_LIMIT_FIELD)
	SMI("module.enforced.power.limit", "W", WATTS, "module.power.current_limit"))
DETAIL(MODULE_POWER_LIMIT_REQUESTED_MW, "module_power_limit_requested_mw",
	SLOW, UNSIGNED, MILLIWATTS, GAUGE, POWER, "The module's limit that software asked for",
	FROM_NVML(nvml_read_module_power, NVML_REQUESTED_LIMIT_FIELD)
	SMI("module.power.limit", "W", WATTS, "module.power.requested_limit"))
DETAIL(MODULE_POWER_LIMIT_DEFAULT_MW, "module_power_limit_default_mw",
	FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, "The module's limit after a restart",
	FROM_NVML(nvml_read_module_power, NVML_DEFAULT_LIMIT_FIELD)
	SMI("module.power.default_limit", "W", WATTS))
DETAIL(MODULE_POWER_LIMIT_MIN_MW, "module_power_limit_min_mw",
	FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, "The module's lowest limit that can be set",
	FROM_NVML(nvml_read_module_power, NVML_LOWEST_LIMIT_FIELD)
	SMI("module.power.min_limit", "W", WATTS))
DETAIL(MODULE_POWER_LIMIT_MAX_MW, "module_power_limit_max_mw",
	FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, "The module's highest limit that can be set",
	FROM_NVML(nvml_read_module_power, NVML_HIGHEST_LIMIT_FIELD)
	SMI("module.power.max_limit", "W", WATTS))
DETAIL(POWER_MANAGEMENT_ENABLED, "power_management_enabled", FIXED, BOOL, NONE, GAUGE, POWER,
	"The GPU holds itself to a power limit",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetPowerManagementMode, &value)
	SMI("power.management", NULL, SUPPORTED, .deprecated_from = SMI_DEPRECATES_POWER_STATE))
DETAIL(EDPP_MULTIPLIER_BASIS_POINTS, "edpp_multiplier_basis_points",
	FIXED, UNSIGNED, BASIS_POINTS, GAUGE, POWER,
	"Scale of the limit on peak current, EDPp, in hundredths of a percent",
	FROM_NVML(nvml_read_edpp) SMI("edpp_multiplier", "%", HUNDREDTHS))
DETAIL(POWER_SMOOTHING_ENABLED, "power_smoothing_enabled", FIXED, BOOL, NONE, GAUGE, POWER,
	"The GPU evens out swings of its power draw",
	FROM_NVML(read_power_smoothing) SMI("power_smoothing.enabled", NULL, ENABLED))
DETAIL(POWER_PROFILES_REQUESTED, "power_profiles_requested", FIXED, MASK, NONE, GAUGE, POWER,
	"Workload power profiles that were asked for, with a bit for each of NVML's numbers",
	FROM_NVML_GROUP(nvml_read_power_profiles))
DETAIL(POWER_PROFILES_ENFORCED, "power_profiles_enforced", FIXED, MASK, NONE, GAUGE, POWER,
	"Workload power profiles in force, as the same bits",
	FROM_NVML_GROUP(nvml_read_power_profiles))

DETAIL(VIDEO_CLOCK_MAX_MHZ, "video_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS,
	"Highest clock of the video engines",
	FROM_NVML(read_max_clock, NVML_VIDEO_CLOCK))
DETAIL(GRAPHICS_CLOCK_BOOST_MAX_MHZ, "graphics_clock_boost_max_mhz",
	FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS,
	"Highest boost clock that the board's maker allows",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetMaxCustomerBoostClock, NVML_GRAPHICS_CLOCK, &value))
DETAIL(APPLICATIONS_GRAPHICS_CLOCK_MHZ, "applications_graphics_clock_mhz",
	SLOW, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "Graphics clock that applications are to run at",
	FROM_NVML(read_applications_clock, NVML_GRAPHICS_CLOCK)
	SMI("clocks.applications.graphics", "MHz", NUMBER, "clocks.applications.gr",
	    SMI_DEPRECATES_APPLICATIONS_CLOCKS))
DETAIL(APPLICATIONS_MEM_CLOCK_MHZ, "applications_mem_clock_mhz",
	SLOW, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "Memory clock that applications are to run at",
	FROM_NVML(read_applications_clock, NVML_MEMORY_CLOCK)
	SMI("clocks.applications.memory", "MHz", NUMBER, "clocks.applications.mem",
	    SMI_DEPRECATES_APPLICATIONS_CLOCKS))
DETAIL(APPLICATIONS_GRAPHICS_CLOCK_DEFAULT_MHZ, "applications_graphics_clock_default_mhz",
	FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "Applications' graphics clock after a restart",
	FROM_NVML(read_default_clock, NVML_GRAPHICS_CLOCK)
	SMI("clocks.default_applications.graphics", "MHz", NUMBER, "clocks.default_applications.gr",
	    SMI_DEPRECATES_APPLICATIONS_CLOCKS))
DETAIL(APPLICATIONS_MEM_CLOCK_DEFAULT_MHZ, "applications_mem_clock_default_mhz",
	FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "Applications' memory clock after a restart",
	FROM_NVML(read_default_clock, NVML_MEMORY_CLOCK)
	SMI("clocks.default_applications.memory", "MHz", NUMBER, "clocks.default_applications.mem",
	    SMI_DEPRECATES_APPLICATIONS_CLOCKS))
DETAIL(CLOCKS_EVENT_REASONS_SUPPORTED, "clocks_event_reasons_supported",
	FIXED, MASK, NONE, GAUGE, SLOWDOWNS, "The reasons that the GPU can give, as a mask",
	FROM_NVML_CALL(unsigned long long, nvmlDeviceGetSupportedClocksEventReasons, &value)
	SMI("clocks_event_reasons.supported", NULL, MASK, "clocks_throttle_reasons.supported"))

DETAIL(FABRIC_CLIQUE_ID, "fabric_clique_id", STATUS, UNSIGNED, NONE, GAUGE, FABRIC,
	"The group of GPUs in the cluster that this one can reach",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.cliqueId", NULL, NUMBER, .has_bare_gap = true))
DETAIL(FABRIC_HEALTH, "fabric_health", STATUS, UNSIGNED, NONE, GAUGE, FABRIC,
	"The driver's summary: 1 healthy, 2 unhealthy, 3 limited capacity",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	NAMES(fabric_health_names) SMI("fabric.health.summary", NULL, NAMED, .has_bare_gap = true))
DETAIL(FABRIC_BANDWIDTH_DEGRADED, "fabric_bandwidth_degraded", STATUS, BOOL, NONE, GAUGE, FABRIC,
	"The GPU has less than its full bandwidth",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.health.bandwidth", NULL, DEGRADED, .has_bare_gap = true))
DETAIL(FABRIC_ROUTE_RECOVERING, "fabric_route_recovering", STATUS, BOOL, NONE, GAUGE, FABRIC,
	"Its routes are being recovered",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.health.route_recovery_in_progress", NULL, TRUE, .has_bare_gap = true))
DETAIL(FABRIC_ROUTE_UNHEALTHY, "fabric_route_unhealthy", STATUS, BOOL, NONE, GAUGE, FABRIC,
	"The recovery of a route has failed",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.health.route_unhealthy", NULL, TRUE, .has_bare_gap = true))
DETAIL(FABRIC_ACCESS_TIMED_OUT, "fabric_access_timed_out", STATUS, BOOL, NONE, GAUGE, FABRIC,
	"It is recovering from an access that timed out",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.health.access_timeout_recovery", NULL, TRUE, .has_bare_gap = true))
DETAIL(FABRIC_PARTITION_ASSIGNED, "fabric_partition_assigned", STATUS, BOOL, NONE, GAUGE, FABRIC,
	"It belongs to a partition of the fabric",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	SMI("fabric.health.partition_assigned", NULL, TRUE, .has_bare_gap = true))
DETAIL(FABRIC_MISCONFIGURATION, "fabric_misconfiguration", STATUS, UNSIGNED, NONE, GAUGE, FABRIC,
	"What is set up wrongly: 1 nothing, 2 the system's GUID, 3 the chassis's serial number, "
	"4 no partition, 5 too few NVLinks, 6 the firmware, 7 the location, 8 the GPU's state, "
	"9 the fabric is out of step",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	NAMES(fabric_misconfiguration_names)
	SMI("fabric.health.incorrect_configuration", NULL, NAMED, .has_bare_gap = true))
DETAIL(FABRIC_STATUS, "fabric_status", STATUS, UNSIGNED, NONE, GAUGE, FABRIC,
	"How the registration with the fabric ended: 0 in success, or else NVML's code for the cause",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	NAMES(fabric_status_names) SMI("fabric.status", NULL, NAMED, .has_bare_gap = true))
/* clang-format on */
