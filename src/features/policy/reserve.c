// SPDX-License-Identifier: MIT
/* action = reserve: one reservation on each of `count` GPUs. */
#include <inttypes.h>
#include <string.h>

#include "features/policy/evaluation.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

struct keeping {
	struct evaluation *evaluation;
	const struct rule *rule;
	/* Each has a bit for each GPU. */
	uint32_t is_wanted, is_unwanted, has_failed; /* all for as long as `after` */
	uint32_t is_occupied, is_kept;
	size_t kept[RMT_MAX_GPUS]; /* positions among the world's reservations */
};

static void weigh(struct keeping *keeping, unsigned gpu)
{
	const struct evaluation *evaluation = keeping->evaluation;
	const struct rule *rule = keeping->rule;
	const struct facts facts = evaluation_facts(evaluation, gpu);
	struct standing *standing = evaluation_standing(evaluation, rule, gpu);
	enum truth when = condition_test(&rule->when, &facts, TRUTH_YES);
	enum truth until = condition_test(&rule->until, &facts, TRUTH_NO);
	bool has_failed = facts.verdict == VERDICT_FAIL;
	bool suits = when == TRUTH_YES && until == TRUTH_NO && !has_failed;
	/* With no `when` to wait for, the first reservations come at once. */
	if (streak_update(&standing->when, suits, rule, evaluation->now) ||
	    (suits && !rule->when.count))
		keeping->is_wanted |= BIT(gpu);
	if (streak_update(&standing->until, until == TRUTH_YES, rule, evaluation->now))
		keeping->is_unwanted |= BIT(gpu);
	if (streak_update(&standing->failure, has_failed, rule, evaluation->now))
		keeping->has_failed |= BIT(gpu);
}

/* Decides to release a reservation, or returns NULL if that is not possible now. */
static struct decision *release(struct keeping *keeping, size_t position, const char *reason)
{
	struct evaluation *evaluation = keeping->evaluation;
	const struct world_reservation *reservation = &evaluation->world->reservations[position];
	struct reservation_memo *memo = &evaluation->state->reservations[position];
	bool is_possible = may_release(evaluation, position);
	/* A failed try has its own line in the log. */
	if (!is_possible && (memo->has_told_of_delay || evaluation->now < memo->retry_at))
		return NULL;
	memo->has_told_of_delay = !is_possible;
	struct decision *decision =
		evaluation_decide(evaluation, is_possible ? DECIDE_RELEASE : DECIDE_WAIT,
				  keeping->rule, reservation->gpu);
	decision->reservation = reservation->id;
	text_format(decision->reason, REASON_SIZE, "%s%s",
		    is_possible ? "" : "cannot release it until the GPU answers: ", reason);
	return is_possible ? decision : NULL;
}

static bool fits(const struct rule *rule, const struct world_reservation *reservation)
{
	return rule->gpus & BIT(reservation->gpu) && reservation->memory == rule->memory &&
	       reservation->channels == rule->channels &&
	       (!rule->channels || reservation->engine == rule->engine);
}

static void review(struct keeping *keeping, size_t position)
{
	const struct evaluation *evaluation = keeping->evaluation;
	const struct rule *rule = keeping->rule;
	const struct world_reservation *reservation = &evaluation->world->reservations[position];
	unsigned gpu = reservation->gpu;
	const struct facts facts = evaluation_facts(evaluation, gpu);
	char reason[REASON_SIZE] = "";
	keeping->is_occupied |= BIT(gpu);
	if (!fits(rule, reservation)) {
		struct decision *decision = release(keeping, position, "its rule has changed");
		/* Without a rule the release starts no hold, which would delay the replacement. */
		if (decision)
			decision->rule = NULL;
		return;
	}
	if (keeping->has_failed & BIT(gpu))
		text_format(reason, sizeof(reason), "health is fail: %s",
			    evaluation->world->gpus[gpu].cause);
	else if (keeping->is_kept & BIT(gpu))
		text_copy(reason, sizeof(reason), "the rule has another on this GPU");
	else if (keeping->is_unwanted & BIT(gpu) &&
		 evaluation->now >= evaluation_standing(evaluation, rule, gpu)->held_until)
		explain_streak("until is true", rule, &rule->until, &facts, reason);
	if (*reason) {
		release(keeping, position, reason);
		return;
	}
	keeping->is_kept |= BIT(gpu);
	keeping->kept[gpu] = position;
}

