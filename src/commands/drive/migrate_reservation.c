// SPDX-License-Identifier: MIT
/* The target's memory, as an ordinary reservation. A later run finds it again by its owner. */
#include <inttypes.h>
#include <string.h>

#include "command/subcall.h"
#include "command/table.h"
#include "commands/drive/migrate.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/objects/context.h"

struct request {
	struct subcall sub;
	char owner[32];
	size_t count;
	uint64_t ids[16], bytes;
};

static enum rmt_status take_ours(struct invocation *call, struct rmt_error *err)
{
	(void)err;
	struct request *request = (struct request *)call;
	for (size_t i = 0; i < call->rows.count && request->count < COUNT(request->ids); i++) {
		struct row *row = call->rows.items[i];
		const char *owner = row_value(&call->rows, row, "owner")->text;
		if (!owner || strcmp(owner, request->owner) != 0)
			continue;
		request->ids[request->count++] = row_value(&call->rows, row, "id")->number;
		request->bytes += row_value(&call->rows, row, "memory_bytes")->number;
	}
	return RMT_OK;
}

static void name_owner(const struct migration *move, struct request *request)
{
	text_format(request->owner, sizeof(request->owner), "migration-%d", move->pid);
}

/* `options` are names and values in turn. Complaints become the result. */
static enum rmt_status run(struct migration *move, struct request *request,
			   const struct command *command, const char *const *options,
			   struct rmt_error *err)
{
	enum rmt_status earlier = move->call->caller.worst;
	enum rmt_status status = subcall_begin(&request->sub, move->call, command,
					       "id,owner,memory_bytes", take_ours, err);
	for (; !status && *options; options += 2)
		status =
			invocation_give(&request->sub.call,
					command_option_named(command, options[0]), options[1], err);
	if (!status)
		status = subcall_run(&request->sub, err);
	move->call->caller.worst = earlier;
	if (!status && request->sub.call.caller.worst)
		return fail(err, request->sub.call.caller.worst, "see the line above");
	return status;
}

static enum rmt_status rehearsal_in_worker(const struct worker_call_args *args,
					   struct rmt_error *err)
{
	return context_check_gpu(args->device,
				 argument(args->context, &untested_driver_option).given, err);
}

static enum rmt_status rehearse(struct migration *move, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { rehearsal_in_worker, .opens_gpu = true };
	struct targets *targets = &move->targets;
	struct worker_call workers = { 0 };
	size_t position = move->target - targets->inventory.gpus;
	enum rmt_status status = targets_run(&move->call->caller, targets, BIT(position), &workers,
					     &kind, move->call, err);
	worker_call_free(&workers);
	if (!status)
		*err = targets->errors[position];
	return err->status;
}

enum rmt_status migration_reserve(struct migration *move, int64_t lifetime, struct rmt_error *err)
{
	if (move->is_rehearsal)
		return rehearse(move, err);
	struct request request = { 0 };
	char gpu[PCI_ADDRESS_SIZE], bytes[24], milliseconds[24];
	name_owner(move, &request);
	format_pci_address(gpu, move->target->address);
	text_format(bytes, sizeof(bytes), "%" PRIu64, move->moved_bytes);
	text_format(milliseconds, sizeof(milliseconds), "%" PRId64, lifetime / MILLISECOND);
	const char *const options[] = { "gpu",	      gpu,     "memory",      bytes, "ttl",
					milliseconds, "owner", request.owner, NULL };
	return run(move, &request, &reservation_create_command, options, err);
}

enum rmt_status migration_release(struct migration *move, struct rmt_error *err)
{
	struct request found = { 0 };
	name_owner(move, &found);
	enum rmt_status status =
		run(move, &found, &reservation_list_command, (const char *const[]){ NULL }, err);
	if (move->is_rehearsal) {
		move->reserved_bytes = found.bytes;
		return status;
	}
	/* The holder of some other GPU may have failed to answer. */
	for (size_t i = 0; i < found.count && (!i || !status); i++) {
		struct request request = { 0 };
		char id[24];
		text_format(id, sizeof(id), "%" PRIu64, found.ids[i]);
		status = run(move, &request, &reservation_release_command,
			     (const char *const[]){ "id", id, NULL }, err);
	}
	return status;
}
