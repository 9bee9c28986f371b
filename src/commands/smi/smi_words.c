// SPDX-License-Identifier: MIT
/* The syntax of nvidia-smi's command line, and the choice of a request by it. */
#include <string.h>

#include "command/requests.h"
#include "commands/smi/smi_options.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* What to use for the rest of nvidia-smi, by the command after which the words stand. */
static const struct {
	const char *command, *words, *advice;
} elsewhere[] = {
	{ "smi", "stats daemon replay", "use rmtool sample all" },
	{ "smi", "pci", "use rmtool sample pcie" },
	{ "smi", "c2c", "use rmtool gpu info" },
	{ "smi", "gpm", "rmtool does not read GPM's counters" },
	{ "smi", "vgpu", "use rmtool vgpu list" },
	{ "smi", "--dtd",
	  "the DTD is NVIDIA's file, so rmtool cannot embed it; -q -x names it as nvidia-smi "
	  "does" },
	{ "smi", "-u --unit", "rmtool does not support S-class enclosures" },
	{ "smi",
	  "drain conf-compute boost-slider power-hint power-profiles power-smoothing clocks "
	  "-caa --clear-accounted-apps -p --reset-ecc-errors --gom -dm "
	  "--driver-model --auto-boost-default --auto-boost-permission -acp -cc --cuda-clocks -gtt "
	  "--gpu-target-temp",
	  "rmtool gpu set --help lists what rmtool can change" },
	{ "smi dmon", "--gpm-metrics --gpm-options", "rmtool does not read GPM's counters" },
	{ "smi topo", "-c --cpu -n --nearest_gpus -p --gpu_path -C -M -gnid -nvme",
	  "use rmtool gpu topology" },
	{ "smi nvlink", "-p --pcibusid -R --remotelinkinfo -c --capabilities",
	  "rmtool nvlink list shows each link's peer" },
	{ "smi nvlink", "-gt --getthroughput -g --getcounters",
	  "from NVLink 5, -e shows the bytes of each link" },
	{ "smi nvlink", "-r --resetcounters -re --reseterrorcounters",
	  "rmtool never clears a counter, since other monitors read it too" },
};

/* An option as it was typed. */
struct typed_option {
	char name[64]; /* with its dashes */
	const char *value; /* NULL if the word has none */
};

static const struct command_option *find_option(const struct command *command, const char *name)
{
	if (text_starts_with(name, "--"))
		return command_option_named(command, name + 2);
	for (size_t i = 0; name[0] == '-' && name[1] && command->options[i]; i++)
		if (strcmp(option_short_name(command->options[i]), name + 1) == 0)
			return command->options[i];
	return NULL;
}

static void split_word(const char *word, size_t length, struct typed_option *typed)
{
	text_format(typed->name, sizeof(typed->name), "%.*s", (int)MIN(length, sizeof(typed->name)),
		    word);
	typed->value = word[length] ? word + length + (word[length] == '=') : NULL;
}

static bool has_subcommand(const struct command *command, const char *word)
{
	struct request_group group;
	request_group_find(&group, command, word);
	return !group.command.requests;
}

static enum rmt_status refuse(const struct command *group, const char *name, struct rmt_error *err)
{
	for (size_t i = 0; *name && i < COUNT(elsewhere); i++)
		if (strcmp(elsewhere[i].command, group->name) == 0 &&
		    text_lists_word(elsewhere[i].words, name))
			return fail(err, RMT_ERR_ARGUMENT, "%s does not have '%s': %s", group->name,
				    name, elsewhere[i].advice);
	if (group->requests && has_subcommand(group, name))
		return fail(err, RMT_ERR_ARGUMENT, "%s must come first, before any option", name);
	bool is_option = *name == '-';
	struct text_nearest nearest = { name + strspn(name, "-"), is_option ? "--" : NULL };
	/* After one dash, a short name such as -pl is likelier to have been meant. */
	for (size_t i = 0; is_option && name[1] != '-' && group->options[i]; i++)
		if (group->options[i]->short_name)
			text_nearest_offer(&nearest, group->options[i]->short_name);
	bool is_short = nearest.best;
	nearest.prefix = is_short ? "-" : nearest.prefix;
	for (size_t i = 0; is_option && !is_short && group->options[i]; i++)
		text_nearest_offer(&nearest, group->options[i]->name);
	for (size_t i = 0; !is_option && group->requests && group->requests[i]; i++)
		if (request_starts_subcommand(group, group->requests[i]))
			text_nearest_offer(&nearest, command_verb(group->requests[i], group->name));
	const struct formatted advice = formatted("see rmtool %s --help", group->name);
	return fail(err, RMT_ERR_ARGUMENT, "%s does not have '%s'%s", group->name, name,
		    text_suggestion(&nearest, advice.text).text);
}

