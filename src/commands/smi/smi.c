// SPDX-License-Identifier: MIT
/* The command lines of nvidia-smi that scripts use. */
#include "commands/smi/smi.h"

#include <string.h>

#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define DEFAULT_LOOP "5"
#define DAY_SECONDS UINT64_C(86400)

static const struct command_option list_option = {
	.name = "list-gpus",
	.key = 'L',
	.help = "A line for each GPU and MIG device",
};

static const struct command_option gpu_query_option = {
	.name = "query-gpu",
	TAKES_TEXT("A,B"),
	.help = "A row for each GPU, with these of nvidia-smi's fields",
};

static const struct command_option process_query_option = {
	.name = "query-compute-apps",
	TAKES_TEXT("A,B"),
	.help = "The same for each process that computes",
};

static const struct command_option csv_option = {
	.name = "format",
	TAKES_TEXT("csv[,noheader][,nounits]"),
	.help = "The shape of a query's rows",
};

static const struct command_option id_option = {
	.name = "id",
	.key = 'i',
	TAKES_TEXT("GPU"),
	.check = check_devices,
	.help = "Index, UUID, PCI address or serial number, or a comma list of them",
};

static const struct command_option loop_option = {
	.name = "loop",
	.key = 'l',
	.type = OPTION_INTEGER,
	.value_name = "SECONDS",
	.least = 1,
	.most = DAY_SECONDS,
	.help = "Repeat a query until Ctrl-C; with no value, every " DEFAULT_LOOP " s",
};

static const struct command_option loop_ms_option = {
	.name = "loop-ms",
	.type = OPTION_INTEGER,
	.least = 1,
	.most = 1000 * DAY_SECONDS,
	.help = "The same in milliseconds; also -lms",
};

static const struct command_option matrix_option = {
	.name = "matrix",
	.key = 'm',
	.help = "After topo: the paths between GPUs and NICs",
};

/* What to use for the rest of nvidia-smi. */
static const struct {
	const char *words, *advice;
} elsewhere[] = {
	{ " -q --query -x --xml-format -d --display -u --unit ", "use rmtool gpu info" },
	{ " dmon stats daemon replay ", "use rmtool sample all" },
	{ " pmon --query-accounted-apps ", "use rmtool process list" },
	{ " nvlink c2c -p2p -mp --matrix_pci ", "use rmtool gpu topology" },
	{ " pci ", "use rmtool sample pcie" },
	{ " mig ", "rmtool process list and rmtool smi -L show the instances" },
	{ " --query-remapped-rows --query-retired-pages ", "use rmtool health" },
	{ " -f --filename ", "redirect the output of rmtool smi" },
	{ " --version ", "rmtool gpu list shows the driver's version" },
	{ " -pm --persistence-mode -pl --power-limit -lgc --lock-gpu-clocks -rgc "
	  "--reset-gpu-clocks "
	  "-lmc --lock-memory-clocks -rmc --reset-memory-clocks -ac --applications-clocks -rac "
	  "--reset-applications-clocks -r --gpu-reset -e --ecc-config -c --compute-mode -mig -am ",
	  "it changes no settings; rmtool gpu info shows them" },
};

static enum rmt_status refuse(const char *name, struct rmt_error *err)
{
	char spaced[72];
	text_format(spaced, sizeof(spaced), " %s ", name);
	for (size_t i = 0; i < COUNT(elsewhere); i++)
		if (strstr(elsewhere[i].words, spaced))
			return fail(err, RMT_ERR_ARGUMENT, "smi does not have '%s': %s", name,
				    elsewhere[i].advice);
	struct text_nearest nearest = { .typed = name + strspn(name, "-") };
	for (size_t i = 0; smi_command.options[i]; i++)
		text_nearest_offer(&nearest, smi_command.options[i]->name);
	if (nearest.distance <= 2 && strlen(nearest.typed) > 3)
		return fail(err, RMT_ERR_ARGUMENT, "smi does not have '%s'; did you mean --%s?",
			    name, nearest.best);
	return fail(err, RMT_ERR_ARGUMENT,
		    "smi does not have '%s': see rmtool smi --help, or use rmtool gpu info", name);
}

static const struct command_option *find_option(const char *name)
{
	if (strcmp(name, "-lms") == 0)
		return &loop_ms_option;
	if (text_starts_with(name, "--"))
		return command_option_named(&smi_command, name + 2);
	for (size_t i = 0; name[0] == '-' && name[1] && !name[2] && smi_command.options[i]; i++)
		if (smi_command.options[i]->key == name[1])
			return smi_command.options[i];
	return NULL;
}

/* Moves `*words` past the option and its value. */
static enum rmt_status take_option(struct invocation *call, char ***words, struct rmt_error *err)
{
	char name[64];
	const char *word = *(*words)++;
	size_t length = strcspn(word, "=");
	const char *value = word[length] ? word + length + 1 : NULL;
	text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), word);
	const struct command_option *option = find_option(name);
	/* As in -i0 and -l1. */
	if (!option && word[0] == '-' && word[1] && word[2] >= '0' && word[2] <= '9') {
		option = find_option((const char[]){ '-', word[1], '\0' });
		value = word + 2;
	}
	if (!option)
		return refuse(name, err);
	if (option->type == OPTION_FLAG)
		return value ? fail(err, RMT_ERR_ARGUMENT, "--%s takes no value", option->name)
			     : invocation_give(call, option, "", err);
	if (!value && **words && ***words != '-')
		value = *(*words)++;
	if (!value && option != &loop_option)
		return fail(err, RMT_ERR_ARGUMENT, "%s needs a value", name);
	return invocation_give(call, option, value ? value : DEFAULT_LOOP, err);
}

