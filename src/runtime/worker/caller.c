// SPDX-License-Identifier: MIT
#include "runtime/worker/caller.h"

#include "lib/base/text.h"

void caller_remark(const struct caller *caller, const struct gpu *gpu, const char *text)
{
	char line[VALUE_TEXT_SIZE + REMARK_SIZE];
	text_format(line, sizeof(line), "%s%s%s", gpu ? gpu_title(gpu).text : "", gpu ? ": " : "",
		    text);
	caller->say(line);
}

void caller_complain(struct caller *caller, const struct gpu *gpu, const struct rmt_error *error)
{
	caller_remark(caller, gpu, error->message);
	if ((!gpu || gpu->index >= 0) && (!caller->worst || status_is_sickness(error->status)))
		caller->worst = error->status;
}
