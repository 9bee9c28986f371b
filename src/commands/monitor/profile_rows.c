// SPDX-License-Identifier: MIT
#include "commands/monitor/profile.h"
#include "features/profile/trace_file.h"
#include "lib/base/util.h"

const struct field profile_fields[] = {
	{ "index", "GPU", "The GPU, as rmtool numbers it", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "pci_address", NULL, "Its PCI address", FIELD_TEXT, .role = ROLE_KEY },
	{ "kind", NULL, "run, busy, kernel, other_kernels, copy, memset, idle or dropped",
	  FIELD_TEXT, .role = ROLE_KEY },
	{ "name", NULL, "The kernel, or the copy's direction", FIELD_TEXT, .role = ROLE_KEY },
	{ "count", NULL, "Launches, copies or dropped records", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "duration_ns", "TIME", "Their sum; in `busy`, work that overlaps counts once",
	  FIELD_UNSIGNED, UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "share_percent", "SHARE", "That time, of the whole run's", FIELD_UNSIGNED, UNIT_PERCENT,
	  ROLE_GAUGE },
	{ "mean_ns", "MEAN", "The mean time of one", FIELD_UNSIGNED, UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "longest_ns", "LONGEST", "The longest time of one", FIELD_UNSIGNED, UNIT_NANOSECONDS,
	  ROLE_GAUGE },
	{ "start_ns", "AT", "Where an idle gap begins in the trace", FIELD_UNSIGNED,
	  UNIT_NANOSECONDS, ROLE_GAUGE },
	{ "size_bytes", "SIZE", "Bytes copied or set", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "estimated_energy_mj", "EST-ENERGY",
	  "The integral of sampled power over the run, whoever else used the GPU", FIELD_UNSIGNED,
	  UNIT_MILLIJOULES, ROLE_GAUGE },
	{ 0 },
};

struct summary {
	struct rows *rows;
	const struct gpu *gpu;
	struct span run;
};

static struct row *add_row(const struct summary *summary, const char *kind, uint64_t time)
{
	struct rows *rows = summary->rows;
	struct row *row = rows_add(rows);
	double whole = (double)MAX(summary->run.end - summary->run.start, 1);
	row_set_text(rows, row, "kind", kind);
	row_set(rows, row, "duration_ns", time);
	row_set(rows, row, "share_percent", (uint64_t)(100 * (double)time / whole + 0.5));
	if (!summary->gpu) {
		row_set_gap(rows, row, "index", RMT_GAP_NO_SOURCE);
		row_set_gap(rows, row, "pci_address", RMT_GAP_NO_SOURCE);
		return row;
	}
	row_set_text(rows, row, "pci_address", pci_name(summary->gpu->address).text);
	if (summary->gpu->index >= 0)
		row_set(rows, row, "index", summary->gpu->index);
	return row;
}

static void add_run(const struct summary *summary, const struct energy_meter *meter)
{
	int64_t time = summary->run.end - summary->run.start;
	struct row *row = add_row(summary, "run", time);
	if (meter)
		row_set_sum(summary->rows, row, "estimated_energy_mj", &meter->power,
			    energy_meter_estimate(meter, time));
	else
		row_set_gap(summary->rows, row, "estimated_energy_mj", RMT_GAP_NO_SOURCE);
}

static void add_total(const struct summary *summary, const char *kind, const struct total *total)
{
	struct rows *rows = summary->rows;
	if (!total->count)
		return;
	struct row *row = add_row(summary, kind, total->time);
	if (total->name && total->kind != RECORD_FILL)
		row_set_text(rows, row, "name", total->name);
	row_set(rows, row, "count", total->count);
	row_set(rows, row, "mean_ns", total->time / total->count);
	row_set(rows, row, "longest_ns", total->longest);
	if (total->kind != RECORD_KERNEL)
		row_set(rows, row, "size_bytes", total->bytes);
}

static void add_totals(const struct summary *summary, struct totals *totals, size_t top)
{
	struct total others = { .kind = RECORD_KERNEL };
	size_t i = 0;
	totals_rank(totals);
	for (; i < totals->count && totals->items[i].kind == RECORD_KERNEL; i++) {
		const struct total *total = &totals->items[i];
		if (top && total->name) {
			add_total(summary, record_kind_names[RECORD_KERNEL], total);
			top--;
			continue;
		}
		others.count += total->count;
		others.time += total->time;
		others.longest = MAX(others.longest, total->longest);
	}
	add_total(summary, "other_kernels", &others);
	for (; i < totals->count; i++)
		add_total(summary, record_kind_names[totals->items[i].kind], &totals->items[i]);
}

void add_profile_rows(struct invocation *call, const struct gpu_profile *profile, struct span run,
		      size_t top)
{
	const struct summary summary = { &call->rows, profile->gpu, run };
	struct gpu_work *work = profile->work;
	add_run(&summary, profile->meter);
	if (!work)
		return;
	row_set(summary.rows, add_row(&summary, "busy", busy_time(&work->busy)), "count",
		work->count);
	add_totals(&summary, &work->totals, top);
	struct span gaps[BUSY_LONG_GAPS];
	size_t count = busy_long_gaps(&work->busy, gaps);
	for (size_t i = 0; i < MIN(count, top); i++)
		row_set(summary.rows, add_row(&summary, "idle", gaps[i].end - gaps[i].start),
			"start_ns", gaps[i].start - run.start);
}

void add_dropped_row(struct invocation *call, const struct collector *collector)
{
	struct row *row = rows_add(&call->rows);
	row_set_text(&call->rows, row, "kind", "dropped");
	if (collector->has_uncounted_loss)
		row_set_gap(&call->rows, row, "count", RMT_GAP_NO_SOURCE);
	else
		row_set(&call->rows, row, "count", collector->dropped);
}
