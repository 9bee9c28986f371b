// SPDX-License-Identifier: MIT
#include "lib/host/vfio.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/host/files.h"
#include "lib/host/process.h"

enum {
	ARGUMENTS_SIZE = 32768,
};

struct vfio_search {
	struct vfio_files *files;
	uint32_t pid;
};

static bool look_at_file(const char *target, void *context)
{
	const struct vfio_search *search = context;
	struct vfio_files *files = search->files;
	if (!text_starts_with(target, "/dev/vfio/") || strcmp(target, "/dev/vfio/vfio") == 0)
		return true;
	if (files->count == MAX_VFIO_FILES) {
		files->gap = RMT_GAP_READ_ERROR;
		return false;
	}
	struct vfio_file *file = &files->items[files->count];
	const char *name = basename(target);
	file->pid = search->pid;
	text_copy(file->name, sizeof(file->name),
		  text_starts_with(name, "noiommu-") ? name + strlen("noiommu-") : name);
	host_read_process_name(search->pid, file->process, sizeof(file->process));
	files->count++;
	return true;
}

static bool look_at_process(const char *pid, void *context)
{
	struct vfio_search search = { context, strtoul(pid, NULL, 10) };
	int result = isdigit((unsigned char)*pid)
			     ? host_visit_open_files(search.pid, look_at_file, &search)
			     : 0;
	if (result == -EACCES || result == -EPERM)
		search.files->gap = RMT_GAP_NO_PERMISSION;
	return true;
}

void vfio_find_files(struct vfio_files *out)
{
	/* A container does not see the host's processes, and hidepid hides even the first. */
	if (host_pid_namespace() != PID_NAMESPACE_FIRST)
		out->gap = RMT_GAP_NO_SOURCE;
	else if (host_access("/proc/1") < 0)
		out->gap = RMT_GAP_NO_PERMISSION;
	if (host_list("/proc", look_at_process, out) < 0)
		out->gap = RMT_GAP_NO_SOURCE;
	out->is_complete = true;
}

/* Copies up to the comma that ends an option's value, in which ",," stands for a comma. */
static const char *take_value(const char *text, char *out, size_t size)
{
	size_t length = 0;
	for (; *text && (*text != ',' || *++text == ','); text++)
		if (length + 1 < size)
			out[length++] = *text;
	out[length] = '\0';
	return text;
}

/* "web", "web,debug-threads=on" or "process=x,guest=web". */
static void parse_name(const char *text, char out[VGPU_TEXT_SIZE])
{
	for (bool is_first = true; *text; is_first = false) {
		char value[2 * VGPU_TEXT_SIZE];
		text = take_value(text, value, sizeof(value));
		if (text_starts_with(value, "guest="))
			text_copy(out, VGPU_TEXT_SIZE, value + strlen("guest="));
		else if (is_first && !strchr(value, '='))
			text_copy(out, VGPU_TEXT_SIZE, value);
	}
}

static bool is_option(const char *word, const char *name)
{
	return *word == '-' && strcmp(word + (word[1] == '-' ? 2 : 1), name) == 0;
}

void vfio_parse_arguments(const char *arguments, struct vfio_file *out)
{
	for (const char *word = arguments, *next = NULL; *word; word = next) {
		next = word + strlen(word) + 1;
		if (is_option(word, "name"))
			parse_name(next, out->vm_name);
		else if (is_option(word, "uuid"))
			text_copy(out->vm_uuid, sizeof(out->vm_uuid), next);
	}
}

void vfio_add_machines(struct vfio_files *files)
{
	if (host_withholds_arguments())
		return;
	for (struct vfio_file *file = files->items; file < files->items + files->count; file++) {
		char arguments[ARGUMENTS_SIZE + 1] = "";
		host_read_process_file(file->pid, "cmdline", arguments, ARGUMENTS_SIZE);
		vfio_parse_arguments(arguments, file);
		file->has_machine = true;
	}
}

const struct vfio_file *vfio_file_of(const struct vfio_files *files,
				     const struct vgpu_device *device)
{
	for (const struct vfio_file *file = files->items; file < files->items + files->count;
	     file++)
		if (*file->name && (strcmp(file->name, device->group) == 0 ||
				    strcmp(file->name, device->node) == 0))
			return file;
	return NULL;
}
