// SPDX-License-Identifier: MIT
#include "command/change_rows.h"
#include "command/table.h"
#include "features/settings/settings.h"
#include "lib/base/util.h"

static enum rmt_status read_request(const struct invocation *call, struct settings_request *request,
				    struct rmt_error *err)
{
	request->is_dry_run = argument(call, &change_dry_run_option).given;
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
		const char *option = setting_facts[setting].option;
		const char *text = argument_named(call, option).text;
		if (text && settings_request_add(request, setting, option, text, err))
			return RMT_ERR_ARGUMENT;
	}
	if (!request->given)
		return fail(err, RMT_ERR_ARGUMENT, "gpu set needs a setting, as in: %s",
			    call->command->example);
	return RMT_OK;
}

static void add_row(struct invocation *call, const struct gpu *gpu,
		    const struct setting_change *change)
{
	enum setting setting = change->setting;
	const struct setting_state *now = &change->now;
	bool shows_request = !now->is_known && setting_change_holds(change);
	struct value_text old = setting_text(setting, change->old.current);
	const struct value_text new =
		setting_text(setting, shows_request ? change->wanted : now->current);
	const struct value_text pending = setting_text(setting, now->pending);
	if (setting_is_pending(&change->old))
		old = value_text_of("%s (%s pending)", old.text,
				    setting_text(setting, change->old.pending).text);
	add_change_row(call, gpu,
		       &(struct change_row){
			       setting_facts[setting].name, change->old.is_known ? old.text : NULL,
			       now->is_known || shows_request ? new.text : NULL,
			       setting_is_pending(now) ? pending.text : NULL, change->result });
}

static enum rmt_status set_gpus(struct invocation *call, struct rmt_error *err)
{
	struct settings_request request = { 0 };
	struct settings_outcome outcome;
	if (read_request(call, &request, err) ||
	    settings_change(&call->caller, &request, &outcome, err))
		return err->status;
	FOR_EACH_BIT(position, outcome.targets.chosen) {
		FOR_EACH_CHANGE(change, &outcome) {
			if (change->position == position && setting_change_is_shown(change))
				add_row(call, gpu_of_change(&outcome, change), change);
		}
	}
	enum rmt_status status = invocation_emit(call, err);
	settings_advise(&call->caller, &outcome);
	return status;
}

const struct command gpu_set_command = {
	.name = "gpu set",
	.summary = "Set the power limit, the clocks, or the persistence, compute, ECC or MIG mode",
	.details = "It needs root, and every setting also takes the value default. All values are "
		   "checked on all chosen GPUs before any changes. After a failure or Ctrl-C, it "
		   "undoes what it can and says how the rest stands.",
	.example = "rmtool gpu set -d 0 --power-limit=500W --dry-run",
	.options = OPTIONS(
		TEXT_OPTION("power-limit", "POWER",
			    .help = "The most that it may draw, such as 500W"),
		TEXT_OPTION("clocks", "MIN-MAX",
			    .help = "Lock the graphics clock to a range of MHz, one clock, or tdp"),
		TEXT_OPTION("memory-clocks", "MIN-MAX",
			    .help = "Lock the memory clock to a range of MHz, or one clock"),
		TEXT_OPTION("application-clocks", "MEMORY,GRAPHICS",
			    .help = "The clocks while a program runs; newer drivers have only the "
				    "locks"),
		TEXT_OPTION("persistence", "on|off",
			    .help = "Keep the GPU and its settings while no program has it open"),
		TEXT_OPTION("compute-mode", "MODE",
			    .help = "default, exclusive_process (one at a time) or prohibited"),
		TEXT_OPTION("ecc", "on|off", .help = "Correct memory errors, from the next reset"),
		TEXT_OPTION("mig", "on|off", .help = "Let the GPU be cut into MIG devices"),
		TEXT_OPTION("accounting", "on|off",
			    .help = "Have the driver record each process's use; off erases that"),
		CHANGE_OPTIONS),
	.subject = "change",
	.fields = FIELD_GROUPS(change_fields),
	.table_columns = CHANGE_TABLE_COLUMNS,
	.run = set_gpus,
};
