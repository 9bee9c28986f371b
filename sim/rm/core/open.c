// SPDX-License-Identifier: MIT
/* Opening a node, and the start of a GPU that this may cause (nv.c). */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/module.h"
#include "sim/machine/host/power.h"
#include "sim/machine/processes.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/open.h"

/*
 * Returns when an open of the GPU ends, or should look again. All who open it meanwhile wait for
 * the same start. Only a start needs RM's locks.
 */
static uint64_t open_ends_ns(struct drv_model *model, const struct sim_gpu *gpu, uint64_t now_ns)
{
	struct sim_machine *machine = model->machine;
	struct drv_gpu *state = drv_gpu_of(model, gpu);
	uint64_t delay_ns = sim_gpu_open_delay_ms(gpu) * (uint64_t)MILLISECOND;
	if (gpu->state.hung)
		return now_ns + DRV_HANG_RETRY;
	if (!state->start_ends_ns && !gpu->state.started) {
		struct sim_lock_set held = sim_start_locks(machine, gpu);
		uint64_t retry_ns = sim_locks_wait(
			machine, (struct sim_lock_set){ SIM_API_WRITE, held.gpus }, now_ns);
		if (retry_ns)
			return retry_ns;
		if (!gpu->state.lost)
			sim_locks_hold(machine, held, now_ns + delay_ns);
	}
	if (!delay_ns || gpu->state.lost)
		return now_ns;
	if (!state->start_ends_ns)
		state->start_ends_ns = now_ns + delay_ns;
	return MIN(state->start_ends_ns, now_ns + SIM_LOCK_RETRY_NS);
}

/* A lost GPU cannot start, but one that was running still opens. */
static void complete_open(struct drv_model *model, struct drv_file *file)
{
	const struct sim_gpu_state *state = &file->gpu->state;
	bool fails =
		!state->started && (state->lost || !sim_gpu_can_start(model->machine, file->gpu));
	if (fails && !state->lost)
		sim_log_failed_start(model->machine, file->gpu);
	if (file->progress == FILE_STARTING)
		LIST_REMOVE(file, among_starting);
	file->progress = fails ? FILE_FAILED : FILE_READY;
	if (!fails)
		sim_gpu_opened(model->machine, file->gpu);
}

/* A GPU that drains takes no further user, and does not start (nv.c, osapi.c). */
static int refuse_draining(struct sim_machine *machine, const struct sim_gpu *gpu)
{
	char address[SIM_ADDRESS_SIZE];
	sim_address_text(gpu->address, address);
	if (sim_gpu_is_open(gpu) || sim_process_count(gpu)) {
		sim_log(machine, "NVRM: GPU %s: Device is currently unavailable", address);
		return -EBUSY;
	}
	sim_log(machine, "NVRM: GPU %s: rm_init_adapter failed, device minor number %u", address,
		gpu->minor);
	return -EIO;
}

/*
 * Linux loads the module that has claimed a node's major number (char_dev.c). Only the nodes of RM
 * have a fixed one.
 */
static int reach_driver(struct sim_machine *machine, const struct sim_node *node)
{
	bool loads = node->kind == SIM_NODE_CONTROL || node->kind == SIM_NODE_GPU;
	if (!sim_module_loaded(machine) && !(loads && sim_module_request(machine)))
		return -ENXIO;
	if (node->gpu && !sim_gpu_takes_opens(machine, node->gpu))
		return -ENODEV;
	return node->gpu && sim_gpu_drains(node->gpu) ? refuse_draining(machine, node->gpu) : 0;
}

int drv_file_open(struct drv_call *call, struct sim_file *open, int flags)
{
	struct drv_model *model = call->model;
	struct sim_gpu *gpu = open->node.gpu;
	int result = reach_driver(model->machine, &open->node);
	if (result)
		return result;
	/* gVisor opens the host's node with the access mode alone (devutil.go). */
	bool defers = flags & O_NONBLOCK && !model->machine->in_gvisor &&
		      abi_escape(call->abi, "NV_ESC_WAIT_OPEN_COMPLETE");
	uint64_t ends_ns = gpu ? open_ends_ns(model, gpu, call->now_ns) : 0;
	if (ends_ns > call->now_ns && !defers)
		return sim_hold_until(call->caller, ends_ns);

	struct drv_file *file = malloc(sizeof(*file));
	if (!file)
		return -ENOMEM;
	*file = (struct drv_file){ .open = open, .references = 1, .gpu = gpu };
	if (ends_ns > call->now_ns)
		file->progress = FILE_STARTING;
	else if (gpu)
		complete_open(model, file);
	if (file->progress == FILE_FAILED && !defers) {
		free(file);
		return -EIO;
	}
	if (file->progress == FILE_STARTING)
		LIST_INSERT_HEAD(&model->starting_files, file, among_starting);
	open->state = file;
	model->machine->open_files++;
	return 0;
}

int drv_file_wait(struct drv_call *call)
{
	if (call->file->progress != FILE_STARTING)
		return 0;
	uint64_t ends_ns = open_ends_ns(call->model, call->file->gpu, call->now_ns);
	if (ends_ns > call->now_ns)
		return sim_hold_until(call->caller, ends_ns);
	complete_open(call->model, call->file);
	return 0;
}

uint64_t drv_opens_tick(struct drv_model *model, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	for (struct drv_file *file = LIST_FIRST(&model->starting_files), *next; file; file = next) {
		next = LIST_NEXT(file, among_starting);
		uint64_t ends_ns = open_ends_ns(model, file->gpu, now_ns);
		if (ends_ns > now_ns)
			next_ns = MIN(next_ns, ends_ns);
		else
			complete_open(model, file);
	}
	return next_ns;
}
