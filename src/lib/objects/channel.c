// SPDX-License-Identifier: MIT
/* Making and scheduling channels, in the order of the driver's own clients. */
#include "lib/objects/channel.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/privilege.h"
#include "lib/base/text.h"

/* A ring entry has 40 bits for an address. */
#define RING_ADDRESS_LIMIT BIT(40)

/* The newest of the GPU's classes whose name holds `part`, up to `newest`. */
static const struct abi_class *find_class(const struct rmt_context *context, const char *part,
					  uint32_t newest)
{
	const struct abi *abi = context->device.rm.abi;
	const struct abi_class *best = NULL;
	for (size_t i = 0; i < context->classes.count; i++) {
		const struct abi_class *class = abi_class_by_id(abi, context->classes.ids[i]);
		if (class && class->id <= newest && strstr(abi_text(abi, class->key.name), part) &&
		    (!best || class->id > best->id))
			best = class;
	}
	return best;
}

static enum rmt_status prepare_class(const struct rmt_context *context,
				     struct rm_allocation *allocation, const char *part,
				     uint32_t newest, struct rmt_error *err)
{
	const struct rm *rm = &context->device.rm;
	const struct abi_class *class = find_class(context, part, newest);
	if (!class)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "this GPU has no *%s* class that rmtool knows", part);
	rm_allocation_prepare(allocation, rm, abi_text(rm->abi, class->key.name));
	return RMT_OK;
}

static enum rmt_status allocate_usermode(struct rmt_context *context, uint32_t newest,
					 uint32_t *handle, struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	struct rm_allocation allocation;
	enum rmt_status status = prepare_class(context, &allocation, "_USERMODE_", newest, err);
	if (status)
		return status;
	context->doorbell_class = allocation.class->id;
	/* A ring through BAR0 can overtake GPPut, which goes through BAR1. Hopper can avoid that.
	 */
	context->rings_through_bar0 =
		allocation.class->id != abi_class(device->rm.abi, "HOPPER_USERMODE_A")->id;
	if (context->rings_through_bar0)
		allocation.params.type = NULL;
	else
		abi_set(allocation.params, "bBar1Mapping", true);
	return rm_allocate(&allocation, device->subdevice, handle, err);
}

static enum rmt_status open_doorbell(struct rmt_context *context, struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	const struct abi *abi = device->rm.abi;
	uint32_t handle = 0;
	encoding_look_up(&context->encoding);
	enum rmt_status status = gpu_classes(device, &context->classes, err);
	/* Blackwell's own class is not needed, and Hopper's is the one known to work there. */
	if (!status)
		status = allocate_usermode(context, abi_class(abi, "HOPPER_USERMODE_A")->id,
					   &handle, err);
	/* gVisor refuses Ampere's class. Turing's gives the same page. */
	if (status == RMT_ERR_NOT_SUPPORTED &&
	    context->doorbell_class == abi_class(abi, "AMPERE_USERMODE_A")->id)
		status = allocate_usermode(context, abi_class(abi, "TURING_USERMODE_A")->id,
					   &handle, err);
	if (status)
		return status;
	context->doorbell =
		(struct rm_mapping){ .node = device->node.text,
				     .device = device->device,
				     .memory = handle,
				     .length = abi_const(abi, "NVC361_NV_USERMODE__SIZE") };
	status = rm_map(&device->rm, &context->doorbell, err);
	if (status)
		rm_free(&device->rm, device->subdevice, handle, NULL);
	return status;
}

/* One that is tied to the graphics engine shares its channels' runlist, and is the last choice. */
static enum rmt_status choose_engine(struct rmt_channel *channel, int instance,
				     struct rmt_error *err)
{
	const struct rm_device *device = &channel->context->device;
	const struct engine wanted = { channel->type == RMT_CHANNEL_COPY ? ENGINE_CE : ENGINE_GR,
				       instance };
	struct engine engines[MAX_ENGINES];
	size_t count = 0;
	bool found = false;
	enum rmt_status status = engines_list(device, engines, &count, err);
	for (size_t i = 0; !status && i < count; i++) {
		struct engine_capabilities capabilities;
		if (!engine_matches(&wanted, &engines[i]))
			continue;
		channel->engine = engines[i];
		found = true;
		if (wanted.kind == ENGINE_GR || instance != ANY_INSTANCE)
			break;
		status = engine_capabilities(device, &engines[i], &capabilities, err);
		if (!engine_has_capability(device->rm.abi, &capabilities,
					   "NV2080_CTRL_CE_CAPS_CE_GRCE"))
			break;
	}
	if (status || found)
		return status;
	return fail(err, RMT_ERR_NOT_FOUND, "it has no engine %s%d; see rmtool engine list",
		    engine_kind_names[wanted.kind], MAX(instance, 0));
}

