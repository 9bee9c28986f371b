// SPDX-License-Identifier: MIT
/* The flags of nvidia-smi that change settings, with the lines that scripts look for. */
#include <ctype.h>

#include "command/change_rows.h"
#include "command/requests.h"
#include "commands/smi/smi.h"
#include "features/settings/settings.h"
#include "lib/base/text.h"

/* nvidia-smi exits with NVML's code for this. */
enum {
	EXIT_IN_USE = NVML_IN_USE
};

/* The short forms of each setting's options. One that takes no value restores the default. */
static const char *const flags[SETTING_COUNT] = {
	[SETTING_MIG] = "mig",
	[SETTING_PERSISTENCE] = "pm",
	[SETTING_COMPUTE_MODE] = "c",
	[SETTING_POWER_LIMIT] = "pl",
	[SETTING_APPLICATION_CLOCKS] = "ac rac",
	[SETTING_ECC] = "e",
	[SETTING_ACCOUNTING] = "am",
	[SETTING_MEMORY_CLOCKS] = "lmc rmc",
	[SETTING_CLOCKS] = "lgc rgc",
};

/* What nvidia-smi calls each setting within a line, and at the start of one. */
static const struct {
	const char *name, *title;
} words[SETTING_COUNT] = {
	[SETTING_MIG] = { "MIG Mode" },
	[SETTING_PERSISTENCE] = { "persistence mode", "Persistence mode" },
	[SETTING_COMPUTE_MODE] = { "compute mode" },
	[SETTING_POWER_LIMIT] = { "power management limit" },
	[SETTING_APPLICATION_CLOCKS] = { "applications clocks" },
	[SETTING_ECC] = { "ECC support", "ECC support" },
	[SETTING_ACCOUNTING] = { "Accounting Mode", "Accounting Mode" },
	[SETTING_MEMORY_CLOCKS] = { "locked Memory clocks" },
	[SETTING_CLOCKS] = { "locked GPU clocks" },
};

static double watts(unsigned milliwatts)
{
	return milliwatts / 1000.0;
}

static void print_power_failure(const struct setting_change *change, const char *bus)
{
	if (change->failure == RMT_ERR_NOT_SUPPORTED)
		printf("Changing power management limit is not supported for GPU: %s.\n", bus);
	else if (change->failure == RMT_ERR_ARGUMENT && !change->was_written)
		printf("Provided power limit %.2f W is not a valid power limit which should be "
		       "between %.2f W and %.2f W for GPU %s\n",
		       watts(change->wanted.first), watts(change->least), watts(change->most), bus);
	else
		printf("Failed to set power management limit for GPU %s: %s\n", bus,
		       smi_reason_of(change->failure));
}

static void print_failure(const struct setting_change *change, const char *bus)
{
	enum setting_form form = setting_facts[change->setting].form;
	const char *name = words[change->setting].name;
	bool is_clock = form == FORM_CLOCK_PAIR || form == FORM_CLOCK_LOCK;
	if (form == FORM_POWER)
		print_power_failure(change, bus);
	else if (is_clock && change->failure == RMT_ERR_NOT_SUPPORTED)
		printf("Setting %s is not supported for GPU %s.\n", name, bus);
	else if (is_clock && change->failure == RMT_ERR_NO_PERMISSION)
		printf("The current user does not have permission to change clocks for GPU %s.\n",
		       bus);
	else if (form == FORM_CLOCK_PAIR && change->failure == RMT_ERR_ARGUMENT)
		printf("Specified clock combination \"(MEM %u, SM %u)\" is not supported for GPU "
		       "%s. "
		       "--query-supported-clocks=memory,graphics lists the pairs.\n",
		       change->wanted.first, change->wanted.second, bus);
	else if (change->setting == SETTING_MIG)
		printf("Unable to %s %s for GPU %s: %s\n",
		       change->wanted.first ? "enable" : "disable", name, bus,
		       smi_reason_of(change->failure));
	else
		printf("Unable to set %s for GPU %s: %s\n", name, bus,
		       smi_reason_of(change->failure));
}

