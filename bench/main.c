// SPDX-License-Identifier: MIT
/* The measurements behind `make bench` and the hardware kit. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;
	return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

void print_figure(const char *name, double value)
{
	printf("%s %.6g\n", name, value);
	fflush(stdout);
}

void print_pair(const char *name, double ours, double theirs)
{
	static const char *const forms[] = { "ours", "theirs", "ratio" };
	const double values[] = { ours, theirs, ours / theirs };
	for (size_t i = 0; i < 3; i++) {
		char label[64];
		text_format(label, sizeof(label), "%s_%s", name, forms[i]);
		print_figure(label, values[i]);
	}
}

int report(const struct rmt_error *err)
{
	fprintf(stderr, "rmtool-bench: %s\n", err->message);
	return 1;
}

bool makes_system_calls(void (*run)(void *context), void *context)
{
	struct sock_filter only_exit[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { COUNT(only_exit), only_exit };
	int wait_status = -1;
	pid_t child = fork();
	if (child == 0) {
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
		    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
			_exit(1);
		run(context);
		_exit(0);
	}
	return child < 0 || waitpid(child, &wait_status, 0) != child || wait_status != 0;
}

int main(int count, char **words)
{
	static const struct {
		const char *name, *operands;
		int (*run)(char **words);
	} measurements[] = {
		{ "page", "", measure_page },
		{ "steady", "", measure_steady },
		{ "submissions", "", measure_submissions },
		{ "copies", " [LIBCUDA]", measure_copies },
		{ "cuda-calls", "", measure_cuda_calls },
		{ "cuda-latency", " SECONDS", measure_cuda_latency },
		{ "tracing", " ROUNDS RMTOOL", measure_tracing },
		{ "paced-launches", " RATE SECONDS", measure_paced_launches },
		{ "runs", " [--cold] COUNT OURS... ::: THEIRS...", measure_runs },
		{ "footprints", " SECONDS OURS... ::: THEIRS...", measure_footprints },
	};
	for (size_t i = 0; count > 1 && i < COUNT(measurements); i++)
		if (strcmp(words[1], measurements[i].name) == 0)
			return measurements[i].run(words + 2);
	for (size_t i = 0; i < COUNT(measurements); i++)
		fprintf(stderr, "usage: rmtool-bench %s%s\n", measurements[i].name,
			measurements[i].operands);
	return 2;
}
