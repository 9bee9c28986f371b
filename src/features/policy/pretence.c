// SPDX-License-Identifier: MIT
#include "features/policy/pretence.h"

#include "lib/base/text.h"
#include "lib/base/util.h"

static void pretend_to_reserve(struct pretence *pretence, struct decision *decision)
{
	const struct rule *rule = decision->rule;
	decision->is_done = pretence->made_count < COUNT(pretence->made);
	if (!decision->is_done)
		return;
	struct world_reservation *made = &pretence->made[pretence->made_count++];
	decision->reservation = FIRST_PRETENDED_ID + pretence->ids_used++;
	*made = (struct world_reservation){ .id = decision->reservation,
					    .gpu = decision->gpu,
					    .engine = rule->engine,
					    .channels = rule->channels,
					    .memory = rule->memory };
	text_format(made->owner, sizeof(made->owner), POLICY_OWNER_PREFIX "%s", rule->name);
}

static void pretend_to_release(struct pretence *pretence, uint64_t id)
{
	for (size_t i = 0; i < pretence->made_count; i++)
		if (pretence->made[i].id == id)
			pretence->made[i] = pretence->made[--pretence->made_count];
	if (id < FIRST_PRETENDED_ID && pretence->released_count < COUNT(pretence->released))
		pretence->released[pretence->released_count++] = id;
}

void pretence_add(struct pretence *pretence, struct decision *decision)
{
	decision->is_done = true;
	if (decision->kind == DECIDE_RESERVE)
		pretend_to_reserve(pretence, decision);
	if (decision->kind == DECIDE_RELEASE)
		pretend_to_release(pretence, decision->reservation);
	if (decision->kind == DECIDE_STOP && pretence->stopped_count < COUNT(pretence->stopped))
		pretence->stopped[pretence->stopped_count++] = decision->channel;
	for (size_t i = 0; decision->kind == DECIDE_START && i < pretence->stopped_count; i++)
		if (is_same_channel(&pretence->stopped[i], &decision->channel))
			pretence->stopped[i] = pretence->stopped[--pretence->stopped_count];
}

static void add_used_bytes(struct world_gpu *gpu, int64_t bytes)
{
	int64_t *values = gpu->reading.value;
	values[RMT_MEM_FREE_BYTES] = MAX(values[RMT_MEM_FREE_BYTES] - bytes, INT64_C(0));
	values[RMT_MEM_USED_BYTES] = MAX(values[RMT_MEM_USED_BYTES] + bytes, INT64_C(0));
}

/* Returns whether the world had it. */
static bool take_out(struct world *world, uint64_t id)
{
	size_t before = world->reservation_count;
	size_t kept = 0;
	for (size_t i = 0; i < world->channel_count; i++)
		if (world->channels[i].reservation != id)
			world->channels[kept++] = world->channels[i];
	world->channel_count = kept;
	world->reservation_count = 0;
	for (size_t i = 0; i < before; i++) {
		const struct world_reservation *reservation = &world->reservations[i];
		if (reservation->id == id)
			add_used_bytes(&world->gpus[reservation->gpu],
				       -(int64_t)reservation->memory);
		else
			world->reservations[world->reservation_count++] = *reservation;
	}
	return world->reservation_count < before;
}

static void put_in(struct world *world, const struct world_reservation *made)
{
	if (world->reservation_count == MAX_RESERVATIONS)
		return;
	world->reservations[world->reservation_count++] = *made;
	add_used_bytes(&world->gpus[made->gpu], (int64_t)made->memory);
	for (uint64_t i = 0; i < made->channels && world->channel_count < MAX_CHANNELS; i++)
		world->channels[world->channel_count++] =
			(struct world_channel){ .id = { made->gpu, made->id, i },
						.reservation = made->id,
						.engine = made->engine,
						.is_started = true };
}

static bool stop_in(struct world *world, const struct channel_id *id)
{
	for (size_t i = 0; i < world->channel_count; i++) {
		if (is_same_channel(&world->channels[i].id, id)) {
			world->channels[i].is_started = false;
			return true;
		}
	}
	return false;
}

void pretence_apply(struct pretence *pretence, struct world *world)
{
	size_t kept = 0;
	for (size_t i = 0; i < pretence->released_count; i++)
		if (take_out(world, pretence->released[i]))
			pretence->released[kept++] = pretence->released[i];
	pretence->released_count = kept;
	for (size_t i = 0; i < pretence->made_count; i++)
		put_in(world, &pretence->made[i]);
	kept = 0;
	for (size_t i = 0; i < pretence->stopped_count; i++)
		if (stop_in(world, &pretence->stopped[i]))
			pretence->stopped[kept++] = pretence->stopped[i];
	pretence->stopped_count = kept;
}
