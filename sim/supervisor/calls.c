// SPDX-License-Identifier: MIT
/* Receives system calls, hands each to its handler, and answers or holds it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "sim/supervisor/attributes.h"
#include "sim/supervisor/calls.h"
#include "sim/supervisor/kmsg.h"
#include "sim/supervisor/listing.h"
#include "sim/supervisor/lookups.h"
#include "sim/supervisor/nodes.h"

struct held_call {
	struct held_call *next;
	struct seccomp_notif request;
	uint64_t retry_ns;
	struct sim_progress progress;
};

static struct syscall_answer on_openat(struct trapped_call *call)
{
	return answer_open(call, (int)call->args[0], call->args[1], (int)call->args[2]);
}

static struct syscall_answer on_openat2(struct trapped_call *call)
{
	struct open_how how;
	if (call->args[3] < sizeof(how) ||
	    !sim_caller_read(&call->caller, call->args[2], &how, sizeof(how)))
		return answer_kernel();
	return answer_open(call, (int)call->args[0], call->args[1], (int)how.flags);
}

static struct syscall_answer on_fstat(struct trapped_call *call)
{
	return answer_stat(call, (int)call->args[0], 0, AT_EMPTY_PATH, call->args[1]);
}

static struct syscall_answer on_fstatat(struct trapped_call *call)
{
	return answer_stat(call, (int)call->args[0], call->args[1], (int)call->args[3],
			   call->args[2]);
}

static struct syscall_answer on_faccessat(struct trapped_call *call)
{
	return answer_access(call, (int)call->args[0], call->args[1], (int)call->args[2], 0);
}

static struct syscall_answer on_faccessat2(struct trapped_call *call)
{
	return answer_access(call, (int)call->args[0], call->args[1], (int)call->args[2],
			     (int)call->args[3]);
}

static struct syscall_answer on_readlinkat(struct trapped_call *call)
{
	return answer_readlink(call, (int)call->args[0], call->args[1], call->args[2],
			       (int)call->args[3]);
}

static struct syscall_answer on_getxattr(struct trapped_call *call)
{
	return answer_getxattr(call, 0);
}

static struct syscall_answer on_lgetxattr(struct trapped_call *call)
{
	return answer_getxattr(call, AT_SYMLINK_NOFOLLOW);
}

/* aarch64 has only the forms that take a directory. */
#ifdef SYS_open
static struct syscall_answer on_open(struct trapped_call *call)
{
	return answer_open(call, AT_FDCWD, call->args[0], (int)call->args[1]);
}

static struct syscall_answer on_creat(struct trapped_call *call)
{
	return answer_open(call, AT_FDCWD, call->args[0], O_WRONLY | O_CREAT | O_TRUNC);
}

static struct syscall_answer on_stat(struct trapped_call *call)
{
	return answer_stat(call, AT_FDCWD, call->args[0], 0, call->args[1]);
}

static struct syscall_answer on_lstat(struct trapped_call *call)
{
	return answer_stat(call, AT_FDCWD, call->args[0], AT_SYMLINK_NOFOLLOW, call->args[1]);
}

static struct syscall_answer on_access(struct trapped_call *call)
{
	return answer_access(call, AT_FDCWD, call->args[0], (int)call->args[1], 0);
}

static struct syscall_answer on_readlink(struct trapped_call *call)
{
	return answer_readlink(call, AT_FDCWD, call->args[0], call->args[1], (int)call->args[2]);
}
#endif

const struct call_handler call_handlers[] = {
	{ SYS_ioctl, answer_ioctl, FILTER_DRIVER_IOCTL },
	{ SYS_mmap, answer_mmap, FILTER_FILE_MAPPING },
	{ SYS_lseek, answer_lseek, FILTER_SEEK_TO_AN_END },
	{ SYS_read, answer_read, FILTER_KMSG_FD },
	{ SYS_write, answer_write, FILTER_SHORT_WRITE },
	{ SYS_pwrite64, answer_write, FILTER_SHORT_WRITE },
	{ SYS_writev, answer_writev, FILTER_SHORT_WRITE },
	{ SYS_utimensat, answer_utimensat },
	{ SYS_syslog, answer_syslog },
	{ SYS_openat, on_openat },
	{ SYS_openat2, on_openat2 },
	{ SYS_fstat, on_fstat },
	{ SYS_newfstatat, on_fstatat },
	{ SYS_statx, answer_statx },
	{ SYS_faccessat, on_faccessat },
	{ SYS_faccessat2, on_faccessat2 },
	{ SYS_readlinkat, on_readlinkat },
	{ SYS_getxattr, on_getxattr },
	{ SYS_lgetxattr, on_lgetxattr },
	{ SYS_getdents64, answer_getdents },
#ifdef SYS_open
	{ SYS_open, on_open },
	{ SYS_creat, on_creat },
	{ SYS_stat, on_stat },
	{ SYS_lstat, on_lstat },
	{ SYS_access, on_access },
	{ SYS_readlink, on_readlink },
#endif
	{ 0 },
};

