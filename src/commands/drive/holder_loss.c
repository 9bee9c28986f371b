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

enum {
	LINE_SIZE = 512
};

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
	const struct holder_state *state = &lost->state;
	char line[LINE_SIZE];
	text_format(line, sizeof(line),
		    "its holder, process %d, %s, so the objects that it held are gone", state->pid,
		    causes[lost->cause]);
	if (holder_state_is_of_this_version(state))
		text_append(line, sizeof(line),
			    " (allocations: %" PRIu64 ", channels: %" PRIu64
			    ", reservations: %" PRIu64 ", subscriptions: %" PRIu64 ")",
			    state->memories, state->channels, state->reservations,
			    state->subscriptions);
	if (lost->is_owed)
		text_append(line, sizeof(line),
			    "; the first command to use a holder makes the reservations again");
	announce(call, &state->gpu, line);
	struct saved_reservation reservation;
	for (size_t i = 0; !lost->is_owed && lost_holder_reservation(lost, i, &reservation); i++)
		tell_of_reservation(call, &state->gpu, &reservation);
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
	if (!status && outer.caller.worst)
		return fail(err, outer.caller.worst, "its GPU cannot be used");
	return status;
}

static void remake_reservations(const struct lost_holder *lost, void *call)
{
	const struct gpu *gpu = &lost->state.gpu;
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
	struct holder_state states[RMT_MAX_GPUS];
	if (call->command == &reservation_remake_command || call->caller.skips_remake)
		return;
	holder_states_read(folder, states, COUNT(states), tell_of_lost_holder, call);
	holder_states_take_owed(folder, remake_reservations, call);
}
