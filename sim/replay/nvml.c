// SPDX-License-Identifier: MIT
/* NVML's calls, which the library in sim/vendor/replay/ passes on unread. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/replay/library_call.h"
#include "sim/replay/nvml.h"
#include "sim/replay/nvml_shapes.h"
#include "sim/replay/params.h"

/* A device's handle is this plus NVML's index. */
#define FIRST_DEVICE UINT64_C(0xde710000)

/* From nvml.h. */
enum {
	NVML_INVALID_ARGUMENT = 2,
	NVML_INSUFFICIENT_SIZE = 7,
	GSP_VERSION_SIZE = 64,
	LONGEST_LIST = 4096,
	FIELD_VALUE_SIZE = 40,
	LARGEST_VERSIONED_SIZE = 1024,
};

struct output {
	uint64_t address;
	size_t size;
	bool is_text;
};

/* One question to the recording. */
struct replay_query {
	char key[KEY_SIZE];
	struct output outputs[LIBRARY_CALL_ARGUMENTS];
	size_t output_count;
	uint64_t device_out, device; /* where a handle goes, and which */
	uint32_t field_count; /* of the first output */
};

/* The low 24 bits of the version that the caller has set are the size of its struct. */
static size_t size_of_versioned(const struct sim_caller *caller, uint64_t address)
{
	uint32_t version = 0;
	if (!sim_caller_read(caller, address, &version, sizeof(version)))
		return 0;
	return MIN(version & 0xffffff, (uint32_t)LARGEST_VERSIONED_SIZE);
}

static void parse(const struct sim_caller *caller, const struct library_call *call,
		  const char *letters, struct replay_query *query)
{
	uint32_t room = 0;
	text_format(query->key, KEY_SIZE, "%s", call->name);
	for (const uint64_t *argument = call->arguments; *letters; letters++, argument++) {
		struct output *output = &query->outputs[query->output_count];
		if (*letters == 'd') {
			text_append(query->key, KEY_SIZE, " device %" PRIu64,
				    *argument - FIRST_DEVICE);
		} else if (*letters == 'n') {
			text_append(query->key, KEY_SIZE, " %" PRIu32, (uint32_t)*argument);
			query->device = FIRST_DEVICE + (uint32_t)*argument;
		} else if (*letters == 'D') {
			query->device_out = *argument;
		} else if (*letters == 't') {
			*output = (struct output){ argument[0], (uint32_t)argument[1], true };
			argument++;
		} else if (*letters == 'V') {
			*output =
				(struct output){ *argument, size_of_versioned(caller, *argument) };
		} else if (*letters == 'f') {
			query->field_count = (uint32_t)*argument++;
			*output = (struct output){ *argument, FIELD_VALUE_SIZE };
		} else if (*letters == 's') {
			*output = (struct output){ *argument, GSP_VERSION_SIZE, true };
		} else if (*letters == 'c') {
			*output = (struct output){ *argument, sizeof(room) };
			if (!sim_caller_read(caller, *argument, &room, sizeof(room)))
				room = 0;
		} else if (*letters == 'w' || *letters == 'W') {
			size_t length = MIN(room, (uint32_t)LONGEST_LIST);
			*output = (struct output){ *argument, length * (*letters == 'w' ? 4 : 8) };
		} else if (*letters == '[') {
			*output = (struct output){ *argument, strtoul(letters + 1, NULL, 10) };
			letters += strcspn(letters, "]");
		} else {
			*output = (struct output){ *argument, (size_t)(*letters - '0') };
		}
		query->output_count += !strchr("dnD", *letters);
	}
}

/* Returns NVML's result. */
static int write_output(const struct sim_caller *caller, struct output output,
			const struct replay_item *item)
{
	if (output.is_text != item->is_text)
		return LIBRARY_CALL_FAILED;
	if (output.is_text && item->size >= output.size)
		return NVML_INSUFFICIENT_SIZE;
	uint8_t *bytes = output.is_text ? NULL : item_decode(item, output.size);
	if (!output.is_text && !bytes)
		return LIBRARY_CALL_FAILED;
	bool is_written =
		bytes ? sim_caller_write(caller, output.address, bytes, output.size)
		      : sim_caller_write(caller, output.address, item->text, item->size + 1);
	free(bytes);
	return is_written ? 0 : NVML_INVALID_ARGUMENT;
}

