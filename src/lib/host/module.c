// SPDX-License-Identifier: MIT
#include "lib/host/module.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/host/files.h"
#include "lib/host/process.h"

enum {
	ROOM_FOR_THE_REST = 24
};

struct module_users {
	char *text;
	size_t size;
	size_t left_out;
	char own_name[32];
	const char *node; /* NULL for any */
	int64_t until;
	bool has_node; /* the process that is being looked at has it open */
};

enum module_presence module_find(void)
{
	char state[16];
	int result = host_read("/sys/module/nvidia/initstate", state, sizeof(state));
	if (result != -ENOENT)
		return result || strcmp(state, "live") == 0 ? MODULE_PRESENT : MODULE_ABSENT;
	if (host_access("/proc/driver/nvidia") == 0)
		return host_access("/proc/driver/nvidia/gpus") == -ENOENT ? MODULE_PROXIED
									  : MODULE_PRESENT;
	bool can_tell = host_access("/sys/module") == 0 || host_access("/proc/driver") == 0;
	return can_tell ? MODULE_ABSENT : MODULE_PRESENT;
}

int64_t module_parameter(const char *name)
{
	char text[4096] = "\n";
	const struct formatted key = formatted("\n%s: ", name);
	host_read("/proc/driver/nvidia/params", text + 1, sizeof(text) - 1);
	const char *line = strstr(text, key.text);
	return line ? strtoll(line + strlen(key.text), NULL, 10) : -1;
}

static bool add_holder(const char *name, void *context)
{
	struct module_users *holders = context;
	if (strlen(holders->text) + strlen(name) + ROOM_FOR_THE_REST >= holders->size)
		holders->left_out++;
	else
		text_append(holders->text, holders->size, "%s%s", *holders->text ? ", " : "", name);
	return true;
}

static bool check_file(const char *target, void *context)
{
	struct module_users *holders = context;
	holders->has_node = holders->node ? strcmp(target, holders->node) == 0
					  : text_starts_with(target, "/dev/nvidia");
	return !holders->has_node && clock_now() < holders->until;
}

static bool check_process(const char *pid, void *context)
{
	struct module_users *holders = context;
	if (clock_now() >= holders->until)
		return false;
	if (!isdigit((unsigned char)*pid))
		return true;
	holders->has_node = false;
	host_visit_open_files(strtoul(pid, NULL, 10), check_file, holders);
	if (!holders->has_node)
		return true;
	char name[64];
	host_read_process_name(strtoul(pid, NULL, 10), name, sizeof(name));
	/* Our own workers are about to let go. */
	if (strcmp(name, holders->own_name) == 0)
		return true;
	text_append(name, sizeof(name), " (pid %s)", pid);
	return add_holder(name, context);
}

static void list_processes(struct module_users *holders, const char *otherwise)
{
	char *out = holders->text;
	host_list("/proc", check_process, holders);
	if (clock_now() >= holders->until)
		text_append(out, holders->size, "%s",
			    *out ? " and maybe more" : "what fuser -v /dev/nvidia* shows");
	else if (holders->left_out)
		text_append(out, holders->size, " and %zu more", holders->left_out);
	if (!*out)
		text_copy(out, holders->size, otherwise);
}

void module_describe_holders(char *out, size_t size, int64_t until)
{
	struct module_users holders = { .text = out, .size = size, .until = until };
	*out = '\0';
	host_read("/proc/self/comm", holders.own_name, sizeof(holders.own_name));
	host_list("/sys/module/nvidia/holders", add_holder, &holders);
	list_processes(&holders, "no module, and no process that this user can see");
}

void device_describe_holders(const char *node, char *out, size_t size, int64_t until)
{
	struct module_users holders = { .text = out, .size = size, .node = node, .until = until };
	*out = '\0';
	list_processes(&holders, "no process that this user can see");
}
