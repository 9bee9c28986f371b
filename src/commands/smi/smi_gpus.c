// SPDX-License-Identifier: MIT
/* --query-gpu and --query-remapped-rows, and the serial numbers in -i. */
#include <string.h>

#include "commands/monitor/watch.h"
#include "commands/smi/smi_listing.h"
#include "commands/smi/smi_query.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/pci.h"

/* The digits of a board's serial number. A UUID has a dash before that many. */
enum {
	LEAST_SERIAL_DIGITS = 9
};

static const struct field bus_fields[] = {
	{ "pci_base_class", NULL, "PCI class of the device", FIELD_UNSIGNED },
	{ "pci_sub_class", NULL, "Its PCI subclass", FIELD_UNSIGNED },
	{ "pci_ids", NULL, "PCI device id, and then vendor id", FIELD_UNSIGNED },
	{ "pci_subsystem_ids", NULL, "PCI subsystem id, and then the id of the board's maker",
	  FIELD_UNSIGNED },
	{ 0 },
};

static const struct field count_fields[] = {
	{ "gpu_count", NULL, "How many GPUs there are", FIELD_UNSIGNED }, { 0 }
};

const struct field *const smi_gpu_fields[] = { gpu_fields,    label_fields, reading_fields,
					       DETAIL_GROUPS, bus_fields,   count_fields,
					       NULL };

static void set_bus_fields(struct invocation *call, struct row *row, struct pci_address address)
{
	struct rows *rows = &call->rows;
	struct pci_function pci;
	if (!invocation_wants_any(call, bus_fields) || pci_describe(address, &pci) < 0)
		return;
	row_set(rows, row, "pci_base_class", pci.class_code >> 16);
	row_set(rows, row, "pci_sub_class", pci.class_code >> 8 & 0xff);
	row_set(rows, row, "pci_ids", (uint64_t)pci.device_id << 16 | pci.vendor_id);
	row_set(rows, row, "pci_subsystem_ids",
		(uint64_t)pci.subsystem_id << 16 | pci.subsystem_vendor_id);
}

size_t smi_count_gpus(const struct inventory *inventory)
{
	size_t count = 0;
	for (size_t i = 0; i < inventory->count; i++)
		count += inventory->gpus[i].index >= 0;
	return count;
}

void smi_add_gpu_row(struct invocation *call, const struct inventory *inventory,
		     const struct view *view)
{
	struct row *row = add_gpu_row(call, inventory, &view->gpu, &view->labels);
	row_set(&call->rows, row, "gpu_count", smi_count_gpus(inventory));
	set_bus_fields(call, row, view->gpu.address);
	set_reading(call, row, &view->reading);
}

struct store_settings smi_readings(const struct invocation *call)
{
	return (struct store_settings){
		.fields = wanted_fields(call),
		/* RM has no such figure: ours is the total less the heap, and NVML's can differ. */
		.nvml_first = FIELD(MEM_RESERVED_BYTES),
		.interval = smi_interval(call),
	};
}

static enum rmt_status query_gpus(struct invocation *call, struct rmt_error *err)
{
	const struct store_settings readings = smi_readings(call);
	call->report.stream = readings.interval != 0;
	return watch_rows(call, readings, smi_add_gpu_row, err);
}

SMI_QUERY(gpu, "query-gpu", smi_gpu_columns, smi_gpu_fields, query_gpus,
	  "A row for each GPU, with these of nvidia-smi's fields");

static const struct smi_column remap_columns[] = {
	SMI_LISTING_COLUMNS,
	{ "remapped_rows.correctable", NULL, "remapped_rows_corrected", SMI_NUMBER,
	  .alias = "remapped_rows.sbe" },
	{ "remapped_rows.uncorrectable", NULL, "remapped_rows_uncorrected", SMI_NUMBER,
	  .alias = "remapped_rows.dbe" },
	{ "remapped_rows.pending", NULL, "remap_pending", SMI_REMAP_FLAG },
	{ "remapped_rows.failure", NULL, "remap_failed", SMI_REMAP_FLAG },
	{ "remapped_rows.histogram.max", NULL, "remap_banks_max", SMI_NUMBER },
	{ "remapped_rows.histogram.high", NULL, "remap_banks_high", SMI_NUMBER },
	{ "remapped_rows.histogram.partial", NULL, "remap_banks_partial", SMI_NUMBER },
	{ "remapped_rows.histogram.low", NULL, "remap_banks_low", SMI_NUMBER },
	{ "remapped_rows.histogram.none", NULL, "remap_banks_none", SMI_NUMBER },
	{ 0 },
};

SMI_QUERY(remapped_rows, "query-remapped-rows", remap_columns, smi_gpu_fields, query_gpus,
	  "A row for each GPU, about the rows of memory that it has replaced");

static enum rmt_status append_by_serial(struct invocation *call, const char *serial, char *out,
					size_t size, struct rmt_error *err)
{
	const struct monitor_settings settings = { .readings = { .labels = BIT(LABEL_SERIAL),
								 .interval = SECOND } };
	enum rmt_status before = call->caller.worst;
	struct watch watch;
	size_t found = 0;
	enum rmt_status status = watch_open(&watch, call, settings, 1, err);
	size_t count = !status && watch_next(&watch, NULL) ? watch.monitor.gpu_count : 0;
	for (size_t i = 0; i < count; i++) {
		struct view view;
		watch_view(&watch, i, &view);
		/* A board with two GPUs gives both the same number. */
		if (!view.labels.gap[LABEL_SERIAL] &&
		    strcmp(view.labels.text[LABEL_SERIAL], serial) == 0)
			text_append(out, size, "%s%s", found++ ? "," : "",
				    pci_name(view.gpu.address).text);
	}
	monitor_close(&watch.monitor);
	if (status)
		return status;
	/* It may be that of a sick GPU, which a script must not take for absent. */
	if (!found)
		return fail(err,
			    call->caller.worst ? never_ok(call->caller.worst) : RMT_ERR_NOT_FOUND,
			    "no GPU that answers has the serial number %s", serial);
	call->caller.worst = before;
	return RMT_OK;
}

enum rmt_status smi_resolve_serials(struct invocation *call, const char *list, char *out,
				    size_t size, struct rmt_error *err)
{
	*out = '\0';
	while (list) {
		char item[GPU_TEXT_SIZE];
		size_t length = strcspn(list, ",");
		text_format(item, sizeof(item), "%.*s", (int)MIN(length, sizeof(item)), list);
		text_append(out, size, "%s", *out ? "," : "");
		if (length >= LEAST_SERIAL_DIGITS && strspn(item, "0123456789") == length) {
			if (append_by_serial(call, item, out, size, err))
				return err->status;
		} else {
			text_append(out, size, "%s", item);
		}
		list = list[length] ? list + length + 1 : NULL;
	}
	return RMT_OK;
}