static int ask(struct replay *replay, struct sim_caller *caller, const struct replay_query *query,
	       int32_t *nvml_result)
{
	struct replay_entry *entry = entry_find(replay, "nvml %s", query->key);
	if (!entry)
		return unrecorded(replay, "%s", query->key);
	const struct replay_reply *reply = NULL;
	int result = reply_to(replay, caller, entry, &reply);
	if (result)
		return result;
	*nvml_result = reply->error;
	if (!*nvml_result && reply->item_count != query->output_count)
		return unrecorded(replay, "the outputs of %s", query->key);
	for (size_t i = 0; !*nvml_result && i < query->output_count; i++)
		*nvml_result = write_output(caller, query->outputs[i], &reply->items[i]);
	if (!*nvml_result && query->device_out &&
	    !sim_caller_write(caller, query->device_out, &query->device, sizeof(query->device)))
		*nvml_result = NVML_INVALID_ARGUMENT;
	return 0;
}

/* Each field is recorded alone, under the id and the scope that it starts with. */
static int ask_for_fields(struct replay *replay, struct sim_caller *caller,
			  const struct replay_query *query, int32_t *nvml_result)
{
	int result = 0;
	*nvml_result = 0;
	for (uint64_t i = 0; !result && !*nvml_result && i < query->field_count; i++) {
		struct replay_query one = *query;
		uint32_t names[2];
		one.outputs[0].address += i * FIELD_VALUE_SIZE;
		if (!sim_caller_read(caller, one.outputs[0].address, names, sizeof(names)))
			return -EFAULT;
		text_append(one.key, KEY_SIZE, " %" PRIu32 " %" PRIu32, names[0], names[1]);
		result = ask(replay, caller, &one, nvml_result);
	}
	return result;
}

static int answer(struct replay *replay, struct sim_caller *caller, struct library_call *call)
{
	const struct nvml_shape *shape = nvml_shapes;
	while (shape->name && strcmp(shape->name, call->name) != 0)
		shape++;
	if (!shape->name)
		return unrecorded(replay, "%s", call->name);
	/* Like a free, it is not worth a failure: a command may end before it has got that far. */
	if (!strcmp(call->name, "nvmlShutdown") && !entry_find(replay, "nvml nvmlShutdown")) {
		call->result = 0;
		return 0;
	}
	struct replay_query query = { 0 };
	parse(caller, call, shape->arguments, &query);
	return query.field_count ? ask_for_fields(replay, caller, &query, &call->result)
				 : ask(replay, caller, &query, &call->result);
}

int nvml_answer(struct sim_driver *driver, struct sim_caller *caller, uint64_t argument)
{
	struct replay *replay = replay_of(driver);
	struct library_call call;
	if (!sim_caller_read(caller, argument, &call, sizeof(call)))
		return -EFAULT;
	call.name[sizeof(call.name) - 1] = '\0';
	bool starts = text_starts_with(call.name, "nvmlInit");
	if (starts)
		text_copy(call.name, sizeof(call.name), "nvmlInit_v2");
	int result = answer(replay, caller, &call);
	if (result != SIM_HELD || caller->retry_ns == UINT64_MAX) {
		struct sim_stats *stats = &replay->machine->stats;
		stats->nvml_calls++;
		stats->nvml_inits += starts;
		stats->nvml_shutdowns += !strcmp(call.name, "nvmlShutdown");
	}
	if (result)
		return result;
	return sim_caller_write(caller, argument, &call, sizeof(call)) ? 0 : -EFAULT;
}

void nvml_describe_library(const struct replay *replay, struct sim_machine *machine)
{
	const struct replay_entry *entry = entry_find(replay, "nvml load");
	const struct replay_reply *reply = entry ? reply_now(replay, entry) : NULL;
	const char *version = reply && reply->item_count ? reply->items[0].text : "";
	/* It becomes part of a file's name. */
	bool is_version = strchr(version, '.') && !version[strspn(version, "0123456789.")];
	text_copy(machine->driver_version, sizeof(machine->driver_version),
		  is_version ? version : "replay");
	machine->driver_branch = UINT32_MAX; /* there is one library, for all */
	machine->faults.no_nvml = reply && reply->error;
}
