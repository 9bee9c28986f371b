// SPDX-License-Identifier: MIT
#include "command/arguments.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

static bool is_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static enum rmt_status find_noun(const char *word, struct command_line *request,
				 struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = word };
	for (const struct command *const *command = commands; *command; command++) {
		const char *verb = command_verb(*command, word);
		if (verb) {
			request->noun = word;
			request->command = *verb ? NULL : *command;
			return RMT_OK;
		}
		if (!(*command)->is_hidden)
			text_nearest_offer(&nearest, command_noun(*command));
	}
	if (*word == '-')
		return fail(
			err, RMT_ERR_ARGUMENT,
			"'%.80s' needs a command before it, such as gpu list; see rmtool --help",
			word);
	return fail(err, RMT_ERR_ARGUMENT, "unknown command '%.80s'%s", word,
		    text_suggestion(&nearest, "see rmtool --help").text);
}

/* How many of the words spell the verb: 0, 1 or 2. */
static size_t match_verb(const char *verb, char **words)
{
	size_t length = strcspn(verb, " ");
	if (!words[0] || strlen(words[0]) != length || strncmp(verb, words[0], length) != 0)
		return 0;
	if (!verb[length])
		return 1;
	return words[1] && strcmp(verb + length + 1, words[1]) == 0 ? 2 : 0;
}

/* Moves `*words` past the verb. */
static enum rmt_status find_verb(char ***words, struct command_line *request, struct rmt_error *err)
{
	char typed[160] = "";
	char verbs[320] = "";
	const struct formatted prefix = formatted("%s ", request->noun);
	struct text_nearest nearest = { .typed = typed, .prefix = prefix.text };
	bool has_two_words = false;
	for (const struct command *const *command = commands; *command; command++)
		has_two_words |= command_verb(*command, request->noun) &&
				 strchr(command_verb(*command, request->noun), ' ');
	for (int i = 0; i <= has_two_words && (*words)[i] && *(*words)[i] != '-'; i++)
		text_append(typed, sizeof(typed), "%s%.70s", i ? " " : "", (*words)[i]);
	for (const struct command *const *command = commands; *command; command++) {
		const char *verb = command_verb(*command, request->noun);
		size_t taken = verb ? match_verb(verb, *words) : 0;
		if (taken) {
			request->command = *command;
			*words += taken;
			return RMT_OK;
		}
		if (!verb || (*command)->is_hidden)
			continue;
		text_nearest_offer(&nearest, verb);
		text_append(verbs, sizeof(verbs), "%s%s", *verbs ? ", " : "", verb);
	}
	if (!*typed)
		return fail(err, RMT_ERR_ARGUMENT, "%s needs one of: %s", request->noun, verbs);
	return fail(
		err, RMT_ERR_ARGUMENT, "unknown command '%s %s'%s", request->noun, typed,
		text_suggestion(&nearest, formatted("%s has %s", request->noun, verbs).text).text);
}

/* Sets `*value` if the word carries one, as in --name=value or -nvalue. */
static const struct command_option *find_option(const struct command *command, const char *word,
						const char **value, struct rmt_error *err)
{
	bool is_long = word[1] == '-';
	const char *start = word + 1 + is_long;
	char name[64];
	size_t length = strcspn(start, "=");
	text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), start);
	struct text_nearest nearest = { .typed = name, .prefix = "--" };
	const struct command_option *by_key = NULL;
	text_nearest_offer(&nearest, "help");
	for (size_t i = 0; command->options && command->options[i]; i++) {
		const struct command_option *option = command->options[i];
		if (is_long && strcmp(option->name, name) == 0) {
			*value = start[length] ? start + length + 1 : NULL;
			return option;
		}
		if (!is_long && option->key == *start)
			by_key = option;
		text_nearest_offer(&nearest, option->name);
	}
	/* "-device" is a slip for "--device", not -d with the value "evice". */
	if (by_key && (length == 1 || !nearest.best || nearest.distance > 0 || strlen(name) < 3)) {
		*value = start[1] ? start + 1 + (start[1] == '=') : NULL;
		return by_key;
	}
	const struct formatted advice = formatted("see rmtool %s --help", command->name);
	error_set(err, RMT_ERR_ARGUMENT, "%s has no option '%.*s%s'%s", command->name, 1 + is_long,
		  "--", name, text_suggestion(&nearest, advice.text).text);
	return NULL;
}

