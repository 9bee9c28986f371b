// SPDX-License-Identifier: MIT
#include "runtime/holder/operations.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "runtime/holder/holder.h"
#include "runtime/holder/holder_link.h"
#include "runtime/holder/policy_undo.h"

struct held_reservation reservation_describe(const struct rmt_reservation *reservation)
{
	struct held_reservation held = {
		.id = reservation->by_id.first,
		.bytes = reservation->memory ? reservation->memory->size : 0,
		.channels = reservation->channel_count,
		.type = reservation->channel_count ? reservation->channels[0]->type : 0,
		.instance = reservation->instance,
		.ttl = reservation->expires ? MAX(reservation->expires - clock_now(), INT64_C(1))
					    : 0,
	};
	text_copy(held.owner, sizeof(held.owner), reservation->owner);
	return held;
}

static void save_reservation(void *reservation, void *file)
{
	const struct held_reservation held = reservation_describe(reservation);
	struct saved_reservation saved = { held.id, held.bytes, held.channels,
					   held.ttl ? clock_wall() + held.ttl : 0 };
	text_copy(saved.owner, sizeof(saved.owner), held.owner);
	if (held.channels)
		text_copy(saved.engine, sizeof(saved.engine),
			  engine_kind_names[held.type == RMT_CHANNEL_COMPUTE ? ENGINE_GR
									     : ENGINE_CE]);
	if (held.channels && held.instance != ANY_INSTANCE)
		text_append(saved.engine, sizeof(saved.engine), "%d", held.instance);
	fwrite(&saved, sizeof(saved), 1, file);
}

void reservations_save(const struct rmt_context *context)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *records = open_memory(&bytes, &size);
	if (records)
		index_visit(&context->reservations, save_reservation, records);
	if (!records || !close_memory(records, &bytes) ||
	    pwrite(HOLDER_STATE_FD, bytes, size, sizeof(struct holder_state)) != (ssize_t)size)
		(void)!ftruncate(HOLDER_STATE_FD, sizeof(struct holder_state));
	free(bytes);
}

/* The count starts anew if the state folder was removed, so a remade reservation raises it. */
static uint64_t choose_id(uint64_t wanted)
{
	_Atomic uint64_t *latest = &holder_ids()->reservations;
	if (!wanted)
		return atomic_fetch_add(latest, 1) + 1;
	for (uint64_t seen = *latest;
	     seen < wanted && !atomic_compare_exchange_weak(latest, &seen, wanted);)
		continue;
	return wanted;
}

enum rmt_status reservation_make_as(struct rmt_context *context, uint64_t id,
				    const struct held_reservation *wanted,
				    struct rmt_reservation **made, struct rmt_error *err)
{
	if (reservation_create(context, id, wanted->type, wanted->instance, wanted->channels,
			       wanted->bytes, made, err))
		return err->status;
	text_copy((*made)->owner, sizeof((*made)->owner), wanted->owner);
	(*made)->expires = wanted->ttl ? clock_now() + wanted->ttl : 0;
	return RMT_OK;
}

enum rmt_status holder_make_reservation(struct rmt_context *context,
					const struct held_reservation *wanted,
					struct rmt_reservation **made, struct rmt_error *err)
{
	uint64_t id = choose_id(wanted->id);
	/* An earlier front may have been cut short after it had made this one again. */
	if ((*made = index_find(&context->reservations, id, id))) {
		const struct held_reservation held = reservation_describe(*made);
		bool is_same = wanted->id && strcmp(held.owner, wanted->owner) == 0 &&
			       held.channels == wanted->channels && held.bytes == wanted->bytes;
		return is_same ? RMT_OK
			       : fail(err, RMT_ERR_FAILED, "another reservation has its id");
	}
	holder_ask_patience();
	return reservation_make_as(context, id, wanted, made, err);
}

enum rmt_status reservation_not_found(uint64_t id, struct rmt_error *err)
{
	return fail(err, RMT_ERR_NOT_FOUND,
		    "there is no reservation %" PRIu64 "; see rmtool resserve reservation list",
		    id);
}

