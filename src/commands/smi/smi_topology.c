// SPDX-License-Identifier: MIT
/* `topo -m`: the rows of `gpu topology`, in nvidia-smi's layout. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/table.h"
#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/host/files.h"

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
	"  PIX  = Connection traversing at most a single PCIe bridge\n"
	"  NV#  = Connection traversing a bonded set of # NVLinks\n";

struct device {
	struct row *row;
	const char *column; /* "gpu0", "nic3" */
	const char *nic_name; /* NULL for a GPU */
	char title[16];
};

struct matrix {
	const struct rows *rows;
	size_t count, gpu_count;
	struct device devices[REPORT_MAX_FIELDS];
};

static int compare_nics(const void *a, const void *b)
{
	return strverscmp(((const struct device *)a)->nic_name,
			  ((const struct device *)b)->nic_name);
}

static bool is_rdma_device(const char *name)
{
	char path[128];
	text_format(path, sizeof(path), "/sys/class/infiniband/%s", name);
	return host_access(path) == 0;
}

/* GPUs come first. nvidia-smi shows only the NICs that do RDMA, by name. */
static void find_devices(struct matrix *matrix)
{
	const struct rows *rows = matrix->rows;
	for (size_t i = 0; i < rows->count; i++) {
		struct device device = { .row = rows->items[i] };
		device.column = row_value(rows, device.row, "device")->text;
		if (text_starts_with(device.column, "gpu")) {
			text_format(device.title, sizeof(device.title), "GPU%s",
				    device.column + strlen("gpu"));
			matrix->gpu_count++;
		} else {
			device.nic_name = row_value(rows, device.row, "name")->text;
			if (!is_rdma_device(device.nic_name))
				continue;
		}
		matrix->devices[matrix->count++] = device;
	}
	struct device *nics = matrix->devices + matrix->gpu_count;
	size_t nic_count = matrix->count - matrix->gpu_count;
	qsort(nics, nic_count, sizeof(*nics), compare_nics);
	for (size_t i = 0; i < nic_count; i++)
		text_format(nics[i].title, sizeof(nics[i].title), "NIC%zu", i);
}

/* The firmware of a machine with one node often gives its devices none. */
static bool has_one_numa_node(void)
{
	char nodes[64];
	return host_read("/sys/devices/system/node/online", nodes, sizeof(nodes)) == 0 &&
	       strcmp(nodes, "0") == 0;
}

static void print_affinity(const struct rows *rows, struct row *row)
{
	const struct value *cpus = row_value(rows, row, "cpu_affinity");
	const struct value *node = row_value(rows, row, "numa_node");
	printf("\t%s\t", cpus->gap ? "N/A" : cpus->text);
	if (node->gap)
		fputs(has_one_numa_node() ? "0" : "N/A", stdout);
	else
		printf("%" PRIu64, node->number);
	/* The node of the GPU's own memory, which rmtool does not read. */
	fputs("\t\tN/A\n", stdout);
}

static void print_line(const struct matrix *matrix, const struct device *from)
{
	fputs(from->title, stdout);
	for (const struct device *to = matrix->devices; to < matrix->devices + matrix->count;
	     to++) {
		putchar('\t');
		if (to == from)
			fputs(" X ", stdout);
		else
			smi_print_text(row_value(matrix->rows, from->row, to->column));
	}
	if (from->nic_name)
		fputs("\t\t\t\t\n", stdout);
	else
		print_affinity(matrix->rows, from->row);
}

enum rmt_status smi_print_matrix(struct invocation *call, struct rmt_error *err)
{
	struct matrix matrix = { .rows = &call->rows };
	if (call->rows.out_of_memory)
		return smi_flush(call, err);
	find_devices(&matrix);
	fputs("\t\033[4m", stdout);
	for (size_t i = 0; i < matrix.count; i++)
		printf("%s\t", matrix.devices[i].title);
	fputs("CPU Affinity\tNUMA Affinity\tGPU NUMA ID\033[0m\n", stdout);
	for (size_t i = 0; i < matrix.count; i++)
		print_line(&matrix, &matrix.devices[i]);
	fputs(legend, stdout);
	if (matrix.count == matrix.gpu_count)
		return smi_flush(call, err);
	fputs("\nNIC Legend:\n\n", stdout);
	for (size_t i = matrix.gpu_count; i < matrix.count; i++) {
		printf("  %s: ", matrix.devices[i].title);
		smi_print_text(row_value(matrix.rows, matrix.devices[i].row, "name"));
		putchar('\n');
	}
	putchar('\n');
	return smi_flush(call, err);
}
