// SPDX-License-Identifier: MIT
/* Turns the lines of a recording into entries. A checksum proves nothing about what a line says. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "features/record/blank.h"
#include "lib/base/text.h"
#include "sim/replay/load.h"

#define LONGEST_MS 1e12
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:"

extern const struct abi_tables sim_abi_tables;

enum {
	MAX_ERRNO = 4095,
	LONGEST_NAME = 100,
	LONGEST_FILE_NAME = 255,
};

/* It keeps the first complaint. After one, each function below returns something harmless. */
struct loader {
	struct replay *replay;
	struct rmt_error error;
	const char *operation; /* of a file's entry */
};

static void complain(struct loader *loader, const char *name, const char *wanted)
{
	if (!loader->error.status)
		error_set(&loader->error, RMT_ERR_ARGUMENT, "\"%s\" should be %s", name, wanted);
}

static void *keep(struct loader *loader, size_t size)
{
	void *memory = replay_keep(loader->replay, size);
	if (!memory)
		error_set(&loader->error, RMT_ERR_FAILED, "out of memory");
	return memory;
}

static const char *keep_text(struct loader *loader, const char *text, size_t length)
{
	char *copy = keep(loader, length + 1);
	return copy ? memcpy(copy, text, length) : "";
}

static json_object *member(json_object *object, const char *name)
{
	return json_object_object_get(object, name);
}

static int64_t as_number(struct loader *loader, json_object *value, const char *name, int64_t most)
{
	int64_t number = json_object_get_int64(value);
	if (json_object_is_type(value, json_type_int) && number >= 0 && number <= most)
		return number;
	char wanted[64];
	text_format(wanted, sizeof(wanted), "a whole number from 0 to %" PRId64, most);
	complain(loader, name, wanted);
	return 0;
}

static int64_t get_number(struct loader *loader, json_object *object, const char *name,
			  int64_t most)
{
	return as_number(loader, member(object, name), name, most);
}

static int64_t as_time(struct loader *loader, json_object *value, const char *name)
{
	double ms = json_object_get_double(value);
	bool is_number = json_object_is_type(value, json_type_double) ||
			 json_object_is_type(value, json_type_int);
	if (is_number && ms >= 0 && ms <= LONGEST_MS)
		return (int64_t)(ms * MILLISECOND);
	complain(loader, name, "a time in milliseconds");
	return 0;
}

/* Null gives "-". */
static const char *get_name(struct loader *loader, json_object *object, const char *name)
{
	json_object *value = NULL;
	if (json_object_object_get_ex(object, name, &value) && !value)
		return "-";
	size_t length = json_object_get_string_len(value);
	if (length && length <= LONGEST_NAME &&
	    strspn(json_object_get_string(value), NAME_BYTES) == length)
		return keep_text(loader, json_object_get_string(value), length);
	complain(loader, name, "a name, or null");
	return "-";
}

static struct replay_item as_text(struct loader *loader, json_object *value, const char *name)
{
	struct replay_item item = { .text = "", .is_text = true };
	size_t length = 0;
	char *text = recording_decode_text(value, &length);
	/* The room after the terminator is for a file's last newline. */
	char *copy = text ? keep(loader, length + 2) : NULL;
	if (copy) {
		item.text = memcpy(copy, text, length);
		item.size = length;
	} else {
		complain(loader, name, "text of characters up to U+00FF");
	}
	free(text);
	return item;
}

static struct replay_item as_bytes(struct loader *loader, json_object *value, const char *name,
				   size_t size)
{
	const char *runs =
		json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
	if (runs && recording_decode_bytes(runs, NULL, size))
		return (struct replay_item){ keep_text(loader, runs, strlen(runs)), size };
	char wanted[64];
	text_format(wanted, sizeof(wanted), "runs of hex within %zu bytes", size);
	complain(loader, name, wanted);
	return (struct replay_item){ "" };
}

static struct replay_item get_bytes(struct loader *loader, json_object *object, const char *name,
				    size_t size)
{
	return as_bytes(loader, member(object, name), name, size);
}

static struct replay_item get_sized_bytes(struct loader *loader, json_object *object,
					  const char *name)
{
	return get_bytes(loader, object, name, get_number(loader, object, "size", MAX_PARAMS_SIZE));
}

/* Returns room for as many elements as the list has, and sets `*count` to 0 if there is none. */
static void *get_list(struct loader *loader, json_object *object, const char *name, size_t most,
		      size_t element_size, size_t *count)
{
	json_object *list = member(object, name);
	bool is_list = json_object_is_type(list, json_type_array);
	*count = is_list ? json_object_array_length(list) : 0;
	if (!is_list || *count > most)
		complain(loader, name, is_list ? "a shorter list" : "a list");
	void *room = *count && !loader->error.status ? keep(loader, *count * element_size) : NULL;
	if (!room)
		*count = 0;
	return room;
}

