// SPDX-License-Identifier: MIT
/*
 * Listings of directories that are partly simulated, such as /dev and /proc. The simulated entries
 * come with the first read, except in /proc. Real entries of the same kind are left out.
 */
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/supervisor/caller.h"
#include "sim/supervisor/listing.h"
#include "sim/supervisor/nodes.h"
#include "sim/supervisor/paths.h"

enum {
	AFTER_ALL_PIDS = 1 << 30, /* a position in /proc */
	RECORD_ALIGNMENT = 8,
	NAME_OFFSET = offsetof(struct dirent64, d_name),
};

struct folder_listing {
	struct supervisor *supervisor;
	const char *directory;
	size_t size, capacity;
	char records[32768];
};

static bool add(struct folder_listing *listing, const char *name, unsigned char type)
{
	size_t name_size = strlen(name) + 1;
	size_t size = (NAME_OFFSET + name_size + RECORD_ALIGNMENT - 1) & -(size_t)RECORD_ALIGNMENT;
	/* Room stays for one real entry, or the directory's position would never leave 0. */
	if (listing->size + size + sizeof(struct dirent64) > listing->capacity)
		return false;
	struct dirent64 entry = { .d_ino = 1, .d_reclen = (unsigned short)size, .d_type = type };
	text_copy(entry.d_name, sizeof(entry.d_name), name);
	memcpy(listing->records + listing->size, &entry, size);
	listing->size += size;
	return true;
}

static bool is_simulated(const struct folder_listing *listing, const char *name)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", listing->directory, name);
	return name[0] != '.' && path_is_simulated(listing->supervisor, path);
}

static void add_nodes(struct folder_listing *listing)
{
	struct sim_node nodes[MAX_NODES];
	size_t count = nodes_list(listing->supervisor, nodes);
	size_t length = strlen(listing->directory);
	for (size_t i = 0; i < count; i++) {
		const char *name = strrchr(nodes[i].path, '/') + 1;
		if (name == nodes[i].path + length + 1 &&
		    text_starts_with(nodes[i].path, listing->directory))
			add(listing, name, DT_CHR);
	}
}

static void add_host_entries(struct folder_listing *listing, const char *backing)
{
	if (!strcmp(listing->directory, "/dev") &&
	    !sim_has_capability_nodes(listing->supervisor->machine))
		return;
	DIR *directory = opendir(backing);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (is_simulated(listing, entry->d_name))
			add(listing, entry->d_name, entry->d_type);
	closedir(directory);
}

/* Reads on until an entry stays, since an empty read means the end. Returns 0 or -errno. */
static int add_real_entries(struct folder_listing *listing, int fd)
{
	size_t start = listing->size;
	while (listing->size == start) {
		ssize_t length =
			getdents64(fd, listing->records + start, listing->capacity - start);
		if (length <= 0)
			return length < 0 ? -errno : 0;
		for (size_t at = start; at < start + (size_t)length;) {
			char *record = listing->records + at;
			unsigned short size = 0;
			memcpy(&size, record + offsetof(struct dirent64, d_reclen), sizeof(size));
			if (!is_simulated(listing, record + NAME_OFFSET)) {
				memmove(listing->records + listing->size, record, size);
				listing->size += size;
			}
			at += size;
		}
	}
	return 0;
}

static void add_driver_entries(struct folder_listing *listing)
{
	struct sim_driver *driver = listing->supervisor->driver;
	const char *name = NULL;
	for (size_t i = 0; (name = driver->host->list(driver, listing->directory, i)); i++)
		if (is_simulated(listing, name))
			add(listing, name, DT_UNKNOWN);
}

/* The directory behind the descriptor is not read, so its position can count the names. */
static int list_from_driver(struct folder_listing *listing, int fd)
{
	struct sim_driver *driver = listing->supervisor->driver;
	off_t position = lseek(fd, 0, SEEK_CUR);
	const char *name = NULL;
	while (position >= 0 && (name = driver->host->list(driver, listing->directory, position)) &&
	       add(listing, name, DT_UNKNOWN))
		position++;
	if (name && !listing->size)
		return -EINVAL;
	return lseek(fd, position, SEEK_SET) < 0 ? -errno : 0;
}

/* The simulated entries may need many reads, so they follow the real ones and are counted. */
static int list_proc(struct folder_listing *listing, int fd, const char *backing)
{
	off_t position = lseek(fd, 0, SEEK_CUR);
	if (position < AFTER_ALL_PIDS) {
		int result = add_real_entries(listing, fd);
		if (result || listing->size)
			return result;
		position = AFTER_ALL_PIDS;
	}
	DIR *directory = opendir(backing);
	if (!directory)
		return -errno;
	off_t reached = AFTER_ALL_PIDS;
	const struct dirent *entry = NULL;
	for (; (entry = readdir(directory)); reached++)
		if (reached >= position && is_simulated(listing, entry->d_name) &&
		    !add(listing, entry->d_name, entry->d_type))
			break;
	bool no_room = entry && !listing->size;
	closedir(directory);
	if (no_room)
		return -EINVAL;
	return lseek(fd, MAX(reached, position), SEEK_SET) < 0 ? -errno : 0;
}

static int list_mixed(struct folder_listing *listing, int fd, const char *backing)
{
	if (!strcmp(listing->directory, "/proc") && !listing->supervisor->driver->host)
		return list_proc(listing, fd, backing);
	bool is_first_read = lseek(fd, 0, SEEK_CUR) == 0;
	if (is_first_read && listing->supervisor->driver->host) {
		add_driver_entries(listing);
	} else if (is_first_read) {
		add_nodes(listing);
		add_host_entries(listing, backing);
	}
	return add_real_entries(listing, fd);
}

struct syscall_answer answer_getdents(struct trapped_call *call)
{
	struct supervisor *supervisor = call->supervisor;
	char target[PATH_MAX], backing[PATH_MAX];
	if (!caller_fd_target(&call->caller, (int)call->args[0], target))
		return answer_kernel();
	const char *directory = path_in_host_tree(supervisor, target);
	bool is_the_drivers = directory && supervisor->driver->host;
	if (!is_the_drivers && (!directory || strcmp(directory, CAPS_DIRECTORY) != 0))
		directory = target;
	text_format(backing, sizeof(backing), "%s%s", supervisor->host_root, directory);
	if (directory[0] != '/' || !directory[1] || access(backing, F_OK) < 0)
		return answer_kernel();
	int fd = caller_borrow_fd(&call->caller, (int)call->args[0]);
	if (fd < 0)
		return answer_kernel();

	struct folder_listing listing = { .supervisor = supervisor, .directory = directory };
	listing.capacity = MIN((uint32_t)call->args[2], sizeof(listing.records));
	int result =
		is_the_drivers ? list_from_driver(&listing, fd) : list_mixed(&listing, fd, backing);
	close(fd);
	if (!result &&
	    !sim_caller_write(&call->caller, call->args[1], listing.records, listing.size))
		result = -EFAULT;
	return answer_value(result ? result : (int64_t)listing.size);
}
