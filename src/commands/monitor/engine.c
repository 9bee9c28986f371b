// SPDX-License-Identifier: MIT
#include "lib/gpu/engine.h"
#include "lib/gpu/chip.h"

#include <ctype.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/mig.h"
#include "runtime/worker/targets.h"

#define CAPABILITY_FAMILY "NV2080_CTRL_CE_CAPS_CE_*"

struct engine_request {
	bool has_pattern;
	struct engine pattern;
	unsigned labels;
	bool classes, capabilities, units, registers;
	struct argument extra_register;
};

struct engine_facts {
	struct engine engine;
	enum rmt_status classes_status, capabilities_status;
	char classes[256], capability_bits[132], capabilities[256];
};

struct engine_report {
	struct labels labels;
	bool has_instances; /* of MIG */
	struct rmt_error mig_error; /* why the engines stay hidden */
	enum rmt_status units_status, registers_status;
	struct graphics_units units;
	char registers[160];
	size_t count;
	struct engine_facts engines[MAX_ENGINES];
};

static const struct command_option register_option = {
	.name = "register",
	.type = OPTION_INTEGER,
	.value_name = "OFFSET",
	.most = UINT32_MAX - 3,
	.is_local = true,
	.help = "Read this register instead of the chip's ids",
};

static const struct field engine_fields[] = {
	{ "engine", NULL, "gr, ce, nvdec, nvenc, nvjpg or ofa", FIELD_TEXT, .role = ROLE_KEY },
	{ "instance", NULL, "Which one of its kind", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "engine_type", "TYPE", "RM's number for the engine", FIELD_HANDLE },
	{ "classes", NULL, "The classes that it runs", FIELD_LIST },
	{ "capabilities", NULL, "By name, which only copy engines have", FIELD_LIST },
	{ "capability_bits", NULL, "RM's table of capabilities, in hex", FIELD_TEXT },
	{ "gpcs", NULL, "Graphics processing clusters", FIELD_UNSIGNED },
	{ "tpcs", NULL, "Texture processing clusters", FIELD_UNSIGNED },
	{ "sms", NULL, "Streaming multiprocessors", FIELD_UNSIGNED },
	{ "cores", NULL, "CUDA cores", FIELD_UNSIGNED },
	{ "tensor_cores", NULL, "Tensor cores", FIELD_UNSIGNED },
	{ "rt_cores", NULL, "Ray-tracing cores", FIELD_UNSIGNED },
	{ "sm_version", NULL, "Version of the multiprocessors, such as 9.0", FIELD_TEXT },
	{ "registers", NULL, "The chip's registers that RM lets this user read", FIELD_LIST },
	{ 0 },
};

static const char *separator(const char *list)
{
	return *list ? "," : "";
}

static enum rmt_status name_classes(const struct rm_device *device, struct engine_facts *facts,
				    struct rmt_error *err)
{
	struct class_list list;
	enum rmt_status status = engine_classes(device, &facts->engine, &list, err);
	char *out = facts->classes;
	for (size_t i = 0; !status && i < list.count; i++) {
		const struct abi *abi = rm_newest_abi();
		const struct abi_class *class = abi_class_by_id(abi, list.ids[i]);
		if (class)
			text_append(out, sizeof(facts->classes), "%s%s", separator(out),
				    abi_text(abi, class->key.name));
		else
			text_append(out, sizeof(facts->classes), "%s0x%x", separator(out),
				    list.ids[i]);
	}
	return status;
}

static enum rmt_status name_capabilities(const struct rm_device *device, struct engine_facts *facts,
					 struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct engine_capabilities table;
	enum rmt_status status = engine_capabilities(device, &facts->engine, &table, err);
	for (size_t i = 0; i < table.size; i++)
		text_append(facts->capability_bits, sizeof(facts->capability_bits), "%02x",
			    table.table[i]);
	char *out = facts->capabilities;
	const struct abi_bitfield *bit = NULL;
	while (facts->engine.kind == ENGINE_CE &&
	       (bit = abi_next(abi, &abi->tables->bitfields, CAPABILITY_FAMILY, bit))) {
		const char *name = abi_text(abi, bit->key.name);
		if (engine_has_capability(abi, &table, name))
			text_append(out, sizeof(facts->capabilities), "%s%s", separator(out),
				    name + strlen(CAPABILITY_FAMILY) - 1);
	}
	for (; *out; out++)
		*out = (char)tolower((unsigned char)*out);
	return status;
}

