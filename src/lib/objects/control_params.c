// SPDX-License-Identifier: MIT
#include "lib/objects/control_params.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/rm/object.h"

enum {
	MAX_ITEMS = 1024
};

/* By the pointer's name. Each control here has only this one. */
static const struct {
	const char *pointer, *count, *item_type;
	size_t item_size;
} lists[] = {
	{ "gpuInfoList", "gpuInfoListSize", "NV2080_CTRL_GPU_INFO" },
	{ "fbInfoList", "fbInfoListSize", "NV2080_CTRL_FB_INFO" },
	{ "busInfoList", "busInfoListSize", "NVXXXX_CTRL_XXX_INFO" },
	{ "grInfoList", "grInfoListSize", "NV2080_CTRL_GR_INFO" },
	{ "surfaceInfoList", "surfaceInfoListSize", "NV0041_CTRL_SURFACE_INFO" },
	{ "regOps", "regOpCount", "NV2080_CTRL_GPU_REG_OP" },
	{ "classList", "numClasses", NULL, sizeof(uint32_t) },
	{ "engineList", "engineCount", NULL, sizeof(uint32_t) },
	{ "capsTbl", "capsTblSize", NULL, sizeof(uint8_t) },
};

/* Of the controls whose layout we lack, the driver's headers declare pointers in these. */
static bool hides_a_pointer(const char *name)
{
	static const char *const parts[] = {
		"_EXECUTE_ACPI_METHOD", "_I2C_INDEXED",	       "_I2C_TRANSACTION",
		"_DEBUG_READ_MEMORY",	"_DEBUG_WRITE_MEMORY", "_BATCH_MEMORY",
		"_READ_SURFACE",	"_WRITE_SURFACE",      "_SW_SESSION_UPDATE_INFO",
		"_GET_DEFAULT_EDID",	"_REGISTER_EVENT",     "_DEFERRED_API",
		"_PAGING_OPERATIONS",	"_VGPU_GET_CONFIG",    "_GET_REGISTER_MAPPINGS",
	};
	for (size_t i = 0; i < COUNT(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

static const struct abi_member *member_of(const struct abi *abi, const struct abi_struct *type,
					  size_t index)
{
	return &abi->tables->members[type->first_member + index];
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the driver's structs nest */
static size_t count_pointers(const struct abi *abi, const struct abi_struct *type)
{
	size_t count = 0;
	for (size_t i = 0; type && i < type->member_count; i++) {
		const struct abi_member *member = member_of(abi, type, i);
		count += member->kind == ABI_POINTER;
		count += count_pointers(abi, abi_struct_at(abi, member->type));
	}
	return count;
}

static bool find_list(struct control_params *params)
{
	for (size_t i = 0; i < COUNT(lists); i++) {
		const struct abi_member *member = abi_member(params->view, lists[i].pointer, NULL);
		if (!member || member->kind != ABI_POINTER ||
		    !abi_has(params->view, lists[i].count))
			continue;
		params->pointer = lists[i].pointer;
		params->count = lists[i].count;
		params->item_type =
			lists[i].item_type ? abi_struct(params->abi, lists[i].item_type) : NULL;
		params->item_size =
			params->item_type ? params->item_type->size : lists[i].item_size;
		return params->item_size != 0;
	}
	return false;
}

enum rmt_status control_params_create(struct control_params *params, const struct abi *abi,
				      const struct abi_control *control, struct rmt_error *err)
{
	const char *name = abi_text(abi, control->key.name);
	const struct abi_struct *type = abi_struct_at(abi, control->params);
	*params = (struct control_params){ abi, control, abi_view(abi, type, NULL) };
	size_t pointers = type ? count_pointers(abi, type) : hides_a_pointer(name);
	if (pointers > 1 || (pointers && !find_list(params)))
		return fail(
			err, RMT_ERR_NOT_SUPPORTED,
			"%s has pointers in its parameters that rmtool cannot fill in; look for "
			"a _V2 form of it in rmtool nv2080 method list",
			name);
	params->view.bytes = calloc(1, control->size + sizeof(uint64_t));
	params->items = calloc(MAX_ITEMS, MAX(params->item_size, (size_t)1));
	return params->view.bytes && params->items ? RMT_OK : fail_no_memory(err);
}

void control_params_free(struct control_params *params)
{
	free(params->view.bytes);
	free(params->items);
}

struct member_array control_params_array(const struct control_params *params, struct abi_view view,
					 const struct abi_member *member)
{
	if (member->kind == ABI_POINTER)
		return (struct member_array){ params->item_type, params->items, MAX_ITEMS,
					      params->item_size,
					      params->item_type ? ABI_STRUCT : ABI_UNSIGNED };
	return (struct member_array){ abi_struct_at(view.abi, member->type),
				      view.bytes + member->offset, member->count,
				      member->element_size, member->kind };
}

static enum rmt_status store_number(const struct abi *abi, struct member_array place,
				    const char *text, struct rmt_error *err)
{
	bool is_negative = *text == '-' && place.kind == ABI_SIGNED;
	unsigned bits = 8 * place.item_size - (place.kind == ABI_SIGNED);
	uint64_t value = strcmp(text, "true") == 0;
	if (!value && strcmp(text, "false") != 0 && !abi_find_const(abi, text, &value) &&
	    parse_integer(text + is_negative, &value, NULL))
		return fail(err, RMT_ERR_ARGUMENT,
			    "'%.80s' is no number, and no constant of the driver", text);
	if (bits < 64 && value > BIT(bits) - !is_negative)
		return fail(err, RMT_ERR_ARGUMENT, "%.80s does not fit in %zu bytes", text,
			    place.item_size);
	value = is_negative ? -value : value;
	memcpy(place.bytes, &value, place.item_size);
	return RMT_OK;
}

static enum rmt_status store(const struct abi *abi, struct member_array place, const char *text,
			     struct rmt_error *err)
{
	if (place.kind == ABI_STRUCT || place.kind == ABI_FLOAT)
		return fail(err, RMT_ERR_ARGUMENT, "it is no integer or text; %s",
			    place.type ? "name a field in it" : "give the parameters as hex");
	if (place.kind != ABI_CHAR || place.count == 1)
		return store_number(abi, place, text, err);
	if (strlen(text) >= place.count)
		return fail(err, RMT_ERR_ARGUMENT, "the text has room for %zu bytes",
			    place.count - 1);
	text_copy((char *)place.bytes, place.count, text);
	return RMT_OK;
}

/* One step of a path: "name" or "name[3]". */
static enum rmt_status step_into(struct control_params *params, struct abi_view view, char *step,
				 struct member_array *place, struct rmt_error *err)
{
	const char *name = strsep(&step, "[");
	const struct abi_member *member = abi_member(view, name, NULL);
	struct text_nearest nearest = { .typed = name };
	for (size_t i = 0; !member && view.type && i < view.type->member_count; i++)
		text_nearest_offer(&nearest,
				   abi_text(view.abi, member_of(view.abi, view.type, i)->name));
	if (!member)
		return fail(err, RMT_ERR_ARGUMENT, "there is no field '%.80s'%s%s", name,
			    nearest.best ? "; the nearest is " : "",
			    nearest.best ? nearest.best : "");
	*place = control_params_array(params, view, member);
	uint64_t index = 0;
	if (step) {
		const char *digits = strsep(&step, "]");
		if (!step || *step || parse_integer(digits, &index, NULL) || index >= place->count)
			return fail(err, RMT_ERR_ARGUMENT, "%.80s takes an index from 0 to %zu",
				    name, place->count - 1);
		place->bytes += index * place->item_size;
		place->count = 1;
	}
	if (member->kind == ABI_POINTER)
		params->items_given = MAX(params->items_given, index + 1);
	return RMT_OK;
}

static enum rmt_status assign(struct control_params *params, char *text, struct rmt_error *err)
{
	char *path = text_trim(strsep(&text, "="));
	char whole[96];
	struct rmt_error cause;
	struct abi_view view = params->view;
	struct member_array place = { 0 };
	text_copy(whole, sizeof(whole), path);
	enum rmt_status status = text ? RMT_OK : fail(&cause, RMT_ERR_ARGUMENT, "it has no =VALUE");
	while (!status && path) {
		status = step_into(params, view, strsep(&path, "."), &place, &cause);
		view = abi_view(view.abi, place.type, place.bytes);
		if (!status && !path)
			status = store(params->abi, place, text_trim(text), &cause);
	}
	return status ? fail(err, status, "parameter '%s': %s", whole, cause.message) : RMT_OK;
}

static enum rmt_status parse_hex(struct control_params *params, const char *text,
				 struct rmt_error *err)
{
	size_t size = 0;
	text += text_starts_with(text, "0x") ? 2 : 0;
	for (; *(text += strspn(text, " \t\r\n:")); text += 2) {
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return fail(err, RMT_ERR_ARGUMENT,
				    "parameters are field=value,... or pairs of hex digits, and "
				    "'%.12s' is neither",
				    text);
		if (size == params->control->size)
			return fail(err, RMT_ERR_ARGUMENT,
				    "this control's parameters have %zu bytes", size);
		params->view.bytes[size++] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	}
	return RMT_OK;
}

enum rmt_status control_params_parse(struct control_params *params, const char *text,
				     struct rmt_error *err)
{
	if (!strchr(text, '='))
		return parse_hex(params, text, err);
	if (!params->view.type)
		return fail(err, RMT_ERR_ARGUMENT,
			    "its layout is not known; give its %u bytes as hex",
			    params->control->size);
	char *copy = strdup(text);
	char *rest = NULL;
	enum rmt_status status = copy ? RMT_OK : fail_no_memory(err);
	for (char *item = copy; !status && (item = strtok_r(item, ",\r\n", &rest)); item = NULL)
		if (*text_trim(item))
			status = assign(params, item, err);
	free(copy);
	return status;
}

/* Three clear what they report without saying so (kernel_bif.c), and an unknown one might. */
static bool bus_index_may_clear(const struct abi *abi, uint32_t index)
{
	const char *name = abi_const_name(abi, "NV2080_CTRL_BUS_INFO_INDEX_*", index);
	return !name || text_ends_with(name, "_CLEAR") || text_ends_with(name, "_LINK_ERRORS") ||
	       text_ends_with(name, "_LINK_AER");
}

static bool clears_bus_errors(const struct control_params *params)
{
	const struct abi_member *member = abi_member(params->view, "busInfoList", NULL);
	if (!member)
		return false;
	const struct member_array list = control_params_array(params, params->view, member);
	for (size_t i = 0; i < list.count; i++) {
		struct abi_view entry =
			abi_view(params->abi, list.type, list.bytes + i * list.item_size);
		if (bus_index_may_clear(params->abi, abi_get(entry, "index")))
			return true;
	}
	return false;
}

bool control_params_ask_for_a_reset(const struct control_params *params)
{
	/* The only flag of these zeroes the counters that they report. */
	const char *control = abi_text(params->abi, params->control->key.name);
	bool has_reset_flag = text_ends_with(control, "_GR_GET_CTXSW_STATS") ||
			      text_ends_with(control, "_FB_GET_CALIBRATION_LOCK_FAILED");
	if ((has_reset_flag && abi_get(params->view, "flags")) || clears_bus_errors(params))
		return true;
	for (size_t i = 0; params->view.type && i < params->view.type->member_count; i++) {
		const struct abi_member *member = member_of(params->abi, params->view.type, i);
		const char *name = abi_text(params->abi, member->name);
		if (member->kind != ABI_STRUCT &&
		    (strcasestr(name, "clear") || strcasestr(name, "reset")) &&
		    abi_get(params->view, name))
			return true;
	}
	return false;
}

static enum rmt_status send_once(struct control_params *params, const struct rm *rm,
				 uint32_t object, struct rmt_error *err)
{
	struct tap_part memory[2] = { { params->view.bytes, params->control->size } };
	size_t count = params->pointer ? abi_get(params->view, params->count) : 0;
	size_t offset = 0;
	if (count > MAX_ITEMS)
		return fail(err, RMT_ERR_ARGUMENT, "%s is at most %d", params->count, MAX_ITEMS);
	if (params->pointer) {
		abi_member(params->view, params->pointer, &offset);
		abi_set(params->view, params->pointer, count ? (uintptr_t)params->items : 0);
		memory[1] = (struct tap_part){ params->items, count * params->item_size, offset };
	}
	params->items_given = count;
	return rm_control_parts(rm, object, params->control->id,
				abi_text(params->abi, params->control->key.name), memory,
				count ? 2 : 1, err);
}

enum rmt_status control_params_send(struct control_params *params, const struct rm *rm,
				    uint32_t object, struct rmt_error *err)
{
	if (params->pointer && abi_get(params->view, params->count) < params->items_given)
		abi_set(params->view, params->count, params->items_given);
	enum rmt_status status = send_once(params, rm, object, err);
	/* Given no list, some tell how long it is. */
	if (!status && params->pointer && !params->items_given &&
	    abi_get(params->view, params->count))
		status = send_once(params, rm, object, err);
	return status;
}
