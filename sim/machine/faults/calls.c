// SPDX-License-Identifier: MIT
/* The faults that make single calls fail or take long. */
#include <errno.h>
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/change/steps.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"
#include "sim/machine/host/pci_writes.h"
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

static bool is_sysfs_file(const char *name)
{
	for (size_t i = 0; sim_pci_attribute_name(i); i++)
		if (strcmp(name, sim_pci_attribute_name(i)) == 0)
			return true;
	return false;
}

/* Finds a function of NVML, a writable file in sysfs, or the word for every change. */
static int find_call(const char *name, const char **call, struct rmt_error *err)
{
	*call = name;
	if (text_starts_with(name, "nvml"))
		return find_nvml_call(name, call, err);
	if (is_sysfs_file(name) || strcmp(name, SIM_ANY_CHANGE) == 0)
		return 0;
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; sim_pci_attribute_name(i); i++)
		text_nearest_offer(&nearest, sim_pci_attribute_name(i));
	return sim_refuse_name(
		"call", &nearest,
		"give a function of NVML, unbind, reset, reset_method, bind or " SIM_ANY_CHANGE,
		err);
}

static uint32_t named_gpu(const struct fault *fault)
{
	bool one_gpu = fault->texts[KEY_GPU] && fault->end_gpu - fault->first_gpu == 1;
	return one_gpu ? fault->first_gpu->index : SIM_ANY_GPU;
}

/* An entry is complete before it is counted, so readers need no lock. NULL follows a failure. */
static struct sim_call_fault *add_call_fault(const struct fault *fault, const char *call,
					     struct sim_call_fault entry, struct rmt_error *err)
{
	struct sim_faults *faults = &fault->machine->faults;
	uint32_t count = faults->call_fault_count;
	if (count == SIM_MAX_CALL_FAULTS) {
		error_set(err, RMT_ERR_ARGUMENT,
			  "a run takes at most %d faults of NVML's functions and of writes",
			  SIM_MAX_CALL_FAULTS);
		return NULL;
	}
	text_copy(entry.call, sizeof(entry.call), call);
	entry.gpu = named_gpu(fault);
	faults->call_faults[count] = entry;
	faults->call_fault_count = count + 1;
	return &faults->call_faults[count];
}

/* Returns the entry that strikes every call of that name. It is never reused for another. */
static struct sim_call_fault *lasting_entry(const struct fault *fault, const char *call,
					    struct rmt_error *err)
{
	struct sim_faults *faults = &fault->machine->faults;
	for (uint32_t i = 0; i < faults->call_fault_count; i++) {
		struct sim_call_fault *entry = &faults->call_faults[i];
		if (!entry->counts && !strcmp(entry->call, call) && entry->gpu == named_gpu(fault))
			return entry;
	}
	return add_call_fault(fault, call, (struct sim_call_fault){ .end = UINT64_MAX }, err);
}

/* Entries are never reused for another call, so readers need no lock. NULL follows a failure. */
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
	const char *call = "";
	if (find_nvml_call(fault->texts[KEY_CALL], &call, err) < 0)
		return -1;
	struct sim_call_fault *entry = lasting_entry(fault, call, err);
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

static int slow_named_call(const struct fault *fault, struct rmt_error *err)
{
	const char *call = "";
	if (find_call(fault->texts[KEY_CALL], &call, err) < 0)
		return -1;
	struct sim_call_fault *entry = lasting_entry(fault, call, err);
	if (entry)
		entry->delay_ms = fault->numbers[KEY_MS];
	return entry ? 0 : -1;
}

