// SPDX-License-Identifier: MIT
/* The parts of `smi -q` about a GPU at work: its load, temperatures, power and clocks. */
#include "commands/smi/report/layout.h"
#include "lib/telemetry/clock_reasons.h"

/* clang-format off */
#define SAMPLED(label, field, spelling, unit) \
	{ label, NULL, FROM(field, spelling), .suffix = (unit), .if_stale = "Not Found" }
#define SAMPLES(label, kind, spelling, unit) \
	label, NULL, EACH(SAMPLES, kind), .is_on_request = true, CHILDREN( \
		SAMPLED("Duration", "duration", HUNDREDTHS, " sec"), \
		SAMPLED("Number of Samples", "count", NUMBER, ""), \
		SAMPLED("Max", "max", spelling, unit), \
		SAMPLED("Min", "min", spelling, unit), \
		SAMPLED("Avg", "mean", spelling, unit))

#define REASON(bit) FROM("clocks_event_reasons", REASON), .value.reason = REASON_##bit
#define REASONS(prefix) CHILDREN( \
	{ "Idle", prefix "gpu_idle", REASON(GPU_IDLE) }, \
	{ "Applications Clocks Setting", prefix "applications_clocks_setting", \
	  REASON(APPLICATIONS_CLOCKS) }, \
	{ "SW Power Cap", prefix "sw_power_cap", REASON(SW_POWER_CAP) }, \
	{ "HW Slowdown", prefix "hw_slowdown", REASON(HW_SLOWDOWN) }, \
	{ "HW Thermal Slowdown", prefix "hw_thermal_slowdown", REASON(HW_THERMAL), \
	  .is_indented = true }, \
	{ "HW Power Brake Slowdown", prefix "hw_power_brake_slowdown", REASON(POWER_BRAKE), \
	  .is_indented = true }, \
	{ "Sync Boost", prefix "sync_boost", REASON(SYNC_BOOST) }, \
	{ "SW Thermal Slowdown", prefix "sw_thermal_slowdown", REASON(SW_THERMAL) }, \
	{ "Display Clock Setting", prefix "display_clocks_setting", REASON(DISPLAY_CLOCKS) }, \
	{ "Board Limit", prefix "board_limit", REASON(BOARD_LIMIT), SINCE(615) }, \
	{ "Reliability", prefix "reliability", REASON(RELIABILITY), SINCE(615) })

#define COUNTER(label, element, column) \
	{ label, "clocks_event_reasons_counters_" element, AS("clocks_event_reasons_counters." column) }

const struct layout_entry layout_of_performance[] = {
	{ "Performance State", "performance_state", AS("pstate") },
	{ "Clocks Throttle Reasons", "clocks_throttle_reasons", BEFORE(535),
	  REASONS("clocks_throttle_reason_") },
	{ "Clocks Event Reasons", "clocks_event_reasons", SINCE(535),
	  REASONS("clocks_event_reason_") },
	{ "Clocks Event Reasons Counters", "clocks_event_reasons_counters", SINCE(575), CHILDREN(
		COUNTER("SW Power Capping", "sw_power_cap", "sw_power_cap"),
		COUNTER("Sync Boost", "sync_boost", "sync_boost"),
		COUNTER("SW Thermal Slowdown", "sw_therm_slowdown", "sw_thermal_slowdown"),
		COUNTER("HW Thermal Slowdown", "hw_therm_slowdown", "hw_thermal_slowdown"),
		COUNTER("HW Power Braking", "hw_power_brake", "hw_power_brake_slowdown")) },
	{ "Sparse Operation Mode", "sparse_operation_mode", UNREAD, SINCE(550),
	  BACKPORT(535, 161) },
	{ 0 },
};

