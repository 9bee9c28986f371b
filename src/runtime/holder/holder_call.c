// SPDX-License-Identifier: MIT
#include "runtime/holder/holder_call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/memory_file.h"
#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/loss.h"
#include "runtime/worker/targets.h"

/* A holder that is exiting drops the fronts that have just connected, so they try again. */
enum {
	MAX_TRIES = 20
};

enum rmt_status holder_calls_create(struct caller *caller, enum reach reach,
				    struct holder_calls **out, struct rmt_error *err)
{
	int folder = -1;
	enum rmt_status status = state_folder_open(true, &folder, err);
	if (status)
		return status;
	holders_repair(caller, folder);
	struct holder_calls *calls = *out = calloc(1, sizeof(*calls));
	if (!calls) {
		close(folder);
		return fail_no_memory(err);
	}
	calls->request.fd = -1;
	calls->caller = caller;
	calls->reach = reach;
	calls->folder = folder;
	return RMT_OK;
}

void holder_calls_free(struct holder_calls *calls)
{
	if (!calls)
		return;
	for (size_t i = 0; i < calls->count; i++)
		free(calls->items[i].result);
	close(calls->folder);
	free(calls);
}

void holder_calls_add(struct holder_calls *calls, const struct gpu *gpu)
{
	calls->items[calls->count++].gpu = *gpu;
}

void holder_calls_add_running(struct holder_calls *calls)
{
	struct holders holders;
	calls->is_to_running = true;
	holders_read(calls->folder, &holders, tell_of_lost_holder, calls->caller);
	for (size_t i = 0; i < holders.count && calls->count < COUNT(calls->items); i++) {
		const struct holder_state *state = &holders.states[i];
		if (state->script == holders_owner() && (state->holds_objects || state->script))
			holder_calls_add(calls, &state->gpu);
	}
}

/* A GPU that is named by index or address, and has a holder, is found without asking the driver. */
static bool choose_by_state_file(struct holder_calls *calls)
{
	const char *devices = calls->caller->devices;
	struct selector selector;
	struct holders holders;
	if (!devices || selector_parse(devices, &selector, NULL) || selector.count != 1)
		return false;
	const struct selector_item *item = &selector.items[0];
	holders_read(calls->folder, &holders, tell_of_lost_holder, calls->caller);
	for (size_t i = 0; i < holders.count; i++) {
		const struct holder_state *state = &holders.states[i];
		bool matches = item->kind == SELECT_ADDRESS
				       ? !compare_pci_addresses(item->address, state->gpu.address)
				       : item->kind == SELECT_INDEX &&
						 item->index == (uint64_t)state->gpu.index;
		if (matches && (state->holds_objects || state->script) &&
		    holder_state_is_of_this_version(state) &&
		    state->mount_namespace == own_mount_namespace()) {
			holder_calls_add(calls, &state->gpu);
			return true;
		}
	}
	return false;
}

enum rmt_status holder_calls_choose(struct holder_calls *calls, struct rmt_error *err)
{
	struct targets targets;
	if (choose_by_state_file(calls))
		return RMT_OK;
	if (targets_find(calls->caller, &targets, err) || require_rm(&targets, err))
		return err->status;
	if (!targets.driver_answers)
		return RMT_OK;
	bool only_reads = calls->reach == REACH_EACH_GPU || calls->reach == REACH_ANY_GPU;
	if (calls->reach == REACH_ANY_GPU)
		targets.chosen &= -targets.chosen;
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		if (gpu->state == RMT_STATE_ASLEEP && only_reads && !calls->caller->wakes) {
			remark_asleep(calls->caller, gpu);
			continue;
		}
		holder_calls_add(calls, gpu);
		/* What a holder has on a lost GPU can still be looked at, and freed. */
		if (calls->reach != REACH_OWN_OBJECTS || gpu->state != RMT_STATE_LOST)
			calls->items[calls->count - 1].error = targets.errors[position];
	}
	return RMT_OK;
}

static void send_request(struct holder_calls *calls, struct holder_call *call)
{
	const struct packet *request = &calls->request;
	const struct link_request link = { calls->folder, &call->gpu, calls->caller,
					   .may_start = calls->reach != REACH_OWN_OBJECTS };
	call->error.status = holder_link(&link, &call->socket, &call->error);
	call->sent = clock_now();
	/* If this fails, so will the wait for an answer. */
	if (!call->error.status)
		wire_send(call->socket, request->type, request->body, request->size, request->fd,
			  0);
}

static enum rmt_status explain_silence(const struct caller *caller, enum rmt_status status,
				       bool is_slow, struct rmt_error *err)
{
	if (status != RMT_ERR_TIMEOUT)
		return fail(err, status, "its holder died, so the objects that it held are gone");
	error_set(err, status, "its holder did not answer within %s",
		  duration_text(is_slow ? caller->limits.start : caller->limits.answer).text);
	if (!caller->omits_advice)
		text_append(err->message, sizeof(err->message),
			    "; look for Xid in the kernel log, or allow a longer --%s",
			    is_slow ? "start-deadline" : "deadline");
	return status;
}

