// SPDX-License-Identifier: MIT
/* `topo -m` and `-mp`: the paths between GPUs and NICs, in nvidia-smi's layout. */
#include <stdlib.h>
#include <string.h>

#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/host/files.h"
#include "runtime/monitor/topology.h"

/* Scripts cut the matrix off at these lines, so they are part of the format. */
static const char legend[] =
	"\nLegend:\n\n"
	"  X    = Self\n"
	"  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes "
	"(e.g., QPI/UPI)\n"
	"  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges "
	"within a NUMA node\n"
	"  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)\n"
	"  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host "
	"Bridge)\n"
	"  PIX  = Connection traversing at most a single PCIe bridge\n";
static const char nvlink_legend[] = "  NV#  = Connection traversing a bonded set of # NVLinks\n";

struct matrix {
	bool shows_nvlinks;
	size_t count, gpu_count;
	const struct topology_node *nodes[RMT_MAX_GPUS + MAX_NICS];
};

static int compare_nics(const void *a, const void *b)
{
	const struct topology_node *const *left = a, *const *right = b;
	return strverscmp((*left)->nic_name, (*right)->nic_name);
}

static bool is_rdma_device(const char *name)
{
	return host_access(formatted("/sys/class/infiniband/%s", name).text) == 0;
}

/* GPUs come first. nvidia-smi shows only the NICs that do RDMA, by name. */
static void choose_nodes(const struct topology *topology, struct matrix *matrix)
{
	for (size_t i = 0; i < topology->count; i++) {
		const struct topology_node *node = &topology->nodes[i];
		matrix->gpu_count += node->gpu != NULL;
		if (node->gpu || is_rdma_device(node->nic_name))
			matrix->nodes[matrix->count++] = node;
	}
	qsort(matrix->nodes + matrix->gpu_count, matrix->count - matrix->gpu_count, sizeof(void *),
	      compare_nics);
}

static void print_title(const struct matrix *matrix, size_t i)
{
	if (i < matrix->gpu_count)
		printf("GPU%d", matrix->nodes[i]->gpu->index);
	else
		printf("NIC%zu", i - matrix->gpu_count);
}

/* The firmware of a machine with one node often gives its devices none. */
static bool has_one_numa_node(void)
{
	char nodes[64];
	return host_read("/sys/devices/system/node/online", nodes, sizeof(nodes)) == 0 &&
	       strcmp(nodes, "0") == 0;
}

static void print_affinity(const struct topology_node *node)
{
	const struct pci_function *function = &node->function;
	printf("\t%s\t", node->is_placed && *function->cpu_list ? function->cpu_list : "N/A");
	if (node->is_placed && function->numa_node >= 0)
		printf("%d", function->numa_node);
	else
		fputs(has_one_numa_node() ? "0" : "N/A", stdout);
	/* The node of the GPU's own memory, which rmtool does not read. */
	fputs("\t\tN/A\n", stdout);
}

static void print_line(const struct matrix *matrix, size_t from)
{
	print_title(matrix, from);
	for (size_t to = 0; to < matrix->count; to++) {
		char path[TOPOLOGY_NAME_SIZE];
		enum rmt_gap gap = topology_path(matrix->nodes[from], matrix->nodes[to], path);
		putchar('\t');
		smi_print_text(to == from ? " X " : path, gap);
	}
	if (from < matrix->gpu_count)
		print_affinity(matrix->nodes[from]);
	else
		fputs("\t\t\t\t\n", stdout);
}

static void print_matrix(const struct matrix *matrix)
{
	fputs("\t\033[4m", stdout);
	for (size_t i = 0; i < matrix->count; i++) {
		print_title(matrix, i);
		putchar('\t');
	}
	fputs("CPU Affinity\tNUMA Affinity\tGPU NUMA ID\033[0m\n", stdout);
	for (size_t i = 0; i < matrix->count; i++)
		print_line(matrix, i);
	printf("%s%s", legend, matrix->shows_nvlinks ? nvlink_legend : "");
	if (matrix->count == matrix->gpu_count)
		return;
	fputs("\nNIC Legend:\n\n", stdout);
	for (size_t i = matrix->gpu_count; i < matrix->count; i++) {
		printf("  NIC%zu: ", i - matrix->gpu_count);
		smi_print_text(matrix->nodes[i]->nic_name, RMT_GAP_NONE);
		putchar('\n');
	}
	putchar('\n');
}

static const struct command_option pci_option = {
	.name = "matrix_pci",
	.short_name = "mp",
	.selects = true,
	.help = "The same through PCIe alone",
};

static enum rmt_status run_matrix(struct invocation *call, struct rmt_error *err)
{
	struct topology *topology = NULL;
	struct matrix matrix = { !argument(call, &pci_option).given };
	static const struct nvlinks none;
	if (topology_read(&call->caller, matrix.shows_nvlinks, &topology, err))
		return err->status;
	for (size_t i = 0; !matrix.shows_nvlinks && i < topology->count; i++)
		topology->nodes[i].links = &none;
	targets_complain(&call->caller, &topology->targets);
	choose_nodes(topology, &matrix);
	print_matrix(&matrix);
	topology_free(topology);
	return smi_flush(call, err);
}

const struct command smi_topo_matrix_request = {
	.name = "smi topo",
	.summary = "Show how GPUs reach each other and the NICs",
	.example = "rmtool smi topo -m",
	.options = OPTIONS(OPTION("matrix", .key = 'm', .selects = true,
				  .help = "The path between each two GPUs or NICs"),
			   SMI_REPORT_OPTIONS),
	.run = run_matrix,
};

const struct command smi_topo_pci_matrix_request = {
	.name = "smi topo",
	.options = OPTIONS(&pci_option, SMI_REPORT_OPTIONS),
	.run = run_matrix,
};
