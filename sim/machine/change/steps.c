// SPDX-License-Identifier: MIT
/* What the faults that name a call do to a function of NVML, or to a write to sysfs. */
#include <errno.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/change/steps.h"
#include "sim/machine/nvml_calls.h"

#define NVML_UNKNOWN 999

bool sim_call_changes(const char *call)
{
	static const char *const verbs[] = { "DeviceSet",      "DeviceReset",  "DeviceClear",
					     "DeviceModify",   "DeviceCreate", "InstanceCreate",
					     "InstanceDestroy" };
	for (size_t i = 0; i < COUNT(verbs); i++)
		if (strstr(call, verbs[i]))
			return true;
	return !text_starts_with(call, "nvml");
}

static bool names_call(const struct sim_call_fault *fault, const char *call)
{
	return strcmp(fault->call, SIM_ANY_CHANGE) == 0 ? sim_call_changes(call)
							: sim_nvml_call_matches(fault->call, call);
}

static int code_for(const struct sim_call_fault *fault, const char *call)
{
	int code = fault->code;
	if (code != SIM_USUAL_CODE)
		return code;
	return text_starts_with(call, "nvml") ? NVML_UNKNOWN : EIO;
}

void sim_step_begin(struct sim_machine *machine, const char *call, const struct sim_gpu *gpu,
		    struct sim_step *step)
{
	struct sim_faults *faults = &machine->faults;
	for (uint32_t i = 0; i < faults->call_fault_count; i++) {
		struct sim_call_fault *fault = &faults->call_faults[i];
		if (fault->gpu != (gpu ? gpu->index : SIM_ANY_GPU) || !names_call(fault, call))
			continue;
		uint64_t position = fault->calls_seen++;
		if (position < fault->first || position >= fault->end)
			continue;
		if (fault->delay_ms) {
			step->delay = fault;
			step->began_ns = sim_now_ns();
		}
		if (!fault->code && !fault->no_effect)
			continue;
		step->code = code_for(fault, call);
		step->skipped = !fault->late;
		if (fault->counts)
			faults->call_failed = true;
	}
}

bool sim_step_waits(const struct sim_step *step)
{
	return step->delay && sim_now_ns() < step->began_ns + step->delay->delay_ms * NS_PER_MS;
}
