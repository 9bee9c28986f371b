// SPDX-License-Identifier: MIT
#include "commands/drive/forward.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/holder_loss.h"
#include "commands/drive/holder_request.h"
#include "lib/base/memory_file.h"
#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/wire.h"
#include "runtime/worker/targets.h"

/* A holder that is leaving drops those who have just connected. */
enum {
	MAX_TRIES = 20
};

struct holder_call {
	struct gpu gpu;
	int socket;
	int64_t sent;
	bool was_greeted;
	struct rmt_error error;
};

struct trip {
	struct invocation *call;
	const struct forwarding *how;
	int folder;
	size_t count;
	struct holder_call holder_calls[RMT_MAX_GPUS];
	struct packet request, reply;
};

enum rmt_status holders_list(struct invocation *call, struct holders *holders,
			     struct rmt_error *err)
{
	int folder = -1;
	holders->count = 0;
	enum rmt_status status = state_folder_open(false, &folder, err);
	if (status)
		return status == RMT_ERR_NOT_FOUND ? RMT_OK : status;
	/* That one is to work while the driver is stuck. */
	if (call->command != &resserve_status_command)
		holders_repair(call, folder);
	holders->count =
		holder_states_read(folder, holders->states, MAX_HOLDERS, tell_of_lost_holder, call);
	close(folder);
	return RMT_OK;
}

static int64_t limit_of(const struct trip *trip, const struct command_option *option)
{
	return (int64_t)argument(trip->call, option).number;
}

static void set_out(struct trip *trip, struct holder_call *holder_call)
{
	const struct link_request request = {
		.folder = trip->folder,
		.gpu = &holder_call->gpu,
		.may_start = trip->call->command->reach != REACH_OWN_OBJECTS,
		.until = clock_now() + limit_of(trip, &start_deadline_option),
		.tell = tell_of_lost_holder,
		.context = trip->call,
	};
	holder_call->error.status =
		holder_link(&request, &holder_call->socket, &holder_call->error);
	if (holder_call->error.status == RMT_ERR_NOT_FOUND)
		error_set(&holder_call->error, RMT_ERR_NOT_FOUND,
			  "rmtool holds no such object on it, nor any other; see rmtool resserve "
			  "status");
	holder_call->sent = clock_now();
	/* If this fails, so will the wait for an answer. */
	if (!holder_call->error.status)
		wire_send(holder_call->socket, PACKET_COMMAND, trip->request.body,
			  trip->request.size, trip->how->input ? trip->how->input->fd : -1, 0);
}

static enum rmt_status explain_silence(const struct trip *trip, enum rmt_status status,
				       bool is_slow, struct rmt_error *err)
{
	char limit[32];
	format_duration(limit, sizeof(limit),
			limit_of(trip, is_slow ? &start_deadline_option : &deadline_option));
	if (status == RMT_ERR_TIMEOUT)
		return fail(
			err, status,
			"its holder did not answer within %s; look for Xid in the kernel log, or "
			"allow a longer --%s",
			limit, is_slow ? start_deadline_option.name : deadline_option.name);
	return fail(err, status, "its holder died, so the objects that it held are gone");
}

static enum rmt_status take_packet(struct trip *trip, struct holder_call *holder_call, FILE *rows,
				   struct rmt_error *err)
{
	const struct packet *reply = &trip->reply;
	const struct front *front = trip->call->front;
	if (reply->type == PACKET_GREETING) {
		holder_call->was_greeted = true;
		if (strcmp(reply->body, RMTOOL_VERSION) != 0)
			return fail(
				err, RMT_ERR_FAILED,
				"its holder is of rmtool %.32s, and this is " RMTOOL_VERSION
				"; free its objects with that version, or kill the pid in rmtool "
				"resserve status",
				reply->body);
	}
	if (reply->type == PACKET_REMARK)
		front->say(reply->body);
	if (reply->type == PACKET_PROGRESS)
		front->show_progress(reply->body);
	FILE *sink = reply->type == PACKET_RESULT  ? rows
		     : reply->type == PACKET_BYTES ? trip->how->output
						   : NULL;
	if (sink && fwrite(reply->body, 1, reply->size, sink) != reply->size &&
	    !output_is_unread(sink))
		return fail(err, RMT_ERR_FAILED, "cannot write what was read: %s", strerror(errno));
	return RMT_OK;
}

