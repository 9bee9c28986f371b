// SPDX-License-Identifier: MIT
#include "unit.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/gpu/selector.h"

/* The second GPU has no node here, and the last has not told its UUID. */
static const struct inventory inventory = {
	.count = 5,
	.gpus = {
		{ .index = 0, .address = { .bus = 0x0a }, .uuid = "GPU-12345678-aaaa" },
		{ .index = -1, .address = { .bus = 0x1b }, .uuid = "GPU-eeeeeeee-bbbb" },
		{ .index = 1, .address = { .bus = 0x65 }, .uuid = "GPU-12345fff-cccc" },
		{ .index = 2, .address = { .domain = 0x10000, .bus = 0x65 }, .uuid = "GPU-abcdef00-dddd" },
		{ .index = 3, .address = { .domain = 0x10001 }, .state = RMT_STATE_ASLEEP },
	},
};

static enum rmt_status choose(const char *text, uint32_t *chosen, struct rmt_error *err)
{
	struct selector selector;
	enum rmt_status status = selector_parse(text, &selector, err);
	return status ? status : selector_apply(&selector, &inventory, chosen, err);
}

TEST(each_spelling_finds_its_gpu)
{
	static const struct {
		const char *text;
		uint32_t positions;
	} cases[] = {
		{ "0", 0x1 },
		{ "1", 0x4 },
		{ "0x2", 0x8 },
		{ "0A:00.0", 0x1 },
		{ "65:00.0", 0x4 },
		{ "00000000:65:00.0", 0x4 },
		{ "10000:65:00.0", 0x8 },
		{ "GPU-12345678-aaaa", 0x1 },
		{ "gpu-12345F", 0x4 },
		{ "123456", 0x1 },
		{ "ab", 0x8 },
		{ "3, 0,ab", 0x19 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		uint32_t chosen = 0;
		if (choose(cases[i].text, &chosen, NULL) || chosen != cases[i].positions)
			fail_msg("'%s' chose %#x", cases[i].text, chosen);
	}
}

TEST(each_refusal_says_why)
{
	static const struct {
		const char *text;
		enum rmt_status status;
		const char *words;
	} cases[] = {
		{ "4", RMT_ERR_NOT_FOUND, "no GPU '4'" },
		{ "0,65:00.1", RMT_ERR_NOT_FOUND, "65:00.1" },
		{ "1b:00.0", RMT_ERR_NOT_FOUND, "no device node" },
		{ "GPU-eeee", RMT_ERR_NOT_FOUND, "no device node" },
		{ "GPU-12345678-aaaaa", RMT_ERR_NOT_FOUND, "asleep" },
		{ "GPU-12345", RMT_ERR_ARGUMENT, "2 GPUs" },
		{ "", RMT_ERR_ARGUMENT, "names no GPU" },
		{ "0,", RMT_ERR_ARGUMENT, "names no GPU" },
		{ "-1", RMT_ERR_ARGUMENT, "names no GPU" },
		{ "GPU-", RMT_ERR_ARGUMENT, "names no GPU" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		uint32_t chosen = 0;
		struct rmt_error err = { 0 };
		if (choose(cases[i].text, &chosen, &err) != cases[i].status ||
		    !strstr(err.message, cases[i].words))
			fail_msg("'%s' gave: %s", cases[i].text, err.message);
	}
}

TEST(no_text_chooses_a_gpu_that_is_not_here)
{
	static const char *const pieces[] = { "0", "1",	   "1b", ":", "00", ".",
					      ",", "GPU-", "ee", " ", "x",  "-" };
	uint64_t seed = 1;
	unsigned accepted = 0;
	for (int round = 0; round < 20000; round++) {
		char text[64];
		char *end = text;
		for (uint64_t left = 1 + random_next(&seed) % 8; left; left--)
			end = stpcpy(end, pieces[random_next(&seed) % COUNT(pieces)]);
		uint32_t chosen = 0;
		if (choose(text, &chosen, NULL))
			continue;
		accepted++;
		assert_true(chosen && !(chosen & ~0x1dU));
	}
	assert_true(accepted > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_finds_its_gpu),
		cmocka_unit_test(each_refusal_says_why),
		cmocka_unit_test(no_text_chooses_a_gpu_that_is_not_here),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
