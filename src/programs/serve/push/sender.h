// SPDX-License-Identifier: MIT
/* A thread that delivers one target's pushes in order, and keeps them through an outage. */
#pragma once

#include "programs/serve/push/target.h"

struct sender;

/* The target must outlive it. */
enum rmt_status sender_start(const struct push_target *target, void (*say)(const char *line),
			     struct sender **out, struct rmt_error *err);
/* Copies the body. Neither of these waits for the network. */
void sender_add(struct sender *sender, const struct pb_buffer *body, size_t points);
struct push_counts sender_tally(struct sender *sender);

/* It gives what is queued one more try, unless the server has asked for a pause. */
void sender_begin_stop(struct sender *sender);
/* Gives up at `until`, and says what was not sent. The tally stays readable. */
void sender_finish(struct sender *sender, int64_t until);
