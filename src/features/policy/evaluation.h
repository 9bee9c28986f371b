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

struct decision *evaluation_decide(struct evaluation *evaluation, enum decision_kind kind,
				   const struct rule *rule, unsigned gpu);
struct facts evaluation_facts(const struct evaluation *evaluation, unsigned gpu);
struct standing *evaluation_standing(const struct evaluation *evaluation, const struct rule *rule,
				     unsigned gpu);
/* Tells once, as it begins, that a gap leaves this condition open. */
void evaluation_note_gap(struct evaluation *evaluation, const struct rule *rule, unsigned gpu,
			 const struct condition *open);

/* Returns whether it has now been true for the rule's `after`. */
bool streak_update(struct streak *streak, bool is_true, const struct rule *rule, int64_t now);
/* Appends "LEAD for 30 s: temperature_c > 85 (is 91)". */
void explain_streak(const char *lead, const struct rule *rule, const struct condition *condition,
		    const struct facts *facts, char reason[REASON_SIZE]);

const struct rule *rule_named(const struct policy *policy, const char *name);
/* These two return NULL if there is none. */
struct reservation_memo *reservation_memo(struct policy_state *state, uint64_t id);
struct channel_memo *channel_memo(struct policy_state *state, const struct channel_id *id);

/* Not after a failed try, nor on a hung GPU, where it would leave the holder stuck. */
bool may_release(const struct evaluation *evaluation, size_t position);
void track_reservations(struct evaluation *evaluation);
void release_unwanted(struct evaluation *evaluation);
void keep_reservations(struct evaluation *evaluation, const struct rule *rule);
void steer_channels(struct evaluation *evaluation, const char *if_rule_is_gone);
void note_channel(struct policy_state *state, const struct decision *decision, int64_t now);
