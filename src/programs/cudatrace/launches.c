// SPDX-License-Identifier: MIT
/*
 * Counts launches. CUPTI gives its records to the client that asked last, and never tells the one
 * before. So only launches without a record show that the program's own profiler has taken over.
 */
#include "lib/base/util.h"
#include "programs/cudatrace/internal.h"

enum role {
	LAUNCHES_KERNEL = 1,
	LAUNCHES_GRAPH,
	BEGINS_CAPTURE,
	ENDS_CAPTURE,
};

static const uint8_t roles[] = {
	[CALL_LAUNCH] = LAUNCHES_KERNEL,       [CALL_LAUNCH_PTSZ] = LAUNCHES_KERNEL,
	[CALL_LAUNCH_EX] = LAUNCHES_KERNEL,    [CALL_LAUNCH_EX_PTSZ] = LAUNCHES_KERNEL,
	[CALL_COOPERATIVE] = LAUNCHES_KERNEL,  [CALL_COOPERATIVE_PTSZ] = LAUNCHES_KERNEL,
	[CALL_GRAPH_LAUNCH] = LAUNCHES_GRAPH,  [CALL_GRAPH_LAUNCH_PTSZ] = LAUNCHES_GRAPH,
	[CALL_CAPTURE] = BEGINS_CAPTURE,       [CALL_CAPTURE_PTSZ] = BEGINS_CAPTURE,
	[CALL_CAPTURE_V2] = BEGINS_CAPTURE,    [CALL_CAPTURE_V2_PTSZ] = BEGINS_CAPTURE,
	[CALL_CAPTURE_GRAPH] = BEGINS_CAPTURE, [CALL_CAPTURE_GRAPH_PTSZ] = BEGINS_CAPTURE,
	[CALL_CAPTURE_CIG] = BEGINS_CAPTURE,   [CALL_CAPTURE_CIG_PTSZ] = BEGINS_CAPTURE,
	[CALL_END_CAPTURE] = ENDS_CAPTURE,     [CALL_END_CAPTURE_PTSZ] = ENDS_CAPTURE,
	[CALL_END_CIG] = ENDS_CAPTURE,	       [CALL_END_CIG_PTSZ] = ENDS_CAPTURE,
};

/* A launch that is captured into a graph does not run, so none counts during a capture. */
static _Atomic int captures;

/* An older CUPTI refuses the calls that its CUDA does not have. */
void launches_follow(void)
{
	for (uint32_t id = 0; id < COUNT(roles); id++)
		if (roles[id])
			tracer.cupti.cuptiEnableCallback(true, tracer.subscriber,
							 DOMAIN_DRIVER_CALL, id);
}

static void count_launch(enum role role, const struct cupti_call *call)
{
	if (captures > 0 || tracer.is_exiting)
		return;
	tracer.region->kernels_launched += role == LAUNCHES_KERNEL;
	/* A buffer that came back during the call may already have had its record. */
	if (call->memo && *call->memo == tracer.buffers_returned)
		tracer.region->launches_since_buffer++;
}

bool launches_notice(uint32_t id, const struct cupti_call *call)
{
	enum role role = id < COUNT(roles) ? roles[id] : 0;
	if (role && call->site == SITE_ENTER && call->memo)
		*call->memo = tracer.buffers_returned;
	if (!role || call->site == SITE_ENTER || !call->result)
		return role;
	if (role == ENDS_CAPTURE)
		captures -= !*call->result || *call->result == CAPTURE_INVALIDATED;
	else if (role == BEGINS_CAPTURE)
		captures += !*call->result;
	else if (!*call->result)
		count_launch(role, call);
	return true;
}
