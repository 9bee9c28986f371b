// SPDX-License-Identifier: MIT
#include "runtime/worker/worker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/descriptors.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "runtime/worker/wakeup.h"

/* How long to wait for exits. The last close of a GPU can take longer, and ends without us. */
#define EXIT_PATIENCE (250 * MILLISECOND)

void *shared_allocate(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

void shared_free(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

static _Noreturn void become_worker(pid_t front, struct running_calls *calls, void (*run)(void *),
				    void *context)
{
	/* Ctrl-C reaches the whole group, but it is the front that decides when to stop. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() == front) {
		drop_descriptors(0);
		calls_report_to(calls);
		run(context);
	}
	_exit(0);
}

enum rmt_status worker_start(struct worker *worker, const char *title, void (*run)(void *context),
			     void *context, struct rmt_error *err)
{
	struct running_calls *calls = shared_allocate(sizeof(*calls));
	if (!calls)
		return fail(err, RMT_ERR_FAILED, "cannot start a worker: out of memory");
	text_copy(calls->title, sizeof(calls->title), title);
	pid_t front = getpid();
	pid_t pid = fork();
	if (pid == 0)
		become_worker(front, calls, run, context);
	if (pid < 0) {
		error_set(err, RMT_ERR_FAILED, "cannot start a worker for %s: %s", title,
			  strerror(errno));
		shared_free(calls, sizeof(*calls));
		return RMT_ERR_FAILED;
	}
	*worker = (struct worker){ .pid = pid, .calls = calls };
	return RMT_OK;
}

bool worker_has_ended(struct worker *worker)
{
	if (worker->pid && !worker->has_ended)
		worker->has_ended = waitpid(worker->pid, &worker->wait_status, WNOHANG) != 0;
	return worker->has_ended;
}

bool worker_is_stopped(const struct worker *worker)
{
	siginfo_t info = { 0 };
	return worker->pid &&
	       waitid(P_PID, worker->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid;
}

enum rmt_status worker_explain_end(const struct worker *worker, struct rmt_error *err)
{
	if (WIFSIGNALED(worker->wait_status))
		return fail(err, RMT_ERR_FAILED, "its worker process died: %s",
			    strsignal(WTERMSIG(worker->wait_status)));
	return fail(err, RMT_ERR_FAILED, "its worker process ended early, with status %d",
		    WEXITSTATUS(worker->wait_status));
}

void worker_name_running_call(const struct worker *worker, struct rmt_error *err)
{
	char call[160];
	if (worker->calls && calls_describe_running(worker->calls, call, sizeof(call)))
		text_append(err->message, sizeof(err->message), " (%s)", call);
}

void worker_explain_silence(const struct worker *worker, struct rmt_error *err)
{
	worker_name_running_call(worker, err);
	text_append(err->message, sizeof(err->message),
		    "; look for Xid in the kernel log, or allow a longer deadline");
}

static bool any_is_leaving(struct worker *workers, size_t count)
{
	bool leaving = false;
	for (struct worker *worker = workers; worker < workers + count; worker++)
		leaving |= worker->pid && !worker_has_ended(worker) && !worker->is_stuck;
	return leaving;
}

/* The pids of killed workers that have not been reaped, with 0 in the free places. */
static pid_t killed[4 * RMT_MAX_GPUS];

static void kill_and_remember(pid_t pid)
{
	size_t place = 0;
	kill(pid, SIGKILL);
	while (place < COUNT(killed) - 1 && killed[place])
		place++;
	killed[place] = pid;
}

bool workers_reap_killed(void)
{
	bool remains = false;
	for (pid_t *pid = killed; pid < killed + COUNT(killed); pid++) {
		if (*pid && waitpid(*pid, NULL, WNOHANG) != 0)
			*pid = 0;
		remains |= *pid != 0;
	}
	return remains;
}

void workers_finish(struct worker *workers, size_t count)
{
	struct eventcount eventcount = { 0 };
	int64_t until = clock_now() + EXIT_PATIENCE;
	wakeup_use(&eventcount);
	for (;;) {
		uint32_t signals = eventcount_read(&eventcount);
		if (!any_is_leaving(workers, count) || clock_now() >= until)
			break;
		wakeup_wait(&eventcount, signals, until);
	}
	wakeup_use(NULL);
	calls_print();
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		if (worker->pid && !worker->has_ended)
			kill_and_remember(worker->pid);
		shared_free(worker->calls, sizeof(*worker->calls));
		*worker = (struct worker){ 0 };
	}
}
