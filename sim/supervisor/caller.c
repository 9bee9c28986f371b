// SPDX-License-Identifier: MIT
/*
 * The memory and descriptors of a calling thread. Descriptors are only ever looked at through
 * their links in /proc: a stat could block the supervisor on the caller's own file system.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/supervisor/caller.h"

enum {
	SMALLEST_PAGE = 4096
};

static struct iovec remote(uint64_t address, size_t size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
	return (struct iovec){ (void *)(uintptr_t)address, size };
}

bool sim_caller_read(const struct sim_caller *caller, uint64_t address, void *bytes, size_t size)
{
	struct iovec here = { bytes, size }, there = remote(address, size);
	return process_vm_readv(caller->thread, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool sim_caller_write(const struct sim_caller *caller, uint64_t address, const void *bytes,
		      size_t size)
{
	struct iovec here = { (void *)bytes, size }, there = remote(address, size);
	return process_vm_writev(caller->thread, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool caller_read_path(const struct sim_caller *caller, uint64_t address, char path[PATH_MAX])
{
	for (size_t length = 0; length < PATH_MAX;) {
		/* The page after the string may not be mapped. */
		size_t in_page = SMALLEST_PAGE - (address + length) % SMALLEST_PAGE;
		size_t size = MIN(in_page, PATH_MAX - length);
		if (!sim_caller_read(caller, address + length, path + length, size))
			return false;
		if (memchr(path + length, '\0', size))
			return true;
		length += size;
	}
	return false;
}

pid_t sim_caller_process(const struct sim_caller *caller)
{
	static const char label[] = "\nTgid:";
	char path[64], status[512];
	text_format(path, sizeof(path), "/proc/%d/status", caller->thread);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	ssize_t length = read(fd, status, sizeof(status) - 1);
	close(fd);
	status[MAX(length, 0)] = '\0';
	const char *line = strstr(status, label);
	return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

bool caller_fd_target(const struct sim_caller *caller, int fd, char target[PATH_MAX])
{
	char link[64];
	if (fd == AT_FDCWD)
		text_format(link, sizeof(link), "/proc/%d/cwd", caller->thread);
	else
		text_format(link, sizeof(link), "/proc/%d/fd/%d", caller->thread, fd);
	ssize_t length = readlink(link, target, PATH_MAX - 1);
	target[MAX(length, 0)] = '\0';
	return length > 0;
}

int caller_borrow_fd(const struct sim_caller *caller, int fd)
{
	int process = (int)syscall(SYS_pidfd_open, sim_caller_process(caller), 0);
	if (process < 0)
		return -1;
	int borrowed = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	close(process);
	return borrowed;
}

/* A file that is found moves to the front, which keeps a busy one ahead of thousands of mappings.
 */
struct sim_file *file_by_target(struct supervisor *supervisor, const char *target)
{
	bool is_pipe = text_starts_with(target, "pipe:");
	if (!is_pipe && !text_starts_with(target, supervisor->file_prefix))
		return NULL;
	uint64_t id = is_pipe ? 0 : strtoull(target + strlen(supervisor->file_prefix), NULL, 10);
	struct sim_file **link = &supervisor->files;
	while (*link && (is_pipe ? strcmp((*link)->pipe.target, target) != 0 : (*link)->id != id))
		link = &(*link)->next;
	struct sim_file *file = *link;
	if (file) {
		*link = file->next;
		file->next = supervisor->files;
		supervisor->files = file;
	}
	return file;
}

struct sim_file *sim_caller_file(const struct sim_caller *caller, int fd)
{
	char target[PATH_MAX];
	if (fd < 0 || !caller->supervisor->files || !caller_fd_target(caller, fd, target))
		return NULL;
	return file_by_target(caller->supervisor, target);
}

bool sim_caller_has_open(const struct sim_caller *caller, const struct sim_gpu *gpu)
{
	char path[64];
	text_format(path, sizeof(path), "/proc/%d/fd", caller->thread);
	DIR *descriptors = opendir(path);
	if (!descriptors)
		return false;
	bool found = false;
	for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
		if (entry->d_name[0] == '.')
			continue;
		const struct sim_file *file =
			sim_caller_file(caller, (int)strtol(entry->d_name, NULL, 10));
		found = file && file->node.gpu == gpu;
	}
	closedir(descriptors);
	return found;
}
