// SPDX-License-Identifier: MIT
/*
 * Every field of a reading, with all that the sources and the front ends know about it. An entry is
 *
 *	READING(enumerator, name, pace, type, unit, role, section, table heading, help, attributes)
 *	DETAIL(enumerator, name, pace, type, unit, role, section, help, attributes)
 *
 * The entries are in the order of enum rmt_field; the details are in details/detail_table.h.
 * reading.h has the paces, report.h the types, units and roles, and gpu_rows.h the sections. Each
 * attribute is optional, and only spaces stand between them:
 *
 * FROM_PAGE(least, most)	page_layout.c finds the field on the page. The proof of an unknown
 *				layout rejects a value outside this range, which is optional.
 * FROM_CONTROL(reader)		A function of controls.c or control_query.h reads it, and any others
 *				that name it.
 * FROM_NVML_ID(name, id)	It is this field value of NVML.
 * FROM_NVML_CALL(type, function, arguments...)
 *				It is the `value` from this function of vendor/nvml.h, which takes
 *				these arguments after the device.
 * FROM_NVML(reader, argument)	A function of nvml_source.c or nvml_query.h reads it. The argument
 *				is optional.
 * FROM_NVML_GROUP(reader)	Such a function reads it, and all others that name it.
 * TOLERANCE(amount, percent)	The self-test lets two sources differ by the sum of these.
 * NAMES(array)			Tables show these words of value_names.h for its values or bits.
 * IN_TENTHS()			Tables show 90 as 9.0.
 * SMI(name, unit, style, alias, ...)
 *				`rmtool smi` knows it by this name, and by the optional alias, and
 *				prints it in this enum smi_style. The rest is of struct smi_column.
 * SMI_COMPARED(name, factor)	The self-test asks nvidia-smi for this name, which must exist from
 *				driver 535 on. The factor turns the answer into the field's unit.
 * DCGM(position, name, role, help, scaling)
 *				`serve --dcgm-names` also exports it as DCGM_FI_name. The optional
 *				scaling sets a member of struct translation in dcgm.c.
 * OTLP(position, name, help, unit, instrument, divisor)
 *				`serve --otlp` pushes it as this struct metric of otlp.c.
 *
 * A position orders the metrics of one output. A new metric takes the next that is free.
 *
 * A file takes what it needs by defining macros, and then including this table, which undefines
 * them again. It defines either READING, or the attributes that it wants. In the second case, each
 * field that has one of them yields ROW(field, name, expanded attribute), which unless it is
 * defined too is that field's element of an array of structs. A detail counts as a READING
 * unless the file defines DETAIL too.
 */
