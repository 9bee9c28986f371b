// SPDX-License-Identifier: MIT
#include "features/reset/state.h"

#include <stdlib.h>

#include "lib/health/reading_facts.h"
#include "runtime/monitor/monitor.h"

#define STATE_FIELDS                                                                          \
	(FIELD(RECOVERY_ACTION) | FIELD(RESET_STATUS) | FIELD(ECC_ENABLED) |                  \
	 FIELD(ECC_ENABLED_PENDING) | FIELD(MIG_ENABLED) | FIELD(MIG_ENABLED_PENDING) |       \
	 FIELD(MIG_INSTANCES) | FIELD(REMAP_PENDING) | FIELD(RETIREMENT_PENDING) |            \
	 FIELD(POWER_LIMIT_REQUESTED_MW) | FIELD(COMPUTE_MODE) | FIELD(PERSISTENCE_ENABLED) | \
	 FIELD(NVLINK_CONNECTED_LINKS))

enum rmt_status reset_read_state(const struct caller *caller, const struct targets *targets,
				 uint32_t positions, struct view *views, struct rmt_error *err)
{
	const struct monitor_settings settings = { { .fields = STATE_FIELDS,
						     .labels = BIT(LABEL_VIRTUALIZATION),
						     .interval = SECOND,
						     .is_single = true } };
	const struct monitor_gpus gpus = { &targets->inventory, positions, targets->errors };
	struct monitor *monitor = calloc(1, sizeof(*monitor));
	if (!monitor)
		return fail_no_memory(err);
	enum rmt_status status = RMT_OK;
	if (monitor_open(monitor, caller, &settings, err) || monitor_start(monitor, &gpus, err))
		status = err->status;
	else if (!monitor_wait(monitor, NULL))
		status = fail(err, RMT_ERR_FAILED, "interrupted");
	size_t slot = 0;
	FOR_EACH_BIT(position, status ? 0 : positions)
		monitor_view(monitor, slot++, clock_now(), &views[position]);
	monitor_close(monitor);
	free(monitor);
	return status;
}

bool reset_state_is_sound(const struct view *view)
{
	return view->gpu.state == RMT_STATE_OK && !view->error.status &&
	       reset_need_of(view) != RESET_NEEDED;
}

const char *reset_state_name(const struct view *view)
{
	int64_t action = value_of(view, RMT_RECOVERY_ACTION);
	if (view->gpu.state == RMT_STATE_LOST && view->gpu.loss == LOSS_FAILED_START)
		return "cannot start";
	if (view->gpu.state != RMT_STATE_OK)
		return rmt_state_name(view->gpu.state);
	if (action == RECOVERY_REBOOT || action == RECOVERY_SYSTEM_REBOOT)
		return "needs a reboot";
	if (reset_need_of(view) == RESET_NEEDED)
		return "needs a reset";
	return view->error.status ? "unreadable" : "ok";
}
