// SPDX-License-Identifier: MIT
/* The verdicts on one machine's GPUs and on its host. Every front end takes them from here. */
#pragma once

#include "lib/health/host_checks.h"

/* Allocate it zeroed, not on a stack. The caller may set `host.expected` and `xids.since`. */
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
/* Forgets the earlier views of the GPUs. Read the log first. */
void node_begin_views(struct node *node, bool uses_nvml);
/* Notes what one GPU's view tells of its peers, of the host, and of resets. */
void node_add_view(struct node *node, const struct view *view);
/* Looks for GPUs that have vanished, and saves the fault journal. Call it before any verdict. */
void node_end_views(struct node *node);

void node_check_gpu(const struct node *node, const struct view *view, struct findings *out);
struct finding node_gpu_verdict(const struct node *node, const struct view *view);
/* Sums up the host's checks and those of the GPUs that the driver lacks. */
struct finding node_host_verdict(const struct node *node);

/* Clears the logged faults of one GPU, or with a NULL address all, for every reader of the log. */
enum rmt_status node_acknowledge(struct node *node, const struct pci_address *address,
				 struct rmt_error *err);
/* Clears the faults from before the reset that rmtool has just made, likewise. */
enum rmt_status node_note_reset(struct node *node, struct pci_address address,
				struct rmt_error *err);
/* Saves the fault journal if it has changed, and closes the log. */
void node_close(struct node *node);
