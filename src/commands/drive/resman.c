// SPDX-License-Identifier: MIT
/* RM's own view: clients, their trees of handles, and the heap. */
#include <inttypes.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/text.h"
#include "lib/gpu/process.h"
#include "lib/objects/event.h"

static const struct command_option client_option = {
	.name = "client",
	.key = 'c',
	.type = OPTION_INTEGER,
	.most = INT64_MAX,
	.required = true,
	.help = "One of ours, as client list shows it",
};

static const struct field client_fields[] = {
	{ "client", NULL, "Our id for it, unique among this user's holders", FIELD_UNSIGNED,
	  .role = ROLE_KEY },
	{ "handle", NULL, "RM's handle for it", FIELD_HANDLE },
	{ "video_bytes", "VIDEO", "Its video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "channels", NULL, "Its channels", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "classes", NULL, "Engine classes that another process uses", FIELD_LIST },
	{ 0 },
};

static const struct field resource_fields[] = {
	{ "handle", NULL, "RM's handle", FIELD_HANDLE, .role = ROLE_KEY },
	{ "parent", NULL, "That of the object which it is under", FIELD_HANDLE },
	{ "class", NULL, "NVIDIA's name for its class", FIELD_TEXT },
	{ "depth", NULL, "How far it is below the client", FIELD_UNSIGNED },
	{ "use", NULL, "What we have it for", FIELD_TEXT },
	{ 0 },
};

static const struct field heap_fields[] = {
	{ "total_bytes", "TOTAL", "All video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "reserved_bytes", "RESERVED", "Kept for the driver and firmware", FIELD_UNSIGNED,
	  UNIT_BYTES, ROLE_GAUGE },
	{ "heap_bytes", "HEAP", "The rest", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "used_bytes", "USED", "Of the heap", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "free_bytes", "FREE", "Of the heap", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "largest_free_bytes", "LARGEST-FREE", "In one piece", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "bar1_total_bytes", "BAR1", "The CPU's window on it", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "bar1_free_bytes", "BAR1-FREE", "Of that window", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "held_bytes", "OURS", "Video memory that we hold", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ "channel_groups", "GROUPS", "Channel groups of all processes", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ 0 },
};

static enum rmt_status list_clients(struct session *session, struct rmt_error *err)
{
	const struct rmt_context *context = session->context;
	struct rows *rows = &session->call.rows;
	if (context_holds_objects(context)) {
		struct row *row = session_add_row(session);
		session_mark_ours(session, row);
		row_set(rows, row, "client", holder_client_id());
		row_set(rows, row, "handle", context->device.rm.client);
		row_set(rows, row, "video_bytes", context->bytes_held[RMT_MEMORY_VIDEO]);
		row_set(rows, row, "channels", context->channels.count);
	}
	return session_add_others(session, "video_bytes", ALL_OTHERS, err);
}

struct place {
	struct session *session;
	uint32_t parent;
	unsigned depth;
	char use[48];
};

/* Returns the place of its children. */
static struct place add_resource(struct place place, uint32_t handle, const char *class)
{
	struct rows *rows = &place.session->call.rows;
	struct row *row = handle ? session_add_row(place.session) : NULL;
	row_set(rows, row, "handle", handle);
	if (place.depth)
		row_set(rows, row, "parent", place.parent);
	row_set_text(rows, row, "class", class);
	row_set(rows, row, "depth", place.depth);
	row_set_text(rows, row, "use", place.use);
	place.parent = handle;
	place.depth++;
	return place;
}

static void add_memory(void *object, void *context)
{
	const struct rmt_memory *memory = object;
	struct place place = *(const struct place *)context;
	if (!memory->is_for_a_channel)
		text_format(place.use, sizeof(place.use), "memory 0x%x", memory->handle);
	add_resource(place, memory->handle,
		     memory->type == RMT_MEMORY_VIDEO ? "NV01_MEMORY_LOCAL_USER"
						      : "NV01_MEMORY_SYSTEM");
	add_resource(place, memory->virtual_handle, "NV50_MEMORY_VIRTUAL");
}

static void add_channel(void *object, void *context)
{
	const struct rmt_channel *channel = object;
	struct place place = *(const struct place *)context;
	text_format(place.use, sizeof(place.use), "channel %" PRIu64, channel->number);
	struct place in_group = add_resource(place, channel->group, "KEPLER_CHANNEL_GROUP_A");
	add_resource(in_group, channel->share, "FERMI_CONTEXT_SHARE_A");
	add_resource(add_resource(in_group, channel->handle,
				  session_class_name(place.session, channel->channel_class)),
		     channel->object, session_class_name(place.session, channel->object_class));
	for (enum channel_buffer which = 0; which < BUFFER_COUNT; which++)
		add_memory(channel->buffers[which], &place);
}

static void add_subscription(void *object, void *context)
{
	const struct subscription *subscription = object;
	struct place place = *(const struct place *)context;
	text_format(place.use, sizeof(place.use), "event %" PRIu64, subscription->by_index.first);
	add_resource(place, subscription->handle, "NV01_EVENT_OS_EVENT");
}

static enum rmt_status list_resources_in_holder(struct session *session, struct rmt_error *err)
{
	(void)err;
	const struct rmt_context *context = session->context;
	const struct rm_device *device = &context->device;
	struct place root = { session, .use = "the holder" };
	struct place in_device =
		add_resource(add_resource(root, device->rm.client, "NV01_ROOT_CLIENT"),
			     device->device, "NV01_DEVICE_0");
	struct place in_subdevice = add_resource(in_device, device->subdevice, "NV20_SUBDEVICE_0");
	if (context->doorbell.address)
		add_resource(in_subdevice, context->doorbell.memory,
			     session_class_name(session, context->doorbell_class));
	index_visit(&context->subscriptions, add_subscription, &in_subdevice);
	add_resource(in_device, context->address_space, "FERMI_VASPACE_A");
	index_visit(&context->memories, add_memory, &in_device);
	index_visit(&context->channels, add_channel, &in_device);
	return RMT_OK;
}

static enum rmt_status list_resources(struct invocation *call, struct rmt_error *err)
{
	struct holders holders;
	int64_t client = (int64_t)argument(call, &client_option).number;
	enum rmt_status status = holders_list(&call->caller, &holders, err);
	for (size_t i = 0; i < holders.count; i++) {
		const struct holder_state *state = &holders.states[i];
		if (state->client == client && state->script == holders_owner())
			return forward_with(call, &(struct forwarding){ .gpu = &state->gpu }, err);
	}
	return status ? status
		      : fail(err, RMT_ERR_NOT_FOUND,
			     "we have no client %" PRId64 ", and RM shows nobody the handles of "
			     "others; see rmtool resman client list",
			     client);
}

static enum rmt_status show_heap(struct session *session, struct rmt_error *err)
{
	const struct rm_device *device = &session->context->device;
	struct rows *rows = &session->call.rows;
	struct rmt_heap_info heap;
	uint32_t groups = 0;
	session_monitor_mig(session);
	enum rmt_status status = rmt_heap_info(session->context, &heap, err);
	if (status)
		return status;
	struct row *row = session_add_row(session);
	row_set(rows, row, "held_bytes", session->context->bytes_held[RMT_MEMORY_VIDEO]);
	if (heap.total_bytes) {
		row_set(rows, row, "total_bytes", heap.total_bytes);
		row_set(rows, row, "reserved_bytes", heap.total_bytes - heap.heap_bytes);
		row_set(rows, row, "heap_bytes", heap.heap_bytes);
		row_set(rows, row, "used_bytes", heap.heap_bytes - heap.free_bytes);
		row_set(rows, row, "free_bytes", heap.free_bytes);
		row_set(rows, row, "largest_free_bytes", heap.largest_free_bytes);
	}
	if (heap.bar1_total_bytes) {
		row_set(rows, row, "bar1_total_bytes", heap.bar1_total_bytes);
		row_set(rows, row, "bar1_free_bytes", heap.bar1_free_bytes);
	}
	status = channel_groups_count(device, &groups, NULL);
	row_set_or_gap(rows, row, "channel_groups", groups, gap_of_status(status));
	return RMT_OK;
}

const struct command resman_client_list_command = {
	.name = "resman client list",
	.summary = "List our RM clients, and the other processes that have one",
	.example = "rmtool resman client list",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "client",
	.fields = FIELD_GROUPS(holder_fields, owner_fields, client_fields),
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list_clients),
};

const struct command resman_resource_list_command = {
	.name = "resman resource list",
	.summary = "Show the tree of handles of one of our clients",
	.example = "rmtool resman resource list -c 0",
	.options = OPTIONS(&client_option, OUTPUT_OPTIONS, WAITING_OPTIONS),
	.subject = "resource",
	.fields = FIELD_GROUPS(holder_fields, resource_fields),
	.table_columns = "depth,handle,parent,class,use",
	.remote = REMOTE_READ,
	.run = list_resources,
	.in_holder = list_resources_in_holder,
};

const struct command resman_heap_info_command = {
	.name = "resman heap info",
	.summary = "Show the video heap, and its largest free piece",
	.example = "rmtool resman heap info -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "heap",
	.fields = FIELD_GROUPS(holder_fields, heap_fields),
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(show_heap),
};
