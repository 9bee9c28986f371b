// SPDX-License-Identifier: MIT
#include "runtime/holder/holder_aside.h"

#include <stdlib.h>

#include "lib/base/deadline.h"
#include "lib/host/aside.h"
#include "lib/host/pci.h"
#include "runtime/holder/operations.h"

struct unused_count {
	size_t memories, channels;
};

static void count_unused(void *object, void *context)
{
	const struct rmt_reservation *reservation = object;
	const struct rmt_memory *memory = reservation->memory;
	struct unused_count *count = context;
	count->memories += memory && !memory->may_have_data && !memory->is_pinned;
	for (size_t i = 0; i < reservation->channel_count; i++) {
		const struct rmt_channel *channel = reservation->channels[i];
		count->channels += !channel->submitted && !channel->was_adjusted;
	}
}

bool holder_can_step_aside(const struct rmt_context *context)
{
	struct unused_count unused = { 0 };
	if (context->subscriptions.count || context->memories.count > context->reservations.count)
		return false;
	index_visit(&context->reservations, count_unused, &unused);
	return unused.memories == context->memories.count &&
	       unused.channels == context->channels.count;
}

struct parked_reservation {
	struct held_reservation held;
	int64_t expires;
	uint32_t handle;
	uint64_t first_channel;
};

static void park(void *object, void *next)
{
	const struct rmt_reservation *reservation = object;
	*(*(struct parked_reservation **)next)++ = (struct parked_reservation){
		reservation_describe(reservation),
		reservation->expires,
		reservation->memory ? reservation->memory->handle : FIRST_HANDLE,
		reservation->channel_count ? reservation->channels[0]->number : 0,
	};
}

static bool make_again(struct rmt_context *context, const struct parked_reservation *parked)
{
	struct rmt_reservation *made = NULL;
	struct rmt_error err;
	context->own_handles_used = parked->handle - FIRST_HANDLE;
	context->next_channel = parked->first_channel;
	if (reservation_make_as(context, parked->held.id, &parked->held, &made, &err))
		return false;
	made->expires = parked->expires;
	return true;
}

bool holder_step_aside(struct rmt_context **context)
{
	struct rmt_context *old = *context;
	struct gpu gpu = old->gpu;
	_Atomic uint64_t *handles_used = old->handles_used;
	const uint64_t next_channel = old->next_channel;
	const uint64_t doorbells = old->doorbells;
	const bool allows_untested_driver = old->allows_untested_driver;
	const size_t count = old->reservations.count;
	struct parked_reservation *parked = calloc(count + 1, sizeof(*parked));
	if (!parked)
		return true;
	index_visit(&old->reservations, park, &(struct parked_reservation *){ parked });
	rmt_context_close(old);
	*context = NULL;
	while (aside_is_asked(gpu.address))
		clock_sleep_until(clock_now() + ASIDE_RETURN_CHECK);
	/* The steps of a reset outlive a command that is killed, but its request does not. */
	for (int64_t until = clock_now() + DEFAULT_START_DEADLINE;
	     pci_is_unbound(gpu.address) && clock_now() < until;)
		clock_sleep_until(clock_now() + ASIDE_RETURN_CHECK);

	struct rmt_error err;
	gpu_find_node(&gpu);
	bool is_back = context_open(&gpu, NULL, context, &err) == RMT_OK;
	if (is_back)
		(*context)->allows_untested_driver = allows_untested_driver;
	for (size_t i = 0; is_back && i < count; i++)
		is_back = make_again(*context, &parked[i]);
	free(parked);
	if (!is_back)
		return false;
	(*context)->handles_used = handles_used;
	(*context)->next_channel = next_channel;
	(*context)->doorbells = doorbells;
	return true;
}
