// SPDX-License-Identifier: MIT
/* The holders, and reservations. */
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/text.h"
#include "runtime/holder/operations.h"
#include "runtime/worker/targets.h"

static const struct field status_fields[] = {
	{ "pid", NULL, "The holder's process", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "state", NULL, "ok, stuck in a call for longer than --deadline, or other_version",
	  FIELD_TEXT, .role = ROLE_GAUGE },
	{ "version", NULL, "Its rmtool's", FIELD_TEXT },
	{ "client", NULL, "Its id for resman", FIELD_UNSIGNED },
	{ "script", NULL, "The pid of the script that it is private to", FIELD_UNSIGNED },
	{ "allocations", NULL, "Pieces of memory", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "channels", NULL, "Channels", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "reservations", NULL, "Reservations", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "subscriptions", NULL, "Events that it keeps", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "video_bytes", "VIDEO", "Its video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "system_bytes", "SYSTEM", "Its system memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ 0 },
};

static void add_status(struct invocation *call, const struct holder_state *state, bool is_stuck)
{
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	bool is_known = holder_state_is_of_this_version(state);
	row_set_text(rows, row, "pci_address", pci_name(state->gpu.address).text);
	row_set(rows, row, "pid", state->pid);
	row_set_text(rows, row, "state", !is_known ? "other_version" : is_stuck ? "stuck" : "ok");
	row_set_text(rows, row, "version", state->version);
	if (state->script)
		row_set(rows, row, "script", state->script);
	if (state->client >= 0)
		row_set(rows, row, "client", state->client);
	if (!is_known)
		return;
	row_set(rows, row, "index", state->gpu.index);
	row_set(rows, row, "allocations", state->memories);
	row_set(rows, row, "channels", state->channels);
	row_set(rows, row, "reservations", state->reservations);
	row_set(rows, row, "subscriptions", state->subscriptions);
	row_set(rows, row, "video_bytes", state->video_bytes);
	row_set(rows, row, "system_bytes", state->system_bytes);
}

static enum rmt_status show_status(struct invocation *call, struct rmt_error *err)
{
	struct holders holders;
	int64_t late = clock_now() - (int64_t)argument(call, &deadline_option).number;
	/* This command must work while the driver is stuck. */
	call->caller.skips_remake = true;
	enum rmt_status status = holders_list(&call->caller, &holders, err);
	for (size_t i = 0; i < holders.count; i++) {
		const struct holder_state *state = &holders.states[i];
		bool is_stuck = state->busy_since && state->busy_since < late;
		if (state->holds_objects || is_stuck)
			add_status(call, state, is_stuck);
	}
	return status;
}

static enum rmt_status free_everything(struct session *session, struct rmt_error *err)
{
	(void)err;
	row_set(&session->call.rows, session_add_row(session), "pid", getpid());
	holder_clear(session->context);
	return RMT_OK;
}

/* Stops every holder, or with --device only those of these GPUs. */
static enum rmt_status stop_holders(struct invocation *call, struct rmt_error *err)
{
	return argument(call, &device_option).given ? forward(call, err)
						    : forward_to_holders(call, err);
}

static enum rmt_status check_gpu(const char *text, struct rmt_error *err)
{
	return strcmp(text, "auto") == 0 ? RMT_OK : device_option.check(text, err);
}

static enum rmt_status check_owner(const char *text, struct rmt_error *err)
{
	return strlen(text) < RESERVATION_OWNER_SIZE
		       ? RMT_OK
		       : fail(err, RMT_ERR_ARGUMENT, "it has at most %d bytes",
			      RESERVATION_OWNER_SIZE - 1);
}

static const struct command_option gpu_option = {
	.name = "gpu",
	TAKES_TEXT("GPU"),
	.check = check_gpu,
	.help = "As --device, or auto for the GPU with the most free memory that can serve",
};

static const struct command_option channels_option = {
	.name = "size",
	.type = OPTION_INTEGER,
	.most = MAX_CHANNELS_AT_ONCE,
	.help = "How many channels; one if only --engine is given",
};

static const struct command_option memory_option = {
	.name = "memory",
	.type = OPTION_SIZE,
	.most = BIT(48),
	.help = "How much video memory",
};

static const struct command_option ttl_option = {
	.name = "ttl",
	.type = OPTION_DURATION,
	.least = MILLISECOND,
	.most = DAY * 3650,
	.help = "Release it after this time, and drop any work that its channels have",
};

static const struct command_option owner_option = {
	.name = "owner",
	TAKES_TEXT("NAME"),
	.check = check_owner,
	.help = "A label for whom it is kept, if not this user",
};

