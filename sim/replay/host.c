// SPDX-License-Identifier: MIT
/*
 * Host files and device nodes. A recording spells paths as the command did, through links, while
 * the supervisor follows links as it goes. So each path gets its place in a tree without them.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim/replay/host.h"

enum {
	NODE_MAJOR = 195,
	CONTROL_MINOR = 255,
};

/* One entry at its place. Folders above it are implied. */
struct place_in_tree {
	const char *path;
	struct replay_entry *entry;
};

/* Whatever this host has here, it is not the recorded machine's. */
static const char *const claimed[] = {
	"/dev/kmsg",	    "/dev/nvidia",	     "/proc/driver/nvidia",
	"/sys/bus/pci",	    "/sys/class/infiniband", "/sys/class/net",
	"/sys/devices/pci", "/sys/module/nvidia",    "/sys/bus/mdev",
	"/lib/firmware",
};

static bool has_operation(const struct replay_entry *entry, const char *operation)
{
	return text_starts_with(entry->key, operation) && entry->key[strlen(operation)] == ' ';
}

/* As strcmp(), but all that is in a folder comes right after it. */
static int compare_paths(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	int left = *a == '/' ? 1 : 2 * (unsigned char)*a;
	int right = *b == '/' ? 1 : 2 * (unsigned char)*b;
	return left - right;
}

static int by_path(const void *a, const void *b)
{
	return compare_paths(((const struct place_in_tree *)a)->path,
			     ((const struct place_in_tree *)b)->path);
}

static const char *first_target(const struct replay_entry *entry)
{
	for (size_t i = 0; entry && i < entry->reply_count; i++)
		if (*entry->replies[i].out.text)
			return entry->replies[i].out.text;
	return NULL;
}

/* The deepest folder above it that was resolved says where a path really is. */
static const char *real_place(struct replay *replay, const char *path)
{
	for (size_t length = strlen(path); --length;) {
		const char *target = path[length] == '/'
					     ? first_target(entry_find(replay, "resolve %.*s",
								       (int)length, path))
					     : NULL;
		if (!target)
			continue;
		size_t size = strlen(target) + strlen(path + length) + 1;
		char *place = replay_keep(replay, size);
		if (place)
			text_format(place, size, "%s%s", target, path + length);
		return place;
	}
	return path;
}

bool host_build_tree(struct replay *replay)
{
	replay->tree = calloc(2 * replay->entry_count + 1, sizeof(*replay->tree));
	if (!replay->tree)
		return false;
	for (size_t i = 0; i < replay->entry_count; i++) {
		struct replay_entry *entry = &replay->entries[i];
		if (!entry->path)
			continue;
		const char *path = real_place(replay, entry->path);
		if (!path)
			return false;
		replay->tree[replay->tree_size++] = (struct place_in_tree){ path, entry };
		/* All that is known of a link's target is that it is there. */
		const char *target = has_operation(entry, "resolve") ? first_target(entry) : NULL;
		if (target)
			replay->tree[replay->tree_size++] = (struct place_in_tree){ target };
	}
	qsort(replay->tree, replay->tree_size, sizeof(*replay->tree), by_path);
	return true;
}

