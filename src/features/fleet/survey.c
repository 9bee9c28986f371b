// SPDX-License-Identifier: MIT
/* Joins the answers to a few queries into a row for each GPU, and each host in trouble. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "features/fleet/query.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"
#include "lib/telemetry/clock_reasons.h"

/* As in deploy/prometheus/alerts.yml. `up` alone does not tell which targets are rmtool. */
#define REMEMBER_HOSTS "1d"
#define IDLE_BELOW "0.05"
#define GPU_LABELS "instance, gpu, uuid, pci_address"

enum {
	QUERY_SIZE = 8192,
	LIST_SIZE = 4096,
};

/* Two values of the health gauges. */
enum {
	HEALTH_UNKNOWN = 1,
	HEALTH_WARN = 2,
};

enum question {
	ASK_HOSTS,
	ASK_SILENT_HOSTS,
	ASK_HOST_HEALTH,
	ASK_HOST_CAUSE,
	ASK_STATE,
	ASK_HEALTH,
	ASK_CAUSE,
	ASK_REASON_MASK,
	ASK_SLOWDOWNS,
	ASK_IDLE,
	ASK_UTILIZATION,
	ASK_TEMPERATURE,
	ASK_MEMORY,
	ASK_PROCESSES,
	ASK_WORKLOADS,
	ASK_RECENT_WORKLOADS,
	QUESTIONS
};

/* @ stands for the user's matchers, $ for --idle-for, and # for the reasons that are listed. */
static const char *const queries[QUESTIONS] = {
	[ASK_HOSTS] = "min by (instance, simulated) (rmtool_driver_up{@})",
	[ASK_SILENT_HOSTS] = "max by (instance) (up{@} == 0 and on (job, instance) "
			     "max_over_time(rmtool_driver_up{@}[" REMEMBER_HOSTS "])) "
			     "unless on (instance) rmtool_driver_up{@}",
	[ASK_HOST_HEALTH] = "max by (instance) (rmtool_host_health{@})",
	[ASK_HOST_CAUSE] = "max by (instance, cause) (rmtool_host_health_cause{@})",
	[ASK_STATE] = "max by (" GPU_LABELS ", state) (rmtool_gpu_state{@})",
	[ASK_HEALTH] = "max by (" GPU_LABELS ") (rmtool_gpu_health{@})",
	[ASK_CAUSE] = "max by (" GPU_LABELS ", cause) (rmtool_gpu_health_cause{@})",
	[ASK_REASON_MASK] = "max by (" GPU_LABELS ") (rmtool_gpu_clocks_event_reasons{@})",
	[ASK_SLOWDOWNS] = "max by (" GPU_LABELS ", clocks_event_reason_names) "
			  "(rmtool_gpu_clocks_event_reason_names"
			  "{clocks_event_reason_names=~'#',@})",
	/* A GPU that was not yet watched that long ago is not known to have been idle. */
	[ASK_IDLE] = "max by (" GPU_LABELS ") "
		     "(max_over_time(rmtool_gpu_window_utilization_ratio{stat='max',@}[$])) "
		     "< " IDLE_BELOW " and on (" GPU_LABELS ") rmtool_gpu_utilization_ratio{@} "
		     "and on (" GPU_LABELS ") rmtool_gpu_utilization_ratio{@} offset $",
	[ASK_UTILIZATION] = "max by (" GPU_LABELS ") (rmtool_gpu_utilization_ratio{@}) * 100",
	[ASK_TEMPERATURE] = "max by (" GPU_LABELS ") (rmtool_gpu_temperature_celsius{@})",
	[ASK_MEMORY] = "max by (" GPU_LABELS ") (rmtool_gpu_mem_used_bytes{@})",
	[ASK_PROCESSES] = "max by (" GPU_LABELS ") (rmtool_gpu_processes{@})",
	[ASK_WORKLOADS] = "max by (" GPU_LABELS ", workload) (rmtool_job_processes{@})",
	[ASK_RECENT_WORKLOADS] = "max by (" GPU_LABELS ", workload) "
				 "(max_over_time(rmtool_job_processes{@}[1h])) "
				 "and on (instance, pci_address) rmtool_gpu_up{@} == 0",
};