static enum rmt_status listen_to_end(struct trip *trip, struct holder_call *holder_call, FILE *rows,
				     struct rmt_error *err)
{
	const struct packet *reply = &trip->reply;
	bool is_slow = false;
	for (int64_t since = holder_call->sent;; since = clock_now()) {
		int64_t limit = limit_of(trip, is_slow ? &start_deadline_option : &deadline_option);
		enum rmt_status status =
			wire_receive(holder_call->socket, &trip->reply, since + limit);
		if (status)
			return explain_silence(trip, status, is_slow, err);
		if (reply->type == PACKET_DONE && reply->size == sizeof(struct outcome))
			break;
		if (reply->type != PACKET_REMARK)
			is_slow = reply->type == PACKET_PATIENCE;
		if (take_packet(trip, holder_call, rows, err))
			return RMT_ERR_FAILED;
		/* Nobody takes the rest of the bytes. */
		if (reply->type == PACKET_BYTES && trip->how->output && ferror(trip->how->output))
			return RMT_OK;
	}
	struct outcome outcome;
	memcpy(&outcome, reply->body, sizeof(outcome));
	outcome_make_valid(&outcome);
	if (!trip->call->caller.worst)
		trip->call->caller.worst = outcome.worst;
	*err = outcome.error;
	return err->status;
}

static void collect(struct trip *trip, struct holder_call *holder_call)
{
	struct rmt_error *err = &holder_call->error;
	char *bytes = NULL;
	size_t size = 0;
	FILE *rows = open_memory(&bytes, &size);
	for (int tries = 1; rows && !err->status; tries++) {
		enum rmt_status status = listen_to_end(trip, holder_call, rows, err);
		close(holder_call->socket);
		if (status != RMT_ERR_FAILED || holder_call->was_greeted || tries == MAX_TRIES)
			break;
		set_out(trip, holder_call);
	}
	if (!rows || !close_memory(rows, &bytes) ||
	    (!err->status && !rows_decode(bytes, size, &trip->call->rows)))
		error_set(err, RMT_ERR_FAILED, "cannot take its holder's answer in");
	free(bytes);
}

/* A GPU that is named by index or address, and has a holder, needs no look at the driver. */
static bool find_by_holder_state(struct trip *trip)
{
	const char *text = argument(trip->call, &device_option).text;
	struct selector selector;
	struct holder_state states[RMT_MAX_GPUS];
	if (!text || selector_parse(text, &selector, NULL) || selector.count != 1)
		return false;
	const struct selector_item *item = &selector.items[0];
	size_t count = holder_states_read(trip->folder, states, COUNT(states), tell_of_lost_holder,
					  trip->call);
	for (const struct holder_state *state = states; state < states + count; state++) {
		bool matches = item->kind == SELECT_ADDRESS
				       ? !compare_pci_addresses(item->address, state->gpu.address)
				       : item->kind == SELECT_INDEX &&
						 item->index == (uint64_t)state->gpu.index;
		if (matches && (state->holds_objects || state->script) &&
		    holder_state_is_of_this_version(state) &&
		    state->mount_namespace == own_mount_namespace()) {
			trip->holder_calls[trip->count++] = (struct holder_call){ state->gpu };
			return true;
		}
	}
	return false;
}

static void find_running(struct trip *trip)
{
	struct holders holders;
	holders.count = holder_states_read(trip->folder, holders.states, MAX_HOLDERS,
					   tell_of_lost_holder, trip->call);
	for (size_t i = 0; i < holders.count && trip->count < COUNT(trip->holder_calls); i++) {
		const struct holder_state *state = &holders.states[i];
		if (state->script == holders_owner() && (state->holds_objects || state->script))
			trip->holder_calls[trip->count++] = (struct holder_call){ state->gpu };
	}
}

