// SPDX-License-Identifier: MIT
#include "lib/host/process.h"

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/module.h"

/* The kernel gives its first PID namespace this fixed inode. */
#define FIRST_NAMESPACE "pid:[4026531836]"

enum {
	PROGRESS_STEP = 8
};

static bool withholds_arguments;

void host_read_process_file(uint32_t pid, const char *file, char *out, size_t size)
{
	host_read(formatted("/proc/%u/%s", pid, file).text, out, size);
}

void host_withhold_arguments(void)
{
	withholds_arguments = true;
}

bool host_withholds_arguments(void)
{
	return withholds_arguments;
}

void process_name_trim(char *name)
{
	if (withholds_arguments)
		name[strcspn(name, " \t\n=")] = '\0';
}

void host_read_process_name(uint32_t pid, char *out, size_t size)
{
	host_read_process_file(pid, "comm", out, size);
	process_name_trim(out);
}

static const char *status_value(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	return line ? line + strlen(key) : "";
}

enum pid_namespace host_pid_namespace(void)
{
	/* The driver sees only gVisor's own process, whose number means another one in here. */
	if (module_find() == MODULE_PROXIED)
		return PID_NAMESPACE_UNMOUNTED;
	char link[64];
	char status[8192];
	if (host_read_link("/proc/self/ns/pid", link, sizeof(link)) < 0)
		return host_access("/proc/self") < 0 ? PID_NAMESPACE_UNMOUNTED
						     : PID_NAMESPACE_FIRST;
	if (strcmp(link, FIRST_NAMESPACE) == 0)
		return PID_NAMESPACE_FIRST;
	/* It has our number in each namespace from that of /proc down to our own. */
	host_read("/proc/self/status", status, sizeof(status));
	const char *numbers = status_value(status, "\nNSpid:\t");
	return numbers[strcspn(numbers, "\t\n")] == '\t' ? PID_NAMESPACE_UNMOUNTED
							 : PID_NAMESPACE_NESTED;
}

struct open_file_walk {
	uint32_t pid;
	bool (*visit)(const char *target, void *context);
	void *context;
	int denial;
};

static bool follow_descriptor(const char *name, void *context)
{
	struct open_file_walk *walk = context;
	char target[PATH_MAX];
	int result = host_read_link(formatted("/proc/%u/fd/%s", walk->pid, name).text, target,
				    sizeof(target));
	if (result == -EACCES || result == -EPERM)
		walk->denial = result;
	return !walk->denial && walk->visit(target, walk->context);
}

int host_visit_open_files(uint32_t pid, bool (*visit)(const char *target, void *context),
			  void *context)
{
	struct open_file_walk walk = { .pid = pid, .visit = visit, .context = context };
	int result = host_list(formatted("/proc/%u/fd", pid).text, follow_descriptor, &walk);
	return result ? result : walk.denial;
}

static bool find_node(const char *target, void *found)
{
	*(bool *)found = strstr(target, "/dev/nvidia");
	return !*(bool *)found;
}

/* Every client of the driver has one of its nodes open. */
static enum pid_standing check_files(uint32_t pid, enum pid_standing without_node)
{
	bool has_node = false;
	if (host_visit_open_files(pid, find_node, &has_node) < 0)
		return PID_PLAUSIBLE;
	return has_node ? PID_CONFIRMED : without_node;
}

uint32_t host_user_of(uint32_t pid)
{
	char status[1024];
	host_read_process_file(pid, "status", status, sizeof(status));
	const char *uid = status_value(status, "\nUid:");
	return *uid ? strtoul(uid, NULL, 10) : UINT32_MAX;
}

bool host_process_has_node(uint32_t pid, int minor)
{
	return host_access(formatted("/proc/%u/root/dev/nvidia%d", pid, minor).text) == 0;
}

static bool note_node(const char *target, void *minors)
{
	static const char stem[] = "/dev/nvidia";
	const char *node = strstr(target, stem);
	if (!node || !isdigit((unsigned char)node[strlen(stem)]))
		return true;
	unsigned long minor = strtoul(node + strlen(stem), NULL, 10);
	*(uint64_t *)minors |= minor < 64 ? UINT64_C(1) << minor : 0;
	return true;
}

uint64_t host_process_open_nodes(uint32_t pid)
{
	uint64_t minors = 0;
	host_visit_open_files(pid, note_node, &minors);
	return minors;
}

/* Not through host_read(), since an environment has no bound, and no recorder may see it. */
int host_process_variable(uint32_t pid, const char *name, char **value)
{
	char *entry = NULL;
	size_t room = 0, length = strlen(name);
	FILE *file = fopen(formatted("/proc/%u/environ", pid).text, "re");
	*value = NULL;
	if (!file)
		return -errno;
	while (!*value && getdelim(&entry, &room, '\0', file) > 0)
		if (strncmp(entry, name, length) == 0 && entry[length] == '=')
			*value = memmove(entry, entry + length + 1, strlen(entry + length));
	int result = *value || feof(file) ? 0 : -errno;
	if (!*value)
		free(entry);
	fclose(file);
	return result;
}