static json_object *element(json_object *object, const char *name, size_t index)
{
	return json_object_array_get_idx(member(object, name), index);
}

static bool is_path(struct replay_item text)
{
	return strlen(text.text) == text.size && recording_admits_path(text.text);
}

/* Each kind reads the members of its request, and writes its key. */

static void read_open(struct loader *loader, json_object *line, struct replay_entry *entry,
		      char *key)
{
	struct replay_item path = as_text(loader, member(line, "path"), "path");
	if (!is_path(path))
		complain(loader, "path",
			 "a plain path in /sys, /proc or /dev that a recording may hold");
	entry->path = path.text;
	text_format(key, KEY_SIZE, "open %s", entry->path);
}

static void read_file(struct loader *loader, json_object *line, struct replay_entry *entry,
		      char *key)
{
	static const char *const operations[] = { "read", "list",   "resolve",
						  "link", "exists", "may_open" };
	read_open(loader, line, entry, key);
	loader->operation = get_name(loader, line, "op");
	text_format(key, KEY_SIZE, "%s %s", loader->operation, entry->path);
	for (size_t i = 0; i < COUNT(operations); i++)
		if (!strcmp(loader->operation, operations[i]))
			return;
	complain(loader, "op", "read, list, resolve, link, exists or may_open");
}

static void read_escape(struct loader *loader, json_object *line, struct replay_entry *entry,
			char *key)
{
	entry->in = get_sized_bytes(loader, line, "in");
	text_format(key, KEY_SIZE, "escape %" PRId64, get_number(loader, line, "nr", UINT32_MAX));
}

static void read_alloc(struct loader *loader, json_object *line, struct replay_entry *entry,
		       char *key)
{
	entry->gpu = get_name(loader, line, "gpu");
	entry->class = get_name(loader, line, "class");
	entry->in = get_sized_bytes(loader, line, "in");
	const char *parent = get_name(loader, line, "parent");
	text_format(key, KEY_SIZE, "alloc %s %s %" PRId64, entry->gpu, parent,
		    get_number(loader, line, "id", UINT32_MAX));
}

static void read_control(struct loader *loader, json_object *line, struct replay_entry *entry,
			 char *key)
{
	entry->gpu = get_name(loader, line, "gpu");
	entry->class = get_name(loader, line, "object");
	entry->in = get_sized_bytes(loader, line, "in");
	entry->buffers = get_list(loader, line, "buffers", MAX_ITEMS, sizeof(struct replay_item),
				  &entry->buffer_count);
	for (size_t i = 0; i < entry->buffer_count; i++) {
		json_object *buffer = element(line, "buffers", i);
		entry->buffers[i] = get_sized_bytes(loader, buffer, "in");
		entry->buffers[i].offset = get_number(loader, buffer, "offset", entry->in.size);
	}
	text_format(key, KEY_SIZE, "control %s %s %" PRId64, entry->gpu, entry->class,
		    get_number(loader, line, "id", UINT32_MAX));
}

static void read_map(struct loader *loader, json_object *line, struct replay_entry *entry,
		     char *key)
{
	static const char *const numbers[] = { "offset", "length", "flags" };
	entry->gpu = get_name(loader, line, "gpu");
	text_format(key, KEY_SIZE, "map %s %s", entry->gpu, get_name(loader, line, "object"));
	for (size_t i = 0; i < COUNT(numbers); i++)
		text_append(key, KEY_SIZE, " %" PRId64,
			    get_number(loader, line, numbers[i], INT64_MAX));
}

static void read_page(struct loader *loader, json_object *line, struct replay_entry *entry,
		      char *key)
{
	entry->gpu = get_name(loader, line, "gpu");
	entry->in = (struct replay_item){ "", get_number(loader, line, "size", MAX_PARAMS_SIZE) };
	text_format(key, KEY_SIZE, "page %s", entry->gpu);
}

static void read_nvml(struct loader *loader, json_object *line, struct replay_entry *entry,
		      char *key)
{
	(void)entry;
	text_format(key, KEY_SIZE, "nvml %s", get_name(loader, line, "name"));
	if (member(line, "device"))
		text_append(key, KEY_SIZE, " device %" PRId64,
			    get_number(loader, line, "device", UINT32_MAX));
	size_t count = 0;
	get_list(loader, line, "in", MAX_ITEMS, 0, &count);
	for (size_t i = 0; i < count; i++)
		text_append(key, KEY_SIZE, " %" PRId64,
			    as_number(loader, element(line, "in", i), "in", INT64_MAX));
}

/* And each reads the members of an answer. */

