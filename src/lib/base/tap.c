// SPDX-License-Identifier: MIT
#include "lib/base/tap.h"

#include <errno.h>

static tap_listener *current_listener;

void tap_listen(tap_listener *listener)
{
	current_listener = listener;
}

bool tap_is_on(void)
{
	return current_listener != NULL;
}

static void tell(const struct tap_event *event, bool is_answer, int result)
{
	int saved_errno = errno;
	if (current_listener)
		current_listener(event, is_answer, result);
	errno = saved_errno;
}

void tap_request(const struct tap_event *event)
{
	tell(event, false, 0);
}

void tap_answer(const struct tap_event *event, int result)
{
	tell(event, true, result);
}
