// SPDX-License-Identifier: MIT
/* NVML's calls, with each device named by its index instead of its handle. */
#include <inttypes.h>
#include <string.h>

#include "features/record/digest.h"
#include "lib/vendor/nvml.h"

#define DEVICE_KEY "nvml %d %" PRIx64

static uint64_t number_of(const struct event *event, size_t part)
{
	uint64_t number = 0;
	memcpy(&number, event->parts[part], MIN(event->sizes[part], sizeof(number)));
	return number;
}

static void append_number(json_object *list, uint64_t number)
{
	json_object_array_add(list, json_object_new_uint64(number));
}

static void describe_request(const struct digest *digest, const struct event *request,
			     json_object *entry)
{
	json_object *inputs = json_object_new_array();
	json_object *device = NULL;
	for (size_t i = 0; i < request->part_count; i++) {
		struct nvml_field_value field;
		if (request->tags[i] == TAP_DEVICE) {
			device = recall(digest, DEVICE_KEY, request->header->process,
					number_of(request, i));
		} else if (request->tags[i] == TAP_NUMBER) {
			append_number(inputs, number_of(request, i));
		} else if (request->tags[i] == TAP_FIELD_VALUE) {
			memcpy(&field, request->parts[i], sizeof(field));
			json_object_array_del_idx(inputs, 0, 1); /* the count, which is always 1 */
			append_number(inputs, field.id);
			append_number(inputs, field.scope);
		}
	}
	json_object_object_add(entry, "device", json_object_get(device));
	json_object_object_add(entry, "in", inputs);
}

static json_object *describe_output(const struct event *event, size_t part)
{
	json_object *output = json_object_new_object();
	uint8_t *bytes = event->parts[part];
	size_t size = event->sizes[part];
	if (event->tags[part] == TAP_TEXT_OUT) {
		const char *text = (const char *)bytes;
		json_object_object_add(output, "text",
				       recording_encode_text(text, strnlen(text, size)));
		return output;
	}
	/* A field's time and latency would keep equal answers apart. */
	if (event->tags[part] == TAP_FIELD_VALUE) {
		struct nvml_field_value field;
		memcpy(&field, bytes, sizeof(field));
		field.time = field.latency = 0;
		memcpy(bytes, &field, sizeof(field));
	}
	put_number(output, "size", (int64_t)size);
	json_object_object_add(output, "bytes", recording_encode_bytes(bytes, size));
	return output;
}

#define IDENTIFIER(function, type, member)                                     \
	{                                                                      \
#function, offsetof(type, member), sizeof(((type *)0)->member) \
	}

/* Zeroes what tells this chip, rack, cluster or host from another. It follows the device. */
static void blank_identifiers(const struct event *event)
{
	static const struct {
		const char *function;
		size_t offset, size;
	} identifiers[] = {
		IDENTIFIER(nvmlDeviceGetPdi, struct nvml_pdi, value),
		IDENTIFIER(nvmlDeviceGetHostname_v1, struct nvml_hostname, text),
		IDENTIFIER(nvmlDeviceGetPlatformInfo, struct nvml_platform, guid),
		IDENTIFIER(nvmlDeviceGetPlatformInfo, struct nvml_platform, chassis_serial),
		IDENTIFIER(nvmlDeviceGetGpuFabricInfo, struct nvml_fabric_v1, cluster),
		IDENTIFIER(nvmlDeviceGetGpuFabricInfoV, struct nvml_fabric, cluster),
	};
	for (size_t i = 0; event->part_count > 1 && i < COUNT(identifiers); i++)
		if (strcmp(event->header->name, identifiers[i].function) == 0 &&
		    identifiers[i].offset + identifiers[i].size <= event->sizes[1])
			memset(event->parts[1] + identifiers[i].offset, 0, identifiers[i].size);
}

static json_object *describe_answer(struct digest *digest, const struct event *event)
{
	json_object *answer = json_object_new_object();
	json_object *outputs = json_object_new_array();
	put_number(answer, "result", event->header->result);
	if (!digest->keeps_names)
		blank_identifiers(event);
	for (size_t i = 0; event->header->result == NVML_OK && i < event->part_count; i++) {
		if (event->tags[i] == TAP_DEVICE_OUT)
			remember(digest, json_object_new_uint64(number_of(event, 0)), DEVICE_KEY,
				 event->header->process, number_of(event, i));
		else if (event->tags[i] != TAP_NUMBER && event->tags[i] != TAP_DEVICE)
			json_object_array_add(outputs, describe_output(event, i));
	}
	json_object_object_add(answer, "out", outputs);
	return answer;
}

void digest_nvml(struct digest *digest, const struct logged_call *exchange)
{
	const struct event *request = exchange->request ? exchange->request : exchange->answer;
	/* It is under way at the end of any command whose GPUs are slow to stop. */
	if (!request || (!exchange->answer && strcmp(request->header->name, "nvmlShutdown") == 0))
		return;
	json_object *entry = entry_begin("nvml");
	put_text(entry, "name", request->header->name);
	describe_request(digest, request, entry);
	entry_finish(digest, entry, exchange,
		     exchange->answer ? describe_answer(digest, exchange->answer) : NULL);
}
