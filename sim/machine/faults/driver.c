// SPDX-License-Identifier: MIT
/* The faults of the kernel module: its nodes, how it holds a GPU, and its firmware. */
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/change/mig.h"
#include "sim/machine/change/reset.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/faults/refresh.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/module.h"
#include "sim/machine/host/power.h"

#define FIRST_BRANCH_WITH_PROTECTED_PCIE 550

/* Starting and sleeping */

static void put_to_sleep(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	if (sim_gpu_may_suspend(gpu))
		gpu->state.asleep = true;
}

static void slow_start(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.slow_start_ms = fault->numbers[KEY_MS];
	gpu->state.persistence_off = true;
	gpu->state.ever_started = false;
}

static void start_daemon(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	gpu->settings.persistence = 0;
	gpu->state.held_by_daemon = true;
}

static void slow_shutdown(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.slow_shutdown_ms = fault->numbers[KEY_MS];
	gpu->state.persistence_off = true;
}

/* Before the run, the time must not pass while its command is still starting. */
static int hold_locks(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	struct sim_machine *machine = fault->machine;
	uint32_t ms = fault->numbers[KEY_MS];
	if (machine->running)
		sim_locks_hold(machine, SIM_ALL_LOCKS, sim_now_ns() + ms * NS_PER_MS);
	else
		machine->locks.busy_ms = ms;
	return 0;
}

/* Binding */

/* These faults are states, not events; `unbind` plays the wait. */
static const char *is_open(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	return sim_gpu_is_open(gpu) ? "is open, so the driver cannot let go of it" : NULL;
}

static const char *is_open_now(const struct sim_gpu *gpu, const struct fault *fault)
{
	return fault->texts[KEY_LATE] ? NULL : is_open(gpu, fault);
}

static void fail_start(struct sim_gpu *gpu, const struct fault *fault)
{
	if (fault->texts[KEY_LATE]) {
		gpu->state.init_fails_after_bind = true;
		return;
	}
	gpu->state.init_fails = true;
	gpu->state.ever_started = false;
	sim_log_failed_start(fault->machine, gpu);
}

static void bind_nothing(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	gpu->state.binding = SIM_UNBOUND;
}

static void bind_nouveau(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	gpu->state.binding = SIM_BOUND_TO_NOUVEAU;
}

static void bind_vfio(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	gpu->state.binding = SIM_BOUND_TO_VFIO;
}

static const char *cannot_be_unbound(const struct sim_gpu *gpu, const struct fault *fault)
{
	bool bound = sim_module_loaded(fault->machine) && sim_gpu_bound(gpu);
	return bound && !gpu->state.unbind_check_ns ? NULL : "is not bound to the driver";
}

static void unbind(struct sim_gpu *gpu, const struct fault *fault)
{
	sim_gpu_unbind(fault->machine, gpu, false);
}

/* The module */

static const char *has_users(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)gpu;
	return fault->machine->open_files ? "keeps its module, since a node of the driver is open"
					  : NULL;
}

/* The marks for a reset are in a register of the GPU, and so outlive the module (gpu.c). */
static void unload(struct sim_gpu *gpu, const struct fault *fault)
{
	sim_gpu_restart(fault->machine, gpu);
	sim_settings_end_with_driver(&gpu->settings);
	sim_mig_destroy_all(gpu);
	if (sim_has(gpu->mig.enabled) && !sim_mig_needs_reset(gpu))
		sim_mig_request(gpu, false);
	gpu->state.ever_started = false;
	if (gpu->state.recovery == SIM_RECOVERY_REBOOT)
		gpu->state.recovery = SIM_RECOVERY_NONE;
}

static void release(struct sim_gpu *gpu, const struct fault *fault)
{
	unload(gpu, fault);
	gpu->state.persistence_off = true;
}

static const char *cannot_reload(const struct sim_gpu *gpu, const struct fault *fault)
{
	return sim_module_loaded(fault->machine) ? has_users(gpu, fault) : "has no module loaded";
}