#ifndef READING
#define READING(enumerator, name, pace, type, unit, role, section, heading, help, ...) \
	__VA_OPT__(ROW(RMT_##enumerator, name, __VA_ARGS__))
#endif
#ifndef DETAIL
#define DETAIL(enumerator, name, pace, type, unit, role, section, ...) \
	READING(enumerator, name, pace, type, unit, role, section, NULL, __VA_ARGS__)
#endif
#ifndef ROW
#define ROW(field, name, ...) [field] = { __VA_ARGS__ },
#endif
#ifndef FROM_PAGE
#define FROM_PAGE(...)
#endif
#ifndef FROM_CONTROL
#define FROM_CONTROL(...)
#endif
#ifndef FROM_NVML
#define FROM_NVML(...)
#endif
#ifndef FROM_NVML_GROUP
#define FROM_NVML_GROUP(...)
#endif
#ifndef FROM_NVML_CALL
#define FROM_NVML_CALL(...)
#endif
#ifndef FROM_NVML_ID
#define FROM_NVML_ID(...)
#endif
#ifndef TOLERANCE
#define TOLERANCE(...)
#endif
#ifndef NAMES
#define NAMES(...)
#endif
#ifndef IN_TENTHS
#define IN_TENTHS()
#endif
#ifndef SMI
#define SMI(...)
#endif
#ifndef SMI_COMPARED
#define SMI_COMPARED(...)
#endif
#ifndef DCGM
#define DCGM(...)
#endif
#ifndef OTLP
#define OTLP(...)
#endif

/* clang-format off */
READING(POWER_MW, "power_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER, "POWER",
	"Power draw: the average where the GPU gives one, else the instant value",
	FROM_PAGE() FROM_NVML_CALL(unsigned, nvmlDeviceGetPowerUsage, &value) TOLERANCE(5000, 10)
	SMI("power.draw", "W", WATTS) SMI_COMPARED("power.draw", 1000)
	DCGM(4, "DEV_POWER_USAGE", GAUGE, "Power draw, in W", .unit = UNIT_MILLIWATTS))
READING(ENERGY_COUNTER_MJ, "energy_counter_mj",
	TICK, UNSIGNED, MILLIJOULES, COUNTER, POWER, "ENERGY",
	"The driver's count of energy used since it was loaded",
	FROM_NVML_CALL(unsigned long long, nvmlDeviceGetTotalEnergyConsumption, &value)
	DCGM(5, "DEV_TOTAL_ENERGY_CONSUMPTION", COUNTER,
	     "Energy since the driver was loaded, in mJ")
	OTLP(5, "hw.energy", "Energy used", "J", COUNTER, 1000))
READING(GRAPHICS_CLOCK_MHZ, "graphics_clock_mhz",
	TICK, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "GR-CLOCK", "Graphics clock",
	FROM_PAGE(50, 30000) FROM_NVML(read_clock, NVML_GRAPHICS_CLOCK) TOLERANCE(15, 3)
	SMI("clocks.current.graphics", "MHz", NUMBER, "clocks.gr") SMI_COMPARED("clocks.gr", 1))
READING(SM_CLOCK_MHZ, "sm_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "SM-CLOCK",
	"Streaming multiprocessor clock; the graphics clock where the page holds 0 for it",
	FROM_PAGE(50, 30000) FROM_NVML(read_clock, NVML_SM_CLOCK) TOLERANCE(15, 3)
	SMI("clocks.current.sm", "MHz", NUMBER, "clocks.sm") SMI_COMPARED("clocks.sm", 1)
	DCGM(0, "DEV_SM_CLOCK", GAUGE, "SM clock, in MHz"))
READING(MEM_CLOCK_MHZ, "mem_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "MEM-CLOCK",
	"Memory clock",
	FROM_PAGE(50, 30000) FROM_NVML(read_clock, NVML_MEMORY_CLOCK) TOLERANCE(15, 3)
	SMI("clocks.current.memory", "MHz", NUMBER, "clocks.mem") SMI_COMPARED("clocks.mem", 1)
	DCGM(1, "DEV_MEM_CLOCK", GAUGE, "Memory clock, in MHz"))
READING(TEMPERATURE_C, "temperature_c", TICK, SIGNED, CELSIUS, GAUGE, TEMPERATURE, "TEMP",
	"Temperature of the GPU",
	FROM_PAGE(-40, 150) FROM_NVML(read_temperature) TOLERANCE(2, 0)
	SMI("temperature.gpu", NULL, NUMBER) SMI_COMPARED("temperature.gpu", 1)
	DCGM(2, "DEV_GPU_TEMP", GAUGE, "Temperature of the GPU, in C")
	OTLP(6, "hw.temperature", "Temperature of the GPU", "Cel", GAUGE, 1))
READING(CLOCKS_EVENT_REASONS, "clocks_event_reasons",
	TICK, MASK, NONE, GAUGE, SLOWDOWNS, "REASON-MASK",
	"Why the clocks are held down, as NVML's bit mask",
	FROM_PAGE(0, UINT16_MAX) FROM_NVML(read_reasons)
	SMI("clocks_event_reasons.active", NULL, MASK, "clocks_throttle_reasons.active")
	SMI_COMPARED("clocks_throttle_reasons.active", 1))
READING(MEM_USED_BYTES, "mem_used_bytes", TICK, UNSIGNED, BYTES, GAUGE, MEMORY, "MEM-USED",
	"Video memory in use",
	FROM_PAGE() FROM_CONTROL(read_memory) FROM_NVML_GROUP(read_memory) TOLERANCE(16 * MIB, 0)
	SMI("memory.used", "MiB", MEBIBYTES) SMI_COMPARED("memory.used", MIB)
	DCGM(10, "DEV_FB_USED", GAUGE, "Video memory in use, in MiB", .in_mebibytes = true)
	OTLP(1, "hw.gpu.memory.usage", "Video memory in use", "By", UP_DOWN_COUNTER, 0))
READING(MEM_TOTAL_BYTES, "mem_total_bytes", FIXED, UNSIGNED, BYTES, GAUGE, MEMORY, "MEM-TOTAL",
	"Video memory: reserved, used and free together",
	FROM_CONTROL(read_memory) FROM_NVML_GROUP(read_memory)
	SMI("memory.total", "MiB", MEBIBYTES) SMI_COMPARED("memory.total", MIB)
	OTLP(2, "hw.gpu.memory.limit", "Size of the video memory", "By", UP_DOWN_COUNTER, 0))
READING(PCIE_TX_KBPS, "pcie_tx_kbps", PCIE, UNSIGNED, KILOBYTES_PER_SECOND, GAUGE, PCIE, "PCIE-TX",
	"PCIe traffic from the GPU, over about 20 ms",
	FROM_NVML(read_throughput, NVML_PCIE_TX) TOLERANCE(20000, 25)
	DCGM(17, "PROF_PCIE_TX_BYTES", GAUGE, "PCIe traffic from the GPU, in bytes a second",
	     .unit = UNIT_KILOBYTES_PER_SECOND))
READING(PCIE_RX_KBPS, "pcie_rx_kbps", PCIE, UNSIGNED, KILOBYTES_PER_SECOND, GAUGE, PCIE, "PCIE-RX",
	"PCIe traffic to the GPU, over about 20 ms",
	FROM_NVML(read_throughput, NVML_PCIE_RX) TOLERANCE(20000, 25)
	DCGM(18, "PROF_PCIE_RX_BYTES", GAUGE, "PCIe traffic to the GPU, in bytes a second",
	     .unit = UNIT_KILOBYTES_PER_SECOND))
READING(NVLINK_ACTIVE_LINKS, "nvlink_active_links",
	SLOW, UNSIGNED, NONE, GAUGE, NVLINK, "NVLINKS-UP", "NVLinks that are up",
	FROM_CONTROL(read_nvlinks) FROM_NVML_GROUP(read_nvlinks))
READING(MEM_FREE_BYTES, "mem_free_bytes", TICK, UNSIGNED, BYTES, GAUGE, MEMORY, "MEM-FREE",
	"Video memory that is free",
	FROM_PAGE() FROM_CONTROL(read_memory) FROM_NVML_GROUP(read_memory) TOLERANCE(16 * MIB, 0)
	SMI("memory.free", "MiB", MEBIBYTES) SMI_COMPARED("memory.free", MIB)
	DCGM(11, "DEV_FB_FREE", GAUGE, "Free video memory, in MiB", .in_mebibytes = true))
READING(MEM_RESERVED_BYTES, "mem_reserved_bytes", FIXED, UNSIGNED, BYTES, GAUGE, MEMORY, "RESERVED",
	"Video memory kept for the driver and firmware",
	FROM_CONTROL(read_memory) FROM_NVML_GROUP(read_memory)
	SMI("memory.reserved", "MiB", MEBIBYTES) SMI_COMPARED("memory.reserved", MIB)
	DCGM(12, "DEV_FB_RESERVED", GAUGE, "Reserved video memory, in MiB", .in_mebibytes = true))
READING(MEM_SHARED_WITH_SYSTEM, "mem_shared_with_system",
	FIXED, BOOL, NONE, GAUGE, MEMORY, "SHARED",
	"The GPU has no memory of its own, and uses the system's",
	FROM_CONTROL(read_memory))
READING(BAR1_TOTAL_BYTES, "bar1_total_bytes", FIXED, UNSIGNED, BYTES, GAUGE, MEMORY, "BAR1-TOTAL",
	"Size of the window through which the CPU reaches video memory",
	FROM_CONTROL(read_bar1) FROM_NVML_GROUP(read_bar1))
READING(BAR1_USED_BYTES, "bar1_used_bytes", TICK, UNSIGNED, BYTES, GAUGE, MEMORY, "BAR1-USED",
	"Part of that window in use",
	FROM_PAGE() FROM_CONTROL(read_bar1) FROM_NVML_GROUP(read_bar1) TOLERANCE(16 * MIB, 0))
READING(BAR1_FREE_BYTES, "bar1_free_bytes", TICK, UNSIGNED, BYTES, GAUGE, MEMORY, "BAR1-FREE",
	"Part of that window that is free",
	FROM_PAGE() FROM_CONTROL(read_bar1) FROM_NVML_GROUP(read_bar1) TOLERANCE(16 * MIB, 0))
READING(GPU_UTILIZATION_PERCENT, "gpu_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "GPU-UTIL",
	"Share of time that the graphics and compute engine was busy",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization) FROM_NVML_GROUP(read_utilization)
	TOLERANCE(10, 0) SMI("utilization.gpu", "%", NUMBER) SMI_COMPARED("utilization.gpu", 1)
	DCGM(6, "DEV_GPU_UTIL", GAUGE, "Use of the GPU, in %"))
READING(MEM_UTILIZATION_PERCENT, "mem_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "MEM-UTIL",
	"Share of time that video memory was read or written",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization) FROM_NVML_GROUP(read_utilization)
	TOLERANCE(10, 0) SMI("utilization.memory", "%", NUMBER)
	SMI_COMPARED("utilization.memory", 1)
	DCGM(7, "DEV_MEM_COPY_UTIL", GAUGE, "Use of the memory, in %"))
