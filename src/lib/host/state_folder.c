// SPDX-License-Identifier: MIT
#include "lib/host/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

/* systemd-tmpfiles never removes a file that has the sticky bit. */
#define KEPT_MODE (S_ISVTX | S_IRUSR | S_IWUSR)

enum {
	MAX_PARENTS = 4
};

/* Where a user's folder may be. */
struct places {
	uid_t user;
	char name[NAME_MAX + 1];
	size_t count;
	const char *parents[MAX_PARENTS]; /* best first */
	char simulation[PATH_MAX];
};

static void add_parent(struct places *places, const char *path)
{
	if (path && *path == '/')
		places->parents[places->count++] = path;
}

static bool is_shared_by_hosts(const char *path)
{
	struct statfs facts;
	return statfs(path, &facts) == 0 && facts.f_type == NFS_SUPER_MAGIC;
}

static void list_places(struct places *places, uid_t user)
{
	const char *const usual[MAX_PARENTS] = { "/var/tmp", "/tmp", "/dev/shm",
						 secure_getenv("XDG_RUNTIME_DIR") };
	*places = (struct places){ user };
	bool is_simulated =
		host_read(SIMULATOR_MARK, places->simulation, sizeof(places->simulation)) == 0;
	text_format(places->name, sizeof(places->name), "%s-state-%u",
		    is_simulated ? basename(places->simulation) : "rmtool", user);
	if (is_simulated) {
		add_parent(places, places->simulation);
		/* Only the user who started the run can enter its directory. */
		add_parent(places, "/tmp");
		return;
	}
	add_parent(places, secure_getenv(STATE_DIR_VARIABLE));
	if (places->count)
		return;
	for (size_t i = 0; i < COUNT(usual); i++)
		if (usual[i] && !is_shared_by_hosts(usual[i]))
			add_parent(places, usual[i]);
}

/* -1 unless it is a folder of that user into which nobody else can have put anything. */
static int open_if_private(const char *path, uid_t user)
{
	struct stat facts;
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return -1;
	if (fstat(folder, &facts) == 0 && facts.st_uid == user &&
	    !(facts.st_mode & (S_IWGRP | S_IWOTH)) &&
	    ((facts.st_mode & ACCESSPERMS) == S_IRWXU || fchmod(folder, S_IRWXU) == 0) &&
	    (faccessat(folder, ".", W_OK, 0) == 0 || errno != EROFS))
		return folder;
	close(folder);
	return -1;
}

struct folder_search {
	const struct places *places;
	const char *parent;
	int folder;
};

static bool try_name(const char *name, void *context)
{
	struct folder_search *search = context;
	const char *stem = search->places->name;
	char path[PATH_MAX];
	if (!text_starts_with(name, stem) || !strchr(".", name[strlen(stem)]))
		return true;
	text_format(path, sizeof(path), "%s/%s", search->parent, name);
	search->folder = open_if_private(path, search->places->user);
	return search->folder < 0;
}

/* Whoever took the earlier names may since have given them up, so the parent is listed. */
static int find_in(const struct places *places, const char *parent)
{
	struct folder_search search = { places, parent, -1 };
	if (try_name(places->name, &search))
		host_list(parent, try_name, &search);
	return search.folder;
}

/* Returns 0 or an errno. One for another user gets its name only once it is that user's. */
static int make_folder(const char *parent, const char *path, uid_t user)
{
	char draft[PATH_MAX];
	if (user == geteuid())
		return mkdir(path, S_IRWXU) ? errno : 0;
	text_format(draft, sizeof(draft), "%s/rmtool-draft-XXXXXX", parent);
	if (!mkdtemp(draft))
		return errno;
	if (lchown(draft, user, (gid_t)-1) == 0 &&
	    renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
		return 0;
	int errnum = errno;
	rmdir(draft);
	return errnum;
}

/*
 * Anybody can take a name in a shared folder first, so the names go on without end. Commands that
 * race take the same first free one. Returns the folder, or a negative errno.
 */
static int create_in(const struct places *places, const char *parent)
{
	for (unsigned long serial = 0;; serial++) {
		char path[PATH_MAX];
		text_format(path, sizeof(path), "%s/%s", parent, places->name);
		if (serial)
			text_append(path, sizeof(path), ".%lu", serial);
		int errnum = make_folder(parent, path, places->user);
		if (errnum && errnum != EEXIST)
			return -errnum;
		int folder = open_if_private(path, places->user);
		if (folder >= 0)
			return folder;
		/* This file system keeps no owners or modes, so no other name would do better. */
		if (!errnum) {
			rmdir(path);
			return -EPERM;
		}
	}
}

enum rmt_status state_folder_open_for(uid_t user, bool create, int *folder, struct rmt_error *err)
{
	struct places places;
	int first_errnum = 0;
	list_places(&places, user);
	*folder = -1;
	for (size_t i = 0; *folder < 0 && i < places.count; i++)
		*folder = find_in(&places, places.parents[i]);
	for (size_t i = 0; create && *folder < 0 && i < places.count; i++) {
		*folder = create_in(&places, places.parents[i]);
		first_errnum = i ? first_errnum : -*folder;
	}
	if (*folder >= 0)
		return RMT_OK;
	*folder = -1;
	if (!create)
		return fail(err, RMT_ERR_NOT_FOUND, "rmtool has no state folder for user %u", user);
	return fail(err, RMT_ERR_FAILED,
		    "cannot make a state folder in %.200s: %s; set " STATE_DIR_VARIABLE
		    " to a local folder that you may write",
		    places.count ? places.parents[0] : "/var/tmp",
		    places.count ? strerror(first_errnum) : "it is on NFS");
}

enum rmt_status state_folder_open(bool create, int *folder, struct rmt_error *err)
{
	return state_folder_open_for(geteuid(), create, folder, err);
}

/* Root may be in another user's folder, so nothing there is followed, waited for or trusted. */
int state_file_open(int folder, const char *name, int flags)
{
	struct stat home, facts;
	if (fstat(folder, &home) != 0)
		return -errno;
	flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int file = flags & O_CREAT ? openat(folder, name, flags | O_EXCL, KEPT_MODE) : -1;
	bool is_for_another = file >= 0 && home.st_uid != geteuid();
	if (file < 0 && (!(flags & O_CREAT) || errno == EEXIST))
		file = openat(folder, name, flags & ~O_TRUNC, KEPT_MODE);
	if (file < 0)
		return -errno;
	if ((!is_for_another || fchown(file, home.st_uid, (gid_t)-1) == 0) &&
	    fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == home.st_uid &&
	    (!(flags & O_TRUNC) || ftruncate(file, 0) == 0))
		return file;
	close(file);
	return -EPERM;
}

void state_file_keep(int folder, const char *name)
{
	fchmodat(folder, name, KEPT_MODE, 0);
}

void host_boot_id(char id[BOOT_ID_SIZE])
{
	memset(id, 0, BOOT_ID_SIZE);
	host_read("/proc/sys/kernel/random/boot_id", id, BOOT_ID_SIZE);
}
