// SPDX-License-Identifier: MIT
#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/clock.h"
#include "lib/objects/event.h"

static const struct command_option class_option = {
	CLASS_OPTION,
	.help = "Whose events; only the subdevice's, 0x2080, are served",
};

static const struct command_option event_option = {
	.name = "event",
	.key = 'e',
	TAKES_TEXT("EVENT"),
	.required = true,
	.help = "A number, or a name such as RC_ERROR",
};

static const struct field event_fields[] = {
	{ "event", NULL, "Its number", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "name", NULL, "NVIDIA's name for it", FIELD_TEXT },
	{ 0 },
};

static const struct field queue_fields[] = {
	{ "subscribed", NULL, "The holder keeps such events", FIELD_BOOL },
	{ "queued", NULL, "How many wait to be taken, of at most 1,024", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "dropped", NULL, "How many were dropped, oldest first, for lack of room", FIELD_UNSIGNED,
	  .role = ROLE_COUNTER },
	{ 0 },
};

static const struct field occurrence_fields[] = {
	{ "xid", NULL, "The Xid, if it is a channel's error", FIELD_UNSIGNED },
	{ "info32", NULL, "What the driver sent with it", FIELD_UNSIGNED },
	{ "info16", NULL, "More of that", FIELD_UNSIGNED },
	{ "age_ns", NULL, "How long it was queued", FIELD_UNSIGNED, UNIT_NANOSECONDS, ROLE_GAUGE },
	{ 0 },
};

static struct row *add_event_row(struct session *session, uint32_t index)
{
	const struct subscription *queue =
		index_find(&session->context->subscriptions, index, index);
	struct rows *rows = &session->call.rows;
	struct row *row = session_add_row(session);
	row_set(rows, row, "event", index);
	row_set_text(rows, row, "name", event_name(session->context->device.rm.abi, index));
	row_set(rows, row, "subscribed", queue != NULL);
	if (queue) {
		row_set(rows, row, "queued", queue->received - queue->taken);
		row_set(rows, row, "dropped", queue->dropped);
	}
	return row;
}

static enum rmt_status find_event(struct session *session, uint32_t *index, struct rmt_error *err)
{
	const struct abi *abi = session->context->device.rm.abi;
	struct argument class = argument(&session->call, &class_option);
	uint32_t subdevice = abi_class(abi, "NV20_SUBDEVICE_0")->id;
	if (class.given && class.number != subdevice)
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"class 0x%x has no events that rmtool serves; the nearest that has is 0x%x "
			"(NV20_SUBDEVICE_0)",
			(unsigned)class.number, subdevice);
	return event_parse(abi, argument(&session->call, &event_option).text, index, err);
}

static enum rmt_status set_subscription(struct session *session, struct rmt_error *err)
{
	bool subscribes = session->call.command == &nv2080_event_subscribe_command;
	uint32_t index = 0;
	if (find_event(session, &index, err) ||
	    rmt_event_subscribe(session->context, index, subscribes, err))
		return err->status;
	struct subscription *queue = index_find(&session->context->subscriptions, index, index);
	if (queue)
		queue->is_only_awaited = false;
	add_event_row(session, index);
	return RMT_OK;
}

static enum rmt_status list(struct session *session, struct rmt_error *err)
{
	const struct abi *abi = session->context->device.rm.abi;
	enum rmt_status status = events_drain(session->context, err);
	for (uint32_t index = 0; index < abi_const(abi, "NV2080_NOTIFIERS_MAXCOUNT"); index++)
		if (*event_name(abi, index))
			add_event_row(session, index);
	return status;
}

static enum rmt_status take_one(struct session *session, uint32_t index, struct rmt_error *err)
{
	int64_t until = session->began + (int64_t)argument(&session->call, &timeout_option).number;
	struct rows *rows = &session->call.rows;
	struct rmt_event event;
	enum rmt_status status = RMT_OK;
	while (!status &&
	       (status = rmt_event_wait(session->context, index, 0, &event, err)) == RMT_ERR_BUSY &&
	       clock_now() < until)
		status = holder_pause(until - clock_now(), err);
	if (status)
		return status;
	struct row *row = add_event_row(session, index);
	row_set(rows, row, "info32", event.info32);
	row_set(rows, row, "info16", event.info16);
	row_set(rows, row, "age_ns", clock_now() - event.time_ns);
	if (index == abi_const(session->context->device.rm.abi, "NV2080_NOTIFIERS_RC_ERROR"))
		row_set(rows, row, "xid", event.info32);
	return RMT_OK;
}

/* Without a subscription, it has one for as long as somebody waits. */
static enum rmt_status wait_for_event(struct session *session, struct rmt_error *err)
{
	struct index *subscriptions = &session->context->subscriptions;
	uint32_t index = 0;
	enum rmt_status status = find_event(session, &index, err);
	bool was_subscribed = index_find(subscriptions, index, index) != NULL;
	if (!status)
		status = rmt_event_subscribe(session->context, index, true, err);
	struct subscription *queue = index_find(subscriptions, index, index);
	if (status || !queue)
		return status;
	queue->is_only_awaited |= !was_subscribed;
	queue->waiters++;
	status = take_one(session, index, err);
	queue = index_find(subscriptions, index, index);
	if (queue && queue->waiters && !--queue->waiters && queue->is_only_awaited)
		rmt_event_subscribe(session->context, index, false, NULL);
	return status;
}

#define EVENT_COMMAND(verb) .name = "nv2080 event " verb, .subject = "event", .run = forward

const struct command nv2080_event_list_command = {
	EVENT_COMMAND("list"),
	.summary = "List the events of this driver, and our subscriptions",
	.example = "rmtool nv2080 event list -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, event_fields, queue_fields),
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	.in_holder = list,
};

const struct command nv2080_event_subscribe_command = {
	EVENT_COMMAND("subscribe"),
	.summary = "Have the holder keep an event until it is waited for",
	.example = "rmtool nv2080 event subscribe -d 0 -c 0x2080 -e 37",
	.options = OPTIONS(&event_option, &class_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, event_fields, queue_fields),
	.reach = REACH_ONE_GPU,
	.in_holder = set_subscription,
};

const struct command nv2080_event_unsubscribe_command = {
	EVENT_COMMAND("unsubscribe"),
	.summary = "Stop keeping an event, and drop those that are queued",
	.example = "rmtool nv2080 event unsubscribe -d 0 -e 37",
	.options = OPTIONS(&event_option, &class_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, event_fields, queue_fields),
	.in_holder = set_subscription,
};

const struct command nv2080_event_wait_command = {
	EVENT_COMMAND("wait"),
	.summary = "Take the oldest such event, or wait for the next",
	.details = "It fails if none comes in time.",
	.example = "rmtool nv2080 event wait -d 0 -c 0x2080 -e 37 --timeout=5000",
	.options = OPTIONS(&event_option, &class_option, &timeout_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, event_fields, occurrence_fields, queue_fields),
	.table_columns = "index,event,name,xid,info32,info16,queued,dropped",
	.reach = REACH_ONE_GPU,
	.in_holder = wait_for_event,
};
