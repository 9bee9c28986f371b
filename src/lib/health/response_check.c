// SPDX-License-Identifier: MIT
#include "lib/health/verdict.h"

void loss_conclude(enum loss loss, struct finding *finding)
{
	static const char *const texts[][2] = {
		[LOSS_OFF_THE_BUS] = { "lost: it has fallen off the bus", "restart the machine" },
		[LOSS_FAILED_START] = { "it cannot start", "check that the driver's firmware is "
							   "installed, and look for "
							   "NVRM in the kernel log" },
		[LOSS_UNBIND] = { "it is being unbound from the driver",
				  "end the processes that hold it, for which the unbind waits" },
	};
	finding_conclude(finding, VERDICT_FAIL, texts[loss][0], texts[loss][1]);
	finding->status = RMT_ERR_GPU_LOST;
}

static void check_lost(const struct view *view, const struct xid_history *xids,
		       struct finding *finding)
{
	loss_conclude(view->gpu.loss, finding);
	const struct failure_line *line =
		xids && view->gpu.loss == LOSS_FAILED_START
			? failure_lines_explain(&xids->lines, STAGE_START, &view->gpu.address)
			: NULL;
	if (line)
		failure_line_conclude(line, VERDICT_FAIL, finding);
}

static void check_stuck(const struct view *view, struct finding *finding)
{
	finding_conclude(finding, VERDICT_FAIL, "hung: it does not answer",
			 "reset the GPU, or else restart the machine");
	finding->status = RMT_ERR_TIMEOUT;
	if (!view->error.status)
		finding_note(finding, "a call of NVML on it has not come back");
	else if (view->gpu.state == RMT_STATE_OK)
		finding_note(finding,
			     "its firmware still runs, so it may be waiting for another GPU");
}

void response_check(const struct view *view, const struct xid_history *xids,
		    struct finding *finding)
{
	enum rmt_state state = view->gpu.state;
	finding_note(finding, "%s", view->error.message);
	if (state == RMT_STATE_LOST)
		check_lost(view, xids, finding);
	else if (view->response == RESPONSE_STUCK)
		check_stuck(view, finding);
	else if (state == RMT_STATE_HUNG || view->response == RESPONSE_SLOW)
		finding_conclude(finding, VERDICT_UNKNOWN, "it is slow to answer",
				 "check again; it may only be waiting for the driver's lock");
	else if (state == RMT_STATE_ASLEEP)
		finding_conclude(finding, VERDICT_UNKNOWN, "asleep, and not opened",
				 "none; --wake wakes and checks it");
	else if (state == RMT_STATE_DENIED)
		finding_conclude(finding, VERDICT_UNKNOWN, "access to it is denied",
				 "restore access, as the host's row says");
	else if (view->gpu.index < 0)
		finding_conclude(finding, VERDICT_UNKNOWN,
				 view->gpu.is_withheld ? "it is another job's"
						       : "it has no device node here",
				 "check it from the host");
	else if (view->error.status)
		finding_conclude(finding, VERDICT_UNKNOWN, "it could not be read",
				 "run rmtool selftest");
	else
		finding_note(finding, "it answers");
}
