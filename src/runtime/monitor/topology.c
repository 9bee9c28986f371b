// SPDX-License-Identifier: MIT
#include "runtime/monitor/topology.h"

#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

static enum rmt_status links_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	enum rmt_status status = nvlinks_read(args->device, args->result, err);
	return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
}

/* A driver that cannot be asked about NVLinks still leaves the paths through PCI. */
static void excuse_driver(const struct caller *caller, struct targets *targets)
{
	struct rmt_error why = { 0 };
	require_rm(targets, &why);
	FOR_EACH_BIT(position, targets->chosen) {
		if (targets->errors[position].status == RMT_ERR_NOT_FOUND) {
			why = targets->errors[position];
			targets->errors[position].status = RMT_OK;
		}
	}
	if (why.status)
		caller_remark(caller, NULL,
			      formatted("cannot see the NVLinks: %s", why.message).text);
}

static void add_gpus(struct topology *topology)
{
	const struct targets *targets = &topology->targets;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		struct topology_node *node = &topology->nodes[topology->count++];
		node->gpu = gpu;
		node->is_placed = pci_describe(gpu->address, &node->function) == 0;
		node->function.address = gpu->address;
		node->links = worker_call_result(&topology->workers, position);
		node->links_gap = targets_gap(targets, position);
		if (gpu->index >= 0)
			text_format(node->name, sizeof(node->name), "gpu%d", gpu->index);
		else
			text_format(node->name, sizeof(node->name), "host-gpu%u", position);
	}
}

static void add_nics(struct topology *topology)
{
	size_t count = pci_list_nics(topology->nics, MAX_NICS);
	for (size_t i = 0; i < count; i++) {
		struct topology_node *node = &topology->nodes[topology->count++];
		text_format(node->name, sizeof(node->name), "nic%zu", i);
		node->nic_name = topology->nics[i].name;
		node->is_placed = true;
		node->function = topology->nics[i].function;
	}
}

enum rmt_status topology_read(struct caller *caller, bool wants_nvlinks, struct topology **out,
			      struct rmt_error *err)
{
	static const struct worker_call_kind kind = { links_in_worker, sizeof(struct nvlinks),
						      true };
	struct topology *topology = calloc(1, sizeof(*topology));
	if (!topology)
		return fail_no_memory(err);
	struct targets *targets = &topology->targets;
	enum rmt_status status = targets_find(caller, targets, err);
	if (!status && wants_nvlinks && __builtin_popcount(targets->chosen) > 1) {
		if (targets->inventory.has_rm)
			status = targets_run(caller, targets, targets->chosen, &topology->workers,
					     &kind, NULL, err);
		excuse_driver(caller, targets);
	}
	if (status) {
		topology_free(topology);
		return status;
	}
	add_gpus(topology);
	add_nics(topology);
	*out = topology;
	return RMT_OK;
}

void topology_free(struct topology *topology)
{
	worker_call_free(&topology->workers);
	free(topology);
}

enum rmt_gap topology_path(const struct topology_node *from, const struct topology_node *to,
			   char path[TOPOLOGY_NAME_SIZE])
{
	unsigned links = from->links && to->links
				 ? nvlinks_between(from->links, to->links, to->function.address)
				 : 0;
	/* A GPU that has no NVLink settles it for both. */
	bool may_be_linked = from->gpu && to->gpu && (!from->links || from->links->count) &&
			     (!to->links || to->links->count);
	*path = '\0';
	if (from == to)
		text_copy(path, TOPOLOGY_NAME_SIZE, "X");
	else if (links)
		text_format(path, TOPOLOGY_NAME_SIZE, "NV%u", links);
	else if (may_be_linked && (!from->links || !to->links))
		return from->links ? to->links_gap : from->links_gap;
	else if (from->is_placed && to->is_placed)
		text_copy(path, TOPOLOGY_NAME_SIZE, pci_relation(&from->function, &to->function));
	else
		return RMT_GAP_NO_SOURCE;
	return RMT_GAP_NONE;
}
