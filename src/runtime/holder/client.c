// SPDX-License-Identifier: MIT
#include "runtime/holder/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/holder/holder_call.h"
#include "runtime/holder/loss.h"

enum rmt_status holders_list(struct caller *caller, struct holders *holders, struct rmt_error *err)
{
	int folder = -1;
	holders->count = 0;
	enum rmt_status status = state_folder_open(false, &folder, err);
	if (status)
		return status == RMT_ERR_NOT_FOUND ? RMT_OK : status;
	holders_repair(caller, folder);
	holders_read(folder, holders, tell_of_lost_holder, caller);
	close(folder);
	return RMT_OK;
}

/* Sends the operation, and receives each result as a whole number of items of `item_size` bytes. */
static void exchange(struct holder_calls *calls, struct operation operation, size_t item_size)
{
	memcpy(operation.build, HOLDER_BUILD, sizeof(HOLDER_BUILD));
	operation.flags =
		calls->caller->allows_untested_driver ? REQUEST_ALLOWS_UNTESTED_DRIVER : 0;
	calls->request.type = PACKET_OPERATION;
	calls->request.size = sizeof(operation);
	memcpy(calls->request.body, &operation, sizeof(operation));
	holder_calls_run(calls);
	for (struct holder_call *call = calls->items; call < calls->items + calls->count; call++)
		if (!call->error.status && call->result_size % item_size)
			error_set(&call->error, RMT_ERR_FAILED, "its holder's answer is cut short");
}

/* Asks one GPU's holder. After a success, `*items` is to be freed. */
static enum rmt_status ask(struct caller caller, struct pci_address gpu, struct operation operation,
			   size_t item_size, void **items, size_t *count, struct rmt_error *err)
{
	struct holder_calls *calls = NULL;
	const struct value_text address = pci_name(gpu);
	caller.devices = address.text;
	caller.needs_driver = true;
	enum reach reach = operation.kind == OPERATION_RESERVE ? REACH_ONE_GPU : REACH_OWN_OBJECTS;
	enum rmt_status status = holder_calls_create(&caller, reach, &calls, err);
	if (status)
		return status;
	status = holder_calls_choose(calls, err);
	if (!status) {
		exchange(calls, operation, item_size);
		status = holder_call_status(calls->items, err);
	}
	if (!status) {
		*items = calls->items->result;
		*count = calls->items->result_size / item_size;
		calls->items->result = NULL;
	}
	holder_calls_free(calls);
	return status;
}

enum rmt_status holder_change(const struct caller *caller, struct pci_address gpu,
			      struct operation operation, uint64_t *number, struct rmt_error *err)
{
	void *items = NULL;
	size_t count = 0;
	enum rmt_status status = ask(*caller, gpu, operation, sizeof(*number), &items, &count, err);
	if (!status && count != 1)
		status = fail(err, RMT_ERR_FAILED, "a holder's answer does not fit the request");
	if (!status && number)
		memcpy(number, items, sizeof(*number));
	free(items);
	return status;
}

enum rmt_status holders_visit_reservations(struct caller *caller,
					   void (*visit)(const struct reservation_list *list,
							 void *context),
					   void *context, struct rmt_error *err)
{
	struct holder_calls *calls = NULL;
	enum rmt_status status = holder_calls_create(caller, REACH_OWN_OBJECTS, &calls, err);
	if (status)
		return status;
	holder_calls_add_running(calls);
	exchange(calls, (struct operation){ .kind = OPERATION_LIST_RESERVATIONS },
		 sizeof(struct held_reservation));
	for (struct holder_call *call = calls->items; call < calls->items + calls->count; call++) {
		struct held_reservation *items = (void *)call->result;
		struct reservation_list list = { call->gpu.address, call->is_of_other_build,
						 .items = items };
		if (!holder_call_status(call, &list.error))
			list.count = call->result_size / sizeof(*items);
		for (size_t i = 0; i < list.count; i++)
			items[i].owner[RESERVATION_OWNER_SIZE - 1] = '\0';
		visit(&list, context);
	}
	holder_calls_free(calls);
	return RMT_OK;
}

void holders_stop(struct caller *caller)
{
	struct holder_calls *calls = NULL;
	if (holder_calls_create(caller, REACH_OWN_OBJECTS, &calls, NULL))
		return;
	holder_calls_add_running(calls);
	exchange(calls, (struct operation){ .kind = OPERATION_CLEAR }, 1);
	for (struct holder_call *call = calls->items; call < calls->items + calls->count; call++)
		if (call->error.status)
			caller_complain(caller, &call->gpu, &call->error);
	holder_calls_free(calls);
}

enum rmt_status holder_list_channels(const struct caller *caller, struct pci_address gpu,
				     struct held_channel **channels, size_t *count,
				     struct rmt_error *err)
{
	const struct operation operation = { .kind = OPERATION_LIST_CHANNELS };
	return ask(*caller, gpu, operation, sizeof(**channels), (void **)channels, count, err);
}
