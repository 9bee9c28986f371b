// SPDX-License-Identifier: MIT
/* Lookups and views, over made-up drivers whose layouts differ. */
#include "unit.h"

#include <string.h>

#include "lib/base/abi.h"

extern const struct abi_tables toy_tables;

#define OLD abi_for_version(&toy_tables, "100.1")
#define NEW abi_for_version(&toy_tables, "200.1")
#define GUESSED abi_for_version(&toy_tables, "200.30.02")

static struct abi_view params(const struct abi *abi, void *bytes)
{
	return abi_view(abi, abi_struct(abi, "PARAMS"), bytes);
}

TEST(versions_are_ordered_by_their_numbers)
{
	assert_true(abi_compare_versions("580.95.05", "580.105.08") < 0);
	assert_true(abi_compare_versions("580.82.10", "580.82.09") > 0);
	assert_true(abi_compare_versions("575.64", "575.64.03") < 0);
	assert_int_equal(abi_compare_versions("575.64.03", "575.64.3"), 0);
	assert_int_equal(abi_compare_versions("580.0-beta.7", "580"), 0);
}

TEST(a_table_covers_a_range_of_versions)
{
	static const char *const covered[][2] = {
		{ "100", "100.1" },	    { "199.9", "100.1" },
		{ "200.0.9", "200.1" },	    { "200.3", "200.1" },
		{ "200.20.04", "200.1" },   { "200.20.05", "200.30.02" },
		{ "200.100", "200.30.02" }, { "99999999999999999999999", "200.30.02" },
	};
	for (size_t i = 0; i < sizeof(covered) / sizeof(covered[0]); i++)
		assert_string_equal(abi_for_version(&toy_tables, covered[i][0])->tag,
				    covered[i][1]);
	assert_null(abi_for_version(&toy_tables, "99.999"));
	assert_null(abi_for_version(&toy_tables, ""));
	assert_null(abi_for_version(&toy_tables, "-200"));
}

TEST(a_table_of_differences_keeps_the_rest_of_its_base)
{
	uint64_t value = 0;
	assert_int_equal(abi_const(GUESSED, "COLOUR"), 10);
	assert_int_equal(abi_const(GUESSED, "COLOUR_GREEN"), 1);
	/* The oldest table has this value too, and the one between has another. */
	assert_int_equal(abi_const(GUESSED, "COLOUR_BLUE"), 1);
	assert_false(abi_find_const(GUESSED, "COLOUR_RED", &value));
	assert_int_equal(GUESSED->branch, 200);
}

TEST(what_was_not_read_in_headers_is_marked)
{
	assert_true(GUESSED->is_partial);
	assert_false(NEW->is_partial);
	assert_true(abi_struct(GUESSED, "PARAMS")->is_inferred);
	assert_false(abi_struct(GUESSED, "PAIR")->is_inferred);
	assert_false(abi_struct(NEW, "PARAMS")->is_inferred);
}

TEST(calls_tell_their_locks_and_conditions)
{
	const struct abi_control *old = abi_control(OLD, "CONTROL");
	const struct abi_control *new = abi_control(NEW, "CONTROL");
	assert_int_equal(old->gpu_locks, ABI_GPU_LOCKS_ALL);
	assert_int_equal(old->api_lock, ABI_API_LOCK_WRITE);
	assert_true(!old->rights && !old->admin_if_no_rights && old->test_only);
	assert_int_equal(new->gpu_locks, ABI_GPU_LOCKS_DEVICE);
	assert_int_equal(new->api_lock, ABI_API_LOCK_READ);
	assert_true(new->rights &&new->admin_if_no_rights && !new->test_only);
	assert_int_equal(abi_class(OLD, "CLASS")->alloc_locks, ABI_GPU_LOCKS_ALL);
	assert_int_equal(abi_class(OLD, "CLASS")->free_locks, ABI_GPU_LOCKS_NONE);
}

TEST(constants_follow_the_driver)
{
	uint64_t value = 77;
	assert_int_equal(abi_const(OLD, "COLOUR_BLUE"), 1);
	assert_int_equal(abi_const(NEW, "COLOUR_BLUE"), 2);
	assert_int_equal(abi_const(NEW, "COLOUR"), 9);
	assert_int_equal(abi_const(NEW, "MINUS_ONE"), UINT64_MAX);
	assert_false(abi_find_const(OLD, "COLOUR_GREEN", &value));
	assert_false(abi_find_const(NEW, "COLOUR_", &value));
	assert_false(abi_find_const(NEW, "ZZZ", &value));
	assert_int_equal(value, 77);
}

