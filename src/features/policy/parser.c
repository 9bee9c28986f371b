// SPDX-License-Identifier: MIT
/*
 * inih splits keys from values. It is handed one line at a time, since it would cut long lines
 * and names, join indented ones, and keep quiet about empty or repeated sections.
 */
#include <ctype.h>
#include <ini.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "features/policy/rules.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "lib/objects/reservation.h"

/* The two arguments of a %.*s that quotes the start of the user's text. */
#define QUOTED(text) text_cut_length(text, 40), text

#define DEFAULT_INTERVAL (5 * SECOND)
#define DEFAULT_HOLD (60 * SECOND)
#define LONGEST_WAIT (DAY * 30)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

enum key {
	KEY_VERSION,
	KEY_INTERVAL,
	KEY_ACTION,
	KEY_GPUS,
	KEY_WHEN,
	KEY_UNTIL,
	KEY_AFTER,
	KEY_HOLD,
	KEY_ENGINE,
	KEY_OWNER,
	KEY_COUNT,
	KEY_CHANNELS,
	KEY_MEMORY,
	KEY_PREFER,
	KEY_TIMESLICE,
	KEYS
};

#define RESERVE BIT(ACTION_RESERVE)
#define RELEASE BIT(ACTION_RELEASE)
#define STOP BIT(ACTION_STOP)
#define TIMESLICE BIT(ACTION_TIMESLICE)
#define EVERY (RESERVE | RELEASE | STOP | TIMESLICE)

static const struct {
	const char *name;
	unsigned actions; /* that take it; none for a key of [policy] */
	unsigned needed_by;
} keys[KEYS] = {
	[KEY_VERSION] = { "version" },
	[KEY_INTERVAL] = { "interval" },
	[KEY_ACTION] = { "action", EVERY, EVERY },
	[KEY_GPUS] = { "gpus", EVERY },
	[KEY_WHEN] = { "when", EVERY, RELEASE | STOP },
	[KEY_UNTIL] = { "until", EVERY & ~RELEASE },
	[KEY_AFTER] = { "after", EVERY },
	[KEY_HOLD] = { "hold", EVERY },
	[KEY_ENGINE] = { "engine", EVERY },
	[KEY_OWNER] = { "owner", EVERY & ~RESERVE },
	[KEY_COUNT] = { "count", RESERVE },
	[KEY_CHANNELS] = { "channels", RESERVE },
	[KEY_MEMORY] = { "memory", RESERVE },
	[KEY_PREFER] = { "prefer", RESERVE },
	[KEY_TIMESLICE] = { "timeslice", TIMESLICE, TIMESLICE },
};

struct parser {
	struct policy *policy;
	struct rule *rule; /* NULL in [policy] */
	unsigned line; /* being read, or to blame */
	unsigned header_line; /* of [policy] */
	unsigned key_lines[KEYS]; /* in this section; 0 if not given */
	struct rmt_error *err; /* for inih's callback */
};

static enum rmt_status read_number(const char *text, uint64_t least, uint64_t most, uint64_t *out,
				   struct rmt_error *err)
{
	if (parse_integer(text, out, NULL) || *out < least || *out > most)
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%.*s' is no whole number from %" PRIu64 " to %" PRIu64, QUOTED(text),
			    least, most);
	return RMT_OK;
}

/* Options take a bare number as milliseconds, which nobody means by "hold = 30". */
static enum rmt_status read_time(const char *text, int64_t least, int64_t most, int64_t *out,
				 struct rmt_error *err)
{
	if (parse_duration(text, out, err))
		return RMT_ERR_ARGUMENT;
	if (*out && !isalpha((unsigned char)text[strlen(text) - 1]))
		return fail(err, RMT_ERR_ARGUMENT, "'%.*s' needs a unit, as in 2ms, 30s or 5m",
			    QUOTED(text));
	if (*out < least || *out > most)
		return fail(err, RMT_ERR_ARGUMENT, "'%.*s' is not from %s to %s", QUOTED(text),
			    duration_text(least).text, duration_text(most).text);
	return RMT_OK;
}

static enum rmt_status read_choice(const char *text, const char *const *names, unsigned *out,
				   struct rmt_error *err)
{
	char list[96] = "";
	for (*out = 0; names[*out]; ++*out) {
		if (strcasecmp(names[*out], text) == 0)
			return RMT_OK;
		text_append(list, sizeof(list), "%s%s", *out ? ", " : "", names[*out]);
	}
	return fail(err, RMT_ERR_ARGUMENT, "'%.*s' is none of %s", QUOTED(text), list);
}

