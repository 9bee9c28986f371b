// SPDX-License-Identifier: MIT
/* The faults that make a call fail or take long: `rm-error`, `fail-call` and `slow-call`. */
#include "sim/rm/core/injection.h"
#include "sim/rm/core/values.h"

const char drv_injected[] = "injected";

static bool names_call(const struct drv_call *call, struct sim_rm_call named)
{
	switch (named.kind) {
	case SIM_RM_ESCAPE:
		return named.number == call->escape_facts->nr;
	case SIM_RM_CONTROL:
		return drv_is_escape(call, "NV_ESC_RM_CONTROL") &&
		       named.number == abi_get(call->escape, "cmd");
	case SIM_RM_CLASS:
		if (drv_is_escape(call, "NV_ESC_RM_ALLOC_MEMORY"))
			return named.number == abi_get(call->escape, "params.hClass");
		return drv_is_escape(call, "NV_ESC_RM_ALLOC") &&
		       named.number == abi_get(call->escape, "hClass");
	default:
		return false;
	}
}

drv_status drv_injected_error(struct drv_call *call, const struct sim_gpu *gpu)
{
	const struct sim_faults *faults = &call->model->machine->faults;
	for (uint32_t i = 0; call->escape_facts && i < faults->rm_error_count; i++) {
		const struct sim_rm_error *error = &faults->rm_errors[i];
		call->injected_code = error->code;
		if (call->injected_code && sim_names_gpu(error->gpu, gpu) &&
		    names_call(call, error->call))
			return drv_injected;
	}
	return DRV_OK;
}

uint32_t drv_injected_delay_ms(const struct drv_call *call, const struct sim_gpu *gpu)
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

drv_status drv_count_toward_failure(struct drv_call *call,
				    drv_status (*handler)(struct drv_call *call))
{
	struct sim_faults *faults = &call->model->machine->faults;
	uint32_t left = faults->calls_until_failure;
	drv_status status = left == 1 ? DRV_NO_RESOURCES : handler(call);
	/* A held call comes again, and counts then. The fault may have been set anew meanwhile. */
	if (left && status != drv_blocked &&
	    atomic_compare_exchange_strong(&faults->calls_until_failure, &left, left - 1) &&
	    left == 1)
		faults->call_failed = true;
	return status;
}