static enum rmt_status parse_format(const char *text, struct smi_query *query,
				    struct rmt_error *err)
{
	while (text) {
		char word[64];
		size_t length = strcspn(text, ",");
		text_format(word, sizeof(word), "%.*s", (int)MIN(length, sizeof(word)), text);
		const char *trimmed = text_trim(word);
		if (strcmp(trimmed, "noheader") == 0)
			query->omits_header = true;
		else if (strcmp(trimmed, "nounits") == 0)
			query->omits_units = true;
		else if (strcmp(trimmed, "csv") != 0)
			return fail(err, RMT_ERR_ARGUMENT,
				    "--format: '%s' is none of csv, noheader, nounits; rmtool gpu "
				    "info has other formats",
				    trimmed);
		text = text[length] ? text + length + 1 : NULL;
	}
	return RMT_OK;
}

static enum rmt_status check_request(const struct invocation *call, bool is_topology,
				     struct rmt_error *err)
{
	int queries = argument(call, &gpu_query_option).given +
		      argument(call, &process_query_option).given;
	int requests = queries + argument(call, &list_option).given + is_topology;
	int loops = argument(call, &loop_option).given + argument(call, &loop_ms_option).given;
	if (is_topology != argument(call, &matrix_option).given)
		return fail(err, RMT_ERR_ARGUMENT,
			    "smi has only topo -m; rmtool gpu topology shows more");
	if (!requests)
		return fail(err, RMT_ERR_ARGUMENT,
			    "smi needs -L, --query-gpu, --query-compute-apps or topo -m; for an "
			    "overview use rmtool top or rmtool gpu info");
	if (requests > 1)
		return fail(err, RMT_ERR_ARGUMENT,
			    "give only one of -L, --query-gpu, --query-compute-apps and topo -m");
	if (!queries && (loops || argument(call, &csv_option).given))
		return fail(err, RMT_ERR_ARGUMENT,
			    "--format, -l and -lms go with --query-gpu or --query-compute-apps");
	return loops > 1 ? fail(err, RMT_ERR_ARGUMENT, "give only one of -l and -lms") : RMT_OK;
}

static enum rmt_status parse_words(struct invocation *call, struct smi_query *query,
				   struct rmt_error *err)
{
	char **words = call->operands;
	bool is_topology = *words && strcmp(*words, "topo") == 0;
	for (words += is_topology; *words;)
		if (take_option(call, &words, err))
			return RMT_ERR_ARGUMENT;
	if (check_request(call, is_topology, err) ||
	    parse_format(argument(call, &csv_option).text, query, err))
		return RMT_ERR_ARGUMENT;
	query->interval = (int64_t)argument(call, &loop_option).number * SECOND +
			  (int64_t)argument(call, &loop_ms_option).number * MILLISECOND;
	const char *of_gpus = argument(call, &gpu_query_option).text;
	return smi_choose_columns(query, of_gpus ? smi_gpu_columns : smi_process_columns,
				  of_gpus ? of_gpus : argument(call, &process_query_option).text,
				  err);
}

static enum rmt_status answer(struct invocation *call, struct smi_query *query,
			      struct rmt_error *err)
{
	if (argument(call, &list_option).given)
		return smi_list(call, err);
	if (argument(call, &matrix_option).given)
		return smi_topology(call, err);
	bool is_of_gpus = argument(call, &gpu_query_option).given;
	if (smi_begin_csv(call, query, is_of_gpus ? smi_gpu_fields : smi_process_fields, err))
		return RMT_ERR_ARGUMENT;
	return (is_of_gpus ? smi_query_gpus : smi_query_processes)(call, query->interval, err);
}

static enum rmt_status run_smi(struct invocation *call, struct rmt_error *err)
{
	const struct front *front = call->front;
	struct smi_query query = { 0 };
	char devices[RMT_MAX_GPUS * GPU_TEXT_SIZE];
	if (parse_words(call, &query, err) || invocation_start_tracing(call, err))
		return err->status;
	const char *ids = argument(call, &id_option).text;
	if (ids && smi_resolve_serials(call, ids, devices, sizeof(devices), err))
		return err->status;
	call->caller.devices = ids ? devices : NULL;
	enum rmt_status status = answer(call, &query, err);
	call->caller.devices = NULL;
	call->front = front;
	return status;
}

const struct command smi_command = {
	.name = "smi",
	.summary = "Answer the queries that scripts put to nvidia-smi, in its formats",
	.details = "A link named nvidia-smi runs this command. A field that rmtool cannot read "
		   "prints [N/A]. A lost or hung GPU keeps its row, and makes the exit status 15.",
	.example = "rmtool smi --query-gpu=index,name,memory.used --format=csv,noheader,nounits",
	.options = OPTIONS(&list_option, &gpu_query_option, &process_query_option, &csv_option,
			   &id_option, &loop_option, &loop_ms_option, &matrix_option,
			   WAITING_OPTIONS, &source_option),
	.operands = "[topo -m]",
	.takes_raw_words = true,
	.run = run_smi,
};
