// SPDX-License-Identifier: MIT
/* The files that exist while the module is loaded (nv-procfs.c and nv-caps.c in the driver). */
#include "sim/machine/host/driver.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/pci.h"
#include "sim/machine/processes.h"

#define PROC "/proc/driver/nvidia"
#define MODULE "/sys/module/nvidia"
#define BUILD_DATE "Mon Jan  5 12:00:00 UTC 2026"
#define FIRST_OPEN_BRANCH 515
#define FIRST_BRANCH_WITHOUT_FRONTEND 545
#define FIRST_S0IX_BRANCH 560
#define FIRST_BOOST_BRANCH 570

#ifdef __aarch64__
#define CPU "aarch64"
#else
#define CPU "x86_64"
#endif

void host_describe_module(const struct sim_machine *machine, char text[HOST_MODULE_TEXT_SIZE])
{
	if (machine->driver_branch >= FIRST_OPEN_BRANCH)
		text_format(text, HOST_MODULE_TEXT_SIZE,
			    "NVIDIA UNIX Open Kernel Module for " CPU
			    "  %s  Release Build  (root@simulator)  " BUILD_DATE,
			    machine->driver_version);
	else
		text_format(text, HOST_MODULE_TEXT_SIZE,
			    "NVIDIA UNIX " CPU " Kernel Module  %s  " BUILD_DATE,
			    machine->driver_version);
}

static void write_version(struct sim_tree *tree)
{
	char module[HOST_MODULE_TEXT_SIZE];
	host_describe_module(tree->machine, module);
	tree_print(tree, "version",
		   "NVRM version: %s\n"
		   "GCC version:  gcc version 12.2.0 (Debian 12.2.0-14) \n",
		   module);
}

static void write_params(struct sim_tree *tree)
{
	tree_print(tree, "params",
		   "ResmanDebugLevel: 4294967295\n"
		   "RmLogonRC: 1\n"
		   "ModifyDeviceFiles: %d\n"
		   "DeviceFileUID: 0\n"
		   "DeviceFileGID: 0\n"
		   "DeviceFileMode: 438\n"
		   "InitializeSystemMemoryAllocations: %d\n"
		   "EnableMSI: 1\n"
		   "EnablePCIeGen3: 0\n"
		   "MemoryPoolSize: 0\n"
		   "KMallocHeapMaxSize: 0\n"
		   "VMallocHeapMaxSize: 0\n"
		   "IgnoreMMIOCheck: 0\n"
		   "EnableStreamMemOPs: 0\n"
		   "EnableUserNUMAManagement: 1\n"
		   "NvLinkDisable: 0\n"
		   "RmProfilingAdminOnly: 1\n"
		   "PreserveVideoMemoryAllocations: 0\n"
		   "EnableS0ixPowerManagement: 0\n"
		   "S0ixPowerManagementVideoMemoryThreshold: 256\n"
		   "DynamicPowerManagement: 3\n"
		   "DynamicPowerManagementVideoMemoryThreshold: 200\n"
		   "RegisterPCIDriver: 1\n"
		   "EnablePCIERelaxedOrderingMode: 0\n"
		   "EnableResizableBar: 0\n"
		   "EnableGpuFirmware: 18\n"
		   "EnableGpuFirmwareLogs: 2\n"
		   "EnableDbgBreakpoint: 0\n"
		   "OpenRmEnableUnsupportedGpus: 1\n"
		   "DmaRemapPeerMmio: 1\n"
		   "RegistryDwords: \"\"\n"
		   "RegistryDwordsPerDevice: \"\"\n"
		   "RmMsg: \"\"\n"
		   "GpuBlacklist: \"\"\n"
		   "TemporaryFilePath: \"\"\n"
		   "ExcludedGpus: \"\"\n",
		   !tree->machine->in_gvisor, !tree->machine->faults.no_scrub);
}

/*
 * The VBIOS and firmware versions are asked of the running GPU each time. The UUID is kept from the
 * first start, and boards with a post-box interface give it without one (osapi.c); here those are
 * the data-centre boards.
 */
/* It leaves the line out (nv-procfs.c). */
#define FIRST_BRANCH_WITHOUT_UNKNOWN_UUID 590

