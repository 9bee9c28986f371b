// SPDX-License-Identifier: MIT
/* What each element of an `nvidia-smi -q -x` file means, in every spelling since driver 3xx. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/util.h"
#include "lib/base/value.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/devices.h"
#include "sim/machine/create/identifiers.h"
#include "sim/machine/create/smi.h"

#define MIG_DEVICE "mig_devices/mig_device"

enum xml_form {
	TALLY,
	SMALL,
	PERCENT,
	CELSIUS,
	MHZ,
	WATTS,
	BYTES,
	RATE,
	DURATION,
	WIDTH,
	BANKS,
	PSTATE,
	SWITCH,
};

/* How a number is written, what it is multiplied by, and the most that it may then be. */
static const struct {
	const char *unit, *example;
	int64_t scale, max;
} forms[] = {
	[TALLY] = { "", "0", 1, INT64_MAX / 16 },
	[SMALL] = { "", "1", 1, INT32_MAX },
	[PERCENT] = { "%", "65 %", 1, 1000 },
	[CELSIUS] = { "C", "40 C", 1, 1000 },
	[MHZ] = { "MHz", "1980 MHz", 1, 1000000 },
	[WATTS] = { "W", "68.57 W", 1000, UINT32_MAX },
	[BYTES] = { "MiB", "81559 MiB", MIB, INT64_C(1) << 42 },
	[RATE] = { "KB/s", "502 KB/s", KIB, INT64_C(1) << 42 },
	[DURATION] = { "us", "7015662857 us", 1000, INT64_MAX / 16 },
	[WIDTH] = { "x", "16x", 1, 63 },
	[BANKS] = { "bank(s)", "640 bank(s)", 1, INT32_MAX },
	[PSTATE] = { "", "P0", 1, 15 },
	[SWITCH] = { "", "Enabled", 1, 1 },
};

struct xml_field {
	const char *path;
	enum xml_form form;
	size_t offset;
};

#define GPU(member) offsetof(struct sim_gpu, member)
#define LINK "pci/pci_gpu_link_info/"
#define CEILING "power_readings/gpu_ceiling_power_limit/" /* from driver 610 */
#define COUNTER "clocks_event_reasons_counters/clocks_event_reasons_counters_"
#define THROTTLED(kind) GPU(throttling.ns[SIM_THROTTLE_##kind])
#define SRAM_SOURCE "ecc_errors/aggregate_uncorrectable_sram_sources/sram_"
#define RETIRED "retired_pages/"
#define HISTOGRAM "remapped_rows/row_remapper_histogram/row_remapper_histogram_"

