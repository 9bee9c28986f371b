// SPDX-License-Identifier: MIT
#include "unit.h"

#include <stdlib.h>

#include "features/profile/busy.h"

TEST(spans_in_any_order_cover_what_a_bitmap_does)
{
	uint64_t seed = 1;
	for (int round = 0; round < 50; round++) {
		struct busy *busy = calloc(1, sizeof(*busy));
		bool is_covered[2100] = { 0 };
		int64_t covered = 0;
		for (int i = 0; i < 10 * round; i++) {
			int64_t start = (int64_t)(random_next(&seed) % 2000);
			struct span span = { start,
					     start + 1 + (int64_t)(random_next(&seed) % 20) };
			busy_add(busy, span);
			for (int64_t time = span.start; time < span.end; time++) {
				covered += !is_covered[time];
				is_covered[time] = true;
			}
		}
		assert_int_equal(busy_time(busy), covered);
		struct span gaps[BUSY_LONG_GAPS];
		size_t count = busy_long_gaps(busy, gaps);
		for (size_t i = 0; i < count; i++) {
			assert_true(is_covered[gaps[i].start - 1] && is_covered[gaps[i].end]);
			for (int64_t time = gaps[i].start; time < gaps[i].end; time++)
				assert_false(is_covered[time]);
			assert_true(!i || gaps[i].end - gaps[i].start <=
						  gaps[i - 1].end - gaps[i - 1].start);
		}
		free(busy);
	}
}

TEST(an_old_long_gap_outlasts_many_spans_and_can_still_be_split)
{
	struct busy *busy = calloc(1, sizeof(*busy));
	const int64_t count = INT64_C(5) * BUSY_SPANS;
	busy_add(busy, (struct span){ 0, 7 });
	for (int64_t i = 0; i < count; i++)
		busy_add(busy, (struct span){ 1000 + 10 * i, 1007 + 10 * i });
	busy_add(busy, (struct span){ 300, 307 });
	assert_int_equal(busy_time(busy), 7 * (count + 2));
	struct span gaps[BUSY_LONG_GAPS];
	assert_int_equal(busy_long_gaps(busy, gaps), BUSY_LONG_GAPS);
	assert_memory_equal(gaps, ((struct span[]){ { 307, 1000 }, { 7, 300 } }),
			    2 * sizeof(*gaps));
	free(busy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_in_any_order_cover_what_a_bitmap_does),
		cmocka_unit_test(an_old_long_gap_outlasts_many_spans_and_can_still_be_split),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
