// SPDX-License-Identifier: MIT
/* What the driver gives up when a GPU stops (nv.c, osinit.c). */
#include "sim/rm/stop.h"
#include "sim/machine/host/power.h"
#include "sim/rm/alloc.h"
#include "sim/rm/page/page.h"

/* A GPU that stops takes its devices along, whoever holds them (osinit.c). */
static void stop_gpu(struct drv_model *model, const struct sim_gpu *gpu)
{
	for (struct drv_object *client = model->clients; client; client = client->sibling) {
		for (struct drv_object *child = client->children, *next; child; child = next) {
			next = child->sibling;
			if (child->gpu == gpu)
				drv_object_destroy(model, child);
		}
	}
	struct drv_gpu *state = drv_gpu_of(model, gpu);
	state->start_ends_ns = 0;
	state->was_running = false;
	state->pcie_cleared = (struct sim_totals){ 0 };
	drv_page_forget(&state->page);
}

void drv_gpus_tick(struct drv_model *model, uint64_t now_ns)
{
	for (uint32_t i = 0; i < model->machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &model->machine->gpus[i];
		struct drv_gpu *state = &model->gpus[i];
		if (state->start_ends_ns <= now_ns)
			state->start_ends_ns = 0;
		/* A fault or an unbind may have stopped it. */
		if (state->was_running && !gpu->state.started)
			stop_gpu(model, gpu);
		state->was_running = gpu->state.started;
	}
}

void drv_gpu_close(struct drv_model *model, struct sim_gpu *gpu)
{
	sim_gpu_closed(model->machine, gpu);
	/* No daemon holds the GPU, so a caller has turned on the driver's own mode (nv.c). */
	if (!gpu->state.open_count && gpu->settings.persistence == 1 &&
	    !model->persistence_notice_logged) {
		sim_log(model->machine,
			"NVRM: Persistence mode is deprecated and will be removed in "
			"a future release. Please use nvidia-persistenced instead.");
		model->persistence_notice_logged = true;
	}
	if (!gpu->state.started)
		stop_gpu(model, gpu);
}
