// SPDX-License-Identifier: MIT
#include "features/reset/reset.h"

#include "command/change_rows.h"
#include "command/table.h"
#include "features/settings/values.h"
#include "lib/health/reading_facts.h"

#define NO_FIELD RMT_FIELD_COUNT

/* What a reset brings about, or loses. */
static const struct part {
	enum rmt_field field, pending;
	enum setting setting;
	const char *name; /* of what is no setting */
} parts[] = {
	{ RMT_ECC_ENABLED, RMT_ECC_ENABLED_PENDING, SETTING_ECC },
	{ RMT_MIG_ENABLED, RMT_MIG_ENABLED_PENDING, SETTING_MIG },
	{ RMT_REMAP_PENDING, NO_FIELD, .name = "row_remapping" },
	{ RMT_RETIREMENT_PENDING, NO_FIELD, .name = "page_retirement" },
	{ RMT_MIG_INSTANCES, NO_FIELD, .name = "mig_instances" },
	{ RMT_POWER_LIMIT_REQUESTED_MW, NO_FIELD, SETTING_POWER_LIMIT },
	{ RMT_COMPUTE_MODE, NO_FIELD, SETTING_COMPUTE_MODE },
};

/* The text is empty if there is no such value. */
static struct value_text spell(const struct part *part, const struct view *view,
			       enum rmt_field field)
{
	if (!view || field == NO_FIELD || !has(view, field))
		return (struct value_text){ "" };
	unsigned value = value_of(view, field);
	if (!part->name)
		return setting_text(part->setting, (struct setting_value){ value });
	if (field == RMT_MIG_INSTANCES)
		return value_text_of("%u", value);
	return value_text_of("%s", value ? "pending" : "none");
}

static void add_part(struct invocation *call, const struct reset_report *report,
		     const struct part *part)
{
	const struct view *latest = report->after ? report->after : report->before;
	const struct value_text old = spell(part, report->before, part->field);
	const struct value_text new = spell(part, report->after, part->field);
	const struct value_text pending = spell(part, latest, part->pending);
	bool is_pending = strcmp(pending.text, spell(part, latest, part->field).text) != 0;
	struct change_row row = { part->name ? part->name : setting_facts[part->setting].name,
				  old.text, new.text, is_pending ? pending.text : NULL,
				  report->result };
	if (!*old.text && !*new.text)
		return;
	if (report->after && (!*old.text || !*new.text))
		row.result = CHANGE_UNKNOWN;
	else if (report->after && is_pending && *pending.text)
		row.result = CHANGE_PENDING;
	else if (report->after)
		row.result = strcmp(old.text, new.text) == 0 ? CHANGE_NEEDLESS : CHANGE_DONE;
	add_change_row(call, report->gpu, &row);
}

static void add_persistence(struct invocation *call, const struct reset_report *report)
{
	struct change_row row = { setting_facts[SETTING_PERSISTENCE].name, "on", "on",
				  .result = CHANGE_NEEDLESS };
	if (report->result == CHANGE_PLANNED)
		row.result = CHANGE_PLANNED;
	if (report->persistence.loss.status) {
		row.new = NULL;
		row.result = CHANGE_FAILED;
	}
	add_change_row(call, report->gpu, &row);
}

static void add_rows(const struct reset_report *report, void *call)
{
	add_change_row(call, report->gpu,
		       &(struct change_row){ "reset", reset_state_name(report->before),
					     report->after ? reset_state_name(report->after) : NULL,
					     .result = report->result });
	if (report->result == CHANGE_NOT_TRIED)
		return;
	if (report->persistence.was_on)
		add_persistence(call, report);
	for (size_t i = 0; i < COUNT(parts); i++)
		add_part(call, report, &parts[i]);
}

static enum rmt_status run_reset(struct invocation *call, struct rmt_error *err)
{
	const struct reset_request request = { argument(call, &change_dry_run_option).given,
					       add_rows, call };
	return reset_gpus(&call->caller, &request, err);
}

const struct command gpu_reset_command = {
	.name = "gpu reset",
	.summary = "Reset a GPU that nothing uses, and clear its faults",
	.details =
		"It unbinds the driver, has Linux reset the PCI function, and binds the driver "
		"again. It needs root, and refuses while anything uses the GPU; rmtool's own "
		"servers and monitors step aside and return, and persistence mode is off "
		"meanwhile. Pending modes and repairs take "
		"effect. The power limit, locked and application clocks, compute mode, accounting "
		"and MIG instances are lost. Each step may take as long as --start-deadline, "
		"unless --deadline is given. It has run only on the simulator.",
	.example = "rmtool gpu reset -d 0 --dry-run",
	.options = OPTIONS(CHANGE_OPTIONS),
	.subject = "change",
	.fields = FIELD_GROUPS(change_fields),
	.table_columns = CHANGE_TABLE_COLUMNS,
	.run = run_reset,
};
