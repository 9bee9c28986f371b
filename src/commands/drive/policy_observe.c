// SPDX-License-Identifier: MIT
/* Fills the world that a policy sees: readings from samplers that stay, objects from holders. */
#include <stdlib.h>
#include <string.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/policy.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum rmt_status observer_bind(struct observer *observer, struct policy *policy,
			      struct rmt_error *err)
{
	struct invocation *call = observer->call;
	struct targets targets;
	enum rmt_status status = targets_find(&call->caller, &targets, err);
	if (!status && !targets.driver_answers)
		status = fail(err, never_ok(call->caller.worst), "the GPUs cannot be listed");
	if (!status)
		status = require_rm(&targets, err);
	if (!status && policy_needs_uuids(policy))
		status = targets_identify(&call->caller, &targets, targets.chosen, err);
	if (status)
		return status;
	targets.chosen = world_add_gpus(&observer->world, &targets.inventory, targets.chosen);
	status = policy_bind(policy, call->operands[0], &observer->world,
			     &(struct monitor_gpus){ &targets.inventory, targets.chosen }, err);
	if (!status)
		observer->targets = targets;
	return status;
}

/* What the holders answer. It replaces the world's objects only on GPUs where it is whole. */
struct holder_objects {
	const struct world *world;
	bool is_full;
	size_t reservation_count, channel_count;
	struct world_reservation reservations[MAX_RESERVATIONS];
	struct world_channel channels[MAX_CHANNELS];
	struct holders holders;
};

static uint64_t number_in(const struct rows *rows, struct row *row, const char *name)
{
	const struct value *value = row_value(rows, row, name);
	return value->gap ? 0 : value->number;
}

static const char *text_in(const struct rows *rows, struct row *row, const char *name)
{
	const struct value *value = row_value(rows, row, name);
	return value->gap ? "" : value->text;
}

static unsigned gpu_in(const struct holder_objects *held, const struct rows *rows, struct row *row)
{
	struct pci_address address;
	return parse_pci_address(text_in(rows, row, "pci_address"), &address)
		       ? world_find_gpu(held->world, address)
		       : NO_GPU;
}

static enum rule_engine engine_in(const struct rows *rows, struct row *row)
{
	enum rule_engine engine = 0;
	while (engine < RULE_ENGINE_ANY &&
	       strcmp(text_in(rows, row, "engine"), RULE_ENGINE_NAMES[engine]) != 0)
		engine++;
	return engine;
}

static void take_reservation(const struct rows *rows, struct row *row, void *context)
{
	struct holder_objects *held = context;
	unsigned gpu = gpu_in(held, rows, row);
	held->is_full |= held->reservation_count == MAX_RESERVATIONS;
	if (gpu == NO_GPU || held->reservation_count == MAX_RESERVATIONS)
		return;
	struct world_reservation *reservation = &held->reservations[held->reservation_count++];
	*reservation = (struct world_reservation){ .id = number_in(rows, row, "id"),
						   .gpu = gpu,
						   .engine = engine_in(rows, row),
						   .channels = number_in(rows, row, "size"),
						   .memory = number_in(rows, row, "memory_bytes") };
	text_copy(reservation->owner, sizeof(reservation->owner), text_in(rows, row, "owner"));
}

static void take_channel(const struct rows *rows, struct row *row, void *context)
{
	struct holder_objects *held = context;
	unsigned gpu = gpu_in(held, rows, row);
	const char *state = text_in(rows, row, "state");
	if (gpu == NO_GPU || !number_in(rows, row, "ours"))
		return;
	held->is_full |= held->channel_count == MAX_CHANNELS;
	if (held->channel_count == MAX_CHANNELS)
		return;
	held->channels[held->channel_count++] = (struct world_channel){
		.id = { gpu, number_in(rows, row, "pid"), number_in(rows, row, "channel") },
		.reservation = number_in(rows, row, "reservation"),
		.engine = engine_in(rows, row),
		.is_started = number_in(rows, row, "started"),
		.has_work = !strcmp(state, "busy") || !strcmp(state, "pending"),
		.is_broken = !strcmp(state, "error"),
		.submitted = number_in(rows, row, "submitted"),
	};
}

/* NULL if it has no holder. */
static const struct holder_state *holder_state_of(const struct holder_objects *held,
						  const struct world_gpu *gpu)
{
	for (size_t i = 0; i < held->holders.count; i++) {
		const struct holder_state *state = &held->holders.states[i];
		if (state->script == holders_owner() && state->holds_objects &&
		    compare_pci_addresses(state->gpu.address, gpu->address) == 0)
			return state;
	}
	return NULL;
}

static void list_reservations(struct observer *observer, struct holder_objects *held)
{
	static const char *const no_options[] = { NULL };
	struct world *world = &observer->world;
	struct rmt_error ignored;
	bool is_whole =
		!held->holders.count || !policy_call(observer->call, &reservation_list_command,
						     no_options, take_reservation, held, &ignored);
	for (unsigned gpu = 0; gpu < world->gpu_count; gpu++) {
		/* A holder answers in full or not at all. */
		bool has_answered = is_whole || !holder_state_of(held, &world->gpus[gpu]);
		for (size_t i = 0; i < held->reservation_count; i++)
			has_answered |= held->reservations[i].gpu == gpu;
		world->gpus[gpu].knows_reservations = has_answered && !held->is_full;
	}
	size_t count = 0;
	for (size_t i = 0; i < world->reservation_count; i++)
		if (!world->gpus[world->reservations[i].gpu].knows_reservations)
			world->reservations[count++] = world->reservations[i];
	for (size_t i = 0; !held->is_full && i < held->reservation_count; i++)
		if (count < MAX_RESERVATIONS)
			world->reservations[count++] = held->reservations[i];
	world->reservation_count = count;
}

/* That list asks the driver too, so a holder on a sick GPU is spared it. */
static void list_channels(struct observer *observer, struct holder_objects *held)
{
	struct world *world = &observer->world;
	for (struct world_gpu *gpu = world->gpus; gpu < world->gpus + world->gpu_count; gpu++) {
		const struct holder_state *state = holder_state_of(held, gpu);
		char address[PCI_ADDRESS_SIZE];
		const char *const options[] = { "device", address, NULL };
		struct rmt_error ignored;
		format_pci_address(address, gpu->address);
		if (!state || !state->channels)
			gpu->knows_channels = gpu->knows_reservations;
		else if (gpu->knows_reservations && gpu->reading.state == RMT_STATE_OK)
			gpu->knows_channels = !policy_call(observer->call, &channel_list_command,
							   options, take_channel, held, &ignored) &&
					      !held->is_full;
	}
	world->channel_count = held->channel_count;
	memcpy(world->channels, held->channels, held->channel_count * sizeof(*world->channels));
}

void observe_objects(struct observer *observer, bool and_channels)
{
	struct world *world = &observer->world;
	struct holder_objects *held = calloc(1, sizeof(*held));
	struct rmt_error ignored;
	world->channel_count = 0;
	for (size_t i = 0; i < world->gpu_count; i++)
		world->gpus[i].knows_reservations = world->gpus[i].knows_channels = false;
	if (!held || holders_list(observer->call, &held->holders, &ignored)) {
		free(held);
		return;
	}
	held->world = world;
	list_reservations(observer, held);
	if (and_channels)
		list_channels(observer, held);
	if (held->is_full && !observer->has_told_of_limit)
		remark(observer->call, NULL,
		       "there are over 1,024 reservations or 4,096 channels, so the rules wait");
	observer->has_told_of_limit = held->is_full;
	free(held);
}