static enum rmt_status read_version(const char *text, struct rmt_error *err)
{
	uint64_t version = 0;
	if (parse_integer(text, &version, NULL) || version != POLICY_VERSION)
		return fail(err, RMT_ERR_ARGUMENT, "this rmtool reads version %d, not '%.*s'",
			    POLICY_VERSION, QUOTED(text));
	return RMT_OK;
}

static enum rmt_status read_gpus(const char *text, struct rule *rule, struct rmt_error *err)
{
	struct selector selector;
	if (strcasecmp(text, "all") == 0)
		return RMT_OK;
	/* People put a space after a comma. */
	for (const char *next = text; *next; next++)
		if (*next != ' ' || !text_ends_with(rule->gpu_list, ","))
			text_append(rule->gpu_list, sizeof(rule->gpu_list), "%c", *next);
	if (selector_parse(rule->gpu_list, &selector, err))
		return RMT_ERR_ARGUMENT;
	/* 0-3 would pass for the start of a UUID. */
	for (size_t i = 0; i < selector.count; i++) {
		const char *item = selector.items[i].text;
		size_t digits = strspn(item, "0123456789");
		if (digits && digits <= 2 && item[digits] == '-')
			return fail(err, RMT_ERR_ARGUMENT, "there are no ranges; write 0,1,2,3");
	}
	return RMT_OK;
}

static enum rmt_status read_memory(const char *text, uint64_t *bytes, struct rmt_error *err)
{
	if (parse_size(text, bytes, err))
		return RMT_ERR_ARGUMENT;
	if (*bytes < MIB || *bytes > BIT(48))
		return fail(err, RMT_ERR_ARGUMENT, "'%.*s' is no size from 1M to 256T",
			    QUOTED(text));
	return RMT_OK;
}

static enum rmt_status read_owner(const char *text, struct rule *rule, struct rmt_error *err)
{
	text_copy(rule->owner, sizeof(rule->owner), text);
	if (strlen(text) >= sizeof(rule->owner))
		return fail(err, RMT_ERR_ARGUMENT, "it has at most %d bytes", OWNER_SIZE - 1);
	return RMT_OK;
}

static enum rmt_status read_rule_value(struct rule *rule, enum key key, const char *text,
				       struct rmt_error *err)
{
	static const char *const preferences[] = { "free_memory", "low_load", NULL };
	switch (key) {
	case KEY_ACTION:
		return read_choice(text, ACTION_NAMES, &rule->action, err);
	case KEY_GPUS:
		return read_gpus(text, rule, err);
	case KEY_WHEN:
		return condition_parse(text, &rule->when, err);
	case KEY_UNTIL:
		return condition_parse(text, &rule->until, err);
	case KEY_AFTER:
		return read_time(text, 0, LONGEST_WAIT, &rule->after, err);
	case KEY_HOLD:
		return read_time(text, 0, LONGEST_WAIT, &rule->hold, err);
	case KEY_ENGINE:
		return read_choice(text, RULE_ENGINE_NAMES, &rule->engine, err);
	case KEY_OWNER:
		return read_owner(text, rule, err);
	case KEY_COUNT:
		return read_number(text, 1, RMT_MAX_GPUS, &rule->count, err);
	case KEY_CHANNELS:
		return read_number(text, 1, MAX_CHANNELS_AT_ONCE, &rule->channels, err);
	case KEY_MEMORY:
		return read_memory(text, &rule->memory, err);
	case KEY_PREFER:
		return read_choice(text, preferences, &rule->prefer, err);
	default:
		return read_time(text, MICROSECOND, 10 * SECOND, &rule->timeslice, err);
	}
}

static enum rmt_status read_value(struct parser *parser, enum key key, const char *text,
				  struct rmt_error *err)
{
	if (!*text)
		return fail(err, RMT_ERR_ARGUMENT, "its value is missing");
	if (parser->rule)
		return read_rule_value(parser->rule, key, text, err);
	if (key == KEY_VERSION)
		return read_version(text, err);
	return read_time(text, 50 * MILLISECOND, HOUR, &parser->policy->interval, err);
}

