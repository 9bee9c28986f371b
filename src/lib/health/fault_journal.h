// SPDX-License-Identifier: MIT
/*
 * What this user's earlier checks learnt in this boot. The kernel overwrites its log, and a fault
 * must outlast that. Without a state folder there is no journal, and the log alone serves.
 */
#pragma once

#include <stdio.h>

#include "lib/health/history.h"

/*
 * Adds the saved faults to the history. Call it before the log is first read: only then can the
 * journal stand in for lines that the kernel has overwritten.
 */
void fault_journal_load(struct xid_history *history);
void fault_journal_save(const struct xid_history *history);

/* Parses a journal's text. It skips unknown lines, and the whole journal of another boot. */
void fault_journal_read(FILE *in, const char *boot, struct xid_history *history);
void fault_journal_write(FILE *out, const char *boot, const struct xid_history *history);
