// SPDX-License-Identifier: MIT
/* The list of built-in machines, and those that have no H100. */
#include "sim/machine/create/builtin.h"
#include "sim/machine/condition.h"
#include "sim/machine/create/create.h"
#include "sim/machine/create/details.h"
#include "sim/machine/create/guests.h"

static void add_mig_instance(struct sim_gpu *gpu, uint32_t id, uint32_t slices, int total_mib,
			     int used_mib)
{
	gpu->mig.instances[gpu->mig.instance_count++] = (struct sim_mig_instance){
		.gpu_instance_id = id,
		.slices = slices,
		.sm_count = 14 * slices,
		.engine_count = { [SIM_ENGINE_GR] = 1,
				  [SIM_ENGINE_COPY] = slices,
				  [SIM_ENGINE_NVDEC] = slices - 1 },
		.memory = memory_mib(total_mib, 0, used_mib),
		.bar1 = memory_mib(16384 << (slices - 1), 0, 0),
	};
	if (used_mib < 100)
		return;
	struct sim_process *process = add_process(gpu, "/usr/bin/python3", used_mib - 12, true);
	process->gpu_instance_id = id;
	process->compute_instance_id = 0;
}

static void define_a100_mig(struct sim_machine *machine)
{
	struct sim_gpu *gpu = add_board(machine, "NVIDIA A100-SXM4-80GB", 0x20b2, 0x147f10de,
					"92.00.36.00.02", 0x07);
	machine->cpu_count = 64;
	make_data_center(gpu, "692-2G506-0212-002", 640);
	set_link(gpu, 4, 16);
	gpu->numa_node = 0;
	gpu->memory = memory_mib(81920, 869, 30720 + 12288 + 12 + 12);
	gpu->bar1 = memory_mib(131072, 0, 1);
	gpu->max_clocks = clocks(1410, 1593, 1290);
	set_power_limits(gpu, 100, 500, 500);
	set_thresholds(gpu, 85, 89, 92);
	gpu->mig.enabled = gpu->mig.pending_enabled = 1;
	add_mig_instance(gpu, 2, 3, 40192, 30720);
	add_mig_instance(gpu, 3, 2, 19968, 12288);
	add_mig_instance(gpu, 9, 1, 9728, 12);
	add_mig_instance(gpu, 10, 1, 9728, 12);

	set_utilization(gpu, 45, 0, 0, 0);
	gpu->workload = SIM_INFERENCE;
	RANGE(gpu, clocks, clocks(210, 1593, 585), clocks(1410, 1593, 1275));
	set_power(gpu, 67, 390);
	set_traffic(gpu, 420, 2300);
	RANGE(gpu, gpu_celsius, 27, 68);
	RANGE(gpu, memory_celsius, 44, 74);
	sim_plug_gpus_into_root(machine);
}

static void define_rtx4090(struct sim_machine *machine)
{
	struct sim_gpu *gpu = add_board(machine, "NVIDIA GeForce RTX 4090", 0x2684, 0x889d1043,
					"95.02.3C.40.1B", 0x01);
	machine->cpu_count = 32;
	set_link(gpu, 4, 16);
	gpu->memory = memory_mib(24564, 455, 9630);
	gpu->bar1 = memory_mib(32768, 0, 38);
	gpu->max_clocks = clocks(3120, 10501, 2415);
	set_power_limits(gpu, 150, 450, 600);
	set_thresholds(gpu, 90, 92, 97);
	gpu->display_active = 1;
	add_process(gpu, "/usr/lib/xorg/Xorg", 412, false);
	add_process(gpu, "/usr/bin/blender", 9190, true);

	gpu->workload = SIM_DESKTOP;
	RANGE(gpu, clocks, clocks(210, 405, 1185), clocks(2730, 10251, 2145));
	RANGE(gpu, pstate, 8, 2);
	set_utilization(gpu, 55, 40, 18, 0);
	set_power(gpu, 21, 440);
	set_traffic(gpu, 310, 1500);
	RANGE(gpu, gpu_celsius, 36, 78);
	RANGE(gpu, geforce_memory_celsius, 42, 86);
	RANGE(gpu, fan_percent, 30, 74);
	RANGE(gpu, fan_rpm, 1000, 2400);
	sim_plug_gpus_into_root(machine);
}

