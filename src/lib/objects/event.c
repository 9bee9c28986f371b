// SPDX-License-Identifier: MIT
#include "lib/objects/event.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/gpu/mig.h"
#include "lib/rm/administrator.h"

#define FAMILY "NV2080_NOTIFIERS_*"
#define PREFIX_LENGTH (sizeof(FAMILY) - 2)

const char *event_name(const struct abi *abi, uint32_t index)
{
	const char *name = abi_const_name(abi, FAMILY, index);
	return name ? name + PREFIX_LENGTH : "";
}

static enum rmt_status check_index(const struct abi *abi, uint64_t index, struct rmt_error *err)
{
	uint32_t last = abi_const(abi, "NV2080_NOTIFIERS_MAXCOUNT") - 1;
	if (index == abi_const(abi, "NV2080_NOTIFIERS_TIMER"))
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "RM gives the TIMER event to no subscriber");
	if (index <= last)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "driver %s has no event %llu; the nearest are %u (%s) and %u (%s), and rmtool "
		    "nv2080 event list shows all",
		    abi->tag, (unsigned long long)index, last, event_name(abi, last), last - 1,
		    event_name(abi, last - 1));
}

enum rmt_status event_parse(const struct abi *abi, const char *text, uint32_t *index,
			    struct rmt_error *err)
{
	uint64_t number = 0;
	if (parse_integer(text, &number, NULL) != RMT_OK) {
		const char *name =
			text + (strncasecmp(text, FAMILY, PREFIX_LENGTH) ? 0 : PREFIX_LENGTH);
		struct text_nearest nearest = { .typed = name };
		const struct abi_constant *event = NULL;
		while ((event = abi_next(abi, &abi->tables->constants, FAMILY, event)) &&
		       strcasecmp(abi_text(abi, event->key.name) + PREFIX_LENGTH, name) != 0)
			text_nearest_offer(&nearest,
					   abi_text(abi, event->key.name) + PREFIX_LENGTH);
		if (!event)
			return fail(err, RMT_ERR_NOT_SUPPORTED, "driver %s has no event '%.80s'%s",
				    abi->tag, text,
				    text_suggestion(&nearest, "nv2080 event list shows them").text);
		number = event->value;
	}
	*index = number;
	return check_index(abi, number, err);
}

static enum rmt_status send_queue_escape(const struct rmt_context *context, const char *name,
					 int fd, struct rmt_error *err)
{
	struct rm_escape escape;
	struct abi_view params = rm_escape_prepare(&escape, &context->device.rm, name);
	abi_set(params, "hClient", context->device.rm.client);
	abi_set(params, "hDevice", context->device.device);
	abi_set(params, "fd", fd);
	return rm_escape_send(&escape, fd, "", err);
}

/* RMT_ERR_BUSY if the queue is empty. */
static enum rmt_status take_from_queue(const struct rm *rm, int fd, struct rmt_event *out,
				       bool *has_more, struct rmt_error *err)
{
	_Alignas(8) uint8_t bytes[64] = { 0 };
	struct abi_view event = abi_view(rm->abi, abi_struct(rm->abi, "NvUnixEvent"), bytes);
	struct rm_escape escape;
	struct rmt_error cause;
	struct abi_view params = rm_escape_prepare(&escape, rm, "NV_ESC_RM_GET_EVENT_DATA");
	rm_escape_attach(&escape, "pEvent", (struct tap_part){ event.bytes, event.type->size });
	enum rmt_status status = rm_escape_send(&escape, fd, "", &cause);
	*has_more = !status && abi_get(params, "MoreEvents");
	*out = (struct rmt_event){
		.index = abi_get(event, "NotifyIndex"),
		.info32 = abi_get(event, "info32"),
		.info16 = abi_get(event, "info16"),
		.time_ns = clock_now(),
	};
	if (!status)
		return RMT_OK;
	if (rm_refused_with(rm, &cause, "NV_ERR_OPERATING_SYSTEM"))
		return RMT_ERR_BUSY;
	if (escape_was_blocked(rm, &cause))
		return fail(
			err, RMT_ERR_NO_PERMISSION,
			"this sandbox forbids reading the driver's events, as gVisor does; listen "
			"on the host");
	return fail(err, status, "%s", cause.message);
}

