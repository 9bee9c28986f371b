// SPDX-License-Identifier: MIT
/* The files in sysfs that unbind, reset and bind a GPU (bus.c, pci-sysfs.c and pci.c in Linux). */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/change/reset.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/module.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/pci_writes.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/host/reset_methods.h"

/* Linux compares as sysfs_streq() does: one final newline does not count. */
static bool says(const char *text, const char *word)
{
	size_t length = strlen(word);
	return text_starts_with(text, word) && (!text[length] || !strcmp(text + length, "\n"));
}

static void log_about(struct sim_machine *machine, const struct sim_gpu *gpu, const char *words)
{
	char address[SIM_ADDRESS_SIZE];
	sim_log(machine, "%s %s: %s", sim_gpu_bound(gpu) ? "nvidia" : "pci",
		sim_address_text(gpu->address, address), words);
}

static int store_unbind(struct sim_machine *machine, struct sim_gpu *gpu, const char *text)
{
	(void)text;
	if (!sim_gpu_bound(gpu))
		return -ENODEV;
	sim_gpu_unbind(machine, gpu, true);
	return 0;
}

/* The driver's probe fails with -1, which reads as EPERM (nv-pci.c). */
static int store_bind(struct sim_machine *machine, struct sim_gpu *gpu, const char *text)
{
	(void)text;
	if (gpu->state.driver_overridden)
		return -ENODEV;
	if (gpu->state.binding != SIM_UNBOUND)
		return -EBUSY;
	return sim_gpu_bind(machine, gpu) ? 0 : -EPERM;
}

static int store_reset(struct sim_machine *machine, struct sim_gpu *gpu, const char *text)
{
	char *end = NULL;
	if (text[0] <= ' ' || strtoul(text, &end, 0) != 1 || !says(end, ""))
		return -EINVAL;
	if (!host_can_reset(machine, gpu))
		return -ENOTTY;
	if (gpu->state.lost) {
		log_about(machine, gpu, "not ready 65535ms after FLR; giving up");
		return -ENOTTY;
	}
	if (!gpu->state.started) {
		bool is_too_mild = gpu->state.recovery == SIM_RECOVERY_BUS_RESET &&
				   !host_resets_bus(machine, gpu);
		sim_gpu_reset(machine, gpu);
		if (is_too_mild)
			gpu->state.recovery = SIM_RECOVERY_BUS_RESET;
		return 0;
	}
	/* Linux resets a running GPU too. The driver is not told, and has lost its firmware. */
	gpu->state.nvml_diagnosis = SIM_NVML_RESET_REQUIRED;
	if (gpu->state.recovery != SIM_RECOVERY_REBOOT)
		gpu->state.recovery = SIM_RECOVERY_RESET;
	return 0;
}

static int store_reset_method(struct sim_machine *machine, struct sim_gpu *gpu, const char *text)
{
	if (says(text, "default")) {
		gpu->settings.reset_methods = SIM_NA;
		return 0;
	}
	if (says(text, ""))
		log_about(machine, gpu, "All device reset methods disabled by user");
	int64_t methods = 0, place = 1;
	for (size_t length; *(text += strspn(text, " \n")); text += length) {
		length = strcspn(text, " \n");
		int method = host_reset_method_named(machine, gpu, text, length);
		if (!method || place > 1000000)
			return -EINVAL;
		methods += method * place;
		place *= 10;
	}
	gpu->settings.reset_methods = methods;
	return 0;
}

static const struct pci_attribute {
	const char *name;
	mode_t mode;
	bool of_driver; /* and then what is written names the device */
	int (*store)(struct sim_machine *machine, struct sim_gpu *gpu, const char *text);
} attributes[] = {
	{ "unbind", 0200, true, store_unbind },
	{ "bind", 0200, true, store_bind },
	{ "reset", 0200, false, store_reset },
	{ "reset_method", 0644, false, store_reset_method },
};

const char *sim_pci_attribute_name(size_t position)
{
	return position < COUNT(attributes) ? attributes[position].name : NULL;
}

static bool is_in(const char *path, const char *folder)
{
	return text_starts_with(path, folder) && path + strlen(folder) == strrchr(path, '/');
}

/* Gives the GPU too, if the file is in a GPU's folder. */
static const struct pci_attribute *find_attribute(struct sim_machine *machine, const char *path,
						  struct sim_gpu **gpu)
{
	const char *slash = strrchr(path, '/');
	const struct pci_attribute *attribute = attributes;
	while (slash && attribute < attributes + COUNT(attributes) &&
	       strcmp(attribute->name, slash + 1) != 0)
		attribute++;
	if (!slash || attribute == attributes + COUNT(attributes) || machine->in_gvisor)
		return NULL;
	if (attribute->of_driver)
		return is_in(path, HOST_NVIDIA_DRIVER) && sim_module_loaded(machine) ? attribute
										     : NULL;
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		char folder[HOST_PCI_PATH_SIZE];
		*gpu = &machine->gpus[i];
		host_gpu_path(machine, *gpu, folder);
		if (is_in(path, folder))
			return (*gpu)->state.no_reset ? NULL : attribute;
	}
	return NULL;
}

mode_t sim_pci_attribute_mode(struct sim_machine *machine, const char *path)
{
	struct sim_gpu *gpu = NULL;
	const struct pci_attribute *attribute = find_attribute(machine, path, &gpu);
	return attribute ? attribute->mode : 0;
}

static struct sim_gpu *gpu_named(struct sim_machine *machine, const char *text)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		char address[SIM_ADDRESS_SIZE];
		if (says(text, sim_address_text(machine->gpus[i].address, address)))
			return &machine->gpus[i];
	}
	return NULL;
}

int sim_pci_write(struct sim_machine *machine, const char *path, const char *text,
		  struct sim_pci_write *write)
{
	struct sim_gpu *gpu = NULL;
	const struct pci_attribute *attribute = find_attribute(machine, path, &gpu);
	if (attribute && attribute->of_driver)
		gpu = gpu_named(machine, text);
	if (!attribute || !gpu)
		return -ENODEV;
	if (!write->begun) {
		sim_step_begin(machine, attribute->name, NULL, &write->step);
		sim_step_begin(machine, attribute->name, gpu, &write->step);
		write->begun = true;
	}
	/* An unbind keeps the device's lock while it waits, and returns only when it is done. */
	if (sim_step_waits(&write->step) || gpu->state.unbind_check_ns)
		return SIM_WRITE_WAITS;
	if (write->stored || write->step.skipped)
		return -write->step.code;

	int result = attribute->store(machine, gpu, text);
	if (result)
		return result;
	write->stored = true;
	(void)sim_host_update(machine, NULL);
	(void)sim_host_update_processes(machine, NULL);
	return gpu->state.unbind_check_ns ? SIM_WRITE_WAITS : -write->step.code;
}