/* "gpu_power_readings" is looked up by its older name, "power_readings". */
static const struct xml_field gpu_fields[] = {
	{ "persistence_mode", SWITCH, GPU(persistence) },
	{ "display_active", SWITCH, GPU(display_active) },
	{ "c2c_mode", SWITCH, GPU(c2c) },
	{ "mig_mode/current_mig", SWITCH, GPU(mig.enabled) },
	{ "mig_mode/pending_mig", SWITCH, GPU(mig.pending_enabled) },
	{ LINK "pcie_gen/max_link_gen", SMALL, GPU(pcie_max_generation) },
	{ LINK "pcie_gen/max_device_link_gen", SMALL, GPU(pcie_device_max_generation) },
	{ LINK "pcie_gen/max_host_link_gen", SMALL, GPU(pcie_host_max_generation) },
	{ LINK "pcie_gen/current_link_gen", SMALL, GPU(busy.pcie_generation) },
	{ LINK "link_widths/max_link_width", WIDTH, GPU(pcie_max_width) },
	{ LINK "link_widths/current_link_width", WIDTH, GPU(busy.pcie_width) },
	{ "pci/replay_counter", TALLY, GPU(pcie_replays) },
	{ "pci/tx_util", RATE, GPU(busy.pcie_tx_bytes_per_s) },
	{ "pci/rx_util", RATE, GPU(busy.pcie_rx_bytes_per_s) },
	{ "fan_speed", PERCENT, GPU(busy.fan_percent) },
	{ "performance_state", PSTATE, GPU(busy.pstate) },
	{ COUNTER "sw_power_cap", DURATION, THROTTLED(POWER) },
	{ COUNTER "sync_boost", DURATION, THROTTLED(SYNC_BOOST) },
	{ COUNTER "sw_therm_slowdown", DURATION, THROTTLED(SW_THERMAL) },
	{ COUNTER "hw_therm_slowdown", DURATION, THROTTLED(HW_THERMAL) },
	{ COUNTER "hw_power_brake", DURATION, THROTTLED(POWER_BRAKE) },
	{ "fb_memory_usage/total", BYTES, GPU(memory.total) },
	{ "fb_memory_usage/reserved", BYTES, GPU(memory.reserved) },
	{ "fb_memory_usage/used", BYTES, GPU(memory.used) },
	{ "fb_memory_usage/free", BYTES, GPU(memory.free) },
	{ "memory_usage/total", BYTES, GPU(memory.total) },
	{ "memory_usage/used", BYTES, GPU(memory.used) },
	{ "memory_usage/free", BYTES, GPU(memory.free) },
	{ "bar1_memory_usage/total", BYTES, GPU(bar1.total) },
	{ "bar1_memory_usage/used", BYTES, GPU(bar1.used) },
	{ "bar1_memory_usage/free", BYTES, GPU(bar1.free) },
	{ "utilization/gpu_util", PERCENT, GPU(busy.gpu_percent) },
	{ "utilization/memory_util", PERCENT, GPU(busy.memory_percent) },
	{ "utilization/encoder_util", PERCENT, GPU(busy.encoder_percent) },
	{ "utilization/decoder_util", PERCENT, GPU(busy.decoder_percent) },
	{ "utilization/jpeg_util", PERCENT, GPU(busy.jpeg_percent) },
	{ "utilization/ofa_util", PERCENT, GPU(busy.ofa_percent) },
	{ "ecc_mode/current_ecc", SWITCH, GPU(ecc.enabled) },
	{ "ecc_mode/pending_ecc", SWITCH, GPU(ecc.pending_enabled) },
	{ "ecc_errors/aggregate/sram_threshold_exceeded", SWITCH,
	  GPU(ecc.sram_threshold_exceeded) },
	{ "ecc_errors/channel_repair_pending", SWITCH, GPU(ecc.channel_repair_pending) },
	{ "ecc_errors/tpc_repair_pending", SWITCH, GPU(ecc.tpc_repair_pending) },
	{ "ecc_errors/unrepairable_memory", SWITCH, GPU(ecc.unrepairable) },
	{ SRAM_SOURCE "l2", TALLY, GPU(ecc.sram_sources[SIM_SRAM_L2]) },
	{ SRAM_SOURCE "sm", TALLY, GPU(ecc.sram_sources[SIM_SRAM_SM]) },
	{ SRAM_SOURCE "pcie", TALLY, GPU(ecc.sram_sources[SIM_SRAM_PCIE]) },
	{ SRAM_SOURCE "microcontroller", TALLY, GPU(ecc.sram_sources[SIM_SRAM_MICROCONTROLLER]) },
	{ SRAM_SOURCE "other", TALLY, GPU(ecc.sram_sources[SIM_SRAM_OTHER]) },
	{ "ecc_errors/volatile/sram_uncorrectable_parity", TALLY, GPU(ecc.since_load.sram_parity) },
	{ "ecc_errors/aggregate/sram_uncorrectable_parity", TALLY, GPU(ecc.lifetime.sram_parity) },
	{ RETIRED "multiple_single_bit_retirement/retired_count", SMALL,
	  GPU(retired_pages.corrected) },
	{ RETIRED "double_bit_retirement/retired_count", SMALL, GPU(retired_pages.uncorrected) },
	{ "remapped_rows/remapped_row_corr", SMALL, GPU(row_remap.corrected) },
	{ "remapped_rows/remapped_row_unc", SMALL, GPU(row_remap.uncorrected) },
	{ "remapped_rows/remapped_row_pending", SWITCH, GPU(row_remap.pending) },
	{ "remapped_rows/remapped_row_failure", SWITCH, GPU(row_remap.failed) },
	{ HISTOGRAM "max", BANKS, GPU(row_remap.banks_max) },
	{ HISTOGRAM "high", BANKS, GPU(row_remap.banks_high) },
	{ HISTOGRAM "partial", BANKS, GPU(row_remap.banks_partial) },
	{ HISTOGRAM "low", BANKS, GPU(row_remap.banks_low) },
	{ HISTOGRAM "none", BANKS, GPU(row_remap.banks_none) },
	{ "temperature/gpu_temp", CELSIUS, GPU(busy.gpu_celsius) },
	{ "temperature/memory_temp", CELSIUS, GPU(busy.memory_celsius) },
	{ "temperature/gpu_temp_max_threshold", CELSIUS, GPU(shutdown_celsius) },
	{ "temperature/gpu_temp_slow_threshold", CELSIUS, GPU(slowdown_celsius) },
	{ "temperature/gpu_temp_max_gpu_threshold", CELSIUS, GPU(gpu_max_celsius) },
	{ "temperature/gpu_temp_max_mem_threshold", CELSIUS, GPU(memory_max_celsius) },
	{ "temperature/gpu_temp_max_tlimit_threshold", CELSIUS, GPU(t_limit.shutdown) },
	{ "temperature/gpu_temp_slow_tlimit_threshold", CELSIUS, GPU(t_limit.slowdown) },
	{ "temperature/gpu_temp_max_gpu_tlimit_threshold", CELSIUS, GPU(t_limit.gpu_max) },
	{ "temperature/gpu_temp_max_mem_tlimit_threshold", CELSIUS, GPU(t_limit.memory_max) },
	{ "power_readings/average_power_draw", WATTS, GPU(busy.power_average_mw) },
	{ "power_readings/instant_power_draw", WATTS, GPU(busy.power_instant_mw) },
	{ "power_readings/power_limit", WATTS, GPU(power_requested_mw) },
	{ "power_readings/requested_power_limit", WATTS, GPU(power_requested_mw) },
	{ "power_readings/enforced_power_limit", WATTS, GPU(power_enforced_mw) },
	{ "power_readings/current_power_limit", WATTS, GPU(power_enforced_mw) },
	{ "power_readings/default_power_limit", WATTS, GPU(power_default_mw) },
	{ CEILING "requested_power_limit", WATTS, GPU(power_requested_mw) },
	{ CEILING "current_power_limit", WATTS, GPU(power_enforced_mw) },
	{ CEILING "default_power_limit", WATTS, GPU(power_default_mw) },
	{ "power_readings/min_power_limit", WATTS, GPU(power_min_mw) },
	{ "power_readings/max_power_limit", WATTS, GPU(power_max_mw) },
	{ "gpu_memory_power_readings/power_draw", WATTS, GPU(busy.memory_average_mw) },
	{ "gpu_memory_power_readings/average_power_draw", WATTS, GPU(busy.memory_average_mw) },
	{ "module_power_readings/power_draw", WATTS, GPU(busy.module_average_mw) },
	{ "module_power_readings/average_power_draw", WATTS, GPU(busy.module_average_mw) },
	{ "module_power_readings/instant_power_draw", WATTS, GPU(busy.module_instant_mw) },
	{ "clocks/graphics_clock", MHZ, GPU(busy.clocks.graphics_mhz) },
	{ "clocks/sm_clock", MHZ, GPU(busy.clocks.sm_mhz) },
	{ "clocks/mem_clock", MHZ, GPU(busy.clocks.memory_mhz) },
	{ "clocks/video_clock", MHZ, GPU(busy.clocks.video_mhz) },
	{ "max_clocks/graphics_clock", MHZ, GPU(max_clocks.graphics_mhz) },
	{ "max_clocks/sm_clock", MHZ, GPU(max_clocks.sm_mhz) },
	{ "max_clocks/mem_clock", MHZ, GPU(max_clocks.memory_mhz) },
	{ "max_clocks/video_clock", MHZ, GPU(max_clocks.video_mhz) },
	{ 0 },
};

