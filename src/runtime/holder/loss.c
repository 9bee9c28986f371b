// SPDX-License-Identifier: MIT
#include "runtime/holder/loss.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/client.h"

static void append_quoted(char *out, size_t size, const char *word)
{
	text_append(out, size, "'");
	for (; *word; word++)
		text_append(out, size, *word == '\'' ? "'\\'%c" : "%c", *word);
	text_append(out, size, "'");
}

static void tell_of_reservation(const struct caller *caller, const struct gpu *gpu,
				const struct saved_reservation *lost)
{
	char line[REMARK_SIZE];
	int64_t left = lost->expires - clock_wall();
	if (lost->expires && left <= 0)
		return;
	text_format(line, sizeof(line),
		    "reservation %" PRIu64 " is gone; make it again with: rmtool resserve "
		    "reservation create --gpu=%s",
		    lost->id, pci_name(gpu->address).text);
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
	caller_remark(caller, gpu, line);
}

void tell_of_lost_holder(const struct lost_holder *lost, void *caller)
{
	static const char *const causes[] = {
		[HOLDER_KILLED] = "was killed",
		[HOLDER_REBOOTED] = "ended with a reboot",
		[HOLDER_CUT_OFF] = "ended when its socket was removed",
		[HOLDER_LOGGED_OUT] = "was ended at a logout",
		[HOLDER_DISPLACED] = "could not return after a reset or another change of the GPU",
	};
	const struct holder_state *state = &lost->state;
	char line[REMARK_SIZE];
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
	caller_remark(caller, &state->gpu, line);
	struct saved_reservation reservation;
	for (size_t i = 0; !lost->is_owed && lost_holder_reservation(lost, i, &reservation); i++)
		tell_of_reservation(caller, &state->gpu, &reservation);
}

static enum rmt_status remake(const struct caller *caller, const struct gpu *gpu,
			      const struct saved_reservation *lost, int64_t left,
			      struct rmt_error *err)
{
	/* The caller's own settings are about other work. */
	const struct caller plain = { .skips_remake = true,
				      .limits = DEFAULT_LIMITS,
				      .say = caller->say };
	struct operation operation = { .kind = OPERATION_RESERVE,
				       .reservation = { lost->id, lost->bytes, lost->channels,
							.ttl = lost->expires ? left : 0 } };
	struct held_reservation *wanted = &operation.reservation;
	text_copy(wanted->owner, sizeof(wanted->owner), lost->owner);
	enum rmt_status status = channel_kind_of(lost->channels ? lost->engine : NULL,
						 &wanted->type, &wanted->instance, err);
	return status ? status : holder_change(&plain, gpu->address, operation, NULL, err);
}

static void remake_reservations(const struct lost_holder *lost, void *caller)
{
	const struct gpu *gpu = &lost->state.gpu;
	struct saved_reservation reservation;
	struct rmt_error err = { 0 };
	char line[REMARK_SIZE];
	for (size_t i = 0; lost_holder_reservation(lost, i, &reservation); i++) {
		int64_t left = reservation.expires - clock_wall();
		if (reservation.expires && left <= 0)
			continue;
		/* A GPU that hangs is waited for only once. */
		bool is_tried = lost->is_owed && err.status != RMT_ERR_TIMEOUT;
		bool is_back = is_tried && !remake(caller, gpu, &reservation, left, &err);
		text_format(line, sizeof(line), "reservation %" PRIu64 " %s%.400s", reservation.id,
			    is_back ? "was made again, with new channels and blank memory"
				    : "cannot be made again now: ",
			    is_back ? "" : err.message);
		if (is_tried)
			caller_remark(caller, gpu, line);
		if (!is_back)
			tell_of_reservation(caller, gpu, &reservation);
	}
}

void holders_repair(struct caller *caller, int folder)
{
	struct holders holders;
	if (caller->skips_remake)
		return;
	holders_read(folder, &holders, tell_of_lost_holder, caller);
	holder_states_take_owed(folder, remake_reservations, caller);
}