/* The newest go, as the older ones are likelier to be in use. */
static void release_surplus(struct keeping *keeping)
{
	const struct world_reservation *reservations = keeping->evaluation->world->reservations;
	uint64_t count = __builtin_popcount(keeping->is_kept);
	char reason[REASON_SIZE];
	for (uint32_t left = keeping->is_kept; left && count > keeping->rule->count;) {
		unsigned newest = __builtin_ctz(left);
		FOR_EACH_BIT(gpu, left) {
			if (reservations[keeping->kept[gpu]].id >
			    reservations[keeping->kept[newest]].id)
				newest = gpu;
		}
		left &= ~BIT(newest);
		text_format(reason, sizeof(reason), "the rule has %" PRIu64 " and needs %" PRIu64,
			    count, keeping->rule->count);
		count -= release(keeping, keeping->kept[newest], reason) != NULL;
	}
}

/* Returns the GPU's free memory less what earlier rules take, or -1 if it is unknown. */
static int64_t free_bytes(const struct evaluation *evaluation, unsigned gpu)
{
	const struct rmt_reading *reading = &evaluation->world->gpus[gpu].reading;
	if (reading->gap[RMT_MEM_FREE_BYTES])
		return -1;
	return MAX(reading->value[RMT_MEM_FREE_BYTES] - (int64_t)evaluation->promised[gpu],
		   INT64_C(0));
}

/* Returns the share of the GPU's time that is unused, or -1 if it is unknown. */
static int64_t spare_percent(const struct evaluation *evaluation, unsigned gpu)
{
	const struct rmt_reading *reading = &evaluation->world->gpus[gpu].reading;
	const enum rmt_field load = RMT_GPU_UTILIZATION_PERCENT;
	return reading->gap[load] ? -1 : 100 - reading->value[load];
}

/* Returns why this GPU cannot take a reservation, or NULL if it can. */
static const char *obstacle(const struct keeping *keeping, unsigned gpu)
{
	const struct evaluation *evaluation = keeping->evaluation;
	const struct rule *rule = keeping->rule;
	const struct world_gpu *seen = &evaluation->world->gpus[gpu];
	const struct rmt_reading *reading = &seen->reading;
	const struct standing *standing = evaluation_standing(evaluation, rule, gpu);
	const struct facts facts = evaluation_facts(evaluation, gpu);
	enum truth when = condition_test(&rule->when, &facts, TRUTH_YES);
	enum truth until = condition_test(&rule->until, &facts, TRUTH_NO);
	if (reading->state != RMT_STATE_OK)
		return rmt_state_name(reading->state);
	if (seen->verdict == VERDICT_FAIL)
		return "health is fail";
	if (!reading->gap[RMT_MIG_ENABLED] && reading->value[RMT_MIG_ENABLED])
		return "MIG is on";
	if (until == TRUTH_YES || when == TRUTH_NO)
		return until == TRUTH_YES ? "until is true" : "when is false";
	if (until == TRUTH_UNKNOWN || when == TRUTH_UNKNOWN)
		return "a reading is missing";
	if (!seen->knows_reservations)
		return "its holder is silent";
	if (keeping->is_occupied & BIT(gpu))
		return "its last is not yet released";
	/* A GPU that shares the system's memory never tells; there, the driver decides. */
	if (rule->memory && reading->gap[RMT_MEM_FREE_BYTES] != RMT_GAP_NOT_SUPPORTED &&
	    free_bytes(evaluation, gpu) < (int64_t)rule->memory)
		return free_bytes(evaluation, gpu) < 0 ? "free memory is missing"
						       : "too little memory";
	if (evaluation->now < standing->retry_at)
		return "the last try failed";
	if (evaluation->now < standing->held_until)
		return "on hold";
	return keeping->is_wanted & BIT(gpu) ? NULL : "when has not lasted yet";
}

static bool is_better(const struct keeping *keeping, unsigned a, unsigned b)
{
	const struct evaluation *evaluation = keeping->evaluation;
	int64_t healthier =
		(int)evaluation->world->gpus[b].verdict - (int)evaluation->world->gpus[a].verdict;
	int64_t roomier = free_bytes(evaluation, a) - free_bytes(evaluation, b);
	int64_t calmer = spare_percent(evaluation, a) - spare_percent(evaluation, b);
	if (healthier)
		return healthier > 0;
	if (keeping->rule->prefer == PREFER_LOW_LOAD)
		return calmer ? calmer > 0 : roomier > 0;
	return roomier ? roomier > 0 : calmer > 0;
}

