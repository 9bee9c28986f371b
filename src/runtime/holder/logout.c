// SPDX-License-Identifier: MIT
#include "runtime/holder/logout.h"

#include <signal.h>

#include "lib/base/clock.h"

/* The two signals of a logout come within this time. */
#define LOGOUT_SPAN (250 * MILLISECOND)

/* Signal handlers take no context. */
static struct holder_state *own_state;
static _Atomic int64_t hangup_time;

static void note_hangup(int signal)
{
	(void)signal;
	hangup_time = clock_now();
}

/* systemd ends a login's processes with SIGTERM and SIGHUP. A `kill` sends only the first. */
static void end_by_signal(int signal)
{
	int64_t began = clock_now();
	while (own_state->reservations && hangup_time < began - LOGOUT_SPAN &&
	       clock_now() < began + LOGOUT_SPAN)
		clock_sleep_until(clock_now() + MILLISECOND);
	own_state->was_logged_out = hangup_time >= began - LOGOUT_SPAN;
	raise(signal);
}

void holder_watch_for_logout(struct holder_state *state)
{
	struct sigaction hangup = { .sa_handler = note_hangup, .sa_flags = SA_RESTART };
	const struct sigaction end = { .sa_handler = end_by_signal, .sa_flags = SA_RESETHAND };
	own_state = state;
	/* If both are pending, SIGTERM's handler would otherwise run first, with SIGHUP blocked. */
	sigaddset(&hangup.sa_mask, SIGTERM);
	sigaction(SIGHUP, &hangup, NULL);
	sigaction(SIGTERM, &end, NULL);
}
