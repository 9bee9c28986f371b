// SPDX-License-Identifier: MIT
/* The system calls that the supervisor traps, and those that wait to be tried again. */
#pragma once

#include "sim/supervisor/state.h"

enum call_filter {
	FILTER_ALL,
	FILTER_DRIVER_IOCTL,
	FILTER_FILE_MAPPING,
	FILTER_SEEK_TO_AN_END,
	FILTER_KMSG_FD,
	/* Only a run with --admin traps these. */
	FILTER_SHORT_WRITE,
};

struct call_handler {
	int number;
	struct syscall_answer (*answer)(struct trapped_call *call);
	enum call_filter filter;
};

extern const struct call_handler call_handlers[]; /* ends with a NULL answer */

/* Receives one trapped call, and answers or holds it. */
void calls_answer_next(struct supervisor *supervisor);
/* Tries the held calls that are due, and returns when the next one is. */
uint64_t calls_retry(struct supervisor *supervisor, uint64_t now_ns);
/* Drops the held calls, at the end of the run. */
void calls_forget(struct supervisor *supervisor);
