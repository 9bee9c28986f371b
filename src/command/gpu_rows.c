// SPDX-License-Identifier: MIT
#include "command/gpu_rows.h"

#include "command/value_names.h"
#include "lib/base/util.h"
#include "lib/gpu/process.h"
#include "lib/host/pci.h"
#include "lib/telemetry/clock_reasons.h"

#define REASON_NAMES "clocks_event_reason_names"

const struct field gpu_fields[] = {
	{ "index", "GPU", "Position in PCI order, among the GPUs here", FIELD_UNSIGNED,
	  .role = ROLE_KEY, .section = SECTION_GPU },
	{ "uuid", NULL, "The GPU's lasting identity", FIELD_TEXT, .role = ROLE_KEY,
	  .section = SECTION_GPU },
	{ "name", NULL, "Product name", FIELD_TEXT, .section = SECTION_GPU },
	{ "pci_address", NULL, "PCI address, as in sysfs", FIELD_TEXT, .role = ROLE_KEY,
	  .section = SECTION_GPU },
	{ "minor", NULL, "The N of /dev/nvidiaN", FIELD_UNSIGNED, .section = SECTION_GPU },
	{ "driver_version", "DRIVER", "Version of the loaded module", FIELD_TEXT,
	  .section = SECTION_GPU },
	{ "state", NULL, "ok, asleep, lost, hung or denied", FIELD_TEXT, .role = ROLE_GAUGE,
	  .section = SECTION_GPU },
	{ 0 },
};

const struct field pci_fields[] = {
	{ "pci_vendor_id", "VENDOR", "PCI vendor id", FIELD_HANDLE, .section = SECTION_PCIE },
	{ "pci_device_id", "DEVICE-ID", "PCI device id", FIELD_HANDLE, .section = SECTION_PCIE },
	{ "pci_subsystem_vendor_id", NULL, "PCI vendor id of the board's maker", FIELD_HANDLE,
	  .section = SECTION_PCIE },
	{ "pci_subsystem_id", NULL, "The maker's id for the board", FIELD_HANDLE,
	  .section = SECTION_PCIE },
	{ "numa_node", "NUMA", "The nearest NUMA node", FIELD_UNSIGNED, .section = SECTION_PCIE },
	{ "cpu_affinity", "CPUS", "The nearest CPUs", FIELD_TEXT, .section = SECTION_PCIE },
	{ 0 },
};

/* The IDENTITY labels are among gpu_fields. */
#define ROW_OF_IDENTITY(...)

const struct field label_fields[] = {
#define ROW_OF_BASIC(name, help, heading) { name, NULL, help, FIELD_TEXT, .section = (heading) },
#define ROW_OF_DETAIL(...)
#define LABEL(enumerator, name, kind, privacy, section, rm, nvml, help) \
	ROW_OF_##kind(name, help, SECTION_##section)
#include "lib/gpu/label_table.h"
#undef ROW_OF_BASIC
#undef ROW_OF_DETAIL
	{ 0 },
};

/* As gauges, these get metrics of their own and leave the labels of rmtool_gpu_info as they are. */
const struct field detail_label_fields[] = {
#define ROW_OF_BASIC(...)
#define ROW_OF_DETAIL(name, help, heading) \
	{ name, NULL, help, FIELD_TEXT, .role = ROLE_GAUGE, .section = (heading) },
#define LABEL(enumerator, name, kind, privacy, section, rm, nvml, help) \
	ROW_OF_##kind(name, help, SECTION_##section)
#include "lib/gpu/label_table.h"
	{ 0 },
};

const struct field reading_fields[] = {
#define NAMES(array) .names = (array),
#define IN_TENTHS() .in_tenths = true,
#define READING(enumerator, name, pace, type, unit, role, part, heading, help, ...) \
	{ name,                                                                     \
	  heading,                                                                  \
	  help,                                                                     \
	  FIELD_##type,                                                             \
	  UNIT_##unit,                                                              \
	  ROLE_##role,                                                              \
	  .section = SECTION_##part,                                                \
	  __VA_ARGS__ },
#define DETAIL(...)
#include "lib/telemetry/field_table.h"
	{ REASON_NAMES, "REASONS", "Why the clocks are held down, by name", FIELD_LIST,
	  .role = ROLE_GAUGE, .section = SECTION_SLOWDOWNS },
	{ "read_errors", "ERRORS", "Failed reads so far; gaps and silent NVLinks do not count",
	  FIELD_UNSIGNED, .role = ROLE_COUNTER, .section = SECTION_GPU },
	{ 0 },
};

const struct field detail_fields[] = {
#define NAMES(array) .names = (array),
#define READING(...)
#define DETAIL(enumerator, name, pace, type, unit, role, part, help, ...) \
	{                                                                 \
		name,                                                     \
		NULL,                                                     \
		help,                                                     \
		FIELD_##type,                                             \
		UNIT_##unit,                                              \
		ROLE_##role,                                              \
		.section = SECTION_##part,                                \
		__VA_ARGS__                                               \
	},
#include "lib/telemetry/field_table.h"
	{ 0 },
};

const struct field *reading_field(enum rmt_field field)
{
	bool is_detail = has_field(detail_set(), field);
	const struct field *found = is_detail ? detail_fields : reading_fields;
	FOR_EACH_FIELD(earlier, (is_detail ? detail_set() : MONITORED_FIELDS) & fields_below(field))
		found++;
	return found;
}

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
		fields_if(invocation_wants(call, REASON_NAMES), FIELD(CLOCKS_EVENT_REASONS));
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

/* A row has the fields of one table side by side, so only the first is looked up. */
static void set_values(struct value *values, const struct rmt_reading *reading, field_set fields)
{
	FOR_EACH_FIELD(field, fields_if(values, fields)) {
		uint8_t gap = reading->gap[field];
		*values++ = (struct value){ .number = gap ? 0 : reading->value[field],
					    .gap = gap,
					    .origin = reading->origin[field] };
	}
}

void set_reading(struct invocation *call, struct row *row, const struct rmt_reading *reading)
{
	set_values(row_value(&call->rows, row, reading_fields[0].name), reading, MONITORED_FIELDS);
	set_values(row_value(&call->rows, row, detail_fields[0].name), reading, detail_set());
	set_reason_names(&call->rows, row, reading);
	row_set(&call->rows, row, "read_errors", reading->read_errors);
}

void set_mig_instances(struct rows *rows, struct row *row, uint32_t gpu_instance,
		       uint32_t compute_instance)
{
	if (gpu_instance != NO_MIG_INSTANCE)
		row_set(rows, row, "gpu_instance", gpu_instance);
	if (compute_instance != NO_MIG_INSTANCE)
		row_set(rows, row, "compute_instance", compute_instance);
}

void set_remaining_gaps(struct invocation *call, struct row *row, enum rmt_gap gap)
{
	for (size_t i = 0; row && i < call->rows.field_count; i++)
		if (row->values[i].gap == RMT_GAP_NOT_SUPPORTED)
			row->values[i].gap = gap;
}