READING(NVENC_UTILIZATION_PERCENT, "nvenc_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "NVENC", "Use of the video encoders",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetEncoderUtilization, &value, UNUSED) TOLERANCE(10, 0)
	SMI("utilization.encoder", "%", NUMBER) SMI_COMPARED("utilization.encoder", 1)
	DCGM(8, "DEV_ENC_UTIL", GAUGE, "Use of the encoders, in %"))
READING(NVDEC_UTILIZATION_PERCENT, "nvdec_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "NVDEC", "Use of the video decoders",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetDecoderUtilization, &value, UNUSED) TOLERANCE(10, 0)
	SMI("utilization.decoder", "%", NUMBER) SMI_COMPARED("utilization.decoder", 1)
	DCGM(9, "DEV_DEC_UTIL", GAUGE, "Use of the decoders, in %"))
READING(NVJPG_UTILIZATION_PERCENT, "nvjpg_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "NVJPG", "Use of the JPEG decoders",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetJpgUtilization, &value, UNUSED) TOLERANCE(10, 0)
	SMI("utilization.jpeg", "%", NUMBER))
READING(OFA_UTILIZATION_PERCENT, "ofa_utilization_percent",
	TICK, UNSIGNED, PERCENT, GAUGE, UTILIZATION, "OFA", "Use of the optical flow accelerators",
	FROM_PAGE(0, 100) FROM_CONTROL(read_utilization)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetOfaUtilization, &value, UNUSED) TOLERANCE(10, 0)
	SMI("utilization.ofa", "%", NUMBER))
READING(PSTATE, "pstate", TICK, UNSIGNED, NONE, GAUGE, CLOCKS, "PSTATE",
	"Performance state, from 0 (fastest) to 15",
	FROM_PAGE(0, 15) FROM_CONTROL(read_pstate) FROM_NVML(read_pstate)
	NAMES(pstate_names) SMI("pstate", NULL, NAMED) SMI_COMPARED("pstate", 1))
