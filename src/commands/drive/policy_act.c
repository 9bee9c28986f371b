// SPDX-License-Identifier: MIT
/* Carries a decision out through the command that a person would type. */
#include <inttypes.h>

#include "command/subcall.h"
#include "command/table.h"
#include "commands/drive/policy.h"
#include "lib/base/text.h"

enum {
	NUMBER_TEXT_SIZE = 32
};

struct policy_subcall {
	struct subcall sub;
	policy_row_taker *take;
	void *context;
};

/* A front's `say` has no context. */
static struct rmt_error last_remark;

static void keep_remark(const char *line)
{
	text_copy(last_remark.message, sizeof(last_remark.message), line);
}

static enum rmt_status take_rows(struct invocation *call, struct rmt_error *err)
{
	const struct policy_subcall *policy_subcall = (const struct policy_subcall *)call;
	if (call->rows.out_of_memory)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	for (size_t i = 0; policy_subcall->take && i < call->rows.count; i++)
		policy_subcall->take(&call->rows, call->rows.items[i], policy_subcall->context);
	return RMT_OK;
}

enum rmt_status policy_call(struct invocation *outer, const struct command *command,
			    const char *const *options, policy_row_taker *take, void *context,
			    struct rmt_error *err)
{
	struct policy_subcall policy_subcall = { .take = take, .context = context };
	enum rmt_status worst = outer->caller.worst;
	enum rmt_status status =
		subcall_begin(&policy_subcall.sub, outer, command, "all", take_rows, err);
	/* A sick holder would otherwise be complained of at every look. */
	policy_subcall.sub.front.announce = outer->front->say;
	if (!argument(outer, &trace_option).given)
		policy_subcall.sub.call.caller.say = keep_remark;
	text_copy(last_remark.message, sizeof(last_remark.message), "its holder did not answer");
	for (; !status && *options; options += 2)
		status =
			invocation_give(&policy_subcall.sub.call,
					command_option_named(command, options[0]), options[1], err);
	if (!status)
		status = subcall_run(&policy_subcall.sub, err);
	outer->caller.worst = worst;
	if (!status && policy_subcall.sub.call.caller.worst)
		return fail(err, never_ok(policy_subcall.sub.call.caller.worst), "%s",
			    last_remark.message);
	return status;
}

static void take_id(const struct rows *rows, struct row *row, void *decision)
{
	((struct decision *)decision)->reservation = row_value(rows, row, "id")->number;
}

static enum rmt_status reserve(struct invocation *call, const char *gpu, struct decision *decision,
			       struct rmt_error *err)
{
	const struct rule *rule = decision->rule;
	char owner[OWNER_SIZE];
	char channels[NUMBER_TEXT_SIZE];
	char memory[NUMBER_TEXT_SIZE];
	text_format(owner, sizeof(owner), POLICY_OWNER_PREFIX "%s", rule->name);
	text_format(channels, sizeof(channels), "%" PRIu64, rule->channels);
	text_format(memory, sizeof(memory), "%" PRIu64, rule->memory);
	const char *const options[] = {
		"device", gpu,	    "owner", owner,    "size",
		channels, "memory", memory,  "engine", RULE_ENGINE_NAMES[rule->engine],
		NULL
	};
	return policy_call(call, &reservation_create_command, options, take_id, decision, err);
}

static void take_timeslice(const struct rows *rows, struct row *row, void *decision)
{
	((struct decision *)decision)->earlier_timeslice =
		(int64_t)row_value(rows, row, "timeslice_us")->number * MICROSECOND;
}

static enum rmt_status set_timeslice(struct invocation *call, const char *gpu, const char *channel,
				     struct decision *decision, struct rmt_error *err)
{
	char time[NUMBER_TEXT_SIZE];
	text_format(time, sizeof(time), "%" PRId64 "us", decision->timeslice / MICROSECOND);
	const char *const reading[] = { "device", gpu, "channel", channel, NULL };
	const char *const setting[] = {
		"device", gpu, "channel", channel, "timeslice", time, NULL
	};
	enum rmt_status status =
		policy_call(call, &engine_config_command, reading, take_timeslice, decision, err);
	return status ? status
		      : policy_call(call, &engine_config_command, setting, NULL, NULL, err);
}

enum rmt_status policy_act(struct invocation *call, const struct world *world,
			   struct decision *decision, struct rmt_error *err)
{
	char gpu[PCI_ADDRESS_SIZE];
	char id[NUMBER_TEXT_SIZE];
	char channel[NUMBER_TEXT_SIZE];
	format_pci_address(gpu, world->gpus[decision->gpu].address);
	text_format(id, sizeof(id), "%" PRIu64, decision->reservation);
	text_format(channel, sizeof(channel), "%" PRIu64, decision->channel.number);
	const char *const by_id[] = { "id", id, NULL };
	const char *const by_channel[] = { "device", gpu, "channel", channel, NULL };
	switch (decision->kind) {
	case DECIDE_RESERVE:
		return reserve(call, gpu, decision, err);
	case DECIDE_RELEASE:
		return policy_call(call, &reservation_release_command, by_id, NULL, NULL, err);
	case DECIDE_STOP:
		return policy_call(call, &engine_stop_command, by_channel, NULL, NULL, err);
	case DECIDE_START:
		return policy_call(call, &engine_start_command, by_channel, NULL, NULL, err);
	default:
		return set_timeslice(call, gpu, channel, decision, err);
	}
}
