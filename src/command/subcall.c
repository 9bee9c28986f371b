// SPDX-License-Identifier: MIT
#include "command/subcall.h"

#include "runtime/worker/calls.h"

static bool is_inherited(const struct command_option *option)
{
	return option != &format_option && option != &fields_option &&
	       (option != &trace_option || !calls_are_traced());
}

enum rmt_status subcall_begin(struct subcall *sub, struct invocation *outer,
			      const struct command *command, const char *fields,
			      enum rmt_status (*take)(struct invocation *call,
						      struct rmt_error *err),
			      struct rmt_error *err)
{
	sub->outer = outer;
	sub->front = *outer->front;
	sub->front.emit = take;
	invocation_begin(&sub->call, command, &sub->front);
	sub->call.caller.skips_remake = outer->caller.skips_remake;
	for (size_t i = 0; command->options[i]; i++) {
		struct argument inherited = argument(outer, command->options[i]);
		if (inherited.given && is_inherited(command->options[i]))
			sub->call.arguments[i] = inherited;
	}
	return invocation_give(&sub->call, &fields_option, fields, err);
}

enum rmt_status subcall_run(struct subcall *sub, struct rmt_error *err)
{
	enum rmt_status status = invocation_finish(&sub->call, err);
	if (!status)
		status = invocation_run(&sub->call, err);
	if (sub->call.caller.worst)
		sub->outer->caller.worst = sub->call.caller.worst;
	return status;
}
