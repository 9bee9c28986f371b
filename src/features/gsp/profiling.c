// SPDX-License-Identifier: MIT
/*
 * A guard stands by while the profiler is on: a process with its own session, name and client, so
 * that what kills or stops rmtool passes it by. The end of its socket tells it that the worker has
 * gone, and only once the worker's last call to the driver has returned.
 */
#include "features/gsp/profiling.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/gpu/rpc_profiler.h"
#include "lib/host/state_folder.h"

/* How long after the worker should have stopped the profiler the guard does. */
#define GRACE (2 * SECOND)

struct guard {
	pid_t pid;
	int socket;
	int64_t acts_from; /* the earliest time at which it may lose patience */
};

static bool send_sign(int socket)
{
	return send(socket, "", 1, MSG_NOSIGNAL) == 1;
}

static bool await_sign(int socket)
{
	char sign = 0;
	return TEMP_FAILURE_RETRY(recv(socket, &sign, 1, 0)) == 1;
}

/* The signs, in order: the guard is ready; the profiler is off again; it is cleared. */
static _Noreturn void stand_guard(int socket, int64_t duration)
{
	struct rm rm;
	setsid();
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "rpc-prof-guard");
	if (rm_open(&rm, NULL) || rm_connect(&rm, NULL) || !send_sign(socket))
		_exit(1);
	struct pollfd worker = { socket, POLLIN };
	int patience = (int)((duration + GRACE) / MILLISECOND);
	while (TEMP_FAILURE_RETRY(poll(&worker, 1, patience)) == 0)
		rpc_profiler_stop(&rm, NULL);
	bool is_off = await_sign(socket);
	if (!is_off || !await_sign(socket))
		rpc_profiler_clear(&rm, NULL);
	rm_close(&rm);
	_exit(0);
}

static void guard_dismiss(const struct guard *guard)
{
	close(guard->socket);
	if (guard->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, 0));
}

static enum rmt_status guard_post(struct guard *guard, int64_t duration, struct rmt_error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, errno, "cannot start the profiler's guard");
	guard->acts_from = clock_now() + duration + GRACE;
	guard->socket = ends[0];
	guard->pid = fork();
	if (guard->pid == 0) {
		close(ends[0]);
		stand_guard(ends[1], duration);
	}
	close(ends[1]);
	if (await_sign(guard->socket))
		return RMT_OK;
	guard_dismiss(guard);
	return fail(err, RMT_ERR_FAILED,
		    "the profiler stays off, since no process could be started to guard it");
}

static enum rmt_status measure(const struct rm *rm, const struct guard *guard, int64_t duration,
			       struct rpc_tally *tally, struct rmt_error *err)
{
	if (rpc_profiler_start(rm, err))
		return err->status;
	int64_t began = clock_now();
	while (clock_now() < began + duration)
		clock_sleep_until(began + duration);
	if (rpc_profiler_stop(rm, err))
		return err->status;
	send_sign(guard->socket);
	if (clock_now() >= guard->acts_from)
		return fail(err, RMT_ERR_FAILED,
			    "rmtool was held up while it measured, so the profiler was turned off "
			    "and its figures are void");
	return rpc_profiler_read(rm, tally, err);
}

static enum rmt_status measure_guarded(const struct rm *rm, int64_t duration,
				       struct rpc_summary *out, struct rmt_error *err)
{
	struct guard guard;
	struct rpc_tally tally = { 0 };
	enum rmt_status status = guard_post(&guard, duration, err);
	if (status)
		return status;
	status = measure(rm, &guard, duration, &tally, err);
	enum rmt_status cleared = rpc_profiler_clear(rm, status ? NULL : err);
	if (!cleared)
		send_sign(guard.socket);
	guard_dismiss(&guard);
	if (!status)
		status = cleared ? cleared : rpc_tally_sum_up(&tally, out, err);
	rpc_tally_free(&tally);
	return status;
}

static bool is_locked_by_another(int fd)
{
	return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

enum rmt_status profile_rpcs(int64_t duration, struct rpc_summary *out, struct rmt_error *err)
{
	struct rm rm;
	int folder = -1;
	enum rmt_status status = rm_open(&rm, err);
	if (status)
		return status;
	if (state_folder_open(true, &folder, NULL))
		folder = -1;
	/*
	 * The node's lock keeps out other users, and the folder's this user where the node is not
	 * one file for all. The guard inherits both.
	 */
	if (!rpc_profiler_exists(rm.abi))
		status = fail(err, RMT_ERR_NOT_SUPPORTED,
			      "the RPC profiler needs driver 550 or newer, not %s", rm.version);
	else if (is_locked_by_another(folder) || is_locked_by_another(rm.fd))
		status = fail(err, RMT_ERR_BUSY,
			      "another rmtool is using the driver's one RPC profiler; try again "
			      "when it has ended");
	else
		status = rm_connect(&rm, err);
	if (!status)
		status = measure_guarded(&rm, duration, out, err);
	if (folder >= 0)
		close(folder);
	rm_close(&rm);
	return status;
}
