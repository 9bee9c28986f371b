// SPDX-License-Identifier: MIT
/*
 * The names of Kubernetes containers, with no call to Kubernetes: for each, the kubelet makes a
 * link POD_NAMESPACE_CONTAINER-ID.log. Main thread only.
 */
#pragma once

#include <limits.h>

#include "runtime/monitor/user_watch.h"

/* A container's names. Each is empty if it is unknown. */
struct pod_names {
	char pod[NAME_MAX + 1], namespace[64], container[64];
};

/* Lists the folder again if some task's container is not known. It may wait for the disk. */
void pods_learn(const struct user_watch *users);
struct pod_names pod_names_of(const struct workload *workload);
