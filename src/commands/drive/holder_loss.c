// SPDX-License-Identifier: MIT
#include "commands/drive/holder_loss.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "command/subcall.h"
#include "command/table.h"
#include "lib/base/clock.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/objects/reservation.h"
#include "runtime/holder/holder_link.h"

/* The two signals of a logout come within this time. */
#define LOGOUT_SPAN (250 * MILLISECOND)

enum {
	LINE_SIZE = 512
};

static void write_reservation(void *object, void *file)
{
	const struct rmt_reservation *reservation = object;
	struct saved_reservation record = {
		.id = reservation->by_id.first,
		.bytes = reservation->memory ? reservation->memory->size : 0,
		.channels = reservation->channel_count,
		.expires = reservation->expires ? reservation->expires - clock_now() + clock_wall()
						: 0,
	};
	text_copy(record.owner, sizeof(record.owner), reservation->owner);
	if (record.channels)
		text_copy(record.engine, sizeof(record.engine),
			  engine_kind_names[reservation->channels[0]->engine.kind]);
	if (record.channels && reservation->instance != ANY_INSTANCE)
		text_append(record.engine, sizeof(record.engine), "%d", reservation->instance);
	fwrite(&record, sizeof(record), 1, file);
}

void holder_write_reservations(const struct rmt_context *context)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *records = open_memory(&bytes, &size);
	if (records)
		index_visit(&context->reservations, write_reservation, records);
	if (!records || !close_memory(records, &bytes) ||
	    pwrite(HOLDER_STATE_FD, bytes, size, sizeof(struct holder_state)) != (ssize_t)size)
		(void)!ftruncate(HOLDER_STATE_FD, sizeof(struct holder_state));
	free(bytes);
}

/* Signal handlers take no context. */
static struct holder_state *own_state;
static _Atomic int64_t hangup_time;

static void note_hangup(int signal)
{
	(void)signal;
	hangup_time = clock_now();
}

/* systemd ends a login's processes with SIGTERM and SIGHUP. A `kill` sends only the first. */
static void end_by_signal(int signal)
{
	int64_t began = clock_now();
	while (own_state->reservations && hangup_time < began - LOGOUT_SPAN &&
	       clock_now() < began + LOGOUT_SPAN)
		clock_sleep_until(clock_now() + MILLISECOND);
	own_state->was_logged_out = hangup_time >= began - LOGOUT_SPAN;
	raise(signal);
}

void holder_watch_for_logout(struct holder_state *holder_state)
{
	struct sigaction hangup = { .sa_handler = note_hangup, .sa_flags = SA_RESTART };
	const struct sigaction end = { .sa_handler = end_by_signal, .sa_flags = SA_RESETHAND };
	own_state = holder_state;
	/* If both are pending, SIGTERM's handler would otherwise run first, with SIGHUP blocked. */
	sigaddset(&hangup.sa_mask, SIGTERM);
	sigaction(SIGHUP, &hangup, NULL);
	sigaction(SIGTERM, &end, NULL);
}

/* Only one command hears of a loss, so this is said even where its remarks are held back. */
static void announce(const struct invocation *call, const struct gpu *gpu, const char *text)
{
	const struct front *front = call->front;
	char title[GPU_TITLE_SIZE], line[GPU_TITLE_SIZE + LINE_SIZE];
	text_format(line, sizeof(line), "%s: %s", gpu_title(gpu, title), text);
	(front->announce ? front->announce : front->say)(line);
}

static void append_quoted(char *out, size_t size, const char *word)
{
	text_append(out, size, "'");
	for (; *word; word++)
		text_append(out, size, *word == '\'' ? "'\\'%c" : "%c", *word);
	text_append(out, size, "'");
}

static void tell_of_reservation(struct invocation *call, const struct gpu *gpu,
				const struct saved_reservation *lost)
{
	char line[LINE_SIZE], address[PCI_ADDRESS_SIZE];
	int64_t left = lost->expires - clock_wall();
	if (lost->expires && left <= 0)
		return;
	format_pci_address(address, gpu->address);
	text_format(line, sizeof(line),
		    "reservation %" PRIu64 " is gone; make it again with: rmtool resserve "
		    "reservation create --gpu=%s",
		    lost->id, address);
	if (lost->bytes)
		text_append(line, sizeof(line), " --memory=%" PRIu64 "%s",
			    lost->bytes % MIB ? lost->bytes : lost->bytes / MIB,
			    lost->bytes % MIB ? "" : "M");
	if (lost->channels)
		text_append(line, sizeof(line), " --engine=%s --size=%" PRIu64, lost->engine,
			    lost->channels);
	if (lost->expires)
		text_append(line, sizeof(line), " --ttl=%" PRId64 "s", left / SECOND + 1);
	text_append(line, sizeof(line), " --owner=");
	append_quoted(line, sizeof(line), lost->owner);
	announce(call, gpu, line);
}

