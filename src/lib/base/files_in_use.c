// SPDX-License-Identifier: MIT
#include "lib/base/files_in_use.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

/* For each reserved file, its key and then the pid that reserved it. */
#define RESERVED_VARIABLE "RMTOOL_FILES_IN_USE"
/* What may surround a file's name inside an argument, as in --data=NAME or sh -c 'cat <NAME'. */
#define SEPARATORS " \t\n'\"`=,;|&<>()"

enum {
	KEY_SIZE = NAME_MAX + 96
};

/* An inode's number may be used again, so its birth counts too. An absent file has only a name. */
static bool make_key(const char *path, char key[KEY_SIZE])
{
	const unsigned wanted = STATX_INO | STATX_BTIME;
	char folder[PATH_MAX];
	struct statx file;
	const char *name = "";
	if (statx(AT_FDCWD, path, 0, wanted, &file) != 0) {
		name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
		text_copy(folder, sizeof(folder), path);
		if (statx(AT_FDCWD, dirname(folder), 0, wanted, &file) != 0)
			return false;
	}
	text_format(key, KEY_SIZE, "/%x:%x:%llx:%x:%s/", file.stx_dev_major, file.stx_dev_minor,
		    (unsigned long long)file.stx_ino,
		    file.stx_mask & STATX_BTIME ? file.stx_btime.tv_nsec : 0, name);
	return true;
}

void file_reserve(const char *path)
{
	char key[KEY_SIZE];
	char *list = NULL;
	const char *others = secure_getenv(RESERVED_VARIABLE);
	if (!path || !make_key(path, key) ||
	    asprintf(&list, "%s%s%d", others ? others : "", key, getpid()) < 0)
		return;
	setenv(RESERVED_VARIABLE, list, true);
	free(list);
}

/* A daemon passes the variable on long after the reserving process has gone. */
static bool is_reserved(const char *path)
{
	char key[KEY_SIZE];
	const char *entry = secure_getenv(RESERVED_VARIABLE);
	if (!entry || !make_key(path, key))
		return false;
	while ((entry = strstr(entry, key))) {
		entry += strlen(key);
		pid_t owner = (pid_t)strtol(entry, NULL, 10);
		if (owner > 0 && (kill(owner, 0) == 0 || errno == EPERM))
			return true;
	}
	return false;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;
	return path && stat(path, &other) == 0 && is_same(file, &other);
}

static bool is_behind(const struct stat *file, int fd)
{
	struct stat other;
	return fstat(fd, &other) == 0 && is_same(file, &other);
}

/* An executable may also be named as a shell would find it. */
static bool is_called(const struct stat *file, const char *name, size_t length)
{
	char path[PATH_MAX];
	if (!length || length >= sizeof(path))
		return false;
	text_format(path, sizeof(path), "%.*s", (int)length, name);
	bool is_found = is_at(file, path);
	const char *folders = file->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? getenv("PATH") : NULL;
	while (!is_found && folders && *folders) {
		size_t span = strcspn(folders, ":");
		text_format(path, sizeof(path), "%.*s/%.*s", (int)span, folders, (int)length, name);
		is_found = is_at(file, path);
		folders += span + (folders[span] == ':');
	}
	return is_found;
}

static bool is_named_in(const struct stat *file, const char *word)
{
	const char *value = strchr(word, '=');
	if (is_called(file, word, strlen(word)) || (value && is_at(file, value + 1)))
		return true;
	for (size_t length = 0; *(word += strspn(word, SEPARATORS)); word += length) {
		length = strcspn(word, SEPARATORS);
		if (is_called(file, word, length))
			return true;
	}
	return false;
}

static bool is_input(const struct stat *file, const char *input)
{
	return input &&
	       (strcmp(input, "-") == 0 ? is_behind(file, STDIN_FILENO) : is_at(file, input));
}

/* NULL if it has none. */
static const char *use_of(const struct stat *file, struct file_uses uses)
{
	static const char *const streams[] = { "stdin is read from it", "stdout goes to it",
					       "stderr goes to it" };
	if (is_input(file, uses.input))
		return "it is also the input";
	for (size_t fd = 0; fd < COUNT(streams); fd++)
		if (is_behind(file, (int)fd))
			return streams[fd];
	for (char *const *word = uses.program; word && *word; word++)
		if (is_named_in(file, *word))
			return "the command to run names it too";
	return is_at(file, "/proc/self/exe") ? "it is this program" : NULL;
}

enum rmt_status file_check_unused(const char *path, struct file_uses uses, struct rmt_error *err)
{
	struct stat file;
	const char *use = stat(path, &file) == 0 ? use_of(&file, uses) : NULL;
	if (!use && is_reserved(path))
		use = "the rmtool command around this one uses it";
	if (!use)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT, "will not write %.250s, since %s; name another file",
		    path, use);
}

enum rmt_status descriptor_check_unused(int fd, const char *input, struct rmt_error *err)
{
	struct stat file;
	if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || !is_input(&file, input))
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "will not write into the input, %.250s; redirect the output elsewhere", input);
}
