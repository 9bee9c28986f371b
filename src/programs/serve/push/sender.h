// SPDX-License-Identifier: MIT
/* A thread that delivers one target's pushes in order, and keeps them through an outage. */
#pragma once

#include "programs/serve/push/target.h"

struct sender;

/* Logs where the pushes go, and starts the thread. The target must outlive the sender. */
enum rmt_status sender_start(const struct push_target *target, struct sender **out,
			     struct rmt_error *err);
/* Queues a copy of the body. Neither this nor sender_tally() waits for the network. */
void sender_add(struct sender *sender, const struct pb_buffer *body, size_t points);
struct push_counts sender_tally(struct sender *sender);

/* Tells the sender to try its queue once more and end, unless the server has asked for a pause. */
void sender_begin_stop(struct sender *sender);
/* Waits for the sender until `until`, and logs what was not sent. sender_tally() still works. */
void sender_finish(struct sender *sender, int64_t until);
