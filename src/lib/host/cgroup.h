// SPDX-License-Identifier: MIT
/* The container, pod or batch job that a control group belongs to. */
#pragma once

#include "lib/base/value.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* Each member is empty if the group does not tell it. */
struct workload {
	char runtime[12]; /* docker, podman, cri-o, containerd, lxc, apptainer or singularity */
	char container[72];
	char pod[40]; /* the UID, with dashes */
	char scheduler[6]; /* slurm, pbs, lsf or nomad */
	char job[38]; /* for Nomad, the allocation */
	char step[40]; /* for Nomad, the task */
	/* Slurm's unique id for the job. It is also in `job`, until slurm.h finds the number. */
	char sluid[16];
};

/* Parses the text of /proc/PID/cgroup, of version 1 or 2. It modifies `text`. */
void cgroup_parse(char *text, struct workload *out);

/* Names the job, else the pod, else the container, as in "slurm:280678". Empty if there is none. */
struct value_text workload_title(const struct workload *workload);
/* Returns the id of the Slurm job, or "" under any other scheduler. */
const char *workload_slurm_job(const struct workload *workload);
/* Orders two workloads by job and pod, as strcmp() does. It ignores steps and containers. */
int workload_compare_owners(const struct workload *a, const struct workload *b);
