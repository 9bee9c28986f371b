// SPDX-License-Identifier: MIT
#include "unit.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

enum {
	ROUNDS = 20000
};

static uint64_t size_of(const char *text)
{
	uint64_t bytes = 0;
	if (parse_size(text, &bytes, NULL) != RMT_OK)
		fail_msg("'%s' was refused", text);
	return bytes;
}

static int64_t duration_of(const char *text)
{
	int64_t nanoseconds = 0;
	if (parse_duration(text, &nanoseconds, NULL) != RMT_OK)
		fail_msg("'%s' was refused", text);
	return nanoseconds;
}

TEST(sizes_are_binary)
{
	assert_int_equal(size_of("512M"), 512 * MIB);
	assert_int_equal(size_of("1g"), GIB);
	assert_int_equal(size_of("1GB"), GIB);
	assert_int_equal(size_of("1.5GiB"), 1536 * MIB);
	assert_int_equal(size_of("0x1b"), 27);
	assert_int_equal(size_of("010"), 10);
	assert_int_equal(size_of("18446744073709551615"), UINT64_MAX);
}

TEST(a_bare_time_is_milliseconds)
{
	assert_int_equal(duration_of("250"), 250 * MILLISECOND);
	assert_int_equal(duration_of("100ms"), 100 * MILLISECOND);
	assert_int_equal(duration_of("0.5s"), 500 * MILLISECOND);
	assert_int_equal(duration_of("5m"), 300 * SECOND);
	assert_int_equal(duration_of("365d"), 365 * (86400 * SECOND));
}

TEST(malformed_values_are_refused_and_change_nothing)
{
	static const char *const texts[] = {
		"",
		" ",
		"-1",
		"+1",
		" 1",
		"1 ",
		"1.",
		".5",
		"1.5.2",
		"1e3",
		"4x",
		"0x",
		"0x1.8",
		"1,5",
		"1  s",
		"1\n",
		"M",
		"18446744073709551616",
		"0x10000000000000000",
		"340282366920938463463374607431768211457",
	};
	for (size_t i = 0; i < COUNT(texts); i++) {
		struct rmt_error err;
		uint64_t number = 7;
		int64_t time = 7;
		assert_int_equal(parse_integer(texts[i], &number, &err), RMT_ERR_ARGUMENT);
		assert_int_equal(parse_size(texts[i], &number, &err), RMT_ERR_ARGUMENT);
		assert_int_equal(parse_duration(texts[i], &time, &err), RMT_ERR_ARGUMENT);
		assert_true(number == 7 && time == 7);
		assert_null(strchr(err.message, '\n'));
	}
}

TEST(limits_are_named)
{
	struct rmt_error err;
	uint64_t number = 0;
	int64_t time = 0;
	assert_int_equal(parse_size("16777216T", &number, &err), RMT_ERR_ARGUMENT);
	assert_string_equal(err.message, "'16777216T' is too large");
	assert_int_equal(parse_duration("366d", &time, &err), RMT_ERR_ARGUMENT);
	assert_string_equal(err.message, "'366d' is too large");
	assert_int_equal(parse_size("1.5", &number, &err), RMT_ERR_ARGUMENT);
	assert_int_equal(parse_integer("1.0", &number, &err), RMT_ERR_ARGUMENT);
}

TEST(integers_come_back_from_both_bases)
{
	uint64_t seed = 1;
	for (int i = 0; i < ROUNDS; i++) {
		char text[32];
		uint64_t number = random_magnitude(&seed);
		uint64_t parsed = 0;
		text_format(text, sizeof(text), i % 2 ? "%" PRIu64 : "0x%" PRIX64, number);
		assert_int_equal(parse_integer(text, &parsed, NULL), RMT_OK);
		assert_int_equal(parsed, number);
	}
}

