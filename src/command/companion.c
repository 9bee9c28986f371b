// SPDX-License-Identifier: MIT
#include "command/companion.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/output_stream.h"
#include "lib/base/thread.h"
#include "lib/base/util.h"

/* A program that ends later than this after a signal did not end because of it. */
#define SIGNAL_MEMORY (10 * SECOND)

/* The exit statuses that a shell uses. */
enum {
	CANNOT_RUN = 126,
	NOT_FOUND = 127,
	SIGNALLED = 128,
};

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };

/* The state is static, since signal handlers take no context. */
static struct {
	struct sigaction inherited[COUNT(passed_signals)], inherited_for_children;
	pid_t front, pid;
	pthread_t waiter;
	bool has_waiter;
	_Atomic int64_t end_time;
	_Atomic int ending_signal; /* the latest that asked the program to end */
	_Atomic int64_t signal_time;
	int wait_status;
} companion;

void companion_prepare(void)
{
	for (size_t i = 0; i < COUNT(passed_signals); i++)
		sigaction(passed_signals[i], NULL, &companion.inherited[i]);
	sigaction(SIGCHLD, NULL, &companion.inherited_for_children);
}

static void restore_signals(void)
{
	for (size_t i = 0; i < COUNT(passed_signals); i++)
		sigaction(passed_signals[i], &companion.inherited[i], NULL);
}

/* While the program runs, it alone decides what a signal means. */
static void hurry_if_told_to_end(void)
{
	if (companion.ending_signal && companion.end_time &&
	    companion.end_time < companion.signal_time + SIGNAL_MEMORY)
		output_stop_waiting(companion.ending_signal);
}

/* A terminal signals the whole group by itself. Workers that start later inherit this handler. */
static void pass_on(int signal, siginfo_t *info, void *context)
{
	(void)context;
	int saved_errno = errno;
	/* A hang-up is the exception: the terminal sends it only to the session's leader. */
	bool has_reached_it =
		info->si_code == SI_KERNEL && (signal != SIGHUP || getsid(0) != companion.front);
	if (!has_reached_it && info->si_pid != companion.pid && getpid() == companion.front)
		kill(companion.pid, signal);
	if (signal != SIGUSR1 && signal != SIGUSR2 && getpid() == companion.front) {
		companion.signal_time = clock_now();
		companion.ending_signal = signal;
		hurry_if_told_to_end();
	}
	errno = saved_errno;
}

static void mark_end(void)
{
	int64_t unset = 0;
	atomic_compare_exchange_strong(&companion.end_time, &unset, clock_now());
	hurry_if_told_to_end();
}

/* Waits for the end but does not reap, so that pass_on() never meets a reused pid. */
static void *note_end(void *context)
{
	siginfo_t info;
	TEMP_FAILURE_RETRY(waitid(P_PID, companion.pid, &info, WEXITED | WNOWAIT));
	mark_end();
	return context;
}

static _Noreturn void become_program(char **words, const sigset_t *mask, int report)
{
	restore_signals();
	sigaction(SIGCHLD, &companion.inherited_for_children, NULL);
	pthread_sigmask(SIG_SETMASK, mask, NULL);
	execvp(*words, words);
	int errnum = errno;
	_exit(write(report, &errnum, sizeof(errnum)) < 0 ? CANNOT_RUN : NOT_FOUND);
}

/* Returns 0 or an errno. */
static int spawn(char **words)
{
	const struct sigaction action = { .sa_sigaction = pass_on,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	int ends[2];
	sigset_t all;
	sigset_t before;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	companion.front = getpid();
	companion.pid = fork();
	if (companion.pid == 0)
		become_program(words, &before, ends[1]);
	int errnum = companion.pid < 0 ? errno : 0;
	for (size_t i = 0; !errnum && i < COUNT(passed_signals); i++)
		sigaction(passed_signals[i], &action, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	if (!errnum && TEMP_FAILURE_RETRY(read(ends[0], &errnum, sizeof(errnum))) > 0)
		companion_finish();
	close(ends[0]);
	return errnum;
}

enum rmt_status companion_start(char **words, int *status, struct rmt_error *err)
{
	int errnum = spawn(words);
	if (errnum) {
		*status = errnum == ENOENT ? NOT_FOUND : CANNOT_RUN;
		return fail(err, RMT_ERR_FAILED, "cannot run %.250s: %s", *words, strerror(errnum));
	}
	/* A reader of our output that has gone must not orphan the program. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	companion.has_waiter = thread_start(&companion.waiter, note_end, NULL) == 0;
	return RMT_OK;
}

int64_t companion_end_time(void)
{
	siginfo_t info = { 0 };
	if (!companion.end_time &&
	    (waitid(P_PID, companion.pid, &info, WEXITED | WNOWAIT | WNOHANG) < 0 || info.si_pid))
		mark_end();
	return companion.end_time;
}

int companion_finish(void)
{
	if (companion.has_waiter)
		pthread_join(companion.waiter, NULL);
	else
		note_end(NULL);
	restore_signals();
	TEMP_FAILURE_RETRY(waitpid(companion.pid, &companion.wait_status, 0));
	return WIFSIGNALED(companion.wait_status) ? SIGNALLED + WTERMSIG(companion.wait_status)
						  : WEXITSTATUS(companion.wait_status);
}

/* A shell stops its script at Ctrl-C only if its child died of SIGINT. */
void companion_share_fate(void)
{
	if (!WIFSIGNALED(companion.wait_status))
		return;
	/* Our core dump would replace the program's. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(WTERMSIG(companion.wait_status), SIG_DFL);
	raise(WTERMSIG(companion.wait_status));
}

enum rmt_status companion_commit(struct invocation *call, struct output_file *file, bool has_failed,
				 struct rmt_error *err)
{
	bool was_said = file->keeps_older;
	file->keeps_older |= has_failed;
	enum rmt_status status = output_file_commit(file, err);
	if (*file->kept && !was_said)
		remarkf(call, "this run failed, so the older output is kept as %s", file->kept);
	return status;
}
