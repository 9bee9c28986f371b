// SPDX-License-Identifier: MIT
/* `dmon`: a line of readings for each GPU, at each tick. */
#include <inttypes.h>

#include "commands/monitor/watch.h"
#include "commands/smi/smi_spelling.h"
#include "commands/smi/streams/scroll.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/telemetry/clock_reasons.h"
#include "runtime/worker/wakeup.h"

static const struct scroll_column columns[] = {
	{ 'p', "pwr", "W", RMT_POWER_MW },
	{ 'p', "gtemp", "C", RMT_TEMPERATURE_C },
	{ 'p', "mtemp", "C", RMT_MEM_TEMPERATURE_C },
	{ 'u', "sm", "%", RMT_GPU_UTILIZATION_PERCENT },
	{ 'u', "mem", "%", RMT_MEM_UTILIZATION_PERCENT },
	{ 'u', "enc", "%", RMT_NVENC_UTILIZATION_PERCENT },
	{ 'u', "dec", "%", RMT_NVDEC_UTILIZATION_PERCENT },
	{ 'u', "jpg", "%", RMT_NVJPG_UTILIZATION_PERCENT },
	{ 'u', "ofa", "%", RMT_OFA_UTILIZATION_PERCENT },
	{ 'c', "mclk", "MHz", RMT_MEM_CLOCK_MHZ },
	{ 'c', "pclk", "MHz", RMT_SM_CLOCK_MHZ },
	{ 'v', "pviol", "%", RMT_SW_POWER_CAP_TIME_US },
	{ 'v', "tviol", "bool", RMT_CLOCKS_EVENT_REASONS },
	{ 'm', "fb", "MB", RMT_MEM_USED_BYTES },
	{ 'm', "bar1", "MB", RMT_BAR1_USED_BYTES },
	{ 'm', "ccpm", "MB", RMT_PROTECTED_MEM_USED_BYTES },
	{ 'e', "sbecc", "errs", RMT_ECC_CORRECTED_AGGREGATE },
	{ 'e', "dbecc", "errs", RMT_ECC_UNCORRECTED_AGGREGATE },
	{ 'e', "pci", "errs", RMT_PCIE_REPLAYS },
	{ 't', "rxpci", "MB/s", RMT_PCIE_RX_KBPS },
	{ 't', "txpci", "MB/s", RMT_PCIE_TX_KBPS },
	{ 0 },
};

static const struct command_option select_option = {
	.name = "select",
	.key = 's',
	TAKES_TEXT("GROUPS"),
	.initial = "puc",
	.help = "Letters for power and temperature (p), utilisation (u), clocks (c), violations "
		"(v), memory (m), errors (e) and PCIe throughput (t)",
};

/* The share of time that a GPU spent at its power cap, between two readings of that counter. */
struct capped_time {
	int64_t microseconds, measured;
	bool has_share;
	int64_t percent;
};

static void follow_capped_time(struct capped_time *capped, const struct rmt_reading *reading)
{
	int64_t microseconds = reading->value[RMT_SW_POWER_CAP_TIME_US];
	int64_t measured = reading->measured_ns[RMT_SW_POWER_CAP_TIME_US];
	int64_t span = (measured - capped->measured) / MICROSECOND;
	if (reading->gap[RMT_SW_POWER_CAP_TIME_US]) {
		*capped = (struct capped_time){ 0 };
	} else if (span > 0) {
		capped->has_share = capped->measured && microseconds >= capped->microseconds;
		capped->percent =
			capped->has_share
				? MIN(microseconds - capped->microseconds, span) * 100 / span
				: 0;
		capped->microseconds = microseconds;
		capped->measured = measured;
	}
}

/* Returns false if there is no figure. */
static bool figure_of(enum rmt_field field, const struct view *view,
		      const struct capped_time *capped, int64_t *figure)
{
	const struct rmt_reading *reading = &view->reading;
	int64_t value = reading->value[field];
	switch (field) {
	case RMT_SW_POWER_CAP_TIME_US:
		*figure = capped->percent;
		return capped->has_share;
	case RMT_CLOCKS_EVENT_REASONS:
		*figure = (value & THERMAL_REASONS) != 0;
		break;
	case RMT_POWER_MW:
		*figure = value / 1000;
		break;
	case RMT_PCIE_RX_KBPS:
	case RMT_PCIE_TX_KBPS:
		*figure = value / 1024;
		break;
	case RMT_MEM_USED_BYTES:
	case RMT_BAR1_USED_BYTES:
	case RMT_PROTECTED_MEM_USED_BYTES:
		*figure = (int64_t)smi_mebibytes(value, smi_branch_of(view->driver_version));
		break;
	default:
		*figure = value;
	}
	return !reading->gap[field];
}

static void print_sample(struct watch *watch, struct scroll *scroll, struct capped_time *capped)
{
	int64_t time = clock_wall();
	for (size_t gpu = 0; gpu < watch->monitor.gpu_count; gpu++) {
		struct view view;
		watch_view(watch, gpu, &view);
		follow_capped_time(&capped[gpu], &view.reading);
		for (size_t i = 0; i < scroll->column_count; i++) {
			int64_t figure = 0;
			if (figure_of(scroll->columns[i]->source, &view, &capped[gpu], &figure))
				text_format(scroll->cells[i], SCROLL_CELL_SIZE, "%" PRId64, figure);
		}
		scroll_print(scroll, view.gpu.index, time);
	}
}

static enum rmt_status run_dmon(struct invocation *call, struct rmt_error *err)
{
	struct scroll scroll;
	struct watch watch;
	struct capped_time capped[RMT_MAX_GPUS] = { 0 };
	if (scroll_begin(&scroll, call, columns, argument(call, &select_option).text, err))
		return RMT_ERR_ARGUMENT;
	struct monitor_settings settings = { { .interval = scroll.interval,
					       .read_on_ticks = true } };
	for (size_t i = 0; i < scroll.column_count; i++)
		settings.readings.fields |= field_bit(scroll.columns[i]->source);
	call->report.stream = true;
	wakeup_catch_interrupts();
	enum rmt_status status = watch_open(&watch, call, settings, scroll.count, err);
	while (!status && !call->is_closed && watch_next(&watch, NULL)) {
		print_sample(&watch, &scroll, capped);
		status = smi_flush(call, err);
	}
	monitor_close(&watch.monitor);
	return status;
}

const struct command smi_dmon_request = {
	.name = "smi dmon",
	.summary = "Print a line of readings for each GPU, every second",
	.details = "A value that cannot be read is a dash.",
	.example = "rmtool smi dmon -s pucm -o T -c 2",
	.options = OPTIONS(&select_option, SCROLL_OPTIONS),
	.run = run_dmon,
};
