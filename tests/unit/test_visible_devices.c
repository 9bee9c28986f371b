// SPDX-License-Identifier: MIT
#include "unit.h"

#include "lib/base/util.h"
#include "lib/gpu/visible_devices.h"

static const struct inventory inventory = {
	.count = 8,
	.gpus = { { .uuid = "GPU-8932f937-d72c" },
		  { .uuid = "GPU-8932aaaa-0000" },
		  [5] = { .uuid = "GPU-55555555-5555" } },
};

struct example {
	const char *list;
	uint32_t present, opened, visible;
};

static void check(const struct example *examples, size_t count)
{
	for (const struct example *each = examples; each < examples + count; each++) {
		const struct cuda_view view = { each->list, .present = each->present,
						.opened = each->opened };
		uint32_t visible = visible_devices(&inventory, &view);
		if (visible != each->visible)
			fail_msg("example %td gives 0x%x", each - examples, visible);
	}
}

/* The rules are those of CUDA's programming guide, and of PyTorch's tests for odd indices. */
TEST(a_list_counts_up_to_its_first_bad_entry)
{
	static const struct example examples[] = {
		{ NULL, 0xff, 0xff, 0xff },
		{ "", 0xff, 0xff, 0 },
		{ "2,1", 0xff, 0xff, 0x06 },
		{ "0,2,-1,1", 0xff, 0xff, 0x05 },
		{ "0,8,1", 0xff, 0xff, 0x01 },
		{ "0,,1", 0xff, 0xff, 0x01 },
		{ "0,4294967297", 0xff, 0xff, 0x01 },
		{ "4,3,two,1", 0xff, 0xff, 0x18 },
		{ "2, +3,5gpu,", 0xff, 0xff, 0x2c },
		{ "0,0,1", 0xff, 0xff, 0x01 },
		{ "all", 0xff, 0xff, 0 },
		{ "GPU-8932f937-d72c,GPU-5", 0xff, 0xff, 0x21 },
		{ "GPU-5,GPU-8932,GPU-8932a", 0xff, 0xff, 0x20 },
		{ "GPU-8932f937-d72c0", 0xff, 0xff, 0 },
		{ "GPU-", 0x01, 0x01, 0 },
		{ "MIG-GPU-8932f937-d72c/1/0", 0xff, 0xff, 0 },
		{ "MIG-55555555-5555", 0xff, 0xff, 0 },
	};
	check(examples, COUNT(examples));
}

TEST(indices_count_among_the_gpus_that_the_process_can_open)
{
	static const struct example examples[] = {
		{ "1,2", 0xf0, 0xf0, 0x60 }, /* a container */
		{ "1,2", 0xf0, 0, 0x60 },
		{ NULL, 0xff, 0x30, 0x30 }, /* a device cgroup */
		{ "0,1", 0xff, 0x30, 0x30 },
		{ "1,2", 0xff, 0xf0, 0x60 },
		{ "1,2", 0xff, 0x60, 0x60 },
		{ "0,2", 0xff, 0x25, 0x01 }, /* either a cgroup, or one more open node */
	};
	check(examples, COUNT(examples));
}

TEST(a_faster_gpu_comes_first)
{
	const struct cuda_view view = { "0,1", { 1, 1, 0 }, 0x7, 0x7 };
	assert_int_equal(visible_devices(&inventory, &view), 0x5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_counts_up_to_its_first_bad_entry),
		cmocka_unit_test(indices_count_among_the_gpus_that_the_process_can_open),
		cmocka_unit_test(a_faster_gpu_comes_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