static int slow_call(const struct fault *fault, struct rmt_error *err)
{
	if (text_starts_with(fault->texts[KEY_CALL], "nvml") ||
	    is_sysfs_file(fault->texts[KEY_CALL]))
		return slow_named_call(fault, err);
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

int fault_hang_call(const struct fault *fault, struct rmt_error *err)
{
	const char *call = "";
	if (!fault->texts[KEY_CALL])
		return 0;
	if (find_call(fault->texts[KEY_CALL], &call, err) < 0)
		return -1;
	struct sim_call_fault entry = { .counts = true,
					.first = MAX(fault->numbers[KEY_N], 1U) - 1,
					.end = UINT64_MAX,
					.delay_ms = SIM_ENDLESS_MS };
	return add_call_fault(fault, call, entry, err) ? 0 : -1;
}

/* A write takes the name of an errno too. */
static int parse_code(const struct fault *fault, int *out, struct rmt_error *err)
{
	uint32_t code = 0;
	for (int number = 1; is_sysfs_file(fault->texts[KEY_CALL]) && number <= EHWPOISON; number++)
		if (strerrorname_np(number) &&
		    !strcmp(strerrorname_np(number), fault->texts[KEY_CODE]))
			code = (uint32_t)number;
	if (!code && fault_number(fault, KEY_CODE, 1, 999, &code, err) < 0)
		return -1;
	*out = (int)code;
	return 0;
}

static int fail_named_call(const struct fault *fault, struct rmt_error *err)
{
	const char *const *texts = fault->texts, *call = "";
	int code = texts[KEY_NO_EFFECT] ? 0 : SIM_USUAL_CODE;
	if (find_call(texts[KEY_CALL], &call, err) < 0 ||
	    (texts[KEY_CODE] && parse_code(fault, &code, err) < 0))
		return -1;
	if (texts[KEY_NO_EFFECT] && (texts[KEY_LATE] || texts[KEY_CODE]))
		return sim_fail(
			err, RMT_ERR_ARGUMENT,
			"with 'no-effect' a call succeeds, so it takes no 'late' or 'code'");
	if ((texts[KEY_NO_EFFECT] || texts[KEY_LATE]) && !sim_call_changes(call))
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"%s changes nothing, so it takes no 'late' or 'no-effect'", call);
	uint64_t first = fault->numbers[KEY_N] - 1;
	struct sim_call_fault entry = {
		.counts = true,
		.late = texts[KEY_LATE],
		.first = first,
		.end = first + (texts[KEY_COUNT] ? fault->numbers[KEY_COUNT] : 1),
		.code = code,
		.no_effect = texts[KEY_NO_EFFECT] != NULL,
	};
	return add_call_fault(fault, call, entry, err) ? 0 : -1;
}

static int fail_call(const struct fault *fault, struct rmt_error *err)
{
	fault->machine->faults.call_failed = false;
	if (fault->texts[KEY_CALL])
		return fail_named_call(fault, err);
	for (enum fault_key key = 0; key < FAULT_KEYS; key++)
		if (key != KEY_N && fault->texts[key])
			return sim_fail(err, RMT_ERR_ARGUMENT,
					"without 'call', fail-call takes only 'n'");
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
	{ "fail-call:n=N[,call=NAME][,count=C][,code=N][,gpu=N][,late][,no-effect]",
	  "The Nth call to RM, or the Nth of that name, fails", .change = fail_call },
	{ "fail-copy:n=N", "The Nth copy kills its channel with an MMU fault, once",
	  .change = fail_copy },
	{ "garble:percent=N[,seed=N]", "That share of RM's and NVML's replies is nonsense",
	  .change = garble_replies },
	{ "nvml-error:call=NAME,code=N", "An NVML function returns that code",
	  .change = set_nvml_error },
	{ "nvml-device:gpu=N,error=ERROR", "NVML finds that wrong with the GPU",
	  .change = diagnose },
	{ "slow-call:call=NAME,ms=N[,gpu=N]", "A call to RM, NVML or sysfs takes N ms",
	  .change = slow_call },
	{ "nvml-stale-handle:gpu=N[,until-init]", "NVML's handles so far fail to give utilisation",
	  .change_gpu = outdate_handles },
	{ 0 },
};
