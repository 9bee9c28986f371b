// SPDX-License-Identifier: MIT
#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a thread that takes none of the program's signals. Returns 0 or an errno. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int errnum = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum;
}
