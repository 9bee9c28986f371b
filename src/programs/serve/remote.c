// SPDX-License-Identifier: MIT
#include "programs/serve/remote.h"

#include <string.h>

#include "commands/fleet/relay.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "programs/serve/http/access.h"
#include "programs/serve/runner.h"
#include "programs/serve/server.h"
#include "runtime/report/writer.h"

enum {
	REFUSALS_LOGGED_A_MINUTE = 20
};

static enum rmt_status take_options(const struct remote_request *request, struct invocation *call,
				    struct rmt_error *err)
{
	if (request->option_count > REMOTE_MAX_OPTIONS)
		return fail(err, RMT_ERR_ARGUMENT, "there are more than %d options",
			    REMOTE_MAX_OPTIONS);
	for (size_t i = 0; i < request->option_count; i++)
		if (remote_option_give(call, request->options[i].name, request->options[i].value,
				       err))
			return RMT_ERR_ARGUMENT;
	return remote_options_finish(call, err);
}

/* Only options that were understood are logged, so a misplaced token never is. */
static void log_change(const struct remote_request *request, const struct invocation *call,
		       const char *outcome)
{
	char line[500] = "";
	for (size_t i = 0; call->command->options[i]; i++)
		if (call->arguments[i].given && call->command->options[i] != &format_option)
			text_append(line, sizeof(line), " --%s%s%.100s",
				    call->command->options[i]->name,
				    *call->arguments[i].text ? "=" : "", call->arguments[i].text);
	sayf("change from %s by %s: %s%s: %s", request->caller.peer, request->caller.transport,
	     request->command, line, outcome);
}

/* Anyone can be refused, and must not fill the disk that way. The counter has them all. */
static bool may_log_refusal(void)
{
	static _Atomic int64_t minute, count;
	int64_t now = clock_now() / (60 * SECOND);
	if (atomic_exchange(&minute, now) != now)
		count = 0;
	return ++count <= REFUSALS_LOGGED_A_MINUTE;
}

/* What it made, such as a handle, or why it failed. */
static void log_outcome(const struct remote_request *request, struct remote_reply *reply)
{
	char outcome[sizeof(reply->error.message) + 16] = "done";
	char number[NUMBER_SIZE];
	const struct rows *rows = &reply->call.rows;
	const char *name = reply->call.command->result;
	const struct value *made =
		name && rows->count ? row_value(rows, rows->items[0], name) : NULL;
	if (reply->error.status || reply->call.caller.worst)
		text_format(outcome, sizeof(outcome), "%s: %s",
			    reply->refusal ? "refused" : "failed",
			    reply->error.status ? reply->error.message : reply->remarks);
	else if (made && !made->gap)
		text_append(outcome, sizeof(outcome), ", %s %s", name,
			    value_text(rows->fields[made - rows->items[0]->values], made, number));
	log_change(request, &reply->call, text_trim(outcome));
}

void remote_call(const struct remote_request *request, struct remote_reply *reply)
{
	const struct command *command = remote_command_named(request->command);
	bool changes = command && command->remote == REMOTE_CHANGE;
	*reply = (struct remote_reply){ 0 };
	reply->refusal =
		access_check(&request->caller, changes ? MAY_CHANGE : MAY_READ, &reply->error);
	if (!command) {
		if (reply->refusal)
			return;
		reply->refusal = REFUSAL_NO_COMMAND;
		error_set(&reply->error, RMT_ERR_NOT_FOUND,
			  "'%.80s' is no remote command; /openapi.json lists them",
			  request->command);
		return;
	}
	invocation_begin(&reply->call, command, NULL);
	if (!reply->refusal && !take_options(request, &reply->call, &reply->error)) {
		/* So that the log has it even if the server dies meanwhile. */
		if (changes)
			log_change(request, &reply->call, "started");
		runner_run(request, reply);
	}
	/* No GPU could do it, so the complaint is the whole outcome. */
	if (!reply->error.status && reply->call.caller.worst && !reply->call.rows.count)
		error_set(&reply->error, reply->call.caller.worst, "%.*s",
			  (int)strcspn(reply->remarks, "\n"), reply->remarks);
	if (changes && (!reply->refusal || reply->refusal == REFUSAL_BUSY || may_log_refusal()))
		log_outcome(request, reply);
}