static void read_errno(struct loader *loader, json_object *answer, const struct replay_entry *entry,
		       struct replay_reply *reply)
{
	(void)entry;
	reply->error = (int)get_number(loader, answer, "errno", MAX_ERRNO);
}

static void read_names(struct loader *loader, json_object *answer, struct replay_reply *reply)
{
	reply->items = get_list(loader, answer, "names", SIZE_MAX, sizeof(struct replay_item),
				&reply->item_count);
	for (size_t i = 0; i < reply->item_count; i++) {
		struct replay_item name = as_text(loader, element(answer, "names", i), "names");
		if (!name.size || name.size > LONGEST_FILE_NAME ||
		    strcspn(name.text, "/") != name.size)
			complain(loader, "names", "a list of file names");
		reply->items[i] = name;
	}
}

static void read_contents(struct loader *loader, json_object *answer,
			  const struct replay_entry *entry, struct replay_reply *reply)
{
	const char *operation = loader->operation;
	read_errno(loader, answer, entry, reply);
	if (reply->error || !strcmp(operation, "exists") || !strcmp(operation, "may_open"))
		return;
	if (!strcmp(operation, "list")) {
		read_names(loader, answer, reply);
		return;
	}
	reply->out = as_text(loader, member(answer, "text"), "text");
	if (loader->error.status)
		return;
	bool is_relative = !strcmp(operation, "link") && reply->out.size && *reply->out.text != '/';
	if (!strcmp(operation, "read"))
		((char *)reply->out.text)[reply->out.size++] = '\n';
	else if (!is_relative && !is_path(reply->out))
		complain(loader, "text",
			 "a plain path in /sys, /proc or /dev that a recording may hold");
}

static void read_status(struct loader *loader, json_object *answer,
			const struct replay_entry *entry, struct replay_reply *reply)
{
	read_errno(loader, answer, entry, reply);
	reply->status = (uint32_t)get_number(loader, answer, "status", UINT32_MAX);
}

static void read_escape_out(struct loader *loader, json_object *answer,
			    const struct replay_entry *entry, struct replay_reply *reply)
{
	read_errno(loader, answer, entry, reply);
	reply->out = get_bytes(loader, answer, "out", entry->in.size);
}

static void read_alloc_out(struct loader *loader, json_object *answer,
			   const struct replay_entry *entry, struct replay_reply *reply)
{
	read_status(loader, answer, entry, reply);
	reply->out = get_bytes(loader, answer, "out", entry->in.size);
}

static void read_control_out(struct loader *loader, json_object *answer,
			     const struct replay_entry *entry, struct replay_reply *reply)
{
	read_alloc_out(loader, answer, entry, reply);
	reply->items = get_list(loader, answer, "buffers", MAX_ITEMS, sizeof(struct replay_item),
				&reply->item_count);
	if (reply->item_count != entry->buffer_count) {
		complain(loader, "buffers", "as many in an answer as in its request");
		return;
	}
	for (size_t i = 0; i < reply->item_count; i++)
		reply->items[i] = as_bytes(loader, element(answer, "buffers", i), "buffers",
					   entry->buffers[i].size);
}

static void read_frame(struct loader *loader, json_object *answer, const struct replay_entry *entry,
		       struct replay_reply *reply)
{
	reply->out = get_bytes(loader, answer, "bytes", entry->in.size);
}

static void read_outputs(struct loader *loader, json_object *answer,
			 const struct replay_entry *entry, struct replay_reply *reply)
{
	(void)entry;
	reply->error = (int)get_number(loader, answer, "result", INT32_MAX);
	reply->items = get_list(loader, answer, "out", MAX_ITEMS, sizeof(struct replay_item),
				&reply->item_count);
	for (size_t i = 0; i < reply->item_count; i++) {
		json_object *output = element(answer, "out", i);
		reply->items[i] = member(output, "text")
					  ? as_text(loader, member(output, "text"), "text")
					  : get_sized_bytes(loader, output, "bytes");
	}
}

static const struct entry_kind {
	const char *name;
	void (*read_request)(struct loader *, json_object *, struct replay_entry *, char *key);
	void (*read_answer)(struct loader *, json_object *, const struct replay_entry *,
			    struct replay_reply *);
} kinds[] = {
	{ "file", read_file, read_contents },
	{ "open", read_open, read_errno },
	{ "escape", read_escape, read_escape_out },
	{ "alloc", read_alloc, read_alloc_out },
	{ "control", read_control, read_control_out },
	{ "map", read_map, read_status },
	{ "page", read_page, read_frame },
	{ "nvml", read_nvml, read_outputs },
};

static int by_start(const void *a, const void *b)
{
	const struct replay_reply *left = a, *right = b;
	return (left->began > right->began) - (left->began < right->began);
}