static void print_mig_mode(const struct setting_change *change, const char *bus)
{
	bool is_on = change->wanted.first;
	bool is_busy = change->activation == NVML_IN_USE;
	if (change->result != CHANGE_PENDING) {
		printf("%s MIG Mode for GPU %s\n", is_on ? "Enabled" : "Disabled", bus);
		return;
	}
	printf("Warning: MIG mode is in pending %s state for GPU %s:%s\n",
	       is_on ? "enable" : "disable", bus,
	       smi_reason_of(is_busy ? RMT_ERR_BUSY : RMT_ERR_NOT_SUPPORTED));
	puts(is_busy ? "Stop the programs that use the GPU and try again, or reboot."
		     : "It takes effect after --gpu-reset or a reboot.");
}

static void print_mode(const struct setting_change *change, const char *bus)
{
	enum setting setting = change->setting;
	const char *state = change->wanted.first ? "Enabled" : "Disabled";
	struct value_text mode = setting_text(setting, change->wanted);
	for (char *next = mode.text; *next; next++)
		*next = (char)toupper((unsigned char)*next);
	if (setting == SETTING_COMPUTE_MODE)
		printf("%s %s for GPU %s.\n",
		       change->was_written ? "Set compute mode to"
					   : "Compute mode is already set to",
		       mode.text, bus);
	else if (change->was_written)
		printf("%s %s for GPU %s.\n", state, words[setting].name, bus);
	else
		printf("%s is already %s for GPU %s.\n", words[setting].title, state, bus);
}

/* `asked` is a lock as it was typed, which nvidia-smi repeats even if the GPU cannot reach it. */
static void print_clocks(const struct setting_change *change, struct setting_value asked,
			 const char *bus)
{
	bool is_memory = change->setting == SETTING_MEMORY_CLOCKS;
	const char *prefix = is_memory ? "mem" : "gpu";
	if (asked.is_default)
		return;
	if (change->setting == SETTING_APPLICATION_CLOCKS)
		printf("Applications clocks set to \"(MEM %u, SM %u)\" for GPU %s\n", asked.first,
		       asked.second, bus);
	else
		printf("%s clocks set to \"(%sClkMin %s, %sClkMax %s)\" for GPU %s\n",
		       is_memory ? "Memory" : "GPU", prefix, clock_limit_text(asked.first).text,
		       prefix, clock_limit_text(asked.second).text, bus);
}

static void print_success(const struct setting_change *change, struct setting_value asked,
			  const char *bus)
{
	enum setting setting = change->setting;
	enum setting_form form = setting_facts[setting].form;
	if (change->result == CHANGE_PLANNED)
		printf("Would set %s for GPU %s to %s%s%s.\n", words[setting].name, bus,
		       setting_text(setting, change->wanted).text,
		       change->old.is_known ? " from " : "",
		       change->old.is_known ? setting_text(setting, change->old.pending).text : "");
	else if (form == FORM_POWER)
		printf("Power limit for GPU %s was set to %.2f W from %.2f W.\n", bus,
		       watts(change->now.current.first), watts(change->old.current.first));
	else if (form == FORM_CLOCK_PAIR || form == FORM_CLOCK_LOCK)
		print_clocks(change, asked, bus);
	else if (setting == SETTING_MIG)
		print_mig_mode(change, bus);
	else
		print_mode(change, bus);
	if (change->lacks_persistence)
		printf("\nWarning: persistence mode is disabled on device %s. It loses its power "
		       "limit, clocks and accounting once no program has it open; -pm 1 keeps "
		       "them.\n",
		       bus);
}

static void print_outcome(const struct settings_request *request,
			  const struct settings_outcome *outcome)
{
	bool needs_reboot = false;
	FOR_EACH_CHANGE(change, outcome) {
		const struct value_text bus = smi_bus_id(gpu_of_change(outcome, change)->address);
		if (!setting_change_is_shown(change))
			continue;
		if (setting_change_holds(change) && !change->is_only_kept)
			print_success(change, request->values[change->setting], bus.text);
		else if (change->failure)
			print_failure(change, bus.text);
		if (change->failure && change != outcome->cause)
			puts("Treating as warning and moving on.");
		needs_reboot |= change->setting == SETTING_ECC && change->result == CHANGE_PENDING;
	}
	if (!outcome->is_complete)
		puts("Terminating early due to previous errors.");
	else
		puts(request->is_dry_run ? "Dry run: nothing was changed." : "All done.");
	if (outcome->is_complete && needs_reboot)
		puts("Reboot required.");
}

