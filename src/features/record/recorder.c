// SPDX-License-Identifier: MIT
/* The program behind `rmtool record`: rmtool-record FILE keep|replace COMMAND... */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "features/record/digest.h"
#include "lib/base/clock.h"
#include "lib/base/output_file.h"
#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/host/kernel_log.h"

#define NOTHING_RECORDED "nothing was recorded: the command ran no rmtool that asked the driver"
#define LOG_PATIENCE (2 * SECOND)
#define SIZE_CHECK (200 * MILLISECOND)

enum {
	EXIT_BY_SIGNAL = 128
};

static void say(const char *line)
{
	char printable[2048];
	text_printable(printable, sizeof(printable), line);
	fprintf(stderr, "rmtool: %s\n", printable);
}

static size_t size_of(int fd)
{
	struct stat facts;
	return fstat(fd, &facts) == 0 ? (size_t)facts.st_size : 0;
}

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

/* Once the command has ended, a signal lets the recording be saved, unless its pipe has stalled. */
static void prepare_to_save(const sigset_t *mask, int earlier_signal)
{
	const struct sigaction action = { .sa_handler = output_stop_waiting,
					  .sa_flags = SA_RESTART };
	for (size_t i = 0; i < COUNT(ending_signals); i++)
		sigaction(ending_signals[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (earlier_signal)
		output_stop_waiting(earlier_signal);
}

/* Passes signals on, so that the command stops and its recording is still saved. */
static int await_end(pid_t pid, int log, const sigset_t *signals, int *last_signal)
{
	int wait_status = 0;
	while (waitpid(pid, &wait_status, WNOHANG) == 0) {
		siginfo_t signal;
		struct timespec limit = clock_timespec(SIZE_CHECK);
		bool is_ending =
			sigtimedwait(signals, &signal, &limit) > 0 && signal.si_signo != SIGCHLD;
		if (is_ending)
			*last_signal = signal.si_signo;
		/* A terminal's signals reach the command by themselves. */
		if (is_ending && signal.si_code != SI_KERNEL)
			kill(pid, signal.si_signo);
		if (size_of(log) > LOG_MAX_SIZE)
			fcntl(log, F_ADD_SEALS, F_SEAL_GROW);
	}
	return WIFSIGNALED(wait_status) ? EXIT_BY_SIGNAL + WTERMSIG(wait_status)
					: WEXITSTATUS(wait_status);
}

static enum rmt_status run(char *const *command, int log, int *exit_status, struct rmt_error *err)
{
	setenv(LOG_VARIABLE, formatted("/proc/%d/fd/%d", getpid(), log).text, true);

	sigset_t signals;
	sigset_t before;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < COUNT(ending_signals); i++)
		sigaddset(&signals, ending_signals[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);
	posix_spawnattr_t attributes;
	pid_t pid = 0;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &before);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int errnum = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);
	posix_spawnattr_destroy(&attributes);
	if (errnum)
		return fail_errno(err, errnum, "cannot run %.250s", command[0]);
	int last_signal = 0;
	*exit_status = await_end(pid, log, &signals, &last_signal);
	prepare_to_save(&before, last_signal);
	return RMT_OK;
}

/* Returns whether the driver has logged anything but its own loading. */
static bool read_kernel_log(void)
{
	static struct kernel_log kernel;
	static char record[KERNEL_RECORD_SIZE];
	bool has_news = false;
	int64_t until = clock_now() + LOG_PATIENCE;
	size_t length = kernel_log_open(&kernel, NULL) == RMT_OK;
	while (length && clock_now() < until) {
		kernel_log_read(&kernel, record, &length, NULL);
		has_news |= length && !memmem(record, length, KERNEL_LOG_DRIVER_LOADS,
					      strlen(KERNEL_LOG_DRIVER_LOADS));
	}
	kernel_log_close(&kernel);
	return has_news;
}

/* Whatever the command was, a bug report needs what the driver logged before and during it. */
static void add_kernel_log(int log)
{
	size_t size = size_of(log);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, log, 0);
	if (bytes == MAP_FAILED)
		return;
	bool lacks_it = memmem(bytes, size, "nvidia", strlen("nvidia")) &&
			!memmem(bytes, size, KERNEL_LOG, strlen(KERNEL_LOG));
	munmap(bytes, size);
	if (!lacks_it || !read_kernel_log())
		return;
	/* From here on, what this process reads goes into the recording too. */
	log_join();
	read_kernel_log();
}

static enum rmt_status save(struct digest *digest, int log, char *const *command,
			    struct output_file *file, struct rmt_error *err)
{
	add_kernel_log(log);
	digest->ended = clock_now();
	digest->log_size = size_of(log);
	if (!digest->log_size)
		return fail(err, RMT_ERR_FAILED, NOTHING_RECORDED);
	digest->log = mmap(NULL, digest->log_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, log, 0);
	if (digest->log == MAP_FAILED)
		return fail(err, RMT_ERR_FAILED, "cannot read the log back: %s", strerror(errno));
	/* Requests that were under way when the log was sealed did not hang. */
	if (digest->log_size > LOG_MAX_SIZE)
		digest->ended = 0;
	size_t entries = digest_read(digest);
	if (entries)
		digest_write(digest, command, file->stream);
	digest_free(digest);
	munmap(digest->log, digest->log_size);
	if (!entries)
		return fail(err, RMT_ERR_FAILED, NOTHING_RECORDED);
	if (digest->is_full || !digest->ended)
		say("the recording reached its size limit, and lacks the command's end");
	return output_file_commit(file, err);
}

static enum rmt_status record(char **words, int *exit_status, struct rmt_error *err)
{
	struct digest digest = { .keeps_names = strcmp(words[1], "keep") == 0 };
	struct output_file file;
	enum rmt_status status = output_file_open_with(
		&file, words[0], (struct output_options){ .uses.program = words + 2 }, err);
	if (status)
		return status;
	int log = memfd_create("rmtool-record", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	status = log < 0 ? fail(err, RMT_ERR_FAILED, "cannot make a log: %s", strerror(errno))
			 : run(words + 2, log, exit_status, err);
	if (!status)
		status = save(&digest, log, words + 2, &file, err);
	if (log >= 0)
		close(log);
	output_file_close(&file);
	return status;
}

int main(int count, char **words)
{
	struct rmt_error err;
	int exit_status = 0;
	enum rmt_status status =
		count > 3 ? record(words + 1, &exit_status, &err)
			  : fail(&err, RMT_ERR_ARGUMENT, "this program is run by rmtool record");
	if (status)
		say(err.message);
	return exit_status ? exit_status : exit_status_of(status);
}