#define ECC(member) offsetof(struct sim_ecc_counts, member)

/* Elements that share a member are added up. */
static const struct xml_field ecc_fields[] = {
	{ "sram_correctable", TALLY, ECC(sram_corrected) },
	{ "sram_uncorrectable", TALLY, ECC(sram_uncorrected) },
	{ "sram_uncorrectable_parity", TALLY, ECC(sram_uncorrected) },
	{ "sram_uncorrectable_secded", TALLY, ECC(sram_uncorrected) },
	{ "dram_correctable", TALLY, ECC(dram_corrected) },
	{ "dram_uncorrectable", TALLY, ECC(dram_uncorrected) },
	{ "single_bit/device_memory", TALLY, ECC(dram_corrected) },
	{ "single_bit/total", TALLY, ECC(total_corrected) },
	{ "single_bit/*", TALLY, ECC(sram_corrected) },
	{ "double_bit/device_memory", TALLY, ECC(dram_uncorrected) },
	{ "double_bit/total", TALLY, ECC(total_uncorrected) },
	{ "double_bit/*", TALLY, ECC(sram_uncorrected) },
	{ 0 },
};

#define MIG(member) offsetof(struct sim_mig_instance, member)
#define SHARED "device_attributes/shared/"

/* The SMALL ones are 32 bits wide. */
static const struct xml_field mig_fields[] = {
	{ "gpu_instance_id", SMALL, MIG(gpu_instance_id) },
	{ "compute_instance_id", SMALL, MIG(compute_instance_id) },
	{ SHARED "multiprocessor_count", SMALL, MIG(sm_count) },
	{ SHARED "copy_engine_count", SMALL, MIG(engine_count[SIM_ENGINE_COPY]) },
	{ SHARED "encoder_count", SMALL, MIG(engine_count[SIM_ENGINE_NVENC]) },
	{ SHARED "decoder_count", SMALL, MIG(engine_count[SIM_ENGINE_NVDEC]) },
	{ SHARED "ofa_count", SMALL, MIG(engine_count[SIM_ENGINE_OFA]) },
	{ SHARED "jpg_count", SMALL, MIG(engine_count[SIM_ENGINE_NVJPG]) },
	{ "fb_memory_usage/total", BYTES, MIG(memory.total) },
	{ "fb_memory_usage/reserved", BYTES, MIG(memory.reserved) },
	{ "fb_memory_usage/used", BYTES, MIG(memory.used) },
	{ "fb_memory_usage/free", BYTES, MIG(memory.free) },
	{ "bar1_memory_usage/total", BYTES, MIG(bar1.total) },
	{ "bar1_memory_usage/used", BYTES, MIG(bar1.used) },
	{ "bar1_memory_usage/free", BYTES, MIG(bar1.free) },
	{ 0 },
};