struct survey {
	const struct fleet_request *request;
	struct rows *rows;
	struct fleet_totals *totals;
	json_object *answers[QUESTIONS]; /* each sorted by GPU */
};

/* The series of one answer that are about one GPU, or about a host as a whole. */
struct matches {
	json_object *answer;
	size_t first, end;
};

static void write_query(const char *pattern, const struct fleet_request *request,
			char query[QUERY_SIZE])
{
	char reasons[REASON_LIST_SIZE];
	clock_reasons_list(SLOWDOWN_REASONS | REASON_SW_POWER_CAP, "|", reasons);
	*query = '\0';
	for (; *pattern; pattern++) {
		if (*pattern == '@')
			text_append(query, QUERY_SIZE, "%s", request->match ? request->match : "");
		else if (*pattern == '#')
			text_append(query, QUERY_SIZE, "%s", reasons);
		else if (*pattern == '$')
			text_append(query, QUERY_SIZE, "%" PRId64 "ms",
				    request->idle_for / MILLISECOND);
		else
			text_append(query, QUERY_SIZE, "%c", *pattern);
	}
}

static int compare_gpus(json_object *a, json_object *b)
{
	int order = strverscmp(series_label(a, "instance"), series_label(b, "instance"));
	if (!order)
		order = strcmp(series_label(a, "pci_address"), series_label(b, "pci_address"));
	return order ? order : strcmp(series_label(a, "uuid"), series_label(b, "uuid"));
}

static int compare_series(const void *first, const void *second)
{
	static const char *const listed[] = { "workload", "clocks_event_reason_names" };
	json_object *a = *(json_object *const *)first;
	json_object *b = *(json_object *const *)second;
	int order = compare_gpus(a, b);
	for (size_t i = 0; !order && i < COUNT(listed); i++)
		order = strcmp(series_label(a, listed[i]), series_label(b, listed[i]));
	return order;
}

static struct matches find(const struct survey *survey, enum question question, json_object *gpu)
{
	json_object *answer = survey->answers[question];
	size_t count = json_object_array_length(answer);
	size_t first = 0;
	for (size_t above = count; first < above;) {
		size_t middle = first + (above - first) / 2;
		if (compare_gpus(json_object_array_get_idx(answer, middle), gpu) < 0)
			first = middle + 1;
		else
			above = middle;
	}
	size_t end = first;
	while (end < count && compare_gpus(json_object_array_get_idx(answer, end), gpu) == 0)
		end++;
	return (struct matches){ answer, first, end };
}

/* NAN if it has no such series. */
static double value_of(const struct survey *survey, enum question question, json_object *gpu)
{
	const struct matches found = find(survey, question, gpu);
	return found.first < found.end
		       ? series_value(json_object_array_get_idx(found.answer, found.first))
		       : NAN;
}

/* With commas between. A list that does not fit ends in "...". */
static const char *labels_of(const struct survey *survey, enum question question, json_object *gpu,
			     const char *label, char list[LIST_SIZE])
{
	const struct matches found = find(survey, question, gpu);
	*list = '\0';
	for (size_t i = found.first; i < found.end; i++) {
		const char *text = series_label(json_object_array_get_idx(found.answer, i), label);
		bool fits = strlen(list) + strlen(text) + sizeof(",,...") < LIST_SIZE;
		text_append(list, LIST_SIZE, "%s%s", *list ? "," : "", fits ? text : "...");
		if (!fits)
			break;
	}
	return list;
}

static const char *verdict_of(const struct survey *survey, enum question question,
			      json_object *subject)
{
	static const char *const verdicts[] = { "ok", "unknown", "warn", "fail" };
	double health = value_of(survey, question, subject);
	return health >= 0 && health <= 3 ? verdicts[(int)health] : "unknown";
}

