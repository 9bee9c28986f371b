// SPDX-License-Identifier: MIT
/* Merging partial readings, and rates from counters that wrap and get cleared. */
#include "unit.h"

#include <string.h>

#include "lib/base/deadline.h"
#include "lib/base/util.h"
#include "lib/telemetry/rm_source.h"

/* Merges the power of three sources. Each that has a value gives 100 plus its rank. */
static bool merge_power(const enum rmt_gap gaps[3], struct rmt_reading *out)
{
	struct rmt_reading parts[3];
	for (int i = 0; i < 3; i++) {
		reading_clear(&parts[i], gaps[i] ? gaps[i] : RMT_GAP_NO_SOURCE);
		parts[i].read_errors = 1 << i;
		if (!gaps[i])
			reading_put(&parts[i], RMT_POWER_MW, 100 + i, RMT_FROM_PAGE + i, 1000 + i);
	}
	return any_field(readings_merge(parts, COUNT(parts), FIELD(POWER_MW), out));
}

#define GAPS(...) ((const enum rmt_gap[]){ __VA_ARGS__ })

TEST(the_most_trusted_value_wins_with_its_source_and_time)
{
	struct rmt_reading out;
	assert_false(merge_power(GAPS(RMT_GAP_STALE, RMT_GAP_NONE, RMT_GAP_NONE), &out));
	assert_int_equal(out.gap[RMT_POWER_MW], RMT_GAP_NONE);
	assert_int_equal(out.value[RMT_POWER_MW], 101);
	assert_int_equal(out.origin[RMT_POWER_MW], RMT_FROM_CONTROL);
	assert_int_equal(out.measured_ns[RMT_POWER_MW], 1001);
	assert_int_equal(out.time_ns, 1001);
	assert_int_equal(out.read_errors, 7);
	assert_int_equal(out.gap[RMT_TEMPERATURE_C], RMT_GAP_NO_SOURCE);
}

TEST(a_value_that_no_gpu_can_have_is_a_gap)
{
	static const int64_t nonsense[] = { -1, INT64_MIN, INT64_MAX, LARGEST_VALUE + 1 };
	struct rmt_reading reading = { 0 };
	for (size_t i = 0; i < COUNT(nonsense); i++) {
		reading_put(&reading, RMT_ENERGY_COUNTER_MJ, LARGEST_VALUE, RMT_FROM_NVML, 1);
		assert_int_equal(reading.gap[RMT_ENERGY_COUNTER_MJ], RMT_GAP_NONE);
		reading_put(&reading, RMT_ENERGY_COUNTER_MJ, nonsense[i], RMT_FROM_NVML, 1);
		assert_int_equal(reading.gap[RMT_ENERGY_COUNTER_MJ], RMT_GAP_READ_ERROR);
		reading_put(&reading, RMT_TEMPERATURE_C, nonsense[i], RMT_FROM_PAGE, 1);
		assert_int_equal(reading.gap[RMT_TEMPERATURE_C] == RMT_GAP_NONE, nonsense[i] == -1);
	}
}

TEST(the_gap_that_explains_most_is_kept)
{
	static const enum rmt_gap pairs[][2] = {
		{ RMT_GAP_NOT_SUPPORTED, RMT_GAP_NO_SOURCE },
		{ RMT_GAP_NO_PERMISSION, RMT_GAP_NOT_SUPPORTED },
		{ RMT_GAP_STALE, RMT_GAP_NOT_SUPPORTED },
		{ RMT_GAP_READ_ERROR, RMT_GAP_NOT_SUPPORTED },
		{ RMT_GAP_TIMEOUT, RMT_GAP_STALE },
		{ RMT_GAP_LOST, RMT_GAP_READ_ERROR },
	};
	for (size_t i = 0; i < 2 * COUNT(pairs); i++) {
		const enum rmt_gap *pair = pairs[i / 2];
		struct rmt_reading out;
		merge_power(GAPS(pair[i % 2], RMT_GAP_NO_SOURCE, pair[1 - i % 2]), &out);
		assert_int_equal(out.gap[RMT_POWER_MW], pair[0]);
	}
}

TEST(a_source_that_has_not_answered_is_awaited_only_if_it_matters)
{
	struct rmt_reading out;
	assert_true(merge_power(GAPS(GAP_PENDING, RMT_GAP_NONE, RMT_GAP_NO_SOURCE), &out));
	assert_int_equal(out.value[RMT_POWER_MW], 101);
	assert_true(merge_power(GAPS(RMT_GAP_NOT_SUPPORTED, RMT_GAP_NO_SOURCE, GAP_PENDING), &out));
	assert_int_equal(out.gap[RMT_POWER_MW], RMT_GAP_TIMEOUT);
	assert_false(merge_power(GAPS(RMT_GAP_NONE, GAP_PENDING, GAP_PENDING), &out));
	assert_false(merge_power(GAPS(RMT_GAP_LOST, GAP_PENDING, GAP_PENDING), &out));
}

