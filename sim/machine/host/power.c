// SPDX-License-Identifier: MIT
/* Starting, stopping, sleeping and waking (nv.c and dynamic-power.c in the driver). */
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/driver.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/module.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/power.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/processes.h"
#include "sim/machine/wake.h"

#define WAKE_MS 50
#define FORCED_SUSPEND_AFTER_MS 500

uint32_t sim_gpu_open_delay_ms(const struct sim_gpu *gpu)
{
	uint32_t start_ms = gpu->state.started ? 0 : gpu->state.slow_start_ms;
	return (gpu->state.asleep ? WAKE_MS : 0) + start_ms;
}

static void update_use_count(const struct sim_machine *machine)
{
	struct sim_tree tree = { .machine = machine, .live = true };
	host_write_use_count(&tree);
}

/* NVML's stand-in tells the daemon to open or close a GPU, but cannot write the host tree. */
static void show_daemon(struct sim_machine *machine, struct sim_gpu *gpu)
{
	if (atomic_exchange(&gpu->state.daemon_changed, false))
		(void)sim_host_update_processes(machine, NULL);
}

void sim_gpu_opened(struct sim_machine *machine, struct sim_gpu *gpu)
{
	show_daemon(machine, gpu);
	gpu->state.open_count++;
	gpu->state.ever_started = true;
	sim_gpu_wake(machine, gpu);
	bool was_started = atomic_exchange(&gpu->state.started, true);
	if (!was_started) {
		machine->stats.cold_starts++;
		gpu->state.cold_start_ns = sim_now_ns();
		sim_host_update_gpu(machine, gpu);
	}
	update_use_count(machine);
}

/* (rm_disable_adapter and rm_shutdown_adapter in osapi.c) */
static void shut_down(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	sim_locks_hold(machine, SIM_ALL_LOCKS,
		       sim_now_ns() + gpu->state.slow_shutdown_ms * NS_PER_MS);
	sim_host_update_gpu(machine, gpu);
}

void sim_gpu_closed(struct sim_machine *machine, struct sim_gpu *gpu)
{
	sim_cuda_reap(machine);
	show_daemon(machine, gpu);
	gpu->state.idle_since_ns = sim_now_ns();
	if (--gpu->state.open_count == 0) {
		sim_gpu_settle(gpu);
		if (!gpu->state.started)
			shut_down(machine, gpu);
	}
	update_use_count(machine);
}

/* Power management is fine-grained: an open node does not keep a GPU awake, but work does. */
bool sim_gpu_may_suspend(const struct sim_gpu *gpu)
{
	SIM_FOR_EACH_PROCESS(process, gpu)
		if (process->real)
			return false;
	return !gpu->state.channel_count && !gpu->state.lost && !gpu->state.hung;
}

static void show_wakeups(struct sim_machine *machine)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (atomic_exchange(&machine->gpus[i].state.woken, false))
			sim_host_update_gpu(machine, &machine->gpus[i]);
}

void sim_machine_tick(struct sim_machine *machine, uint64_t now_ns)
{
	sim_cuda_reap(machine);
	sim_cuda_sample(machine, now_ns);
	sim_unbinds_tick(machine, now_ns);
	show_wakeups(machine);
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		struct sim_gpu *gpu = &machine->gpus[i];
		struct sim_gpu_state *state = &gpu->state;
		show_daemon(machine, gpu);
		uint64_t after_ms =
			state->forced_to_sleep ? FORCED_SUSPEND_AFTER_MS : gpu->suspend_after_ms;
		if (after_ms == 0 || state->asleep ||
		    now_ns < state->idle_since_ns + after_ms * NS_PER_MS ||
		    !sim_gpu_may_suspend(gpu))
			continue;
		state->asleep = true;
		sim_host_update_gpu(machine, gpu);
	}
}

static bool wakes(const char *path, const struct sim_gpu *gpu)
{
	/* The first takes a power reference (nv-procfs.c); the others read configuration space. */
	static const char *const files[] = {
		"information",	      "config",		"current_link_speed",
		"current_link_width", "max_link_width",
	};
	char address[SIM_ADDRESS_SIZE], ending[64];
	sim_address_text(gpu->address, address);
	for (size_t i = 0; i < COUNT(files); i++) {
		text_format(ending, sizeof(ending), "/%s/%s", address, files[i]);
		if (text_ends_with(path, ending))
			return true;
	}
	return false;
}

static bool counts_errors(const char *path, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE], part[64];
	text_format(part, sizeof(part), "/%s/aer_dev_", sim_address_text(gpu->address, address));
	return strstr(path, part);
}

void sim_host_file_opened(struct sim_machine *machine, const char *path)
{
	struct sim_tree tree = { .machine = machine, .live = true };
	if (strcmp(path, HOST_UPTIME) == 0)
		host_write_uptime(&tree);
	for (uint32_t i = 0; strstr(path, "/aer_dev_") && i < machine->gpu_count; i++)
		if (counts_errors(path, &machine->gpus[i]))
			host_write_aer(&tree, &machine->gpus[i]);
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		if (sim_gpu_can_sleep(&machine->gpus[i]) && wakes(path, &machine->gpus[i]))
			sim_gpu_wake(machine, &machine->gpus[i]);
	show_wakeups(machine);
}