static enum rmt_status make_buffer(struct rmt_channel *channel, enum channel_buffer which,
				   struct rmt_error *err)
{
	struct rmt_context *context = channel->context;
	bool in_video = which == BUFFER_USERD && context->has_video_memory;
	uint64_t size = which == BUFFER_COMMANDS ? RING_BYTES + 4 * PUSH_WORDS : SMALL_PAGE;
	enum rmt_status status =
		memory_create(context, in_video ? RMT_MEMORY_VIDEO : RMT_MEMORY_SYSTEM, size, true,
			      &channel->buffers[which], err);
	struct rmt_memory *memory = channel->buffers[which];
	if (!status)
		status = memory_open_window(memory, err);
	if (status || which >= BUFFER_NOTIFIER)
		return status;
	/* Else work could rewrite the pushbuffers behind it, after we have checked them. */
	memory->is_read_only = which == BUFFER_COMMANDS;
	uint64_t address = 0;
	status = rmt_memory_map(memory, &address, err);
	if (!status && address + size > RING_ADDRESS_LIMIT)
		return fail(err, RMT_ERR_FAILED,
			    "RM put a channel's buffer out of its reach, at 0x%" PRIx64, address);
	return status;
}

static enum rmt_status make_group(struct rmt_channel *channel, struct rmt_error *err)
{
	const struct rmt_context *context = channel->context;
	const struct rm_device *device = &context->device;
	struct rm_allocation allocation;
	struct abi_view params =
		rm_allocation_prepare(&allocation, &device->rm, "KEPLER_CHANNEL_GROUP_A");
	abi_set(params, "engineType", channel->engine.type);
	abi_set(params, "hVASpace", context->address_space);
	enum rmt_status status = rm_allocate(&allocation, device->device, &channel->group, err);
	if (status || channel->type == RMT_CHANNEL_COPY)
		return status;
	params = rm_allocation_prepare(&allocation, &device->rm, "FERMI_CONTEXT_SHARE_A");
	abi_set(params, "hVASpace", context->address_space);
	set_choice(params, "flags", "NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT",
		   "NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_ASYNC");
	return rm_allocate(&allocation, channel->group, &channel->share, err);
}

/* An administrator's channel would be privileged, and only the firmware heeds the deny flags. */
static enum rmt_status make_channel(struct rmt_channel *channel, struct rmt_error *err)
{
	struct rm_allocation allocation;
	enum rmt_status status =
		prepare_class(channel->context, &allocation, "_CHANNEL_GPFIFO", UINT32_MAX, err);
	if (status)
		return status;
	struct abi_view params = allocation.params;
	channel->channel_class = allocation.class->id;
	abi_set(params, "gpFifoOffset", channel->buffers[BUFFER_COMMANDS]->gpu_address);
	abi_set(params, "gpFifoEntries", RING_ENTRIES);
	abi_set(params, "hUserdMemory", channel->buffers[BUFFER_USERD]->handle);
	abi_set(params, "hObjectError", channel->buffers[BUFFER_NOTIFIER]->handle);
	abi_set(params, "hContextShare", channel->share);
	abi_set(params, "engineType", channel->engine.type);
	set_choice(params, "flags", "NVOS04_FLAGS_CHANNEL_DENY_PHYSICAL_MODE_CE",
		   "NVOS04_FLAGS_CHANNEL_DENY_PHYSICAL_MODE_CE_TRUE");
	set_choice(params, "flags", "NVOS04_FLAGS_CHANNEL_DENY_AUTH_LEVEL_PRIV",
		   "NVOS04_FLAGS_CHANNEL_DENY_AUTH_LEVEL_PRIV_TRUE");
	bool was_administrator = is_administrator();
	if (was_administrator && !set_administrator(false))
		return fail(
			err, RMT_ERR_NO_PERMISSION,
			"cannot set CAP_SYS_ADMIN aside, and a channel made with it could write "
			"anywhere; run as an ordinary user");
	status = rm_allocate(&allocation, channel->group, &channel->handle, err);
	if (was_administrator)
		set_administrator(true);
	return status;
}