static char *without_quotes(char *text)
{
	size_t length = strlen(text);
	if (length < 2 || (*text != '"' && *text != '\'') || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text_trim(text + 1);
}

static enum rmt_status read_pair(struct parser *parser, const char *name, const char *value,
				 struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	char text[POLICY_MAX_LINE + 1];
	enum key key = 0;
	for (; key < KEYS && strcasecmp(keys[key].name, name) != 0; key++)
		if (!keys[key].actions == !parser->rule)
			text_nearest_offer(&nearest, keys[key].name);
	if (key == KEYS)
		return fail(err, RMT_ERR_ARGUMENT, "unknown key '%.*s'%s", QUOTED(name),
			    text_suggestion(&nearest, NULL).text);
	if (!keys[key].actions != !parser->rule)
		return fail(err, RMT_ERR_ARGUMENT, "%s belongs under %s", name,
			    parser->rule ? "[policy]" : "a [rule NAME]");
	if (parser->key_lines[key])
		return fail(err, RMT_ERR_ARGUMENT, "%s was already given in line %u", name,
			    parser->key_lines[key]);
	parser->key_lines[key] = parser->line;
	text_copy(text, sizeof(text), value);
	if (read_value(parser, key, without_quotes(text), err))
		return fail(err, RMT_ERR_ARGUMENT, "%s: %s", keys[key].name, err->message);
	return RMT_OK;
}

static int take_pair(void *context, const char *section, const char *name, const char *value)
{
	struct parser *parser = context;
	(void)section;
	return read_pair(parser, name, value, parser->err) == RMT_OK;
}

static enum rmt_status check_keys(struct parser *parser, struct rmt_error *err)
{
	const struct rule *rule = parser->rule;
	if (!parser->key_lines[KEY_ACTION])
		return fail(err, RMT_ERR_ARGUMENT,
			    "rule %s needs an action: reserve, release, stop or timeslice",
			    rule->name);
	for (enum key key = 0; key < KEYS; key++) {
		unsigned line = parser->key_lines[key];
		if (!line && keys[key].needed_by & BIT(rule->action))
			return fail(err, RMT_ERR_ARGUMENT, "rule %s needs the key %s", rule->name,
				    keys[key].name);
		if (line && !(keys[key].actions & BIT(rule->action))) {
			parser->line = line;
			return fail(err, RMT_ERR_ARGUMENT, "%s has no meaning with action = %s",
				    keys[key].name, ACTION_NAMES[rule->action]);
		}
	}
	return RMT_OK;
}

static enum rmt_status check_meaning(struct parser *parser, struct rmt_error *err)
{
	const struct rule *rule = parser->rule;
	bool is_idle_when = condition_mentions(&rule->when, SUBJECT_IDLE);
	if (rule->action != ACTION_RELEASE &&
	    (is_idle_when || condition_mentions(&rule->until, SUBJECT_IDLE))) {
		parser->line = parser->key_lines[is_idle_when ? KEY_WHEN : KEY_UNTIL];
		return fail(err, RMT_ERR_ARGUMENT,
			    "idle is for action = release; for an idle GPU, write "
			    "gpu_utilization_percent < 5");
	}
	if (rule->action == ACTION_RELEASE && text_starts_with(rule->owner, POLICY_OWNER_PREFIX)) {
		parser->line = parser->key_lines[KEY_OWNER];
		return fail(err, RMT_ERR_ARGUMENT,
			    "the rule that keeps those would make them again; give it an until");
	}
	if (rule->action == ACTION_TIMESLICE && rule->until.count && !rule->when.count)
		return fail(err, RMT_ERR_ARGUMENT, "rule %s has an until, so it needs a when",
			    rule->name);
	if (rule->action == ACTION_RESERVE && !rule->channels && !rule->memory)
		return fail(err, RMT_ERR_ARGUMENT, "rule %s needs memory or channels", rule->name);
	return RMT_OK;
}

static enum rmt_status end_section(struct parser *parser, struct rmt_error *err)
{
	struct rule *rule = parser->rule;
	unsigned line = parser->line;
	parser->line = rule ? rule->line : parser->header_line;
	if (!rule && !parser->key_lines[KEY_VERSION])
		return fail(err, RMT_ERR_ARGUMENT, "[policy] needs version = %d", POLICY_VERSION);
	/* The defaults of `resserve reservation create`. */
	if (rule && rule->action == ACTION_RESERVE) {
		if (rule->engine == RULE_ENGINE_ANY)
			rule->engine = RULE_ENGINE_CE;
		else if (!rule->channels)
			rule->channels = 1;
	}
	if (rule && (check_keys(parser, err) || check_meaning(parser, err)))
		return RMT_ERR_ARGUMENT;
	parser->line = line;
	memset(parser->key_lines, 0, sizeof(parser->key_lines));
	return RMT_OK;
}

static enum rmt_status begin_rule(struct parser *parser, const char *name, struct rmt_error *err)
{
	struct policy *policy = parser->policy;
	if (!*name || name[strspn(name, NAME_CHARACTERS)] || strlen(name) >= RULE_NAME_SIZE)
		return fail(err, RMT_ERR_ARGUMENT,
			    "a rule's name has 1 to %d letters, digits, dots, - or _",
			    RULE_NAME_SIZE - 1);
	for (size_t i = 0; i < policy->count; i++)
		if (strcmp(policy->rules[i].name, name) == 0)
			return fail(err, RMT_ERR_ARGUMENT, "line %u already has a rule %s",
				    policy->rules[i].line, name);
	if (policy->count == MAX_RULES)
		return fail(err, RMT_ERR_ARGUMENT, "a policy has at most %d rules", MAX_RULES);
	struct rule *rule = parser->rule = &policy->rules[policy->count++];
	text_copy(rule->name, sizeof(rule->name), name);
	rule->line = parser->line;
	rule->hold = DEFAULT_HOLD;
	rule->engine = RULE_ENGINE_ANY;
	rule->count = 1;
	return RMT_OK;
}

static enum rmt_status begin_section(struct parser *parser, char *line, struct rmt_error *err)
{
	if (!text_ends_with(line, "]"))
		return fail(err, RMT_ERR_ARGUMENT, "a section's line must end with ]");
	line[strlen(line) - 1] = '\0';
	char *title = text_trim(line + 1);
	size_t word = strcspn(title, " \t");
	if (word != strlen("rule") || strncasecmp(title, "rule", word) != 0)
		return fail(err, RMT_ERR_ARGUMENT,
			    "after one [policy], each section is a [rule NAME], not [%.*s]",
			    QUOTED(title));
	if (end_section(parser, err))
		return RMT_ERR_ARGUMENT;
	return begin_rule(parser, without_quotes(text_trim(title + word)), err);
}

static enum rmt_status begin_file(struct parser *parser, char *line, struct rmt_error *err)
{
	bool is_section = *line == '[' && text_ends_with(line, "]");
	line[strlen(line) - 1] = '\0';
	parser->header_line = parser->line;
	if (!is_section || strcasecmp(text_trim(line + 1), "policy") != 0)
		return fail(err, RMT_ERR_ARGUMENT,
			    "the file must start with [policy] and version = %d", POLICY_VERSION);
	return RMT_OK;
}

/* inih takes only ; as a comment after a value, and counts comments towards its limit. */
static char *without_comment(char *line)
{
	for (char *next = line; *next; next++) {
		if (strchr("#;", *next) && (next == line || isspace((unsigned char)next[-1]))) {
			*next = '\0';
			break;
		}
	}
	return text_trim(line);
}

static enum rmt_status read_line(struct parser *parser, char *line, struct rmt_error *err)
{
	text_plain_spaces(line);
	line = without_comment(line);
	if (!*line)
		return RMT_OK;
	if (strlen(line) > POLICY_MAX_LINE)
		return fail(err, RMT_ERR_ARGUMENT, "a line has at most %d bytes before its comment",
			    POLICY_MAX_LINE);
	if (!parser->header_line)
		return begin_file(parser, line, err);
	if (*line == '[')
		return begin_section(parser, line, err);
	err->status = RMT_OK;
	if (ini_parse_string(line, take_pair, parser) == 0)
		return RMT_OK;
	if (!err->status)
		return fail(err, RMT_ERR_ARGUMENT, "'%.*s' is not KEY = VALUE, on one line",
			    QUOTED(line));
	return RMT_ERR_ARGUMENT;
}

enum rmt_status policy_parse(const char *path, char *text, struct policy *policy,
			     struct rmt_error *err)
{
	struct parser parser = { .policy = policy, .err = err };
	enum rmt_status status = RMT_OK;
	memset(policy, 0, sizeof(*policy));
	policy->interval = DEFAULT_INTERVAL;
	while (!status && *text) {
		parser.line++;
		status = read_line(&parser, text_take_line(&text), err);
	}
	if (!status && !parser.header_line)
		return fail(err, RMT_ERR_ARGUMENT,
			    "%.100s:1: it is empty; a policy starts with [policy] and version = %d",
			    path, POLICY_VERSION);
	if (status || end_section(&parser, err))
		return fail(err, RMT_ERR_ARGUMENT, "%.100s:%u: %s", path, parser.line,
			    err->message);
	return RMT_OK;
}
