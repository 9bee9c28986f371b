// SPDX-License-Identifier: MIT
/* Both ends of a holder's socket. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/holder_request.h"
#include "fuzz.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/holder_call.h"
#include "runtime/holder/holder_link.h"

#define BETWEEN_PACKETS "\n--\n"

enum {
	MOST_PACKETS = 32 /* so that all fit in the socket's buffer */
};

static struct input replies;

static struct input take_packet(struct input *input)
{
	char *end = memmem(input->bytes, input->size, BETWEEN_PACKETS, strlen(BETWEEN_PACKETS));
	struct input packet = { input->bytes, end ? (size_t)(end - input->bytes) : input->size };
	size_t taken = packet.size + (end ? strlen(BETWEEN_PACKETS) : 0);
	*input = (struct input){ input->bytes + taken, input->size - taken };
	return packet;
}

/* In the place of holder_link(): a socket on which the rest of the input has arrived. */
enum rmt_status link_to_input(const struct link_request *request, int *socket,
			      struct rmt_error *err) __asm__("__wrap_holder_link");

enum rmt_status link_to_input(const struct link_request *request, int *socket,
			      struct rmt_error *err)
{
	(void)request, (void)err;
	int ends[2];
	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
	for (int i = 0; i < MOST_PACKETS && replies.size; i++) {
		struct input packet = take_packet(&replies);
		if (packet.size)
			send(ends[1], packet.bytes, packet.size, 0);
	}
	close(ends[1]);
	*socket = ends[0];
	return RMT_OK;
}

static void require_same_again(const struct invocation *call)
{
	static struct packet request;
	struct invocation again;
	require(holder_request_write(call, &request, NULL) == RMT_OK);
	require(holder_request_read(&request, &silent_front, &again, NULL) == RMT_OK);
	require(again.command == call->command);
	for (size_t i = 0; i < COMMAND_MAX_OPTIONS; i++)
		require(again.arguments[i].given == call->arguments[i].given &&
			again.arguments[i].number == call->arguments[i].number);
}

/* A request without its version, as the holder reads it, and then what the command hears back. */
void fuzz_holder(struct input input)
{
	static struct packet request;
	struct rmt_error err;
	struct invocation call;
	struct input words = take_packet(&input);
	request.size = MIN(sizeof(RMTOOL_VERSION) + words.size, (size_t)PACKET_MAX_BODY - 1);
	memcpy(mempcpy(request.body, RMTOOL_VERSION, sizeof(RMTOOL_VERSION)), words.bytes,
	       request.size - sizeof(RMTOOL_VERSION));
	request.body[request.size] = '\0';
	if (!succeeded(holder_request_read(&request, &silent_front, &call, &err), &err))
		return;
	require_same_again(&call);

	const struct forwarding how = { .gpu = &(struct gpu){ 0 } };
	scratch_folder();
	replies = input;
	if (succeeded(forward_with(&call, &how, &err), &err) && call.command->subject)
		require_printable_rows(&call);
	require(call.caller.worst <= RMT_ERR_BUSY);
	rows_clear(&call.rows);
}

/* In the place of holder_calls_add_running(): one GPU, whose holder is the input. */
void add_one_holder(struct holder_calls *calls) __asm__("__wrap_holder_calls_add_running");

void add_one_holder(struct holder_calls *calls)
{
	holder_calls_add(calls, &(struct gpu){ 0 });
}

static void require_usable(const struct reservation_list *list, void *unused)
{
	(void)unused;
	require(succeeded(list->error.status, &list->error) || !list->count);
	for (size_t i = 0; i < list->count; i++)
		require(memchr(list->items[i].owner, '\0', RESERVATION_OWNER_SIZE));
}

/* An operation without its build, as the holder reads it, and then the answer to a listing. */
void fuzz_operation(struct input input)
{
	static struct packet request = { PACKET_OPERATION, sizeof(struct operation) };
	struct operation operation = { HOLDER_BUILD };
	struct caller caller = { .limits = { SECOND, SECOND }, .say = silent_front.say };
	struct rmt_error err;
	struct input rest = take_packet(&input);
	memcpy(request.body, &operation, sizeof(operation));
	memcpy(request.body + sizeof(operation.build), rest.bytes,
	       MIN(rest.size, sizeof(operation) - sizeof(operation.build)));
	if (succeeded(operation_read(&request, &operation, &err), &err))
		require(memchr(operation.reservation.owner, '\0', RESERVATION_OWNER_SIZE));

	scratch_folder();
	replies = input;
	succeeded(holders_visit_reservations(&caller, require_usable, NULL, &err), &err);
}