static const struct command_option id_option = {
	.name = "id",
	.type = OPTION_INTEGER,
	.required = true,
	.help = "As reservation create printed it",
};

static const struct field reservation_fields[] = {
	{ "id", NULL, "Unique among this user's holders", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "owner", NULL, "Whom it is kept for", FIELD_TEXT },
	{ "engine", NULL, "The engine of its channels", FIELD_TEXT },
	{ "size", NULL, "How many channels it has", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "channels", NULL, "Their numbers", FIELD_LIST },
	{ "memory_bytes", "MEMORY", "Its video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "handle", NULL, "The handle of that", FIELD_HANDLE },
	{ "expires_in_ns", "EXPIRES-IN", "Missing if it never does", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ 0 },
};

static void add_reservation(void *object, void *context)
{
	const struct rmt_reservation *reservation = object;
	struct session *session = context;
	struct rows *rows = &session->call.rows;
	struct row *row = session_add_row(session);
	char numbers[MAX_CHANNELS_AT_ONCE * 12] = "";
	for (size_t i = 0; i < reservation->channel_count; i++)
		text_append(numbers, sizeof(numbers), "%s%" PRIu64, i ? "," : "",
			    reservation->channels[i]->number);
	row_set(rows, row, "id", reservation->by_id.first);
	row_set_text(rows, row, "owner", reservation->owner);
	row_set(rows, row, "size", reservation->channel_count);
	row_set_text(rows, row, "channels", numbers);
	row_set(rows, row, "memory_bytes", reservation->memory ? reservation->memory->size : 0);
	if (reservation->channel_count)
		row_set_text(rows, row, "engine",
			     engine_kind_names[reservation->channels[0]->engine.kind]);
	if (reservation->memory)
		row_set(rows, row, "handle", reservation->memory->handle);
	if (reservation->expires)
		row_set(rows, row, "expires_in_ns",
			MAX(reservation->expires - clock_now(), INT64_C(0)));
}

static enum rmt_status list_in_holder(struct session *session, struct rmt_error *err)
{
	(void)err;
	index_visit(&session->context->reservations, add_reservation, session);
	return RMT_OK;
}

static uint64_t channels_wanted(const struct invocation *call)
{
	struct argument size = argument(call, &channels_option);
	return size.given ? size.number : argument(call, &engine_option).given;
}

static enum rmt_status create_in_holder(struct session *session, struct rmt_error *err)
{
	const struct invocation *call = &session->call;
	struct rmt_reservation *made = NULL;
	struct held_reservation wanted = { .bytes = argument(call, &memory_option).number,
					   .channels = channels_wanted(call),
					   .ttl = (int64_t)argument(call, &ttl_option).number };
	const char *owner = argument(call, &owner_option).text;
	const struct passwd *user = owner ? NULL : getpwuid(geteuid());
	if (owner || user)
		text_copy(wanted.owner, sizeof(wanted.owner), owner ? owner : user->pw_name);
	else
		text_format(wanted.owner, sizeof(wanted.owner), "%u", geteuid());
	const char *engine = argument(call, &engine_option).text;
	if (channel_kind_of(engine, &wanted.type, &wanted.instance, err) ||
	    holder_make_reservation(session->context, &wanted, &made, err))
		return err->status;
	add_reservation(made, session);
	return RMT_OK;
}

static enum rmt_status free_memory_in_worker(const struct worker_call_args *args,
					     struct rmt_error *err)
{
	const char *index = "NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE";
	return rm_get_info(args->device, &rm_memory_info, &index, 1, args->result, err);
}

/* Tries the GPUs from the most free memory down, and sleeping ones last. */
static enum rmt_status create_anywhere(struct invocation *call, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { free_memory_in_worker, sizeof(uint32_t),
						      true };
	struct targets targets;
	struct worker_call workers = { 0 };
	int64_t room[RMT_MAX_GPUS] = { 0 };
	if (targets_find(&call->caller, &targets, err) || require_rm(&targets, err) ||
	    targets_run(&call->caller, &targets, targets.chosen, &workers, &kind, NULL, err))
		return err->status;
	FOR_EACH_BIT(position, targets.chosen) {
		const uint32_t *kib = worker_call_result(&workers, position);
		room[position] = kib ? 2 + (int64_t)*kib
				     : targets.inventory.gpus[position].state == RMT_STATE_ASLEEP;
	}
	worker_call_free(&workers);
	enum rmt_status status =
		fail(err, RMT_ERR_FAILED, "no GPU can take it; see rmtool gpu list");
	while (status) {
		size_t best = 0;
		for (size_t i = 1; i < COUNT(room); i++)
			best = room[i] > room[best] ? i : best;
		/* After a timeout the reservation may yet be made, and there must not be two. */
		if (!room[best] || status == RMT_ERR_TIMEOUT)
			break;
		room[best] = 0;
		status = forward_with(
			call, &(struct forwarding){ .gpu = &targets.inventory.gpus[best] }, err);
	}
	return status;
}

static enum rmt_status create(struct invocation *call, struct rmt_error *err)
{
	const char *gpu = argument(call, &gpu_option).text;
	enum rmt_channel_type type = 0;
	int instance = 0;
	if (!channels_wanted(call) && !argument(call, &memory_option).number)
		return fail(err, RMT_ERR_ARGUMENT, "give --size or --memory, as in: %s",
			    call->command->example);
	if (channel_kind_of(argument(call, &engine_option).text, &type, &instance, err))
		return err->status;
	if (gpu && strcmp(gpu, "auto") == 0)
		return create_anywhere(call, err);
	if (gpu && invocation_give(call, &device_option, gpu, err))
		return err->status;
	return forward(call, err);
}

/* Every holder is asked, so it is no failure if this one lacks the reservation. */
static enum rmt_status release_in_holder(struct session *session, struct rmt_error *err)
{
	uint64_t id = argument(&session->call, &id_option).number;
	struct rmt_reservation *reservation = index_find(&session->context->reservations, id, id);
	if (!reservation)
		return RMT_OK;
	add_reservation(reservation, session);
	holder_ask_patience();
	return rmt_reservation_release(reservation, err);
}

static enum rmt_status release(struct invocation *call, struct rmt_error *err)
{
	enum rmt_status status = forward_to_holders(call, err);
	if (call->rows.count)
		call->caller.worst = RMT_OK;
	if (status || call->rows.count || call->caller.worst)
		return status;
	return reservation_not_found(argument(call, &id_option).number, err);
}

const struct command resserve_status_command = {
	.name = "resserve status",
	.summary = "List this user's holders, and what they hold",
	.details = "It asks neither them nor the driver, so it also works when they are stuck.",
	.example = "rmtool resserve status",
	.options = OPTIONS(OUTPUT_OPTIONS, &deadline_option),
	.subject = "holder",
	.fields = FIELD_GROUPS(holder_fields, status_fields),
	.remote = REMOTE_READ,
	.run = show_status,
};

const struct command resserve_stop_command = {
	.name = "resserve stop",
	.summary = "Free all that the holders hold, even what is pinned or busy",
	.example = "rmtool resserve stop -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "holder",
	.fields = FIELD_GROUPS(holder_fields, status_fields),
	.columns = "index,pci_address,pid",
	.remote = REMOTE_CHANGE,
	.run = stop_holders,
	.in_holder = free_everything,
};

#define RESERVATION_COMMAND(verb)                                       \
	.name = "resserve reservation " verb, .subject = "reservation", \
	.fields = FIELD_GROUPS(holder_fields, reservation_fields)

const struct command reservation_list_command = {
	RESERVATION_COMMAND("list"),
	.summary = "List the reservations",
	.example = "rmtool resserve reservation list",
	.options = OPTIONS(OUTPUT_OPTIONS, WAITING_OPTIONS),
	.remote = REMOTE_READ,
	.run = forward_to_holders,
	.in_holder = list_in_holder,
};

const struct command reservation_create_command = {
	RESERVATION_COMMAND("create"),
	.summary = "Secure channels and video memory together, or not at all",
	.details = "It secures those channels and bytes, not GPU time. Other commands use them by "
		   "their numbers and handle.",
	.example = "rmtool resserve reservation create --gpu=0 --engine=gr --size=4",
	.options = OPTIONS(&gpu_option, &engine_option, &channels_option, &memory_option,
			   &ttl_option, &owner_option, &untested_driver_option, HOLDER_OPTIONS),
	.result = "id",
	.reach = REACH_ONE_GPU,
	.remote = REMOTE_CHANGE,
	.run = create,
	.in_holder = create_in_holder,
};

const struct command reservation_release_command = {
	RESERVATION_COMMAND("release"),
	.summary = "Free a reservation's channels and memory",
	.example = "rmtool resserve reservation release --id=123",
	.options = OPTIONS(&id_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
	.remote = REMOTE_CHANGE,
	.run = release,
	.in_holder = release_in_holder,
};
