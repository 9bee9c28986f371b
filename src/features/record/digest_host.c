// SPDX-License-Identifier: MIT
/* Files and device nodes. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "features/record/digest.h"
#include "lib/base/text.h"
#include "lib/host/cgroup.h"
#include "lib/host/files.h"

static void copy_path(const struct event *event, size_t part, char path[PATH_MAX])
{
	text_format(path, PATH_MAX, "%.*s", (int)event->sizes[part],
		    (const char *)event->parts[part]);
}

static json_object *split_names(const char *names, size_t length)
{
	json_object *list = json_object_new_array();
	for (const char *end = NULL; (end = memchr(names, '/', length)); names = end + 1) {
		json_object_array_add(list, recording_encode_text(names, end - names));
		length -= end - names + 1;
	}
	return list;
}

/* The command's own processes are gone by the time of a replay, which has its own. */
static bool is_of_the_command(const struct digest *digest, const char *path)
{
	return text_starts_with(path, "/proc/") &&
	       recall(digest, PROCESS_KEY, (int)strtol(path + strlen("/proc/"), NULL, 10));
}

static bool is_left_out(const struct digest *digest, const char *operation, const char *path,
			const struct event *answer)
{
	if (!recording_admits_path(path) || is_of_the_command(digest, path))
		return true;
	/* Control groups tell which jobs and processes run, and the boot's id tells the host. */
	if (text_starts_with(path, CGROUP_MOUNT "/") || text_ends_with(path, "/boot_id"))
		return true;
	if (strcmp(operation, "link") != 0 && strcmp(operation, "resolve") != 0)
		return false;
	/* Of a process's descriptors, only those of the driver's nodes are kept. */
	bool is_descriptor = text_starts_with(path, "/proc/") && strstr(path, "/fd/");
	if (!answer || answer->header->result)
		return is_descriptor;
	char target[PATH_MAX];
	copy_path(answer, 1, target);
	return is_descriptor ? !text_starts_with(target, "/dev/nvidia")
			     : *target == '/' && !recording_admits_path(target);
}

void digest_file(struct digest *digest, const struct logged_call *exchange)
{
	const struct event *event = exchange->answer;
	const char *operation = exchange->request->header->name;
	char path[PATH_MAX];
	copy_path(exchange->request, 0, path);
	if (strcmp(path, SIMULATOR_MARK) == 0) {
		digest->is_simulated = event && !event->header->result;
		return;
	}
	if (is_left_out(digest, operation, path, event))
		return;
	json_object *entry = entry_begin("file");
	json_object *answer = answer_begin(event);
	put_text(entry, "path", path);
	put_text(entry, "op", operation);
	if (event && !event->header->result) {
		const char *text = (const char *)event->parts[1];
		if (strcmp(operation, "list") == 0)
			json_object_object_add(answer, "names", split_names(text, event->sizes[1]));
		else if (strcmp(operation, "exists") != 0 && strcmp(operation, "may_open") != 0)
			json_object_object_add(
				answer, "text",
				names_replace_in_file(digest, path, text, event->sizes[1]));
	}
	entry_finish(digest, entry, exchange, answer);
}

void digest_open(struct digest *digest, const struct logged_call *exchange)
{
	char path[PATH_MAX];
	copy_path(exchange->request, 0, path);
	if (!recording_admits_path(path))
		return;
	json_object *entry = entry_begin("open");
	put_text(entry, "path", path);
	entry_finish(digest, entry, exchange, answer_begin(exchange->answer));
}