/* The laptop's own controller runs the fans, and its maker sets the power limit. */
static void define_laptop(struct sim_machine *machine)
{
	struct sim_gpu *gpu = add_board(machine, "NVIDIA GeForce RTX 4070 Laptop GPU", 0x2860,
					0x3c5e17aa, "95.06.15.40.4E", 0x01);
	set_link(gpu, 4, 8);
	gpu->memory = memory_mib(8188, 371, 15);
	gpu->bar1 = memory_mib(8192, 0, 2);
	gpu->max_clocks = clocks(3105, 8001, 2415);
	set_power_limits(gpu, 5, 80, 140);
	gpu->power_requested_mw = SIM_NA;
	set_thresholds(gpu, 87, 89, 99);
	gpu->persistence = 1;
	gpu->suspend_after_ms = 1000;

	gpu->workload = SIM_DESKTOP;
	RANGE(gpu, clocks, clocks(210, 405, 765), clocks(1980, 8001, 1680));
	RANGE(gpu, pstate, 8, 0);
	set_utilization(gpu, 40, 0, 25, 0);
	set_power(gpu, 2, 78);
	set_traffic(gpu, 240, 90);
	RANGE(gpu, gpu_celsius, 41, 76);
	sim_plug_gpus_into_root(machine);
}

/* The GPU shares the system's memory and package, so its PCIe link is a placeholder. */
static void define_gb10(struct sim_machine *machine)
{
	struct sim_gpu *gpu =
		add_board(machine, "NVIDIA GB10", 0x2e12, 0x21ec10de, "9A.0B.0F.00.1D", 0x01);
	machine->cpu_count = 20;
	gpu->address.domain = 0xf;
	set_link(gpu, 1, 1);
	gpu->pcie_max_width = 16;
	gpu->persistence = 1;
	gpu->max_clocks = clocks(3003, 0, 3003);
	add_process(gpu, "/usr/local/bin/llama-server", 43180, true);

	gpu->workload = SIM_INFERENCE;
	RANGE(gpu, clocks, clocks(208, 0, 598), clocks(2418, 0, 2080));
	gpu->max_clocks.memory_mhz = SIM_NA;
	RANGE(gpu, clocks.memory_mhz, SIM_NA, SIM_NA);
	RANGE(gpu, pstate, 8, 0);
	set_utilization(gpu, 0, 0, 0, 0);
	set_power(gpu, 4, 84);
	RANGE(gpu, gpu_celsius, 38, 79);
	sim_plug_gpus_into_root(machine);
}

/* Single-GPU machines, one for each set of classes that the others lack */

static struct sim_gpu *add_plain_board(struct sim_machine *machine, const char *name,
				       uint16_t device_id, uint32_t subsystem, const char *vbios)
{
	struct sim_gpu *gpu = add_board(machine, name, device_id, subsystem, vbios, 0x01);
	gpu->workload = SIM_DESKTOP;
	set_utilization(gpu, 30, 0, 0, 0);
	set_traffic(gpu, 100, 300);
	set_thresholds(gpu, 85, 89, 95);
	RANGE(gpu, gpu_celsius, 33, 62);
	return gpu;
}

static struct sim_gpu *add_t4(struct sim_machine *machine)
{
	struct sim_gpu *gpu =
		add_plain_board(machine, "Tesla T4", 0x1eb8, 0x12a210de, "90.04.96.00.01");
	make_data_center(gpu, "900-2G183-0000-001", 0);
	sim_mark_missing(&gpu->row_remap, sizeof(gpu->row_remap));
	gpu->retired_pages = (struct sim_retired_pages){ 0 };
	gpu->ecc.sram_threshold_exceeded = SIM_NA;
	gpu->mig.enabled = gpu->mig.pending_enabled = gpu->memory_max_celsius = SIM_NA;
	set_link(gpu, 3, 16);
	gpu->memory = memory_mib(15360, 444, 0);
	gpu->bar1 = memory_mib(256, 0, 2);
	gpu->max_clocks = clocks(1590, 5001, 1470);
	RANGE(gpu, clocks, clocks(300, 405, 540), gpu->max_clocks);
	set_power_limits(gpu, 60, 70, 70);
	set_power(gpu, 9, 68);
	return gpu;
}

static void define_t4(struct sim_machine *machine)
{
	add_t4(machine);
	sim_plug_gpus_into_root(machine);
}

static void define_a100(struct sim_machine *machine)
{
	struct sim_gpu *gpu = add_plain_board(machine, "NVIDIA A100-PCIE-40GB", 0x20f1, 0x145f10de,
					      "92.00.25.00.08");
	make_data_center(gpu, "900-21001-0000-000", 640);
	set_link(gpu, 4, 16);
	gpu->memory = memory_mib(40960, 520, 0);
	gpu->bar1 = memory_mib(65536, 0, 1);
	gpu->max_clocks = clocks(1410, 1215, 1290);
	RANGE(gpu, clocks, clocks(210, 1215, 585), gpu->max_clocks);
	RANGE(gpu, memory_celsius, 35, 66);
	set_power_limits(gpu, 150, 250, 250);
	set_power(gpu, 35, 240);
	sim_plug_gpus_into_root(machine);
}

