// SPDX-License-Identifier: MIT
#include "runtime/aside/step_aside.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/aside.h"
#include "lib/host/state_folder.h"
#include "runtime/worker/wakeup.h"

#define LEAVING_CHECK (20 * MILLISECOND)
/* By then a monitor that we cannot see has noticed the request. */
#define NOTICE_TIME (2 * UNBIND_CHECK)

/* Without a state folder there is no lock, and the driver's own checks must do. */
static enum rmt_status take_lock(struct step_aside *aside, struct rmt_error *err)
{
	int folder = -1;
	if (state_folder_open(true, &folder, NULL))
		return RMT_OK;
	aside->lock =
		state_file_open(folder, formatted("change-%s", pci_name(aside->address).text).text,
				O_RDWR | O_CREAT);
	close(folder);
	aside->has_lock = aside->lock >= 0;
	if (aside->has_lock && flock(aside->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return fail(err, RMT_ERR_BUSY, "another rmtool command is changing it; try again");
	return RMT_OK;
}

static void renew(void *address)
{
	for (;;) {
		clock_sleep_until(clock_now() + ASIDE_SPAN / 5);
		aside_ask(*(const struct pci_address *)address, true);
	}
}

static enum rmt_status await_leaving(struct step_aside *aside, const struct caller *caller,
				     const struct gpu *gpu, struct rmt_error *err)
{
	struct openers *openers = &aside->openers;
	int64_t noticed = openers->is_contained ? clock_now() + NOTICE_TIME : 0;
	/* The last one to close the GPU shuts it down, which takes as long as a start. */
	int64_t until = clock_now() + NOTICE_TIME + caller->limits.start;
	while ((openers_count(openers, OPENERS_THAT_LEAVE) || clock_now() < noticed) &&
	       clock_now() < until) {
		if (!wakeup_sleep_until(clock_now() + LEAVING_CHECK))
			return fail(err, RMT_ERR_FAILED, "interrupted; nothing was changed");
		openers_update(openers, gpu);
	}
	return RMT_OK;
}

enum rmt_status step_aside_begin(struct step_aside *aside, const struct caller *caller,
				 const struct gpu *gpu, struct rmt_error *err)
{
	*aside = (struct step_aside){ gpu->address };
	if (take_lock(aside, err))
		return err->status;
	/* A container's sysfs is read-only, which matters only if there is someone to ask. */
	int result = aside_ask(gpu->address, true);
	if ((!result && worker_start(&aside->renewer, "step aside", renew, &aside->address, err)) ||
	    openers_find(caller, gpu, &aside->openers, err))
		return err->status;
	char names[192];
	if (result && openers_name(&aside->openers, OPENERS_THAT_LEAVE, names, sizeof(names)))
		return fail_errno(err, -result, "cannot ask %s to step aside through sysfs", names);
	if ((!result && await_leaving(aside, caller, gpu, err)) ||
	    openers_refuse(&aside->openers, OPENER_MONITOR, err) ||
	    openers_refuse(&aside->openers, OPENER_IDLE_HOLDER, err))
		return err->status;
	return RMT_OK;
}

void step_aside_end(struct step_aside *aside)
{
	if (aside->renewer.pid) {
		kill(aside->renewer.pid, SIGKILL);
		workers_finish(&aside->renewer, 1);
		aside_ask(aside->address, false);
	}
	if (aside->has_lock)
		close(aside->lock);
	aside->has_lock = false;
}