static size_t position_of(const struct replay *replay, const char *path)
{
	size_t low = 0;
	for (size_t high = replay->tree_size; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (compare_paths(replay->tree[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* What follows the folder in a place's path: "" or "/...". NULL if it is elsewhere. */
static const char *below(const struct replay *replay, size_t position, const char *folder)
{
	if (position >= replay->tree_size || !text_starts_with(replay->tree[position].path, folder))
		return NULL;
	const char *rest = replay->tree[position].path + strlen(folder);
	return !*rest || *rest == '/' ? rest : NULL;
}

static bool is_in_tree(const struct replay *replay, const char *path)
{
	return below(replay, position_of(replay, path), path);
}

/* With a NULL operation, any entry. */
static struct replay_entry *entry_at(const struct replay *replay, const char *path,
				     const char *operation)
{
	for (size_t i = position_of(replay, path);
	     i < replay->tree_size && !strcmp(replay->tree[i].path, path); i++) {
		struct replay_entry *entry = replay->tree[i].entry;
		if (entry && (!operation || has_operation(entry, operation)))
			return entry;
	}
	return NULL;
}

static bool owns(struct sim_driver *driver, const char *path)
{
	const struct replay *replay = replay_of(driver);
	for (size_t i = 0; i < COUNT(claimed); i++)
		if (text_starts_with(path, claimed[i]))
			return true;
	if (!text_starts_with(path, "/sys") && !text_starts_with(path, "/proc/"))
		return false;
	if (entry_at(replay, path, NULL))
		return true;
	/* A folder on the way is the host's if the host has it. */
	char folder[PATH_MAX];
	text_copy(folder, sizeof(folder), path);
	while (*folder && !is_in_tree(replay, folder))
		*strrchr(folder, '/') = '\0';
	return *folder && (access(folder, F_OK) < 0 || entry_at(replay, folder, "list"));
}

static struct replay_entry *link_at(const struct replay *replay, const char *path)
{
	struct replay_entry *entry = entry_at(replay, path, "link");
	return entry ? entry : entry_at(replay, path, "resolve");
}

static const char *target_of(const struct replay *replay, const char *path)
{
	const struct replay_entry *entry = link_at(replay, path);
	const char *target = entry ? reply_now(replay, entry)->out.text : "";
	return *target && strcmp(target, path) != 0 ? target : NULL;
}

/* A relative target could lead to any file of this host, so it can only be read. */
static const char *follow(struct sim_driver *driver, const char *path)
{
	const char *target = target_of(replay_of(driver), path);
	return target && *target == '/' ? target : NULL;
}

static void describe_node(const char *path, struct sim_found *found)
{
	const char *number = path + strcspn(path, "0123456789");
	found->kind = SIM_FOUND_NODE;
	found->node = (struct sim_node){
		.kind = number == path + strlen("/dev/nvidia") ? SIM_NODE_GPU : SIM_NODE_CONTROL,
		.number = makedev(NODE_MAJOR, *number ? strtoul(number, NULL, 10) : CONTROL_MINOR),
		.mode = 0666, /* a refusal is among the recorded answers */
	};
	text_copy(found->node.path, sizeof(found->node.path), path);
}

static bool is_node(const struct replay *replay, const char *path)
{
	return text_starts_with(path, "/dev/") &&
	       (entry_at(replay, path, "open") || entry_at(replay, path, "may_open"));
}

static void describe(struct replay *replay, const char *path, const struct replay_reply *reply,
		     struct sim_found *found)
{
	const char *target = target_of(replay, path);
	if (target)
		*found = (struct sim_found){ SIM_FOUND_LINK, target, strlen(target) };
	else if (is_node(replay, path))
		describe_node(path, found);
	else if (reply && entry_at(replay, path, "read"))
		*found = (struct sim_found){ SIM_FOUND_TEXT, reply->out.text, reply->out.size };
	else
		found->kind = SIM_FOUND_FOLDER;
}

/* A folder's listing also tells what is not in it. */
static bool is_known_to_be_absent(const struct replay *replay, const char *path)
{
	char folder[PATH_MAX];
	text_copy(folder, sizeof(folder), path);
	char *name = strrchr(folder, '/');
	*name++ = '\0';
	const struct replay_entry *entry = entry_at(replay, folder, "list");
	if (!entry || *name == '.')
		return false;
	const struct replay_reply *listing = reply_now(replay, entry);
	for (size_t i = 0; i < listing->item_count; i++)
		if (!strcmp(listing->items[i].text, name))
			return false;
	return listing->error == ENOENT || (!listing->error && listing->ended != END_OF_TIME);
}

static struct replay_entry *entry_for(const struct replay *replay, const char *path,
				      enum sim_intent intent)
{
	static const char *const operations[][3] = {
		[SIM_TO_OPEN] = { "open", "read", "list" },
		[SIM_TO_LOOK] = { "exists" },
		[SIM_TO_ASK_ACCESS] = { "may_open" },
		[SIM_TO_READ_LINK] = { "link", "resolve" },
	};
	struct replay_entry *entry = NULL;
	for (size_t i = 0; !entry && i < COUNT(operations[0]) && operations[intent][i]; i++)
		entry = entry_at(replay, path, operations[intent][i]);
	return entry;
}

/*
 * A client may ask about the module and a GPU's binding where the recorded one did not. The
 * control node opened only if the module was live, and a GPU that the driver listed was bound.
 */
static bool infer_from_driver(struct replay *replay, const char *path, enum sim_intent intent,
			      struct sim_found *found, int *result)
{
	static const char devices[] = "/sys/bus/pci/devices/";
	const struct replay_entry *node = entry_at(replay, "/dev/nvidiactl", "open");
	const struct replay_entry *version = entry_at(replay, "/sys/module/nvidia/version", "read");
	int error = node ? reply_now(replay, node)->error : ENOENT;
	bool is_live = error == 0 || error == EPERM || error == EACCES ||
		       (version && !reply_now(replay, version)->error);
	*result = is_live ? 0 : -ENOENT;
	if (!strcmp(path, "/sys/module/nvidia/initstate")) {
		*found = (struct sim_found){ SIM_FOUND_TEXT, "live", strlen("live") };
		return node;
	}
	bool is_of_device =
		text_starts_with(path, devices) || text_starts_with(path, "/sys/devices/pci");
	/* Every device has this file. Clients look at its time, which no recording holds. */
	if (intent == SIM_TO_LOOK && is_of_device && text_ends_with(path, "/vendor")) {
		*found = (struct sim_found){ SIM_FOUND_TEXT, "", 0 };
		return is_live;
	}
	found->kind = SIM_FOUND_FOLDER;
	if (!strcmp(path, "/proc/driver/nvidia") && intent == SIM_TO_LOOK)
		return node && !is_live;
	return intent == SIM_TO_LOOK && is_live && is_of_device && text_ends_with(path, "/driver");
}

/* Other operations on the path, or on what is below it, still tell whether it is there. */
static int infer(struct replay *replay, const char *path, enum sim_intent intent,
		 struct sim_found *found)
{
	const struct replay_entry *other = entry_at(replay, path, NULL);
	const struct replay_reply *reply = other ? reply_now(replay, other) : NULL;
	if (reply ? reply->error == ENOENT : is_known_to_be_absent(replay, path))
		return -ENOENT;
	int result = 0;
	if (!other && infer_from_driver(replay, path, intent, found, &result))
		return result;
	/* The list of a process's descriptors is left out of a recording on purpose. */
	bool is_listable = !other && text_starts_with(path, "/proc/") &&
			   !text_starts_with(path, "/proc/driver");
	bool only_looks = intent == SIM_TO_LOOK || intent == SIM_TO_READ_LINK;
	if (!is_in_tree(replay, path) || !(only_looks || is_listable))
		return unrecorded(replay, "%s %s", intent == SIM_TO_OPEN ? "opening" : "looking at",
				  path);
	describe(replay, path, reply, found);
	return 0;
}

static int find(struct sim_driver *driver, struct sim_caller *caller, const char *path,
		enum sim_intent intent, struct sim_found *found)
{
	struct replay *replay = replay_of(driver);
	struct replay_entry *entry = entry_for(replay, path, intent);
	if (!entry)
		return infer(replay, path, intent, found);
	const struct replay_reply *reply = NULL;
	int result = reply_to(replay, caller, entry, &reply);
	describe(replay, path, reply, found);
	bool comes_again = result == SIM_HELD && reply->ended != END_OF_TIME;
	if (intent == SIM_TO_OPEN && found->node.kind == SIM_NODE_GPU && !comes_again)
		replay->machine->stats.gpu_opens++;
	return result ? result : -reply->error;
}

static bool is_there(const struct replay *replay, size_t position)
{
	const struct replay_entry *entry = replay->tree[position].entry;
	return !entry || reply_now(replay, entry)->error != ENOENT;
}

static const char *list(struct sim_driver *driver, const char *path, size_t index)
{
	static char name[NAME_MAX + 1];
	const struct replay *replay = replay_of(driver);
	const struct replay_entry *entry = entry_at(replay, path, "list");
	if (entry) {
		const struct replay_reply *listing = reply_now(replay, entry);
		return index < listing->item_count ? listing->items[index].text : NULL;
	}
	*name = '\0';
	const char *rest = NULL;
	for (size_t i = position_of(replay, path); (rest = below(replay, i, path)); i++) {
		size_t length = *rest ? strcspn(++rest, "/") : 0;
		bool is_repeat = length == strlen(name) && !strncmp(rest, name, length);
		if (!length || is_repeat || !is_there(replay, i))
			continue;
		text_format(name, sizeof(name), "%.*s", (int)length, rest);
		if (!index--)
			return name;
	}
	return NULL;
}

const struct sim_host replay_host = { .owns = owns, .follow = follow, .find = find, .list = list };
