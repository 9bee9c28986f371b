// SPDX-License-Identifier: MIT
/* What tracing costs a CUDA program that does nothing but launch, create and destroy. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/bench.h"
#include "features/selftest/cuda_job.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/capture.h"

/* As long as a typical one of a C++ library. */
#define KERNEL                                                                                   \
	"_ZN7library6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPc" \
	"Lm1EEEEviT0_T1_"

enum {
	BATCHES = 21,
	BATCH = 500,
	MAX_ROUNDS = 31,
};

static enum rmt_status launch(const struct cuda_job *job, struct rmt_error *err)
{
	return cuda_job_launch(job, BATCH, err);
}

static enum rmt_status churn_events(const struct cuda_job *job, struct rmt_error *err)
{
	void *events[BATCH / 2];
	enum rmt_status status = RMT_OK;
	for (size_t i = 0; !status && i < COUNT(events); i++)
		status = cuda_job_call(job, err, cuEventCreate, &events[i], 0);
	for (size_t i = 0; !status && i < COUNT(events); i++)
		status = cuda_job_call(job, err, cuEventDestroy_v2, events[i]);
	return status;
}

static enum rmt_status churn_streams(const struct cuda_job *job, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (size_t i = 0; !status && i < BATCH / 2; i++) {
		void *stream = NULL;
		status = cuda_job_call(job, err, cuStreamCreateWithPriority, &stream, 0, 0);
		if (!status)
			status = cuda_job_call(job, err, cuStreamDestroy_v2, stream);
	}
	return status;
}

static const struct {
	const char *name;
	enum rmt_status (*run)(const struct cuda_job *job, struct rmt_error *err);
} calls[] = { { "launch_ns", launch },
	      { "event_ns", churn_events },
	      { "stream_ns", churn_streams } };

int measure_cuda_calls(char **words)
{
	(void)words;
	struct cuda_job job;
	struct rmt_error err;
	if (cuda_job_open(&job, NULL, KERNEL, &err))
		return report(&err);
	for (size_t call = 0; call < COUNT(calls); call++) {
		double times[BATCHES];
		for (size_t i = 0; i < BATCHES; i++) {
			int64_t began = clock_now();
			if (calls[call].run(&job, &err))
				return report(&err);
			times[i] = (double)(clock_now() - began) / BATCH;
		}
		print_figure(calls[call].name, median(times, BATCHES));
	}
	return 0;
}

int measure_tracing(char **words)
{
	char self[PATH_MAX];
	struct rmt_error err;
	size_t rounds = *words ? strtoul(*words++, NULL, 10) : 0;
	if (!rounds || rounds > MAX_ROUNDS || !*words || !realpath("/proc/self/exe", self))
		return 2;
	const char *const *const ways[] = {
		(const char *[]){ self, "cuda-calls", NULL },
		(const char *[]){ *words, "cudasw", "run", "--", self, "cuda-calls", NULL },
		(const char *[]){ *words, "profile", "--format=json", "-o", "/dev/null", "--", self,
				  "cuda-calls", NULL },
	};
	double times[COUNT(calls)][COUNT(ways)][MAX_ROUNDS];
	for (size_t run = 0; run < rounds * COUNT(ways); run++) {
		char *output = NULL;
		if (capture_output(ways[run % COUNT(ways)], &output, &err))
			return report(&err);
		char *rest = output;
		for (size_t call = 0; call < COUNT(calls); call++)
			times[call][run % COUNT(ways)][run / COUNT(ways)] =
				strtod(rest + strcspn(rest, " "), &rest);
		free(output);
	}
	for (size_t call = 0; call < COUNT(calls); call++) {
		for (size_t way = 1; way < COUNT(ways); way++) {
			char name[48];
			text_format(name, sizeof(name), "%s_%s", ways[way][1], calls[call].name);
			print_pair(name, median(times[call][way], rounds),
				   median(times[call][0], rounds));
		}
	}
	return 0;
}

static void print_peak_memory(const char *name, pid_t pid)
{
	char line[128];
	text_format(line, sizeof(line), "/proc/%d/status", pid);
	FILE *file = fopen(line, "re");
	if (!file)
		return;
	while (fgets(line, sizeof(line), file))
		if (text_starts_with(line, "VmHWM:"))
			print_figure(name, strtod(line + strlen("VmHWM:"), NULL) / KIB);
	fclose(file);
}

int measure_paced_launches(char **words)
{
	struct cuda_job job;
	struct rmt_error err;
	if (!words[0] || !words[1])
		return 2;
	double rate = strtod(words[0], NULL);
	double count = rate * strtod(words[1], NULL);
	if (cuda_job_open(&job, NULL, KERNEL, &err))
		return report(&err);
	int64_t began = clock_now();
	size_t done = 0;
	for (; (double)done < count; done += BATCH) {
		clock_sleep_until(began + (int64_t)((double)done / rate * SECOND));
		if (launch(&job, &err))
			return report(&err);
	}
	print_figure("launches_per_second", (double)done * SECOND / (double)(clock_now() - began));
	print_peak_memory("own_mib", getpid());
	print_peak_memory("parent_mib", getppid());
	return 0;
}