/* The driver logs each refusal, so this stops at the first. */
static enum rmt_status read_registers(const struct rm_device *device,
				      const struct engine_request *request,
				      struct engine_report *report, struct rmt_error *err)
{
	static const char *const names[] = { "NV_PMC_BOOT_0", "NV_PMC_BOOT_42" };
	char *out = report->registers;
	uint32_t value = 0;
	if (request->extra_register.given) {
		uint32_t offset = request->extra_register.number;
		enum rmt_status status = register_read(device, offset, &value, err);
		text_format(out, sizeof(report->registers), "0x%x=0x%08x", offset, value);
		return status;
	}
	for (size_t i = 0; i < COUNT(names); i++) {
		enum rmt_status status =
			register_read(device, abi_const(device->rm.abi, names[i]), &value, err);
		if (status)
			return i ? RMT_OK : status;
		text_append(out, sizeof(report->registers), "%s%s=0x%08x", separator(out), names[i],
			    value);
	}
	return RMT_OK;
}

static enum rmt_status describe_engine(const struct worker_call_args *args,
				       struct engine_facts *facts, struct rmt_error *err)
{
	const struct engine_request *request = args->context;
	struct engine_report *report = args->result;
	/* RM tells these only to members of an instance, and logs an error for anyone else. */
	if (report->has_instances)
		facts->classes_status = facts->capabilities_status = RMT_ERR_NOT_SUPPORTED;
	if (request->classes && !report->has_instances)
		facts->classes_status = name_classes(args->device, facts, err);
	if (request->capabilities && !report->has_instances)
		facts->capabilities_status = name_capabilities(args->device, facts, err);
	if (request->units && facts->engine.kind == ENGINE_GR)
		report->units_status = graphics_units_read(args->device, &report->units, err);
	bool failed = status_is_sickness(facts->classes_status) ||
		      status_is_sickness(facts->capabilities_status) ||
		      status_is_sickness(report->units_status);
	return failed ? err->status : RMT_OK;
}

/* MIG comes first, since the driver logs an error for each list that it refuses. */
static enum rmt_status list_engines(const struct worker_call_args *args, struct engine *engines,
				    size_t *count, struct rmt_error *err)
{
	struct engine_report *report = args->result;
	bool mig_enabled = false;
	uint32_t instances = 0;
	enum rmt_status status = mig_is_enabled(args->device, &mig_enabled, err);
	if (mig_enabled)
		status = mig_count_instances(args->device, &instances, err);
	if (status_is_sickness(status))
		return status;
	report->has_instances = instances > 0;
	status = report->has_instances ? mig_see_whole_gpu(args->device, err) : RMT_OK;
	if (!status)
		return engines_list(args->device, engines, count, err);
	if (status_is_sickness(status))
		return status;
	error_set(&report->mig_error, status,
		  "MIG is on, so only one administrator at a time can list its engines: %s",
		  err->message);
	return RMT_OK;
}

static enum rmt_status engines_in_worker(const struct worker_call_args *args, struct rmt_error *err)
{
	const struct engine_request *request = args->context;
	struct engine_report *report = args->result;
	struct engine engines[MAX_ENGINES];
	size_t count = 0;
	labels_clear(&report->labels, RMT_GAP_NO_SOURCE);
	enum rmt_status status = labels_read(args->device, request->labels, &report->labels, err);
	if (!status)
		status = list_engines(args, engines, &count, err);
	for (size_t i = 0; !status && i < count; i++) {
		if (request->has_pattern && !engine_matches(&request->pattern, &engines[i]))
			continue;
		struct engine_facts *facts = &report->engines[report->count++];
		facts->engine = engines[i];
		status = describe_engine(args, facts, err);
	}
	struct gpu gpu = *args->gpu;
	if (!status && labels_lack_identity(&report->labels, request->labels))
		gpu_identify(&gpu);
	labels_add_identity(&report->labels, &gpu);
	if (!status && request->registers && report->count)
		report->registers_status = read_registers(args->device, request, report, err);
	return status;
}

static const char *const unit_names[] = {
	"gpcs", "tpcs", "sms", "cores", "tensor_cores", "rt_cores"
};

static void set_units(struct rows *rows, struct row *row, const struct engine_report *report)
{
	const struct graphics_units *units = &report->units;
	const uint32_t counts[] = { units->gpcs,  units->tpcs,	       units->sms,
				    units->cores, units->tensor_cores, units->rt_cores };
	if (units->sm_major != UNITS_UNKNOWN)
		row_set_text_or_gap(rows, row, "sm_version",
				    formatted("%u.%u", units->sm_major, units->sm_minor).text,
				    gap_of_status(report->units_status));
	for (size_t i = 0; i < COUNT(unit_names); i++) {
		if (report->units_status)
			row_set_gap(rows, row, unit_names[i], gap_of_status(report->units_status));
		else if (counts[i] != UNITS_UNKNOWN)
			row_set(rows, row, unit_names[i], counts[i]);
	}
}