/* It must block: with O_NONBLOCK the driver never wakes a poll(). */
static enum rmt_status open_queue(struct rmt_context *context, struct rmt_error *err)
{
	const struct rm *rm = &context->device.rm;
	struct rmt_event event;
	bool has_more = false;
	int fd = -1;
	enum rmt_status status =
		rm_open_node(context->device.node.text, "a node for events", &fd, err);
	if (status)
		return status;
	/* gVisor accepts a subscription, and would refuse only once the first event has come. */
	status = take_from_queue(rm, fd, &event, &has_more, err);
	if (status != RMT_ERR_NO_PERMISSION)
		status = send_queue_escape(context, "NV_ESC_ALLOC_OS_EVENT", fd, err);
	if (status)
		close(fd);
	else
		context->event_fd = fd;
	return status;
}

static void close_unused_queue(struct rmt_context *context)
{
	if (context->subscriptions.count || context->event_fd < 0)
		return;
	send_queue_escape(context, "NV_ESC_FREE_OS_EVENT", context->event_fd, NULL);
	close(context->event_fd);
	context->event_fd = -1;
}

static enum rmt_status arm(const struct rm_device *device, uint32_t index, const char *action,
			   struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, &device->rm, "NV2080_CTRL_CMD_EVENT_SET_NOTIFICATION");
	abi_set(params, "event", index);
	abi_set(params, "action", abi_const(device->rm.abi, action));
	return rm_control_send(&control, device->subdevice, err);
}

static void forget(struct rmt_context *context, struct subscription *subscription)
{
	const struct rm_device *device = &context->device;
	if (subscription->handle)
		rm_free(&device->rm, device->subdevice, subscription->handle, NULL);
	index_remove(&context->subscriptions, &subscription->by_index);
	free(subscription);
	close_unused_queue(context);
}

static void unsubscribe(struct rmt_context *context, struct subscription *subscription)
{
	/* RM refuses this once the last event object is gone, and would leave the index armed. */
	arm(&context->device, subscription->by_index.first,
	    "NV2080_CTRL_EVENT_SET_NOTIFICATION_ACTION_DISABLE", NULL);
	events_drain(context, NULL);
	forget(context, subscription);
}

/* An engine's event, such as CE2, is its non-stall interrupt (event_notification.c). */
static bool is_an_interrupt(const struct abi *abi, uint32_t index)
{
	static const char engines[] =
		"FIFO_EVENT_MTHD GR CE NVDEC NVENC NVJPEG OFA SEC PPP PDEC MSENC";
	const char *name = event_name(abi, index);
	int length = (int)strcspn(name, "0123456789");
	return length && text_lists_word(engines, formatted("%.*s", length, name).text);
}

/*
 * Under MIG the driver accepts any subscription, but notifies a client outside the instances only
 * if it is a MIG monitor or an administrator (gpu_rmapi.c).
 */
static enum rmt_status qualify_under_mig(const struct rm_device *device, uint32_t index,
					 struct rmt_error *err)
{
	bool has_mig = false;
	bool is_administrator = false;
	struct rmt_error cause;
	enum rmt_status status = mig_is_enabled(device, &has_mig, err);
	if (!has_mig)
		return status == RMT_ERR_NOT_SUPPORTED ? RMT_OK : status;
	if (is_an_interrupt(device->rm.abi, index))
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"MIG is on, so the engines' events belong to its instances, which rmtool "
			"does not enter");
	/* A client can become a monitor only once. */
	if (mig_become_monitor(device, &cause) == RMT_OK ||
	    rm_refused_with(&device->rm, &cause, "NV_ERR_STATE_IN_USE") ||
	    (!rm_ask_if_administrator(&device->rm, &is_administrator, NULL) && is_administrator))
		return RMT_OK;
	return fail(err, cause.status,
		    "MIG is on, so events reach only a MIG monitor or an administrator: %s; in a "
		    "container, set NVIDIA_MIG_MONITOR_DEVICES=all",
		    cause.message);
}

