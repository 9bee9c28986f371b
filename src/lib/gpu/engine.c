// SPDX-License-Identifier: MIT
#include "lib/gpu/engine.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

const char *const engine_kind_names[] = { "gr", "ce", "nvdec", "nvenc", "nvjpg", "ofa", NULL };

/* Type numbers are not contiguous, so each is found by its name: the family and an instance. */
static const char *const type_families[ENGINE_KIND_COUNT] = {
	[ENGINE_GR] = "NV2080_ENGINE_TYPE_GR*",	       [ENGINE_CE] = "NV2080_ENGINE_TYPE_COPY*",
	[ENGINE_NVDEC] = "NV2080_ENGINE_TYPE_NVDEC*",  [ENGINE_NVENC] = "NV2080_ENGINE_TYPE_NVENC*",
	[ENGINE_NVJPG] = "NV2080_ENGINE_TYPE_NVJPEG*", [ENGINE_OFA] = "NV2080_ENGINE_TYPE_OFA*",
};

static bool parse_instance(const char *digits, int *instance)
{
	size_t length = strspn(digits, "0123456789");
	*instance = (int)strtol(digits, NULL, 10);
	return length > 0 && length <= 2 && !digits[length];
}

enum rmt_status engine_parse(const char *text, struct engine *out, struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = text };
	for (enum engine_kind kind = 0; kind < ENGINE_KIND_COUNT; kind++) {
		const char *name = engine_kind_names[kind];
		*out = (struct engine){ .kind = kind, .instance = ANY_INSTANCE };
		if (strncasecmp(text, name, strlen(name)) == 0 &&
		    (!text[strlen(name)] || parse_instance(text + strlen(name), &out->instance)))
			return RMT_OK;
		text_nearest_offer(&nearest, name);
	}
	return fail(err, RMT_ERR_ARGUMENT,
		    "unknown engine '%s'; use gr, ce, nvdec, nvenc, nvjpg or ofa, or one instance "
		    "such as %s0",
		    text, nearest.best ? nearest.best : "ce");
}

bool engine_matches(const struct engine *pattern, const struct engine *engine)
{
	return pattern->kind == engine->kind &&
	       (pattern->instance == ANY_INSTANCE || pattern->instance == engine->instance);
}

/* A number never changed its meaning, and only the newest table names them all. */
static bool find_instance(struct engine *engine, const char *family)
{
	const struct abi *abi = rm_newest_abi();
	const struct abi_constant *type = NULL;
	while ((type = abi_next(abi, &abi->tables->constants, family, type))) {
		const char *suffix = abi_text(abi, type->key.name) + strlen(family) - 1;
		if (type->value == engine->type && parse_instance(suffix, &engine->instance))
			return true;
	}
	return false;
}

static bool classify(struct engine *engine)
{
	for (engine->kind = 0; engine->kind < ENGINE_KIND_COUNT; engine->kind++)
		if (find_instance(engine, type_families[engine->kind]))
			return true;
	/* Blackwell lists a copy engine that also decompresses under a second number. */
	engine->kind = ENGINE_CE;
	return find_instance(engine, "NV2080_ENGINE_TYPE_COMP_DECOMP_COPY*");
}

static int by_kind_and_instance(const void *left, const void *right)
{
	const struct engine *a = left;
	const struct engine *b = right;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : a->instance - b->instance;
}

/* These controls tell the count when given no list, and then want exactly that much room. */
static enum rmt_status fetch_list(struct rm_control *control, uint32_t object, const char *count,
				  const char *list, struct class_list *out, struct rmt_error *err)
{
	out->count = 0;
	enum rmt_status status = rm_control_send(control, object, err);
	size_t length = abi_get(control->params, count);
	if (status || !length)
		return status;
	if (length > COUNT(out->ids))
		return fail(err, RMT_ERR_FAILED, "%s lists %zu entries, more than the limit of %zu",
			    control->name, length, COUNT(out->ids));
	memset(out->ids, 0, length * sizeof(*out->ids));
	rm_control_point(control, list, out->ids, length * sizeof(*out->ids));
	status = rm_control_send(control, object, err);
	if (!status)
		out->count = MIN(length, (size_t)abi_get(control->params, count));
	return status;
}

