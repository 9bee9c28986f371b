// SPDX-License-Identifier: MIT
/*
 * The names of Kubernetes containers, with no call to Kubernetes: for each, the kubelet makes a
 * link POD_NAMESPACE_CONTAINER-ID.log. Main thread only.
 */
#pragma once

#include <limits.h>

#include "lib/base/text.h"
#include "lib/host/cgroup.h"

/* A container's names. Each is empty if it is unknown. */
struct pod_names {
	char pod[NAME_MAX + 1], namespace[64], container[64];
};

/*
 * Lists the folder again if this is a pod's container that is not known, and returns whether it
 * did. It may wait for the disk.
 */
bool pods_learn(const char *folder, const struct workload *workload);
struct pod_names pod_names_of(const struct workload *workload);
/* As workload_title(), but a pod whose name is known is "NAMESPACE/POD". */
struct formatted pod_or_job_title(const struct workload *workload);