TEST(a_size_is_exact_or_too_large)
{
	uint64_t seed = 2;
	for (int i = 0; i < ROUNDS; i++) {
		char text[32];
		uint64_t number = random_magnitude(&seed);
		uint64_t product = 0;
		uint64_t parsed = 0;
		bool overflows = __builtin_mul_overflow(number, BIT(10 * (i % 5)), &product);
		text_format(text, sizeof(text), "%" PRIu64 "%c", number, "BkMgT"[i % 5]);
		assert_int_equal(parse_size(text, &parsed, NULL) != RMT_OK, overflows);
		assert_int_equal(parsed, overflows ? 0 : product);
	}
}

TEST(a_shown_size_is_within_its_rounding)
{
	char text[32];
	uint64_t seed = 3;
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t bytes = random_magnitude(&seed) % BIT(49);
		text_copy(text, sizeof(text), size_text(bytes).text);
		assert_in_range(size_of(text), bytes - bytes / 19, bytes + bytes / 19);
	}
	text_copy(text, sizeof(text), size_text(MIB - 1).text);
	assert_string_equal(text, "1.0 MiB");
	text_copy(text, sizeof(text), size_text(UINT64_MAX).text);
	assert_string_equal(text, "16.0 EiB");
}

TEST(a_shown_time_comes_back)
{
	static const int64_t units[] = { MICROSECOND, MILLISECOND, SECOND };
	uint64_t seed = 4;
	for (int i = 0; i < ROUNDS; i++) {
		char text[32];
		int64_t time = (int64_t)(random_magnitude(&seed) % 1000000) * units[i % 3];
		text_copy(text, sizeof(text), duration_text(time).text);
		assert_int_equal(duration_of(text), time);
	}
}

TEST(an_address_has_several_spellings)
{
	static const char *const texts[] = { "0000:6a:00.0", "00000000:6A:00.0", "6a:00.0",
					     "0000:6a:00" };
	for (size_t i = 0; i < COUNT(texts); i++) {
		struct pci_address address;
		char text[PCI_ADDRESS_SIZE];
		assert_true(parse_pci_address(texts[i], &address));
		format_pci_address(text, address);
		assert_string_equal(text, texts[0]);
	}
}

TEST(malformed_addresses_are_refused)
{
	static const char *const texts[] = {
		"",	   "0",	       "65:00",	   "65.0",	  "65:00.",   "65:00.8",
		"65:20.0", "100:00.0", ":65:00.0", "0:0:65:00.0", "65:00.0 ", "100000000:65:00.0",
		"6g:00.0",
	};
	for (size_t i = 0; i < COUNT(texts); i++)
		if (parse_pci_address(texts[i], &(struct pci_address){ 0 }))
			fail_msg("'%s' was accepted", texts[i]);
}

TEST(addresses_come_back_and_sort_as_their_text)
{
	uint64_t seed = 5;
	struct pci_address previous = { 0 };
	char previous_text[PCI_ADDRESS_SIZE] = "0000:00:00.0";
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t bits = random_next(&seed);
		struct pci_address address = { bits % 2, (bits >> 8) % 256, (bits >> 16) % 32,
					       (bits >> 24) % 8 };
		struct pci_address parsed;
		char text[PCI_ADDRESS_SIZE];
		format_pci_address(text, address);
		assert_true(parse_pci_address(text, &parsed));
		assert_int_equal(compare_pci_addresses(parsed, address), 0);
		assert_int_equal(compare_pci_addresses(previous, address) < 0,
				 strcmp(previous_text, text) < 0);
		previous = address;
		text_copy(previous_text, sizeof(previous_text), text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_binary),
		cmocka_unit_test(a_bare_time_is_milliseconds),
		cmocka_unit_test(malformed_values_are_refused_and_change_nothing),
		cmocka_unit_test(limits_are_named),
		cmocka_unit_test(integers_come_back_from_both_bases),
		cmocka_unit_test(a_size_is_exact_or_too_large),
		cmocka_unit_test(a_shown_size_is_within_its_rounding),
		cmocka_unit_test(a_shown_time_comes_back),
		cmocka_unit_test(an_address_has_several_spellings),
		cmocka_unit_test(malformed_addresses_are_refused),
		cmocka_unit_test(addresses_come_back_and_sort_as_their_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