/* The switches are not on this host's bus, as in a rack that shares them. */
static void join_outside_fabric(struct sim_gpu *gpu)
{
	sim_make_nvlinks(gpu);
	gpu->fabric.state = SIM_FABRIC_COMPLETED;
	gpu->fabric.health[SIM_FABRIC_ACCESS_TIMEOUT] = SIM_FABRIC_FALSE;
	gpu->fabric.summary = SIM_FABRIC_HEALTHY;
}

static void define_b200(struct sim_machine *machine)
{
	struct sim_gpu *gpu =
		add_plain_board(machine, "NVIDIA B200", 0x2901, 0x199910de, "97.00.9A.00.0F");
	make_data_center(gpu, "692-2G525-0220-000", 3840);
	set_link(gpu, 5, 16);
	gpu->memory = memory_mib(183359, 728, 0);
	gpu->bar1 = memory_mib(262144, 0, 1);
	gpu->max_clocks = clocks(1965, 3996, 1965);
	RANGE(gpu, clocks, clocks(120, 3996, 600), gpu->max_clocks);
	RANGE(gpu, memory_celsius, 35, 66);
	set_power_limits(gpu, 200, 1000, 1000);
	set_power(gpu, 140, 960);
	gpu->t_limit.memory_max = 0;
	join_outside_fabric(gpu);
	sim_plug_gpus_into_root(machine);
}

static void define_rtx5090(struct sim_machine *machine)
{
	struct sim_gpu *gpu = add_plain_board(machine, "NVIDIA GeForce RTX 5090", 0x2b85,
					      0x205710de, "98.02.2E.00.03");
	set_link(gpu, 5, 16);
	gpu->memory = memory_mib(32607, 498, 2);
	gpu->bar1 = memory_mib(32768, 0, 1);
	gpu->max_clocks = clocks(3090, 14001, 3090);
	RANGE(gpu, clocks, clocks(180, 405, 600), clocks(2850, 13801, 2300));
	set_power_limits(gpu, 400, 575, 600);
	set_power(gpu, 14, 560);
	RANGE(gpu, geforce_memory_celsius, 40, 84);
	sim_plug_gpus_into_root(machine);
}

static void define_vgpu_host(struct sim_machine *machine)
{
	struct sim_gpu *gpu =
		add_plain_board(machine, "NVIDIA L40S", 0x26b9, 0x185110de, "95.02.66.00.02");
	make_data_center(gpu, "900-2G133-0080-000", 192);
	gpu->mig.enabled = gpu->mig.pending_enabled = gpu->memory_max_celsius = SIM_NA;
	set_link(gpu, 4, 16);
	gpu->memory = memory_mib(49140, 620, 0);
	gpu->bar1 = memory_mib(65536, 0, 1);
	gpu->max_clocks = clocks(2520, 9001, 1965);
	RANGE(gpu, clocks, clocks(210, 405, 1185), gpu->max_clocks);
	set_power_limits(gpu, 100, 350, 350);
	set_power(gpu, 33, 330);
	sim_add_guests(gpu, true);

	gpu = add_t4(machine);
	gpu->address.bus = 0x02;
	sim_add_guests(gpu, false);
	sim_plug_gpus_into_root(machine);
}

const struct sim_builtin sim_builtins[] = {
	{ "h100-x8", "Eight H100s in training, with NVSwitches and InfiniBand",
	  sim_define_h100_x8 },
	{ "a100-mig", "An A100 cut into four MIG instances", define_a100_mig },
	{ "rtx4090", "A desktop with a GeForce RTX 4090", define_rtx4090 },
	{ "laptop", "An RTX 4070 Laptop GPU that sleeps when unused", define_laptop },
	{ "gb10", "A GB10, which shares the system's memory", define_gb10 },
	{ "container", "A container given one of eight H100s, minor 5", sim_define_container },
	{ "slurm", "Eight H100s; a Slurm job holds minor 0, which is index 6", sim_define_slurm },
	{ "slurm-job", "A Slurm job given one of eight H100s, index 5", sim_define_slurm_job },
	{ "gvisor", "A gVisor sandbox given one of eight H100s, minor 5", sim_define_gvisor },
	{ "passthrough", "One H100 passed through to a virtual machine", sim_define_passthrough },
	{ "t4", "A Tesla T4: Turing, with 256 MiB of BAR1", define_t4 },
	{ "a100", "An A100 without MIG: Ampere", define_a100 },
	{ "b200", "A B200: Blackwell for data centres", define_b200 },
	{ "rtx5090", "A GeForce RTX 5090: Blackwell for desktops", define_rtx5090 },
	{ "vgpu-host", "An L40S with SR-IOV and a T4 with mediated devices, in VMs",
	  define_vgpu_host },
	{ 0 },
};
