// SPDX-License-Identifier: MIT
/* The host tree: which paths it serves, and when its parts are written. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/driver.h"
#include "sim/machine/host/firmware.h"
#include "sim/machine/host/hindrances.h"
#include "sim/machine/host/host.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/host/vgpu.h"

static bool is_at_or_below(const char *path, const char *folder)
{
	size_t length = strlen(folder);
	return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

bool sim_host_redirects(const struct sim_machine *machine, const char *path)
{
	if (text_starts_with(path, "/sys/"))
		return is_at_or_below(path, "/sys/bus/pci") ||
		       is_at_or_below(path, "/sys/bus/mdev") ||
		       is_at_or_below(path, "/sys/class/mdev_bus") ||
		       is_at_or_below(path, "/sys/kernel/iommu_groups") ||
		       is_at_or_below(path, "/sys/class/infiniband") ||
		       is_at_or_below(path, HOST_FRAMEBUFFERS) ||
		       text_starts_with(path, "/sys/devices/pci") ||
		       text_starts_with(path, "/sys/module/nvidia");
	if (!text_starts_with(path, "/proc/"))
		return is_at_or_below(path, HOST_FIRMWARE) ||
		       is_at_or_below(path, "/usr" HOST_FIRMWARE);
	if (text_starts_with(path, "/proc/driver/nvidia") || strcmp(path, SIM_RUN_FILE) == 0 ||
	    strcmp(path, "/proc/devices") == 0 || strcmp(path, "/proc/modules") == 0 ||
	    strcmp(path, "/proc/sys/kernel/dmesg_restrict") == 0 ||
	    strcmp(path, HOST_UPTIME) == 0 || strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
		return true;
	const char *name = path + strlen("/proc/");
	if (*name < '1' || *name > '9')
		return false;
	char *end;
	unsigned long pid = strtoul(name, &end, 10);
	return (*end == '\0' || *end == '/') && host_serves_pid(machine, pid);
}

static void write_log_rule(struct sim_tree *tree)
{
	tree_make(tree, "/proc/sys/kernel");
	tree_print(tree, "dmesg_restrict", "%d\n", (int)tree->machine->faults.kmsg_denied);
}

static void write_boot_id(struct sim_tree *tree)
{
	uint8_t bytes[16] = { 0 };
	char text[40] = "";
	if (getentropy(bytes, sizeof(bytes)) < 0)
		tree->error = errno;
	sim_append_uuid(text, sizeof(text), bytes);
	tree_make(tree, "/proc/sys/kernel/random");
	tree_print(tree, "boot_id", "%s\n", text + strlen("-"));
}

/* The second figure is the time that the CPUs have idled. */
void host_write_uptime(struct sim_tree *tree)
{
	uint64_t hundredths = sim_uptime_ns() / (10 * NS_PER_MS);
	tree_enter(tree, "/proc");
	tree_print(tree, "uptime", "%" PRIu64 ".%02" PRIu64 " 0.00\n", hundredths / 100,
		   hundredths % 100);
}

/* gVisor shows no PCI device, module or kernel log (sys.go, tasks.go). */
static void write_changing_parts(struct sim_tree *tree)
{
	host_write_firmware(tree);
	host_write_module_lists(tree);
	if (tree->machine->in_gvisor) {
		host_write_proxied_driver(tree);
		return;
	}
	write_log_rule(tree);
	if (sim_module_loaded(tree->machine))
		host_write_driver(tree);
	host_bind_nvidia_devices(tree);
	host_write_hindrances(tree);
	if (!sim_module_loaded(tree->machine))
		host_remove_driver(tree);
}

int sim_host_create(struct sim_machine *machine, struct rmt_error *err)
{
	struct sim_tree tree = { .machine = machine };
	tree_make(&tree, "/proc");
	tree_print(&tree, strrchr(SIM_RUN_FILE, '/') + 1, "%s\n", machine->run_dir);
	host_write_uptime(&tree);
	write_boot_id(&tree);
	if (!machine->in_gvisor) {
		host_write_pci(&tree);
		host_write_vgpus(&tree);
	}
	write_changing_parts(&tree);
	return tree_finish(&tree, err) < 0 ? -1 : sim_host_update_processes(machine, err);
}

static uint64_t visible_state(const struct sim_gpu *gpu)
{
	const struct sim_gpu_state *state = &gpu->state;
	return (uint64_t)(state->lost | state->asleep << 1 | state->forced_to_sleep << 2 |
			  state->started << 3 | state->ever_started << 4 | state->load_held << 5) |
	       state->link_generation << 6 | state->link_width << 9 | state->load_percent << 14 |
	       state->slot_generation << 21 | state->slot_width << 24 |
	       (uint64_t)state->has_other_vbios << 29;
}

/*
 * The supervisor and `rmtool-sim fault` may both be here, and cannot share a lock: its holder might
 * be waiting for the supervisor to answer a system call. So whoever wrote from an outdated state
 * writes again.
 */
static void update_gpu(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	if (tree->machine->in_gvisor)
		return;
	uint64_t written;
	do {
		written = visible_state(gpu);
		host_write_pci_gpu(tree, gpu);
		if (sim_module_loaded(tree->machine) && sim_gpu_bound(gpu))
			host_write_driver_gpu(tree, gpu);
	} while (written != visible_state(gpu));
}

void sim_host_update_gpu(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	struct sim_tree tree = { .machine = machine, .live = true };
	update_gpu(&tree, gpu);
}

int sim_host_update(const struct sim_machine *machine, struct rmt_error *err)
{
	struct sim_tree tree = { .machine = machine, .live = true };
	write_changing_parts(&tree);
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		update_gpu(&tree, &machine->gpus[i]);
	return tree_finish(&tree, err);
}
