// SPDX-License-Identifier: MIT
/* The target's memory is kept as an ordinary reservation. A later run finds it by its owner. */
#include <string.h>

#include "features/migrate/migration.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/client.h"

static void name_owner(const struct migration *move, char owner[RESERVATION_OWNER_SIZE])
{
	text_format(owner, RESERVATION_OWNER_SIZE, "migration-%d", move->pid);
}

/* The message of a failure needs its room for the state that the process is left in. */
static struct caller without_advice(const struct migration *move)
{
	struct caller caller = *move->caller;
	caller.omits_advice = true;
	return caller;
}

static enum rmt_status check_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct caller *caller = args->context;
	return context_check_gpu(args->device, caller->allows_untested_driver, err);
}

static enum rmt_status check_target_takes_reservations(struct migration *move,
						       struct rmt_error *err)
{
	static const struct worker_call_kind kind = { check_in_worker, .opens_gpu = true,
						      .omits_advice = true };
	struct targets *targets = &move->targets;
	struct worker_call workers = { 0 };
	size_t position = move->target - targets->inventory.gpus;
	enum rmt_status status = targets_run(move->caller, targets, BIT(position), &workers, &kind,
					     move->caller, err);
	worker_call_free(&workers);
	if (!status)
		*err = targets->errors[position];
	return err->status;
}

enum rmt_status migration_reserve(struct migration *move, int64_t lifetime, struct rmt_error *err)
{
	if (move->request->is_dry_run)
		return check_target_takes_reservations(move, err);
	const struct caller caller = without_advice(move);
	struct operation operation = { .kind = OPERATION_RESERVE,
				       .reservation = { .bytes = move->moved_bytes,
							.ttl = lifetime } };
	name_owner(move, operation.reservation.owner);
	return holder_change(&caller, move->target->address, operation, NULL, err);
}

struct release {
	struct migration *move;
	struct caller caller;
	size_t found;
	struct rmt_error list_error, release_error;
};

static void release_ours(const struct reservation_list *list, void *context)
{
	struct release *release = context;
	char owner[RESERVATION_OWNER_SIZE];
	name_owner(release->move, owner);
	if (list->error.status)
		release->list_error = list->error;
	for (const struct held_reservation *held = list->items; held < list->items + list->count;
	     held++) {
		if (strcmp(held->owner, owner) != 0)
			continue;
		const struct operation operation = { .kind = OPERATION_RELEASE,
						     .reservation.id = held->id };
		release->found++;
		if (release->move->request->is_dry_run)
			release->move->reserved_bytes += held->bytes;
		else if (!release->release_error.status)
			holder_change(&release->caller, list->gpu, operation, NULL,
				      &release->release_error);
	}
}

enum rmt_status migration_release(struct migration *move, struct rmt_error *err)
{
	struct release release = { move, without_advice(move) };
	move->reserved_bytes = 0;
	enum rmt_status status =
		holders_visit_reservations(&release.caller, release_ours, &release, err);
	if (status)
		return status;
	/* Once the reservation has been found, a silent holder on another GPU does no harm. */
	if (release.found && release.list_error.status)
		caller_remark(move->caller, NULL, release.list_error.message);
	*err = release.found ? release.release_error : release.list_error;
	return err->status;
}
