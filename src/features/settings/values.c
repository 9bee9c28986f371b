// SPDX-License-Identifier: MIT
#include "features/settings/values.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/nvml.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

const struct setting_facts setting_facts[] = {
	[SETTING_MIG] = { "mig", "mig", "the MIG mode", FORM_SWITCH, .may_be_pending = true },
	[SETTING_PERSISTENCE] = { "persistence", "persistence", "the persistence mode",
				  FORM_SWITCH },
	[SETTING_COMPUTE_MODE] = { "compute_mode", "compute-mode", "the compute mode",
				   FORM_COMPUTE_MODE, .excludes_mig = true },
	[SETTING_POWER_LIMIT] = { "power_limit", "power-limit", "the power limit", FORM_POWER,
				  .needs_persistence = true },
	[SETTING_APPLICATION_CLOCKS] = { "application_clocks", "application-clocks",
					 "the pair of application clocks", FORM_CLOCK_PAIR,
					 .needs_persistence = true },
	[SETTING_ECC] = { "ecc", "ecc", "the ECC mode", FORM_SWITCH, .may_be_pending = true },
	[SETTING_ACCOUNTING] = { "accounting", "accounting", "the accounting mode", FORM_SWITCH,
				 .needs_persistence = true, .excludes_mig = true },
	[SETTING_MEMORY_CLOCKS] = { "memory_clocks", "memory-clocks",
				    "the lock of the memory clock", FORM_CLOCK_LOCK,
				    .needs_persistence = true },
	[SETTING_CLOCKS] = { "clocks", "clocks", "the lock of the graphics clock", FORM_CLOCK_LOCK,
			     .needs_persistence = true },
};

/* The words for each value, by its number. The first is the one that is printed. */
static const char *const switch_words[] = { "off 0 disabled disable no false",
					    "on 1 enabled enable yes true", NULL };
static const char *const compute_mode_words[] = { "default 0", "exclusive_thread 1", "prohibited 2",
						  "exclusive_process exclusive 3", NULL };

enum {
	WITHDRAWN_COMPUTE_MODE = 1,
	MOST_MEGAHERTZ = 1000 * 1000,
};

static bool find_word(const char *const *words, const char *word, unsigned *number)
{
	for (*number = 0; *word && !strchr(word, ' ') && words[*number]; (*number)++)
		if (text_lists_word(words[*number], word))
			return true;
	return false;
}

static struct value_text word_text(const char *const *words, unsigned number)
{
	for (unsigned i = 0; words[i]; i++)
		if (i == number)
			return value_text_of("%.*s", (int)strcspn(words[i], " "), words[i]);
	return value_text_of("%u", number);
}

static enum rmt_status parse_compute_mode(char *word, unsigned *mode, struct rmt_error *err)
{
	for (char *next = word; (next = strpbrk(next, " -"));)
		*next = '_';
	if (!find_word(compute_mode_words, word, mode))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%s' is none of default (0), prohibited (2), exclusive_process (3)",
			    word);
	if (*mode == WITHDRAWN_COMPUTE_MODE)
		return fail(
			err, RMT_ERR_ARGUMENT,
			"drivers no longer have exclusive_thread (1); use exclusive_process (3)");
	return RMT_OK;
}

static enum rmt_status parse_milliwatts(const char *text, unsigned *out, struct rmt_error *err)
{
	uint64_t milliwatts = 0;
	if (parse_power(text, &milliwatts, err))
		return RMT_ERR_ARGUMENT;
	if (milliwatts > UINT32_MAX)
		return fail(err, RMT_ERR_ARGUMENT, "'%s' is too large", text);
	*out = (unsigned)milliwatts;
	return RMT_OK;
}

bool clock_limit_is_number(unsigned limit)
{
	return limit != (unsigned)NVML_CLOCK_AT_TDP && limit != (unsigned)NVML_CLOCK_UNLIMITED;
}

struct value_text clock_limit_text(unsigned limit)
{
	if (clock_limit_is_number(limit))
		return value_text_of("%u", limit);
	return value_text_of("%s", limit == (unsigned)NVML_CLOCK_AT_TDP ? "tdp" : "unlimited");
}

static enum rmt_status parse_clock(const char *text, bool takes_words, unsigned *out,
				   struct rmt_error *err)
{
	uint64_t kilohertz = 0;
	*out = (unsigned)(strcmp(text, "tdp") == 0 ? NVML_CLOCK_AT_TDP : NVML_CLOCK_UNLIMITED);
	if (takes_words && strcmp(text, clock_limit_text(*out).text) == 0)
		return RMT_OK;
	if (parse_frequency(text, &kilohertz, err))
		return RMT_ERR_ARGUMENT;
	if (kilohertz / 1000 > MOST_MEGAHERTZ)
		return fail(err, RMT_ERR_ARGUMENT, "'%s' is too large; a bare number is MHz", text);
	if (kilohertz % 1000)
		return fail(err, RMT_ERR_ARGUMENT, "'%s' is not a whole number of MHz", text);
	*out = (unsigned)(kilohertz / 1000);
	return RMT_OK;
}

