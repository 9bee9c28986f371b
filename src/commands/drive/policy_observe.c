// SPDX-License-Identifier: MIT
/* Fills the world that a policy sees: readings from samplers that stay, objects from holders. */
#include <stdlib.h>
#include <string.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/policy.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"

#define LOG_PATIENCE (500 * MILLISECOND)

static unsigned position_in(const struct world *world, struct pci_address address)
{
	for (unsigned i = 0; i < world->gpu_count; i++)
		if (compare_pci_addresses(world->gpus[i].address, address) == 0)
			return i;
	return NO_GPU;
}

static uint32_t positions_in(const struct world *world, const struct targets *targets,
			     uint32_t chosen)
{
	uint32_t gpus = 0;
	FOR_EACH_BIT(position, chosen & targets->chosen)
		gpus |= BIT(position_in(world, targets->inventory.gpus[position].address));
	return gpus;
}

static enum rmt_status bind_rule(struct observer *observer, struct targets *targets,
				 struct rule *rule, struct rmt_error *err)
{
	struct selector selector = { 0 };
	struct rmt_error cause;
	uint32_t chosen = targets->chosen;
	enum rmt_status status =
		*rule->gpu_list ? selector_parse(rule->gpu_list, &selector, &cause) : RMT_OK;
	if (!status && selector_needs_uuids(&selector))
		status = targets_identify(observer->call, targets, targets->chosen, &cause);
	if (!status && selector.count)
		status = selector_apply(&selector, &targets->inventory, &chosen, &cause);
	if (status)
		return fail(err, status, "%.100s:%u: rule %s: %s", observer->call->operands[0],
			    rule->line, rule->name, cause.message);
	rule->gpus = positions_in(&observer->world, targets, chosen);
	return RMT_OK;
}

enum rmt_status observer_bind(struct observer *observer, struct policy *policy,
			      struct rmt_error *err)
{
	struct world *world = &observer->world;
	struct targets targets;
	enum rmt_status status = targets_find(observer->call, &targets, err);
	if (!status && !targets.driver_answers)
		status = fail(err, never_ok(observer->call->worst), "the GPUs cannot be listed");
	if (!status)
		status = require_rm(&targets, err);
	FOR_EACH_BIT(position, status ? 0 : targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		if (position_in(world, gpu->address) == NO_GPU && world->gpu_count < RMT_MAX_GPUS)
			world->gpus[world->gpu_count++] =
				(struct world_gpu){ .index = gpu->index, .address = gpu->address };
		if (position_in(world, gpu->address) == NO_GPU)
			targets.chosen &= ~BIT(position);
	}
	for (size_t i = 0; !status && i < policy->count; i++)
		status = bind_rule(observer, &targets, &policy->rules[i], err);
	if (!status)
		observer->targets = targets;
	return status;
}

enum rmt_status observer_start(struct observer *observer, const struct policy *policy,
			       struct rmt_error *err)
{
	const struct invocation *call = observer->call;
	uint32_t needed = 0;
	sampler_pool_free(&observer->pool);
	if (sampler_pool_create(&observer->pool, err))
		return RMT_ERR_FAILED;
	struct reading_store *store = observer->pool.store;
	store->settings = (struct store_settings){
		.fields = policy_fields(policy),
		.labels = HEALTH_LABELS,
		.interval = policy->interval,
		.read_on_ticks = true,
		.wake = argument(call, &wake_option).given,
	};
	store->inventory = observer->targets.inventory;
	targets_begin_deadlines(call, &store->deadlines);
	for (size_t i = 0; i < policy->count; i++)
		needed |= policy->rules[i].gpus;
	FOR_EACH_BIT(position, observer->targets.chosen) {
		const struct gpu *gpu = &store->inventory.gpus[position];
		unsigned place = position_in(&observer->world, gpu->address);
		observer->world.gpus[place].index = gpu->index;
		observer->slot_gpus[store->slot_count] = place;
		if (needed & BIT(place))
			reading_store_add(store, gpu, true);
	}
	if (sampler_pool_start(&observer->pool, err))
		return RMT_ERR_FAILED;
	sampler_pool_await_first_reading(&observer->pool);
	return RMT_OK;
}

void observe_gpus(struct observer *observer, int64_t now)
{
	struct world *world = &observer->world;
	node_read_log(&observer->node, LOG_PATIENCE);
	node_learn(&observer->node, observer->pool.store, now);
	/* No rule is about those without a station. */
	for (size_t i = 0; i < world->gpu_count; i++) {
		reading_clear(&world->gpus[i].reading, RMT_GAP_NO_SOURCE);
		world->gpus[i].verdict = VERDICT_UNKNOWN;
	}
	for (size_t i = 0; i < observer->pool.store->slot_count; i++) {
		struct world_gpu *gpu = &world->gpus[observer->slot_gpus[i]];
		struct view view;
		sampler_pool_view(&observer->pool, i, now, &view);
		reading_set_gaps(&view.reading, reading_fields_with(&view.reading, GAP_PENDING),
				 RMT_GAP_STALE);
		const struct finding finding = node_gpu_verdict(&observer->node, &view);
		gpu->reading = view.reading;
		gpu->reading.state = view.gpu.state;
		gpu->verdict = finding.verdict;
		text_copy(gpu->cause, sizeof(gpu->cause), finding.cause);
	}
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
		       ? position_in(held->world, address)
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

void observer_free(struct observer *observer)
{
	sampler_pool_free(&observer->pool);
	node_close(&observer->node);
}