static enum pid_standing examine(struct host_process *process, enum pid_namespace namespace)
{
	char text[16384];
	uint32_t pid = process->pid;
	enum pid_standing absent = namespace == PID_NAMESPACE_FIRST ? PID_ENDED : PID_FOREIGN;
	if (namespace == PID_NAMESPACE_UNMOUNTED || !pid || pid > INT32_MAX)
		return PID_FOREIGN;
	process->started = host_start_time(pid);
	host_read_process_file(pid, "status", text, sizeof(text));
	const char *uid = status_value(text, "\nUid:");
	if (!*uid)
		return kill((pid_t)pid, 0) < 0 && errno == EPERM ? PID_CONCEALED : absent;
	process->uid = strtoul(uid, NULL, 10);
	/* One whose first thread has ended, or that is stuck on its way out, shows no files. */
	bool is_leaving = *status_value(text, "\nState:\t") == 'Z' ||
			  *status_value(text, "\nState:\t") == 'D';
	enum pid_standing standing =
		check_files(pid, is_leaving && absent == PID_ENDED ? PID_PLAUSIBLE : absent);
	if (standing == absent)
		return absent;
	host_read_process_name(pid, process->name, sizeof(process->name));
	host_read_process_file(pid, "cgroup", text, sizeof(text));
	cgroup_parse(text, &process->workload);
	return host_start_time(pid) == process->started ? standing : PID_ENDED;
}

static void name_user(struct host_process *process, const struct host_process *previous)
{
	char buffer[4096];
	struct passwd entry;
	struct passwd *found = NULL;
	if (previous && previous->uid == process->uid)
		text_copy(process->user, sizeof(process->user), previous->user);
	else if (getpwuid_r(process->uid, &entry, buffer, sizeof(buffer), &found) == 0 && found)
		text_copy(process->user, sizeof(process->user), found->pw_name);
	else
		text_format(process->user, sizeof(process->user), "%u", process->uid);
}

void host_processes_examine(struct host_process *processes, size_t count,
			    struct scan_progress progress)
{
	enum pid_namespace namespace = host_pid_namespace();
	const struct host_process *previous = NULL;
	uint8_t *standings = calloc(count + 1, 1);
	bool has_foreign = false;
	for (size_t i = 0; standings && i < count; i++) {
		if (i % PROGRESS_STEP == 0)
			progress.note(progress.context);
		standings[i] = processes[i].standing;
		if (standings[i] == PID_UNEXAMINED)
			standings[i] = examine(&processes[i], namespace);
		has_foreign |= standings[i] == PID_FOREIGN;
	}
	for (size_t i = 0; standings && i < count; i++) {
		/* A driver that gave one pid of the host may have given them all. */
		if (has_foreign && standings[i] != PID_CONFIRMED)
			standings[i] = PID_FOREIGN;
		if (standings[i] == PID_CONFIRMED || standings[i] == PID_PLAUSIBLE) {
			name_user(&processes[i], previous);
			previous = &processes[i];
		}
		processes[i].standing = standings[i];
	}
	free(standings);
}

static void add_command(struct host_process *process)
{
	char *command = process->command;
	size_t length = sizeof(process->command) - 1;
	memset(command, 0, sizeof(process->command));
	host_read_process_file(process->pid, "cmdline", command, sizeof(process->command));
	text_copy(process->program, sizeof(process->program), command);
	while (length && !command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		if (!command[i])
			command[i] = ' ';
	process->has_command =
		*process->program && host_start_time(process->pid) == process->started;
}

void host_processes_add_commands(struct host_process *processes, size_t count,
				 struct scan_progress progress)
{
	for (size_t i = 0; !withholds_arguments && i < count; i++) {
		if (i % PROGRESS_STEP == 0)
			progress.note(progress.context);
		if (process_is_named(&processes[i]) && !processes[i].has_command)
			add_command(&processes[i]);
	}
}

bool process_is_named(const struct host_process *process)
{
	return process->standing == PID_CONFIRMED || process->standing == PID_PLAUSIBLE;
}

enum rmt_gap process_gap(const struct host_process *process)
{
	if (process->standing == PID_UNEXAMINED)
		return RMT_GAP_TIMEOUT;
	return process->standing == PID_CONCEALED ? RMT_GAP_NO_PERMISSION : RMT_GAP_NO_SOURCE;
}

/* It also serves for processes, whose first member is the pid. */
static int by_pid(const void *first, const void *second)
{
	return compare_numbers(*(const uint32_t *)first, *(const uint32_t *)second);
}

const struct host_process *host_processes_find(const struct host_process *processes, size_t count,
					       uint32_t pid)
{
	static const struct host_process unexamined;
	const struct host_process *process =
		count ? bsearch(&pid, processes, count, sizeof(*processes), by_pid) : NULL;
	return process ? process : &unexamined;
}

size_t pids_make_unique(uint32_t *pids, size_t count)
{
	size_t kept = 0;
	qsort(pids, count, sizeof(*pids), by_pid);
	for (size_t i = 0; i < count; i++)
		if (!kept || pids[i] != pids[kept - 1])
			pids[kept++] = pids[i];
	return kept;
}