READING(VIDEO_CLOCK_MHZ, "video_clock_mhz", TICK, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, "VIDEO-CLOCK",
	"Clock of the video engines",
	FROM_PAGE(50, 30000) FROM_NVML(read_clock, NVML_VIDEO_CLOCK) TOLERANCE(15, 3)
	SMI("clocks.current.video", "MHz", NUMBER, "clocks.video") SMI_COMPARED("clocks.video", 1))
READING(GRAPHICS_CLOCK_MAX_MHZ, "graphics_clock_max_mhz",
	FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, NULL, "Highest graphics clock",
	FROM_NVML(read_max_clock, NVML_GRAPHICS_CLOCK)
	SMI("clocks.max.graphics", "MHz", NUMBER, "clocks.max.gr"))
READING(SM_CLOCK_MAX_MHZ, "sm_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, NULL,
	"Highest streaming multiprocessor clock",
	FROM_NVML(read_max_clock, NVML_SM_CLOCK) SMI("clocks.max.sm", "MHz", NUMBER))
READING(MEM_CLOCK_MAX_MHZ, "mem_clock_max_mhz", FIXED, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, NULL,
	"Highest memory clock",
	FROM_NVML(read_max_clock, NVML_MEMORY_CLOCK)
	SMI("clocks.max.memory", "MHz", NUMBER, "clocks.max.mem"))
READING(POWER_AVERAGE_MW, "power_average_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER, "AVERAGE",
	"Power draw, averaged by the GPU",
	FROM_PAGE(200, 5000000) FROM_NVML_ID(NVML_FI_DEV_POWER_AVERAGE, 185) TOLERANCE(5000, 10)
	SMI("power.draw.average", "W", WATTS, "gpu.power.draw.average")
	SMI_COMPARED("power.draw.average", 1000))
READING(POWER_INSTANT_MW, "power_instant_mw", TICK, UNSIGNED, MILLIWATTS, GAUGE, POWER, "INSTANT",
	"Power draw at one instant",
	FROM_PAGE(200, 5000000) FROM_NVML_ID(NVML_FI_DEV_POWER_INSTANT, 186) TOLERANCE(5000, 10)
	SMI("power.draw.instant", "W", WATTS, "gpu.power.draw.instant")
	SMI_COMPARED("power.draw.instant", 1000))
READING(POWER_LIMIT_MW, "power_limit_mw", SLOW, UNSIGNED, MILLIWATTS, GAUGE, POWER, "LIMIT",
	"Power limit in force",
	FROM_PAGE(5000, 5000000) FROM_NVML_CALL(unsigned, nvmlDeviceGetEnforcedPowerLimit, &value)
	SMI("enforced.power.limit", "W", WATTS, "gpu.power.current_limit")
	SMI_COMPARED("enforced.power.limit", 1000))
READING(POWER_LIMIT_REQUESTED_MW, "power_limit_requested_mw",
	SLOW, UNSIGNED, MILLIWATTS, GAUGE, POWER, NULL, "Power limit that software asked for",
	FROM_PAGE(5000, 5000000)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetPowerManagementLimit, &value)
	SMI("power.limit", "W", WATTS, "gpu.power.requested_limit")
	SMI_COMPARED("power.limit", 1000))
READING(POWER_LIMIT_DEFAULT_MW, "power_limit_default_mw",
	FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, NULL, "Power limit after a restart",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetPowerManagementDefaultLimit, &value)
	SMI("power.default_limit", "W", WATTS, "gpu.power.default_limit"))
READING(POWER_LIMIT_MIN_MW, "power_limit_min_mw", FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, NULL,
	"Lowest power limit that can be set",
	FROM_NVML_GROUP(read_limit_range) SMI("power.min_limit", "W", WATTS, "gpu.power.min_limit"))
READING(POWER_LIMIT_MAX_MW, "power_limit_max_mw", FIXED, UNSIGNED, MILLIWATTS, GAUGE, POWER, NULL,
	"Highest power limit that can be set",
	FROM_NVML_GROUP(read_limit_range) SMI("power.max_limit", "W", WATTS, "gpu.power.max_limit"))
READING(MEM_TEMPERATURE_C, "mem_temperature_c",
	TICK, SIGNED, CELSIUS, GAUGE, TEMPERATURE, "MEM-TEMP", "Temperature of the memory",
	FROM_PAGE(-40, 150) FROM_NVML_ID(NVML_FI_DEV_MEMORY_TEMP, 82) TOLERANCE(2, 0)
	SMI("temperature.memory", NULL, NUMBER, .has_bare_gap = true)
	SMI_COMPARED("temperature.memory", 1)
	DCGM(3, "DEV_MEMORY_TEMP", GAUGE, "Temperature of the memory, in C"))
READING(SLOWDOWN_TEMPERATURE_C, "slowdown_temperature_c",
	FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE, NULL,
	"Temperature at which the GPU slows itself down",
	FROM_NVML(read_gpu_threshold, NVML_SLOWDOWN_THRESHOLD))
READING(SHUTDOWN_TEMPERATURE_C, "shutdown_temperature_c",
	FIXED, SIGNED, CELSIUS, GAUGE, TEMPERATURE, NULL,
	"Temperature at which the GPU turns itself off",
	FROM_NVML(read_gpu_threshold, NVML_SHUTDOWN_THRESHOLD))
