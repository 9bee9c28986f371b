// SPDX-License-Identifier: MIT
/* A place that readings are pushed to, and what differs between the protocols. */
#pragma once

#include "lib/protobuf/wire.h"
#include "programs/serve/module.h"
#include "programs/serve/push/post.h"

enum drop_reason {
	DROP_QUEUE_FULL,
	DROP_REFUSED,
	DROP_REASON_COUNT
};

extern const char *const drop_reason_names[DROP_REASON_COUNT];

/* A point is one value in OTLP, and one line in Influx. */
struct push_counts {
	uint64_t sent, dropped[DROP_REASON_COUNT], queued; /* points */
	uint64_t retries; /* requests */
};

/* What an answer means for the request. */
struct push_outcome {
	bool may_retry;
	uint64_t refused; /* points; UINT64_MAX for all */
	char detail[200]; /* the server's words */
};

struct push_target {
	const struct serve_host *host;
	const struct protocol *protocol;
	struct http_post *post; /* NULL if the environment turns the target off */
	int64_t interval;
	bool compresses;
};

struct protocol {
	const char *name; /* also that of its option */
	const char *content_type;
	/* Fills in the target from the options and the environment. */
	enum rmt_status (*configure)(struct push_target *target, struct rmt_error *err);
	/* Returns how many points it wrote. */
	size_t (*encode)(const struct snapshot *snapshot, const struct push_counts *tally,
			 struct pb_buffer *out);
	void (*judge)(const struct post_reply *reply, struct push_outcome *outcome);
};

extern const struct protocol otlp_protocol, influx_protocol;

static inline bool reply_is_success(const struct post_reply *reply)
{
	return reply->status / 100 == 2;
}
