// SPDX-License-Identifier: MIT
/* RM lists every process with a compute object alike, be it CUDA's, OpenGL's or a holder's. */
#pragma once

#include "lib/host/process.h"

/*
 * Sets `lacks_cuda` where /proc shows that a named process does not use CUDA. It needs their
 * commands, and hangs as host_processes_add_commands() does.
 */
void host_processes_look_for_cuda(struct host_process *processes, size_t count,
				  struct scan_progress progress);