/* Moves `*words` past one option of the group and its value. Returns NULL if that is wrong. */
static const struct command_option *take_option(const struct command *group, char ***words,
						struct typed_option *typed, struct rmt_error *err)
{
	const char *word = *(*words)++;
	struct typed_option joined;
	split_word(word, strcspn(word, "="), typed);
	/* As in -i0 and -lms100. */
	split_word(word, strcspn(word, DIGITS), &joined);
	if (!find_option(group, typed->name) && !text_starts_with(word, "--") &&
	    find_option(group, joined.name))
		*typed = joined;
	const struct command_option *option = find_option(group, typed->name);
	const char *next = **words;
	if (!option) {
		refuse(group, typed->name, err);
		return NULL;
	}
	if (option->type == OPTION_FLAG && typed->value) {
		error_set(err, RMT_ERR_ARGUMENT, "%s takes no value", typed->name);
		return NULL;
	}
	if (option->type == OPTION_FLAG)
		typed->value = "";
	if (!typed->value)
		typed->value = next && (*next != '-' || !next[1]) ? *(*words)++ : option->implied;
	if (!typed->value)
		error_set(err, RMT_ERR_ARGUMENT, "%s needs a value", typed->name);
	return typed->value ? option : NULL;
}

/* Whether `selector` is one of the request's. NULL chooses a request that has none. */
static bool is_chosen_by(const struct command *request, const struct command_option *selector)
{
	for (size_t i = 0; request->options[i]; i++)
		if (selector ? request->options[i] == selector : request->options[i]->selects)
			return selector;
	return !selector;
}

static const struct command *request_of(const struct command *parent, const struct command *group,
					const struct command_option *selector)
{
	const struct command *const *request = parent->requests;
	while (*request &&
	       (strcmp((*request)->name, group->name) != 0 || !is_chosen_by(*request, selector)))
		request++;
	return *request;
}

static void say_what_is_needed(const struct command *group, struct rmt_error *err)
{
	char names[256] = "";
	for (const struct command_option *const *option = group->options;
	     *option && (*option)->selects; option++) {
		const char *name = option_short_name(*option);
		const char *before = option[1] && option[1]->selects ? ", " : " or ";
		text_append(names, sizeof(names), "%s-%s%s", *names ? before : "", *name ? "" : "-",
			    *name ? name : (*option)->name);
	}
	error_set(err, RMT_ERR_ARGUMENT, "%s needs %s; see rmtool %s --help", group->name, names,
		  group->name);
}

/* Returns NULL if the words choose none, or more than one. `chooser` is the option that chose. */
static const struct command *choose_request(const struct command *parent,
					    const struct command *group, char **words,
					    struct typed_option *chooser, struct rmt_error *err)
{
	const struct command *chosen = NULL;
	while (*words) {
		struct typed_option typed;
		const struct command_option *option = take_option(group, &words, &typed, err);
		if (!option)
			return NULL;
		if (!option->selects || (chosen && is_chosen_by(chosen, option)))
			continue;
		if (chosen) {
			error_set(err, RMT_ERR_ARGUMENT, "give only one of %s and %s",
				  chooser->name, typed.name);
			return NULL;
		}
		chosen = request_of(parent, group, option);
		*chooser = typed;
	}
	if (!chosen)
		chosen = request_of(parent, group, NULL);
	if (!chosen)
		say_what_is_needed(group, err);
	return chosen;
}

static enum rmt_status refuse_company(const struct command *group, const char *name,
				      const char *chooser, struct rmt_error *err)
{
	if (*chooser)
		return fail(err, RMT_ERR_ARGUMENT, "%s does not go with %s", name, chooser);
	return fail(err, RMT_ERR_ARGUMENT,
		    "%s needs an option that says what to do, such as -q or --query-gpu; see "
		    "rmtool %s --help",
		    name, group->name);
}

enum rmt_status smi_parse_words(struct invocation *call, struct rmt_error *err)
{
	const struct command *parent = call->command;
	char **all_words = call->words;
	char **words = call->operands;
	struct request_group group;
	struct typed_option chooser = { 0 };
	request_group_find(&group, parent, *words);
	words += !group.command.requests;
	const struct command *request =
		choose_request(parent, &group.command, words, &chooser, err);
	if (!request)
		return RMT_ERR_ARGUMENT;
	invocation_begin(call, request, call->front);
	call->words = all_words;
	while (*words) {
		struct typed_option typed;
		take_option(&group.command, &words, &typed, err);
		const struct command_option *option = find_option(request, typed.name);
		if (!option)
			return refuse_company(request, typed.name, chooser.name, err);
		if (invocation_give(call, option, typed.value, err))
			return RMT_ERR_ARGUMENT;
	}
	call->operands = words;
	if (argument(call, &smi_loop_option).given && argument(call, &smi_loop_ms_option).given)
		return fail(err, RMT_ERR_ARGUMENT, "give only one of -l and -lms");
	return invocation_finish(call, err);
}
