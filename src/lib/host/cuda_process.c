// SPDX-License-Identifier: MIT
#include "lib/host/cuda_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/host/files.h"

/* Only its own user and root may see what a process has loaded. */
static void find_libraries(uint32_t pid, bool *has_cuda, bool *has_opencl)
{
	char *line = NULL;
	size_t room = 0;
	FILE *maps = fopen(formatted("/proc/%u/maps", pid).text, "re");
	while (maps && !*has_cuda && getline(&line, &room, maps) > 0) {
		*has_cuda = strstr(line, "/libcuda.so");
		*has_opencl |= strstr(line, "/libnvidia-opencl.so") != NULL;
	}
	free(line);
	if (maps)
		fclose(maps);
}

struct thread_search {
	uint32_t pid;
	bool has_any, has_cudas;
};

static bool look_at_thread(const char *thread, void *context)
{
	struct thread_search *search = context;
	char name[32];
	host_read_process_file(search->pid, formatted("task/%s/comm", thread).text, name,
			       sizeof(name));
	search->has_any |= *name != '\0';
	/* The first thread has the program's name. */
	search->has_cudas =
		text_starts_with(name, "cuda") && strtoul(thread, NULL, 10) != search->pid;
	return !search->has_cudas;
}

/* CUDA starts threads with names such as cuda-EvtHandlr, which every user may read. */
static bool lacks_cuda_threads(uint32_t pid)
{
	struct thread_search search = { pid };
	host_list(formatted("/proc/%u/task", pid).text, look_at_thread, &search);
	return search.has_any && !search.has_cudas;
}

static bool lacks_cuda(const struct host_process *process)
{
	bool has_cuda = false, has_opencl = false;
	/* Our disk works through RM or OpenCL, whatever OpenCL's driver loads. */
	if (strcmp(process->name, "nbdkit") == 0 && strstr(process->command, "rmvram"))
		return true;
	find_libraries(process->pid, &has_cuda, &has_opencl);
	return !has_cuda && (has_opencl || lacks_cuda_threads(process->pid));
}

void host_processes_look_for_cuda(struct host_process *processes, size_t count,
				  struct scan_progress progress)
{
	for (size_t i = 0; i < count; i++) {
		progress.note(progress.context);
		if (process_is_named(&processes[i]))
			processes[i].lacks_cuda = lacks_cuda(&processes[i]);
	}
}
