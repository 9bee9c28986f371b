// SPDX-License-Identifier: MIT
/* What sysfs shows of the things that stand in the way of a GPU's reset. */
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/hindrances.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/host/reset_methods.h"

#define VGA_CLASS 0x030000
#define AUDIO_CLASS 0x040300
#define AUDIO_DEVICE_ID 0x22ba
#define MODULES "/sys/module"

static bool has_drm_card(const struct sim_machine *machine, const struct sim_gpu *gpu)
{
	return (gpu->state.has_display || gpu->state.held_by_drm) && sim_module_loaded(machine) &&
	       sim_gpu_bound(gpu);
}

static void write_display(struct sim_tree *tree, const struct sim_gpu *gpu, const char *path)
{
	bool has_card = has_drm_card(tree->machine, gpu);
	bool is_lit = has_card && gpu->state.has_display;
	char framebuffer[16];
	text_format(framebuffer, sizeof(framebuffer), "fb%u", gpu->index);
	tree_enter(tree, "%s", path);
	if (gpu->pci_class == VGA_CLASS)
		tree_print(tree, "boot_vga", "%d\n",
			   gpu->state.has_display || gpu->state.has_console ||
				   gpu->display_active == 1);
	if (has_card) {
		tree_make(tree, "%s/drm/card%u/card%u-DP-1", path, gpu->index, gpu->index);
		tree_print(tree, "enabled", is_lit ? "enabled\n" : "disabled\n");
		tree_print(tree, "status", is_lit ? "connected\n" : "disconnected\n");
	} else {
		tree_remove(tree, "drm");
	}
	if (!is_lit && !gpu->state.has_console) {
		tree_enter(tree, HOST_FRAMEBUFFERS);
		tree_remove(tree, framebuffer);
		return;
	}
	tree_make(tree, HOST_FRAMEBUFFERS "/%s", framebuffer);
	tree_print(tree, "name", is_lit ? "nvidia-drmdrmfb\n" : "EFI VGA\n");
	if (is_lit)
		tree_link(tree, "device", path);
}

static void write_display_modules(struct sim_tree *tree, bool loaded)
{
	tree_enter(tree, MODULES);
	if (!loaded) {
		tree_remove(tree, "nvidia/holders/nvidia_modeset");
		tree_remove(tree, "nvidia_modeset");
		tree_remove(tree, "nvidia_drm");
		return;
	}
	tree_make(tree, MODULES "/nvidia_drm/parameters");
	tree_print(tree, "modeset", "Y\n");
	tree_make(tree, MODULES "/nvidia_modeset/holders");
	tree_link(tree, "nvidia_drm", MODULES "/nvidia_drm");
	tree_enter(tree, MODULES "/nvidia/holders");
	tree_link(tree, "nvidia_modeset", MODULES "/nvidia_modeset");
}

/* It is the sound controller of the GPU's display outputs, and has no driver here. */
static void write_second_function(struct sim_tree *tree, const struct sim_gpu *gpu,
				  const char *gpu_path)
{
	char path[HOST_PCI_PATH_SIZE];
	text_copy(path, sizeof(path), gpu_path);
	path[strlen(path) - 1]++;
	const char *address = strrchr(path, '/') + 1;
	tree_enter(tree, "/sys/bus/pci/devices");
	if (!gpu->state.has_second_function) {
		tree_remove(tree, address);
		tree_enter(tree, "%s", path);
		tree_remove(tree, "");
		return;
	}
	tree_link(tree, address, path);
	tree_make(tree, "%s", path);
	tree_print(tree, "vendor", "0x%04x\n", gpu->vendor_id);
	tree_print(tree, "device", "0x%04x\n", AUDIO_DEVICE_ID);
	tree_print(tree, "class", "0x%06x\n", AUDIO_CLASS);
}

void host_write_hindrances(struct sim_tree *tree)
{
	const struct sim_machine *machine = tree->machine;
	bool has_display = false;
	tree_make(tree, HOST_FRAMEBUFFERS);
	for (uint32_t i = 0; i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		char path[HOST_PCI_PATH_SIZE];
		host_gpu_path(machine, gpu, path);
		tree_enter(tree, "%s", path);
		tree_print(tree, "driver_override", "%s\n",
			   gpu->state.driver_overridden ? "vfio-pci" : "(null)");
		/* Linux has these two only for a device that it can reset (pci-sysfs.c). */
		if (gpu->state.no_reset) {
			tree_remove(tree, "reset");
			tree_remove(tree, "reset_method");
		} else {
			tree_write(tree, "reset", "", 0);
			host_write_reset_methods(tree, gpu);
		}
		write_display(tree, gpu, path);
		write_second_function(tree, gpu, path);
		has_display |= has_drm_card(machine, gpu);
	}
	write_display_modules(tree, has_display);
}