/* Answers the call with the new descriptor. Returns 0, or a negative errno to answer with. */
static int send_fd(const struct trapped_call *call, struct syscall_answer answer)
{
	struct seccomp_notif_addfd addition = {
		.id = call->id,
		.flags = SECCOMP_ADDFD_FLAG_SEND,
		.srcfd = (uint32_t)answer.value,
		.newfd_flags = answer.close_on_exec ? O_CLOEXEC : 0,
	};
	int result = ioctl(call->supervisor->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
	result = result < 0 ? -errno : 0;
	close((int)answer.value);
	return result;
}

static void send_answer(const struct trapped_call *call, struct syscall_answer answer)
{
	if (answer.kind == ANSWER_FD) {
		answer = answer_value(send_fd(call, answer));
		if (!answer.value)
			return;
	}
	struct seccomp_notif_resp response = { .id = call->id };
	if (answer.kind == ANSWER_KERNEL)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (answer.value < 0)
		response.error = (int32_t)answer.value;
	else
		response.val = answer.value;
	/* Fails only if the caller has died. */
	(void)ioctl(call->supervisor->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Returns whether the call is held, and then `pending` says how. */
static bool handle(struct supervisor *supervisor, struct held_call *pending, bool repeated)
{
	const struct seccomp_notif *request = &pending->request;
	struct trapped_call call = {
		.supervisor = supervisor,
		.caller = { .supervisor = supervisor,
			    .thread = (pid_t)request->pid,
			    .admin = supervisor->admin,
			    .progress = pending->progress,
			    .call_id = request->id,
			    .fd = (int)request->data.args[0] },
		.id = request->id,
		.repeated = repeated,
	};
	memcpy(call.args, request->data.args, sizeof(call.args));

	const struct call_handler *handler = call_handlers;
	while (handler->answer && handler->number != request->data.nr)
		handler++;
	struct syscall_answer answer = handler->answer ? handler->answer(&call) : answer_kernel();
	if (answer.kind != ANSWER_LATER) {
		send_answer(&call, answer);
		return false;
	}
	pending->retry_ns = call.caller.retry_ns;
	pending->progress = call.caller.progress;
	return true;
}

static void hold(struct supervisor *supervisor, const struct held_call *pending)
{
	struct held_call *held = malloc(sizeof(*held));
	if (!held) {
		send_answer(&(struct trapped_call){ .supervisor = supervisor,
						    .id = pending->request.id },
			    answer_value(-ENOMEM));
		return;
	}
	*held = *pending;
	held->next = supervisor->held;
	supervisor->held = held;
}

void calls_answer_next(struct supervisor *supervisor)
{
	struct held_call pending = { 0 };
	if (ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_RECV, &pending.request) < 0)
		return;
	/* What the caller did before this call must have taken effect. */
	files_collect_closed(supervisor);
	kmsg_collect_writes(supervisor);
	if (handle(supervisor, &pending, false))
		hold(supervisor, &pending);
}

static bool stays_held(struct supervisor *supervisor, struct held_call *held, uint64_t now_ns)
{
	if (held->retry_ns > now_ns)
		return true;
	return !ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &held->request.id) &&
	       handle(supervisor, held, true);
}

static struct held_call *reversed(struct held_call *list)
{
	struct held_call *result = NULL;
	for (struct held_call *next; list; list = next) {
		next = list->next;
		list->next = result;
		result = list;
	}
	return result;
}

/* The oldest goes first, so that the first to wait for a lock is the first to get it. */
uint64_t calls_retry(struct supervisor *supervisor, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	struct held_call *held = reversed(supervisor->held);
	supervisor->held = NULL;
	for (struct held_call *next; held; held = next) {
		next = held->next;
		if (!stays_held(supervisor, held, now_ns)) {
			free(held);
			continue;
		}
		next_ns = MIN(next_ns, held->retry_ns);
		held->next = supervisor->held;
		supervisor->held = held;
	}
	return next_ns;
}

void calls_forget(struct supervisor *supervisor)
{
	while (supervisor->held) {
		struct held_call *held = supervisor->held;
		supervisor->held = held->next;
		free(held);
	}
}
