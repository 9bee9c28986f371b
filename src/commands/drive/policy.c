// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "command/table.h"
#include "commands/drive/session.h"
#include "features/policy/dry_run.h"
#include "features/policy/run.h"
#include "lib/base/text.h"

static const struct field rule_fields[] = {
	{ "rule", NULL, "Its name", FIELD_TEXT, .role = ROLE_KEY },
	{ "line", NULL, "Where it starts", FIELD_UNSIGNED },
	{ "action", NULL, "reserve, release, stop or timeslice", FIELD_TEXT },
	{ "gpus", NULL, "The GPUs that it is about", FIELD_TEXT },
	{ "what", NULL, "What it reserves, or acts on", FIELD_TEXT },
	{ "after_ns", "AFTER", "How long a condition must last", FIELD_UNSIGNED, UNIT_NANOSECONDS },
	{ "hold_ns", "HOLD", "How long a change then stands", FIELD_UNSIGNED, UNIT_NANOSECONDS },
	{ "when", NULL, "The condition on which it acts", FIELD_TEXT },
	{ "until", NULL, "The condition on which that is undone", FIELD_TEXT },
	{ 0 },
};

static void set_condition(struct rows *rows, struct row *row, const char *name,
			  const struct condition *condition)
{
	char text[REASON_SIZE] = "";
	for (size_t i = 0; i < condition->count; i++) {
		const char *joint = condition->terms[i].follows_or ? " or " : " and ";
		text_append(text, sizeof(text), "%s%s", i ? joint : "", condition->terms[i].text);
	}
	row_set_text(rows, row, name, text);
}

static void describe_reservation(const struct rule *rule, char *out, size_t size)
{
	text_copy(out, size, rule->memory ? size_text(rule->memory).text : "");
	if (rule->channels)
		text_append(out, size, "%s%u %s channel%s", rule->memory ? " and " : "",
			    (unsigned)rule->channels, RULE_ENGINE_NAMES[rule->engine],
			    rule->channels == 1 ? "" : "s");
	text_append(out, size, " on %u GPU%s", (unsigned)rule->count, rule->count == 1 ? "" : "s");
}

static void describe_objects(const struct rule *rule, char *out, size_t size)
{
	text_format(out, size, "%s %s",
		    rule->engine == RULE_ENGINE_ANY ? "all" : RULE_ENGINE_NAMES[rule->engine],
		    rule->action == ACTION_RELEASE ? "reservations" : "channels");
	if (*rule->owner)
		text_append(out, size, " of %s", rule->owner);
	if (rule->timeslice)
		text_append(out, size, " to %s", duration_text(rule->timeslice).text);
}

static void add_rule(struct rows *rows, const struct rule *rule)
{
	struct row *row = rows_add(rows);
	char what[160];
	if (rule->action == ACTION_RESERVE)
		describe_reservation(rule, what, sizeof(what));
	else
		describe_objects(rule, what, sizeof(what));
	row_set_text(rows, row, "rule", rule->name);
	row_set(rows, row, "line", rule->line);
	row_set_text(rows, row, "action", ACTION_NAMES[rule->action]);
	row_set_text(rows, row, "gpus", *rule->gpu_list ? rule->gpu_list : "all");
	row_set_text(rows, row, "what", what);
	row_set(rows, row, "after_ns", rule->after);
	row_set(rows, row, "hold_ns", rule->hold);
	set_condition(rows, row, "when", &rule->when);
	set_condition(rows, row, "until", &rule->until);
}

static enum rmt_status check(struct invocation *call, struct rmt_error *err)
{
	struct policy *policy = malloc(sizeof(*policy));
	enum rmt_status status =
		policy ? policy_load(call->operands[0], policy, err) : fail_no_memory(err);
	for (size_t i = 0; !status && i < policy->count; i++)
		add_rule(&call->rows, &policy->rules[i]);
	free(policy);
	return status;
}

const struct command policy_check_command = {
	.name = "policy check",
	.summary = "Read a policy file, and list its rules or name the line of a mistake",
	.details = "It needs no GPU, so it does not check that those named exist; policy run "
		   "--dry-run does.",
	.example = "rmtool policy check policy.ini",
	.options = OPTIONS(OUTPUT_OPTIONS),
	.operands = "FILE",
	.least_operands = 1,
	.most_operands = 1,
	.subject = "policy_rule",
	.fields = FIELD_GROUPS(rule_fields),
	.table_columns = "rule,action,gpus,what,after_ns,hold_ns,when,until",
	.run = check,
};