/* Moves `*words` past the option's value, if that is a word of its own. */
static enum rmt_status take_option(struct invocation *call, const char *word, char ***words,
				   struct rmt_error *err)
{
	const char *value = NULL;
	const struct command_option *option = find_option(call->command, word, &value, err);
	if (!option)
		return RMT_ERR_ARGUMENT;
	if (option->type == OPTION_FLAG)
		return value ? fail(err, RMT_ERR_ARGUMENT, "--%s takes no value", option->name)
			     : invocation_give(call, option, "", err);
	if (!value && (!**words || text_starts_with(**words, "--")))
		return fail(err, RMT_ERR_ARGUMENT, "--%s needs a value%s", option->name,
			    option->key == 'h' ? "; --help shows the help" : "");
	return invocation_give(call, option, value ? value : *(*words)++, err);
}

static bool asks_for_help(const struct command *command, const char *word)
{
	for (size_t i = 0; command->options && command->options[i]; i++)
		if (command->options[i]->key == 'h')
			return strcmp(word, "--help") == 0;
	return is_help(word);
}

static enum rmt_status take_words(struct invocation *call, struct command_line *request,
				  struct rmt_error *err)
{
	bool options_ended = false;
	for (char **words = call->words; *words;) {
		char *word = *words++;
		if (call->command->takes_raw_words && !is_help(word)) {
			call->operands[call->operand_count++] = word;
		} else if (options_ended || *word != '-' || !word[1]) {
			call->operands[call->operand_count++] = word;
			options_ended |= call->command->runs_a_program;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else if (asks_for_help(call->command, word)) {
			request->kind = REQUEST_HELP;
			return RMT_OK;
		} else if (take_option(call, word, &words, err)) {
			return RMT_ERR_ARGUMENT;
		}
	}
	call->operands[call->operand_count] = NULL;
	return invocation_finish(call, err);
}

/* Whether help is asked for with no verb, or with only the first of its two words. */
static bool asks_about_noun(char **words, const struct command_line *request)
{
	const struct formatted start = formatted("%s %s ", request->noun, *words ? *words : "");
	for (const struct command *const *command = commands; *command; command++) {
		if (text_starts_with((*command)->name, start.text)) {
			words++;
			break;
		}
	}
	return *words ? is_help(*words) : request->kind == REQUEST_HELP;
}

enum rmt_status arguments_parse(char **words, char **operands, const struct front *front,
				struct command_line *request, struct invocation *call,
				struct rmt_error *err)
{
	*request = (struct command_line){ .kind = REQUEST_RUN };
	if (!*words)
		return fail(err, RMT_ERR_ARGUMENT, "give a command; see rmtool --help");
	if (strcmp(*words, "--version") == 0 || strcmp(*words, "version") == 0) {
		request->kind = REQUEST_VERSION;
		return RMT_OK;
	}
	if (is_help(*words) || strcmp(*words, "help") == 0) {
		request->kind = REQUEST_HELP;
		if (!*++words)
			return RMT_OK;
	}
	if (find_noun(*words++, request, err))
		return RMT_ERR_ARGUMENT;
	if (!request->command && asks_about_noun(words, request)) {
		request->kind = REQUEST_HELP;
		return RMT_OK;
	}
	if (!request->command && find_verb(&words, request, err))
		return RMT_ERR_ARGUMENT;
	request->subcommand = request->command->requests ? *words : NULL;
	if (request->kind == REQUEST_HELP)
		return RMT_OK;
	invocation_begin(call, request->command, front);
	call->words = words;
	call->operands = operands;
	return take_words(call, request, err);
}
