// SPDX-License-Identifier: MIT
#include "commands/drive/forward.h"

#include <unistd.h>

#include "commands/drive/holder_request.h"
#include "runtime/holder/holder_call.h"

static enum rmt_status choose_gpus(const struct command *command, const struct forwarding *how,
				   struct holder_calls *calls, struct rmt_error *err)
{
	if (how->to_holders) {
		holder_calls_add_running(calls);
		return RMT_OK;
	}
	if (how->gpu) {
		holder_calls_add(calls, how->gpu);
		return RMT_OK;
	}
	enum rmt_status status = holder_calls_choose(calls, err);
	if (status || calls->count <= 1 || command->reach == REACH_EACH_GPU)
		return status;
	return fail(err, RMT_ERR_ARGUMENT,
		    "this is about one GPU, and there are %zu to choose from; name it with --%s",
		    calls->count, command_option_named(command, "gpu") ? "gpu" : "device");
}

static enum rmt_status take_answers(struct invocation *call, struct holder_calls *calls,
				    struct rmt_error *err)
{
	for (struct holder_call *item = calls->items; item < calls->items + calls->count; item++) {
		if (!item->error.status &&
		    !rows_decode(item->result, item->result_size, &call->rows))
			error_set(&item->error, RMT_ERR_FAILED,
				  "cannot take its holder's answer in");
		if (!item->error.status)
			continue;
		if (call->command->reach != REACH_EACH_GPU && calls->count == 1)
			return holder_call_status(item, err);
		complain(call, &item->gpu, &item->error);
	}
	return RMT_OK;
}

enum rmt_status forward_with(struct invocation *call, const struct forwarding *how,
			     struct rmt_error *err)
{
	struct holder_calls *calls = NULL;
	enum rmt_status status =
		holder_calls_create(&call->caller, call->command->reach, &calls, err);
	if (status)
		return status;
	calls->request.fd = how->input ? how->input->fd : -1;
	calls->output = how->output;
	calls->show_progress = call->front->show_progress;
	status = holder_request_write(call, &calls->request, err);
	if (!status)
		status = choose_gpus(call->command, how, calls, err);
	if (!status) {
		holder_calls_run(calls);
		status = take_answers(call, calls, err);
	}
	holder_calls_free(calls);
	return status;
}

enum rmt_status forward(struct invocation *call, struct rmt_error *err)
{
	return forward_with(call, &(struct forwarding){ 0 }, err);
}

enum rmt_status forward_file(struct invocation *call, const char *path, uint64_t limit,
			     struct rmt_error *err)
{
	struct input_file input;
	enum rmt_status status = input_file_open(&input, path, limit, err);
	if (status)
		return status;
	status = input.size ? forward_with(call, &(struct forwarding){ &input }, err)
			    : fail(err, RMT_ERR_ARGUMENT, "%.250s is empty", path);
	close(input.fd);
	return status;
}

enum rmt_status forward_to_holders(struct invocation *call, struct rmt_error *err)
{
	return forward_with(call, &(struct forwarding){ .to_holders = true }, err);
}
