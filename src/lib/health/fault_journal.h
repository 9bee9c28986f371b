// SPDX-License-Identifier: MIT
/*
 * What this user's earlier checks learnt in this boot. The kernel overwrites its log, and a fault
 * must outlast that. Without a state folder there is no journal, and the log alone serves.
 */
#pragma once

#include <stdio.h>

#include "lib/health/history.h"

/* Adds to the history. Only before the log is first read does it vouch for the log's lost lines. */
void fault_journal_load(struct xid_history *history);
void fault_journal_save(const struct xid_history *history);

/* Its text. A line that is not understood is skipped, and so is the journal of another boot. */
void fault_journal_read(FILE *in, const char *boot, struct xid_history *history);
void fault_journal_write(FILE *out, const char *boot, const struct xid_history *history);
