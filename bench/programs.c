// SPDX-License-Identifier: MIT
/* Two programs side by side. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/bench.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/value.h"

enum {
	MAX_RUNS = 2000
};

/* Longer than a page is taken for fresh, so that no run gains from the one before. */
#define COOL_DOWN (600 * MILLISECOND)

static bool split(char **words, uint64_t *number, char **commands[2])
{
	if (!*words || parse_integer(*words, number, NULL) || !*number || *number > MAX_RUNS)
		return false;
	commands[0] = ++words;
	while (*words && strcmp(*words, ":::") != 0)
		words++;
	if (!*words)
		return false;
	*words = NULL;
	commands[1] = words + 1;
	return *commands[0] && *commands[1];
}

/* In a process group of its own, with its output thrown away. Returns 0 on failure. */
static pid_t start(char **command)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid = 0;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	int errnum = posix_spawnp(&pid, *command, &actions, &attributes, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (errnum)
		fprintf(stderr, "rmtool-bench: cannot run %s: %s\n", *command, strerror(errnum));
	return errnum ? 0 : pid;
}

int measure_runs(char **words)
{
	static double times[2][MAX_RUNS];
	bool cools_down = *words && strcmp(*words, "--cold") == 0;
	char **commands[2];
	uint64_t count = 0;
	if (!split(words + cools_down, &count, commands))
		return 2;
	for (size_t run = 0; run < 2 * count; run++) {
		int wait_status = -1;
		/* The odd part keeps runs from falling in step with the firmware's rounds. */
		if (cools_down && run % 2 == 0)
			clock_sleep_until(clock_now() + COOL_DOWN +
					  (int64_t)run * 37 % 100 * MILLISECOND);
		int64_t began = clock_now();
		pid_t pid = start(commands[run % 2]);
		if (!pid || waitpid(pid, &wait_status, 0) < 0 || wait_status) {
			fprintf(stderr, "rmtool-bench: %s failed\n", *commands[run % 2]);
			return 1;
		}
		times[run % 2][run / 2] = (double)(clock_now() - began) / MILLISECOND;
	}
	print_pair("ms", median(times[0], count), median(times[1], count));
	return 0;
}

/* Proportional, so that what a program's processes share counts once. */
static double kib_of_process(const char *pid)
{
	char line[256];
	double kib = 0;
	text_format(line, sizeof(line), "/proc/%s/smaps_rollup", pid);
	FILE *file = fopen(line, "re");
	while (file && fgets(line, sizeof(line), file))
		if (text_starts_with(line, "Pss:"))
			kib = strtod(line + strlen("Pss:"), NULL);
	if (file)
		fclose(file);
	return kib;
}

static double kib_of_group(pid_t group)
{
	double kib = 0;
	DIR *folder = opendir("/proc");
	for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && getpgid(pid) == group)
			kib += kib_of_process(entry->d_name);
	}
	if (folder)
		closedir(folder);
	return kib;
}

static double milliseconds(struct timeval time)
{
	return (double)time.tv_sec * 1000 + (double)time.tv_usec / 1000;
}

int measure_footprints(char **words)
{
	char **commands[2];
	uint64_t seconds = 0;
	if (!split(words, &seconds, commands))
		return 2;
	pid_t pids[2] = { start(commands[0]), start(commands[1]) };
	double kib[2] = { 0 };
	double cpu[2] = { 0 };
	if (pids[0] && pids[1])
		clock_sleep_until(clock_now() + (int64_t)seconds * SECOND);
	for (size_t i = 0; i < 2; i++)
		kib[i] = pids[i] ? kib_of_group(pids[i]) : 0;
	for (size_t i = 0; i < 2; i++) {
		struct rusage usage = { 0 };
		if (pids[i] && kill(pids[i], SIGTERM) == 0)
			wait4(pids[i], NULL, 0, &usage);
		cpu[i] = milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime);
	}
	if (kib[0] == 0 || kib[1] == 0) {
		fputs("rmtool-bench: a program ended early\n", stderr);
		return 1;
	}
	print_pair("cpu_ms", cpu[0], cpu[1]);
	print_pair("memory_kib", kib[0], kib[1]);
	return 0;
}
