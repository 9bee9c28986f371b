// SPDX-License-Identifier: MIT
/* Verdicts on GPUs and drivers that the simulator cannot play. */
#include "unit.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/health/peer_check.h"
#include "lib/health/verdict.h"

static struct view view_of(const char *name)
{
	struct view view = { .gpu.state = RMT_STATE_OK };
	reading_clear(&view.reading, RMT_GAP_NOT_SUPPORTED);
	text_copy(view.labels.text[LABEL_NAME], sizeof(view.labels.text[LABEL_NAME]), name);
	return view;
}

static struct finding finding_of(const struct view *view)
{
	struct findings findings;
	gpu_check(view, NULL, NULL, &findings);
	return findings_sum_up(&findings);
}

static enum verdict verdict_of(const struct view *view)
{
	return finding_of(view).verdict;
}

/* With `connected` below 0 that is unknown, as it is to NVML. */
static enum verdict verdict_of_links(const char *name, int links, int connected, int active)
{
	struct view view = view_of(name);
	rmt_reading_set(&view.reading, RMT_NVLINK_LINKS, links);
	rmt_reading_set(&view.reading, RMT_NVLINK_CONNECTED_LINKS, connected);
	rmt_reading_set(&view.reading, RMT_NVLINK_ACTIVE_LINKS, active);
	return verdict_of(&view);
}

TEST(only_a_plug_in_card_may_have_no_link_up)
{
	static const char *const cards[] = { "NVIDIA A100-PCIE-40GB", "NVIDIA H100 NVL",
					     "NVIDIA A800 40GB Active", "NVIDIA AX800" };
	for (size_t i = 0; i < COUNT(cards); i++)
		assert_int_equal(verdict_of_links(cards[i], 12, 0, 0), VERDICT_OK);
	assert_int_equal(verdict_of_links("NVIDIA A800-SXM4-80GB", 12, 0, 0), VERDICT_FAIL);
}

TEST(a_chip_without_hbm_is_on_a_card_whatever_its_name)
{
	struct view view = view_of("NVIDIA A10G");
	rmt_reading_set(&view.reading, RMT_COMPUTE_CAPABILITY, 86);
	rmt_reading_set(&view.reading, RMT_NVLINK_LINKS, 4);
	rmt_reading_set(&view.reading, RMT_NVLINK_ACTIVE_LINKS, 0);
	assert_int_equal(verdict_of(&view), VERDICT_OK);
}

TEST(a_board_without_a_switch_may_leave_links_unwired)
{
	assert_int_equal(verdict_of_links("Tesla V100-SXM2-16GB", 6, 4, 4), VERDICT_OK);
	assert_int_equal(verdict_of_links("Tesla V100-DGXS-32GB", 6, 4, 4), VERDICT_OK);
	assert_int_equal(verdict_of_links("Tesla V100-SXM2-16GB", 6, 6, 4), VERDICT_FAIL);
	assert_int_equal(verdict_of_links("Tesla V100-SXM2-16GB", 6, 0, 0), VERDICT_FAIL);
	assert_int_equal(verdict_of_links("Tesla V100-SXM3-32GB", 6, 4, 4), VERDICT_FAIL);
}

TEST(a_card_with_three_bridges_leaves_six_links_unused)
{
	assert_int_equal(verdict_of_links("NVIDIA H100 PCIe", 18, 12, 12), VERDICT_OK);
	assert_int_equal(verdict_of_links("NVIDIA H100 PCIe", 18, -1, 12), VERDICT_OK);
	assert_int_equal(verdict_of_links("NVIDIA H100 PCIe", 18, 11, 11), VERDICT_WARN);
	assert_int_equal(verdict_of_links("NVIDIA H200 NVL", 18, 18, 12), VERDICT_WARN);
	assert_int_equal(verdict_of_links("NVIDIA RTX A6000", 4, 4, 0), VERDICT_WARN);
	/* On a board of four, these are the links to one of the others. */
	assert_int_equal(verdict_of_links("NVIDIA H100 80GB HBM3", 18, 12, 12), VERDICT_FAIL);
}

TEST(a_rise_counts_for_about_a_minute)
{
	struct rise_log log = { 0 };
	for (int64_t second = 0; second < 300; second++) {
		struct rise rise = rise_log_add(&log, second < 100 ? 5000 : 5040, second * SECOND);
		if (second < 100 || second >= 170)
			assert_int_equal(rise.count, 0);
		else if (second < 160)
			assert_int_equal(rise.count, 40);
		assert_in_range(rise.duration / SECOND, MIN(second, 60), 70);
	}
	assert_int_equal(rise_log_add(&log, 3, 300 * SECOND).count, 0);
	assert_int_equal(rise_log_add(&log, 9, 301 * SECOND).count, 6);
}

