// SPDX-License-Identifier: MIT
/* Rules against three made-up GPUs and a clock that the test moves. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "features/policy/dry_run.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define HEAD "[policy]\nversion = 1\n"
#define KEEP "[rule keep]\naction = reserve\nmemory = 1G\n"
#define COOL "[rule cool]\naction = stop\ngpus = 0\nwhen = temperature_c > 85\n"
#define OWN_TIMESLICE (2 * MILLISECOND)

enum {
	GPUS = 3
};

static struct bench {
	struct policy policy;
	struct policy_state state;
	struct world real, seen;
	struct dry_run dry_run;
	struct decisions decisions;
	int64_t now;
	bool refuses;
	char log[256];
} * bench;

static void set(unsigned gpu, enum rmt_field field, int64_t value)
{
	reading_put(&bench->real.gpus[gpu].reading, field, value, RMT_FROM_PAGE, 1);
}

/* The value under a gap is one that would mislead. */
static void lose(unsigned gpu, enum rmt_field field)
{
	set(gpu, field, 0);
	bench->real.gpus[gpu].reading.gap[field] = RMT_GAP_STALE;
}

static void load(const char *rules)
{
	struct rmt_error err = { 0 };
	char text[1024];
	struct policy *policy = malloc(sizeof(*policy));
	struct policy_state *state = calloc(1, sizeof(*state));
	if (!policy || !state)
		abort();
	text_format(text, sizeof(text), HEAD "%s", rules);
	policy_parse("test", text, policy, &err);
	assert_string_equal(err.message, "");
	for (struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++)
		rule->gpus = *rule->gpu_list ? BIT(*rule->gpu_list - '0') : BIT(GPUS) - 1;
	policy_carry_over(&bench->policy, &bench->state, policy, state);
	bench->policy = *policy;
	bench->state = *state;
	free(policy);
	free(state);
}

/* GPU 0 has the most free memory, and GPU 2 the least load. */
static void begin(const char *rules)
{
	free(bench);
	if (!(bench = calloc(1, sizeof(*bench))))
		abort();
	bench->real.gpu_count = GPUS;
	for (unsigned i = 0; i < GPUS; i++) {
		struct world_gpu *gpu = &bench->real.gpus[i];
		*gpu = (struct world_gpu){ (int)i, .knows_reservations = true,
					   .knows_channels = true };
		reading_clear(&gpu->reading, RMT_GAP_NOT_SUPPORTED);
		set(i, RMT_TEMPERATURE_C, 50);
		set(i, RMT_MEM_FREE_BYTES, (30 - 10 * i) * GIB);
		set(i, RMT_GPU_UTILIZATION_PERCENT, 30 - 10 * i);
	}
	load(rules);
}

static struct world_channel *add_channel(uint64_t reservation, bool is_started)
{
	size_t number = bench->real.channel_count++;
	bench->real.channels[number] =
		(struct world_channel){ { 0, 1, number }, reservation, RULE_ENGINE_GR, is_started };
	return &bench->real.channels[number];
}

static void add_reservation(uint64_t id, const char *owner)
{
	struct world_reservation *added =
		&bench->real.reservations[bench->real.reservation_count++];
	*added = (struct world_reservation){ .id = id, .memory = GIB };
	text_copy(added->owner, sizeof(added->owner), owner);
}

/* The decisions at that second, as "release 0, reserve 1". */
static const char *at(int64_t seconds)
{
	static const char *const names[] = { "reserve", "release",   "stop",
					     "start",	"timeslice", "wait" };
	bench->now = seconds * SECOND;
	bench->seen = bench->real;
	dry_run_apply(&bench->dry_run, &bench->seen);
	policy_decide(&bench->policy, &bench->seen, &bench->state, bench->now, &bench->decisions);
	*bench->log = '\0';
	for (size_t i = 0; i < bench->decisions.count; i++) {
		struct decision *decision = &bench->decisions.items[i];
		assert_true(*decision->reason && *decision->rule_name);
		decision->earlier_timeslice = bench->state.channel_count ? 1 : OWN_TIMESLICE;
		if (!bench->refuses)
			dry_run_add(&bench->dry_run, decision);
		policy_note(&bench->policy, &bench->state, decision, bench->now);
		text_append(bench->log, sizeof(bench->log), "%s%s", i ? ", " : "",
			    names[decision->kind]);
		if (decision->gpu != NO_GPU)
			text_append(bench->log, sizeof(bench->log), " %u", decision->gpu);
	}
	return bench->log;
}

#define AT(seconds, expected) assert_string_equal(at(seconds), expected)
#define BECAUSE(expected) assert_string_equal(bench->decisions.items[0].reason, expected)

