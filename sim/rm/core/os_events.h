// SPDX-License-Identifier: MIT
/* OS events, which lead from an event object to the queue of an open file. */
#pragma once

#include "sim/rm/core/call.h"

/* What ALLOC_OS_EVENT makes. Event objects find it by the client and a number. */
struct drv_os_event {
	LIST_ENTRY(drv_os_event) among_os_events;
	unsigned references;
	uint32_t client, number;
	struct drv_file *file; /* NULL once it has ended */
};

/* An event in a file's queue. */
struct drv_posted {
	struct drv_posted *next;
	uint32_t handle, index, info32, info16;
};

struct drv_os_event *drv_os_event_find(const struct drv_model *model, uint64_t client,
				       uint64_t number);
void drv_os_event_release(struct drv_os_event *event);
/* Queues `data` on the event's file. For NULL, it only wakes a poll. */
void drv_os_event_post(const struct drv_os_event *event, const struct drv_posted *data);
/* Tells pollers which GPUs are lost. */
void drv_os_events_tick(struct drv_model *model);
drv_status drv_alloc_os_event(struct drv_call *call);
drv_status drv_free_os_event(struct drv_call *call);
drv_status drv_get_event_data(struct drv_call *call);
/* Ends the OS events of `file` or, if that is NULL, those of `client`. */
void drv_os_events_end(struct drv_model *model, struct drv_file *file, uint32_t client);
