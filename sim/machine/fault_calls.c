// SPDX-License-Identifier: MIT
/* The faults that make single calls fail. */
#include <string.h>

#include "fault.h"
#include "nvml_calls.h"

static int find_nvml_call(const char *name, const char **call, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; i < COUNT(sim_nvml_calls); i++) {
		*call = sim_nvml_calls[i];
		if (sim_nvml_call_matches(*call, name))
			return 0;
		text_nearest_offer(&nearest, *call);
	}
	return sim_refuse_name("NVML function", &nearest,
			       "give one such as nvmlDeviceGetPowerUsage", err);
}

/* Entries are never reused for another call, so readers need no lock. */
static int set_nvml_error(const struct fault *fault, struct rmt_error *err)
{
	struct sim_faults *faults = &fault->machine->faults;
	const char *call = "";
	uint32_t code = 0, count = faults->nvml_error_count, i = 0;
	if (find_nvml_call(fault->texts[KEY_CALL], &call, err) < 0 ||
	    fault_number(fault, KEY_CODE, 0, 999, &code, err) < 0)
		return -1;
	while (i < count && strcmp(faults->nvml_errors[i].call, call) != 0)
		i++;
	if (i == SIM_MAX_NVML_ERRORS)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"at most %d NVML functions can be made to fail in one run",
				SIM_MAX_NVML_ERRORS);
	struct sim_nvml_error *error = &faults->nvml_errors[i];
	error->code = (int)code;
	if (i == count) {
		text_copy(error->call, sizeof(error->call), call);
		faults->nvml_error_count = count + 1;
	}
	return 0;
}

static int set_rm_error(const struct fault *fault, struct rmt_error *err)
{
	struct sim_machine *machine = fault->machine;
	struct sim_rm_call call = { 0 };
	uint32_t code = 0;
	char status[128] = "NV_ERR_GENERIC";
	if (fault->texts[KEY_CODE])
		text_printable(status, sizeof(status), fault->texts[KEY_CODE]);
	if (sim_rm_call_parse(machine, fault->texts[KEY_CALL], &call, err) < 0 ||
	    sim_rm_status_parse(machine, status, &code, err) < 0)
		return -1;
	bool one_gpu = fault->texts[KEY_GPU] && fault->end_gpu - fault->first_gpu == 1;
	return sim_rm_error_set(&machine->faults, call,
				one_gpu ? fault->first_gpu->index : SIM_ANY_GPU, code, err);
}

static int fail_call(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->faults.call_failed = false;
	fault->machine->faults.calls_until_failure = fault->numbers[KEY_N];
	return 0;
}

static int fail_copy(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->faults.copy_failed = false;
	fault->machine->faults.copies_until_failure = fault->numbers[KEY_N];
	return 0;
}

static int garble_replies(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->faults.garble_position = (uint64_t)fault->numbers[KEY_SEED] << 32;
	fault->machine->faults.garble_percent = fault->numbers[KEY_PERCENT];
	return 0;
}

const struct fault_kind fault_call_kinds[] = {
	{ "rm-error:call=NAME[,code=N][,gpu=N]", "A control, a class or an escape gets that status",
	  .change = set_rm_error },
	{ "fail-call:n=N", "The Nth allocation, control or mapping fails, once",
	  .change = fail_call },
	{ "fail-copy:n=N", "The Nth copy kills its channel with an MMU fault, once",
	  .change = fail_copy },
	{ "garble:percent=N[,seed=N]", "That share of RM's and NVML's replies is nonsense",
	  .change = garble_replies },
	{ "nvml-error:call=NAME,code=N", "An NVML function returns that code",
	  .change = set_nvml_error },
	{ 0 },
};
