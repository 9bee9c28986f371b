// SPDX-License-Identifier: MIT
/* The faults of the stand-ins for libcuda, CUPTI and NVENC. */
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/cuda_calls.h"
#include "sim/machine/failure.h"
#include "sim/machine/faults/kinds.h"

#define LARGEST_CODE 999

#define NAME(name, ...) #name,
static const char *const calls[] = { SIM_CUDA_CALLS(NAME) SIM_CUPTI_CALLS(NAME)
					     SIM_NVENC_CALLS(NAME) };

static int check_call(const char *name, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; i < COUNT(calls); i++) {
		if (sim_cuda_call_matches(name, calls[i]))
			return 0;
		text_nearest_offer(&nearest, calls[i]);
	}
	return sim_refuse_name("function of CUDA, CUPTI or NVENC", &nearest,
			       "give one such as cuMemAlloc", err);
}

/* An entry is complete before it is counted, and is never reused, so readers need no lock. */
static int add(const struct fault *fault, enum sim_cuda_effect effect, uint32_t code,
	       struct rmt_error *err)
{
	struct sim_cuda *cuda = &fault->machine->cuda;
	const char *call = fault->texts[KEY_CALL];
	if (check_call(call, err) < 0)
		return -1;
	if (fault->texts[KEY_GPU] && strcmp(call, "cuCheckpointProcessRestore") != 0)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"only cuCheckpointProcessRestore can fail on one GPU");
	if (cuda->fault_count == SIM_MAX_CUDA_FAULTS)
		return sim_fail(err, RMT_ERR_ARGUMENT,
				"a run takes at most %d faults of CUDA calls", SIM_MAX_CUDA_FAULTS);
	struct sim_cuda_fault *entry = &cuda->faults[cuda->fault_count];
	text_copy(entry->call, sizeof(entry->call), call);
	entry->code = (int)code;
	entry->first = MAX(fault->numbers[KEY_N], 1) - 1;
	entry->end =
		fault->texts[KEY_COUNT] ? entry->first + fault->numbers[KEY_COUNT] : UINT64_MAX;
	for (const struct sim_gpu *gpu = fault->first_gpu;
	     fault->texts[KEY_GPU] && gpu < fault->end_gpu; gpu++)
		entry->gpus |= (uint32_t)BIT(gpu->index);
	entry->effect = effect;
	cuda->fault_count++;
	return 0;
}

int fault_fail_cuda_call(const struct fault *fault, struct rmt_error *err)
{
	uint32_t code = 0;
	if (fault_number(fault, KEY_CODE, 1, LARGEST_CODE, &code, err) < 0)
		return -1;
	return add(fault, SIM_CUDA_FAILS, code, err);
}

int fault_hang_cuda_call(const struct fault *fault, struct rmt_error *err)
{
	return add(fault, fault->texts[KEY_LATE] ? SIM_CUDA_HANGS_LATE : SIM_CUDA_HANGS, 0, err);
}

int fault_ruin_checkpoint(const struct fault *fault, struct rmt_error *err)
{
	const char *call = fault->texts[KEY_CALL];
	if (!text_starts_with(call, "cuCheckpointProcess") || strstr(call, "Get"))
		return sim_fail(
			err, RMT_ERR_ARGUMENT,
			"only a step such as cuCheckpointProcessRestore can ruin a process");
	return add(fault, SIM_CUDA_RUINS, 0, err);
}

int fault_drop_records(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->cuda.records_to_drop = fault->numbers[KEY_COUNT];
	return 0;
}

int fault_leave_records_untimed(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->cuda.records_to_leave_untimed = fault->numbers[KEY_COUNT];
	return 0;
}

int fault_limit_encoders(const struct fault *fault, struct rmt_error *err)
{
	(void)err;
	fault->machine->cuda.session_limit = fault->numbers[KEY_COUNT];
	fault->machine->cuda.sessions_limited = true;
	return 0;
}

void fault_clear_cuda(struct sim_cuda *cuda)
{
	for (uint32_t i = 0; i < cuda->fault_count; i++)
		cuda->faults[i].effect = SIM_CUDA_CLEARED;
	cuda->records_to_drop = cuda->records_to_leave_untimed = 0;
	cuda->sessions_limited = false;
}