static const struct xml_field process_fields[] = {
	{ "gpu_instance_id", SMALL, offsetof(struct sim_process, gpu_instance_id) },
	{ "compute_instance_id", SMALL, offsetof(struct sim_process, compute_instance_id) },
	{ "used_memory", BYTES, offsetof(struct sim_process, memory_bytes) },
	{ 0 },
};

static bool same(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `path`, or NULL. */
static const char *after(const char *path, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(path, prefix, length) == 0 ? path + length : NULL;
}

static const struct xml_field *find_field(const struct xml_field *fields, const char *path)
{
	for (; fields->path; fields++) {
		size_t length = strcspn(fields->path, "*");
		if (strncmp(path, fields->path, length) == 0 &&
		    (fields->path[length] || !path[length]))
			return fields;
	}
	return NULL;
}

/* In place of a value, nvidia-smi prints N/A or the text of an NVML error. */
static bool is_missing(const char *text)
{
	static const char *const signs[] = {
		"N/A",		"Not ",	       "Unknown", "Error",   "deprecated",
		"Insufficient", "GPU is lost", "reset",	  "Invalid", "Timeout",
		"Uninitial",	"redacted",    "ERR!",
	};
	for (size_t i = 0; i < COUNT(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return !text[0];
}

static bool refuse_value(struct smi_reader *reader, const char *path, const char *text,
			 const char *example)
{
	const char *slash = strrchr(path, '/');
	char name[48], shown[48];
	text_printable(name, sizeof(name), slash ? slash + 1 : path);
	text_printable(shown, sizeof(shown), text);
	return refuse(reader, "<%s> holds '%s'; expected a value such as '%s', or N/A", name, shown,
		      example);
}

static bool parse_switch(const char *text, sim_value *value)
{
	static const char *const words[] = { "Disabled",   "Enabled", "No", "Yes",
					     "Not Active", "Active",  "0",  "1" };
	for (size_t i = 0; i < COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = (sim_value)(i % 2);
			return true;
		}
	}
	return false;
}

static bool parse_quantity(const char *text, enum xml_form form, sim_value *value)
{
	bool negative = form == CELSIUS && *text == '-';
	text += negative || (form == PSTATE && *text == 'P');
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	int64_t scale = forms[form].scale, whole = strtoll(text, &end, 10), thousandths = 0;
	if (*end == '.')
		for (int weight = 100; isdigit((unsigned char)*++end); weight /= 10)
			thousandths += (int64_t)weight * (*end - '0');
	end += strspn(end, " ");
	/* Before driver 331, MiB was written as MB or Mb. */
	bool unit_fits = !*end || same(end, forms[form].unit) ||
			 (form == BYTES && strcasecmp(end, "MB") == 0);
	if (!unit_fits || whole > forms[form].max / scale)
		return false;
	*value = (negative ? -1 : 1) * (whole * scale + thousandths * scale / 1000);
	return true;
}

static bool read_value(struct smi_reader *reader, const char *path, const char *text,
		       enum xml_form form, sim_value *value)
{
	*value = SIM_NA;
	if (form == SWITCH ? parse_switch(text, value) : parse_quantity(text, form, value))
		return true;
	return is_missing(text) || refuse_value(reader, path, text, forms[form].example);
}

static sim_value *member_of(void *object, const struct xml_field *field)
{
	return (void *)((char *)object + field->offset);
}

static bool read_field(struct smi_reader *reader, const struct xml_field *fields, void *object,
		       const char *path, const char *text)
{
	const struct xml_field *field = find_field(fields, path);
	return !field || read_value(reader, path, text, field->form, member_of(object, field));
}

static sim_value sum(sim_value a, sim_value b)
{
	return sim_has(a) && sim_has(b) ? MIN(a + b, forms[TALLY].max) : sim_or(a, b);
}

static bool read_ecc(struct smi_reader *reader, struct sim_ecc_counts *counts, const char *path,
		     const char *text)
{
	const struct xml_field *field = find_field(ecc_fields, path);
	sim_value value;
	if (!field)
		return true;
	if (!read_value(reader, path, text, field->form, &value))
		return false;
	*member_of(counts, field) = sum(*member_of(counts, field), value);
	return true;
}

static bool read_mig(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_mig *mig = &reader->gpu->mig;
	struct sim_mig_instance *instance = &mig->instances[mig->instance_count - 1];
	const struct xml_field *field = find_field(mig_fields, path);
	if (!field || field->form != SMALL)
		return read_field(reader, mig_fields, instance, path, text);
	sim_value value;
	if (!read_value(reader, path, text, SMALL, &value))
		return false;
	uint32_t narrow = (uint32_t)sim_or(value, 0);
	memcpy((char *)instance + field->offset, &narrow, sizeof(narrow));
	return true;
}

static bool read_process(struct smi_reader *reader, const char *path, const char *text)
{
	uint32_t last = reader->gpu->own_process_count - 1;
	struct sim_process *process = &reader->gpu->processes[last];
	if (same(path, "pid")) {
		sim_value pid;
		if (!read_value(reader, path, text, SMALL, &pid))
			return false;
		process->pid = (uint32_t)sim_or(pid, 0);
	} else if (same(path, "type")) {
		process->graphics = strchr(text, 'G');
		process->compute = !process->graphics || strchr(text, 'C');
	} else if (same(path, "process_name")) {
		text_copy(reader->gpu->process_names[last], sizeof(reader->gpu->process_names[0]),
			  text);
	}
	return read_field(reader, process_fields, process, path, text);
}

static bool read_reason(struct smi_reader *reader, const char *name, const char *text)
{
	static const struct {
		const char *name;
		enum sim_clock_reason bit;
	} reasons[] = {
		{ "gpu_idle", SIM_REASON_IDLE },
		{ "applications_clocks_setting", SIM_REASON_APPLICATION_CLOCKS },
		{ "user_defined_clocks", SIM_REASON_APPLICATION_CLOCKS },
		{ "sw_power_cap", SIM_REASON_SW_POWER_CAP },
		{ "hw_slowdown", SIM_REASON_HW_SLOWDOWN },
		{ "sync_boost", SIM_REASON_SYNC_BOOST },
		{ "sw_thermal_slowdown", SIM_REASON_SW_THERMAL },
		{ "hw_thermal_slowdown", SIM_REASON_HW_THERMAL },
		{ "hw_power_brake_slowdown", SIM_REASON_POWER_BRAKE },
		{ "display_clocks_setting", SIM_REASON_DISPLAY_CLOCKS },
		{ "board_limit", SIM_REASON_BOARD_LIMIT },
		{ "reliability", SIM_REASON_RELIABILITY },
	};
	for (size_t i = 0; i < COUNT(reasons); i++) {
		sim_value active, *mask = &reader->gpu->busy.clock_reasons;
		if (!same(name, reasons[i].name))
			continue;
		if (!parse_switch(text, &active))
			return is_missing(text) || refuse_value(reader, name, text, "Not Active");
		*mask = sim_or(*mask, 0) | (active ? reasons[i].bit : 0);
	}
	return true;
}

/* Leaves `value` alone if the text is a gap. */
static bool read_hex(struct smi_reader *reader, const char *path, const char *text,
		     const char *example, sim_value *value)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 16);
	if (!isxdigit((unsigned char)*text) || *end || number > UINT32_MAX)
		return is_missing(text) || refuse_value(reader, path, text, example);
	*value = (sim_value)number;
	return true;
}

