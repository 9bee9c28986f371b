// SPDX-License-Identifier: MIT
/* Describing the built-in machines. Sizes, clocks and limits are those of the real products. */
#pragma once

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/create/devices.h"

#define WATT INT64_C(1000)
#define MIBS(count) ((sim_value)(count) * (sim_value)MIB)
/* Near the top of Linux's range, where no process of the run itself will be. */
#define FIRST_PID 4190100

static inline struct sim_gpu *add_board(struct sim_machine *machine, const char *name,
					uint16_t device_id, uint32_t subsystem, const char *vbios,
					uint8_t bus)
{
	struct sim_gpu *gpu = sim_add_gpu(machine);
	text_copy(gpu->name, sizeof(gpu->name), name);
	text_copy(gpu->vbios, sizeof(gpu->vbios), vbios);
	gpu->device_id = device_id;
	gpu->subsystem_id = (uint16_t)(subsystem >> 16);
	gpu->subsystem_vendor_id = (uint16_t)subsystem;
	gpu->chip = sim_chip_of(device_id, "");
	gpu->address.bus = bus;
	gpu->compute_mode = SIM_COMPUTE_DEFAULT;
	gpu->persistence = gpu->display_active = 0;
	gpu->pcie_replays = 0;
	gpu->idle.clock_reasons = SIM_REASON_IDLE;
	gpu->busy.clock_reasons = 0;
	gpu->idle.pstate = gpu->busy.pstate = 0;
	return gpu;
}

/* Sets a reading's idle and busy value. */
#define RANGE(gpu, member, low, high) ((gpu)->idle.member = (low), (gpu)->busy.member = (high))

static inline void set_link(struct sim_gpu *gpu, int generation, int width)
{
	gpu->pcie_max_generation = gpu->pcie_device_max_generation = generation;
	gpu->pcie_max_width = width;
	RANGE(gpu, pcie_generation, generation, generation);
	RANGE(gpu, pcie_width, width, width);
}

static inline void set_traffic(struct sim_gpu *gpu, int tx_mib_per_s, int rx_mib_per_s)
{
	RANGE(gpu, pcie_tx_bytes_per_s, MIBS(1) / 2, MIBS(tx_mib_per_s));
	RANGE(gpu, pcie_rx_bytes_per_s, MIBS(1) / 2, MIBS(rx_mib_per_s));
}

static inline void set_power(struct sim_gpu *gpu, int idle_watts, int busy_watts)
{
	if (sim_averages_power(&gpu->chip))
		RANGE(gpu, power_average_mw, idle_watts * WATT, busy_watts * WATT);
	RANGE(gpu, power_instant_mw, idle_watts * WATT, busy_watts * WATT);
}

static inline void set_power_limits(struct sim_gpu *gpu, int min_watts, int watts, int max_watts)
{
	gpu->power_min_mw = min_watts * WATT;
	gpu->power_requested_mw = gpu->power_enforced_mw = gpu->power_default_mw = watts * WATT;
	gpu->power_max_mw = max_watts * WATT;
}

static inline void set_thresholds(struct sim_gpu *gpu, int operating, int slowdown, int shutdown)
{
	gpu->gpu_max_celsius = operating;
	gpu->slowdown_celsius = slowdown;
	gpu->shutdown_celsius = shutdown;
	if (gpu->chip.architecture >= SIM_ADA)
		gpu->t_limit = (struct sim_t_limit){ .celsius = operating,
						     .shutdown = operating - shutdown,
						     .slowdown = operating - slowdown,
						     .memory_max = SIM_NA };
}

static inline void set_utilization(struct sim_gpu *gpu, int memory, int encoder, int decoder,
				   int jpeg)
{
	RANGE(gpu, gpu_percent, 0, 100);
	RANGE(gpu, memory_percent, 0, memory);
	RANGE(gpu, encoder_percent, 0, encoder);
	RANGE(gpu, decoder_percent, 0, decoder);
	RANGE(gpu, jpeg_percent, 0, jpeg);
	RANGE(gpu, ofa_percent, 0, 0);
}

static inline struct sim_clocks clocks(int graphics, int memory, int video)
{
	return (struct sim_clocks){
		.graphics_mhz = graphics,
		.sm_mhz = graphics,
		.memory_mhz = memory,
		.video_mhz = video,
	};
}

static inline struct sim_memory memory_mib(int total, int reserved, int used)
{
	return (struct sim_memory){
		.total = MIBS(total),
		.reserved = MIBS(reserved),
		.used = MIBS(used),
		.free = MIBS(total - reserved - used),
	};
}

static inline struct sim_process *add_process(struct sim_gpu *gpu, const char *name, int mib,
					      bool compute)
{
	text_copy(gpu->process_names[gpu->own_process_count], sizeof(gpu->process_names[0]), name);
	struct sim_process *process = &gpu->processes[gpu->own_process_count++];
	*process = (struct sim_process){
		.pid = FIRST_PID + 10 * gpu->index + gpu->own_process_count,
		.compute = compute,
		.graphics = !compute,
		.memory_bytes = MIBS(mib),
		.gpu_instance_id = SIM_NA,
		.compute_instance_id = SIM_NA,
	};
	return process;
}

static inline void make_data_center(struct sim_gpu *gpu, const char *part_number, int banks)
{
	gpu->data_center = true;
	gpu->persistence = 1;
	text_copy(gpu->part_number, sizeof(gpu->part_number), part_number);
	text_format(gpu->serial, sizeof(gpu->serial), "16500000%05u", 10007 + 131 * gpu->index);
	gpu->ecc = (struct sim_ecc){ .enabled = 1, .pending_enabled = 1 };
	gpu->row_remap = (struct sim_row_remap){ .banks_max = banks };
	gpu->mig.enabled = gpu->mig.pending_enabled = 0;
	gpu->memory_max_celsius = 95;
	if (gpu->chip.architecture >= SIM_HOPPER)
		gpu->c2c = 0;
}

/* builtin_h100.c */

void sim_define_h100_x8(struct sim_machine *machine);
void sim_define_slurm(struct sim_machine *machine);
void sim_define_slurm_job(struct sim_machine *machine);
void sim_define_container(struct sim_machine *machine);
void sim_define_gvisor(struct sim_machine *machine);
void sim_define_passthrough(struct sim_machine *machine);
