// SPDX-License-Identifier: MIT
/*
 * Decides whose a path is. Only links inside the host tree are followed here; the rest of a path
 * is taken by its spelling, so that the supervisor never waits on the caller's file systems.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/host.h"
#include "sim/supervisor/caller.h"
#include "sim/supervisor/nodes.h"
#include "sim/supervisor/paths.h"
#include "sim/supervisor/supervisor.h"

enum {
	MAX_LINKS = 40
};

static bool is_device_path(const char *path)
{
	return text_starts_with(path, "/dev/nvidia") || !strcmp(path, "/dev/kmsg");
}

static bool is_redirected(const struct supervisor *supervisor, const char *path)
{
	const struct sim_host *host = supervisor->driver->host;
	if (!host || !strcmp(path, SIM_RUN_FILE))
		return sim_host_redirects(supervisor->machine, path);
	return host->owns(supervisor->driver, path);
}

bool path_is_simulated(const struct supervisor *supervisor, const char *path)
{
	return is_device_path(path) || is_redirected(supervisor, path);
}

const char *path_in_host_tree(const struct supervisor *supervisor, const char *real_path)
{
	size_t length = strlen(supervisor->host_root);
	if (strncmp(real_path, supervisor->host_root, length) != 0 || real_path[length] != '/')
		return NULL;
	return real_path + length;
}

static void set_backing(struct resolved_path *place, const char *root)
{
	text_format(place->backing, sizeof(place->backing), "%s%s", root,
		    place->path[0] ? place->path : "/");
}

static void set_error(struct resolved_path *place, int error)
{
	place->kind = PLACE_ERROR;
	place->error = error;
}

static void leave_directory(char *path)
{
	char *slash = strrchr(path, '/');
	if (slash)
		*slash = '\0';
}

static bool read_link(const struct supervisor *supervisor, struct resolved_path *place,
		      char target[PATH_MAX])
{
	struct sim_driver *driver = supervisor->driver;
	if (driver->host) {
		const char *text = driver->host->follow(driver, place->path);
		text_copy(target, PATH_MAX, text ? text : "");
		return text;
	}
	set_backing(place, supervisor->host_root);
	ssize_t length = readlink(place->backing, target, PATH_MAX - 1);
	target[MAX(length, 0)] = '\0';
	return length > 0;
}

/* If place->path is a link in the host tree, puts its target in front of what is `left` to walk. */
static bool expand_link(const struct supervisor *supervisor, struct resolved_path *place,
			const char *left, char out[PATH_MAX])
{
	char target[PATH_MAX];
	if (!read_link(supervisor, place, target))
		return false;
	text_append(target, sizeof(target), "%s", left);
	text_copy(out, PATH_MAX, target);
	leave_directory(place->path);
	if (target[0] == '/')
		place->path[0] = '\0';
	return true;
}

/* What follows "/proc/PID" in a path of a simulated process, or NULL. */
static const char *below_process(const struct supervisor *supervisor, const char *path)
{
	if (supervisor->driver->host || !text_starts_with(path, "/proc/"))
		return NULL;
	const char *digits = path + strlen("/proc/");
	size_t length = strspn(digits, "0123456789");
	return length && is_redirected(supervisor, path) ? digits + length : NULL;
}

/* The machine's processes are other users', and these parts need the right to trace them. */
static bool is_closed(const struct supervisor *supervisor, const char *path, bool only_listed)
{
	const char *rest = supervisor->admin ? NULL : below_process(supervisor, path);
	if (!rest)
		return false;
	bool closed = text_starts_with(rest, "/fd/") ||
		      (!only_listed && (!strcmp(rest, "/fd") || !strcmp(rest, "/environ") ||
					!strcmp(rest, "/exe") || !strcmp(rest, "/ns/pid")));
	char folder[PATH_MAX];
	text_format(folder, sizeof(folder), "%s%.*s", supervisor->host_root, (int)(rest - path),
		    path);
	return closed && !access(folder, F_OK);
}