void tell_of_lost_holder(const struct lost_holder *lost, void *call)
{
	static const char *const causes[] = {
		[HOLDER_KILLED] = "was killed",
		[HOLDER_REBOOTED] = "ended with a reboot",
		[HOLDER_CUT_OFF] = "ended when its socket was removed",
		[HOLDER_LOGGED_OUT] = "was ended at a logout",
	};
	const struct holder_state *holder_state = &lost->holder_state;
	char line[LINE_SIZE];
	text_format(line, sizeof(line),
		    "its holder, process %d, %s, so the objects that it held are gone",
		    holder_state->pid, causes[lost->cause]);
	if (holder_state_is_of_this_version(holder_state))
		text_append(line, sizeof(line),
			    " (allocations: %" PRIu64 ", channels: %" PRIu64
			    ", reservations: %" PRIu64 ", subscriptions: %" PRIu64 ")",
			    holder_state->memories, holder_state->channels,
			    holder_state->reservations, holder_state->subscriptions);
	if (lost->is_owed)
		text_append(line, sizeof(line),
			    "; the first command to use a holder makes the reservations again");
	announce(call, &holder_state->gpu, line);
	struct saved_reservation reservation;
	for (size_t i = 0; !lost->is_owed && lost_holder_reservation(lost, i, &reservation); i++)
		tell_of_reservation(call, &holder_state->gpu, &reservation);
}

static enum rmt_status drop_rows(struct invocation *call, struct rmt_error *err)
{
	(void)call, (void)err;
	return RMT_OK;
}

static enum rmt_status remake(struct invocation *call, const struct gpu *gpu,
			      const struct saved_reservation *lost, int64_t left,
			      struct rmt_error *err)
{
	char address[PCI_ADDRESS_SIZE], id[24], bytes[24], channels[24], milliseconds[24];
	format_pci_address(address, gpu->address);
	text_format(id, sizeof(id), "%" PRIu64, lost->id);
	text_format(bytes, sizeof(bytes), "%" PRIu64, lost->bytes);
	text_format(channels, sizeof(channels), "%" PRIu64, lost->channels);
	text_format(milliseconds, sizeof(milliseconds), "%" PRId64, left / MILLISECOND + 1);
	const char *const options[][2] = {
		{ "device", address },
		{ "id", id },
		{ "owner", lost->owner },
		{ "memory", bytes },
		{ "size", channels },
		{ "engine", lost->channels ? lost->engine : NULL },
		{ "ttl", lost->expires ? milliseconds : NULL },
	};
	const struct command *command = &reservation_remake_command;
	struct subcall sub;
	/* The outer command's options are about other work, and its status is its own. */
	struct invocation outer;
	invocation_begin(&outer, command, call->front);
	enum rmt_status status = subcall_begin(&sub, &outer, command, "id", drop_rows, err);
	for (size_t i = 0; !status && i < COUNT(options); i++)
		if (options[i][1])
			status = invocation_give(&sub.call,
						 command_option_named(command, options[i][0]),
						 options[i][1], err);
	if (!status)
		status = subcall_run(&sub, err);
	if (!status && outer.worst)
		return fail(err, outer.worst, "its GPU cannot be used");
	return status;
}

static void remake_reservations(const struct lost_holder *lost, void *call)
{
	const struct gpu *gpu = &lost->holder_state.gpu;
	struct saved_reservation reservation;
	struct rmt_error err = { 0 };
	char line[LINE_SIZE];
	for (size_t i = 0; lost_holder_reservation(lost, i, &reservation); i++) {
		int64_t left = reservation.expires - clock_wall();
		if (reservation.expires && left <= 0)
			continue;
		/* A GPU that hangs is waited for only once. */
		bool is_tried = lost->is_owed && err.status != RMT_ERR_TIMEOUT;
		bool is_back = is_tried && !remake(call, gpu, &reservation, left, &err);
		text_format(line, sizeof(line), "reservation %" PRIu64 " %s%.400s", reservation.id,
			    is_back ? "was made again, with new channels and blank memory"
				    : "cannot be made again now: ",
			    is_back ? "" : err.message);
		if (is_tried)
			announce(call, gpu, line);
		if (!is_back)
			tell_of_reservation(call, gpu, &reservation);
	}
}

void holders_repair(struct invocation *call, int folder)
{
	struct holder_state holder_states[RMT_MAX_GPUS];
	if (call->command == &reservation_remake_command || call->is_in_dry_run)
		return;
	holder_states_read(folder, holder_states, COUNT(holder_states), tell_of_lost_holder, call);
	holder_states_take_owed(folder, remake_reservations, call);
}
