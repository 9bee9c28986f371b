// SPDX-License-Identifier: MIT
/* What a policy file says. It holds no pointers. */
#pragma once

#include "features/policy/condition.h"

#define POLICY_MAX_BYTES (64 * KIB)
/* A rule's reservations have this and its name as their owner, by which a later run finds them. */
#define POLICY_OWNER_PREFIX "policy:"

enum {
	POLICY_VERSION = 1,
	POLICY_MAX_LINE = 196, /* inih's buffer has 200 bytes */
	MAX_RULES = 32,
	RULE_NAME_SIZE = 33,
	OWNER_SIZE = 64,
};

enum action {
	ACTION_RESERVE,
	ACTION_RELEASE,
	ACTION_STOP,
	ACTION_TIMESLICE,
};

enum rule_engine {
	RULE_ENGINE_GR,
	RULE_ENGINE_CE,
	RULE_ENGINE_ANY,
};

enum preference {
	PREFER_FREE_MEMORY,
	PREFER_LOW_LOAD,
};

#define ACTION_NAMES ((const char *const[]){ "reserve", "release", "stop", "timeslice", NULL })
#define RULE_ENGINE_NAMES ((const char *const[]){ "gr", "ce", NULL })

struct rule {
	char name[RULE_NAME_SIZE];
	unsigned line;
	enum action action;
	char gpu_list[POLICY_MAX_LINE + 1]; /* as --device; empty for all */
	uint32_t gpus; /* a bit for each GPU of the world; policy_bind() sets them */
	struct condition when, until;
	int64_t after, hold;

	enum rule_engine engine;
	char owner[OWNER_SIZE]; /* empty for any */
	uint64_t count, channels, memory;
	enum preference prefer;
	int64_t timeslice;
};

struct policy {
	int64_t interval;
	size_t count;
	struct rule rules[MAX_RULES];
};

/* Parses a policy, and changes `text` as it does. A failure starts with "PATH:LINE: ". */
typedef enum rmt_status policy_parser(const char *path, char *text, struct policy *policy,
				      struct rmt_error *err);
policy_parser policy_parse;