static enum rmt_status make_engine_object(struct rmt_channel *channel, struct rmt_error *err)
{
	const struct rm *rm = &channel->context->device.rm;
	bool copies = channel->type == RMT_CHANNEL_COPY;
	struct rm_allocation allocation;
	enum rmt_status status =
		prepare_class(channel->context, &allocation, copies ? "_DMA_COPY_" : "_COMPUTE_",
			      UINT32_MAX, err);
	if (status)
		return status;
	channel->object_class = allocation.class->id;
	if (copies) {
		abi_set(allocation.params, "version",
			abi_const(rm->abi, "NVB0B5_ALLOCATION_PARAMETERS_VERSION_1"));
		abi_set(allocation.params, "engineType", channel->engine.type);
	} else {
		allocation.params.type = NULL;
	}
	status = rm_allocate(&allocation, channel->handle, &channel->object, err);
	if (status)
		return status;
	/* Only now is the channel on a runlist, whose number is part of the token. */
	struct rm_control control;
	struct abi_view params =
		rm_control_prepare(&control, rm, "NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN");
	status = rm_control_send(&control, channel->handle, err);
	channel->token = abi_get(params, "workSubmitToken");
	return status;
}

enum rmt_status channel_create(struct rmt_context *context, enum rmt_channel_type type,
			       int instance, struct rmt_channel **out, struct rmt_error *err)
{
	if ((unsigned)type > RMT_CHANNEL_COMPUTE || instance < ANY_INSTANCE)
		return fail(err, RMT_ERR_ARGUMENT, "there is no such type of channel or engine");
	enum rmt_status status = context_prepare(context, err);
	if (!status && !context->doorbell.address)
		status = open_doorbell(context, err);
	if (status)
		return status;
	struct rmt_channel *channel = calloc(1, sizeof(*channel));
	if (!channel)
		return fail_no_memory(err);
	channel->context = context;
	channel->type = type;
	status = choose_engine(channel, instance, err);
	for (enum channel_buffer which = 0; !status && which < BUFFER_COUNT; which++)
		status = make_buffer(channel, which, err);
	if (!status)
		status = make_group(channel, err);
	if (!status)
		status = make_channel(channel, err);
	if (!status)
		status = make_engine_object(channel, err);
	if (!status)
		status = rmt_channel_schedule(channel, true, err);
	if (status)
		channel_destroy(channel);
	else
		*out = channel;
	return status;
}

void channel_destroy(struct rmt_channel *channel)
{
	if (!channel)
		return;
	const struct rm_device *device = &channel->context->device;
	index_remove(&channel->context->channels, &channel->by_number);
	/* It must go before its context share, which the group takes along. */
	if (channel->handle)
		rm_free(&device->rm, channel->group, channel->handle, NULL);
	if (channel->group)
		rm_free(&device->rm, device->device, channel->group, NULL);
	for (enum channel_buffer which = 0; which < BUFFER_COUNT; which++)
		memory_destroy(channel->buffers[which]);
	free(channel);
}

enum rmt_status rmt_channel_create(struct rmt_context *context, enum rmt_channel_type type,
				   int instance, struct rmt_channel **out, struct rmt_error *err)
{
	struct rmt_channel *channel = NULL;
	enum rmt_status status = channel_create(context, type, instance, &channel, err);
	if (status)
		return status;
	channel->number = context->next_channel;
	if (!index_add(&context->channels, &channel->by_number, channel->number, channel->number,
		       channel)) {
		channel_destroy(channel);
		return fail_no_memory(err);
	}
	context->next_channel++;
	*out = channel;
	return RMT_OK;
}

