// SPDX-License-Identifier: MIT
/* What the runtime and the features need to know about whoever they work for. */
#pragma once

#include "runtime/worker/worker_call.h"

enum {
	REMARK_SIZE = 512 /* a longer remark is cut */
};

struct caller {
	const char *devices; /* the GPUs that it is about, for selector_parse(); NULL for all */
	bool wants_hidden_gpus; /* also those that this container or job was not given */
	bool wakes; /* a sleeping GPU may be woken */
	bool needs_driver; /* a driver that lists no GPUs is a failure, and not only a complaint */
	bool allows_untested_driver;
	bool omits_advice; /* a holder's silence is described without advice on what to do */
	bool skips_remake; /* a later caller remakes the reservations that a logout took */
	enum rmt_sources sources;
	struct time_limits limits;
	bool has_own_deadline; /* it chose `limits.answer`, so a call that takes longer is stuck */

	void (*say)(const char *line);
	enum rmt_status worst; /* of the complaints so far */
};

/* Says a line to the user. It starts with the GPU's title, unless `gpu` is NULL. */
void caller_remark(const struct caller *caller, const struct gpu *gpu, const char *text);
/* Remarks on a failure that leaves the rest of the work going, and counts it in `worst`. */
void caller_complain(struct caller *caller, const struct gpu *gpu, const struct rmt_error *error);