READING(FAN_SPEED_PERCENT, "fan_speed_percent", SLOW, UNSIGNED, PERCENT, GAUGE, TEMPERATURE, "FAN",
	"Speed that the fan is set to",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetFanSpeed, &value) SMI("fan.speed", "%", NUMBER))
READING(FAN_SPEED_RPM, "fan_speed_rpm", SLOW, UNSIGNED, NONE, GAUGE, TEMPERATURE, "FAN-RPM",
	"Speed of the first fan, in turns a minute",
	FROM_PAGE(0, 30000))
READING(PCIE_GENERATION, "pcie_generation", SLOW, UNSIGNED, NONE, GAUGE, PCIE, "GEN",
	"PCIe generation now; an idle GPU lowers it",
	FROM_CONTROL(read_link)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetCurrPcieLinkGeneration, &value)
	SMI("pcie.link.gen.current", NULL, NUMBER) SMI_COMPARED("pcie.link.gen.current", 1))
READING(PCIE_WIDTH, "pcie_width", SLOW, UNSIGNED, NONE, GAUGE, PCIE, "WIDTH",
	"PCIe lanes now",
	FROM_CONTROL(read_link) FROM_NVML_CALL(unsigned, nvmlDeviceGetCurrPcieLinkWidth, &value)
	SMI("pcie.link.width.current", NULL, NUMBER) SMI_COMPARED("pcie.link.width.current", 1))
READING(PCIE_GENERATION_MAX, "pcie_generation_max", FIXED, UNSIGNED, NONE, GAUGE, PCIE, "MAX-GEN",
	"Highest PCIe generation of this GPU in this slot",
	FROM_CONTROL(read_fastest_link)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetMaxPcieLinkGeneration, &value)
	SMI("pcie.link.gen.max", NULL, NUMBER) SMI_COMPARED("pcie.link.gen.max", 1))
READING(PCIE_WIDTH_MAX, "pcie_width_max", FIXED, UNSIGNED, NONE, GAUGE, PCIE, "MAX-WIDTH",
	"Most PCIe lanes that the GPU can use",
	FROM_CONTROL(read_widest_link)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetMaxPcieLinkWidth, &value)
	SMI("pcie.link.width.max", NULL, NUMBER) SMI_COMPARED("pcie.link.width.max", 1))
READING(PCIE_REPLAYS, "pcie_replays", SLOW, UNSIGNED, NONE, COUNTER, PCIE, "REPLAYS",
	"PCIe packets sent again",
	FROM_CONTROL(control_read_replays)
	FROM_NVML_CALL(unsigned, nvmlDeviceGetPcieReplayCounter, &value)
	DCGM(13, "DEV_PCIE_REPLAY_COUNTER", COUNTER, "PCIe packets sent again"))
READING(NVLINK_LINKS, "nvlink_links", SLOW, UNSIGNED, NONE, GAUGE, NVLINK, "NVLINKS",
	"NVLinks that answer, up or down",
	FROM_CONTROL(read_nvlinks) FROM_NVML_GROUP(read_nvlinks))
READING(ECC_ENABLED, "ecc_enabled", FIXED, BOOL, NONE, GAUGE, ECC, "ECC",
	"Error correction is on",
	FROM_CONTROL(read_ecc_mode) FROM_NVML_GROUP(read_ecc_modes)
	SMI("ecc.mode.current", NULL, ENABLED))
READING(ECC_CORRECTED_VOLATILE, "ecc_corrected_volatile", SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Corrected errors since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_total)
	SMI("ecc.errors.corrected.volatile.total", NULL, NUMBER)
	SMI_COMPARED("ecc.errors.corrected.volatile.total", 1))
READING(ECC_UNCORRECTED_VOLATILE, "ecc_uncorrected_volatile",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL, "Uncorrected errors since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_total)
	SMI("ecc.errors.uncorrected.volatile.total", NULL, NUMBER)
	SMI_COMPARED("ecc.errors.uncorrected.volatile.total", 1))
READING(ECC_CORRECTED_AGGREGATE, "ecc_corrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL, "Corrected errors in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_total)
	SMI("ecc.errors.corrected.aggregate.total", NULL, NUMBER)
	SMI_COMPARED("ecc.errors.corrected.aggregate.total", 1))
READING(ECC_UNCORRECTED_AGGREGATE, "ecc_uncorrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL, "Uncorrected errors in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_total)
	SMI("ecc.errors.uncorrected.aggregate.total", NULL, NUMBER)
	SMI_COMPARED("ecc.errors.uncorrected.aggregate.total", 1))
READING(ECC_DRAM_CORRECTED_VOLATILE, "ecc_dram_corrected_volatile",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Corrected errors in video memory since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_DRAM)
	SMI("ecc.errors.corrected.volatile.dram", NULL, NUMBER))
READING(ECC_DRAM_UNCORRECTED_VOLATILE, "ecc_dram_uncorrected_volatile",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Uncorrected errors in video memory since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_DRAM)
	SMI("ecc.errors.uncorrected.volatile.dram", NULL, NUMBER))
READING(ECC_DRAM_CORRECTED_AGGREGATE, "ecc_dram_corrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Corrected errors in video memory in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_DRAM)
	SMI("ecc.errors.corrected.aggregate.dram", NULL, NUMBER))
