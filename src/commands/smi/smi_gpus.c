// SPDX-License-Identifier: MIT
/* --query-gpu, and the serial numbers in -i. */
#include <inttypes.h>
#include <string.h>

#include "commands/monitor/watch.h"
#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/pci.h"

/* The digits of a board's serial number. A UUID has a dash before that many. */
enum {
	LEAST_SERIAL_DIGITS = 9
};

struct gpu_query {
	struct subcall sub;
	struct smi_query *query;
};

struct serial_search {
	struct subcall sub;
	size_t count;
	char serials[RMT_MAX_GPUS][GPU_TEXT_SIZE], addresses[RMT_MAX_GPUS][PCI_ADDRESS_SIZE];
};

static const struct field bus_fields[] = {
	{ "pci_base_class", .type = FIELD_UNSIGNED },
	{ "pci_sub_class", .type = FIELD_UNSIGNED },
	{ "pci_ids", .type = FIELD_UNSIGNED },
	{ "pci_subsystem_ids", .type = FIELD_UNSIGNED },
	{ 0 },
};

static const struct field count_fields[] = { { "gpu_count", .type = FIELD_UNSIGNED }, { 0 } };

static void set_bus_fields(struct invocation *call, struct row *row, struct pci_address address)
{
	struct rows *rows = &call->rows;
	struct pci_function pci;
	bool is_wanted = false;
	for (const struct field *field = bus_fields; field->name; field++)
		is_wanted |= invocation_wants(call, field->name);
	if (!is_wanted || pci_describe(address, &pci) < 0)
		return;
	row_set(rows, row, "pci_base_class", pci.class_code >> 16);
	row_set(rows, row, "pci_sub_class", pci.class_code >> 8 & 0xff);
	row_set(rows, row, "pci_ids", (uint64_t)pci.device_id << 16 | pci.vendor_id);
	row_set(rows, row, "pci_subsystem_ids",
		(uint64_t)pci.subsystem_id << 16 | pci.subsystem_vendor_id);
}

static void fill_row(struct invocation *call, const struct inventory *inventory,
		     const struct view *view)
{
	struct row *row = add_gpu_row(call, inventory, &view->gpu, &view->labels);
	size_t count = 0;
	for (size_t i = 0; i < inventory->count; i++)
		count += inventory->gpus[i].index >= 0;
	row_set(&call->rows, row, "gpu_count", count);
	set_bus_fields(call, row, view->gpu.address);
	set_reading(call, row, &view->reading);
}

static enum rmt_status read_gpus(struct invocation *call, struct rmt_error *err)
{
	call->report.stream = argument(call, &interval_option).given;
	/* RM has no such figure: ours is the total less the heap, and can differ from NVML's. */
	const struct store_settings readings = { wanted_fields(call),
						 .nvml_first = FIELD(MEM_RESERVED_BYTES) };
	return watch_rows(call, readings, fill_row, err);
}

static const struct command reading_command = {
	.noun = "smi",
	.options = OPTIONS(&device_option, &fields_option, &interval_option, &source_option,
			   WAITING_OPTIONS),
	.fields = FIELD_GROUPS(gpu_fields, label_fields, reading_fields, bus_fields, count_fields),
	.run = read_gpus,
};

static enum rmt_status print_rows(struct invocation *call, struct rmt_error *err)
{
	smi_print_csv(((struct gpu_query *)call)->query, &call->rows);
	return smi_flush(call, err);
}

enum rmt_status smi_query_gpus(struct invocation *call, struct smi_query *query,
			       struct rmt_error *err)
{
	struct gpu_query gpus = { .query = query };
	char interval[32];
	text_format(interval, sizeof(interval), "%" PRId64 "ms", query->interval / MILLISECOND);
	enum rmt_status status =
		subcall_begin(&gpus.sub, call, &reading_command, query->fields, print_rows, err);
	if (!status && query->interval)
		status = invocation_give(&gpus.sub.call, &interval_option, interval, err);
	return status ? status : subcall_run(&gpus.sub, err);
}

static enum rmt_status keep_serials(struct invocation *call, struct rmt_error *err)
{
	(void)err;
	struct serial_search *search = (struct serial_search *)call;
	for (size_t i = 0; i < call->rows.count; i++) {
		const struct value *serial = row_value(&call->rows, call->rows.items[i], "serial");
		const struct value *address =
			row_value(&call->rows, call->rows.items[i], "pci_address");
		if (serial->gap || address->gap)
			continue;
		text_copy(search->serials[search->count], GPU_TEXT_SIZE, serial->text);
		text_copy(search->addresses[search->count++], PCI_ADDRESS_SIZE, address->text);
	}
	return RMT_OK;
}

static enum rmt_status append_by_serial(struct invocation *call, const char *serial, char *out,
					size_t size, struct rmt_error *err)
{
	struct serial_search search = { 0 };
	enum rmt_status before = call->caller.worst;
	enum rmt_status status =
		subcall_begin(&search.sub, call, &reading_command, "serial", keep_serials, err);
	if (!status)
		status = subcall_run(&search.sub, err);
	if (status)
		return status;
	/* The boards of two GPUs give both the same number. */
	size_t found = 0;
	for (size_t i = 0; i < search.count; i++)
		if (strcmp(search.serials[i], serial) == 0)
			text_append(out, size, "%s%s", found++ ? "," : "", search.addresses[i]);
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
			enum rmt_status status = append_by_serial(call, item, out, size, err);
			if (status)
				return status;
		} else {
			text_append(out, size, "%s", item);
		}
		list = list[length] ? list + length + 1 : NULL;
	}
	return RMT_OK;
}
