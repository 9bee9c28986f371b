// SPDX-License-Identifier: MIT
#include <string.h>
#include <strings.h>

#include "features/policy/condition.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/report/report.h"

#define SPACES " \t"
#define SIGNS "<>=!"

enum {
	WORD_SIZE = 48
};

static const struct subject {
	const char *name;
	enum field_type type;
	enum field_unit unit;
} subjects[] = {
#define READING(enumerator, name, pace, type, unit, ...) { name, FIELD_##type, UNIT_##unit },
#include "lib/telemetry/field_table.h"
	[SUBJECT_HEALTH] = { "health", FIELD_TEXT },
	[SUBJECT_IDLE] = { "idle", FIELD_BOOL },
};

/* In the order of enum comparison. */
static const char *const comparison_signs[] = { "<", "<=", ">", ">=", "==", "!=" };

/* A run of comparison signs, or of anything else. Empty at the end. */
static void take_word(const char **text, char word[WORD_SIZE])
{
	*text += strspn(*text, SPACES);
	size_t length = strspn(*text, SIGNS);
	if (!length)
		length = strcspn(*text, SPACES SIGNS);
	text_format(word, WORD_SIZE, "%.*s", (int)length, *text);
	*text += length;
}

static enum rmt_status find_subject(const char *name, struct term *term, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (term->subject = 0; term->subject < COUNT(subjects); term->subject++) {
		if (strcasecmp(subjects[term->subject].name, name) == 0)
			return RMT_OK;
		text_nearest_offer(&nearest, subjects[term->subject].name);
	}
	if (!*name)
		return fail(err, RMT_ERR_ARGUMENT, "a test is missing, such as temperature_c > 85");
	return fail(err, RMT_ERR_ARGUMENT, "unknown reading '%s'%s", name,
		    text_suggestion(&nearest, "rmtool gpu info --help lists the readings").text);
}

static enum rmt_status parse_verdict(const char *word, struct term *term, struct rmt_error *err)
{
	for (enum verdict verdict = VERDICT_OK; verdict <= VERDICT_FAIL; verdict++) {
		term->value = verdict;
		if (term->comparison >= COMPARE_EQUAL && !strcasecmp(word, verdict_name(verdict)))
			return RMT_OK;
	}
	return fail(err, RMT_ERR_ARGUMENT,
		    "health takes == or !=, and then ok, unknown, warn or fail");
}

static enum rmt_status parse_number(const char *word, struct term *term, struct rmt_error *err)
{
	const struct subject *subject = &subjects[term->subject];
	bool is_negative = subject->type == FIELD_SIGNED && *word == '-';
	uint64_t most = subject->unit == UNIT_PERCENT ? 100 : INT64_MAX;
	uint64_t number = 0;
	term->is_size = subject->unit == UNIT_BYTES;
	if (term->is_size && parse_size(word, &number, err))
		return RMT_ERR_ARGUMENT;
	if (!term->is_size && parse_integer(word + is_negative, &number, NULL))
		return fail(err, RMT_ERR_ARGUMENT, "%s takes a whole number with no unit, not '%s'",
			    subject->name, word);
	if (number > most)
		return fail(err, RMT_ERR_ARGUMENT, "%s is never as much as %s", subject->name,
			    word);
	term->value = is_negative ? -(int64_t)number : (int64_t)number;
	return RMT_OK;
}

static enum rmt_status parse_comparison(const char **text, struct term *term, struct rmt_error *err)
{
	const char *name = subjects[term->subject].name;
	char sign[WORD_SIZE];
	char value[WORD_SIZE];
	take_word(text, sign);
	take_word(text, value);
	text_format(term->text, sizeof(term->text), "%s %s %s", name, sign, value);
	for (size_t i = 0; *value && i < COUNT(comparison_signs); i++) {
		if (strcmp(sign, comparison_signs[i]) != 0)
			continue;
		term->comparison = i;
		return term->subject == SUBJECT_HEALTH ? parse_verdict(value, term, err)
						       : parse_number(value, term, err);
	}
	return fail(err, RMT_ERR_ARGUMENT, "%s needs one of < <= > >= == != and then a value",
		    name);
}

static enum rmt_status parse_term(const char **text, struct term *term, struct rmt_error *err)
{
	char word[WORD_SIZE];
	take_word(text, word);
	bool is_negated = strcasecmp(word, "not") == 0;
	if (is_negated)
		take_word(text, word);
	if (find_subject(word, term, err))
		return RMT_ERR_ARGUMENT;
	const char *name = subjects[term->subject].name;
	term->is_flag = subjects[term->subject].type == FIELD_BOOL;
	if (!term->is_flag && is_negated)
		return fail(err, RMT_ERR_ARGUMENT,
			    "not goes only with what is true or false; turn the comparison of %s",
			    name);
	if (!term->is_flag)
		return parse_comparison(text, term, err);
	if (strspn(*text + strspn(*text, SPACES), SIGNS))
		return fail(err, RMT_ERR_ARGUMENT, "write just '%s' or 'not %s'", name, name);
	term->comparison = is_negated ? COMPARE_EQUAL : COMPARE_UNEQUAL;
	text_format(term->text, sizeof(term->text), "%s%s", is_negated ? "not " : "", name);
	return RMT_OK;
}

enum rmt_status condition_parse(const char *text, struct condition *condition,
				struct rmt_error *err)
{
	char joint[WORD_SIZE] = "and";
	if (strpbrk(text, "()"))
		return fail(err, RMT_ERR_ARGUMENT,
			    "there are no parentheses; 'and' binds more tightly than 'or'");
	for (; *joint; take_word(&text, joint)) {
		bool follows_or = strcasecmp(joint, "or") == 0;
		if (!follows_or && strcasecmp(joint, "and") != 0)
			return fail(err, RMT_ERR_ARGUMENT,
				    "'and' or 'or' must follow '%s', not '%s'",
				    condition->terms[condition->count - 1].text, joint);
		if (condition->count == MAX_TERMS)
			return fail(err, RMT_ERR_ARGUMENT, "it has at most %d tests", MAX_TERMS);
		struct term *term = &condition->terms[condition->count++];
		term->follows_or = follows_or;
		if (parse_term(&text, term, err))
			return RMT_ERR_ARGUMENT;
	}
	return RMT_OK;
}
