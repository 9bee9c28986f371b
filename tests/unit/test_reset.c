// SPDX-License-Identifier: MIT
/* No simulated machine has the NVLinks of these generations. */
#include "unit.h"

#include "features/reset/peers.h"
#include "lib/base/util.h"

enum {
	P100 = 0x15f9,
	V100 = 0x1db1,
	T4 = 0x1eb8,
	QUADRO_RTX_5000 = 0x1ef5,
	A100 = 0x20b2,
	A100_PCIE = 0x20f1,
	RTX_3090 = 0x2204,
	H100 = 0x2330,
};

TEST(a_gpu_is_reset_alone_only_where_its_links_allow_that)
{
	static const struct {
		uint16_t device_id;
		enum rmt_gap gap;
		int links;
		bool is_alone, has_switch, is_refused;
	} cases[] = {
		{ P100, .links = 4, .is_refused = true },
		{ V100, .links = 6, .is_refused = true },
		{ V100, .links = 0 },
		{ V100, RMT_GAP_NOT_SUPPORTED },
		{ V100, RMT_GAP_TIMEOUT, .is_refused = true },
		{ V100, RMT_GAP_TIMEOUT, .is_alone = true },
		{ QUADRO_RTX_5000, .links = 1, .is_refused = true },
		{ T4, RMT_GAP_TIMEOUT },
		{ A100, .links = 12 },
		{ A100, .links = 12, .has_switch = true, .is_refused = true },
		{ A100, RMT_GAP_TIMEOUT, .has_switch = true, .is_refused = true },
		{ RTX_3090, .links = 4 },
		{ H100, .links = 18, .has_switch = true },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct view view = { .gpu = { .device_id = cases[i].device_id,
					      .is_alone = cases[i].is_alone } };
		labels_set(&view.labels, LABEL_VIRTUALIZATION, "none", RMT_FROM_CONTROL);
		view.reading.gap[RMT_NVLINK_CONNECTED_LINKS] = cases[i].gap;
		view.reading.value[RMT_NVLINK_CONNECTED_LINKS] = cases[i].links;
		if ((reset_check_peers(&view, cases[i].has_switch, NULL) != RMT_OK) !=
		    cases[i].is_refused)
			fail_msg("case %zu", i);
	}
}

static bool refuses(uint16_t device_id, const char *virtualization)
{
	struct view view = { .gpu.device_id = device_id };
	labels_set(&view.labels, LABEL_VIRTUALIZATION, virtualization, RMT_FROM_CONTROL);
	return reset_check_peers(&view, false, NULL) != RMT_OK;
}

TEST(an_a100_is_not_reset_where_its_switches_may_be_hidden)
{
	assert_true(refuses(A100, "pass_through"));
	assert_true(refuses(A100, ""));
	assert_false(refuses(A100, "none"));
	assert_false(refuses(A100_PCIE, "pass_through"));
	assert_false(refuses(A100_PCIE, ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gpu_is_reset_alone_only_where_its_links_allow_that),
		cmocka_unit_test(an_a100_is_not_reset_where_its_switches_may_be_hidden),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
