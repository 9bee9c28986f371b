// SPDX-License-Identifier: MIT
/* Sends each element of a report to its row or list, and reads those that need more than a row. */
#include <stdlib.h>

#include "lib/base/util.h"
#include "lib/base/value.h"
#include "sim/machine/condition.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/devices.h"
#include "sim/machine/create/identifiers.h"
#include "sim/machine/create/smi.h"

#define MIG_DEVICE "mig_devices/mig_device"
#define RETIRED "retired_pages/"
#define ECC(member) offsetof(struct sim_ecc_counts, member)

/* Elements that share a member are added up. */
static const struct smi_row ecc_fields[] = {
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

/* Before Turing, the places that errors are counted for, in NVML's order. */
static const char *const ecc_places[SIM_ECC_PLACES] = {
	"l1_cache",	  "l2_cache",	 "device_memory", "register_file",
	"texture_memory", "texture_shm", "cbu",
};

static sim_value sum(sim_value a, sim_value b)
{
	return sim_has(a) && sim_has(b) ? MIN(a + b, SMI_MAX_TALLY) : sim_or(a, b);
}

static bool read_ecc(struct smi_reader *reader, bool lifetime, const char *path, const char *text)
{
	struct sim_gpu *gpu = reader->gpu;
	const struct smi_row *field = smi_find_row(ecc_fields, path);
	sim_value value;
	if (!field)
		return true;
	if (!smi_read_value(reader, path, text, field->form, &value))
		return false;
	void *counts = lifetime ? &gpu->ecc.lifetime : &gpu->ecc.since_load;
	sim_value *member = (void *)((char *)counts + field->offset);
	*member = sum(*member, value);
	const char *slash = strchr(path, '/');
	for (size_t i = 0; slash && i < COUNT(ecc_places); i++)
		if (same(slash + 1, ecc_places[i]))
			gpu->details.ecc_places[lifetime][text_starts_with(path, "double")][i] =
				value;
	return true;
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
		sim_value *supported = &reader->gpu->details.supported_reasons;
		if (!same(name, reasons[i].name))
			continue;
		if (!smi_read_value(reader, name, text, SWITCH, &active))
			return false;
		*supported = sim_or(*supported, SIM_COMMON_REASONS) & ~reasons[i].bit;
		if (!sim_has(active))
			return true;
		*supported |= reasons[i].bit;
		*mask = sim_or(*mask, 0) | (active ? reasons[i].bit : 0);
	}
	return true;
}

static bool take_address(struct smi_reader *reader, const char *text)
{
	struct pci_address address;
	if (!parse_pci_address(text, &address))
		return false;
	reader->gpu->address = (struct sim_pci_address){ address.domain, address.bus,
							 address.device, address.function };
	reader->draft.has_address = true;
	return true;
}

static bool read_fabric(struct smi_reader *reader, const char *path, const char *text)
{
	const char *example = smi_read_fabric(&reader->gpu->fabric, path, text);
	return !example || smi_is_missing(text) || smi_refuse_value(reader, path, text, example);
}

/* Some drivers give it under two names, and either may say so. */
static bool read_pending_retirement(struct smi_reader *reader, const char *path, const char *text)
{
	sim_value said, *pending = &reader->gpu->retired_pages.pending;
	if (!smi_read_value(reader, path, text, SWITCH, &said))
		return false;
	*pending = MAX(*pending, said);
	return true;
}

static bool read_gpu_element(struct smi_reader *reader, const char *path, const char *text)
{
	struct sim_gpu *gpu = reader->gpu;
	const char *rest;
	if ((rest = after(path, MIG_DEVICE "/")))
		return smi_read_mig(reader, rest, text);
	if (text_starts_with(path, "fabric/"))
		return read_fabric(reader, path + strlen("fabric/"), text);
	if (same(path, RETIRED "pending_retirement") || same(path, RETIRED "pending_blacklist"))
		return read_pending_retirement(reader, path, text);
	if ((rest = after(path, "clocks_event_reasons/clocks_event_reason_")))
		return read_reason(reader, rest, text);
	if ((rest = after(path, "clocks_throttle_reasons/clocks_throttle_reason_")))
		return read_reason(reader, rest, text);
	if (same(path, "pci/pci_bus_id"))
		return take_address(reader, text) || smi_is_missing(text) ||
		       smi_refuse_value(reader, path, text, "00000000:3B:00.0");
	if ((rest = after(path, "ecc_errors/volatile/")) && !read_ecc(reader, false, rest, text))
		return false;
	if ((rest = after(path, "ecc_errors/aggregate/")) && !read_ecc(reader, true, rest, text))
		return false;

	if (same(path, "product_architecture"))
		text_copy(reader->draft.architecture, sizeof(reader->draft.architecture), text);
	if (same(path, "gsp_firmware_version"))
		gpu->state.no_gsp = same(text, "N/A");
	if (text_ends_with(path, "/max_host_link_gen"))
		gpu->details.root_port_hidden = same(text, "N/A");
	reader->draft.has_board_part_number |= same(path, "board_part_number");
	if (text_starts_with(path, "gpu_power_readings/"))
		path += strlen("gpu_");
	return smi_read_list(reader, path, text) &&
	       smi_read_row(reader, smi_draft_rows, &reader->draft, path, text) &&
	       smi_read_row(reader, smi_gpu_rows, gpu, path, text);
}

bool smi_enter(struct smi_reader *reader, const char *path, const char *id)
{
	if (same(path, "gpu")) {
		if (reader->machine->gpu_count == SIM_MAX_GPUS)
			return refuse(reader, "a machine has at most %d GPUs", SIM_MAX_GPUS);
		reader->gpu = sim_add_gpu(reader->machine);
		reader->draft = (struct smi_draft){ 0 };
		sim_mark_missing(&reader->draft, offsetof(struct smi_draft, architecture));
		take_address(reader, id);
		return true;
	}
	path = after(path, "gpu/");
	if (!path)
		return true;
	return same(path, MIG_DEVICE) ? smi_enter_mig(reader) : smi_enter_list(reader, path);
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
	if (same(path, "driver_version") && !sim_version_length(text) && !smi_is_missing(text))
		return smi_refuse_value(reader, path, text, SIM_DEFAULT_DRIVER);
	read_version(reader->machine, path, text);
	return true;
}
