// SPDX-License-Identifier: MIT
/* Loading the module, and unbinding a GPU from it (nv.c and nv-pci.c in the driver). */
#include "sim/machine/host/module.h"
#include "sim/machine/attach.h"
#include "sim/machine/change/reset.h"
#include "sim/machine/host/driver.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/processes.h"
#include "sim/machine/wake.h"

#define PROBE_FAILED "nvidia: probe of %s failed with error -1"
#define UNBIND_CHECK_NS (500 * NS_PER_MS)

void sim_log_module_unload(struct sim_machine *machine)
{
	sim_log(machine, "nvidia-nvlink: Unregistered Nvlink Core, major device number %d",
		SIM_NVLINK_MAJOR);
}

static void log_failed_probes(struct sim_machine *machine)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		char address[SIM_ADDRESS_SIZE];
		sim_address_text(machine->gpus[i].address, address);
		sim_log(machine,
			"NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:\n"
			"NVRM: BAR2 is 0M @ 0x0 (PCI:%s)",
			address);
		sim_log(machine, PROBE_FAILED, address);
	}
	sim_log(machine, "NVRM: The NVIDIA probe routine failed for %u device(s).",
		machine->gpu_count);
	sim_log(machine, "NVRM: None of the NVIDIA devices were initialized.");
	sim_log_module_unload(machine);
}

void sim_log_module_load(struct sim_machine *machine)
{
	sim_log(machine, "nvidia-nvlink: Nvlink Core is being initialized, major device number %d",
		SIM_NVLINK_MAJOR);
	char module[HOST_MODULE_TEXT_SIZE];
	host_describe_module(machine, module);
	if (machine->faults.probe_fails)
		log_failed_probes(machine);
	else
		sim_log(machine, "NVRM: loading %s", module);
}

bool sim_module_request(struct sim_machine *machine)
{
	machine->stats.module_loads++;
	sim_log_module_load(machine);
	if (machine->faults.probe_fails)
		return false;
	machine->faults.module_unloaded = false;
	(void)sim_host_update(machine, NULL);
	return true;
}

static void complete_unbind(struct sim_gpu *gpu)
{
	gpu->state.node_left = true;
	gpu->state.binding = SIM_UNBOUND;
	gpu->state.unbind_check_ns = 0;
	sim_gpu_settle(gpu);
}

static bool delays_unbind(const struct sim_gpu *gpu)
{
	return sim_gpu_is_open(gpu) ||
	       (gpu->state.unbind_waits_for_processes && sim_process_count(gpu));
}

void sim_gpu_unbind(struct sim_machine *machine, struct sim_gpu *gpu, bool waits_for_processes)
{
	gpu->state.asleep = false;
	gpu->state.unbind_waits_for_processes = waits_for_processes;
	if (!delays_unbind(gpu)) {
		complete_unbind(gpu);
		return;
	}
	char address[SIM_ADDRESS_SIZE];
	gpu->state.unbind_check_ns = sim_now_ns() + UNBIND_CHECK_NS;
	sim_log(machine, "NVRM: Attempting to remove device %s with non-zero usage count!",
		sim_address_text(gpu->address, address));
}

/* The driver is not told of the last close, but looks twice a second. */
void sim_unbinds_tick(struct sim_machine *machine, uint64_t now_ns)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		struct sim_gpu *gpu = &machine->gpus[i];
		uint64_t check_ns = gpu->state.unbind_check_ns;
		if (!check_ns || now_ns < check_ns ||
		    !atomic_compare_exchange_strong(&gpu->state.unbind_check_ns, &check_ns,
						    now_ns + UNBIND_CHECK_NS) ||
		    delays_unbind(gpu))
			continue;
		char address[SIM_ADDRESS_SIZE];
		sim_log(machine, "NVRM: Continuing with GPU removal for device %s",
			sim_address_text(gpu->address, address));
		complete_unbind(gpu);
		(void)sim_host_update(machine, NULL);
		(void)sim_host_update_processes(machine, NULL);
	}
}

/* A probe takes the lowest free minor (nv.c). A node, and a cgroup's rule, stay with the minor. */
static void take_lowest_minor(struct sim_machine *machine, struct sim_gpu *gpu)
{
	for (struct sim_gpu *other = machine->gpus; other < machine->gpus + machine->gpu_count;
	     other++) {
		if (sim_gpu_bound(other) || other->minor >= gpu->minor)
			continue;
		uint32_t minor = other->minor;
		bool has_node = other->has_node, denied = other->denied;
		other->minor = gpu->minor;
		other->has_node = gpu->has_node;
		other->denied = gpu->denied;
		gpu->minor = minor;
		gpu->has_node = has_node;
		gpu->denied = denied;
	}
}

bool sim_gpu_bind(struct sim_machine *machine, struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	sim_address_text(gpu->address, address);
	/* (rm_is_supported_device in osapi.c) */
	if (gpu->state.lost) {
		sim_log(machine,
			"NVRM: The NVIDIA GPU %s\n"
			"NVRM: (PCI ID: %04x:%04x) installed in this system has\n"
			"NVRM: fallen off the bus and is not responding to commands.",
			address, gpu->vendor_id, gpu->device_id);
		sim_log(machine, PROBE_FAILED, address);
		return false;
	}
	take_lowest_minor(machine, gpu);
	sim_gpu_restart(machine, gpu);
	sim_settings_end_with_driver(&gpu->settings);
	gpu->settings.persistence = 0;
	gpu->settings.compute_mode = SIM_COMPUTE_DEFAULT;
	gpu->state.ever_started = false;
	if (atomic_exchange(&gpu->state.init_fails_after_bind, false))
		gpu->state.init_fails = true;
	gpu->state.binding = SIM_BOUND_TO_NVIDIA;
	return true;
}

uint32_t sim_unbinds_waiting(const struct sim_machine *machine)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		count += machine->gpus[i].state.unbind_check_ns != 0;
	return count;
}