static void write_information(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	const struct sim_machine *machine = tree->machine;
	bool answers = gpu->state.started && !gpu->state.lost;
	bool uuid_known = gpu->state.ever_started || gpu->data_center;
	char address[SIM_ADDRESS_SIZE], vbios[sizeof(gpu->vbios)], firmware[64] = "";

	text_copy(vbios, sizeof(vbios),
		  answers && *sim_gpu_vbios(gpu) ? sim_gpu_vbios(gpu) : "??.??.??.??.??");
	for (char *c = vbios; *c; c++)
		if (*c >= 'A' && *c <= 'F')
			*c += 'a' - 'A';
	if (machine->driver_branch >= SIM_FIRST_FIRMWARE_BRANCH &&
	    gpu->chip.architecture >= SIM_TURING)
		text_format(firmware, sizeof(firmware), "GPU Firmware: \t %s\n",
			    answers && sim_gpu_has_gsp(machine, gpu) ? machine->driver_version
								     : "N/A");
	unsigned dma_bits = gpu->chip.architecture >= SIM_HOPPER ? 52 : 47;
	char uuid[128] = "";
	if (uuid_known || machine->driver_branch < FIRST_BRANCH_WITHOUT_UNKNOWN_UUID)
		text_format(uuid, sizeof(uuid), "GPU UUID: \t %s\n",
			    uuid_known ? gpu->uuid
				       : "GPU-???????\?-???\?-???\?-???\?-????????????");

	tree_print(tree, "information",
		   "Model: \t\t %s\n"
		   "IRQ:   \t\t %u\n"
		   "%s"
		   "Video BIOS: \t %s\n"
		   "Bus Type: \t PCIe\n"
		   "DMA Size: \t %u bits\n"
		   "DMA Mask: \t 0x%llx\n"
		   "Bus Location: \t %s\n"
		   "Device Minor: \t %u\n"
		   "%s"
		   "GPU Excluded:\t No\n",
		   gpu->name[0] ? gpu->name : "Unknown", gpu->irq, uuid, vbios, dma_bits,
		   (1ULL << dma_bits) - 1, sim_address_text(gpu->address, address), gpu->minor,
		   firmware);
}

static void write_power(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	bool sleeps = gpu->suspend_after_ms != 0 || gpu->state.forced_to_sleep;
	const char *status = sleeps ? "Enabled (fine-grained)" : "Disabled by default";
	const char *memory = gpu->state.asleep ? "Off" : "Active";
	const char *support = sleeps ? "Supported" : "Not Supported";
	const char *s0ix = "Disabled", *boost = "Not Supported";
	if (!gpu->state.started)
		status = memory = support = s0ix = boost = "?";

	char more[256] = "";
	if (tree->machine->driver_branch >= FIRST_S0IX_BRANCH)
		text_format(more, sizeof(more),
			    "\nS0ix Power Management:\n"
			    " Platform Support:          Not Supported\n"
			    " Status:                    %s\n",
			    s0ix);
	if (tree->machine->driver_branch >= FIRST_BOOST_BRANCH)
		text_append(more, sizeof(more), "\nNotebook Dynamic Boost:     %s\n", boost);
	tree_print(tree, "power",
		   "Runtime D3 status:          %s\n"
		   "Video Memory:               %s\n\n"
		   "GPU Hardware Support:\n"
		   " Video Memory Self Refresh: %s\n"
		   " Video Memory Off:          %s\n%s",
		   status, memory, support, support, more);
}

void host_write_driver_gpu(struct sim_tree *tree, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	tree_enter(tree, PROC "/gpus/%s", sim_address_text(gpu->address, address));
	write_information(tree, gpu);
	write_power(tree, gpu);
}

/* Each open node and each dependent module holds a reference. */
void host_write_use_count(struct sim_tree *tree)
{
	if (!sim_module_loaded(tree->machine) || tree->machine->in_gvisor)
		return;
	uint32_t count = 1;
	for (uint32_t i = 0; i < tree->machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &tree->machine->gpus[i];
		count += gpu->state.open_count + sim_process_count(gpu) + sim_gpu_persistent(gpu);
	}
	tree_enter(tree, MODULE);
	tree_print(tree, "refcnt", "%u\n", count);
}