static bool read_id_pair(struct smi_reader *reader, const char *path, const char *text,
			 uint16_t *device, uint16_t *vendor)
{
	sim_value pair = (sim_value)*device << 16 | *vendor;
	if (!read_hex(reader, path, text, "233010DE", &pair))
		return false;
	*device = (uint16_t)(pair >> 16);
	*vendor = (uint16_t)pair;
	return true;
}

static bool take_address(struct smi_reader *reader, const char *text)
{
	struct pci_address address;
	if (!parse_pci_address(text, &address))
		return false;
	reader->gpu->address = (struct sim_pci_address){ address.domain, address.bus,
							 address.device, address.function };
	reader->has_address = true;
	return true;
}

static bool read_text(struct smi_reader *reader, const char *path, const char *text, char *out,
		      size_t size)
{
	if (same(text, "N/A") || same(text, "[N/A]") || same(text, "Unknown Error") ||
	    same(text, "GPU is lost") || same(text, "Not Supported") ||
	    same(text, "Insufficient Permissions") || same(text, "GPU requires reset"))
		return true;
	if (strlen(text) >= size)
		return refuse(reader, "<%s> is longer than %zu bytes", path, size - 1);
	text_copy(out, size, text);
	return true;
}

static void read_modes(struct sim_gpu *gpu, const char *path, const char *text)
{
	static const char *const compute_modes[] = {
		[SIM_COMPUTE_DEFAULT] = "Default",
		[SIM_COMPUTE_EXCLUSIVE_THREAD] = "Thread",
		[SIM_COMPUTE_PROHIBITED] = "Prohibited",
		[SIM_COMPUTE_EXCLUSIVE_PROCESS] = "Process",
	};
	static const char *const actions[] = {
		[SIM_RECOVERY_RESET] = "Reset",
		[SIM_RECOVERY_REBOOT] = "Reboot",
		[SIM_RECOVERY_DRAIN_P2P] = "Drain P2P",
		[SIM_RECOVERY_DRAIN_AND_RESET] = "and Reset",
	};
	if (same(path, "compute_mode")) {
		for (size_t i = 0; i < COUNT(compute_modes); i++)
			if (strcasestr(text, compute_modes[i]))
				gpu->compute_mode = (sim_value)i;
	} else if (same(path, "gpu_virtualization_mode/virtualization_mode")) {
		if (strcasestr(text, "Pass"))
			gpu->virtualization = SIM_PASS_THROUGH;
		else if (strcasestr(text, "Host"))
			gpu->virtualization = SIM_VGPU_HOST;
		else if (strcasestr(text, "VGPU"))
			gpu->virtualization = SIM_VGPU_GUEST;
	} else if (same(path, "gpu_recovery_action")) {
		for (enum sim_recovery i = SIM_RECOVERY_RESET; i < COUNT(actions); i++)
			if (strcasestr(text, actions[i]))
				gpu->recovery = i;
	} else if (same(path, "gpu_reset_status/reset_required") && same(text, "Yes")) {
		gpu->recovery = SIM_RECOVERY_RESET;
	} else if (same(path, "gpu_reset_status/drain_and_reset_recommended")) {
		if (same(text, "Yes") && gpu->recovery == SIM_RECOVERY_NONE)
			gpu->recovery = SIM_RECOVERY_DRAIN_AND_RESET;
	} else if (same(path, "product_brand")) {
		gpu->data_center = same(text, "Tesla") || same(text, "NVIDIA");
	}
}

