// SPDX-License-Identifier: MIT
#include "features/selftest/check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/objects/context.h"

#define LIST_CHECK(name) &name##_check,
const struct check *const checks[] = { ALL_CHECKS(LIST_CHECK) NULL };

enum rmt_status conclude(const struct probe *probe, enum check_result result, const char *format,
			 ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_vformat(probe->finding->why, sizeof(probe->finding->why), format, arguments);
	va_end(arguments);
	probe->finding->result = result;
	return RMT_OK;
}

void note(const struct probe *probe, const char *format, ...)
{
	char fact[1024];
	char *evidence = probe->finding->evidence;
	va_list arguments;
	va_start(arguments, format);
	text_vformat(fact, sizeof(fact), format, arguments);
	va_end(arguments);
	text_append(evidence, sizeof(probe->finding->evidence), "%s%s", *evidence ? " " : "", fact);
}

void note_reading(const struct probe *probe, const char *prefix, const struct rmt_reading *reading,
		  field_set fields)
{
	FOR_EACH_FIELD(field, fields) {
		if (reading->gap[field])
			note(probe, "%s.%s=%s", prefix, rmt_field_name(field),
			     rmt_gap_name(reading->gap[field]));
		else
			note(probe, "%s.%s=%" PRId64, prefix, rmt_field_name(field),
			     reading->value[field]);
	}
}

static int by_value(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left;
	int64_t b = *(const int64_t *)right;
	return (a > b) - (a < b);
}

int64_t median_of(int64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return count ? values[count / 2] : 0;
}

enum rmt_status with_source(const struct probe *probe, source_check *body)
{
	const struct rm_request request = { ALL_FIELDS, .watch = probe->watch };
	struct rm_source source;
	if (rm_source_open(&source, probe->gpu, request, probe->err))
		return probe->err->status;
	page_await_trial(&source);
	enum rmt_status status = body(probe, &source);
	/* If this stops the GPU, it takes as long as a start. */
	probe->watch->notify(probe->watch->context, true);
	rm_source_close(&source);
	return status;
}

bool check_needs_rm(const struct check *check)
{
	return check->needs_rm || check->opens_gpu || check->with_source || check->with_context;
}

enum rmt_status check_run(const struct check *check, const struct probe *probe)
{
	if (check->run)
		return check->run(probe);
	if (check->with_source)
		return with_source(probe, check->with_source);
	struct rmt_context *context = NULL;
	if (context_open(probe->gpu, probe->watch, &context, probe->err))
		return probe->err->status;
	context->allows_untested_driver = probe->allows_untested_driver;
	enum rmt_status status = check->with_context(probe, context);
	probe->watch->notify(probe->watch->context, true);
	rmt_context_close(context);
	return status;
}
