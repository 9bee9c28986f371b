// SPDX-License-Identifier: MIT
/* /proc/PID of the machine's processes. */
#pragma once

#include "sim/machine/host/tree.h"

/* What /proc shows of a process. */
struct sim_program {
	const char *name;
	const char *arguments, *environment; /* words between spaces, or NULL */
	const char *cgroup; /* a path, or whole lines; NULL for that of the process's job */
	const char *node; /* one more device that it has open, or NULL */
	sim_value uid; /* SIM_NA for the usual one */
	uint64_t start_ns;
};

/* Whether /proc/PID comes from the host tree. */
bool host_serves_pid(const struct sim_machine *machine, unsigned long pid);
/* Prepares a GPU process's entry, which appears with the next sim_host_update_processes(). */
void host_write_process(struct sim_tree *tree, const struct sim_process *process,
			const struct sim_program *program);
/* Writes the entry of a process that RM does not list. */
void host_write_bystander(struct sim_tree *tree, uint32_t pid, const struct sim_program *program);
/* Makes /proc show exactly the processes that are now running and visible. */
int sim_host_update_processes(struct sim_machine *machine, struct rmt_error *err);
