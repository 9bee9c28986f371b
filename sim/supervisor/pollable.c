// SPDX-License-Identifier: MIT
/*
 * Files that can be waited for. A memfd always polls readable, so the caller's descriptor is
 * replaced by the reading end of a pipe, which holds a byte while the file is ready.
 */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim/supervisor/pollable.h"

/* The flags of the ioctl's descriptor, O_CLOEXEC among them, or -1. */
static int descriptor_flags(const struct sim_caller *caller)
{
	static const char label[] = "flags:";
	char path[64], info[256];
	text_format(path, sizeof(path), "/proc/%d/fdinfo/%d", caller->thread, caller->fd);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	ssize_t length = read(fd, info, sizeof(info) - 1);
	close(fd);
	info[length > 0 ? length : 0] = '\0';
	const char *line = strstr(info, label);
	return line ? (int)strtol(line + strlen(label), NULL, 8) : -1;
}

static const char *pipe_path(const struct sim_pipe *pipe, char path[32])
{
	text_format(path, 32, "/proc/self/fd/%d", pipe->reader);
	return path;
}

static bool replace_descriptor(const struct sim_caller *caller, struct sim_pipe *pipe, int flags)
{
	char path[32];
	struct stat status;
	pipe->watch = inotify_add_watch(caller->supervisor->closes, pipe_path(pipe, path),
					IN_CLOSE_NOWRITE);
	if (pipe->watch < 0 || fstat(pipe->reader, &status) < 0)
		return false;
	text_format(pipe->target, sizeof(pipe->target), "pipe:[%ju]", (uintmax_t)status.st_ino);
	int fd = open(path, O_RDONLY | O_CLOEXEC | (flags & O_NONBLOCK));
	if (fd < 0)
		return false;
	struct seccomp_notif_addfd replacement = {
		.id = caller->call_id,
		.flags = SECCOMP_ADDFD_FLAG_SETFD,
		.srcfd = (uint32_t)fd,
		.newfd = (uint32_t)caller->fd,
		.newfd_flags = flags & O_CLOEXEC,
	};
	bool replaced =
		ioctl(caller->supervisor->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &replacement) >= 0;
	close(fd);
	return replaced;
}

bool sim_file_make_pollable(const struct sim_caller *caller, struct sim_file *file)
{
	int ends[2];
	if (file->pipe.target[0])
		return true;
	int flags = descriptor_flags(caller);
	if (flags < 0 || pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
		return false;
	file->pipe = (struct sim_pipe){ .reader = ends[0], .writer = ends[1] };
	if (!replace_descriptor(caller, &file->pipe, flags)) {
		pipe_close(caller->supervisor, &file->pipe);
		return false;
	}
	file->nonblocking = flags & O_NONBLOCK;
	file->other_opens++;
	return true;
}

/* A pipe with no writer has hung up. */
void sim_file_set_poll(struct sim_file *file, enum sim_poll state)
{
	struct sim_pipe *pipe = &file->pipe;
	char path[32], byte = 0;
	if (!pipe->target[0] || pipe->state == state)
		return;
	if (pipe->state == SIM_POLL_READY)
		while (read(pipe->reader, &byte, 1) > 0)
			continue;
	if (pipe->writer < 0)
		pipe->writer = open(pipe_path(pipe, path), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (state == SIM_POLL_READY && write(pipe->writer, &byte, 1) < 0)
		return;
	if (state == SIM_POLL_HUNG_UP && pipe->writer >= 0) {
		close(pipe->writer);
		pipe->writer = -1;
	}
	pipe->state = state;
}

void pipe_close(const struct supervisor *supervisor, struct sim_pipe *pipe)
{
	if (pipe->watch > 0)
		inotify_rm_watch(supervisor->closes, pipe->watch);
	if (pipe->writer >= 0)
		close(pipe->writer);
	close(pipe->reader);
	*pipe = (struct sim_pipe){ 0 };
}