static void reserve(struct keeping *keeping, unsigned gpu, unsigned candidates)
{
	struct evaluation *evaluation = keeping->evaluation;
	const struct rule *rule = keeping->rule;
	const struct facts facts = evaluation_facts(evaluation, gpu);
	char *reason = evaluation_decide(evaluation, DECIDE_RESERVE, rule, gpu)->reason;
	text_format(reason, REASON_SIZE, "it has %d of %" PRIu64 "; best of %u: health %s",
		    __builtin_popcount(keeping->is_kept), rule->count, candidates,
		    verdict_name(facts.verdict));
	if (free_bytes(evaluation, gpu) >= 0)
		text_append(reason, REASON_SIZE, ", %s free",
			    size_text(free_bytes(evaluation, gpu)).text);
	if (spare_percent(evaluation, gpu) >= 0)
		text_append(reason, REASON_SIZE, ", load %" PRId64 "%%",
			    100 - spare_percent(evaluation, gpu));
	if (rule->when.count)
		explain_streak("; when is true", rule, &rule->when, &facts, reason);
	evaluation->promised[gpu] += rule->memory;
	keeping->is_kept |= BIT(gpu);
}

static bool reserve_best(struct keeping *keeping)
{
	unsigned best = NO_GPU;
	unsigned candidates = 0;
	FOR_EACH_BIT(gpu, keeping->rule->gpus & ~keeping->is_kept) {
		if (obstacle(keeping, gpu))
			continue;
		candidates++;
		if (best == NO_GPU || is_better(keeping, gpu, best))
			best = gpu;
	}
	if (candidates)
		reserve(keeping, best, candidates);
	return candidates;
}

/* Logs why GPUs were passed over, as in "GPU 0,2: on hold; GPU 1: lost". */
static void tell_shortfall(struct keeping *keeping)
{
	struct evaluation *evaluation = keeping->evaluation;
	const struct rule *rule = keeping->rule;
	char *reason = evaluation_decide(evaluation, DECIDE_WAIT, rule, NO_GPU)->reason;
	uint32_t left = rule->gpus & ~keeping->is_kept;
	text_format(reason, REASON_SIZE, "it has %d of %" PRIu64 "%s",
		    __builtin_popcount(keeping->is_kept), rule->count,
		    left ? "" : "; there is no other GPU");
	while (left) {
		const char *shared = obstacle(keeping, __builtin_ctz(left));
		const char *joint = "; GPU ";
		FOR_EACH_BIT(gpu, left) {
			if (strcmp(obstacle(keeping, gpu), shared) != 0)
				continue;
			text_append(reason, REASON_SIZE, "%s%d", joint,
				    evaluation->world->gpus[gpu].index);
			left &= ~BIT(gpu);
			joint = ",";
		}
		text_append(reason, REASON_SIZE, ": %s", shared);
	}
}

void keep_reservations(struct evaluation *evaluation, const struct rule *rule)
{
	struct keeping keeping = { evaluation, rule };
	struct rule_state *state = &evaluation->state->rules[rule - evaluation->policy->rules];
	char owner[OWNER_SIZE];
	text_format(owner, sizeof(owner), POLICY_OWNER_PREFIX "%s", rule->name);
	FOR_EACH_BIT(gpu, rule->gpus)
		weigh(&keeping, gpu);
	for (size_t i = 0; i < evaluation->world->reservation_count; i++)
		if (strcmp(evaluation->world->reservations[i].owner, owner) == 0)
			review(&keeping, i);
	FOR_EACH_BIT(gpu, rule->gpus) {
		const struct facts facts = evaluation_facts(evaluation, gpu);
		bool is_open = keeping.is_kept & BIT(gpu) &&
			       condition_test(&rule->until, &facts, TRUTH_NO) == TRUTH_UNKNOWN;
		evaluation_note_gap(evaluation, rule, gpu, is_open ? &rule->until : NULL);
	}
	release_surplus(&keeping);

	uint64_t shortfall =
		rule->count - MIN(rule->count, (uint64_t)__builtin_popcount(keeping.is_kept));
	while (shortfall && reserve_best(&keeping))
		shortfall--;
	if (shortfall && shortfall != state->told_shortfall)
		tell_shortfall(&keeping);
	state->told_shortfall = shortfall;
}
