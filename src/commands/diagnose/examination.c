// SPDX-License-Identifier: MIT
#include "commands/diagnose/examination.h"

#include <errno.h>

#include "lib/base/util.h"
#include "lib/host/files.h"

#define LOG_PATIENCE (5 * SECOND)

/* A driver that cannot be used is a finding. Only a wrong --device fails the command. */
static enum rmt_status find_gpus(struct examination *exam, struct rmt_error *err)
{
	struct targets *targets = &exam->targets;
	struct rmt_error *driver_error = &exam->driver_error;
	enum rmt_status status = targets_find(&exam->call->caller, targets, err);
	if (status && inventory_require_gpu(&targets->inventory, NULL) == RMT_OK)
		return status;
	if (status) {
		targets->chosen = 0;
		*driver_error = *err;
		if (!targets->driver_answers && !targets->inventory.count)
			inventory_from_host(&targets->inventory, RMT_STATE_OK);
	} else if (!targets->driver_answers && exam->call->caller.worst == RMT_ERR_NO_PERMISSION) {
		int errnum = -host_may_open(RM_CONTROL_NODE);
		rm_node_error(driver_error, RM_CONTROL_NODE, errnum ? errnum : EPERM);
	} else if (!targets->driver_answers) {
		error_set(driver_error, exam->call->caller.worst,
			  RM_CONTROL_NODE " did not answer");
	}
	return RMT_OK;
}

enum rmt_status examination_open(struct examination *exam, struct invocation *call,
				 struct monitor_settings settings, struct rmt_error *err)
{
	struct store_settings *readings = &settings.readings;
	exam->call = call;
	if (find_gpus(exam, err))
		return err->status;
	/* Only NVML has the energy counter, so asking for it puts the library to the test. */
	readings->fields |= HEALTH_FIELDS | FIELD(ENERGY_COUNTER_MJ);
	readings->labels |= HEALTH_LABELS | BIT(LABEL_UUID);
	readings->interval = SECOND;
	/* Many checks may run at once, and each further call would hold up the others. */
	readings->keeps_first_values = true;
	readings->error_watch = MIN((int64_t)argument(call, &deadline_option).number / 2, SECOND);
	settings.verdicts = VERDICTS_OF_HOST;
	settings.log_patience = LOG_PATIENCE;
	return monitor_open(&exam->monitor, &call->caller, &settings, err);
}

enum rmt_status examination_read(struct examination *exam, struct rmt_error *err)
{
	const struct targets *targets = &exam->targets;
	const struct monitor_gpus gpus = { &targets->inventory, targets->chosen, targets->errors,
					   &exam->driver_error };
	if (monitor_start(&exam->monitor, &gpus, err))
		return err->status;
	monitor_wait(&exam->monitor, NULL);
	monitor_snapshot(&exam->monitor, exam->views);
	exam->view_count = exam->monitor.gpu_count;
	return RMT_OK;
}
