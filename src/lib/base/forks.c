// SPDX-License-Identifier: MIT
#include "lib/base/forks.h"

#include <pthread.h>

static unsigned own_depth;

static void note_fork(void)
{
	own_depth++;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, note_fork);
}

unsigned fork_depth(void)
{
	return own_depth;
}

enum rmt_status refuse_inherited(unsigned depth, struct rmt_error *err)
{
	if (depth == own_depth)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "this was opened before a fork, and belongs to the parent; open another in "
		    "the child");
}