static enum rmt_status read_request(const struct invocation *call, struct settings_request *request,
				    struct rmt_error *err)
{
	request->is_dry_run = argument(call, &change_dry_run_option).given;
	for (size_t i = 0; call->command->options[i]; i++) {
		const struct command_option *option = call->command->options[i];
		const struct argument typed = argument(call, option);
		const char *text = option->type == OPTION_FLAG ? "default" : typed.text;
		if (!option->selects || !typed.given)
			continue;
		for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
			if (text_lists_word(flags[setting], option_short_name(option)) &&
			    settings_request_add(request, setting, option->name, text, err))
				return RMT_ERR_ARGUMENT;
	}
	return RMT_OK;
}

static enum rmt_status change_settings(struct invocation *call, struct rmt_error *err)
{
	struct settings_request request = { .is_lenient = true };
	struct settings_outcome outcome;
	if (read_request(call, &request, err))
		return RMT_ERR_ARGUMENT;
	if (!call->caller.devices)
		call->caller.devices = ALL_GPUS;
	enum rmt_status status = settings_change(&call->caller, &request, &outcome, err);
	if (status && !outcome.cause)
		return status;
	if (outcome.cause && outcome.cause->failure == RMT_ERR_BUSY)
		call->program_status = EXIT_IN_USE;
	print_outcome(&request, &outcome);
	enum rmt_status flushed = smi_flush(call, status ? NULL : err);
	return status ? status : flushed;
}

#define SETTING_FLAG(name, short_form, ...) \
	OPTION(name, .short_name = (short_form), .selects = true, __VA_ARGS__)

const struct command smi_settings_request = {
	.name = "smi",
	.options = OPTIONS(
		SETTING_FLAG("power-limit", "pl", TAKES_TEXT("WATTS"),
			     .help = "Set the power limit. Without -i, a change is for every GPU"),
		SETTING_FLAG("lock-gpu-clocks", "lgc", TAKES_TEXT("MIN,MAX"),
			     .help = "Lock the graphics clock to a range of MHz, or one clock"),
		SETTING_FLAG("reset-gpu-clocks", "rgc", .help = "End that lock"),
		SETTING_FLAG("lock-memory-clocks", "lmc", TAKES_TEXT("MIN,MAX"),
			     .help = "Lock the memory clock in the same way"),
		SETTING_FLAG("reset-memory-clocks", "rmc", .help = "End that lock"),
		SETTING_FLAG("applications-clocks", "ac", TAKES_TEXT("MEMORY,GRAPHICS"),
			     .help = "Set the clocks for while a program runs"),
		SETTING_FLAG("reset-applications-clocks", "rac",
			     .help = "Return them to their defaults"),
		SETTING_FLAG("persistence-mode", "pm", TAKES_TEXT("0|1"),
			     .help = "Keep the GPU and its settings while no program has it open"),
		OPTION("compute-mode", .key = 'c', .selects = true, TAKES_TEXT("MODE"),
		       .help = "0 or DEFAULT, 2 or PROHIBITED, 3 or EXCLUSIVE_PROCESS"),
		OPTION("ecc-config", .key = 'e', .selects = true, TAKES_TEXT("0|1"),
		       .help = "Correct memory errors, from the next reset"),
		SETTING_FLAG("multi-instance-gpu", "mig", TAKES_TEXT("0|1"),
			     .help = "Let the GPU be cut into MIG devices"),
		SETTING_FLAG("accounting-mode", "am", TAKES_TEXT("0|1"),
			     .help = "Have the driver record each process's use"),
		&change_dry_run_option, &smi_file_option, &smi_id_option, WAITING_OPTIONS),
	.run = change_settings,
};
