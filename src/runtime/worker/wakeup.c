// SPDX-License-Identifier: MIT
#include "runtime/worker/wakeup.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/output_stream.h"
#include "lib/base/util.h"
#include "runtime/worker/calls.h"

#define TRACE_PERIOD (20 * MILLISECOND)
#define READER_PERIOD SECOND

static const int interrupts[] = { SIGINT, SIGTERM, SIGHUP };
static struct sigaction inherited[COUNT(interrupts)];
static bool is_caught[COUNT(interrupts)], watches_reader;
static struct eventcount *_Atomic current_eventcount;
static volatile sig_atomic_t interrupted;

void wakeup_now(void)
{
	int saved_errno = errno;
	struct eventcount *eventcount = current_eventcount;
	if (eventcount)
		eventcount_signal(eventcount);
	errno = saved_errno;
}

static void on_signal(int signal)
{
	int saved_errno = errno;
	if (signal != SIGCHLD) {
		interrupted = true;
		output_stop_waiting(signal);
	}
	errno = saved_errno;
	wakeup_now();
}

static void catch_interrupt(size_t which, int flags)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags };
	sigaction(interrupts[which], &action, is_caught[which] ? NULL : &inherited[which]);
	is_caught[which] = true;
}

void wakeup_catch_interrupts(void)
{
	for (size_t i = 0; i < COUNT(interrupts); i++)
		if (interrupts[i] != SIGHUP)
			catch_interrupt(i, SA_RESTART | SA_RESETHAND);
}

void wakeup_defer_interrupts(void)
{
	for (size_t i = 0; i < COUNT(interrupts); i++) {
		catch_interrupt(i, SA_RESTART);
		/* Under nohup, the change goes on. */
		if (interrupts[i] == SIGHUP && inherited[i].sa_handler == SIG_IGN)
			sigaction(SIGHUP, &inherited[i], NULL);
	}
}

void wakeup_when_unread(void)
{
	/* Only a pipe or socket can lose its reader, so files and terminals are never checked. */
	watches_reader =
		watches_reader || (lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0 && !isatty(STDOUT_FILENO));
}

void wakeup_end_stream(void)
{
	for (size_t i = 0; i < COUNT(interrupts); i++) {
		if (is_caught[i])
			sigaction(interrupts[i], &inherited[i], NULL);
		is_caught[i] = false;
	}
	watches_reader = false;
}

bool wakeup_was_interrupted(void)
{
	static int64_t next_check;
	static bool is_unread;
	if (watches_reader && !is_unread && clock_now() >= next_check) {
		is_unread = output_is_unread(stdout);
		next_check = clock_now() + READER_PERIOD / 4;
	}
	return interrupted || (watches_reader && is_unread);
}

void wakeup_catch_exits(void)
{
	const struct sigaction action = { .sa_handler = on_signal,
					  .sa_flags = SA_RESTART | SA_NOCLDSTOP };
	sigaction(SIGCHLD, &action, NULL);
}

void wakeup_use(struct eventcount *eventcount)
{
	current_eventcount = eventcount;
	wakeup_catch_exits();
}

void wakeup_wait(struct eventcount *eventcount, uint32_t seen, int64_t until)
{
	if (calls_are_traced())
		until = MIN(until, clock_now() + TRACE_PERIOD);
	if (watches_reader)
		until = MIN(until, clock_now() + READER_PERIOD);
	/* The server blocks SIGCHLD, and any front may have inherited it blocked. */
	sigset_t exits;
	sigset_t before;
	sigemptyset(&exits);
	sigaddset(&exits, SIGCHLD);
	pthread_sigmask(SIG_UNBLOCK, &exits, &before);
	eventcount_wait(eventcount, seen, until);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	calls_print();
}

bool wakeup_sleep_until(int64_t time)
{
	struct eventcount signals = { 0 };
	wakeup_use(&signals);
	for (;;) {
		uint32_t seen = eventcount_read(&signals);
		if (wakeup_was_interrupted() || clock_now() >= time)
			break;
		wakeup_wait(&signals, seen, time);
	}
	wakeup_use(NULL);
	return !wakeup_was_interrupted();
}