static enum rmt_status find_by_scan(struct trip *trip, struct rmt_error *err)
{
	struct invocation *call = trip->call;
	enum reach reach = call->command->reach;
	struct targets targets;
	enum rmt_status status = targets_find(&call->caller, &targets, err);
	if (!status)
		status = require_rm(&targets, err);
	if (status || !targets.driver_answers)
		return status;
	int chosen = __builtin_popcount(targets.chosen);
	if (reach == REACH_ANY_GPU)
		targets.chosen &= -targets.chosen;
	else if (reach != REACH_EACH_GPU && chosen > 1)
		return fail(
			err, RMT_ERR_ARGUMENT,
			"this is about one GPU, and there are %d to choose from; name it with --%s",
			chosen, command_option_named(call->command, "gpu") ? "gpu" : "device");
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		bool only_reads = reach == REACH_EACH_GPU || reach == REACH_ANY_GPU;
		if (gpu->state == RMT_STATE_ASLEEP && only_reads &&
		    !argument(call, &wake_option).given)
			remark_asleep(&call->caller, gpu);
		else
			trip->holder_calls[trip->count++] = (struct holder_call){
				*gpu,
				/* What we hold on a lost GPU can still be looked at, and freed. */
				.error = reach == REACH_OWN_OBJECTS && gpu->state == RMT_STATE_LOST
						 ? (struct rmt_error){ 0 }
						 : targets.errors[position]
			};
	}
	return RMT_OK;
}

static enum rmt_status travel(struct trip *trip, struct rmt_error *err)
{
	enum rmt_status status = holder_request_write(trip->call, &trip->request, err);
	if (trip->how->gpu)
		trip->holder_calls[trip->count++] = (struct holder_call){ *trip->how->gpu };
	else if (trip->how->to_holders)
		find_running(trip);
	else if (!status && !find_by_holder_state(trip))
		status = find_by_scan(trip, err);
	if (status)
		return status;
	/* All at once, so that the deadlines of hung GPUs run side by side. */
	for (size_t i = 0; i < trip->count; i++)
		if (!trip->holder_calls[i].error.status)
			set_out(trip, &trip->holder_calls[i]);
	for (size_t i = 0; i < trip->count; i++) {
		struct holder_call *holder_call = &trip->holder_calls[i];
		char title[GPU_TITLE_SIZE];
		collect(trip, holder_call);
		/* That one has just left. */
		if (trip->how->to_holders && holder_call->error.status == RMT_ERR_NOT_FOUND)
			continue;
		if (holder_call->error.status && trip->call->command->reach != REACH_EACH_GPU &&
		    trip->count == 1)
			return fail(err, holder_call->error.status, "%s: %s",
				    gpu_title(&holder_call->gpu, title),
				    holder_call->error.message);
		if (holder_call->error.status)
			complain(trip->call, &holder_call->gpu, &holder_call->error);
	}
	return RMT_OK;
}

enum rmt_status forward_with(struct invocation *call, const struct forwarding *how,
			     struct rmt_error *err)
{
	struct trip *trip = malloc(sizeof(*trip));
	if (!trip)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	trip->call = call;
	trip->how = how;
	trip->count = 0;
	enum rmt_status status = state_folder_open(true, &trip->folder, err);
	if (!status) {
		holders_repair(call, trip->folder);
		status = travel(trip, err);
		close(trip->folder);
	}
	free(trip);
	return status;
}

enum rmt_status forward(struct invocation *call, struct rmt_error *err)
{
	return forward_with(call, &(struct forwarding){ 0 }, err);
}

enum rmt_status forward_to_holders(struct invocation *call, struct rmt_error *err)
{
	return forward_with(call, &(struct forwarding){ .to_holders = true }, err);
}
