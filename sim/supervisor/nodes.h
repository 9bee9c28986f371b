// SPDX-License-Identifier: MIT
/* The device nodes, and the files that are open on them. */
#pragma once

#include "sim/supervisor/state.h"

enum {
	MAX_NODES = SIM_MAX_GPUS + 5
};

#define CAPS_DIRECTORY "/dev/nvidia-caps"

enum rmt_status nodes_prepare(struct supervisor *supervisor, struct rmt_error *err);
/* Lists the nodes that exist now, and returns their number. */
size_t nodes_list(struct supervisor *supervisor, struct sim_node nodes[MAX_NODES]);
bool node_find(struct supervisor *supervisor, const char *path, struct sim_node *node);
/* Checks `access`, a mask of R_OK, W_OK and X_OK. Returns 0 or a negative errno. */
int node_check_access(const struct sim_node *node, const struct sim_caller *caller, int access);
struct syscall_answer node_open(struct trapped_call *call, const struct sim_node *node, int flags);
/* Tells the driver of each file whose last descriptor and last mapping are gone. */
void files_collect_closed(struct supervisor *supervisor);
void files_close_all(struct supervisor *supervisor);
struct syscall_answer answer_ioctl(struct trapped_call *call);
struct syscall_answer answer_mmap(struct trapped_call *call);
