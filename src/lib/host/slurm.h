// SPDX-License-Identifier: MIT
/*
 * The numbers of Slurm's jobs. From 26.05 on, a job's cgroup has only its SLUID, and the number is
 * in the title of slurmstepd, the daemon that runs each step.
 */
#pragma once

#include "lib/host/process.h"

/*
 * Puts the number in each `workload.job` that holds a SLUID, where it can be found. It passes over
 * the jobs in `earlier`. Reading a title can hang, as reading any process's arguments can.
 */
void slurm_find_job_numbers(struct host_process *processes, size_t count,
			    const struct host_process *earlier, size_t earlier_count,
			    struct scan_progress progress);
/* Gives each job the name that it has in `earlier`, number or SLUID, so that no name changes. */
void slurm_keep_job_names(struct host_process *processes, size_t count,
			  const struct host_process *earlier, size_t earlier_count);
