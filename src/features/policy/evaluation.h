// SPDX-License-Identifier: MIT
/* What the parts of policy_decide() share. */
#pragma once

#include "features/policy/decide.h"

struct evaluation {
	const struct policy *policy;
	const struct world *world;
	struct policy_state *state;
	int64_t now;
	struct decisions *out;
	struct decision overflow;
	uint64_t promised[RMT_MAX_GPUS]; /* bytes that earlier rules reserve in this evaluation */
};

/* Adds a decision and returns it. Past MAX_DECISIONS it returns a spare that is dropped. */
struct decision *evaluation_decide(struct evaluation *evaluation, enum decision_kind kind,
				   const struct rule *rule, unsigned gpu);
/* Returns what a condition can test on a GPU. */
struct facts evaluation_facts(const struct evaluation *evaluation, unsigned gpu);
/* Returns a rule's state on a GPU. */
struct standing *evaluation_standing(const struct evaluation *evaluation, const struct rule *rule,
				     unsigned gpu);
/* Logs once when a missing reading makes the condition `open` undecidable. NULL means none is. */
void evaluation_note_gap(struct evaluation *evaluation, const struct rule *rule, unsigned gpu,
			 const struct condition *open);

/* Extends or ends a streak, and returns whether it has now lasted for the rule's `after`. */
bool streak_update(struct streak *streak, bool is_true, const struct rule *rule, int64_t now);
/* Appends to `reason` a text such as "LEAD for 30 s: temperature_c > 85 (is 91)". */
void explain_streak(const char *lead, const struct rule *rule, const struct condition *condition,
		    const struct facts *facts, char reason[REASON_SIZE]);

/* Returns the rule of that name, or NULL. */
const struct rule *rule_named(const struct policy *policy, const char *name);
/* Returns what is remembered of a reservation, or NULL. */
struct reservation_memo *reservation_memo(struct policy_state *state, uint64_t id);

/* Returns false soon after a failed try, and on a hung GPU, where the holder would get stuck. */
bool may_release(const struct evaluation *evaluation, size_t position);
/* Gives the state one memo for each of the world's reservations, in the same order. */
void track_reservations(struct evaluation *evaluation);
/* Decides to release what a release rule matches, and what a removed rule had reserved. */
void release_unwanted(struct evaluation *evaluation);
/* Decides what to reserve and release, so that a reserve rule has its `count`. */
void keep_reservations(struct evaluation *evaluation, const struct rule *rule);
/* Decides on stops, starts and timeslices. `if_rule_is_gone` is why a lapsed rule's are undone. */
void steer_channels(struct evaluation *evaluation, const char *if_rule_is_gone);
/* Does the work of policy_note() for a decision about a channel. */
void note_channel(struct policy_state *state, const struct decision *decision, int64_t now);