TEST(a_set_holds_each_range_of_fields)
{
	for (unsigned first = 0; first <= RMT_FIELD_COUNT; first++) {
		for (unsigned end = first; end <= RMT_FIELD_COUNT; end++) {
			field_set set = fields_below(end) & ~fields_below(first);
			unsigned expected = first;
			FOR_EACH_FIELD(field, set) {
				assert_int_equal(field, expected++);
				assert_true(has_field(set & field_bit(field), field));
			}
			assert_int_equal(expected, end);
			assert_int_equal(any_field(set), first < end);
		}
	}
	assert_false(any_field(~ALL_FIELDS));
	FOR_EACH_FIELD(field, ~ALL_FIELDS)
		fail_msg("%d is no field", field);
}

TEST(each_field_has_a_name_of_its_own)
{
	for (enum rmt_field field = 0; field < RMT_FIELD_COUNT; field++)
		for (enum rmt_field other = 0; other < field; other++)
			assert_string_not_equal(rmt_field_name(field), rmt_field_name(other));
	assert_null(rmt_field_name(RMT_FIELD_COUNT));
}

/* Two looks that take no time. The received bytes always grow by 500. */
static struct traffic between(uint32_t sent_before, uint32_t sent_after, int64_t apart)
{
	struct traffic traffic = { 0 };
	struct traffic_sample before = { SECOND, SECOND, { sent_before, 1000 } };
	struct traffic_sample after = { SECOND + apart, SECOND + apart, { sent_after, 1500 } };
	traffic_add(&traffic, &before, &after);
	return traffic;
}

TEST(traffic_is_the_difference_of_two_looks)
{
	struct traffic traffic = between(7, 300000007, 5 * MILLISECOND);
	assert_int_equal(traffic.bytes[0], 300000000);
	assert_int_equal(traffic.bytes[1], 500);
	assert_int_equal(traffic.duration, 5 * MILLISECOND);
	assert_false(traffic.was_cleared);
}

TEST(a_cleared_counter_is_noticed)
{
	struct traffic traffic = between(50000000, 2000, 5 * MILLISECOND);
	assert_true(traffic.was_cleared);
	assert_int_equal(traffic.duration, 0);
}

TEST(a_step_that_may_hide_a_wrap_or_a_reset_is_left_out)
{
	struct traffic steps[] = { between(UINT32_MAX - 1000, 2000, 5 * MILLISECOND),
				   between(0, 2000, 21 * MILLISECOND) };
	for (size_t i = 0; i < COUNT(steps); i++) {
		assert_false(steps[i].was_cleared);
		assert_int_equal(steps[i].duration + steps[i].bytes[0] + steps[i].bytes[1], 0);
	}
}

TEST(a_look_that_was_held_up_is_left_out)
{
	struct traffic traffic = { 0 };
	struct traffic_sample before = { 0, 0, { 0, 0 } };
	struct traffic_sample after = { 5 * MILLISECOND, 15 * MILLISECOND, { 900, 900 } };
	traffic_add(&traffic, &before, &after);
	assert_int_equal(traffic.duration, 0);
}

TEST(retries_slow_down_until_one_lasts)
{
	static const int pauses[] = { 1, 2, 4, 8, 16, 16 };
	struct retries retries = { 0 };
	for (size_t i = 0; i < COUNT(pauses); i++) {
		int64_t now = retries.next + MILLISECOND;
		retries_postpone(&retries, now);
		assert_int_equal(retries.next - now, pauses[i] * SECOND);
	}
	retries_postpone(&retries, retries.next + 60 * SECOND);
	assert_int_equal(retries.pause, SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_most_trusted_value_wins_with_its_source_and_time),
		cmocka_unit_test(a_value_that_no_gpu_can_have_is_a_gap),
		cmocka_unit_test(the_gap_that_explains_most_is_kept),
		cmocka_unit_test(a_source_that_has_not_answered_is_awaited_only_if_it_matters),
		cmocka_unit_test(a_set_holds_each_range_of_fields),
		cmocka_unit_test(each_field_has_a_name_of_its_own),
		cmocka_unit_test(traffic_is_the_difference_of_two_looks),
		cmocka_unit_test(a_cleared_counter_is_noticed),
		cmocka_unit_test(a_step_that_may_hide_a_wrap_or_a_reset_is_left_out),
		cmocka_unit_test(a_look_that_was_held_up_is_left_out),
		cmocka_unit_test(retries_slow_down_until_one_lasts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
