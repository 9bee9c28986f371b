// SPDX-License-Identifier: MIT
#include "features/fleet/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "command/invocation.h"
#include "command/table.h"
#include "lib/base/clock.h"
#include "lib/base/input_file.h"
#include "lib/base/parts.h"
#include "lib/base/text.h"

enum {
	MAX_MATCH = 1000
};

static enum rmt_status check_match(const char *text, struct rmt_error *err)
{
	if (strlen(text) > MAX_MATCH)
		return fail(err, RMT_ERR_ARGUMENT, "it has at most %d bytes", MAX_MATCH);
	if (*text == '{' || !strpbrk(text, "\"'`"))
		return fail(
			err, RMT_ERR_ARGUMENT,
			"write matchers with quotes and no braces, as in --match='job=\"gpus\"'");
	return RMT_OK;
}

static const struct command_option prometheus_option = {
	.name = "prometheus",
	TAKES_TEXT("URL"),
	.required = true,
	.help = "The Prometheus that scrapes rmtool serve on each host",
};

static const struct command_option every_gpu_option = {
	.name = "all",
	.help = "Also list the other GPUs, and hosts of unknown health",
};

static const struct command_option idle_option = {
	.name = "idle-for",
	.type = OPTION_DURATION,
	.initial = "10m",
	.least = SECOND,
	.help = "A GPU is idle once its load has stayed under 5% for this long",
};

static const struct command_option match_option = {
	.name = "match",
	TAKES_TEXT("MATCHERS"),
	.check = check_match,
	.help = "Only the hosts with these target labels, such as 'cluster=\"a\"'",
};

static const struct command_option token_option = {
	.name = "token-file",
	TAKES_TEXT("FILE"),
	.help = "A bearer token to send",
};

static const struct command_option ca_option = {
	.name = "ca-file",
	TAKES_TEXT("FILE"),
	.help = "PEM certificates to trust for https",
};

static const struct command_option query_timeout_option = {
	.name = "timeout",
	.type = OPTION_DURATION,
	.initial = "30s",
	.least = MILLISECOND,
	.most = HOUR,
	.help = "How long each query may take",
};

static const struct field fleet_fields[] = {
	{ "instance", NULL, "The host, as Prometheus names it", FIELD_TEXT, .role = ROLE_KEY },
	{ "index", "GPU", "The GPU's index there; none in a row about the host itself",
	  FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "uuid", NULL, "The GPU's lasting identity", FIELD_TEXT, .role = ROLE_KEY },
	{ "pci_address", NULL, "PCI address, as in sysfs", FIELD_TEXT, .role = ROLE_KEY },
	{ "status", NULL, "down (a whole host), sick, throttled, idle, unknown or ok", FIELD_TEXT,
	  .role = ROLE_GAUGE },
	{ "state", NULL, "ok, asleep, lost, hung, denied, stalled, starting or released",
	  FIELD_TEXT },
	{ "verdict", NULL, "Its health: ok, warn, fail or unknown", FIELD_TEXT },
	{ "cause", NULL, "What is wrong; empty if nothing is", FIELD_TEXT },
	{ "slowdowns", NULL, "What holds its clocks down", FIELD_LIST, .role = ROLE_GAUGE },
	{ "gpu_utilization_percent", "UTIL", "Share of time that it was busy", FIELD_UNSIGNED,
	  UNIT_PERCENT, ROLE_GAUGE },
	{ "temperature_c", "TEMP", "Its temperature", FIELD_SIGNED, UNIT_CELSIUS, ROLE_GAUGE },
	{ "mem_used_bytes", "MEM-USED", "Video memory in use", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "workloads", NULL, "The jobs, pods and containers on it", FIELD_LIST,
	  .role = ROLE_GAUGE },
	{ "recent_workloads", NULL, "If it does not answer, those seen on it in the last hour",
	  FIELD_LIST, .role = ROLE_GAUGE },
	{ 0 },
};

static void sum_up(struct invocation *call, const struct fleet_totals *totals)
{
	const size_t *hosts = totals->hosts_by_status;
	const size_t *gpus = totals->gpus_by_status;
	char line[256];
	text_format(line, sizeof(line), "%zu host%s, %zu down", totals->hosts,
		    totals->hosts == 1 ? "" : "s", hosts[FLEET_DOWN]);
	for (enum fleet_status status = FLEET_SICK; status < FLEET_OK; status++)
		if (hosts[status])
			text_append(line, sizeof(line), ", %zu %s", hosts[status],
				    FLEET_STATUS_NAMES[status]);
	text_append(line, sizeof(line), "; %zu GPU%s", totals->gpus, totals->gpus == 1 ? "" : "s");
	/* Beside a host in trouble, "0 sick" would read as all being well. */
	bool omits_sick = !gpus[FLEET_SICK] && (hosts[FLEET_DOWN] || hosts[FLEET_SICK]);
	for (enum fleet_status status = FLEET_SICK + omits_sick; status < FLEET_STATUSES; status++)
		text_append(line, sizeof(line), ", %zu %s", gpus[status],
			    FLEET_STATUS_NAMES[status]);
	remark(call, NULL, line);
}

static enum rmt_status show_status(struct invocation *call, struct rmt_error *err)
{
	struct fleet_request request = {
		.url = argument(call, &prometheus_option).text,
		.ca_file = argument(call, &ca_option).text,
		.match = argument(call, &match_option).text,
		.timeout = (int64_t)argument(call, &query_timeout_option).number,
		.idle_for = (int64_t)argument(call, &idle_option).number,
		.wants_all = argument(call, &every_gpu_option).given,
	};
	const char *token_path = argument(call, &token_option).text;
	struct fleet_totals totals = { 0 };
	fleet_surveyor *survey = NULL;
	char *token = NULL;
	enum rmt_status status = part_load(PART_FLEET, "fleet_survey", (void **)&survey, err);
	if (!status && token_path)
		status = input_load_token(token_path, &token, err);
	request.token = token;
	if (!status)
		status = survey(&request, &call->rows, &totals, err);
	free(token);
	if (!status && *totals.warning)
		remark(call, NULL, totals.warning);
	call->report.simulated = totals.is_simulated;
	if (call->report.format == FORMAT_TABLE && !totals.has_recent_workloads)
		invocation_hide(call, "recent_workloads");
	if (!status && call->report.format == FORMAT_TABLE)
		sum_up(call, &totals);
	return status;
}

const struct command fleet_status_command = {
	.name = "fleet status",
	.summary =
		"Ask Prometheus for sick hosts, and sick, throttled and idle GPUs with their jobs",
	.details = "It needs no GPU. The exit status is 0 whenever Prometheus knows some host.",
	.example = "rmtool fleet status --prometheus=http://127.0.0.1:9090",
	.options = OPTIONS(&prometheus_option, &every_gpu_option, &idle_option, &match_option,
			   &token_option, &ca_option, &query_timeout_option, OUTPUT_OPTIONS),
	.subject = "fleet",
	.fields = FIELD_GROUPS(fleet_fields),
	.table_columns = "instance,index,status,gpu_utilization_percent,temperature_c,"
			 "mem_used_bytes,workloads,recent_workloads,cause,slowdowns",
	.run = show_status,
};
