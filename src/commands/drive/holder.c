// SPDX-License-Identifier: MIT
/* The hidden command that is a holder, and the way a forwarded command line runs in it. */
#include <sys/stat.h>

#include "command/table.h"
#include "commands/drive/holder_request.h"
#include "commands/drive/session.h"

static enum rmt_status run_command(const struct packet *request, FILE *result,
				   struct outcome *outcome)
{
	static const struct front front = { .say = holder_say };
	struct session session = { .input.fd = request->fd, .began = clock_now() };
	struct invocation *call = &session.call;
	struct rmt_error *err = &outcome->error;
	struct stat facts;
	if (request->fd >= 0 && fstat(request->fd, &facts) == 0)
		session.input.size = facts.st_size;
	enum rmt_status status = holder_request_read(request, &front, call, err);
	if (status)
		return status;
	unsigned flags = (argument(call, &trace_option).given ? REQUEST_TRACED : 0) |
			 (call->caller.allows_untested_driver ? REQUEST_ALLOWS_UNTESTED_DRIVER : 0);
	status = holder_lock(flags, &session.context, err);
	if (status)
		return status;
	status = call->command->in_holder(&session, err);
	holder_unlock();
	if (!status && call->rows.out_of_memory)
		status = fail(err, RMT_ERR_FAILED, "the holder is out of memory");
	if (!status)
		rows_encode(result, &call->rows);
	outcome->worst = call->caller.worst;
	rows_clear(&call->rows);
	return status;
}

static enum rmt_status hold(struct invocation *call, struct rmt_error *err)
{
	(void)call;
	return holder_run(run_command, err);
}

const struct command holder_command = {
	.name = "holder",
	.summary = "Keep a GPU's objects alive between commands",
	.example = "rmtool mem alloc -d 0 --size=1M",
	.is_hidden = true,
	.run = hold,
};
