// SPDX-License-Identifier: MIT
/* The event loop of a run. */
#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/power.h"
#include "sim/supervisor/calls.h"
#include "sim/supervisor/command.h"
#include "sim/supervisor/kmsg.h"
#include "sim/supervisor/nodes.h"
#include "sim/supervisor/stats.h"
#include "sim/supervisor/supervisor.h"

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* Faults are written by other processes, so the machine is looked at this often. */
#define MACHINE_TICK (50 * MILLISECOND)

static void tune(const struct supervisor *supervisor)
{
	/* From Linux 6.6 a call and its answer can stay on one CPU. */
	(void)ioctl(supervisor->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
		    SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	/* A driver may ask to run again within microseconds. */
	(void)prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND);
	/* We hold a descriptor for each open node of every process. */
	struct rlimit limit;
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int serve(struct supervisor *supervisor, int signals, pid_t command)
{
	enum {
		CALLS,
		CLOSES,
		SIGNALS
	};
	struct pollfd sources[] = {
		[CALLS] = { .fd = supervisor->listener, .events = POLLIN },
		[CLOSES] = { .fd = supervisor->closes, .events = POLLIN },
		[SIGNALS] = { .fd = signals, .events = POLLIN },
	};
	uint64_t machine_tick_ns = 0;
	for (int exit_status = 0;;) {
		uint64_t now_ns = sim_now_ns();
		bool is_tick = now_ns >= machine_tick_ns;
		if (is_tick) {
			sim_machine_tick(supervisor->machine, now_ns);
			machine_tick_ns = now_ns + MACHINE_TICK;
		}
		uint64_t retry_ns = calls_retry(supervisor, now_ns);
		uint64_t driver_ns = supervisor->driver->tick(supervisor->driver, now_ns);
		kmsg_deliver(supervisor, is_tick);
		uint64_t wake_ns = MIN(machine_tick_ns, MIN(retry_ns, driver_ns));

		struct timespec timeout = clock_timespec((int64_t)(wake_ns - now_ns));
		if (ppoll(sources, COUNT(sources), &timeout, NULL) <= 0)
			continue;
		if (sources[CALLS].revents & POLLIN)
			calls_answer_next(supervisor);
		else if (sources[CALLS].revents & POLLHUP)
			sources[CALLS].fd = -1;
		if (sources[CLOSES].revents)
			files_collect_closed(supervisor);
		if (sources[SIGNALS].revents &&
		    command_handle_signals(signals, command, &exit_status))
			return exit_status;
	}
}

enum rmt_status sim_supervise(const struct sim_run *run, int *exit_status, struct rmt_error *err)
{
	struct supervisor supervisor = { .machine = run->machine,
					 .driver = run->driver,
					 .admin = run->admin };
	text_format(supervisor.host_root, sizeof(supervisor.host_root), "%s" SIM_HOST_ROOT,
		    run->machine->run_dir);
	enum rmt_status status = nodes_prepare(&supervisor, err);
	if (status)
		return status;

	pid_t command = 0;
	int signals = command_watch_signals();
	if (signals < 0) {
		status = fail_errno(err, errno, "cannot watch signals");
		goto close_inotify;
	}
	status = command_start(run->command, run->admin, &command, &supervisor.listener, err);
	if (!status) {
		tune(&supervisor);
		*exit_status = serve(&supervisor, signals, command);
		/* Before the clean-up, so that objects which the command left behind still count.
		 */
		files_collect_closed(&supervisor);
		if (run->stats)
			supervisor_write_stats(&supervisor, run->stats);
	}

	/* The listener stays open meanwhile: without it, held calls would fail and run on. */
	command_kill_descendants();
	if (!status)
		close(supervisor.listener);
	calls_forget(&supervisor);
	kmsg_close_all(&supervisor);
	files_close_all(&supervisor);
	close(signals);
close_inotify:
	close(supervisor.closes);
	return status;
}