READING(ECC_DRAM_UNCORRECTED_AGGREGATE, "ecc_dram_uncorrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Uncorrected errors in video memory in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_DRAM)
	SMI("ecc.errors.uncorrected.aggregate.dram", NULL, NUMBER))
READING(ECC_SRAM_CORRECTED_VOLATILE, "ecc_sram_corrected_volatile",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Corrected errors on the chip since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_SRAM)
	SMI("ecc.errors.corrected.volatile.sram", NULL, NUMBER))
READING(ECC_SRAM_UNCORRECTED_VOLATILE, "ecc_sram_uncorrected_volatile",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Uncorrected errors on the chip since the driver was loaded",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_SRAM)
	SMI("ecc.errors.uncorrected.volatile.sram", NULL, NUMBER))
READING(ECC_SRAM_CORRECTED_AGGREGATE, "ecc_sram_corrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL, "Corrected errors on the chip in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_SRAM)
	SMI("ecc.errors.corrected.aggregate.sram", NULL, NUMBER))
READING(ECC_SRAM_UNCORRECTED_AGGREGATE, "ecc_sram_uncorrected_aggregate",
	SLOW, UNSIGNED, NONE, COUNTER, ECC, NULL,
	"Uncorrected errors on the chip in the GPU's life",
	FROM_PAGE() FROM_NVML(read_ecc_place, NVML_IN_SRAM)
	SMI("ecc.errors.uncorrected.aggregate.sram", NULL, NUMBER))
READING(REMAPPED_ROWS_CORRECTED, "remapped_rows_corrected",
	SLOW, UNSIGNED, NONE, GAUGE, REPAIRS, NULL, "Memory rows replaced after corrected errors",
	FROM_PAGE() FROM_CONTROL(read_remapped_rows) FROM_NVML_GROUP(read_remapped_rows)
	SMI("remapped_rows.correctable", NULL, NUMBER, "remapped_rows.sbe")
	DCGM(14, "DEV_CORRECTABLE_REMAPPED_ROWS", COUNTER, "Rows replaced after corrected errors"))
READING(REMAPPED_ROWS_UNCORRECTED, "remapped_rows_uncorrected",
	SLOW, UNSIGNED, NONE, GAUGE, REPAIRS, NULL, "Memory rows replaced after uncorrected errors",
	FROM_PAGE() FROM_CONTROL(read_remapped_rows) FROM_NVML_GROUP(read_remapped_rows)
	SMI("remapped_rows.uncorrectable", NULL, NUMBER, "remapped_rows.dbe")
	DCGM(15, "DEV_UNCORRECTABLE_REMAPPED_ROWS", COUNTER,
	     "Rows replaced after uncorrected errors"))
READING(REMAP_PENDING, "remap_pending", SLOW, BOOL, NONE, GAUGE, REPAIRS, NULL,
	"A row will be replaced at the next reset",
	FROM_PAGE() FROM_CONTROL(read_remapped_rows) FROM_NVML_GROUP(read_remapped_rows)
	SMI("remapped_rows.pending", NULL, YES))
READING(REMAP_FAILED, "remap_failed", SLOW, BOOL, NONE, GAUGE, REPAIRS, NULL,
	"A row could not be replaced",
	FROM_PAGE() FROM_CONTROL(read_remapped_rows) FROM_NVML_GROUP(read_remapped_rows)
	SMI("remapped_rows.failure", NULL, YES)
	DCGM(16, "DEV_ROW_REMAP_FAILURE", GAUGE, "A row could not be replaced"))
READING(MIG_ENABLED, "mig_enabled", FIXED, BOOL, NONE, GAUGE, MODES, "MIG",
	"The GPU is split into instances",
	FROM_CONTROL(read_mig_mode) FROM_NVML_GROUP(read_mig_modes)
	SMI("mig.mode.current", NULL, ENABLED))
READING(MIG_INSTANCES, "mig_instances", SLOW, UNSIGNED, NONE, GAUGE, MODES, NULL,
	"How many GPU instances there are",
	FROM_CONTROL(read_mig_instances))
READING(COMPUTE_CAPABILITY, "compute_capability", FIXED, UNSIGNED, NONE, GAUGE, GPU, NULL,
	"CUDA's compute capability without its dot: 90 is 9.0",
	FROM_CONTROL(read_compute_capability) FROM_NVML(read_compute_capability)
	IN_TENTHS() SMI("compute_cap", NULL, VERSION))
READING(COMPUTE_MODE, "compute_mode", FIXED, UNSIGNED, NONE, GAUGE, MODES, NULL,
	"Who may compute: 0 anyone, 1 one thread, 2 nobody, 3 one process",
	FROM_CONTROL(read_compute_mode) FROM_NVML_CALL(unsigned, nvmlDeviceGetComputeMode, &value)
	NAMES(compute_mode_names) SMI("compute_mode", NULL, NAMED))
READING(PERSISTENCE_ENABLED, "persistence_enabled", FIXED, BOOL, NONE, GAUGE, MODES, NULL,
	"The GPU keeps running while nothing uses it",
	FROM_NVML_CALL(unsigned, nvmlDeviceGetPersistenceMode, &value)
	SMI("persistence_mode", NULL, ENABLED))