TEST(a_single_verdict_waits_only_for_a_counter_that_gives_cause)
{
	const struct rise first = { 0 };
	const struct rise still = { 0, 30 * MILLISECOND };
	const struct rise risen = { 1, 30 * MILLISECOND };
	assert_int_equal(rise_time_to_watch(RMT_PCIE_REPLAYS, 0, first, SECOND), 0);
	assert_in_range(rise_time_to_watch(RMT_PCIE_REPLAYS, 170, first, SECOND), 1,
			still.duration);
	assert_int_equal(rise_time_to_watch(RMT_PCIE_REPLAYS, 170, still, SECOND), 0);
	assert_int_equal(rise_time_to_watch(RMT_PCIE_REPLAYS, 171, risen, SECOND),
			 SECOND - risen.duration);
	assert_int_equal(rise_time_to_watch(RMT_PCIE_REPLAYS, 9000, first, SECOND), SECOND);
	assert_int_equal(rise_time_to_watch(RMT_NVLINK_ERRORS, 9000, first, 0), 0);
}

static enum verdict verdict_of_replays(int generation, int64_t count, int64_t duration)
{
	struct view view = view_of("NVIDIA H100");
	rmt_reading_set(&view.reading, RMT_PCIE_GENERATION_MAX, generation);
	view.rises.of[link_counter(RMT_PCIE_REPLAYS)] = (struct rise){ count, duration };
	return verdict_of(&view);
}

TEST(pcie_may_have_one_bad_bit_in_a_trillion)
{
	assert_int_equal(verdict_of_replays(5, 30, 60 * SECOND), VERDICT_OK);
	assert_int_equal(verdict_of_replays(5, 32, 60 * SECOND), VERDICT_WARN);
	assert_int_equal(verdict_of_replays(3, 9, 60 * SECOND), VERDICT_WARN);
	assert_int_equal(verdict_of_replays(5, 4, SECOND), VERDICT_OK);
}

TEST(memory_without_a_stated_limit_gets_that_of_its_kind)
{
	struct view view = view_of("NVIDIA Graphics Device");
	rmt_reading_set(&view.reading, RMT_MEM_TEMPERATURE_C, 100);
	rmt_reading_set(&view.reading, RMT_COMPUTE_CAPABILITY, 120);
	assert_int_equal(verdict_of(&view), VERDICT_OK);
	rmt_reading_set(&view.reading, RMT_COMPUTE_CAPABILITY, 103);
	assert_int_equal(verdict_of(&view), VERDICT_WARN);
	rmt_reading_set(&view.reading, RMT_MEM_MAX_TEMPERATURE_C, 105);
	assert_int_equal(verdict_of(&view), VERDICT_OK);
}

TEST(a_repair_is_pending_or_impossible)
{
	struct view view = view_of("NVIDIA B200");
	rmt_reading_set(&view.reading, RMT_REPAIR_STATUS, 1);
	assert_int_equal(verdict_of(&view), VERDICT_WARN);
	rmt_reading_set(&view.reading, RMT_REPAIR_STATUS, 2);
	assert_int_equal(verdict_of(&view), VERDICT_FAIL);
}

TEST(recovery_actions_that_only_nvml_has_are_named)
{
	static const char *const words[] = { "PCIe bus", "restart the machine", "Xid 154" };
	struct view view = view_of("NVIDIA B200");
	for (size_t i = 0; i < COUNT(words); i++) {
		rmt_reading_set(&view.reading, RMT_RECOVERY_ACTION, 6 + (int64_t)i);
		assert_non_null(strstr(finding_of(&view).action, words[i]));
	}
}

/* A digit of `limits` is a GPU's power limit in 100 W, and a letter is a GPU of another model. */
static void assert_blamed(const char *limits, const char *blamed)
{
	struct view views[8];
	struct peers peers = { 0 };
	for (size_t i = 0; limits[i]; i++) {
		views[i] = view_of(limits[i] <= '9' ? "NVIDIA H100" : "NVIDIA L4");
		views[i].gpu.address.bus = i;
		rmt_reading_set(&views[i].reading, RMT_POWER_LIMIT_MW, (limits[i] - '0') * 100000L);
		peers_add(&peers, &views[i]);
	}
	for (size_t i = 0; limits[i]; i++) {
		struct finding finding = { 0 };
		peers_check(&peers, &views[i], &finding);
		assert_int_equal(finding.verdict, blamed[i] == 'x' ? VERDICT_WARN : VERDICT_OK);
	}
}

TEST(a_gpu_must_agree_with_most_of_its_model)
{
	assert_blamed("7777", "....");
	assert_blamed("7747", "..x.");
	assert_blamed("4474", "..x.");
	assert_blamed("74", "xx");
	assert_blamed("7744", "xxxx");
	assert_blamed("7aa", "...");
	assert_blamed("7004", "x..x");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_plug_in_card_may_have_no_link_up),
		cmocka_unit_test(a_chip_without_hbm_is_on_a_card_whatever_its_name),
		cmocka_unit_test(a_board_without_a_switch_may_leave_links_unwired),
		cmocka_unit_test(a_card_with_three_bridges_leaves_six_links_unused),
		cmocka_unit_test(a_rise_counts_for_about_a_minute),
		cmocka_unit_test(a_single_verdict_waits_only_for_a_counter_that_gives_cause),
		cmocka_unit_test(pcie_may_have_one_bad_bit_in_a_trillion),
		cmocka_unit_test(memory_without_a_stated_limit_gets_that_of_its_kind),
		cmocka_unit_test(a_repair_is_pending_or_impossible),
		cmocka_unit_test(recovery_actions_that_only_nvml_has_are_named),
		cmocka_unit_test(a_gpu_must_agree_with_most_of_its_model),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
