// SPDX-License-Identifier: MIT
/* The kernel's log, as /dev/kmsg and syslog(2) give it. */
#pragma once

#include "sim/supervisor/state.h"

/*
 * The descriptors that an open of /dev/kmsg gets. They lie below the usual limit and FD_SETSIZE,
 * and their count is a power of two that divides the first.
 */
enum {
	FIRST_KMSG_FD = 1008,
	KMSG_FDS = 8,
};

struct syscall_answer kmsg_open(struct trapped_call *call, int flags);
/* Puts what programs have written to the node into the log. */
void kmsg_collect_writes(struct supervisor *supervisor);
/* Passes new lines to every reader. With `looks_for_closes`, it checks all readers for a close. */
void kmsg_deliver(struct supervisor *supervisor, bool looks_for_closes);
void kmsg_close_all(struct supervisor *supervisor);
struct syscall_answer answer_lseek(struct trapped_call *call);
struct syscall_answer answer_read(struct trapped_call *call);
struct syscall_answer answer_syslog(struct trapped_call *call);