READING(RECOVERY_ACTION, "recovery_action", SLOW, UNSIGNED, NONE, GAUGE, GPU, NULL,
	"What the driver asks for: 0 nothing, 1 a reset, 2 a reboot, 3 an end to peer traffic, "
	"4 an end to all work and a reset, 5 recovery of the IMEX domain, "
	"6 a reset of its PCIe bus, 7 a reboot of the whole system",
	FROM_CONTROL(read_recovery_action) FROM_NVML_ID(NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, 230)
	NAMES(recovery_action_names) SMI("gpu_recovery_action", NULL, NAMED))
READING(SW_POWER_CAP_TIME_US, "sw_power_cap_time_us",
	SLOW, UNSIGNED, MICROSECONDS, COUNTER, SLOWDOWNS, NULL,
	"Time for which the power limit has held the clocks down",
	FROM_PAGE() FROM_NVML_ID(NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP, 74)
	TOLERANCE(1500000, 0) SMI("clocks_event_reasons_counters.sw_power_cap", "us", NUMBER))
READING(SYNC_BOOST_TIME_US, "sync_boost_time_us",
	SLOW, UNSIGNED, MICROSECONDS, COUNTER, SLOWDOWNS, NULL,
	"Time for which slower GPUs of its sync boost group have held the clocks down",
	FROM_PAGE() FROM_NVML_ID(NVML_FI_DEV_CLOCKS_EVENT_REASON_SYNC_BOOST, 76)
	TOLERANCE(1500000, 0) SMI("clocks_event_reasons_counters.sync_boost", "us", NUMBER))
READING(SW_THERMAL_SLOWDOWN_TIME_US, "sw_thermal_slowdown_time_us",
	SLOW, UNSIGNED, MICROSECONDS, COUNTER, SLOWDOWNS, NULL,
	"Time for which the firmware has held the clocks down for heat",
	FROM_PAGE() FROM_NVML_ID(NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN, 269)
	TOLERANCE(1500000, 0)
	SMI("clocks_event_reasons_counters.sw_thermal_slowdown", "us", NUMBER))
READING(HW_THERMAL_SLOWDOWN_TIME_US, "hw_thermal_slowdown_time_us",
	SLOW, UNSIGNED, MICROSECONDS, COUNTER, SLOWDOWNS, NULL,
	"Time for which the hardware has held the clocks down for heat",
	FROM_NVML_ID(NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN, 270) TOLERANCE(1500000, 0)
	SMI("clocks_event_reasons_counters.hw_thermal_slowdown", "us", NUMBER))
READING(HW_POWER_BRAKE_SLOWDOWN_TIME_US, "hw_power_brake_slowdown_time_us",
	SLOW, UNSIGNED, MICROSECONDS, COUNTER, SLOWDOWNS, NULL,
	"Time for which the power supply's brake has held the clocks down",
	FROM_NVML_ID(NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN, 271)
	TOLERANCE(1500000, 0)
	SMI("clocks_event_reasons_counters.hw_power_brake_slowdown", "us", NUMBER))
READING(RESET_STATUS, "reset_status", STATUS, UNSIGNED, NONE, GAUGE, GPU, NULL,
	"What the firmware asks for: 0 nothing, 1 a reset, 2 an end to all work and a reset",
	FROM_CONTROL(control_read_reset_status) FROM_NVML(nvml_read_reset_status)
	NAMES(reset_status_names))
READING(FABRIC_STATE, "fabric_state", STATUS, UNSIGNED, NONE, GAUGE, FABRIC, NULL,
	"Joining the NVLink fabric: 1 not started, 2 in progress, 3 done, 4 failed",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric)
	NAMES(fabric_state_names) SMI("fabric.state", NULL, FABRIC_STATE, .has_bare_gap = true))
READING(FABRIC_FAULTS, "fabric_faults", STATUS, MASK, NONE, GAUGE, FABRIC, NULL,
	"What the fabric reports, as bits: 0x1 degraded bandwidth, 0x2 route recovery, "
	"0x4 unhealthy route, 0x8 access timeout recovery, 0x10 incorrect configuration, "
	"0x20 no partition, 0x40 otherwise limited, 0x80 otherwise unhealthy",
	FROM_CONTROL(control_read_fabric) FROM_NVML_GROUP(nvml_read_fabric))
READING(SRAM_THRESHOLD_EXCEEDED, "sram_threshold_exceeded", FIXED, BOOL, NONE, GAUGE, ECC, NULL,
	"Uncorrected errors on the chip have passed NVIDIA's limit for its life",
	FROM_CONTROL(control_read_sram_errors) FROM_NVML_GROUP(nvml_read_sram_errors)
	SMI("ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", NULL, YES))
READING(RETIRED_PAGES, "retired_pages", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS, NULL,
	"Memory pages taken out of use after errors, on GPUs that do not remap rows",
	FROM_CONTROL(control_read_retired_pages) FROM_NVML_GROUP(nvml_read_retired_pages))
READING(RETIREMENT_PENDING, "retirement_pending", FIXED, BOOL, NONE, GAUGE, REPAIRS, NULL,
	"A page will be taken out of use when the GPU next starts",
	FROM_CONTROL(control_read_retired_pages) FROM_NVML_GROUP(nvml_read_retired_pages)
	SMI("retired_pages.pending", NULL, YES))
