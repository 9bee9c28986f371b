// SPDX-License-Identifier: MIT
/* OS events, and the queue of the file that they lead to (osapi.c, nv.c). */
#include <stdlib.h>

#include "sim/rm/core/os_events.h"
#include "sim/rm/core/values.h"

struct drv_os_event *drv_os_event_find(const struct drv_model *model, uint64_t client,
				       uint64_t number)
{
	struct drv_os_event *event = LIST_FIRST(&model->os_events);
	while (event && (event->client != client || event->number != (uint32_t)number))
		event = LIST_NEXT(event, among_os_events);
	return event;
}

void drv_os_event_release(struct drv_os_event *event)
{
	if (!--event->references)
		free(event);
}

static void end_os_event(struct drv_os_event *event)
{
	LIST_REMOVE(event, among_os_events);
	event->file = NULL;
	drv_os_event_release(event);
}

/* The driver never wakes a poll on a file that does not block (nv.c). */
static void show_state(const struct drv_file *file)
{
	bool ready = (file->events.first || file->events.dataless) && !file->open->nonblocking;
	if (file->gpu && file->gpu->state.lost)
		sim_file_set_poll(file->open, SIM_POLL_HUNG_UP);
	else
		sim_file_set_poll(file->open, ready ? SIM_POLL_READY : SIM_POLL_QUIET);
}

/* Events go to the file that this call is made on. Neither the client nor the number is checked. */
drv_status drv_alloc_os_event(struct drv_call *call)
{
	uint64_t client = abi_get(call->escape, "hClient"), number = abi_get(call->escape, "fd");
	if (drv_os_event_find(call->model, client, number) ||
	    !sim_file_make_pollable(call->caller, call->file->open))
		return DRV_NO_RESOURCES;
	struct drv_os_event *event = malloc(sizeof(*event));
	if (!event)
		return DRV_NO_RESOURCES;
	*event = (struct drv_os_event){ .references = 1,
					.client = (uint32_t)client,
					.number = (uint32_t)number,
					.file = call->file };
	LIST_INSERT_HEAD(&call->model->os_events, event, among_os_events);
	return DRV_OK;
}

drv_status drv_free_os_event(struct drv_call *call)
{
	struct drv_os_event *event = drv_os_event_find(
		call->model, abi_get(call->escape, "hClient"), abi_get(call->escape, "fd"));
	if (!event)
		return "NV_ERR_INVALID_EVENT";
	end_os_event(event);
	return DRV_OK;
}

static struct drv_posted *take_posted(struct drv_file *file)
{
	struct drv_posted *posted = file->events.first;
	if (posted)
		file->events.first = posted->next;
	return posted;
}

void drv_os_events_end(struct drv_model *model, struct drv_file *file, uint32_t client)
{
	for (struct drv_os_event *event = LIST_FIRST(&model->os_events), *next; event;
	     event = next) {
		next = LIST_NEXT(event, among_os_events);
		if (file ? event->file == file : event->client == client)
			end_os_event(event);
	}
	while (file && file->events.first)
		free(take_posted(file));
}

drv_status drv_get_event_data(struct drv_call *call)
{
	struct drv_posted *posted = take_posted(call->file);
	call->file->events.dataless = false;
	show_state(call->file);
	if (!posted)
		return "NV_ERR_OPERATING_SYSTEM";
	uint64_t bytes[4] = { 0 };
	struct abi_view data = abi_view(call->abi, abi_struct(call->abi, "NvUnixEvent"), bytes);
	abi_set(data, "hObject", posted->handle);
	abi_set(data, "NotifyIndex", posted->index);
	abi_set(data, "info32", posted->info32);
	abi_set(data, "info16", posted->info16);
	free(posted);
	abi_set(call->escape, "MoreEvents", call->file->events.first != NULL);
	return drv_copy_out(call, abi_get(call->escape, "pEvent"), bytes, data.type->size)
		       ? "NV_ERR_INVALID_ADDRESS"
		       : DRV_OK;
}

/* The queue has no bound. */
void drv_os_event_post(const struct drv_os_event *event, const struct drv_posted *data)
{
	struct drv_file *file = event->file;
	if (!file)
		return;
	struct drv_posted *posted = data ? malloc(sizeof(*posted)) : NULL;
	if (posted) {
		*posted = *data;
		if (file->events.first)
			file->events.last->next = posted;
		else
			file->events.first = posted;
		file->events.last = posted;
	}
	file->events.dataless |= !data;
	show_state(file);
}

void drv_os_events_tick(struct drv_model *model)
{
	const struct drv_os_event *event;
	LIST_FOREACH(event, &model->os_events, among_os_events)
		show_state(event->file);
}
