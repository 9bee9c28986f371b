// SPDX-License-Identifier: MIT
/* Stand-ins for what identifies a machine. They are numbered, so nothing can be worked back. */
#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "features/record/digest.h"
#include "lib/base/memory_file.h"
#include "lib/base/text.h"

#define UUID_SHAPE "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

enum {
	UUID_LENGTH = sizeof(UUID_SHAPE) - 1,
	MAC_LENGTH = 12,
	SECRET_SIZE = 96,
	SHORTEST_PREFIX = 5, /* shorter numbers are indices */
};

static bool is_uuid(const char *text)
{
	for (size_t i = 0; i < UUID_LENGTH; i++)
		if (UUID_SHAPE[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i]))
			return false;
	return true;
}

static json_object *list_of(struct digest *digest, const char *kind)
{
	if (!recall(digest, "names %s", kind))
		remember(digest, json_object_new_array(), "names %s", kind);
	return recall(digest, "names %s", kind);
}

static const char *item(json_object *list, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(list, index));
}

/* Adds it if it is new. Numbers start at 1. */
static size_t number_in(json_object *list, const char *text, size_t length)
{
	size_t count = json_object_array_length(list);
	for (size_t i = 0; i < count; i++)
		if (strlen(item(list, i)) == length &&
		    strncasecmp(item(list, i), text, length) == 0)
			return i + 1;
	json_object_array_add(list, json_object_new_string_len(text, (int)length));
	return count + 1;
}

static void make_uuid(size_t number, char out[UUID_LENGTH + 1])
{
	/* The number comes first, so that short prefixes stay unique. */
	text_format(out, UUID_LENGTH + 1, "%02zx000000-0000-4000-8000-%012zx", number & 0xff,
		    number);
}

/* An interface such as enx001122aabbcc is named after its MAC address. */
static void visit_interfaces(struct digest *digest, char *bytes, size_t size, bool replaces)
{
	char stand_in[MAC_LENGTH + 1];
	for (size_t at = strlen("enx"); at + MAC_LENGTH <= size; at++) {
		const char *prefix = bytes + at - strlen("enx");
		size_t digits = 0;
		if (strncmp(prefix, "enx", strlen("enx")) != 0 &&
		    strncmp(prefix, "wlx", strlen("wlx")) != 0)
			continue;
		while (digits < MAC_LENGTH && isxdigit((unsigned char)bytes[at + digits]))
			digits++;
		if (digits < MAC_LENGTH)
			continue;
		text_format(stand_in, sizeof(stand_in), "%0*zx", MAC_LENGTH,
			    number_in(list_of(digest, "mac"), bytes + at, MAC_LENGTH));
		if (replaces)
			memcpy(bytes + at, stand_in, MAC_LENGTH);
	}
}

static void visit_secrets(struct digest *digest, const struct event *event, bool replaces)
{
	char stand_in[SECRET_SIZE];
	for (size_t part = 0; part < event->part_count; part++) {
		char *bytes = (char *)event->parts[part];
		/* Before the call, an output holds whatever was there. */
		if (event->header->kind == TAP_NVML && !event->header->is_answer)
			break;
		if (event->header->kind == TAP_FILE)
			visit_interfaces(digest, bytes, event->sizes[part], replaces);
		for (size_t at = 0; at + UUID_LENGTH <= event->sizes[part]; at++) {
			if (!is_uuid(bytes + at))
				continue;
			make_uuid(number_in(list_of(digest, "uuid"), bytes + at, UUID_LENGTH),
				  stand_in);
			if (replaces)
				memcpy(bytes + at, stand_in, UUID_LENGTH);
			at += UUID_LENGTH - 1;
		}
	}
	size_t size = 0;
	char *serial = digest_find_serial(digest, event, &size);
	size_t length = serial ? strnlen(serial, MIN(size, sizeof(stand_in) - 1)) : 0;
	if (!length)
		return;
	text_format(stand_in, sizeof(stand_in), "%0*zu", (int)length,
		    number_in(list_of(digest, "serial"), serial, length));
	if (replaces) {
		memset(serial, 0, size);
		memcpy(serial, stand_in, length);
	}
}

static int by_text(const void *a, const void *b)
{
	return strcasecmp(json_object_get_string(*(json_object *const *)a),
			  json_object_get_string(*(json_object *const *)b));
}

