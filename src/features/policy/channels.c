// SPDX-License-Identifier: MIT
/* action = stop and action = timeslice: in force on a GPU for a while, and then undone. */
#include <string.h>

#include "features/policy/evaluation.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* Puts a rule into force on a GPU, or ends it. If `when` and `until` are both true, `when` wins. */
static void weigh(struct evaluation *evaluation, const struct rule *rule, unsigned gpu)
{
	struct standing *standing = evaluation_standing(evaluation, rule, gpu);
	const struct facts facts = evaluation_facts(evaluation, gpu);
	enum truth when = condition_test(&rule->when, &facts, TRUTH_YES);
	enum truth until = condition_test(&rule->until, &facts, TRUTH_YES);
	bool begins = streak_update(&standing->when, when == TRUTH_YES, rule, evaluation->now);
	bool ends = streak_update(&standing->until, when == TRUTH_NO && until == TRUTH_YES, rule,
				  evaluation->now);
	const struct condition *open = when == TRUTH_UNKNOWN ? &rule->when : NULL;
	if (standing->is_in_force && when == TRUTH_NO && until == TRUTH_UNKNOWN)
		open = &rule->until;
	evaluation_note_gap(evaluation, rule, gpu, open);
	if (!(standing->is_in_force ? ends : begins) || evaluation->now < standing->held_until)
		return;
	standing->is_in_force = begins;
	standing->held_until = evaluation->now + rule->hold;
	*standing->reason = '\0';
	if (!rule->when.count)
		text_copy(standing->reason, REASON_SIZE, "the rule is always in force");
	else if (ends && rule->until.count)
		explain_streak("until is true", rule, &rule->until, &facts, standing->reason);
	else
		explain_streak(begins ? "when is true" : "when is false", rule, &rule->when, &facts,
			       standing->reason);
}

static const char *owner_of(const struct world *world, const struct world_channel *channel)
{
	for (size_t i = 0; channel->reservation && i < world->reservation_count; i++)
		if (world->reservations[i].id == channel->reservation)
			return world->reservations[i].owner;
	return "";
}

static bool covers(const struct evaluation *evaluation, const struct rule *rule, enum action action,
		   const struct world_channel *channel)
{
	return rule->action == action && rule->gpus & BIT(channel->id.gpu) &&
	       (rule->engine == RULE_ENGINE_ANY || rule->engine == channel->engine) &&
	       (!*rule->owner || strcmp(rule->owner, owner_of(evaluation->world, channel)) == 0);
}

/* Returns the first rule in the file that is in force on the channel, or NULL. */
static const struct rule *rule_in_force(const struct evaluation *evaluation, enum action action,
					const struct world_channel *channel)
{
	for (size_t i = 0; i < evaluation->policy->count; i++) {
		const struct rule *rule = &evaluation->policy->rules[i];
		if (covers(evaluation, rule, action, channel) &&
		    evaluation_standing(evaluation, rule, channel->id.gpu)->is_in_force)
			return rule;
	}
	return NULL;
}

static struct decision *decide_on(struct evaluation *evaluation, enum decision_kind kind,
				  const struct rule *rule, const struct world_channel *channel)
{
	struct decision *decision = evaluation_decide(evaluation, kind, rule, channel->id.gpu);
	decision->channel = channel->id;
	decision->reservation = channel->reservation;
	if (rule)
		text_copy(decision->reason, REASON_SIZE,
			  evaluation_standing(evaluation, rule, channel->id.gpu)->reason);
	return decision;
}

static struct decision *undo(struct evaluation *evaluation, enum decision_kind kind,
			     const char *rule_name, const struct world_channel *channel,
			     const char *if_rule_is_gone)
{
	const struct rule *rule = rule_named(evaluation->policy, rule_name);
	if (rule && !covers(evaluation, rule, kind == DECIDE_START ? ACTION_STOP : ACTION_TIMESLICE,
			    channel))
		rule = NULL;
	struct decision *decision = decide_on(evaluation, kind, rule, channel);
	text_copy(decision->rule_name, sizeof(decision->rule_name), rule_name);
	if (!*decision->reason)
		text_copy(decision->reason, REASON_SIZE, if_rule_is_gone);
	return decision;
}

