// SPDX-License-Identifier: MIT
/* Makes a whole machine of what a file said, filling in only what a driver cannot be without. */
#include <stdlib.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/create/details.h"
#include "sim/machine/create/devices.h"
#include "sim/machine/create/smi.h"

#define MAX_MINOR 253 /* 254 and 255 are the modeset and control nodes */
#define NO_MINOR UINT32_MAX
#define MOST_ROUNDING (3 * (int64_t)MIB)

static sim_value total_of(sim_value given, sim_value sram, sim_value dram)
{
	if (sim_has(given) || (!sim_has(sram) && !sim_has(dram)))
		return given;
	return sim_or(sram, 0) + sim_or(dram, 0);
}

static void fall_back(sim_value *value, sim_value other)
{
	if (!sim_has(*value))
		*value = MAX(*value, other); /* which keeps a gap that says more than SIM_NA */
}

static void total_ecc(struct sim_ecc_counts *counts)
{
	counts->total_corrected =
		total_of(counts->total_corrected, counts->sram_corrected, counts->dram_corrected);
	counts->total_uncorrected = total_of(counts->total_uncorrected, counts->sram_uncorrected,
					     counts->dram_uncorrected);
}

/*
 * nvidia-smi rounds each part to MiB, up or down according to the driver, so the parts may miss the
 * total, which a driver's never do. As few parts as possible share the difference, each by less
 * than 1 MiB, so that each still rounds to what was shown.
 */
static void add_up(struct sim_memory *memory)
{
	if (!sim_has(memory->total) || !sim_has(memory->used) || !sim_has(memory->free))
		return;
	int64_t missing = memory->total - memory->used - memory->free - sim_or(memory->reserved, 0);
	if (llabs(missing) > MOST_ROUNDING)
		return;
	sim_value *const candidates[] = { &memory->free, &memory->reserved, &memory->used };
	sim_value *parts[COUNT(candidates)];
	int64_t count = 0;
	for (size_t i = 0; i < COUNT(candidates) && count * (int64_t)MIB <= llabs(missing); i++)
		if (*candidates[i] > 0 && *candidates[i] + missing >= 0)
			parts[count++] = candidates[i];
	for (; count; count--) {
		int64_t share =
			count == 1 ? missing : missing / count / (int64_t)KIB * (int64_t)KIB;
		*parts[count - 1] += share;
		missing -= share;
	}
}

static void split_ids(sim_value pair, uint16_t *device, uint16_t *vendor)
{
	if (!sim_has(pair))
		return;
	*device = (uint16_t)(pair >> 16);
	*vendor = (uint16_t)pair;
}

static enum sim_recovery recovery_of(const struct smi_draft *draft)
{
	if (sim_or(draft->recovery, SIM_RECOVERY_NONE) != SIM_RECOVERY_NONE)
		return (enum sim_recovery)draft->recovery;
	if (draft->reset_required == 1)
		return SIM_RECOVERY_RESET;
	return draft->drain_and_reset == 1 ? SIM_RECOVERY_DRAIN_AND_RESET : SIM_RECOVERY_NONE;
}

static void settle_identity(struct sim_gpu *gpu, const struct smi_draft *draft)
{
	split_ids(draft->device_ids, &gpu->device_id, &gpu->vendor_id);
	split_ids(draft->subsystem_ids, &gpu->subsystem_id, &gpu->subsystem_vendor_id);
	gpu->data_center =
		gpu->details.brand == SIM_BRAND_TESLA || gpu->details.brand == SIM_BRAND_NVIDIA;
	gpu->virtualization =
		(enum sim_virtualization)sim_or(draft->virtualization, SIM_BARE_METAL);
	/* Files without a board part number give it as the GPU's. */
	if (!draft->has_board_part_number) {
		text_copy(gpu->part_number, sizeof(gpu->part_number), gpu->texts.gpu_part_number);
		gpu->texts.gpu_part_number[0] = '\0';
	}
}

