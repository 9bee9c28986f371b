// SPDX-License-Identifier: MIT
/* The faults that make single calls fail or take long. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/nvml_calls.h"
#include "sim/machine/rm_errors.h"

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

static uint32_t named_gpu(const struct fault *fault)
{
	bool one_gpu = fault->texts[KEY_GPU] && fault->end_gpu - fault->first_gpu == 1;
	return one_gpu ? fault->first_gpu->index : SIM_ANY_GPU;
}

/* Entries are never reused for another call, so readers need no lock. NULL follows a failure. */
static struct sim_nvml_error *nvml_entry(const struct fault *fault, struct rmt_error *err)
{
	struct sim_faults *faults = &fault->machine->faults;
	const char *call = "";
	if (find_nvml_call(fault->texts[KEY_CALL], &call, err) < 0)
		return NULL;
	uint32_t count = faults->nvml_error_count, gpu = named_gpu(fault);
	struct sim_nvml_error *entry = faults->nvml_errors;
	for (; entry < faults->nvml_errors + count; entry++)
		if (!strcmp(entry->call, call) && entry->gpu == gpu)
			return entry;
	if (count == SIM_MAX_NVML_ERRORS) {
		error_set(err, RMT_ERR_ARGUMENT,
			  "at most %d NVML functions can be made to fail in one run",
			  SIM_MAX_NVML_ERRORS);
		return NULL;
	}
	text_copy(entry->call, sizeof(entry->call), call);
	entry->gpu = gpu;
	faults->nvml_error_count = count + 1;
	return entry;
}

/* Likewise. */
static struct sim_rm_error *rm_entry(const struct fault *fault, struct sim_rm_call call,
				     struct rmt_error *err)
{
	struct sim_faults *faults = &fault->machine->faults;
	uint32_t count = faults->rm_error_count, gpu = named_gpu(fault);
	struct sim_rm_error *entry = faults->rm_errors;
	for (; entry < faults->rm_errors + count; entry++)
		if (entry->call.kind == call.kind && entry->call.number == call.number &&
		    entry->gpu == gpu)
			return entry;
	if (count == SIM_MAX_RM_ERRORS) {
		error_set(err, RMT_ERR_ARGUMENT,
			  "at most %d driver calls can be made to fail in one run",
			  SIM_MAX_RM_ERRORS);
		return NULL;
	}
	entry->call = call;
	entry->gpu = gpu;
	faults->rm_error_count = count + 1;
	return entry;
}

static int set_nvml_error(const struct fault *fault, struct rmt_error *err)
{
	uint32_t code = 0;
	struct sim_nvml_error *entry = nvml_entry(fault, err);
	if (!entry || fault_number(fault, KEY_CODE, 0, 999, &code, err) < 0)
		return -1;
	entry->code = (int)code;
	return 0;
}

static int set_rm_error(const struct fault *fault, struct rmt_error *err)
{
	struct sim_rm_call call = { 0 };
	uint32_t code = 0;
	char status[128] = "NV_ERR_GENERIC";
	if (fault->texts[KEY_CODE])
		text_printable(status, sizeof(status), fault->texts[KEY_CODE]);
	if (sim_rm_call_parse(fault->machine, fault->texts[KEY_CALL], &call, err) < 0 ||
	    sim_rm_status_parse(fault->machine, status, &code, err) < 0)
		return -1;
	struct sim_rm_error *entry = rm_entry(fault, call, err);
	if (entry)
		entry->code = code;
	return entry ? 0 : -1;
}

static int slow_nvml_call(const struct fault *fault, struct rmt_error *err)
{
	struct sim_nvml_error *entry = nvml_entry(fault, err);
	if (entry)
		entry->delay_ms = fault->numbers[KEY_MS];
	return entry ? 0 : -1;
}

static int slow_call(const struct fault *fault, struct rmt_error *err)
{
	if (text_starts_with(fault->texts[KEY_CALL], "nvml"))
		return slow_nvml_call(fault, err);
	struct sim_rm_call call = { 0 };
	if (sim_rm_call_parse(fault->machine, fault->texts[KEY_CALL], &call, err) < 0)
		return -1;
	if (call.kind == SIM_RM_ESCAPE)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"slow-call takes a control, a class or a function of NVML");
	struct sim_rm_error *entry = rm_entry(fault, call, err);
	if (entry)
		entry->delay_ms = fault->numbers[KEY_MS];
	return entry ? 0 : -1;
}

static void outdate_handles(struct sim_gpu *gpu, const struct fault *fault)
{
	struct sim_gpu_state *state = &gpu->state;
	*(fault->texts[KEY_UNTIL_INIT] ? &state->stale_inits_ns : &state->stale_handles_ns) =
		sim_now_ns();
}

static int diagnose(const struct fault *fault, struct rmt_error *err)
{
	static const char *const words[] = {
		[SIM_NVML_INSUFFICIENT_POWER] = "insufficient-power",
		[SIM_NVML_IRQ_ISSUE] = "irq-issue",
		[SIM_NVML_RESET_REQUIRED] = "reset-required",
		[SIM_NVML_NO_PERMISSION] = "no-permission",
		[SIM_NVML_CORRUPTED_INFOROM] = "corrupted-inforom",
	};
	unsigned diagnosis = 0;
	if (fault_choice(fault, KEY_ERROR, "error", words, COUNT(words), &diagnosis, err) < 0)
		return -1;
	for (struct sim_gpu *gpu = fault->first_gpu; gpu < fault->end_gpu; gpu++)
		gpu->state.nvml_diagnosis = diagnosis;
	return 0;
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
	{ "nvml-device:gpu=N,error=ERROR", "NVML finds that wrong with the GPU",
	  .change = diagnose },
	{ "slow-call:call=NAME,ms=N[,gpu=N]", "A control, a class or an NVML function takes N ms",
	  .change = slow_call },
	{ "nvml-stale-handle:gpu=N[,until-init]", "NVML's handles so far fail to give utilisation",
	  .change_gpu = outdate_handles },
	{ 0 },
};
