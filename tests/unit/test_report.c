// SPDX-License-Identifier: MIT
/* Rows and failures. tests/cli/test_report.py gives each format to its real consumers. */
#include "unit.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "runtime/report/report.h"

static const struct field *const fields[] = {
	&(const struct field){ .name = "index", .heading = "GPU", .type = FIELD_UNSIGNED },
	&(const struct field){ .name = "name", .type = FIELD_TEXT },
};
static const uint16_t columns[] = { 0, 1 };

static struct rows empty_rows(void)
{
	return (struct rows){ .fields = fields, .field_count = COUNT(fields) };
}

static struct report report_to(FILE *out, enum report_format format)
{
	return (struct report){
		.out = out,
		.format = format,
		.subject = "gpu",
		.columns = columns,
		.column_count = COUNT(columns),
	};
}

TEST(a_value_is_missing_until_it_is_set)
{
	struct rows rows = empty_rows();
	struct row *row = rows_add(&rows);
	assert_int_equal(row_value(&rows, row, "index")->gap, RMT_GAP_NOT_SUPPORTED);
	assert_int_equal(row_set(&rows, row, "index", 0)->gap, RMT_GAP_NONE);
	assert_int_equal(row_set_text(&rows, row, "name", "")->gap, RMT_GAP_NONE);
	rows_clear(&rows);
}

TEST(a_gap_drops_the_value_and_its_origin)
{
	struct rows rows = empty_rows();
	struct row *row = rows_add(&rows);
	row_set_text(&rows, row, "name", "first")->origin = RMT_FROM_NVML;
	row_set_text(&rows, row, "name", row->values[1].text);
	assert_string_equal(row->values[1].text, "first");
	const struct value *value = row_set_gap(&rows, row, "name", RMT_GAP_LOST);
	assert_null(value->text);
	assert_int_equal(value->origin, RMT_FROM_NOWHERE);
	assert_int_equal(value->gap, RMT_GAP_LOST);
	assert_int_not_equal(row_set_gap(&rows, row, "index", RMT_GAP_NONE)->gap, RMT_GAP_NONE);
	rows_clear(&rows);
}

TEST(setters_pass_over_unknown_names_and_absent_rows)
{
	struct rows rows = empty_rows();
	assert_null(row_set(&rows, rows_add(&rows), "other", 1));
	assert_null(row_set(&rows, NULL, "index", 1));
	assert_null(row_set_text(&rows, NULL, "name", "x"));
	assert_null(row_set_gap(&rows, NULL, "name", RMT_GAP_LOST));
	rows_clear(&rows);
}

TEST(a_cleared_set_fills_again)
{
	struct rows rows = empty_rows();
	for (int round = 0; round < 2; round++) {
		for (uint64_t i = 0; i < 100; i++)
			row_set(&rows, rows_add(&rows), "index", i);
		assert_int_equal(rows.count, 100);
		assert_int_equal(rows.items[99]->values[0].number, 99);
		rows_clear(&rows);
	}
}

TEST(a_field_may_choose_its_heading)
{
	char text[64] = "";
	struct rows rows = empty_rows();
	struct report report = report_to(fmemopen(text, sizeof(text), "w"), FORMAT_TABLE);
	assert_int_equal(report_write(&report, &rows, NULL), RMT_OK);
	assert_string_equal(text, "GPU  NAME\n");
	fclose(report.out);
}

TEST(a_failed_write_fails_in_every_format)
{
	struct rows rows = empty_rows();
	row_set(&rows, rows_add(&rows), "index", 0);
	for (size_t i = 0; report_format_names[i]; i++) {
		struct rmt_error err;
		struct report report = report_to(fopen("/dev/full", "w"), (enum report_format)i);
		assert_int_equal(report_write(&report, &rows, &err), RMT_ERR_FAILED);
		assert_int_equal(errno, ENOSPC);
		assert_string_equal(err.message,
				    "cannot write the output: No space left on device");
		fclose(report.out);
	}
	rows_clear(&rows);
}

TEST(incomplete_rows_are_not_written)
{
	char text[64] = "";
	struct rows rows = empty_rows();
	struct report report = report_to(fmemopen(text, sizeof(text), "w"), FORMAT_JSON);
	rows.out_of_memory = true;
	assert_int_equal(report_write(&report, &rows, NULL), RMT_ERR_FAILED);
	assert_int_equal(errno, ENOMEM);
	rows = (struct rows){ .fields = fields, .field_count = 1 };
	assert_int_equal(report_write(&report, &rows, NULL), RMT_ERR_FAILED);
	fclose(report.out);
	assert_string_equal(text, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_is_missing_until_it_is_set),
		cmocka_unit_test(a_gap_drops_the_value_and_its_origin),
		cmocka_unit_test(setters_pass_over_unknown_names_and_absent_rows),
		cmocka_unit_test(a_cleared_set_fills_again),
		cmocka_unit_test(a_field_may_choose_its_heading),
		cmocka_unit_test(a_failed_write_fails_in_every_format),
		cmocka_unit_test(incomplete_rows_are_not_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
