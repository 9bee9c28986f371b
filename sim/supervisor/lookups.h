// SPDX-License-Identifier: MIT
/* Answers to the system calls that take a path. */
#pragma once

#include "sim/supervisor/state.h"

struct syscall_answer answer_open(struct trapped_call *call, int directory, uint64_t path,
				  int flags);
struct syscall_answer answer_stat(struct trapped_call *call, int directory, uint64_t path,
				  int flags, uint64_t out);
struct syscall_answer answer_statx(struct trapped_call *call);
struct syscall_answer answer_access(struct trapped_call *call, int directory, uint64_t path,
				    int access, int flags);
struct syscall_answer answer_readlink(struct trapped_call *call, int directory, uint64_t path,
				      uint64_t out, int size);
struct syscall_answer answer_getxattr(struct trapped_call *call, int flags);
