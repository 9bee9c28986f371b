// SPDX-License-Identifier: MIT
/* gsp rpc-stats and gsp doorbell. */
#include <stdlib.h>
#include <string.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "commands/diagnose/gsp_windows.h"
#include "lib/base/text.h"
#include "lib/objects/control_table.h"
#include "runtime/holder/client.h"

#define LATENCY_COLUMNS "wait_percent,p50_us,p90_us,p99_us,max_us"
#define DOORBELL_COLUMNS                                                                           \
	"gsp_rings,gsp_rings_per_second,channel_rings,channel_rings_per_second,window_us,wrapped," \
	"missed_calls"

static const struct field window_fields[] = {
	{ "window_us", NULL, "The time in which every call was seen", FIELD_UNSIGNED,
	  UNIT_MICROSECONDS, ROLE_GAUGE },
	{ "wrapped", NULL, "The history lost some between two polls, so counts are too low",
	  FIELD_BOOL, .role = ROLE_GAUGE },
	{ "missed_calls", "MISSED",
	  "How many calls it lost in all, of those that the driver waits for", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ 0 },
};

static uint64_t microseconds(uint64_t nanoseconds)
{
	return (nanoseconds + MICROSECOND / 2) / MICROSECOND;
}

/* `amount` for each `unit` of the window, to the nearest whole. */
static void set_rate(struct rows *rows, struct row *row, const char *name, uint64_t amount,
		     uint64_t unit, uint64_t window_ns)
{
	if (window_ns)
		row_set(rows, row, name,
			(uint64_t)(((unsigned __int128)amount * unit + window_ns / 2) / window_ns));
	else
		row_set_gap(rows, row, name, RMT_GAP_NO_SOURCE);
}

static void set_window(struct rows *rows, struct row *row, const struct rpc_window *window)
{
	row_set(rows, row, "window_us", microseconds(window->covered_ns));
	row_set(rows, row, "wrapped", window->wrapped);
}

static void set_missed(struct rows *rows, struct row *row, const struct rpc_window *calls)
{
	if (calls->lacks_missed)
		row_set_gap(rows, row, "missed_calls", RMT_GAP_NOT_SUPPORTED);
	else
		row_set(rows, row, "missed_calls", calls->missed);
}

enum grouping {
	BY_CONTROL,
	BY_FUNCTION
};

static const struct command_option by_option = {
	.name = "by",
	.type = OPTION_CHOICE,
	.choices = (const char *const[]){ "control", "function", NULL },
	.initial = "control",
	.help = "Give each control and class a row of its own, or only each function",
};

static const struct field stats_fields[] = {
	{ "kind", NULL, "total (of the calls), call, or event (sent by the firmware)", FIELD_TEXT,
	  .role = ROLE_KEY },
	{ "function", NULL, "The message's name, or else its number", FIELD_TEXT,
	  .role = ROLE_KEY },
	{ "detail", NULL, "The control that it makes or the class that it allocates, likewise",
	  FIELD_TEXT, .role = ROLE_KEY },
	{ "calls", NULL, "How many there were", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "calls_per_second", "RATE/S", "To the nearest whole", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "wait_us", NULL, "Their latencies together", FIELD_UNSIGNED, UNIT_MICROSECONDS,
	  ROLE_GAUGE },
	{ "wait_percent", "WAIT", "That as a share of the window", FIELD_UNSIGNED, UNIT_PERCENT,
	  ROLE_GAUGE },
	{ "p50_us", NULL, "Median latency; of an event, the time taken to handle it",
	  FIELD_UNSIGNED, UNIT_MICROSECONDS, ROLE_GAUGE },
	{ "p90_us", NULL, "90th percentile", FIELD_UNSIGNED, UNIT_MICROSECONDS, ROLE_GAUGE },
	{ "p99_us", NULL, "99th percentile", FIELD_UNSIGNED, UNIT_MICROSECONDS, ROLE_GAUGE },
	{ "max_us", NULL, "The longest", FIELD_UNSIGNED, UNIT_MICROSECONDS, ROLE_GAUGE },
	{ 0 },
};

/* The full table if it loads, since the product's own names few controls. */
static const struct abi *table_of_names(const struct inventory *inventory)
{
	const struct rm rm = { .abi = rm_abi_for(inventory->driver_version) };
	const struct abi *full = NULL;
	return control_table_load(&rm, &full, NULL) ? rm.abi : full;
}

