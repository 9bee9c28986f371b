// SPDX-License-Identifier: MIT
/* A row for each GPU and NIC, and a column for the path to each of the others. */
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/nvlink.h"
#include "lib/host/pci.h"
#include "runtime/worker/targets.h"

enum {
	MAX_NICS = 32
};

/* clang-format off */
#define PATH(name) { name, NULL, NULL, FIELD_TEXT },
#define TEN_PATHS(start) \
	PATH(start "0") PATH(start "1") PATH(start "2") PATH(start "3") PATH(start "4") \
	PATH(start "5") PATH(start "6") PATH(start "7") PATH(start "8") PATH(start "9")
#define PATHS(kind) \
	TEN_PATHS(kind) TEN_PATHS(kind "1") TEN_PATHS(kind "2") PATH(kind "30") PATH(kind "31")

static const struct field matrix_fields[] = {
	{ "device", NULL, "gpuN by its index, or nicN in PCI order", FIELD_TEXT, .role = ROLE_KEY },
	PATHS("gpu")
	PATHS("nic")
	{ 0 },
};
/* clang-format on */

static const struct field tree_fields[] = {
	{ "pci_path", NULL, "The host bridge, then each bridge down to the device", FIELD_LIST },
	{ 0 },
};

struct topology_node {
	char name[16];
	bool is_gpu;
	bool is_placed; /* sysfs knows it */
	struct pci_function function;
	const struct nvlinks *links; /* NULL if unknown */
	enum rmt_gap links_gap;
	struct row *row;
};

struct topology {
	size_t count;
	struct topology_node nodes[RMT_MAX_GPUS + MAX_NICS];
	struct pci_nic nics[MAX_NICS];
	struct targets targets;
	struct worker_call workers;
};

static enum rmt_status links_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	enum rmt_status status = nvlinks_read(args->device, args->result, err);
	return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
}

static void set_path(struct rows *rows, const struct topology_node *from,
		     const struct topology_node *to)
{
	bool are_gpus = from->is_gpu && to->is_gpu;
	unsigned links = are_gpus && from->links && to->links
				 ? nvlinks_between(from->links, to->links, to->function.address)
				 : 0;
	/* One that has no NVLink settles it for both. */
	bool may_be_linked = are_gpus && (!from->links || from->links->count) &&
			     (!to->links || to->links->count);
	char text[16];
	text_format(text, sizeof(text), "NV%u", links);
	if (from == to || links)
		row_set_text(rows, from->row, to->name, from == to ? "X" : text);
	else if (may_be_linked && (!from->links || !to->links))
		row_set_gap(rows, from->row, to->name,
			    from->links ? to->links_gap : from->links_gap);
	else if (from->is_placed && to->is_placed)
		row_set_text(rows, from->row, to->name,
			     pci_relation(&from->function, &to->function));
	else
		row_set_gap(rows, from->row, to->name, RMT_GAP_NO_SOURCE);
}

static void set_place(struct rows *rows, const struct topology_node *node)
{
	const struct pci_function *function = &node->function;
	char path[sizeof(function->root) + COUNT(function->bridges) * PCI_ADDRESS_SIZE];
	text_copy(path, sizeof(path), function->root);
	for (size_t i = 0; i < function->bridge_count; i++) {
		char address[PCI_ADDRESS_SIZE];
		format_pci_address(address, function->bridges[i]);
		text_append(path, sizeof(path), ",%s", address);
	}
	row_set_text(rows, node->row, "device", node->name);
	if (*function->root)
		row_set_text(rows, node->row, "pci_path", path);
}

static void add_gpus(struct invocation *call, struct topology *topology)
{
	const struct targets *targets = &topology->targets;
	FOR_EACH_BIT(position, targets->chosen) {
		const struct gpu *gpu = &targets->inventory.gpus[position];
		struct topology_node *node = &topology->nodes[topology->count++];
		node->is_gpu = true;
		node->is_placed = pci_describe(gpu->address, &node->function) == 0;
		node->function.address = gpu->address;
		node->links = worker_call_result(&topology->workers, position);
		node->links_gap = targets_gap(targets, position);
		node->row = add_gpu_row(call, &targets->inventory, gpu, NULL);
		if (gpu->index >= 0)
			text_format(node->name, sizeof(node->name), "gpu%d", gpu->index);
		else
			text_format(node->name, sizeof(node->name), "host-gpu%u", position);
	}
}

