// SPDX-License-Identifier: MIT
/* How a field becomes a metric, for those who write the exposition format without rows. */
#pragma once

#include "runtime/report/report.h"

enum {
	METRIC_NAME_SIZE = 192,
	METRIC_VALUE_SIZE = 48,
};

/* Writes the name of the metric for a field of that subject, ending in its base unit. */
void metric_name(char name[METRIC_NAME_SIZE], const char *subject, const struct field *field);
/* Spells a number of the field's unit in the base unit. The result points into `buffer`. */
const char *metric_value(char buffer[METRIC_VALUE_SIZE], const struct field *field,
			 uint64_t number);
/* Writes name="text", with at most `length` bytes of the text. */
void metric_put_label(FILE *out, const char *name, const char *text, size_t length);
