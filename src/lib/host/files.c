// SPDX-License-Identifier: MIT
#include "lib/host/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/memory_file.h"
#include "lib/base/tap.h"
#include "lib/base/text.h"
#include "lib/base/trace.h"
#include "lib/base/value.h"

/* procfs hands out a page at a time, so only an empty read marks the end. */
static ssize_t read_fully(int fd, char *out, size_t size)
{
	size_t used = 0;
	while (used < size) {
		ssize_t length = TEMP_FAILURE_RETRY(read(fd, out + used, size - used));
		if (length < 0)
			return -errno;
		if (!length)
			break;
		used += (size_t)length;
	}
	return (ssize_t)used;
}

static int read_text(int fd, char *out, size_t size, size_t *kept)
{
	ssize_t length = read_fully(fd, out, size - 1);
	if (length < 0)
		return (int)length;
	out[length] = '\0';
	*kept = length;
	char beyond[2] = "";
	ssize_t extra = (size_t)length == size - 1 ? read_fully(fd, beyond, sizeof(beyond)) : 0;
	if (extra < 0)
		return (int)extra;
	if (extra)
		return extra == 1 && beyond[0] == '\n' ? 0 : -EFBIG;
	if (length && out[length - 1] == '\n')
		out[--*kept] = '\0';
	return 0;
}

static struct tap_event begin(const char *operation, const char *path)
{
	const struct tap_event event = { TAP_FILE, operation, 1, { { path, strlen(path) } } };
	tap_request(&event);
	return event;
}

static int end(struct tap_event event, int result, const char *text, size_t length)
{
	event.parts[event.part_count++] = (struct tap_part){ text, length };
	tap_answer(&event, -result);
	return result;
}

int host_read(const char *path, char *out, size_t size)
{
	struct tap_event event = begin("read", path);
	size_t length = 0;
	int fd = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	int result = fd < 0 ? -errno : read_text(fd, out, size, &length);
	if (fd >= 0)
		close(fd);
	bool has_text = !result || result == -EFBIG;
	if (!has_text)
		out[0] = '\0';
	end(event, has_text ? 0 : result, out, has_text ? length : 0);
	return result;
}

int64_t host_read_number(const char *path, uint32_t largest)
{
	char text[32];
	uint64_t number = 0;
	int result = host_read(path, text, sizeof(text));
	if (result)
		return result;
	if (parse_integer(text_trim(text), &number, NULL) || number > largest)
		return -EINVAL;
	return (int64_t)number;
}

int host_resolve(const char *path, char out[PATH_MAX])
{
	struct tap_event event = begin("resolve", path);
	int result = realpath(path, out) ? 0 : -errno;
	if (result)
		out[0] = '\0';
	return end(event, result, out, strlen(out));
}

int host_read_link(const char *path, char *out, size_t size)
{
	struct tap_event event = begin("link", path);
	ssize_t length = readlink(path, out, size - 1);
	int result = length < 0 ? -errno : 0;
	out[length < 0 ? 0 : length] = '\0';
	return end(event, result, out, strlen(out));
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* alphasort() would follow the locale of a program that embeds the library. */
static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

/* A recorder gets the names with a slash after each. */
static void end_listing(struct tap_event event, int result, struct dirent **entries, int count)
{
	char *names = NULL;
	size_t length = 0;
	FILE *stream = tap_is_on() ? open_memory(&names, &length) : NULL;
	for (int i = 0; stream && i < count; i++)
		fprintf(stream, "%s/", entries[i]->d_name);
	if (stream && !close_memory(stream, &names))
		length = 0;
	end(event, result, names, length);
	free(names);
}

int host_list(const char *folder, bool (*visit)(const char *name, void *context), void *context)
{
	struct tap_event event = begin("list", folder);
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_visible, by_bytes);
	int result = count < 0 ? -errno : 0;
	end_listing(event, result, entries, count);
	bool wanted = true;
	for (int i = 0; i < count; i++) {
		wanted = wanted && visit(entries[i]->d_name, context);
		free(entries[i]);
	}
	free(entries);
	return result;
}

int host_access(const char *path)
{
	struct tap_event event = begin("exists", path);
	return end(event, access(path, F_OK) == 0 ? 0 : -errno, NULL, 0);
}

int host_may_open(const char *path)
{
	struct tap_event event = begin("may_open", path);
	return end(event, access(path, R_OK | W_OK) == 0 ? 0 : -errno, NULL, 0);
}

int host_may_write(const char *path)
{
	return access(path, W_OK) == 0 ? 0 : -errno;
}

int host_write(const char *path, const char *text)
{
	struct trace_span span = trace_begin("write", "sysfs");
	int fd = TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
	int errnum = fd < 0 || write(fd, text, strlen(text)) < 0 ? errno : 0;
	if (fd >= 0)
		close(fd);
	trace_end_errno(&span, errnum);
	return -errnum;
}