static void read_answers(struct loader *loader, json_object *line, const struct entry_kind *kind,
			 struct replay_entry *entry)
{
	entry->replies = get_list(loader, line, "answers", SIZE_MAX, sizeof(struct replay_reply),
				  &entry->reply_count);
	if (!entry->reply_count) {
		complain(loader, "answers", "a list of at least one answer");
		return;
	}
	for (size_t i = 0; i < entry->reply_count && !loader->error.status; i++) {
		json_object *answer = element(line, "answers", i);
		struct replay_reply *reply = &entry->replies[i];
		reply->out.text = "";
		reply->began = reply->ended = as_time(loader, member(answer, "ms"), "ms");
		if (json_object_get_boolean(member(answer, "hung"))) {
			reply->ended = END_OF_TIME;
			continue;
		}
		if (member(answer, "took_us"))
			reply->began -= get_number(loader, answer, "took_us", (int64_t)LONGEST_MS) *
					MICROSECOND;
		kind->read_answer(loader, answer, entry, reply);
	}
	qsort(entry->replies, entry->reply_count, sizeof(struct replay_reply), by_start);
}

static bool make_room(struct replay *replay)
{
	if (replay->entry_count < replay->entry_capacity)
		return true;
	size_t capacity = 2 * replay->entry_capacity + 64;
	struct replay_entry *entries = reallocarray(replay->entries, capacity, sizeof(*entries));
	if (!entries)
		return false;
	replay->entries = entries;
	replay->entry_capacity = capacity;
	return true;
}

static void read_entry(struct loader *loader, json_object *line)
{
	const char *name = get_name(loader, line, "kind");
	const struct entry_kind *kind = kinds;
	while (kind < kinds + COUNT(kinds) && strcmp(kind->name, name) != 0)
		kind++;
	if (kind == kinds + COUNT(kinds)) {
		complain(loader, "kind", "file, open, escape, alloc, control, map, page or nvml");
		return;
	}
	char key[KEY_SIZE];
	struct replay_entry entry = { .gpu = "-", .class = "-" };
	kind->read_request(loader, line, &entry, key);
	entry.key = keep_text(loader, key, strlen(key));
	read_answers(loader, line, kind, &entry);
	struct replay *replay = loader->replay;
	if (make_room(replay))
		replay->entries[replay->entry_count++] = entry;
	else
		error_set(&loader->error, RMT_ERR_FAILED, "out of memory");
}

static int by_time(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
	return (left > right) - (left < right);
}

/* The bytes are in the layouts that the recorded command used, whatever the driver's were. */
static void read_head(struct loader *loader, json_object *line)
{
	struct replay *replay = loader->replay;
	struct replay_timeline *timeline = &replay->timeline;
	const char *layouts = get_name(loader, line, "layouts");
	replay->abi = abi_for_version(&sim_abi_tables, layouts);
	if (!replay->abi)
		complain(loader, "layouts", "the version of a driver whose layouts rmtool has");
	const char *driver = json_object_get_string(member(line, "driver"));
	const struct abi *own = driver ? abi_for_version(&sim_abi_tables, driver) : NULL;
	replay->has_newer_table = own && own != replay->abi;
	json_object *replaced = member(line, "names_replaced");
	if (!json_object_is_type(replaced, json_type_boolean))
		complain(loader, "names_replaced", "true or false");
	replay->omissions =
		OMIT_LOCAL | OMIT_ADDRESSES | (json_object_get_boolean(replaced) ? OMIT_NAMES : 0);
	timeline->moments = get_list(loader, line, "moments_ms", SIZE_MAX, sizeof(int64_t),
				     &timeline->moment_count);
	for (size_t i = 0; i < timeline->moment_count; i++)
		timeline->moments[i] =
			as_time(loader, element(line, "moments_ms", i), "moments_ms");
	if (timeline->moment_count)
		qsort(timeline->moments, timeline->moment_count, sizeof(int64_t), by_time);
}

static enum rmt_status read_line(json_object *line, void *context, struct rmt_error *err)
{
	struct loader *loader = context;
	if (loader->replay->abi)
		read_entry(loader, line);
	else
		read_head(loader, line);
	*err = loader->error;
	return err->status;
}

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct replay_entry *)a)->key, ((const struct replay_entry *)b)->key);
}

enum rmt_status entries_load(struct replay *replay, const char *path, struct rmt_error *err)
{
	struct loader loader = { .replay = replay };
	enum rmt_status status = recording_read(path, read_line, &loader, err);
	if (!status && replay->entry_count)
		qsort(replay->entries, replay->entry_count, sizeof(struct replay_entry), by_key);
	return status;
}