TEST(families_name_their_values)
{
	assert_string_equal(abi_const_name(OLD, "COLOUR_*", 1), "COLOUR_BLUE");
	assert_string_equal(abi_const_name(NEW, "COLOUR_*", 1), "COLOUR_GREEN");
	assert_null(abi_const_name(NEW, "COLOUR_*", 9));
	size_t count = 0;
	for (const void *at = NULL; (at = abi_next(NEW, &toy_tables.constants, "COLOUR_*", at));)
		count++;
	assert_int_equal(count, 3);
}

TEST(numbers_and_names_find_the_same_entry)
{
	assert_ptr_equal(abi_control_by_id(NEW, 7), abi_control(NEW, "CONTROL"));
	assert_ptr_equal(abi_class_by_id(OLD, 128), abi_class(OLD, "CLASS"));
	assert_ptr_equal(abi_escape_by_nr(OLD, 42), abi_escape(OLD, "ESCAPE"));
	assert_int_equal(abi_escape_by_nr(OLD, 42)->node, ABI_NODE_CTL);
	assert_int_equal(abi_control_by_id(OLD, 7)->priv, ABI_PRIV_USER);
	assert_int_equal(abi_control_by_id(NEW, 7)->priv, ABI_PRIV_ADMIN);
	assert_int_equal(abi_struct_at(NEW, abi_control(NEW, "CONTROL")->params)->size, 44);
	assert_null(abi_control_by_id(NEW, 8));
}

TEST(bit_fields_keep_to_their_bits)
{
	assert_int_equal(abi_bits_get(OLD, "MIDDLE", 0xfabc), 0xab);
	assert_int_equal(abi_bits_put(OLD, "MIDDLE", 0x1ab), 0xab0);
	assert_int_equal(abi_bits_get(OLD, "WHOLE", UINT64_MAX), UINT64_MAX);
	assert_int_equal(abi_bitfield(OLD, "CAP")->low, 20);
}

TEST(members_land_where_each_driver_has_them)
{
	uint8_t bytes[44] = { 0 };
	abi_set(params(OLD, bytes), "count", 0x1122334455);
	assert_memory_equal(bytes, "\x55\x44\x33\x22\0", 5);
	abi_set(abi_at(params(NEW, bytes), "pairs", 1), "wide", 0x99);
	assert_int_equal(bytes[28], 0x99);
	abi_set_at(params(NEW, bytes), "grid", 5, 0x0102);
	assert_memory_equal(bytes + 42, "\x02\x01", 2);
	assert_int_equal(abi_count(params(NEW, NULL), "grid"), 6);
	assert_int_equal(abi_member(params(NEW, NULL), "grid", NULL)->columns, 3);
}

TEST(only_signed_members_are_extended)
{
	uint8_t bytes[36];
	memset(bytes, 0xfe, sizeof(bytes));
	assert_int_equal(abi_get(params(OLD, bytes), "pairs.small"), (uint64_t)-2);
	assert_int_equal(abi_get(params(OLD, bytes), "pairs.wide"), 0xfefefefe);
}

TEST(absent_things_have_no_members)
{
	uint8_t bytes[36] = { 0 };
	assert_true(abi_has(params(NEW, NULL), "added"));
	assert_false(abi_has(params(OLD, NULL), "added"));
	assert_false(abi_has(params(OLD, NULL), "coun"));
	assert_false(abi_has(params(OLD, NULL), "count.small"));
	assert_false(abi_has(abi_at(params(OLD, bytes), "pairs", 2), "small"));
}

TEST(text_stays_within_its_member)
{
	uint8_t bytes[36];
	char text[16];
	memset(bytes, 'x', sizeof(bytes));
	abi_get_text(params(OLD, bytes), "name", text, sizeof(text));
	assert_string_equal(text, "xxxx");
	abi_get_text(params(OLD, bytes), "name", text, 3);
	assert_string_equal(text, "xx");
	abi_set_text(params(OLD, bytes), "name", "abcdef");
	assert_memory_equal(bytes + 3, "xabc\0x", 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(versions_are_ordered_by_their_numbers),
		cmocka_unit_test(a_table_covers_a_range_of_versions),
		cmocka_unit_test(a_table_of_differences_keeps_the_rest_of_its_base),
		cmocka_unit_test(what_was_not_read_in_headers_is_marked),
		cmocka_unit_test(calls_tell_their_locks_and_conditions),
		cmocka_unit_test(constants_follow_the_driver),
		cmocka_unit_test(families_name_their_values),
		cmocka_unit_test(numbers_and_names_find_the_same_entry),
		cmocka_unit_test(bit_fields_keep_to_their_bits),
		cmocka_unit_test(members_land_where_each_driver_has_them),
		cmocka_unit_test(only_signed_members_are_extended),
		cmocka_unit_test(absent_things_have_no_members),
		cmocka_unit_test(text_stays_within_its_member),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
