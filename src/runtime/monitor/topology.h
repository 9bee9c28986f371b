// SPDX-License-Identifier: MIT
/* How GPUs and NICs are joined, by NVLink or through PCI. */
#pragma once

#include "lib/gpu/nvlink.h"
#include "lib/host/pci.h"
#include "runtime/worker/targets.h"

enum {
	MAX_NICS = 32,
	TOPOLOGY_NAME_SIZE = 16,
};

struct topology_node {
	char name[TOPOLOGY_NAME_SIZE]; /* "gpu0", "nic3" */
	const struct gpu *gpu; /* NULL for a NIC */
	const char *nic_name; /* the kernel's; NULL for a GPU */
	bool is_placed; /* sysfs knows it, so `function` has more than its address */
	struct pci_function function;
	const struct nvlinks *links; /* NULL if unknown */
	enum rmt_gap links_gap;
};

struct topology {
	size_t count;
	struct topology_node nodes[RMT_MAX_GPUS + MAX_NICS]; /* the GPUs come first */
	struct targets targets;
	struct pci_nic nics[MAX_NICS];
	struct worker_call workers;
};

/* Finds the caller's GPUs and the host's NICs. It opens the GPUs only to read their NVLinks. */
enum rmt_status topology_read(struct caller *caller, bool wants_nvlinks, struct topology **out,
			      struct rmt_error *err);
/* Frees what topology_read() gave. */
void topology_free(struct topology *topology);
/* Names the path between two nodes, such as "NV4" or "PIX", or returns why it is unknown. */
enum rmt_gap topology_path(const struct topology_node *from, const struct topology_node *to,
			   char path[TOPOLOGY_NAME_SIZE]);
