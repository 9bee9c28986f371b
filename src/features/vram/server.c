// SPDX-License-Identifier: MIT
#include "features/vram/server.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/deadline.h"
#include "lib/base/text.h"

/* Swap takes all its memory twice: once on trial. */
#define LONGEST_START (300 * SECOND)

enum {
	ACTIVATION_FD = 3, /* where socket activation puts the listener */
	CANNOT_RUN = 127,
};

static _Noreturn void become_nbdkit(const char *const *arguments, int listener,
				    const sigset_t *blocked)
{
	setenv("LISTEN_PID", formatted("%d", getpid()).text, true);
	setenv("LISTEN_FDS", "1", true);
	unsetenv("NOTIFY_SOCKET");
	/* Ctrl-C must reach only us, who know whether it is safe to stop. */
	setsid();
	sigprocmask(SIG_UNBLOCK, blocked, NULL);
	if (dup2(listener, ACTIVATION_FD) >= 0 && fcntl(ACTIVATION_FD, F_SETFD, 0) == 0)
		execvp(arguments[0], (char *const *)arguments);
	_exit(CANNOT_RUN);
}

static void tell_systemd_we_are_ready(void)
{
	static const char message[] = "READY=1";
	const char *path = secure_getenv("NOTIFY_SOCKET");
	struct endpoint manager;
	if (!path || endpoint_of_path(path, &manager, NULL))
		return;
	if (*path == '@')
		manager.address.local.sun_path[0] = '\0';
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return;
	sendto(fd, message, strlen(message), 0, &manager.address.any,
	       offsetof(struct sockaddr_un, sun_path) + strlen(path));
	close(fd);
}

/* Returns its wait status, or -1 if it is still running. */
static int await_end(const struct disk_server *server, int64_t patience)
{
	int status = 0;
	for (int64_t until = clock_now() + patience; clock_now() < until;
	     clock_sleep_until(clock_now() + 5 * MILLISECOND))
		if (waitpid(server->pid, &status, WNOHANG) == server->pid)
			return status;
	return -1;
}

/* Its group has the child in which it tries the device, but is made only just after the fork. */
static void send_signal(const struct disk_server *server, int number)
{
	if (kill(-server->pid, number) != 0)
		kill(server->pid, number);
}

/* nbdkit waits for idle clients to leave, but there is nothing for it to save. */
static void stop(const struct disk_server *server)
{
	send_signal(server, SIGTERM);
	if (await_end(server, DEFAULT_DEADLINE) < 0) {
		send_signal(server, SIGKILL);
		await_end(server, DEFAULT_DEADLINE);
	}
}

static enum rmt_status explain_end(struct disk_server *server, int status, struct rmt_error *err)
{
	if (WIFSIGNALED(status))
		return fail(err, RMT_ERR_FAILED, "nbdkit died (%s), and the disk is gone",
			    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == CANNOT_RUN)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "cannot run nbdkit; install it");
	server->has_said_why = WEXITSTATUS(status) != 0;
	return fail(err, RMT_ERR_FAILED, "nbdkit %s",
		    server->has_said_why ? "failed" : "was stopped");
}

static enum rmt_status await_answer(struct disk_server *server, struct rmt_error *err)
{
	sigset_t stops = server->awaited;
	sigdelset(&stops, SIGCHLD);
	struct pollfd signals = { signalfd(-1, &stops, SFD_CLOEXEC), POLLIN };
	enum rmt_status status =
		disk_ask(&server->endpoint, LONGEST_START, signals.fd, &server->facts, err);
	server->was_stopped = status && poll(&signals, 1, 0) > 0;
	if (signals.fd >= 0)
		close(signals.fd);
	if (server->was_stopped)
		stop(server);
	if (!status || server->was_stopped)
		return RMT_OK;
	int end = await_end(server, SECOND);
	if (end < 0)
		stop(server);
	return end < 0 ? status : explain_end(server, end, err);
}

enum rmt_status server_start(struct disk_server *server, const char *const *parameters,
			     bool is_swap, struct rmt_error *err)
{
	/* Swap must outlive us: its pages exist nowhere else. */
	const char *arguments[MAX_PARAMETERS + 4] = {
		"nbdkit", is_swap ? "--foreground" : "--exit-with-parent", server->plugin
	};
	for (size_t i = 0; i < MAX_PARAMETERS && parameters[i]; i++)
		arguments[3 + i] = parameters[i];
	int listener = -1;
	enum rmt_status status = endpoint_listen(&server->endpoint, &listener, err);
	if (status)
		return status;
	sigemptyset(&server->awaited);
	sigaddset(&server->awaited, SIGINT);
	sigaddset(&server->awaited, SIGTERM);
	sigaddset(&server->awaited, SIGHUP);
	sigaddset(&server->awaited, SIGCHLD);
	sigprocmask(SIG_BLOCK, &server->awaited, NULL);
	signal(SIGCHLD, SIG_DFL);
	server->pid = fork();
	if (server->pid == 0)
		become_nbdkit(arguments, listener, &server->awaited);
	close(listener);
	status = server->pid < 0 ? fail(err, RMT_ERR_FAILED, "cannot start a process for nbdkit")
				 : await_answer(server, err);
	if (status || server->was_stopped)
		endpoint_remove(&server->endpoint);
	else
		tell_systemd_we_are_ready();
	return status;
}

/* One that does not answer may well have a client. */
static bool may_hold_swap(const struct disk_server *server)
{
	struct disk_facts facts;
	return server->facts.is_swap &&
	       (disk_ask(&server->endpoint, DEFAULT_DEADLINE, -1, &facts, NULL) ||
		facts.counts[COUNT_CLIENTS]);
}

enum rmt_status server_attend(struct disk_server *server, void (*say)(const char *line),
			      struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	for (int end = 0;;) {
		int signal = sigwaitinfo(&server->awaited, NULL);
		if (waitpid(server->pid, &end, WNOHANG) == server->pid) {
			status = explain_end(server, end, err);
			break;
		}
		if (signal < 0 || signal == SIGCHLD)
			continue;
		if (!may_hold_swap(server)) {
			stop(server);
			break;
		}
		say(formatted("not stopping while swap is attached: run swapoff and detach it, or "
			      "lose its pages with kill %d",
			      server->pid)
			    .text);
	}
	endpoint_remove(&server->endpoint);
	return status;
}
