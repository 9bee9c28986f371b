// SPDX-License-Identifier: MIT
/* What a GPU's processes use of it. */
#include "sim/machine/processes.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"

#define FULL_PERCENT 100
#define FIRST_TRANSLATING_BRANCH 570
#define HOST_PID_BITS 0x100000

const struct sim_process *sim_find_process(const struct sim_gpu *gpu, uint32_t pid)
{
	SIM_FOR_EACH_PROCESS(process, gpu)
		if (process->pid == pid)
			return process;
	return NULL;
}

static int64_t bytes_in(const struct sim_process *process, const struct sim_mig_instance *instance)
{
	bool counts =
		instance ? process->gpu_instance_id == instance->gpu_instance_id : !process->real;
	return counts ? sim_or(process->memory_bytes, 0) : 0;
}

int64_t sim_process_bytes_added(const struct sim_gpu *gpu, const struct sim_mig_instance *instance)
{
	int64_t bytes = 0;
	SIM_FOR_EACH_PROCESS(process, gpu)
		bytes += bytes_in(process, instance);
	for (uint32_t i = 0; i < gpu->own_process_count; i++)
		bytes -= bytes_in(&gpu->processes[i], instance);
	return bytes;
}

/* A pid inside a container is never the one that the host knows the process by. */
uint32_t sim_sampled_pid(const struct sim_machine *machine, const struct sim_process *process,
			 bool by_control)
{
	bool inside = sim_in_container(machine) && !machine->faults.host_pids && !process->hidden;
	bool translated = by_control && machine->driver_branch >= FIRST_TRANSLATING_BRANCH;
	uint32_t pid = sim_listed_pid(machine, process->pid);
	return inside && !translated ? pid ^ HOST_PID_BITS : pid;
}

struct sim_shares sim_shares_of(const struct sim_gpu *gpu, sim_value load_percent)
{
	struct sim_shares shares = { 0 };
	uint32_t sharers = 0;
	SIM_FOR_EACH_PROCESS(process, gpu) {
		shares.asked += process->has_percent ? process->percent : 0;
		sharers += !process->has_percent;
	}
	double left = (double)sim_or(load_percent, 0) - shares.asked;
	if (sharers && left > 0) {
		shares.of_each_sharer = left / sharers;
		shares.asked += left;
	}
	return shares;
}

double sim_process_share(const struct sim_process *process, struct sim_shares shares)
{
	double percent = process->has_percent ? process->percent : shares.of_each_sharer;
	return shares.asked > 0 ? percent / shares.asked : 0;
}

void sim_apply_process_use(const struct sim_gpu *gpu, struct sim_reading *reading)
{
	bool changed =
		gpu->state.added_process_count || sim_process_count(gpu) != gpu->own_process_count;
	if (changed && sim_has(reading->gpu_percent))
		reading->gpu_percent = MIN(
			(sim_value)sim_shares_of(gpu, reading->gpu_percent).asked, FULL_PERCENT);
}

unsigned sim_part_of(sim_value percent, double share)
{
	return (unsigned)((double)sim_or(percent, 0) * share + 0.5);
}

static struct sim_accounted account_for(const struct sim_machine *machine,
					const struct sim_gpu *gpu,
					const struct sim_process *process)
{
	struct sim_reading now;
	sim_read(machine, gpu, sim_now_ns(), &now);
	bool running = sim_find_process(gpu, process->pid), measured = sim_has(now.gpu_percent);
	double share =
		running ? sim_process_share(process, sim_shares_of(gpu, now.gpu_percent)) : 0;
	return (struct sim_accounted){
		.pid = sim_sampled_pid(machine, process, false),
		.gpu_percent = measured ? (sim_value)sim_part_of(now.gpu_percent, share) : SIM_NA,
		.memory_percent =
			measured ? (sim_value)sim_part_of(now.memory_percent, share) : SIM_NA,
		.max_memory_bytes = process->memory_bytes,
		.time_ms = running ? 0 : sim_driver_age_ns(machine, 0) / MILLISECOND,
		.running = running,
	};
}

/* Only the host's PID namespace sees processes that have ended (gpu_acct.c). */
bool sim_next_accounted(const struct sim_machine *machine, const struct sim_gpu *gpu,
			uint32_t *next, struct sim_accounted *out)
{
	/* A saved list stands for the machine's own processes, but not for added ones. */
	uint32_t saved = gpu->accounted.saved ? gpu->accounted.count : 0;
	uint32_t skipped = gpu->accounted.saved ? gpu->own_process_count : 0;
	uint32_t end = saved + gpu->own_process_count - skipped + gpu->state.added_process_count;
	while (sim_gpu_accounting(gpu) == 1 && *next < end) {
		uint32_t position = (*next)++;
		*out = position < saved ? machine->accounted[gpu->accounted.first + position]
					: account_for(machine, gpu,
						      &gpu->processes[position - saved + skipped]);
		if (out->running == 1 || !sim_in_container(machine))
			return true;
	}
	return false;
}

bool sim_find_accounted(const struct sim_machine *machine, const struct sim_gpu *gpu, uint32_t pid,
			struct sim_accounted *out)
{
	for (uint32_t next = 0; sim_next_accounted(machine, gpu, &next, out);)
		if (out->pid == pid)
			return true;
	return false;
}

uint64_t sim_accounted_start_us(const struct sim_machine *machine)
{
	return (uint64_t)((machine->created_wall_ns - sim_driver_age_ns(machine, 0)) / MICROSECOND);
}
