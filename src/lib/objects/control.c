// SPDX-License-Identifier: MIT
/* Raw controls: whether one may be sent, and to which of our objects. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/objects/channel.h"
#include "lib/objects/control_params.h"

/* The object that a control goes to. It is made for the call if `parent` is set. */
struct control_target {
	uint32_t handle, parent;
};

static uint32_t standing_object(const struct rm_device *device, const char *kinds)
{
	if (text_lists_word(kinds, "Subdevice"))
		return device->subdevice;
	if (text_lists_word(kinds, "Device"))
		return device->device;
	return text_lists_word(kinds, "RmClientResource") ? device->rm.client : 0;
}

/* The newest class of that kind which the GPU has, or else which hangs under the client. */
static const struct abi_class *find_class(const struct rm_device *device, const char *kinds)
{
	const struct abi *abi = device->rm.abi;
	struct class_list offered = { 0 };
	const struct abi_class *best = NULL;
	const struct abi_class *class = NULL;
	gpu_classes(device, &offered, NULL);
	while ((class = abi_next(abi, &abi->tables->classes, "*", class))) {
		uint32_t parent = standing_object(device, abi_text(abi, class->parents));
		bool is_offered = parent == device->rm.client;
		for (size_t i = 0; i < offered.count; i++)
			is_offered |= offered.ids[i] == class->id;
		if (parent && is_offered && text_lists_word(kinds, abi_text(abi, class->impl)) &&
		    (!best || class->id > best->id))
			best = class;
	}
	return best;
}

static enum rmt_status make_target(const struct rm_device *device, const char *name,
				   const char *kinds, bool force, struct control_target *target,
				   struct rmt_error *err)
{
	static const char harmless[] =
		"DiagApi ConfidentialComputeApi DispCommon GpuUserSharedData "
		"GenericEngineApi ZbcApi TimerApi";
	const struct abi *abi = device->rm.abi;
	const struct abi_class *class = find_class(device, kinds);
	if (!class)
		return fail(err, RMT_ERR_NOT_SUPPORTED,
			    "%s goes to a %s object, which this GPU lacks or rmtool cannot make",
			    name, kinds);
	if (!force && !text_lists_word(harmless, abi_text(abi, class->impl)))
		return fail(
			err, RMT_ERR_ARGUMENT,
			"%s needs a %s object, and making one may affect others; --force does it",
			name, abi_text(abi, class->key.name));
	struct rm_allocation allocation;
	uint32_t parent = standing_object(device, abi_text(abi, class->parents));
	rm_allocation_prepare(&allocation, &device->rm, abi_text(abi, class->key.name));
	enum rmt_status status = rm_allocate(&allocation, parent, &target->handle, err);
	target->parent = status ? 0 : parent;
	return status;
}

static enum rmt_status find_target(struct rmt_context *context,
				   const struct rmt_control_request *request,
				   const struct control_params *params,
				   struct control_target *target, struct rmt_error *err)
{
	const struct rm_device *device = &context->device;
	const char *name = abi_text(params->abi, params->control->key.name);
	const char *kinds = abi_text(params->abi, params->control->on);
	/* One that the driver only converts or passes on names no kind, but its number does. */
	if (!*kinds) {
		const struct abi_class *class =
			abi_class_by_id(params->abi, params->control->id >> 16);
		kinds = class && class->id ? abi_text(params->abi, class->impl)
					   : "RmClientResource";
	}
	bool on_channel = text_lists_word(kinds, "KernelChannel");
	if (on_channel || text_lists_word(kinds, "KernelChannelGroupApi")) {
		if (!request->channel)
			return fail(err, RMT_ERR_ARGUMENT,
				    "%s goes to a channel; name one with --channel", name);
		target->handle = on_channel ? request->channel->handle : request->channel->group;
	} else if (text_lists_word(kinds, "Memory")) {
		if (!request->memory)
			return fail(err, RMT_ERR_ARGUMENT,
				    "%s goes to memory; name some with --handle", name);
		target->handle = request->memory->handle;
	} else if (text_lists_word(kinds, "VaSpaceApi") && context->address_space) {
		target->handle = context->address_space;
	} else {
		target->handle = standing_object(device, kinds);
	}
	return target->handle ? RMT_OK
			      : make_target(device, name, kinds, request->force, target, err);
}

static enum rmt_status check_allowed(const struct control_params *params, bool force,
				     struct rmt_error *err)
{
	const char *name = abi_text(params->abi, params->control->key.name);
	if (params->control->priv > ABI_PRIV_ADMIN)
		return fail(err, RMT_ERR_NO_PERMISSION, "only the kernel may call %s", name);
	if (force || (control_is_a_read(params->abi, params->control) &&
		      !control_params_ask_for_a_reset(params)))
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "%s is not known to only read, and may change the GPU for everyone; --force "
		    "sends it",
		    name);
}

enum rmt_status rmt_control_call(struct rmt_context *context,
				 const struct rmt_control_request *request, struct rmt_error *err)
{
	const struct rm *rm = &context->device.rm;
	struct rmt_control_request known = { 0 };
	memcpy(&known, request, MIN(request->size, sizeof(known)));
	if (!known.control)
		return fail(err, RMT_ERR_ARGUMENT, "set the request's size and its control");
	const struct abi *abi = NULL;
	const struct abi_control *control = NULL;
	enum rmt_status status = control_table_load(rm, &abi, err);
	if (!status)
		status = control_find(abi, known.control, &control, err);
	if (status)
		return status;

	struct control_params params;
	struct control_target target = { 0 };
	status = control_params_create(&params, abi, control, err);
	if (!status && known.params)
		status = control_params_parse(&params, known.params, err);
	if (!status)
		status = check_allowed(&params, known.force, err);
	if (!status)
		status = find_target(context, &known, &params, &target, err);
	if (!status)
		status = control_params_send(&params, rm, target.handle, err);
	if (target.parent)
		rm_free(rm, target.parent, target.handle, NULL);
	if (!status && known.field)
		status = control_params_report(&params, &known, err);
	control_params_free(&params);
	return status;
}
