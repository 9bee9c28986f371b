// SPDX-License-Identifier: MIT
#include "lib/base/output_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum {
	LOOK_MICROSECONDS = 50000,
	PATIENCE_MILLISECONDS = 200,
};

static _Atomic int extra_pipe = -1, ending_signal;

bool output_is_unread(FILE *stream)
{
	int errnum = errno;
	struct stat file;
	struct pollfd end = { fileno(stream) };
	bool is_unread = fstat(end.fd, &file) == 0 &&
			 (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)) &&
			 ((ferror(stream) && errnum == EPIPE) || poll(&end, 1, 0) > 0);
	errno = errnum;
	return is_unread;
}

enum rmt_status output_flush(FILE *stream, struct rmt_error *err)
{
	if ((fflush(stream) == 0 && !ferror(stream)) || output_is_unread(stream))
		return RMT_OK;
	return fail(err, RMT_ERR_FAILED, "cannot write the output: %s", strerror(errno));
}

void output_set_extra_pipe(int fd)
{
	extra_pipe = fd;
}

/* The interrupted write is paused meanwhile, so any progress of the reader leaves room. */
static bool has_stalled(int fd)
{
	return fd >= 0 && poll(&(struct pollfd){ fd, POLLOUT }, 1, PATIENCE_MILLISECONDS) == 0;
}

bool output_await_room(int fd)
{
	sigset_t pending;
	while (has_stalled(fd))
		if (sigpending(&pending) == 0 &&
		    (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM)))
			return false;
	return true;
}

static void look_later(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = LOOK_MICROSECONDS }, NULL);
}

/* The kernel restarts the interrupted write, which then finds /dev/null under its number. */
static void drop_stalled_outputs(int alarm)
{
	(void)alarm;
	int saved_errno = errno;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		int nowhere = has_stalled(fd) ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
		if (nowhere >= 0) {
			dup2(nowhere, fd);
			close(nowhere);
		}
	}
	/* Another thread may be its writer, and that write would not be restarted. */
	if (has_stalled(extra_pipe)) {
		signal(ending_signal, SIG_DFL);
		raise(ending_signal);
	}
	look_later();
	errno = saved_errno;
}

void output_stop_waiting(int signal)
{
	const struct sigaction action = { .sa_handler = drop_stalled_outputs,
					  .sa_flags = SA_RESTART };
	ending_signal = signal;
	sigaction(SIGALRM, &action, NULL);
	look_later();
}
