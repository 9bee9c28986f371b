// SPDX-License-Identifier: MIT
#include "features/policy/observe_gpus.h"

#include "features/policy/decide.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/selector.h"

unsigned world_find_gpu(const struct world *world, struct pci_address address)
{
	for (unsigned i = 0; i < world->gpu_count; i++)
		if (compare_pci_addresses(world->gpus[i].address, address) == 0)
			return i;
	return NO_GPU;
}

uint32_t world_add_gpus(struct world *world, const struct inventory *inventory, uint32_t chosen)
{
	FOR_EACH_BIT(position, chosen) {
		const struct gpu *gpu = &inventory->gpus[position];
		if (world_find_gpu(world, gpu->address) != NO_GPU)
			continue;
		if (world->gpu_count == RMT_MAX_GPUS)
			chosen &= ~BIT(position);
		else
			world->gpus[world->gpu_count++] =
				(struct world_gpu){ .index = gpu->index, .address = gpu->address };
	}
	return chosen;
}

bool policy_needs_uuids(const struct policy *policy)
{
	for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count;
	     rule++) {
		struct selector selector;
		if (*rule->gpu_list && selector_parse(rule->gpu_list, &selector, NULL) == RMT_OK &&
		    selector_needs_uuids(&selector))
			return true;
	}
	return false;
}

enum rmt_status policy_bind(struct policy *policy, const char *path, const struct world *world,
			    const struct monitor_gpus *gpus, struct rmt_error *err)
{
	for (struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
		struct selector selector;
		uint32_t named = gpus->chosen;
		if (*rule->gpu_list && (selector_parse(rule->gpu_list, &selector, err) ||
					selector_apply(&selector, gpus->inventory, &named, err)))
			return fail(err, err->status, "%.100s:%u: rule %s: %s", path, rule->line,
				    rule->name, err->message);
		rule->gpus = 0;
		FOR_EACH_BIT(position, named & gpus->chosen)
			rule->gpus |=
				BIT(world_find_gpu(world, gpus->inventory->gpus[position].address));
	}
	return RMT_OK;
}

enum rmt_status policy_start_monitor(const struct policy *policy, struct world *world,
				     struct monitor_gpus gpus, struct monitor *monitor,
				     struct rmt_error *err)
{
	struct store_settings *readings = &monitor->settings.readings;
	uint32_t needed = 0;
	readings->fields = policy_fields(policy);
	readings->labels = HEALTH_LABELS;
	readings->interval = policy->interval;
	readings->read_on_ticks = true;
	for (size_t i = 0; i < policy->count; i++)
		needed |= policy->rules[i].gpus;
	FOR_EACH_BIT(position, gpus.chosen) {
		const struct gpu *gpu = &gpus.inventory->gpus[position];
		unsigned place = world_find_gpu(world, gpu->address);
		world->gpus[place].index = gpu->index;
		if (!(needed & BIT(place)))
			gpus.chosen &= ~BIT(position);
	}
	return monitor_start(monitor, &gpus, err);
}

void observe_gpus(struct world *world, struct monitor *monitor)
{
	for (size_t i = 0; i < world->gpu_count; i++) {
		reading_clear(&world->gpus[i].reading, RMT_GAP_NO_SOURCE);
		world->gpus[i].verdict = VERDICT_UNKNOWN;
	}
	monitor_snapshot(monitor, NULL);
	int64_t now = clock_now();
	for (size_t i = 0; i < monitor->gpu_count; i++) {
		struct view view;
		monitor_view(monitor, i, now, &view);
		const struct finding finding = node_gpu_verdict(monitor->node, &view);
		struct world_gpu *gpu = &world->gpus[world_find_gpu(world, view.gpu.address)];
		gpu->reading = view.reading;
		gpu->verdict = finding.verdict;
		text_copy(gpu->cause, sizeof(gpu->cause), finding.cause);
	}
}
