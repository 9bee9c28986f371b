// SPDX-License-Identifier: MIT
/* rmtool-serve, which `rmtool serve` executes. Its main thread forks every worker. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "command/arguments.h"
#include "command/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/process.h"
#include "programs/serve/http/access.h"
#include "programs/serve/http/http.h"
#include "programs/serve/metrics/metrics.h"
#include "programs/serve/modules.h"
#include "programs/serve/observations.h"
#include "programs/serve/runner.h"
#include "programs/serve/server.h"
#include "runtime/worker/start_up_pages.h"

/* So that the first scrape usually has readings, but a slow GPU keeps nobody waiting. */
#define FIRST_READING_PATIENCE (3 * SECOND)
#define FAREWELL SECOND
#define HOUSEKEEPING_PERIOD SECOND
#define AMPLE_DESCRIPTORS ((rlim_t)1024)

static sigset_t handled;

static void take_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD };
	sigemptyset(&handled);
	for (size_t i = 0; i < COUNT(signals); i++)
		sigaddset(&handled, signals[i]);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &handled, NULL);
}

/* Returns the signal, or 0. */
static int sleep_until(int64_t time)
{
	struct timespec span = clock_timespec(time - clock_now());
	int signal = sigtimedwait(&handled, NULL, &span);
	return MAX(signal, 0);
}

static void keep_house(int64_t now)
{
	connections_sweep(now);
	runner_reap();
	/* The first process of a container inherits the holders that commands start. */
	while (getpid() == 1 && waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

static enum rmt_status run(struct rmt_error *err)
{
	int64_t opening = clock_now() + FIRST_READING_PATIENCE;
	int64_t next_housekeeping = 0;
	bool is_open = false;
	for (int signal = 0; signal != SIGINT && signal != SIGTERM;) {
		if (signal == SIGUSR1 || signal == SIGUSR2)
			observations_release(signal == SIGUSR1);
		int64_t now = clock_now();
		int64_t next = observations_tick(now, signal != 0);
		if (!is_open && (observations_have_settled() || now >= opening)) {
			if (modules_start(err) || http_start(err))
				return err->status;
			is_open = true;
			if (host_pid_namespace() != PID_NAMESPACE_FIRST)
				say("this is not the host's PID namespace, so jobs outside it are "
				    "missing or unnamed; use --pid=host, or hostPID in a pod");
		}
		if (now >= next_housekeeping) {
			keep_house(now);
			next_housekeeping = now + HOUSEKEEPING_PERIOD;
		}
		signal = sleep_until(next);
	}
	return RMT_OK;
}

static void stop(void)
{
	int64_t until = clock_now() + FAREWELL;
	server.is_stopping = true;
	observations_stop();
	modules_stop(until);
	while (!runner_is_idle() && clock_now() < until)
		clock_sleep_until(clock_now() + 10 * MILLISECOND);
}

static enum rmt_status read_arguments(int count, char **words, struct rmt_error *err)
{
	static const struct front front = { .say = say };
	static char **operands;
	struct command_line request = { 0 };
	operands = calloc(count + 1, sizeof(*operands));
	if (!operands)
		return fail_no_memory(err);
	if (count < 3 ||
	    arguments_parse(words + 2, operands, &front, &request, &server.call, err) ||
	    request.kind != REQUEST_RUN || request.command != &serve_command)
		return fail(err, RMT_ERR_ARGUMENT, "run this program as: rmtool serve");
	server.rmtool = words[1];
	return RMT_OK;
}

/* A pod has a name of its own, so charts pass the node's in this variable, as for dcgm-exporter. */
static void learn_host_name(void)
{
	const char *node = getenv("NODE_NAME");
	if (node && *node)
		text_copy(server.host_name, sizeof(server.host_name), node);
	else
		gethostname(server.host_name, sizeof(server.host_name) - 1);
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < AMPLE_DESCRIPTORS) {
		limit.rlim_cur = MIN(limit.rlim_max, AMPLE_DESCRIPTORS);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int count, char **words)
{
	struct rmt_error err;
	/* Each arena would keep a scrape's worth of memory. */
	mallopt(M_ARENA_MAX, 1);
	take_signals();
	learn_host_name();
	raise_descriptor_limit();
	/* Anyone may scrape, so no label may come from a process's arguments. */
	host_withhold_arguments();
	if (log_start(&err) || read_arguments(count, words, &err) || credentials_load(&err) ||
	    http_listen(&err) || modules_load(&err) || observations_start(&err)) {
		say(err.message);
		log_flush();
		return exit_status_of(err.status);
	}
	metrics_prepare();
	/* Loading the TLS library alone touches 2 MiB that plain HTTP never needs again. */
	release_start_up_pages();
	enum rmt_status status = run(&err);
	if (status)
		say(err.message);
	stop();
	log_flush();
	/* Other threads still run, so the libraries must not be torn down. */
	_exit(exit_status_of(status));
}