static bool read_identity(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_gpu *gpu = reader->gpu;
	if (same(path, "product_name"))
		return read_text(reader, path, text, gpu->name, sizeof(gpu->name));
	if (same(path, "product_architecture"))
		text_copy(reader->architecture, sizeof(reader->architecture), text);
	if (same(path, "uuid"))
		return read_text(reader, path, text, gpu->uuid, sizeof(gpu->uuid));
	if (same(path, "serial"))
		return read_text(reader, path, text, gpu->serial, sizeof(gpu->serial));
	if (same(path, "vbios_version"))
		return read_text(reader, path, text, gpu->vbios, sizeof(gpu->vbios));
	/* Files without a board part number give it as the GPU's. */
	if (same(path, "board_part_number"))
		reader->has_board_part_number = true;
	if (same(path, reader->has_board_part_number ? "board_part_number" : "gpu_part_number"))
		return read_text(reader, path, text, gpu->part_number, sizeof(gpu->part_number));
	if (same(path, "minor_number"))
		return read_value(reader, path, text, SMALL, &reader->minor);
	if (same(path, "pci/pci_bus_id"))
		return take_address(reader, text) || is_missing(text) ||
		       refuse_value(reader, path, text, "00000000:3B:00.0");
	if (same(path, "pci/pci_device_id"))
		return read_id_pair(reader, path, text, &gpu->device_id, &gpu->vendor_id);
	if (same(path, "pci/pci_sub_system_id"))
		return read_id_pair(reader, path, text, &gpu->subsystem_id,
				    &gpu->subsystem_vendor_id);
	if (same(path, "pci/pci_base_class"))
		return read_hex(reader, path, text, "3", &reader->base_class);
	if (same(path, "pci/pci_sub_class"))
		return read_hex(reader, path, text, "2", &reader->sub_class);
	read_modes(gpu, path, text);
	return read_field(reader, gpu_fields, gpu, path, text);
}

