// SPDX-License-Identifier: MIT
#include "runtime/report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/clock.h"
#include "lib/base/memory_file.h"
#include "runtime/report/writer.h"

const char *const report_format_names[] = { "table", "json", "csv", "prometheus", "influx", NULL };

static bool (*const writers[])(const struct batch *) = {
	[FORMAT_TABLE] = write_table,	[FORMAT_JSON] = write_json,
	[FORMAT_CSV] = write_csv,	[FORMAT_PROMETHEUS] = write_prometheus,
	[FORMAT_INFLUX] = write_influx,
};

/* A field named twice would repeat a JSON key or a series. */
static bool take_columns(struct batch *batch)
{
	bool is_taken[REPORT_MAX_FIELDS] = { 0 };
	if (batch->rows->field_count > REPORT_MAX_FIELDS)
		return false;
	for (size_t i = 0; i < batch->report->column_count; i++) {
		uint16_t column = batch->report->columns[i];
		if (column >= batch->rows->field_count)
			return false;
		if (!is_taken[column])
			batch->columns[batch->column_count++] = column;
		is_taken[column] = true;
	}
	return true;
}

/* Returns 0 or an errno. */
static int send_batch(struct batch *batch)
{
	FILE *out = batch->report->out;
	char *text = NULL;
	size_t size = 0;
	batch->out = open_memory(&text, &size);
	if (!batch->out)
		return ENOMEM;
	bool complete = writers[batch->report->format](batch);
	int errnum = close_memory(batch->out, &text) && complete ? 0 : ENOMEM;
	errno = 0;
	if (!errnum && (fwrite(text, 1, size, out) != size || fflush(out) != 0 || ferror(out)))
		errnum = errno ? errno : EIO;
	free(text);
	return errnum;
}

enum rmt_status report_write(struct report *report, const struct rows *rows, struct rmt_error *err)
{
	struct batch batch = { .report = report, .rows = rows, .now = clock_wall() };
	if (!take_columns(&batch)) {
		error_set(err, RMT_ERR_FAILED, "cannot write the output: a column has no field");
		errno = EINVAL;
		return RMT_ERR_FAILED;
	}
	/* A stream's heading waits for its first rows, which set the widths of a table. */
	if ((report->stream || report->has_more) && !rows->count && !rows->out_of_memory)
		return RMT_OK;
	int errnum = rows->out_of_memory ? ENOMEM : send_batch(&batch);
	if (errnum) {
		/* Not fail_errno(): "no permission" and "not found" are for GPUs. */
		error_set(err, RMT_ERR_FAILED, "cannot write the output: %s", strerror(errnum));
		errno = errnum;
		return RMT_ERR_FAILED;
	}
	report->started = true;
	report->is_unfinished = report->has_more;
	return RMT_OK;
}

size_t terminal_width(FILE *out)
{
	struct winsize size;
	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
