// SPDX-License-Identifier: MIT
#include "unit.h"

#include "lib/telemetry/clock_reasons.h"
#include "runtime/monitor/energy_meter.h"

#define ABSENT (-1)

/* Returns the millijoules since the marked reading, or ABSENT. */
static int64_t step(struct energy_mark *mark, int64_t milliseconds, int64_t count, int64_t power)
{
	int64_t now = milliseconds * MILLISECOND;
	struct rmt_reading reading;
	double used = 0;
	reading_clear(&reading, RMT_GAP_NOT_SUPPORTED);
	if (count != ABSENT)
		reading_put(&reading, RMT_ENERGY_COUNTER_MJ, count, RMT_FROM_NVML, now);
	if (power != ABSENT)
		reading_put(&reading, RMT_POWER_MW, power, RMT_FROM_NVML, now);
	return energy_since(mark, &reading, now, &used) ? (int64_t)used : ABSENT;
}

TEST(energy_comes_from_the_counter_and_from_power_across_its_reset)
{
	struct energy_mark mark = { 0 };
	assert_int_equal(step(&mark, 1000, 500000, 100000), ABSENT);
	assert_int_equal(step(&mark, 61000, 500700, 100000), 700);
	assert_int_equal(step(&mark, 61500, 20, 300000), 100000);
	assert_int_equal(step(&mark, 62000, 50, 300000), 30);
}

TEST(power_is_not_bridged_across_a_gap_or_a_long_pause)
{
	struct energy_mark mark = { 0 };
	assert_int_equal(step(&mark, 1000, ABSENT, 1000), ABSENT);
	assert_int_equal(step(&mark, 3000, ABSENT, 1000), 2000);
	assert_int_equal(step(&mark, 5001, ABSENT, 1000), ABSENT);
	assert_int_equal(step(&mark, 5100, ABSENT, ABSENT), ABSENT);
	assert_int_equal(step(&mark, 5200, ABSENT, 1000), ABSENT);
}

TEST(each_named_reason_is_found_again_by_its_name_alone)
{
	char list[REASON_LIST_SIZE];
	for (uint64_t bit = 1; bit <= REASON_RELIABILITY; bit *= 2) {
		clock_reasons_list(bit, ",", list);
		assert_int_equal(clock_reasons_named(list), bit);
	}
	clock_reasons_list(REASON_GPU_IDLE | REASON_POWER_BRAKE | UINT64_C(1) << 63, "|", list);
	assert_string_equal(list, "gpu_idle|hw_power_brake_slowdown|bit_63");
}

TEST(the_summary_names_the_gravest_reason)
{
	assert_string_equal(clock_reasons_summary(SLOWDOWN_REASONS), "brake");
	assert_string_equal(clock_reasons_summary(REASON_HW_SLOWDOWN | REASON_SW_THERMAL),
			    "thermal");
	assert_string_equal(clock_reasons_summary(REASON_GPU_IDLE | 1 << 20), "other");
	assert_string_equal(clock_reasons_summary(REASON_GPU_IDLE), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(energy_comes_from_the_counter_and_from_power_across_its_reset),
		cmocka_unit_test(power_is_not_bridged_across_a_gap_or_a_long_pause),
		cmocka_unit_test(each_named_reason_is_found_again_by_its_name_alone),
		cmocka_unit_test(the_summary_names_the_gravest_reason),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
