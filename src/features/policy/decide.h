// SPDX-License-Identifier: MIT
/* Decides what to do from the rules, the world, earlier decisions and the time. It has no I/O. */
#pragma once

#include "features/policy/world.h"

#define RETRY_AFTER (30 * SECOND)

enum decision_kind {
	DECIDE_RESERVE,
	DECIDE_RELEASE,
	DECIDE_STOP,
	DECIDE_START,
	DECIDE_TIMESLICE,
	DECIDE_WAIT, /* it only tells why a rule cannot act */
};

enum {
	NO_GPU = RMT_MAX_GPUS,
	MAX_DECISIONS = 1024, /* any more are made at the next evaluation */
};

struct decision {
	enum decision_kind kind;
	const struct rule *rule; /* NULL if the rule has been removed or changed */
	char rule_name[OWNER_SIZE];
	unsigned gpu;
	uint64_t reservation; /* 0 for none */
	struct channel_id channel;
	int64_t timeslice;
	bool restores; /* `timeslice` is the one that the channel had before any rule */
	char reason[REASON_SIZE];

	/* Carrying the decision out sets these, and the id of a new reservation. */
	bool is_done;
	int64_t earlier_timeslice;
};

struct decisions {
	size_t count;
	struct decision items[MAX_DECISIONS];
};

/* Tells since when a condition has been true at every evaluation, if `runs` is set. */
struct streak {
	bool runs;
	int64_t since;
};

/* The state of one rule on one GPU. */
struct standing {
	struct streak when, until, failure;
	int64_t held_until, retry_at;
	bool is_in_force, has_told_of_gap;
	char reason[REASON_SIZE]; /* why it last came into force, or ended */
};

struct rule_state {
	uint64_t told_shortfall;
	struct standing on[RMT_MAX_GPUS];
};

struct reservation_memo {
	uint64_t id;
	int64_t first_seen, retry_at;
	bool has_submitted, has_told_of_delay;
	uint64_t submitted; /* by all its channels, at the last evaluation */
	uint32_t told_of_gap; /* a bit for each rule */
	struct streak when[MAX_RULES];
};

/* What the rules have done to a channel, and so have to undo. */
struct channel_memo {
	struct channel_id id;
	char stopped_by[RULE_NAME_SIZE], sliced_by[RULE_NAME_SIZE];
	int64_t timeslice, earlier_timeslice;
	int64_t retry_at;
};

/* What a policy remembers between evaluations. A zeroed one remembers nothing. */
struct policy_state {
	struct rule_state rules[MAX_RULES];
	size_t reservation_count, channel_count;
	struct reservation_memo reservations[MAX_RESERVATIONS];
	struct channel_memo channels[MAX_CHANNELS];
};

/* Evaluates the rules once, and replaces the contents of `out` with their decisions. */
void policy_decide(const struct policy *policy, const struct world *world,
		   struct policy_state *state, int64_t now, struct decisions *out);
/* Decides how to undo what the rules did to channels. Repeat it until it decides nothing. */
void policy_undo(const struct world *world, struct policy_state *state, int64_t now,
		 struct decisions *out);
/* Records a decision in the state. Call it for each one, whether it was carried out or not. */
void policy_note(const struct policy *policy, struct policy_state *state,
		 const struct decision *decision, int64_t now);
/* Fills a zeroed `to` at a reload. A rule of the same name and action keeps its force and hold. */
void policy_carry_over(const struct policy *old, const struct policy_state *from,
		       const struct policy *new, struct policy_state *to);

/* Returns the fields that must be read to evaluate the rules. */
field_set policy_fields(const struct policy *policy);
/* Returns whether the next evaluation needs the list of channels. */
bool policy_needs_channels(const struct policy *policy, const struct policy_state *state);