const struct layout_entry layout_of_load[] = {
	{ "FB Memory Usage", "fb_memory_usage", IN(MEMORY), CHILDREN(
		{ "Total", "total", AS("memory.total") },
		{ "Reserved", "reserved", AS("memory.reserved"), SINCE(510) },
		{ "Used", "used", AS("memory.used") },
		{ "Free", "free", AS("memory.free") }) },
	{ "BAR1 Memory Usage", "bar1_memory_usage", IN(MEMORY), CHILDREN(
		{ "Total", "total", MIB_IN("bar1_total_bytes") },
		{ "Used", "used", MIB_IN("bar1_used_bytes") },
		{ "Free", "free", MIB_IN("bar1_free_bytes") }) },
	{ "Conf Compute Protected Memory Usage", "cc_protected_memory_usage", IN(MEMORY), SINCE(535),
	  CHILDREN(
		{ "Total", "total", AS("protected_memory.total") },
		{ "Used", "used", AS("protected_memory.used") },
		{ "Free", "free", AS("protected_memory.free") }) },
	{ "Compute Mode", "compute_mode", AS("compute_mode"), IN(COMPUTE) },
	{ IN(UTILIZATION), CHILDREN(
		{ "Utilization", "utilization", CHILDREN(
			{ "Gpu", "gpu_util", AS("utilization.gpu"), BEFORE(570) },
			{ "GPU", "gpu_util", AS("utilization.gpu"), SINCE(570) },
			{ "Memory", "memory_util", AS("utilization.memory") },
			{ "Encoder", "encoder_util", AS("utilization.encoder") },
			{ "Decoder", "decoder_util", AS("utilization.decoder") },
			{ "JPEG", "jpeg_util", AS("utilization.jpeg"), SINCE(535) },
			{ "OFA", "ofa_util", AS("utilization.ofa"), SINCE(535) }) },
		{ SAMPLES("GPU Utilization Samples", SAMPLES_OF_GPU, NUMBER, " %") },
		{ SAMPLES("Memory Utilization Samples", SAMPLES_OF_MEMORY, NUMBER, " %") },
		{ SAMPLES("ENC Utilization Samples", SAMPLES_OF_ENCODER, NUMBER, " %") },
		{ SAMPLES("DEC Utilization Samples", SAMPLES_OF_DECODER, NUMBER, " %") }) },
	{ "Encoder Stats", "encoder_stats", IN(ENCODER_STATS), CHILDREN(
		{ "Active Sessions", "session_count", AS("encoder.stats.sessionCount") },
		{ "Average FPS", "average_fps", AS("encoder.stats.averageFps") },
		{ "Average Latency", "average_latency", AS("encoder.stats.averageLatency") }) },
	{ "FBC Stats", "fbc_stats", IN(FBC_STATS), CHILDREN(
		{ "Active Sessions", "session_count", FROM("fbc_sessions", NUMBER) },
		{ "Average FPS", "average_fps", FROM("fbc_fps", NUMBER) },
		{ "Average Latency", "average_latency", FROM("fbc_latency_us", NUMBER) }) },
	{ 0 },
};

#define CELSIUS(field) FROM(field, NUMBER), .suffix = " C"
/* Driver 610 adds a word to the labels of these. */
#define SPECIFIED(label, element, field) \
	{ label, element, CELSIUS(field), BEFORE(610) }, \
	{ label " Specification", element, CELSIUS(field), SINCE(610) }

static const struct layout_entry temperatures[] = {
	{ "GPU Current Temp", "gpu_temp", CELSIUS("temperature_c") },
	{ "GPU Current Max Temp", "gpu_temp_max", UNREAD, SINCE(615) },
	{ "GPU T.Limit Temp", "gpu_temp_tlimit", CELSIUS("temperature_margin_c"), SINCE(525), BEFORE(610) },
	{ "GPU Current T.Limit Temp", "gpu_temp_tlimit", CELSIUS("temperature_margin_c"), SINCE(610) },
	{ .kind = WITHOUT_MARGINS, CHILDREN(
		{ "GPU Shutdown Temp", "gpu_temp_max_threshold", CELSIUS("shutdown_temperature_c") },
		{ "GPU Slowdown Temp", "gpu_temp_slow_threshold", CELSIUS("slowdown_temperature_c") },
		{ "GPU Max Operating Temp", "gpu_temp_max_gpu_threshold", CELSIUS("gpu_max_temperature_c") }) },
	{ .kind = WITH_MARGINS, CHILDREN(
		SPECIFIED("GPU Shutdown T.Limit Temp", "gpu_temp_max_tlimit_threshold",
			  "shutdown_margin_c"),
		SPECIFIED("GPU Slowdown T.Limit Temp", "gpu_temp_slow_tlimit_threshold",
			  "slowdown_margin_c"),
		SPECIFIED("GPU Max Operating T.Limit Temp", "gpu_temp_max_gpu_tlimit_threshold",
			  "gpu_max_margin_c")) },
	{ SINCE(460), CHILDREN(
		SPECIFIED("GPU Target Temperature", "gpu_target_temperature", "target_temperature_c")) },
	{ "Memory Current Temp", "memory_temp", CELSIUS("mem_temperature_c") },
	{ "Memory Max Operating Temp", "gpu_temp_max_mem_threshold", CELSIUS("mem_max_temperature_c"),
	  .kind = WITHOUT_MARGINS },
	{ .kind = WITH_MARGINS, CHILDREN(
		SPECIFIED("Memory Max Operating T.Limit Temp", "gpu_temp_max_mem_tlimit_threshold",
			  "mem_max_margin_c")) },
	{ 0 },
};