bool path_owner(const struct supervisor *supervisor, const char *path, uid_t *uid)
{
	static const char label[] = "\nUid:";
	const char *rest = below_process(supervisor, path);
	char text[PATH_MAX];
	if (!rest)
		return false;
	text_format(text, sizeof(text), "%s%.*s/status", supervisor->host_root, (int)(rest - path),
		    path);
	int fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	ssize_t length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[MAX(length, 0)] = '\0';
	const char *line = strstr(text, label);
	if (line)
		*uid = (uid_t)strtoul(line + strlen(label), NULL, 10);
	return line;
}

/* Extends place->path, where the root is "". Returns whether the way led through the host tree. */
static bool walk(const struct supervisor *supervisor, struct resolved_path *place,
		 char text[PATH_MAX], bool follow_last)
{
	bool entered = false;
	unsigned links = 0;
	for (const char *left = text; *(left += strspn(left, "/"));) {
		const char *name = left;
		size_t length = strcspn(name, "/");
		left += length;
		if (length == 1 && name[0] == '.')
			continue;
		if (length == 2 && !strncmp(name, "..", 2)) {
			leave_directory(place->path);
			continue;
		}
		text_append(place->path, sizeof(place->path), "/%.*s", (int)length, name);
		if (!is_redirected(supervisor, place->path))
			continue;
		entered = true;
		if ((*left || follow_last) && links < MAX_LINKS &&
		    !is_closed(supervisor, place->path, false) &&
		    expand_link(supervisor, place, left, text)) {
			links++;
			left = text;
		}
	}
	return entered;
}

/* The open node that a path such as /proc/self/fd/3 names, or NULL. */
static const struct sim_file *file_behind_link(struct trapped_call *call, const char *path)
{
	if (!text_starts_with(path, "/proc/"))
		return NULL;
	struct sim_caller owner = call->caller;
	char *rest = NULL;
	path += strlen("/proc/");
	if (text_starts_with(path, "self/") || text_starts_with(path, "thread-self/"))
		rest = strchr(path, '/');
	else
		owner.thread = (pid_t)strtol(path, &rest, 10);
	/* The simulator stands for the kernel, so its own ends of the files are not nodes. */
	if (!rest || !text_starts_with(rest, "/fd/") || owner.thread == getpid())
		return NULL;
	const char *digits = rest + strlen("/fd/");
	long fd = strtol(digits, &rest, 10);
	return rest == digits || *rest ? NULL : sim_caller_file(&owner, (int)fd);
}

static bool is_pid_namespace(const struct supervisor *supervisor, const char *path)
{
	if (supervisor->driver->host || !text_starts_with(path, "/proc/"))
		return false;
	const char *rest = strchr(path + strlen("/proc/"), '/');
	if (!rest || strcmp(rest, "/ns/pid") != 0)
		return false;
	char folder[PATH_MAX];
	text_format(folder, sizeof(folder), "%s%.*s",
		    is_redirected(supervisor, path) ? supervisor->host_root : "",
		    (int)(rest - path), path);
	return !access(folder, F_OK);
}

/* A directory above the simulated ones, such as /proc/driver, that this kernel does not have. */
static bool is_missing_ancestor(const struct supervisor *supervisor, struct resolved_path *place)
{
	if (!text_starts_with(place->path, "/sys/") && strcmp(place->path, "/proc/driver") != 0)
		return false;
	set_backing(place, supervisor->host_root);
	return !access(place->backing, F_OK) && access(place->path, F_OK) < 0;
}

static void classify_device(struct supervisor *supervisor, struct resolved_path *place)
{
	if (node_find(supervisor, place->path, &place->node)) {
		place->kind = PLACE_NODE;
	} else if (!strcmp(place->path, CAPS_DIRECTORY) &&
		   sim_has_capability_nodes(supervisor->machine)) {
		place->kind = PLACE_FILE;
		set_backing(place, supervisor->host_root);
	} else {
		set_error(place, ENOENT);
	}
}

/* An empty directory in the host tree gives a descriptor that lookups can start from. */
static void make_backing_directory(const struct supervisor *supervisor, struct resolved_path *place)
{
	place->kind = PLACE_FILE;
	set_backing(place, supervisor->host_root);
	char *slash = place->backing + strlen(supervisor->host_root);
	while ((slash = strchr(slash + 1, '/'))) {
		*slash = '\0';
		(void)mkdir(place->backing, 0755);
		*slash = '/';
	}
	(void)mkdir(place->backing, 0755);
}

