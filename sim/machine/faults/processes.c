// SPDX-License-Identifier: MIT
/* The faults that start, end and hide GPU processes. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/host/processes.h"
#include "sim/machine/processes.h"

/* Below the pids of the built-in machines, and as far from those of real processes. */
#define FIRST_CROWD_PID 4100000
#define CROWD_PIDS_PER_GPU 1000
#define USUAL_NAME "/usr/bin/python3"

/* The instance that a new process runs in: the one named, or else the first. */
static const struct sim_mig_instance *find_instance(const struct sim_gpu *gpu,
						    const struct fault *fault)
{
	for (uint32_t i = 0; i < gpu->mig.instance_count; i++)
		if (!fault->texts[KEY_INSTANCE] ||
		    gpu->mig.instances[i].gpu_instance_id == fault->numbers[KEY_INSTANCE])
			return &gpu->mig.instances[i];
	return NULL;
}

static bool is_own(const struct sim_machine *machine, uint32_t pid)
{
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		for (uint32_t k = 0; k < machine->gpus[i].own_process_count; k++)
			if (machine->gpus[i].processes[k].pid == pid)
				return true;
	return false;
}

static bool is_real(const struct sim_machine *machine, uint32_t pid)
{
	for (size_t i = 0; i < COUNT(machine->cuda.processes); i++)
		if ((uint32_t)machine->cuda.processes[i].pid == pid)
			return true;
	return false;
}

const char *fault_process_obstacle(const struct sim_gpu *gpu, const struct fault *fault)
{
	uint32_t pid = fault->numbers[KEY_PID];
	if (!sim_gpu_usable(gpu))
		return "is not bound to the driver, or cannot start";
	if (fault->texts[KEY_INSTANCE] && !find_instance(gpu, fault))
		return "has no MIG instance with that id";
	if (pid && (is_own(fault->machine, pid) || is_real(fault->machine, pid)))
		return "cannot take a pid of the machine's own processes";
	bool full =
		pid && !sim_find_process(gpu, pid) && sim_process_count(gpu) >= SIM_MAX_PROCESSES;
	if (full || fault->numbers[KEY_COUNT] > SIM_MAX_PROCESSES)
		return "can have at most 950 processes";
	return NULL;
}

/* An entry is complete before it is taken in, so readers need no lock. */
static void put_process(struct sim_gpu *gpu, struct sim_process process,
			const struct sim_mig_instance *instance)
{
	process.compute = !process.graphics;
	process.gpu_instance_id = instance ? instance->gpu_instance_id : SIM_NA;
	process.compute_instance_id = instance ? instance->compute_instance_id : SIM_NA;
	gpu->state.heap_changes++;
	const struct sim_process *earlier = sim_find_process(gpu, process.pid);
	if (earlier) {
		gpu->processes[earlier - gpu->processes] = process;
		return;
	}
	struct sim_process *entry = gpu->processes + gpu->own_process_count;
	const struct sim_process *end = entry + gpu->state.added_process_count;
	while (entry < end && !entry->ended)
		entry++;
	process.ended = true;
	*entry = process;
	atomic_thread_fence(memory_order_release);
	entry->ended = false;
	if (entry == end)
		gpu->state.added_process_count++;
}

void fault_add_process(struct sim_gpu *gpu, const struct fault *fault)
{
	struct sim_process process = {
		.pid = fault->numbers[KEY_PID],
		.memory_bytes = (sim_value)(fault->numbers[KEY_MIB] * MIB),
		.graphics = fault->texts[KEY_GRAPHICS],
		.mps = fault->texts[KEY_MPS] || fault->texts[KEY_MPS_ONLY],
		.mps_only = fault->texts[KEY_MPS_ONLY],
		.has_percent = true,
		.percent = (uint8_t)fault->numbers[KEY_UTIL],
		.further_clients = (uint8_t)(MAX(fault->numbers[KEY_CLIENTS], 1U) - 1),
	};
	put_process(gpu, process, find_instance(gpu, fault));
}

void fault_add_crowd(struct sim_gpu *gpu, const struct fault *fault)
{
	const struct sim_mig *mig = &gpu->mig;
	gpu->state.own_processes_gone = true;
	gpu->state.added_process_count = 0;
	for (uint32_t i = 0; i < fault->numbers[KEY_COUNT]; i++) {
		struct sim_process process = {
			.pid = FIRST_CROWD_PID + CROWD_PIDS_PER_GPU * gpu->index + i,
			.memory_bytes = (sim_value)((2 + i % 7) * MIB),
			.job = i % SIM_JOB_KINDS,
		};
		put_process(gpu, process,
			    mig->instance_count ? &mig->instances[i % mig->instance_count] : NULL);
	}
}

const char *fault_exit_obstacle(const struct sim_gpu *gpu, const struct fault *fault)
{
	if (is_real(fault->machine, fault->numbers[KEY_PID]))
		return "cannot end a real process; send it a signal";
	for (const struct sim_gpu *other = fault->first_gpu; other < fault->end_gpu; other++)
		if (sim_find_process(other, fault->numbers[KEY_PID]))
			return NULL;
	return gpu + 1 == fault->end_gpu ? "has no process with that pid"
					 : "has no process with that pid, nor has another";
}

void fault_end_process(struct sim_gpu *gpu, const struct fault *fault)
{
	const struct sim_process *process = sim_find_process(gpu, fault->numbers[KEY_PID]);
	if (!process)
		return;
	gpu->processes[process - gpu->processes].ended = true;
	gpu->state.heap_changes++;
}

void fault_hide_processes(struct sim_gpu *gpu, const struct fault *fault)
{
	(void)fault;
	for (uint32_t i = 0; i < gpu->own_process_count + gpu->state.added_process_count; i++)
		gpu->processes[i].hidden = true;
}

void fault_restore_processes(struct sim_gpu *gpu)
{
	gpu->state.added_process_count = 0;
	for (uint32_t i = 0; i < gpu->own_process_count; i++)
		gpu->processes[i].hidden = gpu->processes[i].ended = false;
}

int fault_show_processes(const struct fault *fault, struct rmt_error *err)
{
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		gpu->state.process_bytes = sim_process_bytes_added(gpu, NULL);
	return sim_host_update_processes(fault->machine, err);
}

int fault_show_new_processes(const struct fault *fault, struct rmt_error *err)
{
	struct sim_tree tree = { .machine = fault->machine };
	struct sim_program program = {
		.name = fault->texts[KEY_NAME] ? fault->texts[KEY_NAME] : USUAL_NAME,
		.arguments = fault->texts[KEY_ARGS],
		.environment = fault->texts[KEY_ENV],
		.cgroup = fault->texts[KEY_CGROUP],
		.uid = fault->texts[KEY_UID] ? fault->numbers[KEY_UID] : SIM_NA,
		.start_ns = sim_now_ns(),
	};
	for (const struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		SIM_FOR_EACH_PROCESS(process, gpu)
			if (fault->texts[KEY_PID] ? process->pid == fault->numbers[KEY_PID]
						  : !process->real)
				host_write_process(&tree, process, &program);
	return tree_finish(&tree, err) < 0 ? -1 : fault_show_processes(fault, err);
}
