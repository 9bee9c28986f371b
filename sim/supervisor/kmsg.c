// SPDX-License-Identifier: MIT
/*
 * /dev/kmsg: a packet socket, which like the real node gives one record per read, and polls. It
 * holds fewer records than the log, so its reader gets one of a few descriptor numbers whose reads
 * we see, and the socket is topped up before each.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "sim/supervisor/caller.h"
#include "sim/supervisor/kmsg.h"

struct kmsg_reader {
	struct kmsg_reader *next;
	int writer;
	char target[40]; /* how /proc shows the reader's end */
	uint32_t delivered;
	bool may_read, may_write;
	bool overrun; /* the log has dropped records that it had not read */
};

/* The kernel escapes all but printable ASCII, so that a record is one line. */
static void append_line(char *record, size_t size, const char *text)
{
	size_t length = strlen(record);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c < ' ' || *c > '~' || *c == '\\')
			text_format(record + length, size - length, "\\x%02x", *c);
		else
			text_format(record + length, size - length, "%c", *c);
		length += strlen(record + length);
	}
	text_copy(record + length, size - length, "\n");
}

static void deliver(const struct sim_machine *machine, struct kmsg_reader *reader)
{
	const struct sim_ring *ring = &machine->log.line_ring;
	if (!reader->may_read)
		return;
	reader->overrun |= reader->delivered < sim_ring_start(ring);
	for (int slot; (slot = sim_ring_slot(ring, &reader->delivered)) >= 0; reader->delivered++) {
		const struct sim_line *line = &machine->log.lines[slot];
		char record[4 * sizeof(line->text) + 64];
		text_format(record, sizeof(record), "%d,%" PRIu32 ",%" PRIu64 ",-;", line->priority,
			    reader->delivered, line->time_ns / MICROSECOND);
		append_line(record, sizeof(record), line->text);
		if (send(reader->writer, record, strlen(record), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return;
	}
}

/* Gives `fd` to the caller under a number whose reads we see, if one is free. */
static struct syscall_answer hand_over(const struct trapped_call *call, int fd, int flags)
{
	char target[PATH_MAX];
	int number = FIRST_KMSG_FD;
	while (number < FIRST_KMSG_FD + KMSG_FDS && caller_fd_target(&call->caller, number, target))
		number++;
	struct seccomp_notif_addfd addition = {
		.id = call->id,
		.flags = SECCOMP_ADDFD_FLAG_SETFD,
		.srcfd = (uint32_t)fd,
		.newfd = (uint32_t)number,
		.newfd_flags = flags & O_CLOEXEC,
	};
	if (number == FIRST_KMSG_FD + KMSG_FDS ||
	    ioctl(call->supervisor->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) < 0)
		return (struct syscall_answer){ ANSWER_FD, fd, flags & O_CLOEXEC };
	close(fd);
	return answer_value(number);
}

static bool is_denied(const struct trapped_call *call)
{
	return call->supervisor->machine->faults.kmsg_denied && !call->caller.admin;
}

struct syscall_answer kmsg_open(struct trapped_call *call, int flags)
{
	struct supervisor *supervisor = call->supervisor;
	int ends[2];
	int type = SOCK_SEQPACKET | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0);
	struct stat status;
	if (is_denied(call))
		return answer_value(-EPERM);
	bool writes = (flags & O_ACCMODE) != O_RDONLY;
	/* The node is root's, with mode 0644. */
	if (writes && !call->caller.admin)
		return answer_value(-EACCES);
	if (socketpair(AF_UNIX, type, 0, ends) < 0)
		return answer_value(-errno);
	struct kmsg_reader *reader = calloc(1, sizeof(*reader));
	if (!reader || fstat(ends[1], &status) < 0) {
		free(reader);
		close(ends[0]);
		close(ends[1]);
		return answer_value(-ENOMEM);
	}
	reader->writer = ends[0];
	reader->may_write = writes;
	reader->delivered = sim_ring_start(&supervisor->machine->log.line_ring);
	text_format(reader->target, sizeof(reader->target), "socket:[%ju]",
		    (uintmax_t)status.st_ino);
	reader->next = supervisor->kmsg_readers;
	supervisor->kmsg_readers = reader;
	reader->may_read = (flags & O_ACCMODE) != O_WRONLY;
	deliver(supervisor->machine, reader);
	return hand_over(call, ends[1], flags);
}

static void remove_reader(struct kmsg_reader **link)
{
	struct kmsg_reader *reader = *link;
	*link = reader->next;
	close(reader->writer);
	free(reader);
}

/* Each write is one record. It may start with "<PRIORITY>", but cannot pass for the kernel's. */
static void log_write(struct sim_machine *machine, char *line)
{
	char *text = line;
	int priority = *line == '<' ? (int)strtol(line + 1, &text, 10) : 0;
	bool has_priority = *line == '<' && *text == '>';
	priority = has_priority ? priority & (LOG_FACMASK | LOG_PRIMASK) : LOG_WARNING;
	sim_log_at(machine, LOG_FAC(priority) ? priority : priority | LOG_USER,
		   has_priority ? text + 1 : line);
}

static void take_writes(struct sim_machine *machine, const struct kmsg_reader *reader)
{
	while (reader->may_write) {
		char line[SIM_LINE_SIZE];
		ssize_t length = recv(reader->writer, line, sizeof(line) - 1, MSG_DONTWAIT);
		/* A close with records unread gives this error once, ahead of what was written. */
		if (length < 0 && errno == ECONNRESET)
			continue;
		if (length <= 0)
			return;
		line[length - (line[length - 1] == '\n')] = '\0';
		log_write(machine, line);
	}
}

void kmsg_collect_writes(struct supervisor *supervisor)
{
	for (const struct kmsg_reader *reader = supervisor->kmsg_readers; reader;
	     reader = reader->next)
		take_writes(supervisor->machine, reader);
}

void kmsg_deliver(struct supervisor *supervisor, bool looks_for_closes)
{
	kmsg_collect_writes(supervisor);
	/* This runs for every call, so it asks about a reader only when there is news. */
	for (struct kmsg_reader **link = &supervisor->kmsg_readers; *link;) {
		if (!looks_for_closes &&
		    (*link)->delivered == supervisor->machine->log.line_ring.count) {
			link = &(*link)->next;
			continue;
		}
		struct pollfd hangup = { .fd = (*link)->writer };
		if (poll(&hangup, 1, 0) > 0) {
			/* It may have written and closed since the writes were collected. */
			take_writes(supervisor->machine, *link);
			remove_reader(link);
			continue;
		}
		deliver(supervisor->machine, *link);
		link = &(*link)->next;
	}
}

void kmsg_close_all(struct supervisor *supervisor)
{
	while (supervisor->kmsg_readers)
		remove_reader(&supervisor->kmsg_readers);
}

/* The reader behind the call's first argument, or NULL. */
static struct kmsg_reader *reader_of(const struct trapped_call *call)
{
	char target[PATH_MAX];
	struct kmsg_reader *reader = call->supervisor->kmsg_readers;
	if (!reader || !caller_fd_target(&call->caller, (int)call->args[0], target))
		return NULL;
	while (reader && strcmp(reader->target, target) != 0)
		reader = reader->next;
	return reader;
}

static bool move_reader(const struct trapped_call *call, struct kmsg_reader *reader, bool to_end)
{
	int fd = caller_borrow_fd(&call->caller, (int)call->args[0]);
	if (fd < 0)
		return false;
	char first_byte;
	while (recv(fd, &first_byte, 1, MSG_DONTWAIT) > 0)
		continue;
	close(fd);
	const struct sim_machine *machine = call->supervisor->machine;
	const struct sim_ring *ring = &machine->log.line_ring;
	reader->delivered = to_end ? ring->count : sim_ring_start(ring);
	reader->overrun = false;
	deliver(machine, reader);
	return true;
}

struct syscall_answer answer_lseek(struct trapped_call *call)
{
	struct kmsg_reader *reader = reader_of(call);
	return reader && move_reader(call, reader, (int)call->args[2] == SEEK_END)
		       ? answer_value(0)
		       : answer_kernel();
}

/* A reader that was left behind gets EPIPE once, and goes on from the oldest record. */
struct syscall_answer answer_read(struct trapped_call *call)
{
	struct kmsg_reader *reader = reader_of(call);
	if (!reader)
		return answer_kernel();
	deliver(call->supervisor->machine, reader);
	return reader->overrun && move_reader(call, reader, false) ? answer_value(-EPIPE)
								   : answer_kernel();
}

/* The other way to the log is not simulated, and must not show the host's. */
struct syscall_answer answer_syslog(struct trapped_call *call)
{
	return answer_value(is_denied(call) ? -EPERM : -ENOSYS);
}
