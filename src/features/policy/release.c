// SPDX-License-Identifier: MIT
/* action = release, and the reservations whose rule is gone. */
#include <string.h>

#include "features/policy/evaluation.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

struct reservation_memo *reservation_memo(struct policy_state *state, uint64_t id)
{
	for (size_t i = 0; i < state->reservation_count; i++)
		if (state->reservations[i].id == id)
			return &state->reservations[i];
	return NULL;
}

void track_reservations(struct evaluation *evaluation)
{
	struct policy_state *state = evaluation->state;
	const struct world *world = evaluation->world;
	size_t kept = 0;
	for (size_t i = 0; i < state->reservation_count; i++) {
		bool exists = false;
		for (size_t j = 0; !exists && j < world->reservation_count; j++)
			exists = world->reservations[j].id == state->reservations[i].id;
		if (exists)
			state->reservations[kept++] = state->reservations[i];
	}
	state->reservation_count = kept;
	for (size_t i = 0; i < world->reservation_count; i++) {
		uint64_t id = world->reservations[i].id;
		struct reservation_memo *memo = reservation_memo(state, id);
		if (!memo) {
			memo = &state->reservations[state->reservation_count++];
			*memo = (struct reservation_memo){ .id = id,
							   .first_seen = evaluation->now };
		}
		const struct reservation_memo displaced = state->reservations[i];
		state->reservations[i] = *memo;
		*memo = displaced;
	}
}

bool may_release(const struct evaluation *evaluation, size_t position)
{
	const struct world_gpu *gpu =
		&evaluation->world->gpus[evaluation->world->reservations[position].gpu];
	return gpu->knows_reservations && gpu->reading.state != RMT_STATE_HUNG &&
	       evaluation->now >= evaluation->state->reservations[position].retry_at;
}

/* Nothing shows whether plain memory is in use, so one without channels is never known idle. */
static enum truth watch_activity(const struct world *world,
				 const struct world_reservation *reservation,
				 struct reservation_memo *memo)
{
	uint64_t submitted = 0;
	uint64_t channels = 0;
	bool has_work = false;
	for (size_t i = 0; i < world->channel_count; i++) {
		const struct world_channel *channel = &world->channels[i];
		if (channel->reservation != reservation->id)
			continue;
		channels++;
		submitted += channel->submitted;
		has_work |= channel->has_work;
	}
	/* Work may have come and gone between two evaluations, so the first tells nothing. */
	has_work |= !memo->has_submitted || submitted != memo->submitted;
	memo->has_submitted = channels && world->gpus[reservation->gpu].knows_channels;
	memo->submitted = submitted;
	if (!memo->has_submitted)
		return TRUTH_UNKNOWN;
	return has_work ? TRUTH_NO : TRUTH_YES;
}

static bool covers(const struct rule *rule, const struct world_reservation *reservation)
{
	return rule->action == ACTION_RELEASE && rule->gpus & BIT(reservation->gpu) &&
	       (!*rule->owner || strcmp(rule->owner, reservation->owner) == 0) &&
	       (rule->engine == RULE_ENGINE_ANY || rule->engine == reservation->engine);
}

static struct decision *decide_on(struct evaluation *evaluation, enum decision_kind kind,
				  const struct rule *rule,
				  const struct world_reservation *reservation)
{
	struct decision *decision = evaluation_decide(evaluation, kind, rule, reservation->gpu);
	decision->reservation = reservation->id;
	return decision;
}

static void apply_rules(struct evaluation *evaluation, const struct world_reservation *reservation,
			struct reservation_memo *memo, bool may_act)
{
	struct facts facts = evaluation_facts(evaluation, reservation->gpu);
	facts.idle = watch_activity(evaluation->world, reservation, memo);
	for (size_t i = 0; i < evaluation->policy->count; i++) {
		const struct rule *rule = &evaluation->policy->rules[i];
		enum truth truth = covers(rule, reservation)
					   ? condition_test(&rule->when, &facts, TRUTH_NO)
					   : TRUTH_NO;
		if (truth == TRUTH_UNKNOWN && !(memo->told_of_gap & BIT(i))) {
			char *reason =
				decide_on(evaluation, DECIDE_WAIT, rule, reservation)->reason;
			text_copy(reason, REASON_SIZE, "cannot tell: ");
			condition_explain(&rule->when, &facts, reason);
		}
		memo->told_of_gap &= ~BIT(i);
		memo->told_of_gap |= truth == TRUTH_UNKNOWN ? BIT(i) : 0;
		if (streak_update(&memo->when[i], truth == TRUTH_YES, rule, evaluation->now) &&
		    may_act && evaluation->now - memo->first_seen >= rule->hold) {
			explain_streak(
				"when is true", rule, &rule->when, &facts,
				decide_on(evaluation, DECIDE_RELEASE, rule, reservation)->reason);
			may_act = false;
		}
	}
}

static void release_if_orphan(struct evaluation *evaluation,
			      const struct world_reservation *reservation)
{
	const char *name = reservation->owner + strlen(POLICY_OWNER_PREFIX);
	const struct rule *rule = rule_named(evaluation->policy, name);
	if (rule && rule->action == ACTION_RESERVE)
		return;
	struct decision *decision = decide_on(evaluation, DECIDE_RELEASE, NULL, reservation);
	text_copy(decision->rule_name, sizeof(decision->rule_name), name);
	text_copy(decision->reason, REASON_SIZE, "its rule is gone");
}

void release_unwanted(struct evaluation *evaluation)
{
	const struct world *world = evaluation->world;
	for (size_t i = 0; i < world->reservation_count; i++) {
		const struct world_reservation *reservation = &world->reservations[i];
		struct reservation_memo *memo = &evaluation->state->reservations[i];
		bool may_act = may_release(evaluation, i);
		if (!text_starts_with(reservation->owner, POLICY_OWNER_PREFIX))
			apply_rules(evaluation, reservation, memo, may_act);
		else if (may_act)
			release_if_orphan(evaluation, reservation);
	}
}
