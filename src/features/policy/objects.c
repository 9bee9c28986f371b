// SPDX-License-Identifier: MIT
#include "features/policy/objects.h"

#include <stdlib.h>

#include "features/policy/observe_gpus.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/holder/client.h"

/* What the holders have answered in one evaluation. */
struct holder_objects {
	struct caller *caller;
	struct world *world;
	struct holders holders;
	uint32_t silent; /* a bit for each GPU of the world whose holder gave no list */
	bool is_full;
	size_t reservation_count;
	struct world_reservation reservations[MAX_RESERVATIONS];
};

static enum rule_engine engine_of(enum rmt_channel_type type)
{
	return type == RMT_CHANNEL_COMPUTE ? RULE_ENGINE_GR : RULE_ENGINE_CE;
}

static void take_reservations(const struct reservation_list *list, void *context)
{
	struct holder_objects *held = context;
	unsigned gpu = world_find_gpu(held->world, list->gpu);
	if (gpu == NO_GPU)
		return;
	if (list->error.status)
		held->silent |= BIT(gpu);
	/* Waiting does not cure this, so the user is told, once. */
	if (list->is_of_other_build && !held->world->gpus[gpu].has_holder_of_other_build)
		caller_remark(held->caller, NULL, list->error.message);
	held->world->gpus[gpu].has_holder_of_other_build = list->is_of_other_build;
	held->is_full |= list->count > MAX_RESERVATIONS - held->reservation_count;
	for (size_t i = 0; !held->is_full && i < list->count; i++) {
		const struct held_reservation *from = &list->items[i];
		struct world_reservation *to = &held->reservations[held->reservation_count++];
		*to = (struct world_reservation){
			.id = from->id,
			.gpu = gpu,
			.engine = from->channels ? engine_of(from->type) : RULE_ENGINE_ANY,
			.channels = from->channels,
			.memory = from->bytes,
		};
		text_copy(to->owner, sizeof(to->owner), from->owner);
	}
}

/* Returns the state of the GPU's holder, or NULL if it has none. */
static const struct holder_state *holder_of(const struct holders *holders,
					    const struct world_gpu *gpu)
{
	for (size_t i = 0; i < holders->count; i++) {
		const struct holder_state *state = &holders->states[i];
		if (state->script == holders_owner() && state->holds_objects &&
		    compare_pci_addresses(state->gpu.address, gpu->address) == 0)
			return state;
	}
	return NULL;
}

/* A GPU whose holder gives no list keeps the reservations that were last seen on it. */
static void list_reservations(struct holder_objects *held)
{
	struct world *world = held->world;
	if (held->holders.count &&
	    holders_visit_reservations(held->caller, take_reservations, held, NULL))
		return;
	for (unsigned gpu = 0; gpu < world->gpu_count; gpu++)
		world->gpus[gpu].knows_reservations = !(held->silent & BIT(gpu)) && !held->is_full;
	size_t count = 0;
	for (size_t i = 0; i < world->reservation_count; i++)
		if (!world->gpus[world->reservations[i].gpu].knows_reservations)
			world->reservations[count++] = world->reservations[i];
	for (size_t i = 0; !held->is_full && i < held->reservation_count; i++)
		if (count < MAX_RESERVATIONS)
			world->reservations[count++] = held->reservations[i];
	world->reservation_count = count;
}

/* Returns whether the world now has all the channels of that GPU. */
static bool take_channels(struct holder_objects *held, unsigned gpu)
{
	struct world *world = held->world;
	struct held_channel *channels = NULL;
	size_t count = 0;
	if (holder_list_channels(held->caller, world->gpus[gpu].address, &channels, &count, NULL))
		return false;
	held->is_full |= count > MAX_CHANNELS - world->channel_count;
	for (size_t i = 0; i < count && world->channel_count < MAX_CHANNELS; i++) {
		const struct held_channel *channel = &channels[i];
		world->channels[world->channel_count++] = (struct world_channel){
			.id = { gpu, channel->holder_pid, channel->number },
			.reservation = channel->reservation,
			.engine = engine_of(channel->type),
			.is_started = channel->is_started,
			.has_work = channel->state == RMT_CHANNEL_BUSY ||
				    channel->state == RMT_CHANNEL_PENDING,
			.is_broken = channel->state == RMT_CHANNEL_ERROR,
			.submitted = channel->submitted,
		};
	}
	free(channels);
	return !held->is_full;
}

/* The channels on a sick GPU stay unknown, so that no rule leaves its holder stuck in a call. */
static void list_channels(struct holder_objects *held)
{
	for (unsigned i = 0; i < held->world->gpu_count; i++) {
		struct world_gpu *gpu = &held->world->gpus[i];
		const struct holder_state *state = holder_of(&held->holders, gpu);
		if (!state || !state->channels)
			gpu->knows_channels = gpu->knows_reservations;
		else if (gpu->knows_reservations && gpu->reading.state == RMT_STATE_OK)
			gpu->knows_channels = take_channels(held, i);
	}
}

bool observe_objects(struct caller *caller, struct world *world, bool and_channels)
{
	struct holder_objects *held = calloc(1, sizeof(*held));
	world->channel_count = 0;
	for (size_t i = 0; i < world->gpu_count; i++)
		world->gpus[i].knows_reservations = world->gpus[i].knows_channels = false;
	if (!held || holders_list(caller, &held->holders, NULL)) {
		free(held);
		return true;
	}
	held->caller = caller;
	held->world = world;
	list_reservations(held);
	if (and_channels)
		list_channels(held);
	bool fits = !held->is_full;
	free(held);
	return fits;
}

static struct held_reservation reservation_for(const struct rule *rule)
{
	struct held_reservation wanted = {
		.bytes = rule->memory,
		.channels = rule->channels,
		.type = rule->engine == RULE_ENGINE_GR ? RMT_CHANNEL_COMPUTE : RMT_CHANNEL_COPY,
		.instance = ANY_INSTANCE,
	};
	text_format(wanted.owner, sizeof(wanted.owner), POLICY_OWNER_PREFIX "%s", rule->name);
	return wanted;
}

enum rmt_status policy_act(const struct caller *caller, const struct world *world,
			   struct decision *decision, struct rmt_error *err)
{
	static const enum operation_kind kinds[] = {
		[DECIDE_RESERVE] = OPERATION_RESERVE,
		[DECIDE_RELEASE] = OPERATION_RELEASE,
		[DECIDE_STOP] = OPERATION_STOP,
		[DECIDE_START] = OPERATION_START,
		[DECIDE_TIMESLICE] = OPERATION_SET_TIMESLICE,
	};
	struct pci_address gpu = world->gpus[decision->gpu].address;
	struct operation operation = { .kind = kinds[decision->kind],
				       .channel = decision->channel.number,
				       .timeslice_us = decision->timeslice / MICROSECOND,
				       .reservation.id = decision->reservation };
	if (decision->kind == DECIDE_RESERVE) {
		operation.reservation = reservation_for(decision->rule);
		return holder_change(caller, gpu, operation, &decision->reservation, err);
	}
	uint64_t earlier = 0;
	enum rmt_status status = holder_change(caller, gpu, operation, &earlier, err);
	decision->earlier_timeslice = (int64_t)earlier * MICROSECOND;
	return status;
}
