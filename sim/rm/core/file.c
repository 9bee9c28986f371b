// SPDX-License-Identifier: MIT
/* Finding open files, registering one to another, and giving one memory to map (nv.c). */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/rm/core/call.h"

struct drv_file *drv_owning_file(const struct drv_call *call)
{
	return call->file->control ? call->file->control : call->file;
}

struct drv_file *drv_caller_file(const struct drv_call *call, int fd, enum sim_node_kind kind)
{
	const struct sim_file *open = sim_caller_file(call->caller, fd);
	return open && open->node.kind == kind ? open->state : NULL;
}

/* A file is registered once, and to a control file that is not itself registered (escape.c). */
int drv_file_register(struct drv_call *call)
{
	struct drv_file *control =
		drv_caller_file(call, (int)abi_get(call->escape, "ctl_fd"), SIM_NODE_CONTROL);
	if (call->file->control || !control || control == call->file || control->control)
		return -EINVAL;
	call->file->control = control;
	control->references++;
	return 0;
}

uint8_t *drv_file_share(struct drv_file *file, size_t size, bool read_only)
{
	int memory = file->open->memory;
	if (ftruncate(memory, (off_t)size) < 0)
		return NULL;
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	if (fcntl(memory, F_ADD_SEALS,
		  F_SEAL_SHRINK | F_SEAL_GROW | (read_only ? F_SEAL_FUTURE_WRITE : 0)) < 0) {
		munmap(bytes, size);
		return NULL;
	}
	file->mappable_bytes = size;
	return bytes;
}
