// SPDX-License-Identifier: MIT
/* Closing a file, which frees the clients that it owns (nv.c). */
#include <stdlib.h>

#include "sim/machine/wake.h"
#include "sim/rm/alloc.h"
#include "sim/rm/close.h"
#include "sim/rm/core/os_events.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/stop.h"
#include "sim/rm/uvm.h"

static void destroy_file(struct drv_model *model, struct drv_file *file)
{
	for (struct drv_object *client = model->clients, *next; client; client = next) {
		next = client->sibling;
		if (client->root.file != file)
			continue;
		model->machine->stats.all_gpu_lock_calls +=
			client->class->free_locks == ABI_GPU_LOCKS_ALL;
		sim_wake_for_call(model->machine);
		drv_object_destroy(model, client);
	}
	if (file->gpu && file->progress == FILE_READY)
		drv_gpu_close(model, file->gpu);
	free(file);
}

void drv_file_close(struct drv_model *model, struct drv_file *file)
{
	drv_file_stop_showing(file);
	drv_uvm_close(model, file);
	drv_os_events_end(model, file, 0);
	if (file->progress == FILE_STARTING)
		LIST_REMOVE(file, among_starting);
	file->open = NULL;
	model->machine->open_files--;
	while (file && !--file->references) {
		struct drv_file *control = file->control;
		destroy_file(model, file);
		file = control;
	}
}