static enum rmt_status subscribe_anew(struct rmt_context *context, uint32_t index,
				      struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	enum rmt_status status = qualify_under_mig(device, index, err);
	if (status)
		return status;
	struct subscription *subscription = calloc(1, sizeof(*subscription));
	if (!subscription || !index_add(&context->subscriptions, &subscription->by_index, index,
					index, subscription)) {
		free(subscription);
		return fail_no_memory(err);
	}
	if (context->event_fd < 0)
		status = open_queue(context, err);
	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm, "NV01_EVENT_OS_EVENT");
	abi_set(params, "hParentClient", device->rm.client);
	abi_set(params, "hSrcResource", device->subdevice);
	abi_set(params, "hClass", allocation.class->id);
	uint32_t interrupt = abi_const(params.abi, "NV01_EVENT_NONSTALL_INTR");
	abi_set(params, "notifyIndex",
		index | (is_an_interrupt(params.abi, index) ? interrupt : 0));
	abi_set(params, "data", context->event_fd);
	if (!status)
		status = rm_allocate(&allocation, device->subdevice, &subscription->handle, err);
	if (!status)
		status =
			arm(device, index, "NV2080_CTRL_EVENT_SET_NOTIFICATION_ACTION_REPEAT", err);
	if (status)
		forget(context, subscription);
	return status;
}

static enum rmt_status not_subscribed(uint32_t index, struct rmt_error *err)
{
	return fail(err, RMT_ERR_NOT_FOUND, "event %u is not subscribed to", index);
}

enum rmt_status rmt_event_subscribe(struct rmt_context *context, uint32_t index, bool subscribe,
				    struct rmt_error *err)
{
	struct subscription *subscription = index_find(&context->subscriptions, index, index);
	enum rmt_status status = check_index(context->device.rm.abi, index, err);
	if (status || subscribe)
		return status || subscription ? status : subscribe_anew(context, index, err);
	if (!subscription)
		return not_subscribed(index, err);
	unsubscribe(context, subscription);
	return RMT_OK;
}

void events_close(struct rmt_context *context)
{
	for (void *subscription = NULL; (subscription = index_any(&context->subscriptions));)
		unsubscribe(context, subscription);
}

static void keep(struct rmt_context *context, struct rmt_event event)
{
	struct subscription *subscription =
		index_find(&context->subscriptions, event.index, event.index);
	if (!subscription)
		return;
	if (subscription->received - subscription->taken == EVENT_RING_SIZE) {
		subscription->taken++;
		subscription->dropped++;
		subscription->dropped_unreported++;
	}
	subscription->ring[subscription->received++ % EVENT_RING_SIZE] = event;
}

static enum rmt_status await_queue(struct rmt_context *context, int64_t timeout,
				   struct rmt_error *err)
{
	const struct rm *rm = &context->device.rm;
	struct pollfd queue = { context->event_fd, POLLIN };
	struct timespec limit = clock_timespec(timeout);
	bool has_more = ppoll(&queue, 1, &limit, NULL) > 0 && (queue.revents & POLLIN);
	/* Bounded, so that a storm of events cannot hold the caller here. */
	for (int i = 0; has_more && i < 8 * EVENT_RING_SIZE; i++) {
		struct rmt_event event;
		enum rmt_status status =
			take_from_queue(rm, context->event_fd, &event, &has_more, err);
		if (!status)
			keep(context, event);
		else if (status != RMT_ERR_BUSY)
			return status;
	}
	if (queue.revents & POLLHUP)
		return fail(err, RMT_ERR_GPU_LOST,
			    "the GPU has fallen off the bus; look for Xid 79 in the kernel log");
	return RMT_OK;
}

enum rmt_status events_drain(struct rmt_context *context, struct rmt_error *err)
{
	return context->event_fd < 0 ? RMT_OK : await_queue(context, 0, err);
}

enum rmt_status rmt_event_wait(struct rmt_context *context, uint32_t index, int64_t timeout_ns,
			       struct rmt_event *event, struct rmt_error *err)
{
	struct subscription *subscription = index_find(&context->subscriptions, index, index);
	if (context_check_process(context, err))
		return RMT_ERR_ARGUMENT;
	if (!subscription)
		return not_subscribed(index, err);
	int64_t began = clock_now();
	enum rmt_status status = events_drain(context, err);
	while (subscription->received == subscription->taken) {
		int64_t left = timeout_ns - (clock_now() - began);
		if (status)
			return status;
		if (left <= 0)
			return fail(err, RMT_ERR_BUSY, "no event %u came in time", index);
		status = await_queue(context, left, err);
	}
	*event = subscription->ring[subscription->taken++ % EVENT_RING_SIZE];
	event->dropped = subscription->dropped_unreported;
	subscription->dropped_unreported = 0;
	return RMT_OK;
}

enum rmt_status event_trigger(struct rmt_context *context, struct rmt_error *err)
{
	struct rm_control control;
	return rm_query(&control, &context->device, "NV2080_CTRL_CMD_EVENT_SET_TRIGGER", err);
}