static enum rmt_status release(struct rmt_context *context, uint64_t id, struct rmt_error *err)
{
	struct rmt_reservation *reservation = index_find(&context->reservations, id, id);
	if (!reservation)
		return reservation_not_found(id, err);
	holder_ask_patience();
	return rmt_reservation_release(reservation, err);
}

void holder_clear(struct rmt_context *context)
{
	holder_ask_patience();
	context_clear(context);
	holder_let_go();
}

static void list_reservation(void *reservation, void *result)
{
	const struct held_reservation held = reservation_describe(reservation);
	fwrite(&held, sizeof(held), 1, result);
}

static void list_channel(void *object, void *result)
{
	struct rmt_channel *channel = object;
	struct rmt_channel_status status;
	rmt_channel_status(channel, &status);
	const struct held_channel held = {
		.number = channel->number,
		.submitted = status.submitted,
		.reservation = channel->reservation ? channel->reservation->by_id.first : 0,
		.type = channel->type,
		.state = status.state,
		.holder_pid = getpid(),
		.is_started = status.started,
	};
	fwrite(&held, sizeof(held), 1, result);
}

enum rmt_status holder_find_channel(const struct rmt_context *context, uint64_t number,
				    struct rmt_channel **channel, struct rmt_error *err)
{
	*channel = index_find(&context->channels, number, number);
	return *channel ? RMT_OK
			: fail(err, RMT_ERR_NOT_FOUND,
			       "there is no channel %" PRIu64 "; see rmtool channel list", number);
}

static enum rmt_status change_channel(struct rmt_context *context,
				      const struct operation *operation, uint64_t *earlier,
				      struct rmt_error *err)
{
	struct rmt_channel *channel = NULL;
	if (holder_find_channel(context, operation->channel, &channel, err))
		return RMT_ERR_NOT_FOUND;
	if (operation->kind != OPERATION_SET_TIMESLICE)
		return holder_schedule(channel, operation->kind == OPERATION_START, err);
	enum rmt_status status = channel_get_timeslice(channel, earlier, err);
	return status ? status : holder_set_timeslice(channel, operation->timeslice_us, err);
}

/* Performs an operation that changes something. Its result is one number, or else 0. */
static enum rmt_status change(struct rmt_context *context, const struct operation *operation,
			      FILE *result, struct rmt_error *err)
{
	struct rmt_reservation *made = NULL;
	uint64_t number = 0;
	enum rmt_status status = RMT_OK;
	if (operation->kind == OPERATION_RESERVE)
		status = holder_make_reservation(context, &operation->reservation, &made, err);
	else if (operation->kind == OPERATION_RELEASE)
		status = release(context, operation->reservation.id, err);
	else
		status = change_channel(context, operation, &number, err);
	fwrite(made ? &made->by_id.first : &number, sizeof(number), 1, result);
	return status;
}

enum rmt_status operation_read(const struct packet *request, struct operation *operation,
			       struct rmt_error *err)
{
	if (request->type != PACKET_OPERATION || request->size != sizeof(*operation) ||
	    !packet_is_of_this_build(request))
		return fail(err, RMT_ERR_FAILED, "this holder is of another build of rmtool");
	memcpy(operation, request->body, sizeof(*operation));
	operation->reservation.owner[RESERVATION_OWNER_SIZE - 1] = '\0';
	if ((unsigned)operation->kind > OPERATION_SET_TIMESLICE ||
	    (unsigned)operation->reservation.type > RMT_CHANNEL_COMPUTE)
		return fail(err, RMT_ERR_ARGUMENT, "a holder has no such operation");
	return RMT_OK;
}

enum rmt_status operation_perform(const struct packet *request, FILE *result, struct rmt_error *err)
{
	struct operation operation;
	struct rmt_context *context = NULL;
	if (operation_read(request, &operation, err) || holder_lock(operation.flags, &context, err))
		return err->status;
	enum rmt_status status = RMT_OK;
	if (operation.kind == OPERATION_LIST_RESERVATIONS)
		index_visit(&context->reservations, list_reservation, result);
	else if (operation.kind == OPERATION_LIST_CHANNELS)
		index_visit(&context->channels, list_channel, result);
	else if (operation.kind == OPERATION_CLEAR)
		holder_clear(context);
	else
		status = change(context, &operation, result, err);
	holder_unlock();
	return status;
}