static void ask_driver(struct trapped_call *call, struct resolved_path *place,
		       enum sim_intent intent)
{
	struct sim_driver *driver = call->supervisor->driver;
	struct sim_found found = { 0 };
	int result = driver->host->find(driver, &call->caller, place->path, intent, &found);
	place->text = found.text;
	place->length = found.length;
	place->node = found.node;
	if (result == SIM_HELD)
		place->kind = PLACE_HELD;
	else if (result)
		set_error(place, -result);
	else if (found.kind == SIM_FOUND_FOLDER)
		make_backing_directory(call->supervisor, place);
	else if (found.kind == SIM_FOUND_NODE)
		place->kind = PLACE_NODE;
	else
		place->kind = found.kind == SIM_FOUND_LINK ? PLACE_LINK : PLACE_TEXT;
}

static void classify(struct trapped_call *call, struct resolved_path *place, bool via_host_tree,
		     bool follow)
{
	struct supervisor *supervisor = call->supervisor;
	const struct sim_file *file = NULL;
	if (is_device_path(place->path)) {
		classify_device(supervisor, place);
	} else if (!strcmp(place->path, SIM_STATS_FILE) ||
		   (supervisor->driver->host && !strcmp(place->path, SIM_REPLAY_FILE))) {
		place->kind = PLACE_STATS;
	} else if (is_pid_namespace(supervisor, place->path)) {
		place->kind = follow ? PLACE_PID_NAMESPACE : PLACE_PID_NAMESPACE_LINK;
	} else if (is_redirected(supervisor, place->path) ||
		   is_missing_ancestor(supervisor, place)) {
		place->kind = PLACE_FILE;
		set_backing(place, supervisor->host_root);
	} else if ((file = file_behind_link(call, place->path))) {
		place->kind = follow ? PLACE_NODE : PLACE_FD_LINK;
		place->node = file->node;
	} else if (via_host_tree) {
		/* ".." led out again, along a way that the kernel cannot take. */
		place->kind = PLACE_FILE;
		set_backing(place, "");
	}
}

static bool start_at(struct trapped_call *call, int directory, struct resolved_path *place)
{
	char target[PATH_MAX];
	if (!caller_fd_target(&call->caller, directory, target) || target[0] != '/')
		return false;
	const char *simulated = path_in_host_tree(call->supervisor, target);
	place->from_host_tree = simulated;
	if (strcmp(target, "/") != 0)
		text_copy(place->path, sizeof(place->path), simulated ? simulated : target);
	return true;
}

void place_find(struct trapped_call *call, int directory, uint64_t path_address, int flags,
		enum sim_intent intent, struct resolved_path *place)
{
	char text[PATH_MAX];
	text[0] = '\0';
	place->kind = PLACE_ELSEWHERE;
	place->from_host_tree = false;
	place->path[0] = '\0';
	if (path_address && !caller_read_path(&call->caller, path_address, text))
		return;

	if (!text[0]) {
		const struct sim_file *file =
			flags & AT_EMPTY_PATH ? sim_caller_file(&call->caller, directory) : NULL;
		if (file) {
			place->kind = PLACE_NODE;
			place->node = file->node;
		}
		return;
	}
	if (text[0] != '/' && !start_at(call, directory, place))
		return;
	bool follow = !(flags & AT_SYMLINK_NOFOLLOW);
	bool entered = walk(call->supervisor, place, text, follow);
	bool is_link = text_ends_with(place->path, "/exe") || text_ends_with(place->path, "/pid");
	if (is_closed(call->supervisor, place->path, intent == SIM_TO_LOOK && !(follow && is_link)))
		set_error(place, EACCES);
	else if (call->supervisor->driver->host && strcmp(place->path, SIM_RUN_FILE) != 0 &&
		 path_is_simulated(call->supervisor, place->path))
		ask_driver(call, place, intent);
	else
		classify(call, place, entered || place->from_host_tree, follow);
}