static enum rmt_gap gap_of(const char *state)
{
	static const struct {
		const char *state;
		enum rmt_gap gap;
	} gaps[] = { { "asleep", RMT_GAP_ASLEEP },
		     { "lost", RMT_GAP_LOST },
		     { "hung", RMT_GAP_TIMEOUT },
		     { "stalled", RMT_GAP_STALE },
		     { "denied", RMT_GAP_NO_PERMISSION } };
	for (size_t i = 0; i < COUNT(gaps); i++)
		if (strcmp(gaps[i].state, state) == 0)
			return gaps[i].gap;
	return RMT_GAP_NO_SOURCE;
}

static enum fleet_status status_of(const struct survey *survey, json_object *gpu)
{
	const char *verdict = verdict_of(survey, ASK_HEALTH, gpu);
	enum rmt_gap gap = gap_of(series_label(gpu, "state"));
	char slowdowns[LIST_SIZE];
	labels_of(survey, ASK_SLOWDOWNS, gpu, "clocks_event_reason_names", slowdowns);
	/* One that is late may only be waiting for a lock, so its verdict decides. */
	if (!strcmp(verdict, "fail") || gap == RMT_GAP_LOST || gap == RMT_GAP_NO_PERMISSION ||
	    gap == RMT_GAP_STALE)
		return FLEET_SICK;
	/* A slowdown also makes the verdict a warning, so it is tested first. */
	if (clock_reasons_named(slowdowns) & SLOWDOWN_REASONS)
		return FLEET_THROTTLED;
	if (!strcmp(verdict, "warn"))
		return FLEET_SICK;
	if (gap == RMT_GAP_ASLEEP || !isnan(value_of(survey, ASK_IDLE, gpu)))
		return FLEET_IDLE;
	return strcmp(verdict, "ok") ? FLEET_UNKNOWN : FLEET_OK;
}

static bool is_listed(const struct survey *survey, enum fleet_status status)
{
	return status <= FLEET_IDLE || survey->request->wants_all;
}

static struct row *add_row(const struct survey *survey, json_object *series,
			   enum fleet_status status)
{
	struct rows *rows = survey->rows;
	struct row *row = rows_add(rows);
	for (size_t i = 0; row && i < rows->field_count; i++)
		row->values[i].gap = gap_of(series_label(series, "state"));
	row_set_text(rows, row, "instance", series_label(series, "instance"));
	row_set_text(rows, row, "status", FLEET_STATUS_NAMES[status]);
	return row;
}

static void set_number(const struct survey *survey, struct row *row, const char *name, double value)
{
	if (fabs(value) < 0x1p62)
		row_set(survey->rows, row, name, (int64_t)(value + (value < 0 ? -0.5 : 0.5)));
}

static void add_gpu(const struct survey *survey, json_object *gpu, enum fleet_status status)
{
	static const char *const labels[] = { "uuid", "pci_address", "state" };
	struct rows *rows = survey->rows;
	struct row *row = add_row(survey, gpu, status);
	char list[LIST_SIZE];
	uint64_t index = 0;
	for (size_t i = 0; i < COUNT(labels); i++)
		if (*series_label(gpu, labels[i]))
			row_set_text(rows, row, labels[i], series_label(gpu, labels[i]));
	if (parse_integer(series_label(gpu, "gpu"), &index, NULL) == RMT_OK)
		row_set(rows, row, "index", index);
	row_set_text(rows, row, "verdict", verdict_of(survey, ASK_HEALTH, gpu));
	row_set_text(rows, row, "cause", labels_of(survey, ASK_CAUSE, gpu, "cause", list));
	set_number(survey, row, "gpu_utilization_percent", value_of(survey, ASK_UTILIZATION, gpu));
	set_number(survey, row, "temperature_c", value_of(survey, ASK_TEMPERATURE, gpu));
	set_number(survey, row, "mem_used_bytes", value_of(survey, ASK_MEMORY, gpu));
	/* A list has no series if it is empty, but also if it is unknown. */
	if (*labels_of(survey, ASK_SLOWDOWNS, gpu, "clocks_event_reason_names", list) ||
	    !isnan(value_of(survey, ASK_REASON_MASK, gpu)))
		row_set_text(rows, row, "slowdowns", list);
	if (*labels_of(survey, ASK_WORKLOADS, gpu, "workload", list) ||
	    !isnan(value_of(survey, ASK_PROCESSES, gpu)))
		row_set_text(rows, row, "workloads", list);
	row_set_text(rows, row, "recent_workloads",
		     labels_of(survey, ASK_RECENT_WORKLOADS, gpu, "workload", list));
	survey->totals->has_recent_workloads |= *list != '\0';
}

