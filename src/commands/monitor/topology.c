// SPDX-License-Identifier: MIT
/* A row for each GPU and NIC, and a column for the path to each of the others. */
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/monitor/topology.h"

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

static void set_place(struct rows *rows, struct row *row, const struct topology_node *node)
{
	const struct pci_function *function = &node->function;
	char path[sizeof(function->root) + COUNT(function->bridges) * PCI_ADDRESS_SIZE];
	text_copy(path, sizeof(path), function->root);
	for (size_t i = 0; i < function->bridge_count; i++)
		text_append(path, sizeof(path), ",%s", pci_name(function->bridges[i]).text);
	row_set_text(rows, row, "device", node->name);
	if (*function->root)
		row_set_text(rows, row, "pci_path", path);
}

static void add_node(struct invocation *call, const struct topology *topology,
		     const struct topology_node *from)
{
	struct rows *rows = &call->rows;
	struct row *row = from->gpu
				  ? add_gpu_row(call, &topology->targets.inventory, from->gpu, NULL)
				  : rows_add(rows);
	if (!from->gpu) {
		row_set_text(rows, row, "name", from->nic_name);
		set_pci_fields(call, row, from->function.address);
	}
	set_place(rows, row, from);
	for (size_t i = 0; i < topology->count; i++) {
		char path[TOPOLOGY_NAME_SIZE];
		enum rmt_gap gap = topology_path(from, &topology->nodes[i], path);
		row_set_text_or_gap(rows, row, topology->nodes[i].name, path, gap);
	}
}

static void fill_matrix(struct invocation *call, const struct topology *topology)
{
	const struct topology_node *end = topology->nodes + topology->count;
	for (const struct topology_node *node = topology->nodes; node < end; node++)
		add_node(call, topology, node);
	for (const struct field *column = matrix_fields + 1; column->name; column++) {
		const struct topology_node *node = topology->nodes;
		while (node < end && strcmp(node->name, column->name) != 0)
			node++;
		if (node == end)
			invocation_hide(call, column->name);
	}
}

static enum rmt_status show_topology(struct invocation *call, struct rmt_error *err)
{
	struct topology *topology = NULL;
	bool wants_nvlinks = false;
	for (size_t i = 0; i < RMT_MAX_GPUS; i++)
		wants_nvlinks |= invocation_wants(call, matrix_fields[1 + i].name);
	enum rmt_status status = topology_read(&call->caller, wants_nvlinks, &topology, err);
	if (status)
		return status;
	struct targets *targets = &topology->targets;
	if (wanted_labels(call))
		status = targets_identify(&call->caller, targets, targets->chosen, err);
	if (!status) {
		fill_matrix(call, topology);
		targets_complain(&call->caller, targets);
		status = invocation_emit(call, err);
	}
	topology_free(topology);
	return status;
}

/* clang-format off */
#undef PATH
#define PATH(name) name ","
/* clang-format on */

const struct command gpu_topology_command = {
	.name = "gpu topology",
	.summary = "Show how GPUs and NICs are joined, and their nearest CPUs",
	.details = "The fields gpuN and nicN give the path to that device: X (itself), NVn (n "
		   "NVLinks), PIX (at most one PCIe switch), PXB (several), PHB (a host bridge), "
		   "NODE (several in one NUMA node) or SYS (the link between NUMA nodes). At most "
		   "32 NICs are shown.",
	.example = "rmtool gpu topology",
	.options = OPTIONS(GPU_OPTIONS),
	.subject = "topology",
	.fields = FIELD_GROUPS(matrix_fields, gpu_fields, pci_fields, tree_fields),
	.table_columns = "device," PATHS("gpu") PATHS("nic") "numa_node,cpu_affinity,name",
	.remote = REMOTE_READ,
	.run = show_topology,
};