READING(REPAIR_STATUS, "repair_status", FIXED, UNSIGNED, NONE, GAUGE, REPAIRS, NULL,
	"Spare memory channels and processors: 0 none needed, 1 a repair waits for a reset, "
	"2 the memory cannot be repaired",
	FROM_CONTROL(control_read_repair_status) NAMES(repair_status_names))
READING(MEM_MAX_TEMPERATURE_C, "mem_max_temperature_c",
	HOURLY, SIGNED, CELSIUS, GAUGE, TEMPERATURE, NULL,
	"Temperature of the memory at which the GPU slows itself down",
	FROM_NVML(read_threshold, NVML_MEMORY_THRESHOLD))
READING(C2C_ENABLED, "c2c_enabled", FIXED, BOOL, NONE, GAUGE, PCIE, NULL,
	"A chip-to-chip link to the CPU carries the data, instead of PCIe",
	FROM_CONTROL(control_read_c2c) FROM_NVML(nvml_read_c2c) SMI("c2c.mode", NULL, ENABLED))
READING(PCIE_PORT_GENERATION, "pcie_port_generation", FIXED, UNSIGNED, NONE, GAUGE, PCIE, NULL,
	"Highest PCIe generation of the port that the GPU is plugged into",
	FROM_CONTROL(control_read_port))
READING(PCIE_PORT_WIDTH, "pcie_port_width", FIXED, UNSIGNED, NONE, GAUGE, PCIE, NULL,
	"Most PCIe lanes that this port can use",
	FROM_CONTROL(control_read_port))
READING(PCIE_CORRECTED_ERRORS, "pcie_corrected_errors", STATUS, UNSIGNED, NONE, COUNTER, PCIE, NULL,
	"PCIe errors that the link has corrected",
	FROM_CONTROL(control_read_pcie_errors)
	FROM_NVML_ID(NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS, 173))
READING(PCIE_UNCORRECTED_ERRORS, "pcie_uncorrected_errors",
	STATUS, UNSIGNED, NONE, COUNTER, PCIE, NULL,
	"Fatal and nonfatal PCIe errors; the GPU counts each kind in 8 bits",
	FROM_CONTROL(control_read_pcie_errors) FROM_NVML(nvml_read_uncorrected_pcie_errors))
READING(NVLINK_ERRORS, "nvlink_errors", STATUS, UNSIGNED, NONE, COUNTER, NVLINK, NULL,
	"Damaged packets, replays and recoveries on all NVLinks",
	FROM_CONTROL(control_read_nvlink_errors) FROM_NVML(nvml_read_nvlink_errors))
READING(NVLINK_CONNECTED_LINKS, "nvlink_connected_links", SLOW, UNSIGNED, NONE, GAUGE, NVLINK, NULL,
	"NVLinks that have found something at their far end, up or down",
	FROM_CONTROL(read_nvlinks))
READING(INFOROM_CORRUPTED, "inforom_corrupted", HOURLY, BOOL, NONE, GAUGE, FIRMWARE, NULL,
	"The flash memory that holds the GPU's settings and error history fails its checksums",
	FROM_NVML(nvml_read_inforom) SMI("inforom.checksum_validation", NULL, CORRUPTED))
#include "lib/telemetry/details/detail_table.h"
/* clang-format on */

/* The fields that each `sample` command shows by default, in their order. */
#define CLOCK_COLUMNS "graphics_clock_mhz,sm_clock_mhz,mem_clock_mhz,video_clock_mhz,pstate"
#define POWER_COLUMNS "power_mw,power_average_mw,power_instant_mw,power_limit_mw,energy_counter_mj"
#define THERMAL_COLUMNS "temperature_c,mem_temperature_c,fan_speed_percent"
#define PCIE_COLUMNS                                                                               \
	"pcie_tx_kbps,pcie_rx_kbps,pcie_generation,pcie_width,pcie_generation_max,pcie_width_max," \
	"pcie_replays"
/* `sample all` shows these after power and the clocks. */
#define OTHER_COLUMNS                                                                      \
	"temperature_c,mem_temperature_c,gpu_utilization_percent,mem_utilization_percent," \
	"mem_used_bytes,mem_total_bytes,mem_free_bytes,mem_reserved_bytes,pcie_tx_kbps,"   \
	"pcie_rx_kbps,nvlink_active_links"
/* As a table, `sample all` shows only these. A narrow terminal loses the last ones first. */
#define SUMMARY_COLUMNS                                                                           \
	"gpu_utilization_percent,power_mw,temperature_c,graphics_clock_mhz,mem_used_bytes,"       \
	"mem_total_bytes,sm_clock_mhz,mem_clock_mhz,energy_counter_mj,pcie_tx_kbps,pcie_rx_kbps," \
	"nvlink_active_links"

#undef READING
#undef DETAIL
#undef ROW
#undef FROM_PAGE
#undef FROM_CONTROL
#undef FROM_NVML
#undef FROM_NVML_GROUP
#undef FROM_NVML_CALL
#undef FROM_NVML_ID
#undef TOLERANCE
#undef NAMES
#undef IN_TENTHS
#undef SMI
#undef SMI_COMPARED
#undef DCGM
#undef OTLP