TEST(a_gap_decides_nothing_that_its_value_could_change)
{
	static const struct {
		const char *text;
		enum truth truth;
	} cases[] = {
		{ "power_mw < 5", TRUTH_UNKNOWN },
		{ "power_mw == 0", TRUTH_UNKNOWN },
		{ "not remap_pending", TRUTH_UNKNOWN },
		{ "power_mw<5 or temperature_c>=50", TRUTH_YES },
		{ "power_mw < 5 or temperature_c > 50", TRUTH_UNKNOWN },
		{ "power_mw < 5 and temperature_c != 50", TRUTH_NO },
		{ "health == ok or health == fail and temperature_c < -5", TRUTH_YES },
		{ "health == fail and temperature_c <= 50 or mem_free_bytes > 30G", TRUTH_NO },
	};
	begin("");
	for (size_t i = 0; i < COUNT(cases); i++) {
		const struct facts facts = { &bench->real.gpus[0].reading };
		struct condition condition = { 0 };
		assert_int_equal(condition_parse(cases[i].text, &condition, NULL), RMT_OK);
		if (condition_test(&condition, &facts, TRUTH_YES) != cases[i].truth)
			fail_msg("%s", cases[i].text);
	}
}

TEST(gpus_are_chosen_by_health_and_then_memory_or_load)
{
	begin(KEEP "count = 2");
	AT(0, "reserve 0, reserve 1");
	BECAUSE("it has 0 of 2; best of 3: health ok, 30.0 GiB free, load 30%");
	AT(1, "");
	begin(KEEP "prefer = low_load");
	AT(0, "reserve 2");
	begin(KEEP "prefer = low_load");
	lose(2, RMT_GPU_UTILIZATION_PERCENT);
	AT(0, "reserve 1");
	begin(KEEP "count = 3");
	bench->real.gpus[0].verdict = VERDICT_WARN;
	bench->real.gpus[1].verdict = VERDICT_FAIL;
	AT(0, "reserve 2, reserve 0, wait");
	AT(1, "");
}

TEST(two_rules_do_not_count_on_the_same_free_memory)
{
	begin("[rule a]\naction=reserve\nmemory=25G\n[rule b]\naction=reserve\nmemory=15G\n"
	      "[rule c]\naction=reserve\nmemory=11G");
	AT(0, "reserve 0, reserve 1, wait");
}

TEST(a_shortfall_names_each_obstacle)
{
	begin(KEEP "when = gpu_utilization_percent < 25");
	lose(1, RMT_GPU_UTILIZATION_PERCENT);
	lose(2, RMT_MEM_FREE_BYTES);
	AT(0, "wait");
	BECAUSE("it has 0 of 1; GPU 0: when is false; GPU 1: a reading is missing; "
		"GPU 2: free memory is missing");
}

TEST(a_hot_gpu_is_left_only_after_both_waits)
{
	begin(KEEP "until = temperature_c > 85\nafter = 10s\nhold = 60s");
	AT(0, "reserve 0");
	set(0, RMT_TEMPERATURE_C, 90);
	AT(1, "");
	AT(59, "");
	lose(0, RMT_TEMPERATURE_C);
	AT(60, "wait 0");
	BECAUSE("cannot tell: temperature_c > 85 (is missing: stale)");
	AT(61, "");
	set(0, RMT_TEMPERATURE_C, 91);
	AT(62, "");
	AT(71, "");
	AT(72, "release 0, reserve 1");
	BECAUSE("until is true for 10 s: temperature_c > 85 (is 91)");
}

TEST(a_hung_gpu_is_replaced_and_the_surplus_released_later)
{
	begin(KEEP);
	AT(0, "reserve 0");
	bench->real.gpus[0].verdict = VERDICT_FAIL;
	bench->real.gpus[0].reading.state = RMT_STATE_HUNG;
	AT(1, "wait 0, reserve 1");
	AT(2, "");
	bench->real.gpus[0].verdict = VERDICT_OK;
	bench->real.gpus[0].reading.state = RMT_STATE_OK;
	AT(3, "release 1");
	bench->real.gpus[0].verdict = VERDICT_FAIL;
	AT(4, "release 0, reserve 2");
}

TEST(a_refusal_moves_on_and_is_tried_again_later)
{
	begin(KEEP);
	bench->refuses = true;
	AT(0, "reserve 0");
	AT(1, "reserve 1");
	AT(2, "reserve 2");
	AT(3, "wait");
	AT(29, "");
	bench->refuses = false;
	AT(30, "reserve 0");
}

TEST(reservations_follow_the_rules_through_restarts_and_reloads)
{
	begin(KEEP);
	add_reservation(1, "policy:keep");
	add_reservation(2, "policy:old");
	add_reservation(3, "someone");
	AT(0, "release 0");
	assert_int_equal(bench->decisions.items[0].reservation, 2);
	load(KEEP "gpus = 0\nchannels = 1");
	AT(1, "release 0, wait");
	AT(2, "reserve 0");
	load("");
	AT(3, "release 0");
	AT(4, "");
}

TEST(only_a_reservation_that_was_seen_unused_is_idle)
{
	begin("[rule r]\naction = release\nowner = night\nwhen = idle\nafter = 10s\nhold = 0");
	add_reservation(1, "night");
	add_reservation(2, "day");
	add_reservation(3, "night");
	struct world_channel *channel = add_channel(1, true);
	add_channel(2, true);
	AT(0, "wait 0");
	BECAUSE("cannot tell: idle (is not known)");
	AT(1, "");
	channel->submitted++;
	AT(11, "");
	channel->has_work = true;
	AT(12, "");
	AT(30, "");
	channel->has_work = false;
	AT(31, "");
	AT(41, "release 0");
	assert_int_equal(bench->decisions.items[0].reservation, 1);
	AT(1000, "");
}