static bool read_fabric(struct smi_reader *reader, const char *path, const char *text)
{
	const char *example = smi_read_fabric(&reader->gpu->fabric, path, text);
	return !example || is_missing(text) || refuse_value(reader, path, text, example);
}

/* Some drivers give it under two names, and either may say so. */
static bool read_pending_retirement(struct smi_reader *reader, const char *path, const char *text)
{
	sim_value said, *pending = &reader->gpu->retired_pages.pending;
	if (!read_value(reader, path, text, SWITCH, &said))
		return false;
	*pending = MAX(*pending, said);
	return true;
}

static const char *inside_process(const char *path)
{
	const char *rest = after(path, "processes/process_info");
	return rest ? rest : after(path, "compute_processes/process_info");
}

static bool read_gpu_element(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_gpu *gpu = reader->gpu;
	const char *rest = inside_process(path);
	if (rest && *rest == '/')
		return read_process(reader, rest + 1, text);
	if ((rest = after(path, MIG_DEVICE "/")))
		return read_mig(reader, rest, text);
	if ((rest = after(path, "ecc_errors/volatile/")))
		return read_ecc(reader, &gpu->ecc.since_load, rest, text) &&
		       read_field(reader, gpu_fields, gpu, path, text);
	if ((rest = after(path, "ecc_errors/aggregate/")))
		return read_ecc(reader, &gpu->ecc.lifetime, rest, text) &&
		       read_field(reader, gpu_fields, gpu, path, text);
	if (text_starts_with(path, "fabric/"))
		return read_fabric(reader, path + strlen("fabric/"), text);
	if (same(path, RETIRED "pending_retirement") || same(path, RETIRED "pending_blacklist"))
		return read_pending_retirement(reader, path, text);
	if (same(path, "temperature/gpu_temp_tlimit"))
		return read_value(reader, path, text, CELSIUS, &reader->thermal_margin);
	if ((rest = after(path, "clocks_event_reasons/clocks_event_reason_")))
		return read_reason(reader, rest, text);
	if ((rest = after(path, "clocks_throttle_reasons/clocks_throttle_reason_")))
		return read_reason(reader, rest, text);
	if (text_starts_with(path, "gpu_power_readings/"))
		path += strlen("gpu_");
	if (same(path, "power_readings/power_draw"))
		return read_value(reader, path, text, WATTS, &reader->power_draw_mw);
	return read_identity(reader, path, text);
}

