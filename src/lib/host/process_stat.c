// SPDX-License-Identifier: MIT
/* The calls of process.h that rest on /proc/PID/stat: a process's state, start time and usage. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/process.h"

enum {
	STAT_SIZE = 1024
};

enum {
	STAT_STATE = 1,
	STAT_PARENT = 2,
	STAT_USER_TIME = 12,
	STAT_SYSTEM_TIME = 13,
	STAT_THREADS = 18,
	STAT_START_TIME = 20,
	STAT_RESIDENT_PAGES = 22,
};

/* Counts from 1 after the name, which may hold anything. Empty if there is no such field. */
static const char *field_of_stat(const char *text, int position)
{
	const char *field = strrchr(text, ')');
	for (int i = 0; field && i < position; i++)
		field = strchr(field + 1, ' ');
	return field ? field + 1 : "";
}

static uint64_t number_of_stat(const char *text, int position)
{
	return strtoull(field_of_stat(text, position), NULL, 10);
}

static const char *stat_field(uint32_t pid, int position, char text[STAT_SIZE])
{
	host_read_process_file(pid, "stat", text, STAT_SIZE);
	return field_of_stat(text, position);
}

uint64_t host_start_time(uint32_t pid)
{
	char text[STAT_SIZE];
	return strtoull(stat_field(pid, STAT_START_TIME, text), NULL, 10);
}

uint32_t host_parent_of(uint32_t pid)
{
	char text[STAT_SIZE];
	return strtoul(stat_field(pid, STAT_PARENT, text), NULL, 10);
}

bool host_is_stopped(uint32_t pid)
{
	char text[STAT_SIZE];
	return tolower((unsigned char)*stat_field(pid, STAT_STATE, text)) == 't';
}

bool host_has_ended(uint32_t pid)
{
	char text[STAT_SIZE];
	if (kill((pid_t)pid, 0) != 0 && errno == ESRCH)
		return true;
	/* The first thread also shows as a zombie while others go on. */
	return *stat_field(pid, STAT_STATE, text) == 'Z' &&
	       strtoul(stat_field(pid, STAT_THREADS, text), NULL, 10) == 1;
}

void host_process_measure(struct host_process *process, const struct host_process *earlier)
{
	char text[STAT_SIZE];
	struct timespec uptime;
	const struct process_usage *before = &earlier->usage;
	int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	int64_t now = clock_now();
	if (!process_is_named(process))
		return;
	bool follows =
		process_is_named(earlier) && earlier->started == process->started && before->time;
	/* The kernel counts in ticks, which are too coarse for a short time. */
	if (follows && now - before->time < SECOND) {
		process->usage = *before;
		return;
	}
	host_read_process_file(process->pid, "stat", text, sizeof(text));
	process->usage = (struct process_usage){ 0 };
	if (!*text || number_of_stat(text, STAT_START_TIME) != process->started)
		return;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	uint64_t ticks =
		number_of_stat(text, STAT_USER_TIME) + number_of_stat(text, STAT_SYSTEM_TIME);
	int64_t cpu_time = (int64_t)ticks * tick;
	process->usage = (struct process_usage){
		.time = now,
		.age = MAX(uptime.tv_sec * SECOND - (int64_t)process->started * tick, 0),
		.cpu_time = cpu_time,
		.resident_bytes = number_of_stat(text, STAT_RESIDENT_PAGES) * getpagesize(),
		.cpu_percent = follows ? (int32_t)(100 * (cpu_time - before->cpu_time) /
						   (now - before->time))
				       : -1,
	};
}

enum rmt_status host_process_signal(const struct host_process *process, int signal,
				    struct rmt_error *err)
{
	/* Outside the host's namespace, only its open files show that the pid is the driver's. */
	if (process->standing != PID_CONFIRMED &&
	    (!process_is_named(process) || host_pid_namespace() != PID_NAMESPACE_FIRST))
		return fail(err, RMT_ERR_NOT_FOUND, "that pid may be another process's here");
	/* The descriptor stays with this process, so the pid cannot be reused after the check. */
	int folder = open(formatted("/proc/%u", process->pid).text, O_DIRECTORY | O_CLOEXEC);
	int errnum = ESRCH;
	if (folder >= 0 && host_start_time(process->pid) == process->started)
		errnum = syscall(SYS_pidfd_send_signal, folder, signal, NULL, 0) < 0 ? errno : 0;
	if (folder >= 0)
		close(folder);
	return errnum ? fail(err, RMT_ERR_FAILED, "%s", strerror(errnum)) : RMT_OK;
}