static enum rmt_status check_greeting(const struct holder_calls *calls, struct rmt_error *err)
{
	const struct packet *greeting = &calls->reply;
	if (strcmp(greeting->body, RMTOOL_VERSION) != 0)
		return fail(err, RMT_ERR_FAILED,
			    "its holder is of rmtool %.32s, and this is " RMTOOL_VERSION
			    "; free its objects with that version, or kill the pid in rmtool "
			    "resserve status",
			    greeting->body);
	if (calls->request.type == PACKET_OPERATION && !packet_is_of_this_build(greeting))
		return fail(err, RMT_ERR_FAILED,
			    "its holder is of another build of rmtool " RMTOOL_VERSION
			    "; rmtool resserve stop ends it, and frees all that it holds");
	return RMT_OK;
}

static enum rmt_status take_packet(struct holder_calls *calls, struct holder_call *call,
				   FILE *result, struct rmt_error *err)
{
	const struct packet *reply = &calls->reply;
	if (reply->type == PACKET_GREETING) {
		call->was_greeted = true;
		call->is_of_other_build = check_greeting(calls, err) != RMT_OK;
		return call->is_of_other_build ? RMT_ERR_FAILED : RMT_OK;
	}
	if (reply->type == PACKET_REMARK)
		calls->caller->say(reply->body);
	if (reply->type == PACKET_PROGRESS && calls->show_progress)
		calls->show_progress(reply->body);
	FILE *sink = reply->type == PACKET_RESULT  ? result
		     : reply->type == PACKET_BYTES ? calls->output
						   : NULL;
	if (sink && fwrite(reply->body, 1, reply->size, sink) != reply->size &&
	    !output_is_unread(sink))
		return fail(err, RMT_ERR_FAILED, "cannot write what was read: %s", strerror(errno));
	return RMT_OK;
}

static enum rmt_status listen_to_end(struct holder_calls *calls, struct holder_call *call,
				     FILE *result, struct rmt_error *err)
{
	const struct packet *reply = &calls->reply;
	bool is_slow = false;
	for (int64_t since = call->sent;; since = clock_now()) {
		int64_t limit =
			is_slow ? calls->caller->limits.start : calls->caller->limits.answer;
		enum rmt_status status = wire_receive(call->socket, &calls->reply, since + limit);
		if (status)
			return explain_silence(calls->caller, status, is_slow, err);
		if (reply->type == PACKET_DONE)
			break;
		if (reply->type != PACKET_REMARK)
			is_slow = reply->type == PACKET_PATIENCE;
		if (take_packet(calls, call, result, err))
			return RMT_ERR_FAILED;
		/* Nobody takes the rest of the bytes. */
		if (reply->type == PACKET_BYTES && calls->output && ferror(calls->output))
			return RMT_OK;
	}
	struct outcome outcome;
	if (reply->size != sizeof(outcome))
		return fail(err, RMT_ERR_FAILED,
			    "its holder is of another build of rmtool, so the outcome is unknown; "
			    "rmtool resserve stop ends it all the same");
	memcpy(&outcome, reply->body, sizeof(outcome));
	outcome_make_valid(&outcome);
	if (!calls->caller->worst)
		calls->caller->worst = outcome.worst;
	*err = outcome.error;
	return err->status;
}

static void receive_answer(struct holder_calls *calls, struct holder_call *call)
{
	struct rmt_error *err = &call->error;
	FILE *result = open_memory(&call->result, &call->result_size);
	for (int tries = 1; result && !err->status; tries++) {
		enum rmt_status status = listen_to_end(calls, call, result, err);
		close(call->socket);
		if (status != RMT_ERR_FAILED || call->was_greeted || tries == MAX_TRIES)
			break;
		send_request(calls, call);
	}
	if (!result || !close_memory(result, &call->result))
		error_set(err, RMT_ERR_FAILED, "cannot take its holder's answer in");
}

void holder_calls_run(struct holder_calls *calls)
{
	struct holder_call *end = calls->items + calls->count;
	for (struct holder_call *call = calls->items; call < end; call++)
		if (!call->error.status)
			send_request(calls, call);
	for (struct holder_call *call = calls->items; call < end; call++) {
		receive_answer(calls, call);
		/* That holder has just exited, so it holds nothing. */
		if (calls->is_to_running && call->error.status == RMT_ERR_NOT_FOUND)
			call->error.status = RMT_OK;
	}
}

enum rmt_status holder_call_status(const struct holder_call *call, struct rmt_error *err)
{
	if (!call->error.status)
		return RMT_OK;
	return fail(err, call->error.status, "%s: %s", gpu_title(&call->gpu).text,
		    call->error.message);
}
