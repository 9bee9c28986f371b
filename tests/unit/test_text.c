// SPDX-License-Identifier: MIT
#include "unit.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/text_decoder.h"
#include "lib/base/util.h"

TEST(results_are_cut_and_terminated)
{
	char text[6];
	text_copy(text, sizeof(text), "abcdefgh");
	assert_string_equal(text, "abcde");
	text_format(text, sizeof(text), "%d", 123);
	text_append(text, sizeof(text), "%s", "4567");
	text_append(text, sizeof(text), "8");
	assert_string_equal(text, "12345");
}

TEST(a_format_never_splits_a_character)
{
	static const char wide[] = "\u00e9\u91cd\U0001f600";
	char text[32];
	static const int cuts[] = { 0, 0, 2, 2, 2, 5, 5, 5, 5, 9, 9 };
	for (size_t most = 0; most < sizeof(cuts) / sizeof(*cuts); most++)
		assert_int_equal(text_cut_length(wide, most), cuts[most]);
	for (size_t size = 1; size < sizeof(text); size++) {
		text_format(text, size, "%s%s.", wide, wide);
		for (const char *c = text; *c; c += text_utf8_length(c))
			assert_int_not_equal(text_utf8_length(c), 0);
	}
}

TEST(invalid_bytes_still_show_in_an_error)
{
	struct rmt_error err;
	error_set(&err, RMT_ERR_FAILED, "'%.9s' '%.3s' '%.2s' '%.*s'", "caf\xe9", "\xe9th\xe9",
		  "a\xff\xff", text_cut_length("\u91cd\u91cd", 4), "\u91cd\u91cd");
	assert_string_equal(err.message, "'caf\\xe9' '\\xe9th' 'a\\xff' '\u91cd'");
}

TEST(ends_are_found_and_trimmed)
{
	char padded[] = " \t a b \r\n";
	char blank[] = "  ";
	assert_string_equal(text_trim(padded), "a b");
	assert_string_equal(text_trim(blank), "");
	assert_true(text_starts_with("abc", "ab") && text_ends_with("abc", "bc"));
	assert_false(text_starts_with("a", "ab") || text_ends_with("c", "bc"));
}

TEST(utf8_lengths_agree_with_the_c_library)
{
	uint64_t seed = 1;
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int i = 0; i < 200000; i++) {
		uint64_t bits = random_next(&seed);
		char text[5] = { (char)(bits | 0x80) };
		for (int j = 1; j < 4; j++)
			text[j] = (char)(0x70 + (bits >> 12 * j) % 0x60);
		wchar_t wide = 0;
		size_t length = mbrtowc(&wide, text, 4, &(mbstate_t){ 0 });
		/* glibc also takes code points beyond Unicode. */
		assert_int_equal(text_utf8_length(text),
				 length > 4 || wide > 0x10ffff ? 0 : length);
	}
}

TEST(control_characters_are_spelled_out)
{
	char text[64];
	text_printable(text, sizeof(text), "a\033[2J\n\xff\xc2\x9b\xc3\xa9");
	assert_string_equal(text, "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
	text_printable(text, sizeof(text), "\xe2\x80\xa8");
	assert_string_equal(text, "\\xe2\\x80\\xa8");
}

TEST(printable_text_is_plain_however_it_is_cut)
{
	uint64_t seed = 2;
	for (int i = 0; i < 20000; i++) {
		char raw[9] = "";
		char text[40];
		uint64_t bits = random_next(&seed);
		size_t size = 1 + random_next(&seed) % sizeof(text);
		memcpy(raw, &bits, sizeof(bits));
		text_printable(text, size, raw);
		assert_true(strlen(text) < size);
		for (const char *c = text; *c; c += text_plain_length(c))
			assert_int_not_equal(text_plain_length(c), 0);
	}
}

static const char *nearest_to(const char *typed)
{
	static const char *const names[] = { "lost", "list", "power_mw", "temperature_c", "info" };
	struct text_nearest nearest = { .typed = typed };
	for (size_t i = 0; i < COUNT(names); i++)
		text_nearest_offer(&nearest, names[i]);
	return nearest.best;
}

TEST(typos_find_the_name_that_was_meant)
{
	char endless[500] = "";
	memset(endless, 'x', sizeof(endless) - 1);
	assert_string_equal(nearest_to("lits"), "list");
	assert_string_equal(nearest_to("INFO"), "info");
	assert_string_equal(nearest_to("temp"), "temperature_c");
	assert_string_equal(nearest_to("powr_mw"), "power_mw");
	assert_null(nearest_to("banana"));
	assert_null(nearest_to(endless));
}

TEST(an_error_is_one_line_and_may_quote_itself)
{
	struct rmt_error err;
	assert_int_equal(fail_errno(&err, EACCES, "open %s", "a\nb"), RMT_ERR_NO_PERMISSION);
	assert_int_equal(fail(&err, err.status, "GPU 0: %s", err.message), RMT_ERR_NO_PERMISSION);
	assert_string_equal(err.message, "GPU 0: open a\\x0ab: Permission denied");
	assert_int_equal(exit_status_of(err.status), 4);
}

TEST(noise_in_a_pipes_first_piece_does_not_refuse_the_text_after_it)
{
	char noise[TEXT_DECODED_SIZE(8)] = "\1\2\3\4\5";
	char line[TEXT_DECODED_SIZE(32)] = "a line with a few words in it\n";
	size_t length = strlen(noise);
	struct text_decoder decoder = text_decoder_new("pipe");
	assert_int_equal(text_decode(&decoder, noise, &length, false, NULL), RMT_OK);
	length = strlen(line);
	assert_int_equal(text_decode(&decoder, line, &length, true, NULL), RMT_OK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(results_are_cut_and_terminated),
		cmocka_unit_test(a_format_never_splits_a_character),
		cmocka_unit_test(invalid_bytes_still_show_in_an_error),
		cmocka_unit_test(ends_are_found_and_trimmed),
		cmocka_unit_test(utf8_lengths_agree_with_the_c_library),
		cmocka_unit_test(control_characters_are_spelled_out),
		cmocka_unit_test(printable_text_is_plain_however_it_is_cut),
		cmocka_unit_test(typos_find_the_name_that_was_meant),
		cmocka_unit_test(an_error_is_one_line_and_may_quote_itself),
		cmocka_unit_test(noise_in_a_pipes_first_piece_does_not_refuse_the_text_after_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