static void set_function(struct rows *rows, struct row *row, const struct abi *abi,
			 const struct rpc_key *key)
{
	const char *family = key->is_event ? "NV_VGPU_MSG_EVENT_*" : "NV_VGPU_MSG_FUNCTION_*";
	const char *name = abi_const_name(abi, family, key->function);
	row_set_text(rows, row, "kind", key->is_event ? "event" : "call");
	row_set_text(rows, row, "function",
		     name ? name + strcspn(family, "*") : formatted("%u", key->function).text);
}

static void set_detail(struct rows *rows, struct row *row, const struct abi *abi,
		       const struct rpc_key *key)
{
	const struct abi_key *found = NULL;
	if (key->function == abi_const(abi, "NV_VGPU_MSG_FUNCTION_GSP_RM_CONTROL")) {
		const struct abi_control *control = abi_control_by_id(abi, key->id);
		found = control ? &control->key : NULL;
	} else {
		const struct abi_class *class = abi_class_by_id(abi, key->id);
		found = class ? &class->key : NULL;
	}
	row_set_text(rows, row, "detail",
		     found ? abi_text(abi, found->name) : formatted("0x%x", key->id).text);
}

static void set_group(struct rows *rows, struct row *row, const struct rpc_group *group,
		      const struct rpc_window *window)
{
	enum rmt_gap untimed = group->timed ? RMT_GAP_NONE : RMT_GAP_NO_SOURCE;
	set_window(rows, row, window);
	row_set(rows, row, "calls", group->count);
	set_rate(rows, row, "calls_per_second", group->count, SECOND, window->covered_ns);
	row_set(rows, row, "wait_us", microseconds(group->total_ns));
	set_rate(rows, row, "wait_percent", group->total_ns, 100, window->covered_ns);
	row_set_or_gap(rows, row, "p50_us", microseconds(group->p50_ns), untimed);
	row_set_or_gap(rows, row, "p90_us", microseconds(group->p90_ns), untimed);
	row_set_or_gap(rows, row, "p99_us", microseconds(group->p99_ns), untimed);
	row_set_or_gap(rows, row, "max_us", microseconds(group->max_ns), untimed);
}

static void fill_stats(struct invocation *call, const struct window_view *view, void *context)
{
	struct rows *rows = &call->rows;
	const struct rpc_summary *summary = view->summary;
	struct row *row = add_window_row(call, view);
	(void)context;
	row_set_text(rows, row, "kind", "total");
	row_set_text(rows, row, "function", "all");
	if (!summary) {
		set_remaining_gaps(call, row, view->gap);
		return;
	}
	set_group(rows, row, &summary->all_calls, &summary->calls);
	set_missed(rows, row, &summary->calls);
	const struct abi *abi = table_of_names(view->inventory);
	for (const struct rpc_group *group = summary->groups;
	     group < summary->groups + summary->group_count; group++) {
		row = add_window_row(call, view);
		set_function(rows, row, abi, &group->key);
		if (group->key.has_id)
			set_detail(rows, row, abi, &group->key);
		set_group(rows, row, group,
			  group->key.is_event ? &summary->events : &summary->calls);
	}
	if (summary->groups_left_out)
		remark(call, view->gpu,
		       "there were too many kinds of call for a row each; the total has all, and "
		       "so has --by=function");
}

static enum rmt_status show_stats(struct invocation *call, struct rmt_error *err)
{
	const struct window_reader reader = {
		.by_function = argument(call, &by_option).number == BY_FUNCTION,
		.fill = fill_stats,
	};
	if ((reader.by_function || argument(call, &profiler_option).given) &&
	    call->report.format == FORMAT_TABLE)
		invocation_hide(call, "detail");
	return read_windows(call, &reader, err);
}

const struct command gsp_rpc_stats_command = {
	.name = "gsp rpc-stats",
	.summary = "Count and time the driver's calls to the GSP firmware",
	.details = "It reads each GPU's history of its last 128 calls, which needs CAP_SYS_ADMIN. "
		   "The depth of the queue is not public; wait_percent tells how busy it is.",
	.example = "rmtool gsp rpc-stats -d 0 --interval=1s",
	.options = OPTIONS(WINDOW_OPTIONS, &by_option, GPU_OPTIONS),
	.subject = "gsp_rpc",
	.fields = FIELD_GROUPS(gpu_fields, stats_fields, window_fields),
	.columns = "index,uuid,pci_address,state,kind,function,detail,calls,calls_per_second,"
		   "wait_us," LATENCY_COLUMNS ",window_us,wrapped,missed_calls",
	.table_columns = "index,kind,calls,calls_per_second," LATENCY_COLUMNS
			 ",window_us,wrapped,missed_calls,function,detail",
	.streams = true,
	.run = show_stats,
};

