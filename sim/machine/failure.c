// SPDX-License-Identifier: MIT
/* Wording the refusal of a name that the simulator does not know. */
#include "sim/machine/failure.h"

int sim_refuse_name(const char *what, const struct text_nearest *nearest, const char *advice,
		    struct rmt_error *err)
{
	char shown[128];
	text_printable(shown, sizeof(shown), nearest->typed);
	if (nearest->best)
		return sim_fail(err, RMT_ERR_ARGUMENT, "unknown %s '%s'; did you mean '%s'?", what,
				shown, nearest->best);
	return sim_fail(err, RMT_ERR_ARGUMENT, "unknown %s '%s'; %s", what, shown, advice);
}
