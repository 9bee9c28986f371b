// SPDX-License-Identifier: MIT
#include "lib/host/memory_room.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/cgroup.h"
#include "lib/host/files.h"

/* What differs between the two versions of control groups. */
static const struct hierarchy {
	const char *mark; /* between a line's number and its path */
	const char *folder, *limit, *usage;
	const char *caches[2];
} hierarchies[] = {
	{ "::", "", "memory.max", "memory.current", { "\nactive_file ", "\ninactive_file " } },
	{ ":memory:",
	  "/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "\ntotal_active_file ", "\ntotal_inactive_file " } },
};

/* The number that follows `label` in the file. */
static uint64_t read_number(const char *folder, const char *file, const char *label,
			    uint64_t otherwise)
{
	char path[PATH_MAX];
	char text[8192];
	text_format(path, sizeof(path), "%s/%s", folder, file);
	host_read(path, text, sizeof(text));
	const char *number = strstr(text, label);
	if (!number)
		return otherwise;
	number += strlen(label);
	number += strspn(number, " ");
	return isdigit((unsigned char)*number) ? strtoull(number, NULL, 10) : otherwise;
}

uint64_t host_memory_room(void)
{
	uint64_t kib = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX);
	return kib > UINT64_MAX / KIB ? UINT64_MAX : kib * KIB;
}

/* Cached files count as used, but give way. */
static uint64_t room_in(const struct hierarchy *hierarchy, const char *folder)
{
	uint64_t limit = read_number(folder, hierarchy->limit, "", UINT64_MAX);
	if (limit == UINT64_MAX)
		return limit;
	uint64_t used = read_number(folder, hierarchy->usage, "", 0);
	for (size_t i = 0; i < COUNT(hierarchy->caches); i++) {
		uint64_t cached = read_number(folder, "memory.stat", hierarchy->caches[i], 0);
		used -= MIN(used, cached);
	}
	return limit - MIN(limit, used);
}

static uint64_t room_along(const struct hierarchy *hierarchy, const char *mount, char *path)
{
	uint64_t least = UINT64_MAX;
	/* The group is outside our namespace, so the groups that we can see are not its own. */
	if (text_starts_with(path, "/.."))
		return least;
	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		char folder[PATH_MAX];
		*end = '\0';
		text_format(folder, sizeof(folder), "%s%s%s", mount, hierarchy->folder, path);
		uint64_t room = room_in(hierarchy, folder);
		least = MIN(least, room);
	}
	return least;
}

uint64_t cgroup_memory_room(const char *mount, char *groups)
{
	uint64_t least = UINT64_MAX;
	while (*groups) {
		char *line = text_take_line(&groups);
		line += strspn(line, "0123456789");
		for (size_t i = 0; i < COUNT(hierarchies); i++) {
			const char *mark = hierarchies[i].mark;
			if (!text_starts_with(line, mark))
				continue;
			uint64_t room = room_along(&hierarchies[i], mount, line + strlen(mark));
			least = MIN(least, room);
		}
	}
	return least;
}

uint64_t process_memory_room(uint32_t pid)
{
	char groups[8192];
	host_read(formatted("/proc/%u/cgroup", pid).text, groups, sizeof(groups));
	return cgroup_memory_room(CGROUP_MOUNT, groups);
}
