// SPDX-License-Identifier: MIT
#include "command/table.h"
#include "commands/monitor/watch.h"
#include "runtime/holder/client.h"

#define MEMORY_COLUMNS                                                             \
	"mem_total_bytes,mem_reserved_bytes,mem_used_bytes,mem_free_bytes,"        \
	"mem_shared_with_system,bar1_total_bytes,bar1_used_bytes,bar1_free_bytes," \
	"held_video_bytes,held_system_bytes"

static const struct field held_fields[] = {
	{ "held_video_bytes", "HELD-VIDEO", "Video memory that this user's holders have",
	  FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "held_system_bytes", "HELD-SYSTEM", "System memory that they have", FIELD_UNSIGNED,
	  UNIT_BYTES, ROLE_GAUGE },
	{ 0 },
};

static void fill_stats(struct invocation *call, const struct inventory *inventory,
		       const struct view *view)
{
	struct row *row = add_gpu_row(call, inventory, &view->gpu, &view->labels);
	struct holders holders;
	uint64_t video_bytes = 0, system_bytes = 0;
	set_reading(call, row, &view->reading);
	enum rmt_gap gap = gap_of_status(holders_list(&call->caller, &holders, NULL));
	for (const struct holder_state *state = holders.states;
	     state < holders.states + holders.count; state++) {
		if (compare_pci_addresses(state->gpu.address, view->gpu.address) != 0)
			continue;
		video_bytes += state->video_bytes;
		system_bytes += state->system_bytes;
		if (!holder_state_is_of_this_version(state))
			gap = RMT_GAP_NO_SOURCE;
	}
	row_set_or_gap(&call->rows, row, "held_video_bytes", video_bytes, gap);
	row_set_or_gap(&call->rows, row, "held_system_bytes", system_bytes, gap);
}

static enum rmt_status show_stats(struct invocation *call, struct rmt_error *err)
{
	return watch_rows(call, (struct store_settings){ wanted_fields(call) }, fill_stats, err);
}

const struct command mem_stats_command = {
	.name = "mem stats",
	.summary = "Show how much video memory and BAR1 is in use, and what we hold",
	.example = "rmtool mem stats -d 0 --format=influx",
	.options = OPTIONS(READING_OPTIONS),
	.subject = "gpu",
	.fields = FIELD_GROUPS(gpu_fields, label_fields, pci_fields, reading_fields, held_fields),
	.columns = GPU_COLUMNS "," MEMORY_COLUMNS,
	.table_columns = "index,state," MEMORY_COLUMNS,
	.remote = REMOTE_READ,
	.run = show_stats,
};