static void add_nics(struct invocation *call, struct topology *topology)
{
	size_t count = pci_list_nics(topology->nics, MAX_NICS);
	for (size_t i = 0; i < count; i++) {
		struct topology_node *node = &topology->nodes[topology->count++];
		text_format(node->name, sizeof(node->name), "nic%zu", i);
		node->is_placed = true;
		node->function = topology->nics[i].function;
		node->row = rows_add(&call->rows);
		row_set_text(&call->rows, node->row, "name", topology->nics[i].name);
		set_pci_fields(call, node->row, node->function.address);
	}
}

static void fill_matrix(struct invocation *call, struct topology *topology)
{
	const struct topology_node *end = topology->nodes + topology->count;
	for (const struct topology_node *from = topology->nodes; from < end; from++) {
		set_place(&call->rows, from);
		for (const struct topology_node *to = topology->nodes; to < end; to++)
			set_path(&call->rows, from, to);
	}
	for (const struct field *column = matrix_fields + 1; column->name; column++) {
		const struct topology_node *node = topology->nodes;
		while (node < end && strcmp(node->name, column->name) != 0)
			node++;
		if (node == end)
			invocation_hide(call, column->name);
	}
}

static bool needs_nvlinks(const struct invocation *call, const struct targets *targets)
{
	bool wanted = false;
	for (size_t i = 0; i < RMT_MAX_GPUS; i++)
		wanted |= invocation_wants(call, matrix_fields[1 + i].name);
	return wanted && __builtin_popcount(targets->chosen) > 1;
}

/* A driver that we cannot ask about NVLinks still leaves the rest of the matrix. */
static void excuse_driver(struct invocation *call, struct targets *targets)
{
	struct rmt_error why = { 0 };
	require_rm(targets, &why);
	FOR_EACH_BIT(position, targets->chosen) {
		if (targets->errors[position].status == RMT_ERR_NOT_FOUND) {
			why = targets->errors[position];
			targets->errors[position].status = RMT_OK;
		}
	}
	char line[sizeof(why)];
	text_format(line, sizeof(line), "cannot see the NVLinks: %s", why.message);
	if (why.status)
		remark(call, NULL, line);
}

static enum rmt_status show_topology(struct invocation *call, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { links_in_worker, sizeof(struct nvlinks),
						      true };
	struct topology *topology = calloc(1, sizeof(*topology));
	if (!topology)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	struct targets *targets = &topology->targets;
	enum rmt_status status = targets_find(&call->caller, targets, err);
	if (!status && needs_nvlinks(call, targets)) {
		if (targets->inventory.has_rm)
			status = targets_run(&call->caller, targets, targets->chosen,
					     &topology->workers, &kind, NULL, err);
		excuse_driver(call, targets);
	}
	if (!status && wanted_labels(call))
		status = targets_identify(&call->caller, targets, targets->chosen, err);
	if (!status) {
		add_gpus(call, topology);
		add_nics(call, topology);
		fill_matrix(call, topology);
		targets_complain(&call->caller, targets);
		status = invocation_emit(call, err);
	}
	worker_call_free(&topology->workers);
	free(topology);
	return status;
}

/* clang-format off */
#undef PATH
#define PATH(name) name ","
/* clang-format on */

const struct command gpu_topology_command = {
	.noun = "gpu",
	.verb = "topology",
	.summary = "Show how GPUs and NICs are joined, and their nearest CPUs",
	.details = "The fields gpuN and nicN give the path to that device: X (itself), NVn (n "
		   "NVLinks), PIX (at most one PCIe switch), PXB (several), PHB (a host bridge), "
		   "NODE (several in one NUMA node) or SYS (the link between NUMA nodes). At most "
		   "32 NICs are shown.",
	.example = "rmtool gpu topology",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "topology",
	.fields = FIELD_GROUPS(matrix_fields, gpu_fields, pci_fields, tree_fields),
	.table_columns =
		"device," PATHS("gpu") PATHS("nic") "numa_node,cpu_affinity,pci_address,"
						    "pci_vendor_id,pci_device_id,name,pci_path",
	.remote = REMOTE_READ,
	.run = show_topology,
};
