// SPDX-License-Identifier: MIT
/* The command's life: its start under the filter, its signals, and what it leaves behind. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/supervisor/command.h"
#include "sim/supervisor/filter.h"
#include "sim/supervisor/supervisor.h"

/* As a shell has them. */
enum {
	EXIT_SIGNAL_BASE = 128,
};

/* A process that sleeps unkillably is left after this long. */
#define KILL_PATIENCE SECOND

union fd_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static sigset_t handled_signals(void)
{
	static const int numbers[] = { SIGCHLD, SIGINT,	 SIGTERM, SIGHUP,
				       SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < COUNT(numbers); i++)
		sigaddset(&set, numbers[i]);
	return set;
}

void sim_block_signals(void)
{
	sigset_t set = handled_signals();
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* If it is ignored, children vanish with their exit status. */
	(void)signal(SIGCHLD, SIG_DFL);
}

int command_watch_signals(void)
{
	sigset_t set = handled_signals();
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* Sends a descriptor, or the negative errno that came in its place. */
static void send_listener(int channel, int listener)
{
	union fd_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
						 .cmsg_level = SOL_SOCKET,
						 .cmsg_type = SCM_RIGHTS } };
	struct iovec data = { &listener, sizeof(listener) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	if (listener >= 0) {
		memcpy(control.space + CMSG_LEN(0), &listener, sizeof(listener));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(channel, &message, MSG_NOSIGNAL) < 0 || listener < 0)
		_exit(EXIT_FAILURE);
}

static int receive_listener(int channel)
{
	int listener = -ECHILD;
	union fd_message control = { 0 };
	struct iovec data = { &listener, sizeof(listener) };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) < 0)
		return -errno;
	if (listener < 0)
		return listener;
	if (!message.msg_controllen)
		return -EMFILE;
	memcpy(&listener, control.space + CMSG_LEN(0), sizeof(listener));
	return listener;
}

static _Noreturn void become_command(char **command, bool admin, int channel)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	send_listener(channel, filter_install(admin));
	sigset_t set = handled_signals();
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	execvp(command[0], command);

	int error = errno;
	char name[256];
	text_printable(name, sizeof(name), command[0]);
	(void)fprintf(stderr, "rmtool: cannot run %s: %s\n", name, strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

enum rmt_status command_start(char **command, bool admin, pid_t *pid, int *listener,
			      struct rmt_error *err)
{
	int channel[2];
	/* Orphans become our children, so they can still be served, and are found at the end. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
		return fail_errno(err, errno, "cannot start the command");
	*pid = fork();
	if (*pid == 0)
		become_command(command, admin, channel[1]);
	int fork_error = errno;
	close(channel[1]);
	*listener = *pid < 0 ? -fork_error : receive_listener(channel[0]);
	close(channel[0]);

	if (*listener == -EBUSY)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "cannot simulate here: another run or a sandbox already answers this "
			    "process's system calls");
	if (*listener < 0)
		return fail_errno(err, -*listener,
				  "cannot start the command under seccomp user notification");
	return RMT_OK;
}

bool command_handle_signals(int signals, pid_t command, int *exit_status)
{
	struct signalfd_siginfo info;
	while (read(signals, &info, sizeof(info)) == sizeof(info)) {
		/* A terminal sends these to the whole process group, so the command has its own. */
		bool typed = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP;
		if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE && !typed)
			kill(command, (int)info.ssi_signo);
	}

	bool ended = false;
	int status = 0;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (pid != command)
			continue;
		ended = true;
		*exit_status = WIFEXITED(status) ? WEXITSTATUS(status)
						 : EXIT_SIGNAL_BASE + WTERMSIG(status);
	}
	return ended;
}

static pid_t parent_of(pid_t pid)
{
	char path[64], line[256];
	text_format(path, sizeof(path), "/proc/%d/stat", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	ssize_t length = read(fd, line, sizeof(line) - 1);
	close(fd);
	line[MAX(length, 0)] = '\0';
	/* "PID (NAME) STATE PARENT", where the name may hold anything. */
	const char *end = strrchr(line, ')');
	return end && strlen(end) > strlen(") S ") ? (pid_t)strtol(end + strlen(") S "), NULL, 10)
						   : 0;
}

/* Only children: until we reap one, its number cannot pass to another process. */
static void kill_children(void)
{
	DIR *processes = opendir("/proc");
	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && parent_of(pid) == getpid())
			kill(pid, SIGKILL);
	}
	closedir(processes);
}

void command_kill_descendants(void)
{
	for (int64_t deadline = clock_now() + KILL_PATIENCE; clock_now() < deadline;) {
		pid_t reaped = waitpid(-1, NULL, WNOHANG | __WALL);
		if (reaped < 0)
			return;
		if (reaped > 0) {
			deadline = clock_now() + KILL_PATIENCE;
			continue;
		}
		kill_children();
		clock_sleep_until(clock_now() + 2 * MILLISECOND);
	}
}
