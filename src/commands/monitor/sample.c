// SPDX-License-Identifier: MIT
#include "command/table.h"
#include "commands/monitor/watch.h"
#include "lib/base/util.h"
#include "lib/gpu/engine.h"
#include "lib/telemetry/field_table.h"
#include "runtime/worker/targets.h"
#include "runtime/worker/wakeup.h"

/* Copy engines have no public measure. */
static const struct {
	enum engine_kind kind;
	enum rmt_field field;
} measured_engines[] = {
	{ ENGINE_GR, RMT_GPU_UTILIZATION_PERCENT },
	{ ENGINE_NVDEC, RMT_NVDEC_UTILIZATION_PERCENT },
	{ ENGINE_NVENC, RMT_NVENC_UTILIZATION_PERCENT },
	{ ENGINE_NVJPG, RMT_NVJPG_UTILIZATION_PERCENT },
	{ ENGINE_OFA, RMT_OFA_UTILIZATION_PERCENT },
};

static const struct field engine_sample_fields[] = {
	{ "engine", NULL, "Kind of engine; its instances are measured together", FIELD_TEXT,
	  .role = ROLE_KEY },
	{ "utilization_percent", "UTIL", "Share of time that the engine was busy", FIELD_UNSIGNED,
	  UNIT_PERCENT, ROLE_GAUGE },
	{ 0 },
};

static bool is_chosen(const struct invocation *call, enum engine_kind kind)
{
	const char *text = argument(call, &engine_option).text;
	struct engine pattern;
	return !text || (engine_parse(text, &pattern, NULL) == RMT_OK && pattern.kind == kind);
}

static void fill_engines(struct invocation *call, const struct inventory *inventory,
			 const struct view *view)
{
	for (size_t i = 0; i < COUNT(measured_engines); i++) {
		if (!is_chosen(call, measured_engines[i].kind))
			continue;
		struct row *row = add_gpu_row(call, inventory, &view->gpu, &view->labels);
		row_set_text(&call->rows, row, "engine",
			     engine_kind_names[measured_engines[i].kind]);
		set_reading_field(call, row, "utilization_percent", &view->reading,
				  measured_engines[i].field);
	}
}

/* A stream with a count is a script's question, which wants its answer at once. */
static void await_driver(struct invocation *call)
{
	if (!call->report.stream || argument(call, &count_option).given)
		return;
	wakeup_catch_interrupts();
	targets_await_driver(&call->caller);
}

static enum rmt_status sample_columns(struct invocation *call, struct rmt_error *err)
{
	await_driver(call);
	return watch_columns(call, err);
}

static enum rmt_status sample_engines(struct invocation *call, struct rmt_error *err)
{
	const char *text = argument(call, &engine_option).text;
	struct engine pattern = { .instance = ANY_INSTANCE };
	if (text)
		engine_parse(text, &pattern, NULL);
	if (pattern.kind == ENGINE_CE)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "the driver does not publish how busy copy engines are; rmtool sample "
			    "pcie shows the traffic");
	if (pattern.instance > (pattern.kind == ENGINE_GR ? 0 : ANY_INSTANCE))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "the driver measures all instances of an engine together; use -e %s",
			    engine_kind_names[pattern.kind]);
	struct store_settings readings = { NO_FIELDS };
	for (size_t i = 0; i < COUNT(measured_engines); i++)
		if (invocation_wants(call, "utilization_percent") &&
		    is_chosen(call, measured_engines[i].kind))
			readings.fields |= field_bit(measured_engines[i].field);
	await_driver(call);
	return watch_rows(call, readings, fill_engines, err);
}

const struct command sample_engine_command = {
	.name = "sample engine",
	.summary = "Watch how busy each kind of engine is",
	.example = "rmtool sample engine -d 0 -e gr --interval=100ms --count=100",
	.options = OPTIONS(&engine_option, SAMPLE_OPTIONS),
	.subject = "engine",
	.fields = FIELD_GROUPS(gpu_fields, engine_sample_fields),
	.table_columns = "index,state,engine,utilization_percent",
	.streams = true,
	.remote = REMOTE_READ,
	.run = sample_engines,
};

/* These differ only in the fields that they show unless --fields names others. */
#define SAMPLE_COMMAND(verb, what, exact_columns, short_columns)                              \
	{                                                                                     \
		.name = "sample " verb, .summary = "Watch " what,                             \
		.example = "rmtool sample " verb " -d 0 --interval=1s",                       \
		.options = OPTIONS(SAMPLE_OPTIONS), .subject = "gpu", .fields = WATCH_FIELDS, \
		.columns = GPU_COLUMNS "," exact_columns,                                     \
		.table_columns = "index,state," short_columns, .streams = true,               \
		.remote = REMOTE_READ, .run = sample_columns,                                 \
	}

#define REASONS "clocks_event_reasons,clocks_event_reason_names"

const struct command sample_clocks_command =
	SAMPLE_COMMAND("clocks", "the clocks, and why they are held down",
		       CLOCK_COLUMNS "," REASONS, CLOCK_COLUMNS ",clocks_event_reason_names");
const struct command sample_power_command = SAMPLE_COMMAND(
	"power", "power, its limit and the energy counter", POWER_COLUMNS, POWER_COLUMNS);
const struct command sample_thermal_command =
	SAMPLE_COMMAND("thermal", "temperatures and the fan", THERMAL_COLUMNS, THERMAL_COLUMNS);
const struct command sample_pcie_command =
	SAMPLE_COMMAND("pcie", "PCIe traffic and the link's state", PCIE_COLUMNS, PCIE_COLUMNS);
const struct command sample_all_command =
	SAMPLE_COMMAND("all", "a whole reading of each GPU",
		       POWER_COLUMNS "," CLOCK_COLUMNS "," REASONS "," OTHER_COLUMNS ",read_errors",
		       SUMMARY_COLUMNS ",clocks_event_reason_names");
