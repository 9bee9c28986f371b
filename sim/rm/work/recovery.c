// SPDX-License-Identifier: MIT
/* What follows a channel's error (kernel_rc.c, kernel_rc_notification.c). */
#include <inttypes.h>
#include <stdarg.h>

#include "lib/base/text.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/work/recovery.h"

/* The notifiers come last, so that whoever sees one finds the log line and the event. */
void drv_channel_kill(struct drv_channel *channel, const char *xid_name, const char *format, ...)
{
	struct drv_model *model = channel->model;
	struct sim_xid xid = { .gpu = channel->gpu->index,
			       .code = (uint32_t)drv_const(model->abi, "ROBUST_CHANNEL_", xid_name),
			       .pid = channel->object->client->root.process };
	char cause[sizeof(xid.detail)];
	va_list arguments;
	va_start(arguments, format);
	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	text_format(xid.detail, sizeof(xid.detail), "Ch %08" PRIx64 ", %s", channel->id.start,
		    cause);
	sim_xid_name_process(&xid);
	sim_log_xid(model->machine, xid);
	drv_events_follow_log(model);

	struct drv_channel *member;
	LIST_FOREACH(member, &channel->group->channels, in_group) {
		member->killed = true;
		drv_channel_notify(member, "ERROR", xid.code, member->group->bound.type);
	}
}

void drv_channel_page_fault(struct drv_channel *channel, const char *engine, uint64_t address,
			    const char *type, bool write)
{
	uint64_t page = round_down(address, DRV_PAGE_SIZE);
	channel->fault.type = type;
	channel->fault.address = page;
	channel->fault.in_host = text_starts_with(engine, "HOST");
	drv_channel_kill(channel, "FIFO_ERROR_MMU_ERR_FLT",
			 "intr 00000000. MMU Fault: ENGINE %s faulted @ 0x%" PRIx64 "_%08" PRIx64
			 ". Fault is of type FAULT_%s ACCESS_TYPE_VIRT_%s",
			 engine, page >> 32, page & UINT32_MAX, type, write ? "WRITE" : "READ");
}