TEST(only_channels_that_a_rule_stopped_are_started)
{
	begin(COOL "until = temperature_c < 70\nhold = 10s");
	add_channel(0, true);
	add_channel(0, false);
	set(0, RMT_TEMPERATURE_C, 90);
	AT(0, "stop 0");
	set(0, RMT_TEMPERATURE_C, 60);
	AT(9, "");
	set(0, RMT_TEMPERATURE_C, 80);
	add_channel(0, true);
	AT(20, "stop 0");
	lose(0, RMT_TEMPERATURE_C);
	AT(21, "wait 0");
	set(0, RMT_TEMPERATURE_C, 60);
	AT(22, "start 0, start 0");
	BECAUSE("until is true: temperature_c < 70 (is 60)");
	AT(23, "");
	assert_int_equal(bench->state.channel_count, 0);
}

TEST(a_reload_keeps_a_hold_and_undoes_what_a_dropped_rule_did)
{
	begin(COOL);
	add_channel(0, true);
	set(0, RMT_TEMPERATURE_C, 90);
	AT(0, "stop 0");
	set(0, RMT_TEMPERATURE_C, 60);
	load("[rule first]\naction = stop\nwhen = health == fail\n" COOL);
	AT(59, "");
	load("");
	AT(59, "start 0");
	BECAUSE("its rule no longer covers it");
}

TEST(the_first_timeslice_wins_and_the_original_comes_back)
{
	begin("[rule a]\naction=timeslice\ntimeslice=1ms\nwhen=temperature_c>85\nhold=0\n"
	      "[rule b]\naction=timeslice\ntimeslice=5ms\nengine=gr\n"
	      "[rule c]\naction=stop\nwhen=health==ok\nengine=ce");
	const struct decision *decision = bench->decisions.items;
	add_channel(0, true);
	AT(0, "timeslice 0");
	assert_int_equal(decision->timeslice, 5 * MILLISECOND);
	set(0, RMT_TEMPERATURE_C, 90);
	AT(1, "timeslice 0");
	assert_int_equal(decision->timeslice, MILLISECOND);
	AT(2, "");
	policy_undo(&bench->seen, &bench->state, bench->now, &bench->decisions);
	assert_int_equal(bench->decisions.count, 1);
	assert_int_equal(decision->timeslice, OWN_TIMESLICE);
}

TEST(noise_never_makes_a_rule_flap_or_act_on_a_gap)
{
	uint64_t seed = 8;
	int64_t last_change[2][GPUS] = { { -20, -20, -20 }, { -20, -20, -20 } };
	size_t changes = 0;
	begin(COOL "hold = 20s\n" KEEP "count = 2\nuntil = temperature_c > 85\nhold = 20s");
	add_channel(0, true);
	for (int64_t second = 0; second < 1000; second++) {
		for (unsigned gpu = 0; gpu < GPUS; gpu++) {
			set(gpu, RMT_TEMPERATURE_C, 80 + (int64_t)(random_next(&seed) % 10));
			if (random_next(&seed) % 4 == 0)
				lose(gpu, RMT_TEMPERATURE_C);
		}
		at(second);
		assert_true(bench->dry_run.made_count <= 2);
		for (size_t i = 0; i < bench->decisions.count; i++) {
			const struct decision *decision = &bench->decisions.items[i];
			if (decision->kind == DECIDE_WAIT)
				continue;
			int64_t *last =
				&last_change[decision->kind <= DECIDE_RELEASE][decision->gpu];
			assert_true(second - *last >= 20);
			assert_false(
				bench->real.gpus[decision->gpu].reading.gap[RMT_TEMPERATURE_C]);
			*last = second;
			changes++;
		}
	}
	assert_true(changes > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gap_decides_nothing_that_its_value_could_change),
		cmocka_unit_test(gpus_are_chosen_by_health_and_then_memory_or_load),
		cmocka_unit_test(two_rules_do_not_count_on_the_same_free_memory),
		cmocka_unit_test(a_shortfall_names_each_obstacle),
		cmocka_unit_test(a_hot_gpu_is_left_only_after_both_waits),
		cmocka_unit_test(a_hung_gpu_is_replaced_and_the_surplus_released_later),
		cmocka_unit_test(a_refusal_moves_on_and_is_tried_again_later),
		cmocka_unit_test(reservations_follow_the_rules_through_restarts_and_reloads),
		cmocka_unit_test(only_a_reservation_that_was_seen_unused_is_idle),
		cmocka_unit_test(only_channels_that_a_rule_stopped_are_started),
		cmocka_unit_test(a_reload_keeps_a_hold_and_undoes_what_a_dropped_rule_did),
		cmocka_unit_test(the_first_timeslice_wins_and_the_original_comes_back),
		cmocka_unit_test(noise_never_makes_a_rule_flap_or_act_on_a_gap),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	free(bench);
	return failures;
}