/* Returns what the rules have done to a channel, or NULL. */
static struct channel_memo *channel_memo(struct policy_state *state, const struct channel_id *id)
{
	for (size_t i = 0; i < state->channel_count; i++)
		if (is_same_channel(&state->channels[i].id, id))
			return &state->channels[i];
	return NULL;
}

static void steer(struct evaluation *evaluation, const struct world_channel *channel,
		  const char *if_rule_is_gone)
{
	struct channel_memo untouched = { 0 };
	struct channel_memo *memo = channel_memo(evaluation->state, &channel->id);
	const struct rule *stopping = rule_in_force(evaluation, ACTION_STOP, channel);
	const struct rule *slicing = rule_in_force(evaluation, ACTION_TIMESLICE, channel);
	if (!memo)
		memo = &untouched;
	if (evaluation->now < memo->retry_at)
		return;
	memo->retry_at = 0;
	/* Somebody else has started it, so a later stop is theirs too. */
	if (channel->is_started && !stopping)
		*memo->stopped_by = '\0';

	if (stopping && channel->is_started)
		decide_on(evaluation, DECIDE_STOP, stopping, channel);
	else if (stopping && *memo->stopped_by)
		text_copy(memo->stopped_by, sizeof(memo->stopped_by), stopping->name);
	else if (*memo->stopped_by)
		undo(evaluation, DECIDE_START, memo->stopped_by, channel, if_rule_is_gone);

	if (slicing && slicing->timeslice != memo->timeslice) {
		decide_on(evaluation, DECIDE_TIMESLICE, slicing, channel)->timeslice =
			slicing->timeslice;
	} else if (!slicing && memo->timeslice) {
		struct decision *decision = undo(evaluation, DECIDE_TIMESLICE, memo->sliced_by,
						 channel, if_rule_is_gone);
		decision->timeslice = memo->earlier_timeslice;
		decision->restores = true;
	}
}

static void forget_finished(struct policy_state *state, const struct world *world)
{
	size_t kept = 0;
	for (size_t i = 0; i < state->channel_count; i++) {
		const struct channel_memo *memo = &state->channels[i];
		bool exists = !world->gpus[memo->id.gpu].knows_channels;
		for (size_t j = 0; !exists && j < world->channel_count; j++)
			exists = is_same_channel(&world->channels[j].id, &memo->id) &&
				 !world->channels[j].is_broken;
		if (exists && (*memo->stopped_by || memo->timeslice || memo->retry_at))
			state->channels[kept++] = *memo;
	}
	state->channel_count = kept;
}

void steer_channels(struct evaluation *evaluation, const char *if_rule_is_gone)
{
	const struct world *world = evaluation->world;
	for (size_t i = 0; i < evaluation->policy->count; i++) {
		const struct rule *rule = &evaluation->policy->rules[i];
		if (rule->action != ACTION_STOP && rule->action != ACTION_TIMESLICE)
			continue;
		FOR_EACH_BIT(gpu, rule->gpus)
			weigh(evaluation, rule, gpu);
	}
	forget_finished(evaluation->state, world);
	for (size_t i = 0; i < world->channel_count; i++) {
		const struct world_channel *channel = &world->channels[i];
		if (world->gpus[channel->id.gpu].knows_channels && !channel->is_broken)
			steer(evaluation, channel, if_rule_is_gone);
	}
}

void note_channel(struct policy_state *state, const struct decision *decision, int64_t now)
{
	struct channel_memo *memo = channel_memo(state, &decision->channel);
	if (!memo && state->channel_count == MAX_CHANNELS)
		return;
	if (!memo) {
		memo = &state->channels[state->channel_count++];
		*memo = (struct channel_memo){ .id = decision->channel };
	}
	/* Even a stop that timed out may come about, and must then be undone. */
	if (decision->kind == DECIDE_STOP)
		text_copy(memo->stopped_by, sizeof(memo->stopped_by), decision->rule_name);
	if (!decision->is_done) {
		memo->retry_at = now + RETRY_AFTER;
	} else if (decision->kind == DECIDE_START) {
		*memo->stopped_by = '\0';
	} else if (decision->kind == DECIDE_TIMESLICE) {
		if (!memo->timeslice)
			memo->earlier_timeslice = decision->earlier_timeslice;
		memo->timeslice = decision->restores ? 0 : decision->timeslice;
		text_copy(memo->sliced_by, sizeof(memo->sliced_by), decision->rule_name);
	}
}
