// SPDX-License-Identifier: MIT
/* The totals of a run, as JSON. */
#include <inttypes.h>

#include "lib/base/util.h"
#include "sim/supervisor/stats.h"

void supervisor_write_stats(struct supervisor *supervisor, FILE *out)
{
	const struct sim_stats *stats = &supervisor->machine->stats;
	const struct sim_cuda *cuda = &supervisor->machine->cuda;
	struct sim_cuda_counts counts = sim_cuda_count(supervisor->machine);
	const struct {
		const char *name;
		uint64_t count;
	} totals[] = {
		{ "ioctls", stats->ioctls },
		{ "gpu_opens", stats->gpu_opens },
		{ "nvml_calls", stats->nvml_calls },
		{ "nvml_inits", stats->nvml_inits },
		{ "nvml_shutdowns", stats->nvml_shutdowns },
		{ "cuda_contexts", counts.contexts },
		{ "cuda_locked", counts.locked },
		{ "cuda_checkpointed", counts.checkpointed },
		{ "cuda_held", counts.held_calls },
		{ "cuda_launches", cuda->launches },
		{ "cuda_copies", cuda->copies },
		{ "cuda_misuses", cuda->misuses },
		{ "cupti_callbacks", cuda->callbacks },
		{ "cupti_records", cuda->records },
		{ "cupti_dropped", cuda->dropped_records },
		{ "nvenc_opens", cuda->encoder_opens },
		{ "nvenc_sessions", cuda->encoder_sessions },
	};
	for (size_t i = 0; i < COUNT(totals); i++)
		(void)fprintf(out, "%s\"%s\": %" PRIu64, i ? ", " : "{", totals[i].name,
			      totals[i].count);
	supervisor->driver->write_stats(supervisor->driver, out);
	(void)fputs("}\n", out);
}