static enum fleet_status status_of_host(const struct survey *survey, json_object *host)
{
	double health = value_of(survey, ASK_HOST_HEALTH, host);
	if (series_value(host) == 0)
		return FLEET_DOWN;
	if (health >= HEALTH_WARN)
		return FLEET_SICK;
	/* An older server has no such series. */
	return health >= HEALTH_UNKNOWN ? FLEET_UNKNOWN : FLEET_OK;
}

/* Counts those of this status. A sound host has no row, since its GPUs have theirs. */
static void add_hosts(const struct survey *survey, enum question question, enum fleet_status status)
{
	const char *why_down =
		question == ASK_HOSTS ? "its driver cannot be used" : "Prometheus cannot scrape it";
	json_object *answer = survey->answers[question];
	for (size_t i = 0; i < json_object_array_length(answer); i++) {
		json_object *host = json_object_array_get_idx(answer, i);
		char cause[LIST_SIZE];
		if (status_of_host(survey, host) != status)
			continue;
		survey->totals->hosts++;
		survey->totals->hosts_by_status[status]++;
		survey->totals->is_simulated |= !strcmp(series_label(host, "simulated"), "true");
		if (status == FLEET_OK || !is_listed(survey, status))
			continue;
		struct row *row = add_row(survey, host, status);
		if (!isnan(value_of(survey, ASK_HOST_HEALTH, host)))
			row_set_text(survey->rows, row, "verdict",
				     verdict_of(survey, ASK_HOST_HEALTH, host));
		labels_of(survey, ASK_HOST_CAUSE, host, "cause", cause);
		row_set_text(survey->rows, row, "cause",
			     *cause || status != FLEET_DOWN ? cause : why_down);
	}
}

static enum rmt_status add_rows(const struct survey *survey, struct rmt_error *err)
{
	json_object *gpus = survey->answers[ASK_STATE];
	size_t count = survey->totals->gpus = json_object_array_length(gpus);
	uint8_t *statuses = calloc(count + 1, sizeof(*statuses));
	if (!statuses)
		return fail_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		statuses[i] = status_of(survey, json_object_array_get_idx(gpus, i));
		survey->totals->gpus_by_status[statuses[i]]++;
	}
	add_hosts(survey, ASK_SILENT_HOSTS, FLEET_DOWN);
	for (enum fleet_status status = 0; status < FLEET_STATUSES; status++) {
		add_hosts(survey, ASK_HOSTS, status);
		for (size_t i = 0; is_listed(survey, status) && i < count; i++)
			if (statuses[i] == status)
				add_gpu(survey, json_object_array_get_idx(gpus, i), status);
	}
	free(statuses);
	return RMT_OK;
}

enum rmt_status fleet_survey(const struct fleet_request *request, struct rows *rows,
			     struct fleet_totals *totals, struct rmt_error *err)
{
	struct survey survey = { request, rows, totals };
	struct prometheus server;
	enum rmt_status status = prometheus_open(&server, request, err);
	for (enum question question = 0; !status && question < QUESTIONS; question++) {
		char query[QUERY_SIZE];
		write_query(queries[question], request, query);
		status = prometheus_query(&server, query, &survey.answers[question], err);
		if (!status)
			json_object_array_sort(survey.answers[question], compare_series);
	}
	if (!status)
		status = add_rows(&survey, err);
	if (!status && !totals->hosts)
		status = fail(err, RMT_ERR_NOT_FOUND, "%s has no series from rmtool serve%s",
			      server.name,
			      request->match ? " that fits --match" : "; check its scrape_configs");
	if (*server.warning)
		text_format(totals->warning, sizeof(totals->warning),
			    "hosts may be missing, since Prometheus warns: %s", server.warning);
	for (enum question question = 0; question < QUESTIONS; question++)
		json_object_put(survey.answers[question]);
	prometheus_close(&server);
	return status;
}
