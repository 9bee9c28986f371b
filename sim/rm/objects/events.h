// SPDX-License-Identifier: MIT
/* Events: from a subdevice, through an event object, into the queue of an open file. */
#pragma once

#include "sim/rm/internal.h"

/* What ALLOC_OS_EVENT makes. Event objects find it by the client and a number. */
struct rm_os_event {
	LIST_ENTRY(rm_os_event) among_os_events;
	unsigned references;
	uint32_t client, number;
	struct rm_file *file; /* NULL once it has ended */
};

struct rm_posted {
	struct rm_posted *next;
	uint32_t handle, index, info32, info16;
};

/* os_events.c */

struct rm_os_event *rm_os_event_find(const struct rm_model *model, uint64_t client,
				     uint64_t number);
void rm_os_event_release(struct rm_os_event *event);
/* With no data, it only wakes a poll. */
void rm_os_event_post(const struct rm_os_event *event, const struct rm_posted *data);
/* Tells pollers which GPUs are lost. */
void rm_os_events_tick(struct rm_model *model);
rm_status rm_alloc_os_event(struct rm_call *call);
rm_status rm_free_os_event(struct rm_call *call);
rm_status rm_get_event_data(struct rm_call *call);
/* Ends the OS events of a file, or else those of a client. */
void rm_os_events_end(struct rm_model *model, struct rm_file *file, uint32_t client);

/* events.c */

extern const struct rm_kind rm_event_kind;

/* Raises a non-stall interrupt, which is named as in NV2080_NOTIFIERS. */
void rm_events_interrupt(struct rm_model *model, const struct sim_gpu *gpu, const char *name);
/* Posts an event for each new Xid in the kernel's log. */
void rm_events_follow_log(struct rm_model *model);
