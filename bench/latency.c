// SPDX-License-Identifier: MIT
/* How long a CUDA program waits for the driver, which a monitor's hold of its locks lengthens. */
#include <stdlib.h>

#include "bench/bench.h"
#include "features/selftest/cuda_job.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	MAX_SAMPLES = 1 << 20,
	ALLOCATION = 4 * MIB, /* too large for CUDA to serve from what it already has */
};

static enum rmt_status allocate_and_free(const struct cuda_job *job, struct rmt_error *err)
{
	unsigned long long address = 0;
	enum rmt_status status = cuda_job_call(job, err, cuMemAlloc_v2, &address, ALLOCATION);
	return status ? status : cuda_job_call(job, err, cuMemFree_v2, address);
}

static enum rmt_status launch_and_wait(const struct cuda_job *job, struct rmt_error *err)
{
	return cuda_job_launch(job, 1, err);
}

/* A lock that is taken now and then shows only in the tail. */
static void print_spread(const char *call, double *times, size_t count)
{
	static const struct {
		const char *name;
		size_t per_mille;
	} ranks[] = { { "median", 500 }, { "p99", 990 }, { "p999", 999 }, { "most", 1000 } };
	median(times, count);
	for (size_t i = 0; i < COUNT(ranks); i++) {
		char name[48];
		text_format(name, sizeof(name), "%s_%s_us", call, ranks[i].name);
		print_figure(name, times[(count - 1) * ranks[i].per_mille / 1000]);
	}
}

int measure_cuda_latency(char **words)
{
	static const struct {
		const char *name;
		enum rmt_status (*run)(const struct cuda_job *job, struct rmt_error *err);
	} calls[] = { { "allocation", allocate_and_free }, { "launch", launch_and_wait } };
	static double times[MAX_SAMPLES];
	struct cuda_job job;
	struct rmt_error err;
	if (!*words)
		return 2;
	int64_t span = (int64_t)(strtod(*words, NULL) * SECOND);
	if (cuda_job_open(&job, NULL, "latency", &err))
		return report(&err);
	for (size_t call = 0; call < COUNT(calls); call++) {
		int64_t until = clock_now() + span;
		size_t count = 0;
		do {
			int64_t began = clock_now();
			if (calls[call].run(&job, &err))
				return report(&err);
			times[count++] = (double)(clock_now() - began) / MICROSECOND;
		} while (count < MAX_SAMPLES && clock_now() < until);
		print_spread(calls[call].name, times, count);
	}
	return 0;
}