static enum rmt_status list_types(const struct rm_device *device, struct class_list *out,
				  struct rmt_error *err)
{
	const char *pointer_form = "NV2080_CTRL_CMD_GPU_GET_ENGINES";
	struct rm_control control;
	if (!rm_needs_inline_form(&device->rm, pointer_form)) {
		rm_control_prepare(&control, &device->rm, pointer_form);
		return fetch_list(&control, device->subdevice, "engineCount", "engineList", out,
				  err);
	}
	enum rmt_status status =
		rm_query(&control, device, "NV2080_CTRL_CMD_GPU_GET_ENGINES_V2", err);
	size_t room = MIN(abi_count(control.params, "engineList"), COUNT(out->ids));
	out->count = status ? 0 : MIN(abi_get(control.params, "engineCount"), room);
	for (size_t i = 0; i < out->count; i++)
		out->ids[i] = abi_get_at(control.params, "engineList", i);
	return status;
}

enum rmt_status engines_list(const struct rm_device *device, struct engine out[MAX_ENGINES],
			     size_t *count, struct rmt_error *err)
{
	struct class_list types = { 0 };
	enum rmt_status status = list_types(device, &types, err);
	*count = 0;
	for (size_t i = 0; i < types.count && *count < MAX_ENGINES; i++) {
		out[*count].type = types.ids[i];
		*count += classify(&out[*count]);
	}
	qsort(out, *count, sizeof(*out), by_kind_and_instance);
	return status;
}

enum rmt_status engine_classes(const struct rm_device *device, const struct engine *engine,
			       struct class_list *out, struct rmt_error *err)
{
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV2080_CTRL_CMD_GPU_GET_ENGINE_CLASSLIST");
	abi_set(params, "engineType", engine->type);
	return fetch_list(&control, device->subdevice, "numClasses", "classList", out, err);
}

enum rmt_status gpu_classes(const struct rm_device *device, struct class_list *out,
			    struct rmt_error *err)
{
	struct rm_control control;
	rm_control_prepare(&control, &device->rm, "NV0080_CTRL_CMD_GPU_GET_CLASSLIST");
	return fetch_list(&control, device->device, "numClasses", "classList", out, err);
}

enum rmt_status engine_capabilities(const struct rm_device *device, const struct engine *engine,
				    struct engine_capabilities *out, struct rmt_error *err)
{
	static const char *const controls[ENGINE_KIND_COUNT] = {
		[ENGINE_GR] = "NV2080_CTRL_CMD_GR_GET_CAPS_V2",
		[ENGINE_CE] = "NV2080_CTRL_CMD_CE_GET_CAPS_V2",
		[ENGINE_NVDEC] = "NV0080_CTRL_CMD_BSP_GET_CAPS_V2",
		[ENGINE_NVENC] = "NV0080_CTRL_CMD_MSENC_GET_CAPS_V2",
		[ENGINE_NVJPG] = "NV0080_CTRL_CMD_NVJPG_GET_CAPS_V2",
	};
	out->size = 0;
	if (!controls[engine->kind])
		return fail(err, RMT_ERR_NOT_SUPPORTED, "RM publishes no capabilities for %s",
			    engine_kind_names[engine->kind]);
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm, controls[engine->kind]);
	bool on_device = abi_has(params, "instanceId");
	if (on_device)
		abi_set(params, "instanceId", engine->instance);
	if (engine->kind == ENGINE_CE)
		abi_set(params, "ceEngineType", engine->type);
	enum rmt_status status =
		rm_control_send(&control, on_device ? device->device : device->subdevice, err);
	size_t size = 0;
	const uint8_t *table = abi_bytes(params, "capsTbl", &size);
	if (!status && table) {
		out->size = MIN(size, sizeof(out->table));
		memcpy(out->table, table, out->size);
	}
	return status;
}

bool engine_has_capability(const struct abi *abi, const struct engine_capabilities *capabilities,
			   const char *name)
{
	const struct abi_bitfield *bit = abi_bitfield(abi, name);
	return bit && bit->low / 8U < capabilities->size &&
	       capabilities->table[bit->low / 8] & BIT(bit->low % 8);
}
