// SPDX-License-Identifier: MIT
#include "features/policy/dry_run.h"

#include "lib/base/text.h"
#include "lib/base/util.h"

static void note_reservation(struct dry_run *dry_run, struct decision *decision)
{
	const struct rule *rule = decision->rule;
	decision->is_done = dry_run->made_count < COUNT(dry_run->made);
	if (!decision->is_done)
		return;
	struct world_reservation *made = &dry_run->made[dry_run->made_count++];
	decision->reservation = FIRST_DRY_RUN_ID + dry_run->ids_used++;
	*made = (struct world_reservation){ .id = decision->reservation,
					    .gpu = decision->gpu,
					    .engine = rule->engine,
					    .channels = rule->channels,
					    .memory = rule->memory };
	text_format(made->owner, sizeof(made->owner), POLICY_OWNER_PREFIX "%s", rule->name);
}

static void note_release(struct dry_run *dry_run, uint64_t id)
{
	for (size_t i = 0; i < dry_run->made_count; i++)
		if (dry_run->made[i].id == id)
			dry_run->made[i] = dry_run->made[--dry_run->made_count];
	if (id < FIRST_DRY_RUN_ID && dry_run->released_count < COUNT(dry_run->released))
		dry_run->released[dry_run->released_count++] = id;
}

void dry_run_add(struct dry_run *dry_run, struct decision *decision)
{
	decision->is_done = true;
	if (decision->kind == DECIDE_RESERVE)
		note_reservation(dry_run, decision);
	if (decision->kind == DECIDE_RELEASE)
		note_release(dry_run, decision->reservation);
	if (decision->kind == DECIDE_STOP && dry_run->stopped_count < COUNT(dry_run->stopped))
		dry_run->stopped[dry_run->stopped_count++] = decision->channel;
	for (size_t i = 0; decision->kind == DECIDE_START && i < dry_run->stopped_count; i++)
		if (is_same_channel(&dry_run->stopped[i], &decision->channel))
			dry_run->stopped[i] = dry_run->stopped[--dry_run->stopped_count];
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

void dry_run_apply(struct dry_run *dry_run, struct world *world)
{
	size_t kept = 0;
	for (size_t i = 0; i < dry_run->released_count; i++)
		if (take_out(world, dry_run->released[i]))
			dry_run->released[kept++] = dry_run->released[i];
	dry_run->released_count = kept;
	for (size_t i = 0; i < dry_run->made_count; i++)
		put_in(world, &dry_run->made[i]);
	kept = 0;
	for (size_t i = 0; i < dry_run->stopped_count; i++)
		if (stop_in(world, &dry_run->stopped[i]))
			dry_run->stopped[kept++] = dry_run->stopped[i];
	dry_run->stopped_count = kept;
}