static void set_engine(struct rows *rows, struct row *row, const struct engine_report *report,
		       const struct engine_facts *facts)
{
	row_set_text(rows, row, "engine", engine_kind_names[facts->engine.kind]);
	row_set(rows, row, "instance", facts->engine.instance);
	row_set(rows, row, "engine_type", facts->engine.type);
	row_set_text_or_gap(rows, row, "classes", facts->classes,
			    gap_of_status(facts->classes_status));
	row_set_text_or_gap(rows, row, "capability_bits", facts->capability_bits,
			    gap_of_status(facts->capabilities_status));
	row_set_text_or_gap(rows, row, "registers", report->registers,
			    gap_of_status(report->registers_status));
	if (facts->engine.kind == ENGINE_CE)
		row_set_text_or_gap(rows, row, "capabilities", facts->capabilities,
				    gap_of_status(facts->capabilities_status));
	if (facts->engine.kind == ENGINE_GR)
		set_units(rows, row, report);
}

static void add_engines(struct invocation *call, const struct inventory *inventory,
			const struct gpu *gpu, const struct engine_report *report)
{
	const char *pattern = argument(call, &engine_option).text;
	for (size_t i = 0; i < report->count; i++)
		set_engine(&call->rows, add_gpu_row(call, inventory, gpu, &report->labels), report,
			   &report->engines[i]);
	if (report->mig_error.status) {
		set_remaining_gaps(call, add_gpu_row(call, inventory, gpu, &report->labels),
				   gap_of_status(report->mig_error.status));
		complain(call, gpu, &report->mig_error);
	} else if (pattern && !report->count) {
		struct rmt_error error;
		error_set(&error, RMT_ERR_NOT_FOUND, "it has no engine %s; see rmtool engine list",
			  pattern);
		complain(call, gpu, &error);
	}
}

static enum rmt_status show_engines(struct invocation *call, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { engines_in_worker,
						      sizeof(struct engine_report), true };
	const char *pattern = argument(call, &engine_option).text;
	struct engine_request request = {
		.labels = wanted_labels(call),
		.classes = invocation_wants(call, "classes"),
		.capabilities = invocation_wants(call, "capabilities") ||
				invocation_wants(call, "capability_bits"),
		.units = invocation_wants(call, "sm_version"),
		.registers = invocation_wants(call, "registers"),
		.extra_register = argument(call, &register_option),
	};
	request.has_pattern = pattern && engine_parse(pattern, &request.pattern, NULL) == RMT_OK;
	for (size_t i = 0; i < COUNT(unit_names); i++)
		request.units |= invocation_wants(call, unit_names[i]);
	if (request.extra_register.number % 4)
		return fail(err, RMT_ERR_ARGUMENT, "--register: an offset is a multiple of 4");

	struct targets targets;
	struct worker_call workers = { 0 };
	if (targets_find(&call->caller, &targets, err) || require_rm(&targets, err) ||
	    targets_run(&call->caller, &targets, targets.chosen, &workers, &kind, &request, err))
		return err->status;
	FOR_EACH_BIT(position, targets.chosen) {
		const struct gpu *gpu = &targets.inventory.gpus[position];
		const struct engine_report *report = worker_call_result(&workers, position);
		if (report)
			add_engines(call, &targets.inventory, gpu, report);
		else
			set_remaining_gaps(call, add_gpu_row(call, &targets.inventory, gpu, NULL),
					   targets_gap(&targets, position));
		remark_asleep(&call->caller, gpu);
	}
	targets_complain(&call->caller, &targets);
	enum rmt_status status = invocation_emit(call, err);
	worker_call_free(&workers);
	return status;
}

const struct command engine_list_command = {
	.name = "engine list",
	.summary = "List each GPU's engines",
	.example = "rmtool engine list --format=csv",
	.options = OPTIONS(&engine_option, GPU_OPTIONS),
	.subject = "engine",
	.fields = FIELD_GROUPS(gpu_fields, engine_fields),
	.columns = GPU_COLUMNS ",engine,instance,engine_type,classes",
	.table_columns = "index,state,engine,instance,engine_type,classes",
	.remote = REMOTE_READ,
	.run = show_engines,
};

const struct command engine_info_command = {
	.name = "engine info",
	.summary = "Show an engine's classes, capabilities, units and readable registers",
	.details = "Only an administrator may read every register. The driver writes a line to the "
		   "kernel log when it refuses one.",
	.example = "rmtool engine info -d 0 -e gr",
	.options = OPTIONS(&engine_option, &register_option, GPU_OPTIONS),
	.subject = "engine",
	.fields = FIELD_GROUPS(gpu_fields, engine_fields),
	.vertical = true,
	.remote = REMOTE_READ,
	.run = show_engines,
};