bool smi_enter(struct smi_reader *reader, const char *path, const char *id)
{
	if (same(path, "gpu")) {
		if (reader->machine->gpu_count == SIM_MAX_GPUS)
			return refuse(reader, "a machine has at most %d GPUs", SIM_MAX_GPUS);
		reader->gpu = sim_add_gpu(reader->machine);
		reader->has_address = reader->has_board_part_number = false;
		reader->architecture[0] = '\0';
		reader->minor = reader->power_draw_mw = reader->thermal_margin = SIM_NA;
		reader->base_class = reader->sub_class = SIM_NA;
		take_address(reader, id);
		return true;
	}
	path = after(path, "gpu/");
	if (!path)
		return true;

	struct sim_gpu *gpu = reader->gpu;
	const char *rest = inside_process(path);
	if (rest && !*rest) {
		if (gpu->own_process_count == SIM_MAX_OWN_PROCESSES)
			return refuse(reader, "a GPU has at most %d processes",
				      SIM_MAX_OWN_PROCESSES);
		gpu->processes[gpu->own_process_count++] = (struct sim_process){
			.compute = true,
			.memory_bytes = SIM_NA,
			.gpu_instance_id = SIM_NA,
			.compute_instance_id = SIM_NA,
		};
	} else if (same(path, MIG_DEVICE)) {
		const struct sim_memory none = { SIM_NA, SIM_NA, SIM_NA, SIM_NA };
		if (gpu->mig.instance_count == SIM_MAX_MIG_INSTANCES)
			return refuse(reader, "a GPU has at most %d MIG devices",
				      SIM_MAX_MIG_INSTANCES);
		gpu->mig.instances[gpu->mig.instance_count++] = (struct sim_mig_instance){
			.engine_count[SIM_ENGINE_GR] = 1,
			.memory = none,
			.bar1 = none,
		};
	}
	return true;
}

static void read_version(struct sim_machine *machine, const char *path, const char *text)
{
	/* From driver 610 the first of each pair carries a note that it is deprecated. */
	size_t length = sim_version_length(text);
	if (length && (same(path, "driver_version") || same(path, "kmd_version")))
		text_format(machine->driver_version, sizeof(machine->driver_version), "%.*s",
			    (int)length, text);
	if (same(path, "cuda_version") || same(path, "cuda_umd_version")) {
		char *end;
		unsigned long major = strtoul(text, &end, 10);
		if (*end == '.' && major < 100)
			machine->cuda_version =
				(uint32_t)(major * 1000 + strtoul(end + 1, NULL, 10) % 100 * 10);
	}
}

bool smi_leave(struct smi_reader *reader, const char *path, const char *text)
{
	if (text_starts_with(path, "gpu/"))
		return read_gpu_element(reader, path + strlen("gpu/"), text);
	if (same(path, "gpu"))
		return smi_finish_gpu(reader);
	if (same(path, "driver_version") && !sim_version_length(text) && !is_missing(text))
		return refuse_value(reader, path, text, SIM_DEFAULT_DRIVER);
	read_version(reader->machine, path, text);
	return true;
}