void names_replace_in_log(struct digest *digest)
{
	struct event event;
	for (size_t at = 0; digest_next_event(digest, &at, &event);)
		visit_secrets(digest, &event, false);
	/* Workers answer in any order, and two recordings of one machine should agree. */
	json_object_array_sort(list_of(digest, "uuid"), by_text);
	json_object_array_sort(list_of(digest, "serial"), by_text);
	for (size_t at = 0; digest_next_event(digest, &at, &event);)
		visit_secrets(digest, &event, true);
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

/* Each returns how many bytes of `text` it replaced, or 0. */
static size_t put_for_name(FILE *out, const char *text, const char *name, const char *stand_in)
{
	size_t length = name ? strlen(name) : 0;
	if (!length || strncmp(text, name, length) != 0 || is_word_byte(text[length]))
		return 0;
	fputs(stand_in, out);
	return length;
}

static size_t put_for_uuid(const struct digest *digest, FILE *out, const char *text,
			   bool follows_prefix)
{
	json_object *uuids = recall(digest, "names uuid");
	size_t length = MIN(strspn(text, "0123456789abcdefABCDEF-"), (size_t)UUID_LENGTH);
	size_t number = 0;
	if (length < (follows_prefix ? 1 : SHORTEST_PREFIX) || is_word_byte(text[length]))
		return 0;
	for (size_t i = 0; !number && i < json_object_array_length(uuids); i++)
		if (strncasecmp(item(uuids, i), text, length) == 0)
			number = i + 1;
	if (!number && !follows_prefix && length < UUID_LENGTH)
		return 0;
	char stand_in[UUID_LENGTH + 1];
	make_uuid(number, stand_in);
	fprintf(out, "%.*s", (int)MAX(length, (size_t)2), stand_in);
	return length;
}

static size_t put_for_serial(const struct digest *digest, FILE *out, const char *text)
{
	json_object *serials = recall(digest, "names serial");
	size_t taken = 0;
	for (size_t i = 0; !taken && i < json_object_array_length(serials); i++) {
		char stand_in[SECRET_SIZE];
		int length = (int)strlen(item(serials, i));
		text_format(stand_in, sizeof(stand_in), "%0*zu", length, i + 1);
		if (length >= SHORTEST_PREFIX)
			taken = put_for_name(out, text, item(serials, i), stand_in);
	}
	return taken;
}

static json_object *finish_text(FILE *out, char **text, const size_t *length)
{
	json_object *result =
		close_memory(out, text) ? recording_encode_text(*text, *length) : NULL;
	free(*text);
	return result;
}

json_object *names_replace_in_word(const struct digest *digest, const char *word)
{
	if (digest->keeps_names)
		return recording_encode_text(word, strlen(word));
	char host[HOST_NAME_MAX + 1] = "";
	const struct passwd *user = getpwuid(getuid());
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memory(&text, &length);
	if (!out)
		return NULL;
	gethostname(host, sizeof(host) - 1);
	/* The folder that rmtool was run from is of no use, and often someone's home. */
	if (text_ends_with(word, "/rmtool"))
		word = strrchr(word, '/') + 1;
	for (const char *next = word; *next;) {
		bool starts_word = next == word || !is_word_byte(next[-1]);
		bool follows_prefix = next - word >= 4 && strncasecmp(next - 4, "GPU-", 4) == 0;
		size_t taken = starts_word ? put_for_uuid(digest, out, next, follows_prefix) : 0;
		if (starts_word && !taken)
			taken = put_for_serial(digest, out, next);
		if (starts_word && !taken)
			taken = put_for_name(out, next, host, "host");
		if (starts_word && !taken)
			taken = put_for_name(out, next, user ? user->pw_name : NULL, "user");
		if (!taken)
			fputc(*next, out);
		next += MAX(taken, (size_t)1);
	}
	return finish_text(out, &text, &length);
}

/* An Xid names its process as "name=NAME, ". */
static void put_kernel_log(struct digest *digest, FILE *out, const char *text, const char *end)
{
	static const char key[] = ", name=";
	for (const char *name = NULL; (name = memmem(text, end - text, key, strlen(key)));) {
		name += strlen(key);
		fwrite(text, 1, name - text, out);
		text = name;
		while (text < end && *text != '\n' && !(end - text > 1 && !memcmp(text, ", ", 2)))
			text++;
		if (memmem(name, text - name, "<unknown>", strlen("<unknown>")))
			fputs("<unknown>", out);
		else
			fprintf(out, "process%zu",
				number_in(list_of(digest, "process"), name, text - name));
	}
	fwrite(text, 1, end - text, out);
}

json_object *names_replace_in_file(struct digest *digest, const char *path, const char *text,
				   size_t length)
{
	char *replaced = NULL;
	size_t size = 0;
	bool names_a_process =
		text_ends_with(path, "/comm") || (length && text_ends_with(path, "/vm_name"));
	/* A module that was built here says so as "(user@host)". */
	const char *at = text_ends_with(path, "/version") ? memchr(text, '@', length) : NULL;
	bool is_kernel_log = strcmp(path, "/dev/kmsg") == 0;
	if (digest->keeps_names || (!names_a_process && !at && !is_kernel_log))
		return recording_encode_text(text, length);
	FILE *out = open_memory(&replaced, &size);
	if (!out)
		return NULL;
	if (is_kernel_log) {
		put_kernel_log(digest, out, text, text + length);
		return finish_text(out, &replaced, &size);
	}
	if (names_a_process || !at) {
		fprintf(out, "process%zu", number_in(list_of(digest, "process"), text, length));
		return finish_text(out, &replaced, &size);
	}
	const char *start = at;
	const char *end = at;
	while (start > text && !strchr("( \n", start[-1]))
		start--;
	while (end < text + length && !strchr(") \n", *end))
		end++;
	fprintf(out, "%.*suser@host%.*s", (int)(start - text), text, (int)(text + length - end),
		end);
	return finish_text(out, &replaced, &size);
}
