// SPDX-License-Identifier: MIT
#include "command/gpu_rows.h"

#include "lib/base/util.h"
#include "lib/host/pci.h"
#include "lib/telemetry/clock_reasons.h"

#define REASON_NAMES "clocks_event_reason_names"

const struct field gpu_fields[] = {
	{ "index", "GPU", "Position in PCI order, among the GPUs here", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "uuid", NULL, "The GPU's lasting identity", FIELD_TEXT, .role = ROLE_KEY },
	{ "name", NULL, "Product name", FIELD_TEXT },
	{ "pci_address", NULL, "PCI address, as in sysfs", FIELD_TEXT, .role = ROLE_KEY },
	{ "minor", NULL, "The N of /dev/nvidiaN", FIELD_UNSIGNED },
	{ "driver_version", "DRIVER", "Version of the loaded module", FIELD_TEXT },
	{ "state", NULL, "ok, asleep, lost, hung or denied", FIELD_TEXT, .role = ROLE_GAUGE },
	{ 0 },
};

const struct field pci_fields[] = {
	{ "pci_vendor_id", "VENDOR", "PCI vendor id", FIELD_HANDLE },
	{ "pci_device_id", "DEVICE-ID", "PCI device id", FIELD_HANDLE },
	{ "pci_subsystem_vendor_id", NULL, "PCI vendor id of the board's maker", FIELD_HANDLE },
	{ "pci_subsystem_id", NULL, "The maker's id for the board", FIELD_HANDLE },
	{ "numa_node", "NUMA", "The nearest NUMA node", FIELD_UNSIGNED },
	{ "cpu_affinity", "CPUS", "The nearest CPUs", FIELD_TEXT },
	{ 0 },
};

const struct field label_fields[] = {
	{ "vbios_version", NULL, "Version of the video BIOS", FIELD_TEXT },
	{ "serial", NULL, "Serial number of the board", FIELD_TEXT },
	{ "part_number", NULL, "Part number of the board", FIELD_TEXT },
	{ "architecture", NULL, "Chip family, such as Hopper", FIELD_TEXT },
	{ "virtualization", NULL, "none, pass_through, vgpu_guest, vgpu_host or vsga_host",
	  FIELD_TEXT },
	{ 0 },
};

const struct field reading_fields[] = {
#define READING(enumerator, name, pace, type, unit, role, heading, help, ...) \
	{ name, heading, help, FIELD_##type, UNIT_##unit, ROLE_##role },
#include "lib/telemetry/field_table.h"
	{ REASON_NAMES, "REASONS", "Why the clocks are held down, by name", FIELD_LIST,
	  .role = ROLE_GAUGE },
	{ "read_errors", "ERRORS", "Failed reads so far; gaps and silent NVLinks do not count",
	  FIELD_UNSIGNED, .role = ROLE_COUNTER },
	{ 0 },
};

unsigned wanted_labels(const struct invocation *call)
{
	unsigned labels = 0;
	for (enum label label = 0; label < LABEL_COUNT; label++)
		if (invocation_wants(call, label_names[label]))
			labels |= BIT(label);
	return labels;
}

field_set wanted_fields(const struct invocation *call)
{
	field_set fields =
		invocation_wants(call, REASON_NAMES) ? FIELD(CLOCKS_EVENT_REASONS) : NO_FIELDS;
	FOR_EACH_FIELD(field, ALL_FIELDS) {
		if (invocation_wants(call, rmt_field_name(field)))
			fields |= field_bit(field);
	}
	return fields;
}

void set_pci_fields(struct invocation *call, struct row *row, struct pci_address address)
{
	struct rows *rows = &call->rows;
	struct pci_function function;
	row_set_text(rows, row, "pci_address", pci_name(address).text);
	if (!invocation_wants_any(call, pci_fields))
		return;
	if (pci_describe(address, &function) < 0) {
		row_set_gaps(rows, row, pci_fields, RMT_GAP_NO_SOURCE);
		return;
	}
	row_set(rows, row, "pci_vendor_id", function.vendor_id);
	row_set(rows, row, "pci_device_id", function.device_id);
	row_set(rows, row, "pci_subsystem_vendor_id", function.subsystem_vendor_id);
	row_set(rows, row, "pci_subsystem_id", function.subsystem_id);
	if (function.numa_node >= 0)
		row_set(rows, row, "numa_node", function.numa_node);
	row_set_unless_empty(rows, row, "cpu_affinity", function.cpu_list);
}

struct row *add_gpu_row(struct invocation *call, const struct inventory *inventory,
			const struct gpu *gpu, const struct labels *labels)
{
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	struct labels known;
	if (labels)
		known = *labels;
	else
		labels_clear(&known, gap_of_state(gpu->state));
	labels_add_identity(&known, gpu);
	for (enum label label = 0; label < LABEL_COUNT; label++) {
		struct value *value = row_set_text_or_gap(rows, row, label_names[label],
							  known.text[label], known.gap[label]);
		if (labels)
			value_set_origin(value, known.origin[label]);
	}
	if (gpu->index >= 0)
		row_set(rows, row, "index", gpu->index);
	else
		row_set_gap(rows, row, "index", RMT_GAP_NO_SOURCE);
	if (gpu->minor >= 0)
		row_set(rows, row, "minor", gpu->minor);
	else
		row_set_gap(rows, row, "minor", gap_of_state(gpu->state));
	row_set_unless_empty(rows, row, "driver_version", inventory->driver_version);
	row_set_text(rows, row, "state", rmt_state_name(gpu->state));
	set_pci_fields(call, row, gpu->address);
	/* The driver knows these two where a sandbox hides sysfs. */
	if (gpu->vendor_id) {
		row_set(rows, row, "pci_vendor_id", gpu->vendor_id);
		row_set(rows, row, "pci_device_id", gpu->device_id);
	}
	return row;
}

void set_reading_field(struct invocation *call, struct row *row, const char *name,
		       const struct rmt_reading *reading, enum rmt_field field)
{
	struct value *value =
		row_set_or_gap(&call->rows, row, name, reading->value[field], reading->gap[field]);
	value_set_origin(value, reading->origin[field]);
}

static void set_reason_names(struct rows *rows, struct row *row, const struct rmt_reading *reading)
{
	const enum rmt_field field = RMT_CLOCKS_EVENT_REASONS;
	char list[REASON_LIST_SIZE];
	clock_reasons_list(reading->value[field], ",", list);
	value_set_origin(row_set_text_or_gap(rows, row, REASON_NAMES, list, reading->gap[field]),
			 reading->origin[field]);
}

void set_reading(struct invocation *call, struct row *row, const struct rmt_reading *reading)
{
	/* A row has the reading's fields side by side, so only the first is looked up. */
	struct value *values = row_value(&call->rows, row, reading_fields[0].name);
	for (enum rmt_field field = 0; values && field < RMT_FIELD_COUNT; field++) {
		uint8_t gap = reading->gap[field];
		values[field] = (struct value){ .number = gap ? 0 : reading->value[field],
						.gap = gap,
						.origin = reading->origin[field] };
	}
	set_reason_names(&call->rows, row, reading);
	row_set(&call->rows, row, "read_errors", reading->read_errors);
}

void set_remaining_gaps(struct invocation *call, struct row *row, enum rmt_gap gap)
{
	for (size_t i = 0; row && i < call->rows.field_count; i++)
		if (row->values[i].gap == RMT_GAP_NOT_SUPPORTED)
			row->values[i].gap = gap;
}
