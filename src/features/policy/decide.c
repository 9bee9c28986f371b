// SPDX-License-Identifier: MIT
#include <string.h>

#include "features/policy/evaluation.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

struct decision *evaluation_decide(struct evaluation *evaluation, enum decision_kind kind,
				   const struct rule *rule, unsigned gpu)
{
	struct decisions *out = evaluation->out;
	struct decision *decision =
		out->count < MAX_DECISIONS ? &out->items[out->count++] : &evaluation->overflow;
	*decision = (struct decision){ .kind = kind, .rule = rule, .gpu = gpu };
	if (rule)
		text_copy(decision->rule_name, sizeof(decision->rule_name), rule->name);
	return decision;
}

struct facts evaluation_facts(const struct evaluation *evaluation, unsigned gpu)
{
	const struct world_gpu *seen = &evaluation->world->gpus[gpu];
	return (struct facts){ &seen->reading, seen->verdict, TRUTH_UNKNOWN };
}

struct standing *evaluation_standing(const struct evaluation *evaluation, const struct rule *rule,
				     unsigned gpu)
{
	return &evaluation->state->rules[rule - evaluation->policy->rules].on[gpu];
}

void evaluation_note_gap(struct evaluation *evaluation, const struct rule *rule, unsigned gpu,
			 const struct condition *open)
{
	struct standing *standing = evaluation_standing(evaluation, rule, gpu);
	const struct facts facts = evaluation_facts(evaluation, gpu);
	if (open && !standing->has_told_of_gap) {
		char *reason = evaluation_decide(evaluation, DECIDE_WAIT, rule, gpu)->reason;
		text_copy(reason, REASON_SIZE, "cannot tell: ");
		condition_explain(open, &facts, reason);
	}
	standing->has_told_of_gap = open;
}

bool streak_update(struct streak *streak, bool is_true, const struct rule *rule, int64_t now)
{
	if (!streak->runs)
		streak->since = now;
	streak->runs = is_true;
	return is_true && now - streak->since >= rule->after;
}

void explain_streak(const char *lead, const struct rule *rule, const struct condition *condition,
		    const struct facts *facts, char reason[REASON_SIZE])
{
	text_append(reason, REASON_SIZE, "%s%s%s: ", lead, rule->after ? " for " : "",
		    rule->after ? duration_text(rule->after).text : "");
	condition_explain(condition, facts, reason);
}

const struct rule *rule_named(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->count; i++)
		if (strcmp(policy->rules[i].name, name) == 0)
			return &policy->rules[i];
	return NULL;
}

void policy_decide(const struct policy *policy, const struct world *world,
		   struct policy_state *state, int64_t now, struct decisions *out)
{
	struct evaluation evaluation = { policy, world, state, now, out };
	out->count = 0;
	/* Channels go first, since a release takes its channels with it. */
	steer_channels(&evaluation, "its rule no longer covers it");
	track_reservations(&evaluation);
	release_unwanted(&evaluation);
	for (size_t i = 0; i < policy->count; i++)
		if (policy->rules[i].action == ACTION_RESERVE)
			keep_reservations(&evaluation, &policy->rules[i]);
}

void policy_undo(const struct world *world, struct policy_state *state, int64_t now,
		 struct decisions *out)
{
	static struct policy no_rules;
	struct evaluation evaluation = { &no_rules, world, state, now, out };
	out->count = 0;
	steer_channels(&evaluation, "the policy is ending");
}

void policy_note(const struct policy *policy, struct policy_state *state,
		 const struct decision *decision, int64_t now)
{
	const struct rule *rule = decision->rule;
	if (decision->kind == DECIDE_WAIT)
		return;
	if (decision->kind != DECIDE_RESERVE && decision->kind != DECIDE_RELEASE) {
		note_channel(state, decision, now);
		return;
	}
	struct reservation_memo *memo = reservation_memo(state, decision->reservation);
	if (memo && !decision->is_done)
		memo->retry_at = now + RETRY_AFTER;
	if (!rule)
		return;
	struct standing *standing = &state->rules[rule - policy->rules].on[decision->gpu];
	if (decision->is_done)
		standing->held_until = now + rule->hold;
	else if (decision->kind == DECIDE_RESERVE)
		standing->retry_at = now + RETRY_AFTER;
}

static bool is_same_condition(const struct condition *a, const struct condition *b)
{
	bool is_same = a->count == b->count;
	for (size_t i = 0; is_same && i < a->count; i++)
		is_same = a->terms[i].follows_or == b->terms[i].follows_or &&
			  strcmp(a->terms[i].text, b->terms[i].text) == 0;
	return is_same;
}

static void carry_rule(const struct rule *old, const struct rule_state *from,
		       const struct rule *new, struct rule_state *to)
{
	bool tests_the_same = is_same_condition(&old->when, &new->when) &&
			      is_same_condition(&old->until, &new->until);
	FOR_EACH_BIT(gpu, old->gpus & new->gpus) {
		struct standing *standing = &to->on[gpu];
		*standing = from->on[gpu];
		standing->held_until += standing->held_until ? new->hold - old->hold : 0;
		standing->retry_at = 0;
		if (!tests_the_same) {
			standing->when = standing->until = (struct streak){ 0 };
			standing->has_told_of_gap = false;
		}
	}
}

void policy_carry_over(const struct policy *old, const struct policy_state *from,
		       const struct policy *new, struct policy_state *to)
{
	to->channel_count = from->channel_count;
	memcpy(to->channels, from->channels, from->channel_count * sizeof(*to->channels));
	to->reservation_count = from->reservation_count;
	for (size_t i = 0; i < from->reservation_count; i++) {
		const struct reservation_memo *memo = &from->reservations[i];
		to->reservations[i] =
			(struct reservation_memo){ .id = memo->id,
						   .first_seen = memo->first_seen,
						   .has_submitted = memo->has_submitted,
						   .submitted = memo->submitted };
	}
	for (size_t i = 0; i < new->count; i++) {
		const struct rule *rule = &new->rules[i];
		const struct rule *before = rule_named(old, rule->name);
		if (!before || before->action != rule->action)
			continue;
		size_t place = before - old->rules;
		carry_rule(before, &from->rules[place], rule, &to->rules[i]);
		if (!is_same_condition(&before->when, &rule->when))
			continue;
		for (size_t j = 0; j < from->reservation_count; j++)
			to->reservations[j].when[i] = from->reservations[j].when[place];
	}
}

field_set policy_fields(const struct policy *policy)
{
	field_set fields = HEALTH_FIELDS | FIELD(MEM_FREE_BYTES);
	for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++)
		fields |= condition_fields(&rule->when) | condition_fields(&rule->until);
	return fields;
}

bool policy_needs_channels(const struct policy *policy, const struct policy_state *state)
{
	for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++)
		if (rule->action == ACTION_STOP || rule->action == ACTION_TIMESLICE ||
		    condition_mentions(&rule->when, SUBJECT_IDLE))
			return true;
	return state->channel_count;
}
