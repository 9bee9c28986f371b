// SPDX-License-Identifier: MIT
#include "lib/host/slurm.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/host/files.h"

#define TITLE_START "slurmstepd: ["

enum {
	GROUPS_SIZE = 8192,
	MOST_ANCESTORS = 64,
	LONGEST_NUMBER = 10,
	NUMBER_SIZE = LONGEST_NUMBER + 1,
};

/* A user can give a process any title, but cannot make it root's or move it to this group. */
static bool is_step_daemon(uint32_t pid, const char *sluid)
{
	char groups[GROUPS_SIZE];
	struct workload workload;
	host_read_process_file(pid, "cgroup", groups, sizeof(groups));
	if (!text_ends_with(groups, "/slurm"))
		return false;
	cgroup_parse(groups, &workload);
	return strcmp(workload.sluid, sluid) == 0 && host_user_of(pid) == 0;
}

/* The title is "slurmstepd: [JOB.STEP]". */
static bool read_number(uint32_t pid, const char *sluid, char number[NUMBER_SIZE])
{
	char title[64];
	if (!is_step_daemon(pid, sluid))
		return false;
	host_read_process_file(pid, "cmdline", title, sizeof(title));
	if (!text_starts_with(title, TITLE_START))
		return false;
	const char *digits = title + strlen(TITLE_START);
	size_t length = strspn(digits, "0123456789");
	text_format(number, NUMBER_SIZE, "%.*s", (int)length, digits);
	return length && length <= LONGEST_NUMBER && digits[length] == '.';
}

/* The daemon is in the group step_NAME/slurm, beside the step's own processes. */
static bool find_in_cgroup(const struct host_process *process, char number[NUMBER_SIZE])
{
	const struct workload *workload = &process->workload;
	char text[GROUPS_SIZE];
	char path[PATH_MAX];
	host_read_process_file(process->pid, "cgroup", text, sizeof(text));
	const char *group = strstr(text, "0::/");
	const char *job = group ? strstr(group, workload->sluid) : NULL;
	/* A path that starts with ".." is outside our cgroup namespace. */
	if (!job || text_starts_with(group, "0::/.."))
		return false;
	group += strlen("0::");
	text_format(path, sizeof(path), CGROUP_MOUNT "%.*s%s/step_%s/slurm/cgroup.procs",
		    (int)(job - group), group, workload->sluid, workload->step);
	host_read(path, text, sizeof(text));
	for (char *lines = text; *lines;)
		if (read_number(strtoul(text_take_line(&lines), NULL, 10), workload->sluid, number))
			return true;
	return false;
}

/* This works where a container hides the groups, but not for a process whose parent has ended. */
static bool find_among_ancestors(const struct host_process *process, char number[NUMBER_SIZE])
{
	uint32_t pid = process->pid;
	for (int i = 0; i < MOST_ANCESTORS && pid > 1; i++, pid = host_parent_of(pid))
		if (read_number(pid, process->workload.sluid, number))
			return true;
	return false;
}

static bool has_sluid(const struct host_process *process, const char *sluid)
{
	return *sluid && strcmp(process->workload.sluid, sluid) == 0;
}

/* NULL if none of `others` is in the same job. */
static const struct host_process *find_same_job(const struct host_process *process,
						const struct host_process *others, size_t count)
{
	const char *sluid = process->workload.sluid;
	const struct host_process *itself = host_processes_find(others, count, process->pid);
	if (has_sluid(itself, sluid))
		return itself;
	for (size_t i = 0; *sluid && i < count; i++)
		if (has_sluid(&others[i], sluid))
			return &others[i];
	return NULL;
}

static void set_job_name(struct host_process *process, const char *name)
{
	text_copy(process->workload.job, sizeof(process->workload.job), name);
}

void slurm_find_job_numbers(struct host_process *processes, size_t count,
			    const struct host_process *earlier, size_t earlier_count,
			    struct scan_progress progress)
{
	for (const struct host_process *process = processes; process < processes + count;
	     process++) {
		char number[NUMBER_SIZE];
		bool lacks_number = has_sluid(process, process->workload.job);
		if (!lacks_number || !process_is_named(process) ||
		    find_same_job(process, earlier, earlier_count))
			continue;
		progress.note(progress.context);
		if (!find_in_cgroup(process, number) && !find_among_ancestors(process, number))
			continue;
		for (size_t i = 0; i < count; i++)
			if (has_sluid(&processes[i], process->workload.sluid))
				set_job_name(&processes[i], number);
	}
}

void slurm_keep_job_names(struct host_process *processes, size_t count,
			  const struct host_process *earlier, size_t earlier_count)
{
	for (struct host_process *process = processes; process < processes + count; process++) {
		const struct host_process *same = find_same_job(process, earlier, earlier_count);
		if (same)
			set_job_name(process, same->workload.job);
		/* Nobody has looked for this job's number, so its name is not settled. */
		else if (!process_is_named(process))
			process->workload.sluid[0] = '\0';
	}
}