/* Parses "A,B" or "A-B". A lone clock stands for both. */
static enum rmt_status parse_clocks(char *text, bool takes_words, struct setting_value *out,
				    struct rmt_error *err)
{
	char *separator = strpbrk(text, ",-");
	if (separator)
		*separator = '\0';
	const char *second = separator ? text_trim(separator + 1) : text;
	const char *first = text_trim(text);
	if (!*first || !*second || strpbrk(second, ",-"))
		return fail(err, RMT_ERR_ARGUMENT,
			    "give at most two clocks, with one comma or dash between them");
	if (parse_clock(second, takes_words, &out->second, err))
		return RMT_ERR_ARGUMENT;
	/* As in 1.2-1.98GHz, the last unit holds for both. */
	bool takes_unit = !strpbrk(first, LETTERS) && text_ends_with(second, "ghz");
	return parse_clock(formatted("%s%s", first, takes_unit ? "ghz" : "").text, takes_words,
			   &out->first, err);
}

static enum rmt_status parse_lock(char *text, bool takes_words, struct setting_value *out,
				  struct rmt_error *err)
{
	if (parse_clocks(text, takes_words, out, err))
		return RMT_ERR_ARGUMENT;
	bool has_numbers = clock_limit_is_number(out->first);
	if (has_numbers != clock_limit_is_number(out->second))
		return fail(err, RMT_ERR_ARGUMENT, "tdp and unlimited do not mix with numbers");
	if (has_numbers && out->first > out->second)
		return fail(err, RMT_ERR_ARGUMENT,
			    "%u MHz is above %u MHz; give the lowest clock first", out->first,
			    out->second);
	if (!out->second)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a clock cannot be locked to 0 MHz; 'default' ends the lock");
	return RMT_OK;
}

enum rmt_status setting_parse(enum setting setting, const char *text, struct setting_value *out,
			      struct rmt_error *err)
{
	char copy[64];
	if (strlen(text) >= sizeof(copy))
		return fail(err, RMT_ERR_ARGUMENT, "the value is too long");
	text_copy(copy, sizeof(copy), text);
	text_plain_spaces(copy);
	for (char *next = copy; *next; next++)
		*next = (char)tolower((unsigned char)*next);
	char *word = text_trim(copy);
	*out = (struct setting_value){ .is_default = strcmp(word, "default") == 0 };
	if (out->is_default)
		return RMT_OK;
	switch (setting_facts[setting].form) {
	case FORM_SWITCH:
		if (find_word(switch_words, word, &out->first))
			return RMT_OK;
		return fail(err, RMT_ERR_ARGUMENT, "'%s' is none of on (1), off (0), default",
			    text);
	case FORM_COMPUTE_MODE:
		return parse_compute_mode(word, &out->first, err);
	case FORM_POWER:
		return parse_milliwatts(word, &out->first, err);
	case FORM_CLOCK_PAIR:
		if (!strpbrk(word, ",-"))
			return fail(
				err, RMT_ERR_ARGUMENT,
				"give the memory's clock and the graphics clock, as in 2619,1980");
		return parse_clocks(word, false, out, err);
	default:
		return parse_lock(word, setting == SETTING_CLOCKS, out, err);
	}
}

static struct value_text lock_text(struct setting_value value)
{
	const char *unit = clock_limit_is_number(value.first) ? " MHz" : "";
	if (value.is_default)
		return value_text_of("default");
	if (value.first == value.second)
		return value_text_of("%s%s", clock_limit_text(value.first).text, unit);
	return value_text_of("%s-%s%s", clock_limit_text(value.first).text,
			     clock_limit_text(value.second).text, unit);
}

struct value_text setting_text(enum setting setting, struct setting_value value)
{
	switch (setting_facts[setting].form) {
	case FORM_SWITCH:
		return word_text(switch_words, value.first);
	case FORM_COMPUTE_MODE:
		return word_text(compute_mode_words, value.first);
	case FORM_POWER:
		return value_text_of("%.10g W", value.first / 1000.0);
	case FORM_CLOCK_PAIR:
		return value_text_of("%u,%u MHz", value.first, value.second);
	default:
		return lock_text(value);
	}
}
