// SPDX-License-Identifier: MIT
#include "command/change_rows.h"

static enum rmt_status check_changed_devices(const char *text, struct rmt_error *err)
{
	return names_all_gpus(text) ? RMT_OK : check_devices(text, err);
}

const struct command_option change_device_option = {
	.name = "device",
	.key = 'd',
	TAKES_TEXT("GPU"),
	.check = check_changed_devices,
	.help = "Index, PCI address or UUID, a comma list, or all; needed if there are several",
};

const struct command_option change_dry_run_option = {
	.name = "dry-run",
	.help = "Make every check and show what would change, but change nothing",
};

const struct field change_fields[] = {
	{ "index", "GPU", "The GPU's position in PCI order", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "pci_address", NULL, "Its PCI address", FIELD_TEXT, .role = ROLE_KEY },
	{ "setting", NULL, "What was to change", FIELD_TEXT, .role = ROLE_KEY },
	{ "old", NULL, "The value before", FIELD_TEXT },
	{ "new", NULL, "The value in force now; with --dry-run, the one that would be",
	  FIELD_TEXT },
	{ "pending", NULL, "The value that a reset of the GPU will bring", FIELD_TEXT },
	{ "result", NULL,
	  "changed, unchanged, pending, accepted (it cannot be read back), planned, failed, "
	  "undone, not_tried or unknown",
	  FIELD_TEXT },
	{ 0 },
};

struct row *add_change_row(struct invocation *call, const struct gpu *gpu,
			   const struct change_row *change)
{
	struct rows *rows = &call->rows;
	struct row *row = rows_add(rows);
	row_set_or_gap(rows, row, "index", gpu->index,
		       gpu->index < 0 ? RMT_GAP_NO_SOURCE : RMT_GAP_NONE);
	row_set_text(rows, row, "pci_address", pci_name(gpu->address).text);
	row_set_text(rows, row, "setting", change->setting);
	row_set_unless_empty(rows, row, "old", change->old ? change->old : "");
	row_set_unless_empty(rows, row, "new", change->new ? change->new : "");
	row_set_unless_empty(rows, row, "pending", change->pending ? change->pending : "");
	row_set_text(rows, row, "result", change_result_name(change->result));
	return row;
}