const struct layout_entry layout_of_temperatures[] = {
	{ "Temperature", "temperature", IN(TEMPERATURE), .children = temperatures },
	{ "Supported GPU Target Temp", "supported_gpu_target_temp",
	  ONLY_IN(SUPPORTED_GPU_TARGET_TEMP), SINCE(460), CHILDREN(
		{ "GPU Target Temp Min", "gpu_target_temp_min", CELSIUS("target_temperature_min_c") },
		{ "GPU Target Temp Max", "gpu_target_temp_max", CELSIUS("target_temperature_max_c") }) },
	{ 0 },
};

#define POWER_STATE \
	{ NULL, "power_state", FROM("pstate", NAMED), DEPRECATED_FROM(SMI_DEPRECATES_POWER_STATE) }
/* Each argument gives a value, as AS() does. */
#define DRAW(usual, average, instant) \
	{ "Power Draw", "power_draw", usual, BEFORE(570) }, \
	{ "Average Power Draw", "average_power_draw", average, SINCE(570) }, \
	{ "Instantaneous Power Draw", "instant_power_draw", instant, SINCE(570) }
#define LIMITS(prefix) \
	{ "Current Power Limit", "current_power_limit", AS(prefix "enforced.power.limit") }, \
	{ "Requested Power Limit", "requested_power_limit", AS(prefix "power.limit") }, \
	{ "Default Power Limit", "default_power_limit", AS(prefix "power.default_limit") }
#define RANGE(prefix) \
	{ "Min Power Limit", "min_power_limit", AS(prefix "power.min_limit") }, \
	{ "Max Power Limit", "max_power_limit", AS(prefix "power.max_limit") }
#define WATTS_IN(field) FROM(field, WATTS), .suffix = " W"

static const struct layout_entry power_readings[] = {
	{ "Power Readings", "power_readings", BEFORE(530), CHILDREN(
		POWER_STATE,
		{ "Power Management", "power_management", AS("power.management") },
		{ "Power Draw", "power_draw", AS("power.draw") },
		{ "Power Limit", "power_limit", AS("power.limit") },
		{ "Default Power Limit", "default_power_limit", AS("power.default_limit") },
		{ "Enforced Power Limit", "enforced_power_limit", AS("enforced.power.limit") },
		RANGE("")) },
	{ "GPU Power Readings", "gpu_power_readings", SINCE(530), CHILDREN(
		POWER_STATE,
		DRAW(AS("power.draw"), AS("power.draw.average"), AS("power.draw.instant")),
		{ BEFORE(610), CHILDREN(LIMITS("")) },
		{ "GPU Ceiling Power Limit", "gpu_ceiling_power_limit", SINCE(610),
		  CHILDREN(LIMITS("")) },
		{ "GPU Base Power", "gpu_base_power", SINCE(610), CHILDREN(
			{ "Current Base Power", "current_base_power", AS("gpu.base.current") },
			{ "Requested Base Power", "requested_base_power", AS("gpu.base.requested") },
			{ "Default Base Power", "default_base_power", AS("gpu.base.default") },
			{ NULL, "adaptive_tgp_adjusted_base_power", UNREAD, SINCE(615) }) },
		/* The XML has the limits in their earlier place too, where Telegraf reads them. */
		{ SINCE(615), CHILDREN(
			{ NULL, "current_power_limit", AS("enforced.power.limit") },
			{ NULL, "requested_power_limit", AS("power.limit") },
			{ NULL, "default_power_limit", AS("power.default_limit") }) },
		RANGE("")) },
	{ SAMPLES("Power Samples", SAMPLES_OF_POWER, WATTS, " W") },
	/* The space at the end of this label is nvidia-smi's. */
	{ "GPU Memory Power Readings ", "gpu_memory_power_readings", SINCE(550), CHILDREN(
		DRAW(WATTS_IN("mem_power_average_mw"), WATTS_IN("mem_power_average_mw"),
		     WATTS_IN("mem_power_instant_mw"))) },
	{ "Module Power Readings", "module_power_readings", SINCE(530), CHILDREN(
		POWER_STATE,
		DRAW(AS("module.power.draw.average"), AS("module.power.draw.average"),
		     AS("module.power.draw.instant")),
		LIMITS("module."), RANGE("module.")) },
	{ 0 },
};