static uint64_t slot_of(const struct sim_gpu *gpu)
{
	return (uint64_t)gpu->address.domain << 16 | (uint64_t)gpu->address.bus << 8 |
	       gpu->address.device;
}

static bool check_unique(struct smi_reader *reader)
{
	const struct sim_gpu *gpu = reader->gpu;
	char address[SIM_ADDRESS_SIZE];
	for (const struct sim_gpu *other = reader->machine->gpus; other < gpu; other++) {
		if (slot_of(other) == slot_of(gpu))
			return refuse(reader, "two GPUs have the address %s",
				      sim_address_text(gpu->address, address));
		if (other->minor == gpu->minor && gpu->minor != NO_MINOR)
			return refuse(reader, "two GPUs have the minor number %u", gpu->minor);
	}
	return true;
}

bool smi_finish_gpu(struct smi_reader *reader)
{
	struct sim_gpu *gpu = reader->gpu;
	const struct smi_draft *draft = &reader->draft;
	if (!draft->has_address)
		return refuse(reader, "this <gpu> has no PCI address in its id or <pci_bus_id>");
	if (sim_or(draft->minor, 0) > MAX_MINOR)
		return refuse(reader, "this <gpu> has a minor number above %d", MAX_MINOR);
	gpu->minor = (uint32_t)sim_or(draft->minor, NO_MINOR);
	gpu->recovery = recovery_of(draft);
	settle_identity(gpu, draft);
	gpu->chip = sim_chip_of(gpu->device_id, draft->architecture);
	if (sim_has(draft->base_class) && sim_has(draft->sub_class))
		gpu->pci_class = (uint32_t)((draft->base_class & 0xff) << 16 |
					    (draft->sub_class & 0xff) << 8);

	/* Older files have one figure for power. */
	if (sim_averages_power(&gpu->chip))
		fall_back(&gpu->busy.power_average_mw, draft->power_draw_mw);
	fall_back(&gpu->busy.power_instant_mw, draft->power_draw_mw);
	if (sim_has(gpu->busy.gpu_celsius) && sim_has(draft->thermal_margin))
		gpu->t_limit.celsius = gpu->busy.gpu_celsius + draft->thermal_margin;
	total_ecc(&gpu->ecc.since_load);
	total_ecc(&gpu->ecc.lifetime);
	add_up(&gpu->memory);
	add_up(&gpu->bar1);
	for (uint32_t i = 0; i < gpu->mig.instance_count; i++) {
		add_up(&gpu->mig.instances[i].memory);
		add_up(&gpu->mig.instances[i].bar1);
	}
	/* A file too short to name the brand describes no product. */
	if (sim_has(gpu->details.brand))
		sim_make_nvlinks(gpu);
	if (!draft->has_supported_clocks)
		sim_make_supported_clocks(gpu);
	gpu->accounted.saved &= gpu->details.accounting == 1;
	gpu->workload = SIM_FIXED;
	gpu->idle = gpu->busy;
	return check_unique(reader);
}

static int compare_slots(const void *a, const void *b)
{
	return (slot_of(a) > slot_of(b)) - (slot_of(a) < slot_of(b));
}

/* NVML keeps the file's order. Files from Windows have no minor numbers. */
bool smi_finish(struct smi_reader *reader)
{
	struct sim_machine *machine = reader->machine;
	if (machine->gpu_count == 0)
		return refuse(reader, "the file has no <gpu>");
	qsort(machine->gpus, machine->gpu_count, sizeof(machine->gpus[0]), compare_slots);
	uint32_t minor = 0;
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		struct sim_gpu *gpu = &machine->gpus[i];
		gpu->index = gpu->device_instance = i;
		if (gpu->minor != NO_MINOR)
			continue;
		while (sim_gpu_by_minor(machine, minor))
			minor++;
		gpu->minor = minor;
	}
	sim_plug_gpus_into_root(machine);
	return true;
}
