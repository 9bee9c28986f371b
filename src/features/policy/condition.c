// SPDX-License-Identifier: MIT
#include "features/policy/condition.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

static bool look_up(unsigned subject, const struct facts *facts, int64_t *value)
{
	if (subject == SUBJECT_HEALTH) {
		*value = facts->verdict;
		return true;
	}
	if (subject == SUBJECT_IDLE) {
		*value = facts->idle == TRUTH_YES;
		return facts->idle != TRUTH_UNKNOWN;
	}
	*value = facts->reading->value[subject];
	return !facts->reading->gap[subject];
}

static bool compare(int64_t left, enum comparison comparison, int64_t right)
{
	switch (comparison) {
	case COMPARE_LESS:
		return left < right;
	case COMPARE_AT_MOST:
		return left <= right;
	case COMPARE_GREATER:
		return left > right;
	case COMPARE_AT_LEAST:
		return left >= right;
	case COMPARE_EQUAL:
		return left == right;
	default:
		return left != right;
	}
}

static enum truth term_test(const struct term *term, const struct facts *facts)
{
	int64_t value = 0;
	if (!look_up(term->subject, facts, &value))
		return TRUTH_UNKNOWN;
	return compare(value, term->comparison, term->value) ? TRUTH_YES : TRUTH_NO;
}

enum truth condition_test(const struct condition *condition, const struct facts *facts,
			  enum truth if_left_out)
{
	enum truth any = TRUTH_NO;
	enum truth all = TRUTH_YES;
	for (size_t i = 0; i < condition->count; i++) {
		enum truth truth = term_test(&condition->terms[i], facts);
		if (condition->terms[i].follows_or) {
			any = MAX(any, all);
			all = TRUTH_YES;
		}
		all = MIN(all, truth);
	}
	return condition->count ? MAX(any, all) : if_left_out;
}

static void describe_value(const struct term *term, const struct facts *facts, char *out,
			   size_t size)
{
	int64_t value = 0;
	bool is_known = look_up(term->subject, facts, &value);
	if (!is_known && term->subject == SUBJECT_IDLE)
		text_copy(out, size, "not known");
	else if (!is_known)
		text_format(out, size, "missing: %s",
			    rmt_gap_name(facts->reading->gap[term->subject]));
	else if (term->subject == SUBJECT_HEALTH)
		text_copy(out, size, verdict_name(facts->verdict));
	else if (term->is_flag)
		text_copy(out, size, term_test(term, facts) == TRUTH_YES ? "true" : "false");
	else if (term->is_size)
		text_copy(out, size, size_text(value).text);
	else
		text_format(out, size, "%" PRId64, value);
}

void condition_explain(const struct condition *condition, const struct facts *facts,
		       char reason[REASON_SIZE])
{
	for (size_t i = 0; i < condition->count; i++) {
		const struct term *term = &condition->terms[i];
		const char *joint = term->follows_or ? " or " : " and ";
		char value[48];
		describe_value(term, facts, value, sizeof(value));
		text_append(reason, REASON_SIZE, "%s%s (is %s)", i ? joint : "", term->text, value);
	}
}

field_set condition_fields(const struct condition *condition)
{
	field_set fields = NO_FIELDS;
	for (size_t i = 0; i < condition->count; i++)
		if (condition->terms[i].subject < RMT_FIELD_COUNT)
			fields |= field_bit(condition->terms[i].subject);
	return fields;
}

bool condition_mentions(const struct condition *condition, unsigned subject)
{
	for (size_t i = 0; i < condition->count; i++)
		if (condition->terms[i].subject == subject)
			return true;
	return false;
}
