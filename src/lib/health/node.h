// SPDX-License-Identifier: MIT
/* The verdicts on one machine's GPUs and on its host. Every front end takes them from here. */
#pragma once

#include "lib/health/host_checks.h"

/* Start it zeroed, and set `host.expected` and `xids.since` if wanted. It is too large for a stack.
 */
struct node {
	struct log_reader *log; /* NULL while it cannot be read */
	struct xid_history xids;
	struct host_facts host;
	struct peers peers;

	bool has_begun;
	int64_t next_log_try, next_save;
	uint64_t saved_changes;
};

/* Takes in what the kernel log has gained, for `patience` at most. */
void node_read_log(struct node *node, int64_t patience);
/* Lists the PCI bus, which wakes nothing. `driver_error` is why the inventory is poor, or NULL. */
void node_survey(struct node *node, const struct inventory *inventory,
		 const struct rmt_error *driver_error);
/* After those two, and before the checks: looks at all GPUs together. `board` may be NULL. */
void node_learn(struct node *node, const struct reading_store *store, int64_t now);
/* The same for views that were taken earlier. */
void node_learn_views(struct node *node, const struct view *views, size_t count, bool uses_nvml);

void node_check_gpu(const struct node *node, const struct view *view, struct findings *out);
struct finding node_gpu_verdict(const struct node *node, const struct view *view);
/* For a front end with no rows of their own for them, this includes the GPUs that the driver lacks.
 */
struct finding node_host_verdict(const struct node *node);

/* Clears the logged faults of one GPU, or with a NULL address all, for every reader of the log. */
enum rmt_status node_acknowledge(struct node *node, const struct pci_address *address,
				 struct rmt_error *err);
/* Also saves the fault journal. */
void node_close(struct node *node);
