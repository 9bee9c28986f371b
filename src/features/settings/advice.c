// SPDX-License-Identifier: MIT
/* What the user is told after a change, beyond its rows. */
#include <string.h>

#include "features/settings/run.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* Gives the GPUs' indices as -d takes them. */
static struct formatted index_list(const struct settings_outcome *outcome, uint32_t positions)
{
	struct formatted list = { "" };
	FOR_EACH_BIT(position, positions) {
		text_append(list.text, sizeof(list.text), "%s%d", *list.text ? "," : "",
			    outcome->targets.inventory.gpus[position].index);
	}
	return list;
}

static struct value_text without_space(struct value_text value)
{
	char *space = strchr(value.text, ' ');
	if (space)
		memmove(space, space + 1, strlen(space));
	return value;
}

static bool remains(const struct setting_change *change)
{
	if (!change->was_written)
		return change->result == CHANGE_UNKNOWN;
	if (change->result != CHANGE_FAILED)
		return change->result != CHANGE_UNDONE && change->result != CHANGE_NEEDLESS;
	if (setting_is_readable(change->setting))
		return !setting_is_as_it_began(change);
	/* NVML did not refuse the lock but failed, which may have been after setting it. */
	return change->failure == RMT_ERR_FAILED;
}

static struct formatted standing_of(const struct setting_change *change)
{
	enum setting setting = change->setting;
	bool is_readable = setting_is_readable(setting);
	const struct value_text old = setting_text(setting, change->old.pending);
	const struct value_text wanted = setting_text(setting, change->wanted);
	if (!change->was_written || (change->is_only_kept && change->result == CHANGE_UNKNOWN))
		return formatted("cannot be read now, and was %s", old.text);
	if (change->result == CHANGE_UNKNOWN || (!is_readable && change->result == CHANGE_FAILED))
		return formatted("may be %s, or still %s", wanted.text,
				 is_readable ? old.text : "as it was");
	if (!is_readable)
		return formatted("stays at %s, since the one before it cannot be read",
				 wanted.text);
	return formatted("%s %s, and was %s",
			 setting_is_pending(&change->now) ? "will after a reset be" : "stays at",
			 setting_text(setting, change->now.pending).text, old.text);
}

void settings_tell_remains(const struct caller *caller, const struct settings_outcome *outcome)
{
	bool is_any_left = false;
	bool may_be_reset = false;
	FOR_EACH_CHANGE(change, outcome) {
		may_be_reset |= change->setting == SETTING_MIG && change->was_written &&
				change->activation == NVML_OK && change->result != CHANGE_FAILED;
		if (!remains(change))
			continue;
		const struct setting_facts *facts = &setting_facts[change->setting];
		const struct gpu *gpu = gpu_of_change(outcome, change);
		bool is_readable = setting_is_readable(change->setting);
		const struct value_text back =
			without_space(setting_text(change->setting, change->old.pending));
		caller_remark(caller, gpu,
			      formatted("%s %s; to %s: rmtool gpu set -d %d --%s=%s", facts->noun,
					standing_of(change).text,
					is_readable ? "go back" : "end it", gpu->index,
					facts->option, is_readable ? back.text : "default")
				      .text);
		is_any_left = true;
	}
	caller_remark(
		caller, NULL,
		formatted("every %ssetting is as it was%s", is_any_left ? "other " : "",
			  may_be_reset
				  ? ", unless switching the MIG mode reset the GPU; that ends a "
				    "lock of clocks, and applies a pending ECC mode"
				  : "")
			.text);
}

static void advise_on(const struct caller *caller, const struct settings_outcome *outcome,
		      enum setting setting)
{
	const char *noun = setting_facts[setting].noun;
	uint32_t pending = 0;
	uint32_t fleeting = 0;
	bool is_accepted = false;
	FOR_EACH_CHANGE(change, outcome) {
		if (change->setting != setting || !setting_change_holds(change))
			continue;
		pending |= setting_is_pending(&change->now) ? BIT(change->position) : 0;
		fleeting |= change->lacks_persistence ? BIT(change->position) : 0;
		is_accepted |= change->result == CHANGE_ACCEPTED && !change->wanted.is_default;
	}
	if (pending)
		caller_remark(
			caller, NULL,
			formatted("%s takes effect after a reboot, or: rmtool gpu reset -d %s",
				  noun, index_list(outcome, pending).text)
				.text);
	if (fleeting)
		caller_remark(
			caller, NULL,
			formatted("without persistence, %s is lost once no program has the GPU "
				  "open; add --persistence=on for GPU %s",
				  noun, index_list(outcome, fleeting).text)
				.text);
	if (is_accepted)
		caller_remark(
			caller, NULL,
			formatted("the driver cannot report %s, so it was not read back; rmtool "
				  "sample clocks shows its effect under load",
				  noun)
				.text);
}

static bool may_let_gpu_stop(const struct setting_change *change)
{
	return setting_change_holds(change) &&
	       (change->lets_gpu_stop || (change->setting == SETTING_PERSISTENCE &&
					  !change->wanted.first && change->old.current.first));
}

void settings_advise(const struct caller *caller, const struct settings_outcome *outcome)
{
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
		advise_on(caller, outcome, setting);
	bool may_stop = false;
	FOR_EACH_CHANGE(change, outcome)
		may_stop |= may_let_gpu_stop(change);
	if (may_stop)
		caller_remark(caller, NULL,
			      "without persistence, a GPU loses its power limit, clocks and "
			      "accounting once no program has it open");
}