const struct layout_entry layout_of_power[] = {
	{ IN(POWER), .children = power_readings },
	{ "Power Smoothing", "power_smoothing", AS("power_smoothing.enabled"), IN(POWER_SMOOTHING),
	  SINCE(570) },
	{ "Workload Power Profiles", "power_profiles", IN(POWER_PROFILES), SINCE(570), CHILDREN(
		{ "Requested Profiles", "power_profile_requested_profiles",
		  FROM("power_profiles_requested", BIT_NUMBERS) },
		{ "Enforced Profiles", "power_profile_enforced_profiles",
		  FROM("power_profiles_enforced", BIT_NUMBERS) }) },
	{ "EDPp Multiplier", "edpp_multiplier", AS("edpp_multiplier"), .suffix = "%", IN(POWER),
	  SINCE(590) },
	{ 0 },
};

#define MHZ_IN(field) FROM(field, NUMBER), .suffix = " MHz"
#define APPLICATION_CLOCKS(prefix) CHILDREN( \
	{ "Graphics", "graphics_clock", AS(prefix ".graphics") }, \
	{ "Memory", "mem_clock", AS(prefix ".memory") })

const struct layout_entry layout_of_clocks[] = {
	{ "Clocks", "clocks", CHILDREN(
		{ "Graphics", "graphics_clock", AS("clocks.current.graphics") },
		{ "SM", "sm_clock", AS("clocks.current.sm") },
		{ "Memory", "mem_clock", AS("clocks.current.memory") },
		{ "Video", "video_clock", AS("clocks.current.video") }) },
	{ "Applications Clocks", "applications_clocks", APPLICATION_CLOCKS("clocks.applications") },
	{ "Default Applications Clocks", "default_applications_clocks",
	  APPLICATION_CLOCKS("clocks.default_applications") },
	{ "Deferred Clocks", "deferred_clocks", SINCE(525), CHILDREN(
		{ "Memory", "mem_clock", UNREAD }) },
	{ "Max Clocks", "max_clocks", CHILDREN(
		{ "Graphics", "graphics_clock", AS("clocks.max.graphics") },
		{ "SM", "sm_clock", AS("clocks.max.sm") },
		{ "Memory", "mem_clock", AS("clocks.max.memory") },
		{ "Video", "video_clock", MHZ_IN("video_clock_max_mhz") }) },
	{ "Max Customer Boost Clocks", "max_customer_boost_clocks", CHILDREN(
		{ "Graphics", "graphics_clock", MHZ_IN("graphics_clock_boost_max_mhz") }) },
	{ SAMPLES("SM Clock Samples", SAMPLES_OF_SM_CLOCK, NUMBER, " MHz") },
	{ SAMPLES("Memory Clock Samples", SAMPLES_OF_MEMORY_CLOCK, NUMBER, " MHz") },
	{ "Clock Policy", "clock_policy", CHILDREN(
		{ "Auto Boost", "auto_boost", UNREAD },
		{ "Auto Boost Default", "auto_boost_default", UNREAD }) },
	{ "DLA Clocks", "dla_clocks", SINCE(615), CHILDREN(
		{ "Engine", "dla_cur_engine_clock", UNREAD },
		{ "Max Engine", "dla_max_engine_clock", UNREAD }) },
	{ 0 },
};
/* clang-format on */