static void write_capability(struct sim_tree *tree, const char *name, int minor, int mode)
{
	tree_print(tree, name, "DeviceFileMinor: %d\nDeviceFileMode: %d\nDeviceFileModify: 1\n",
		   minor, mode);
}

static void write_modules(struct sim_tree *tree)
{
	static const char *const modules[] = { MODULE, MODULE "_uvm" };
	for (size_t i = 0; i < COUNT(modules); i++) {
		tree_make(tree, "%s/holders", modules[i]);
		tree_enter(tree, "%s", modules[i]);
		tree_print(tree, "version", "%s\n", tree->machine->driver_version);
		tree_print(tree, "initstate", "live\n");
	}
	tree_print(tree, "refcnt", "0\n");
	host_write_use_count(tree);
	tree_enter(tree, MODULE "/holders");
	tree_link(tree, "nvidia_uvm", MODULE "_uvm");
}

void host_write_driver(struct sim_tree *tree)
{
	tree_make(tree, PROC "/capabilities/mig");
	write_capability(tree, "config", 1, tree->machine->faults.mig_config ? 0444 : 0400);
	write_capability(tree, "monitor", 2, 0444);
	tree_enter(tree, PROC);
	write_version(tree);
	write_params(tree);
	write_modules(tree);
	tree_make(tree, HOST_NVIDIA_DRIVER);
	tree_link(tree, "module", MODULE);
	tree_write(tree, "bind", "", 0);
	tree_write(tree, "unbind", "", 0);

	for (uint32_t i = 0; i < tree->machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &tree->machine->gpus[i];
		char address[SIM_ADDRESS_SIZE];
		sim_address_text(gpu->address, address);
		if (sim_gpu_bound(gpu)) {
			tree_make(tree, PROC "/gpus/%s", address);
			host_write_driver_gpu(tree, gpu);
		} else {
			tree_make(tree, PROC "/gpus");
			tree_remove(tree, address);
		}
	}
}

/* gVisor copies this one file, and has programs leave the nodes alone (nvproxy.go). */
void host_write_proxied_driver(struct sim_tree *tree)
{
	tree_make(tree, PROC);
	write_params(tree);
}

/* The counts of users in /proc/modules stand still; `refcnt` has the current one. */
void host_write_module_lists(struct sim_tree *tree)
{
	const struct sim_machine *machine = tree->machine;
	bool has_module = sim_module_loaded(machine) && !machine->in_gvisor;
	bool has_frontend = machine->driver_branch < FIRST_BRANCH_WITHOUT_FRONTEND && has_module;
	char majors[256] = "";
	if (has_frontend)
		text_format(majors, sizeof(majors), "%d nvidia-frontend\n", SIM_GPU_MAJOR);
	else if (sim_module_loaded(machine))
		text_format(majors, sizeof(majors), "%d nvidia\n%d nvidiactl\n", SIM_GPU_MAJOR,
			    SIM_GPU_MAJOR);
	if (sim_module_loaded(machine))
		text_append(majors, sizeof(majors), "%d nvidia-uvm\n", SIM_UVM_MAJOR);
	if (has_module)
		text_append(majors, sizeof(majors), "%d nvidia-caps\n%d nvidia-nvlink\n",
			    SIM_CAPS_MAJOR, SIM_NVLINK_MAJOR);
	tree_enter(tree, "/proc");
	tree_print(tree, "devices",
		   "Character devices:\n  1 mem\n  5 /dev/tty\n 10 misc\n136 pts\n%s\n"
		   "Block devices:\n",
		   majors);
	tree_print(tree, "modules", "%s",
		   has_module ? "nvidia_uvm 2166784 0 - Live 0x0000000000000000 (OE)\n"
				"nvidia 14385152 1 nvidia_uvm, Live 0x0000000000000000 (OE)\n"
			      : "");
}

void host_remove_driver(struct sim_tree *tree)
{
	tree_enter(tree, "/");
	tree_remove(tree, PROC);
	tree_remove(tree, HOST_NVIDIA_DRIVER);
	tree_remove(tree, HOST_NVIDIA_DRIVER "-nvswitch");
	tree_remove(tree, MODULE);
	tree_remove(tree, MODULE "_uvm");
}