static const struct command_option dry_run_option = {
	.name = "dry-run",
	.help = "Log the decisions, and change nothing",
};

static const struct command_option looks_option = {
	.name = "count",
	.type = OPTION_INTEGER,
	.least = 1,
	.help = "End after this many looks at the GPUs",
};

static const struct field decision_fields[] = {
	{ "rule", NULL, "The rule that decided", FIELD_TEXT, .role = ROLE_KEY },
	{ "decision", NULL, "reserve, release, stop, start, timeslice, or wait if it cannot act",
	  FIELD_TEXT, .role = ROLE_KEY },
	{ "reservation", NULL, "The reservation's id", FIELD_UNSIGNED },
	{ "channel", NULL, "The channel's number", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "timeslice_us", "SLICE", "The channel's new timeslice", FIELD_UNSIGNED,
	  UNIT_MICROSECONDS },
	{ "result", NULL, "done, failed or dry_run; empty for wait", FIELD_TEXT },
	{ "reason", NULL, "Why, with the readings", FIELD_TEXT },
	{ "error", NULL, "Why it failed, or empty", FIELD_TEXT },
	{ 0 },
};

static void add_decision(void *context, const struct decision *decision,
			 const struct world_gpu *gpu, const char *error)
{
	static const char *const names[] = { "reserve", "release",   "stop",
					     "start",	"timeslice", "wait" };
	struct invocation *call = context;
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	const char *result = argument(call, &dry_run_option).given ? "dry_run"
			     : decision->is_done		   ? "done"
								   : "failed";
	bool is_on_channel = decision->kind >= DECIDE_STOP && decision->kind <= DECIDE_TIMESLICE;
	row_set_text(rows, row, "rule", decision->rule_name);
	row_set_text(rows, row, "decision", names[decision->kind]);
	row_set_text(rows, row, "result", decision->kind == DECIDE_WAIT ? "" : result);
	row_set_text(rows, row, "reason", decision->reason);
	row_set_text(rows, row, "error", error);
	if (gpu) {
		row_set(rows, row, "index", gpu->index);
		row_set_text(rows, row, "pci_address", pci_name(gpu->address).text);
	}
	/* What a dry run only pretends to have made or read has no number. */
	if (decision->reservation && decision->reservation < FIRST_DRY_RUN_ID)
		row_set(rows, row, "reservation", decision->reservation);
	if (is_on_channel && decision->channel.holder < FIRST_DRY_RUN_ID)
		row_set(rows, row, "channel", decision->channel.number);
	if (decision->timeslice)
		row_set(rows, row, "timeslice_us", decision->timeslice / MICROSECOND);
	if (*error && !invocation_wants(call, "error"))
		remark(call, NULL, error);
}

static enum rmt_status emit_decisions(void *context, bool *is_closed, struct rmt_error *err)
{
	struct invocation *call = context;
	enum rmt_status status =
		call->rows.count && !call->is_closed ? invocation_emit(call, err) : RMT_OK;
	*is_closed = call->is_closed;
	return status;
}

static enum rmt_status run(struct invocation *call, struct rmt_error *err)
{
	struct policy_request request = { .caller = &call->caller,
					  .path = call->operands[0],
					  .is_dry_run = argument(call, &dry_run_option).given,
					  .evaluations = argument(call, &looks_option).number,
					  .log = { add_decision, emit_decisions, call } };
	if (!call->report.stream)
		return fail(err, RMT_ERR_ARGUMENT,
			    "that format holds one instant, and this is a log; use json or influx");
	return policy_run(&request, err);
}

const struct command policy_run_command = {
	.name = "policy run",
	.summary = "Keep reservations, stop channels and set timeslices by rules",
	.details =
		"It prints a row for each decision. SIGHUP reads the file again; a bad one "
		"leaves the old rules running. However it ends, stopped channels are started and "
		"timeslices restored, but reservations stay for the next run.",
	.example = "rmtool policy run policy.ini --dry-run",
	.options = OPTIONS(&dry_run_option, &looks_option, &untested_driver_option, OUTPUT_OPTIONS,
			   WAITING_OPTIONS),
	.operands = "FILE",
	.least_operands = 1,
	.most_operands = 1,
	.subject = "policy_decision",
	.fields = FIELD_GROUPS(holder_fields, decision_fields),
	.table_columns = "rule,decision,index,reservation,channel,timeslice_us,result,reason",
	.streams = true,
	.run = run,
};