/* The module's folders in /proc and /sys are made anew, as the kernel makes them. */
static int reload(const struct fault *fault, struct rmt_error *err)
{
	struct sim_machine *machine = fault->machine;
	machine->faults.module_unloaded = true;
	sim_log_module_unload(machine);
	if (sim_host_update(machine, err) < 0)
		return -1;
	if (atomic_exchange(&machine->faults.module_unloaded, false))
		sim_log_module_load(machine);
	return fault_update_host(fault, err);
}

static const char *cannot_reset(const struct sim_gpu *gpu, const struct fault *fault)
{
	return gpu->state.lost ? "is off the bus" : is_open(gpu, fault);
}

static void reset(struct sim_gpu *gpu, const struct fault *fault)
{
	sim_gpu_reset(fault->machine, gpu);
}

static int fail_probe(const struct fault *fault, struct rmt_error *err)
{
	fault->machine->faults.module_unloaded = true;
	sim_log_module_load(fault->machine);
	return fault_update_host(fault, err);
}

static const char *lacks_protected_pcie(const struct sim_gpu *gpu, const struct fault *fault)
{
	(void)gpu;
	bool too_old = fault->machine->driver_branch < FIRST_BRANCH_WITH_PROTECTED_PCIE;
	return fault->texts[KEY_PROTECTED_PCIE] && too_old ? "has a driver without that mode"
							   : NULL;
}

static int protect_pcie(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->faults.protected_pcie = fault->texts[KEY_PROTECTED_PCIE];
	return 0;
}

/* The firmware */

static void load_firmware(struct sim_gpu *gpu, const struct fault *fault)
{
	gpu->state.rpc_rate = fault->numbers[KEY_RATE];
}

