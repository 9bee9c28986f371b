// SPDX-License-Identifier: MIT
/* The faults that make a call fail or take long: `rm-error`, `fail-call` and `slow-call`. */
#include "sim/rm/internal.h"

const char rm_injected[] = "injected";

static bool names_call(const struct rm_call *call, struct sim_rm_call named)
{
	switch (named.kind) {
	case SIM_RM_ESCAPE:
		return named.number == call->escape_facts->nr;
	case SIM_RM_CONTROL:
		return rm_is_escape(call, "NV_ESC_RM_CONTROL") &&
		       named.number == abi_get(call->escape, "cmd");
	case SIM_RM_CLASS:
		if (rm_is_escape(call, "NV_ESC_RM_ALLOC_MEMORY"))
			return named.number == abi_get(call->escape, "params.hClass");
		return rm_is_escape(call, "NV_ESC_RM_ALLOC") &&
		       named.number == abi_get(call->escape, "hClass");
	default:
		return false;
	}
}

rm_status rm_injected_error(struct rm_call *call, const struct sim_gpu *gpu)
{
	const struct sim_faults *faults = &call->model->machine->faults;
	for (uint32_t i = 0; call->escape_facts && i < faults->rm_error_count; i++) {
		const struct sim_rm_error *error = &faults->rm_errors[i];
		call->injected_code = error->code;
		if (call->injected_code && sim_names_gpu(error->gpu, gpu) &&
		    names_call(call, error->call))
			return rm_injected;
	}
	return RM_OK;
}

uint32_t rm_injected_delay_ms(const struct rm_call *call, const struct sim_gpu *gpu)
{
	const struct sim_faults *faults = &call->model->machine->faults;
	for (uint32_t i = 0; call->escape_facts && i < faults->rm_error_count; i++) {
		const struct sim_rm_error *entry = &faults->rm_errors[i];
		uint32_t delay_ms = entry->delay_ms;
		if (delay_ms && sim_names_gpu(entry->gpu, gpu) && names_call(call, entry->call))
			return delay_ms;
	}
	return 0;
}

rm_status rm_count_toward_failure(struct rm_call *call, rm_status (*handler)(struct rm_call *call))
{
	struct sim_faults *faults = &call->model->machine->faults;
	uint32_t left = faults->calls_until_failure;
	rm_status status = left == 1 ? RM_NO_RESOURCES : handler(call);
	/* A held call comes again, and counts then. The fault may have been set anew meanwhile. */
	if (left && status != rm_blocked &&
	    atomic_compare_exchange_strong(&faults->calls_until_failure, &left, left - 1) &&
	    left == 1)
		faults->call_failed = true;
	return status;
}
