// SPDX-License-Identifier: MIT
#include "command/options.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/gpu/engine.h"
#include "lib/gpu/selector.h"

enum rmt_status check_devices(const char *text, struct rmt_error *err)
{
	struct selector selector;
	return selector_parse(text, &selector, err);
}

static enum rmt_status check_engine(const char *text, struct rmt_error *err)
{
	struct engine engine;
	return engine_parse(text, &engine, err);
}

const struct command_option format_option = {
	.name = "format",
	TAKES_CHOICE(report_format_names),
	.initial = "table",
	.help = "Tables round for people; the others are exact",
};

const struct command_option fields_option = {
	.name = "fields",
	TAKES_TEXT("A,B"),
	.help = "Read and show only these fields, or all",
};

const struct command_option device_option = {
	.name = "device",
	.key = 'd',
	TAKES_TEXT("GPU"),
	.check = check_devices,
	.help = "Index, PCI address, UUID or its start, or a comma list of them",
};

const struct command_option all_option = {
	.name = "all",
	.help = "Also show the host's GPUs that this container or job was not given",
};

const struct command_option pod_links_option = {
	.name = "container-logs",
	TAKES_TEXT("FOLDER"),
	.initial = "/var/log/containers",
	.help = "The kubelet's links to logs, whose names tell those of pods",
};

const struct command_option wake_option = {
	.name = "wake",
	.help = "Wake a suspended GPU, and keep it awake",
};

const struct command_option deadline_option = {
	.name = "deadline",
	.type = OPTION_DURATION,
	.initial = "2s",
	.least = MILLISECOND,
	.most = DAY,
	.help = "A GPU that takes longer to answer is hung",
};

const struct command_option start_deadline_option = {
	.name = "start-deadline",
	.type = OPTION_DURATION,
	.initial = "20s",
	.least = MILLISECOND,
	.most = DAY,
	.help = "The same for a GPU that has to start first",
};

const struct command_option trace_option = {
	.name = "trace",
	.help = "Log each driver call, with its status and time",
};

const struct command_option expect_option = {
	.name = "expect",
	.type = OPTION_INTEGER,
	.value_name = "COUNT",
	.least = 1,
	.most = RMT_MAX_GPUS,
	.help = "The host fails if it has fewer GPUs than this",
};

const struct command_option source_option = {
	.name = "source",
	.type = OPTION_CHOICE,
	/* In the order of enum rmt_sources. */
	.choices = (const char *const[]){ "auto", "rm", "nvml", NULL },
	.initial = "auto",
	.help = "auto asks the driver first, and NVML for the rest",
};

const struct command_option interval_option = {
	INTERVAL_OPTION,
	.initial = "1s",
	.least = MILLISECOND,
	.most = DAY,
	.help = "Time between samples, such as 100ms",
};

const struct command_option count_option = {
	.name = "count",
	.key = 'n',
	.type = OPTION_INTEGER,
	.least = 1,
	.help = "Stop after this many samples, instead of at Ctrl-C",
};

const struct command_option engine_option = {
	.name = "engine",
	.key = 'e',
	TAKES_TEXT("ENGINE"),
	.check = check_engine,
	.help = "gr, ce, nvdec, nvenc, nvjpg or ofa, or one instance such as ce2",
};

const struct command_option untested_driver_option = {
	.name = "untested-driver",
	.help = "Go ahead on a driver that rmtool has no table for",
};

const struct command_option timeout_option = {
	.name = "timeout",
	.type = OPTION_DURATION,
	.initial = "5s",
	.most = 365 * DAY,
	.help = "How long to wait",
};

void option_list_choices(const struct command_option *option, const char *separator, char *out,
			 size_t size)
{
	*out = '\0';
	for (size_t i = 0; option->choices[i]; i++)
		text_append(out, size, "%s%s", i ? separator : "", option->choices[i]);
}

static enum rmt_status parse_choice(const struct command_option *option, const char *text,
				    uint64_t *number, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = text };
	for (*number = 0; option->choices[*number]; (*number)++) {
		if (strcmp(text, option->choices[*number]) == 0)
			return RMT_OK;
		text_nearest_offer(&nearest, option->choices[*number]);
	}
	char choices[160];
	option_list_choices(option, ", ", choices, sizeof(choices));
	return fail(err, RMT_ERR_ARGUMENT, "'%.80s' is none of %s%s", text, choices,
		    text_suggestion(&nearest, NULL).text);
}

static struct value_text number_text(const struct command_option *option, uint64_t number)
{
	if (option->type == OPTION_DURATION)
		return duration_text((int64_t)number);
	if (option->type == OPTION_SIZE)
		return size_text(number);
	return value_text_of("%" PRIu64, number);
}

static enum rmt_status parse_value(const struct command_option *option, const char *text,
				   uint64_t *number, struct rmt_error *err)
{
	int64_t duration = 0;
	enum rmt_status status = RMT_OK;
	switch (option->type) {
	case OPTION_INTEGER:
		return parse_integer(text, number, err);
	case OPTION_SIZE:
		return parse_size(text, number, err);
	case OPTION_DURATION:
		status = parse_duration(text, &duration, err);
		*number = duration;
		return status;
	case OPTION_CHOICE:
		return parse_choice(option, text, number, err);
	default:
		*number = 1;
		if (option->type == OPTION_TEXT && !*text)
			return fail(err, RMT_ERR_ARGUMENT, "the value is empty");
		return option->check ? option->check(text, err) : RMT_OK;
	}
}

enum rmt_status option_parse(const struct command_option *option, const char *text,
			     uint64_t *number, struct rmt_error *err)
{
	struct rmt_error cause;
	if (parse_value(option, text, number, &cause))
		return fail(err, RMT_ERR_ARGUMENT, "--%s: %s", option->name, cause.message);
	bool is_low = *number < option->least;
	if (!is_low && (!option->most || *number <= option->most))
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT, "--%s: '%.80s' is out of range; the %s is %s",
		    option->name, text, is_low ? "least" : "most",
		    number_text(option, is_low ? option->least : option->most).text);
}