static const struct field doorbell_fields[] = {
	{ "gsp_rings", NULL, "Rings of the firmware's doorbell: one for each call", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "gsp_rings_per_second", "GSP/S", "To the nearest whole", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "channel_rings", NULL, "Rings by the channels of this user's holders", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "channel_rings_per_second", "CHANNEL/S", "To the nearest whole", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ 0 },
};

struct ring_count {
	int64_t time;
	enum rmt_gap gap;
	struct holders holders;
};

struct ring_counts {
	struct ring_count before, now;
};

static void count_rings(struct invocation *call, void *context)
{
	struct ring_counts *counts = context;
	counts->before = counts->now;
	counts->now.gap = gap_of_status(holders_list(&call->caller, &counts->now.holders, NULL));
	counts->now.time = clock_now();
}

static uint64_t rings_since(const struct holders *before, const struct holder_state *state)
{
	for (const struct holder_state *old = before->states; old < before->states + before->count;
	     old++)
		if (old->pid == state->pid && old->started == state->started)
			return state->doorbells - old->doorbells;
	return state->doorbells;
}

static void set_channel_rings(struct rows *rows, struct row *row, const struct gpu *gpu,
			      const struct ring_counts *counts)
{
	const struct holders *holders = &counts->now.holders;
	enum rmt_gap gap = counts->now.gap ? counts->now.gap : counts->before.gap;
	uint64_t rings = 0;
	for (const struct holder_state *state = holders->states;
	     !gap && state < holders->states + holders->count; state++) {
		if (gpu && compare_pci_addresses(state->gpu.address, gpu->address) != 0)
			continue;
		rings += rings_since(&counts->before.holders, state);
		if (!holder_state_is_of_this_version(state))
			gap = RMT_GAP_NO_SOURCE;
	}
	if (gap) {
		row_set_gap(rows, row, "channel_rings", gap);
		row_set_gap(rows, row, "channel_rings_per_second", gap);
		return;
	}
	row_set(rows, row, "channel_rings", rings);
	set_rate(rows, row, "channel_rings_per_second", rings, SECOND,
		 counts->now.time - counts->before.time);
}

static void fill_doorbell(struct invocation *call, const struct window_view *view, void *context)
{
	struct rows *rows = &call->rows;
	const struct rpc_summary *summary = view->summary;
	struct row *row = add_window_row(call, view);
	set_channel_rings(rows, row, view->gpu, context);
	if (!summary) {
		set_remaining_gaps(call, row, view->gap);
		return;
	}
	set_window(rows, row, &summary->calls);
	set_missed(rows, row, &summary->calls);
	row_set(rows, row, "gsp_rings", summary->all_calls.count);
	set_rate(rows, row, "gsp_rings_per_second", summary->all_calls.count, SECOND,
		 summary->calls.covered_ns);
}

static enum rmt_status show_doorbell(struct invocation *call, struct rmt_error *err)
{
	struct ring_counts *counts = calloc(1, sizeof(*counts));
	if (!counts)
		return fail_no_memory(err);
	const struct window_reader reader = { .by_function = true,
					      .needs_a_window = true,
					      .mark = count_rings,
					      .fill = fill_doorbell,
					      .context = counts };
	enum rmt_status status = read_windows(call, &reader, err);
	free(counts);
	return status;
}

const struct command gsp_doorbell_command = {
	.name = "gsp doorbell",
	.summary = "Count doorbell rings for a second: the firmware's, and our own channels'",
	.details = "The firmware's count needs CAP_SYS_ADMIN. Other programs ring their channels' "
		   "doorbells without the kernel, so nobody can count those.",
	.example = "rmtool gsp doorbell -d 0",
	.options = OPTIONS(WINDOW_OPTIONS, GPU_OPTIONS),
	.subject = "gsp_doorbell",
	.fields = FIELD_GROUPS(gpu_fields, doorbell_fields, window_fields),
	.columns = "index,uuid,pci_address,state," DOORBELL_COLUMNS,
	.table_columns = "index,state," DOORBELL_COLUMNS,
	.streams = true,
	.run = show_doorbell,
};