static int add_burst(const struct fault *fault, struct rmt_error *err)
{
	uint32_t count = 0;
	if (fault_number(fault, KEY_COUNT, 1, 100000, &count, err) < 0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		gpu->state.rpc_burst += count;
	return 0;
}

static int refuse_dumps(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->faults.busy_dumps = fault->numbers[KEY_COUNT];
	return 0;
}

static int replace_firmware(const struct fault *fault, struct rmt_error *err)
{
	static const char *const words[] = { "matching", "stale", "missing", "corrupt" };
	unsigned state = 0;
	if (fault_choice(fault, KEY_FILE, "state of a file", words, COUNT(words), &state, err) < 0)
		return -1;
	fault->machine->faults.firmware_file = state;
	return fault_update_host(fault, err);
}

const struct fault_kind fault_driver_kinds[] = {
	{ "asleep:gpu=N|all", "The GPU suspends whenever it is idle",
	  .gpu_flag = GPU_FLAG(forced_to_sleep), .change_gpu = put_to_sleep },
	{ "slow-start:ms=N[,gpu=N]", "Persistence is off, and a start takes N ms",
	  .change_gpu = slow_start },
	{ "slow-shutdown:ms=N[,gpu=N]", "Persistence is off, and a shutdown takes N ms",
	  .change_gpu = slow_shutdown },
	{ "driver-busy:ms=N", "Someone holds all of RM's locks for N ms", .change = hold_locks },
	{ "init-failed:gpu=N[,late]", "The driver has the GPU, but cannot start it",
	  .obstacle = is_open_now, .change_gpu = fail_start, .change = fault_update_host },
	{ "display:gpu=N", "The GPU drives a display, and nvidia-drm holds it",
	  .obstacle = cannot_be_unbound, .gpu_flag = GPU_FLAG(has_display),
	  .change = fault_update_host },
	{ "drm-holder:gpu=N", "nvidia-drm holds the GPU, which drives no display",
	  .obstacle = cannot_be_unbound, .gpu_flag = GPU_FLAG(held_by_drm),
	  .change = fault_update_host },
	{ "console:gpu=N", "The firmware's console is on the GPU",
	  .gpu_flag = GPU_FLAG(has_console), .change = fault_update_host },
	{ "persistenced[:gpu=N]",
	  "nvidia-persistenced keeps the GPU open, until NVML says otherwise",
	  .obstacle = cannot_be_unbound, .gpu_flag = GPU_FLAG(has_daemon),
	  .change_gpu = start_daemon, .change = fault_show_processes },
	{ "kernel-holder:gpu=N", "Another module holds the GPU, and no process shows that",
	  .obstacle = cannot_be_unbound, .gpu_flag = GPU_FLAG(held_in_kernel) },
	{ "driver-override:gpu=N", "Only vfio-pci may be bound to the GPU from now",
	  .gpu_flag = GPU_FLAG(driver_overridden), .change = fault_update_host },
	{ "no-reset:gpu=N", "Linux knows no way to reset the GPU", .gpu_flag = GPU_FLAG(no_reset),
	  .change = fault_update_host },
	{ "second-function:gpu=N", "A sound controller shares the GPU's bus",
	  .gpu_flag = GPU_FLAG(has_second_function), .change = fault_update_host },
	{ "unbind:gpu=N", "The GPU is unbound from the driver, once nobody has it open",
	  .obstacle = cannot_be_unbound, .change_gpu = unbind, .change = fault_update_host },
	{ "unbound:gpu=N", "The GPU is on the bus, with no driver", .obstacle = is_open,
	  .change_gpu = bind_nothing, .change = fault_update_host },
	{ "nouveau:gpu=N", "The GPU is bound to nouveau", .obstacle = is_open,
	  .change_gpu = bind_nouveau, .change = fault_update_host },
	{ "vfio:gpu=N", "The GPU is bound to vfio-pci", .obstacle = is_open,
	  .change_gpu = bind_vfio, .change = fault_update_host },
	{ "eperm", "Opening a device node fails with EPERM", .flag = FLAG(eperm) },
	{ "no-driver", "The kernel module is not loaded", .flag = FLAG(no_driver),
	  .change = fault_update_host },
	{ "module-unloaded", "The module is not loaded, but opening a node loads it",
	  .obstacle = has_users, .flag = FLAG(module_unloaded), .change_gpu = release,
	  .change = fault_update_host },
	{ "probe-failed", "Each attempt to load the module fails on a BAR", .obstacle = has_users,
	  .flag = FLAG(probe_fails), .change_gpu = release, .change = fail_probe },
	{ "reload", "The module is unloaded, and loaded again", .obstacle = cannot_reload,
	  .change_gpu = unload, .change = reload },
	{ "reset:gpu=N", "The GPU is reset", .obstacle = cannot_reset, .change_gpu = reset,
	  .change = fault_update_host },
	{ "no-nodes", "The module is loaded, but /dev has none of its nodes",
	  .flag = FLAG(no_nodes) },
	{ "no-mig-monitor", "The node of the MIG monitor capability is missing",
	  .flag = FLAG(no_mig_monitor) },
	{ "mig-config", "Every user has the MIG configuration capability", .flag = FLAG(mig_config),
	  .change = fault_update_host },
	{ "no-scrub", "New memory holds old data", .flag = FLAG(no_scrub),
	  .change = fault_update_host },
	{ "confidential[:protected-pcie]", "Confidential computing is on",
	  .obstacle = lacks_protected_pcie, .flag = FLAG(confidential), .change = protect_pcie },
	{ "vgpu-guest", "The GPUs are vGPUs, seen from inside a virtual machine",
	  .gpu_flag = GPU_FLAG(vgpu_guest) },
	{ "no-gsp[:gpu=N]", "The GPU runs without GSP firmware", .gpu_flag = GPU_FLAG(no_gsp) },
	{ "firmware:file=STATE", "The firmware on disk is stale, missing or corrupt",
	  .change = replace_firmware },
	{ "rpc-load:rate=N[,gpu=N]", "Other programs call the firmware N times a second",
	  .change_gpu = load_firmware },
	{ "rpc-burst:count=C[,gpu=N]", "Other programs call the firmware C times",
	  .change = add_burst },
	{ "dump-busy:count=C", "The next C dumps find another in progress",
	  .change = refuse_dumps },
	{ 0 },
};