enum rmt_status channels_create(struct rmt_context *context, enum rmt_channel_type type,
				int instance, size_t count, struct rmt_channel **out,
				struct rmt_error *err)
{
	for (size_t made = 0; made < count; made++) {
		enum rmt_status status =
			rmt_channel_create(context, type, instance, &out[made], err);
		if (!status)
			continue;
		for (size_t i = 0; i < made; i++)
			channel_destroy(out[i]);
		/* Nobody has seen their numbers. */
		context->next_channel -= made;
		if (made && err)
			text_append(err->message, sizeof(err->message),
				    "; only %zu of %zu channels could be made, so none was kept",
				    made, count);
		return status;
	}
	return RMT_OK;
}

enum rmt_status rmt_channel_destroy(struct rmt_channel *channel, struct rmt_error *err)
{
	if (channel->reservation)
		return fail(err, RMT_ERR_BUSY,
			    "channel %" PRIu64 " belongs to a reservation; release that instead",
			    channel->number);
	channel_destroy(channel);
	return RMT_OK;
}

enum rmt_status rmt_channel_schedule(struct rmt_channel *channel, bool run, struct rmt_error *err)
{
	struct rm_control control;
	abi_set(rm_control_prepare(&control, &channel->context->device.rm,
				   "NVA06C_CTRL_CMD_GPFIFO_SCHEDULE"),
		"bEnable", run);
	enum rmt_status status = rm_control_send(&control, channel->group, err);
	if (status)
		return status;
	channel->is_started = run;
	/* A ring that came while it was stopped may have gone unheard. */
	if (run && channel->submitted > channel->completed)
		channel_ring(channel);
	return RMT_OK;
}

enum rmt_status rmt_channel_set_timeslice(struct rmt_channel *channel, uint64_t microseconds,
					  struct rmt_error *err)
{
	struct rm_control control;
	abi_set(rm_control_prepare(&control, &channel->context->device.rm,
				   "NVA06C_CTRL_CMD_SET_TIMESLICE"),
		"timesliceUs", microseconds);
	return rm_control_send(&control, channel->group, err);
}

enum rmt_status channel_get_timeslice(const struct rmt_channel *channel, uint64_t *microseconds,
				      struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &channel->context->device.rm,
						    "NVA06C_CTRL_CMD_GET_TIMESLICE");
	enum rmt_status status = rm_control_send(&control, channel->group, err);
	*microseconds = abi_get(params, "timesliceUs");
	return status;
}

struct work_search {
	const struct rmt_reservation *except;
	const struct rmt_channel *found;
};

static void look_for_work(void *object, void *context)
{
	struct rmt_channel *channel = object;
	struct work_search *search = context;
	struct rmt_channel_status status;
	if (search->found || channel->submitted == channel->completed ||
	    (search->except && channel->reservation == search->except))
		return;
	rmt_channel_status(channel, &status);
	if (status.state == RMT_CHANNEL_BUSY || status.state == RMT_CHANNEL_PENDING)
		search->found = channel;
}

enum rmt_status channels_check_idle(const struct rmt_memory *memory,
				    const struct rmt_reservation *except, struct rmt_error *err)
{
	struct work_search search = { except };
	index_visit(&memory->context->channels, look_for_work, &search);
	if (!search.found)
		return RMT_OK;
	return fail(err, RMT_ERR_BUSY,
		    "0x%x is mapped, and channel %" PRIu64 " has work that may use it; let that "
		    "finish, or destroy the channel",
		    memory->handle, search.found->number);
}

enum rmt_status channel_kind_of(const char *engine, enum rmt_channel_type *type, int *instance,
				struct rmt_error *err)
{
	struct engine parsed = { ENGINE_CE, ANY_INSTANCE };
	if (engine && engine_parse(engine, &parsed, err))
		return RMT_ERR_ARGUMENT;
	*type = parsed.kind == ENGINE_GR ? RMT_CHANNEL_COMPUTE : RMT_CHANNEL_COPY;
	*instance = parsed.instance;
	if (parsed.kind == ENGINE_GR || parsed.kind == ENGINE_CE)
		return RMT_OK;
	return fail(err, RMT_ERR_NOT_SUPPORTED,
		    "rmtool makes channels for gr and ce, but not for %s",
		    engine_kind_names[parsed.kind]);
}
