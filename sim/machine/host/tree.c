// SPDX-License-Identifier: MIT
/* Writing the files, folders and links of the host tree. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/machine/failure.h"
#include "sim/machine/host/tree.h"

static void note(struct sim_tree *tree, bool succeeded)
{
	if (!succeeded && !tree->error)
		tree->error = errno ? errno : EIO;
}

static void path_of(const struct sim_tree *tree, const char *name, char path[PATH_MAX])
{
	text_format(path, PATH_MAX, "%s" SIM_HOST_ROOT "%s/%s", tree->machine->run_dir,
		    tree->folder, name);
}

void tree_enter(struct sim_tree *tree, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!tree->error)
		vsnprintf(tree->folder, sizeof(tree->folder), format, arguments);
	va_end(arguments);
}

static bool make_folder(const char *path)
{
	return mkdir(path, 0755) == 0 || errno == EEXIST;
}

void tree_make(struct sim_tree *tree, const char *format, ...)
{
	if (tree->error)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(tree->folder, sizeof(tree->folder), format, arguments);
	va_end(arguments);

	char path[PATH_MAX];
	path_of(tree, "", path);
	if (make_folder(path))
		return;
	char *slash = path + strlen(tree->machine->run_dir);
	while ((slash = strchr(slash + 1, '/'))) {
		*slash = '\0';
		note(tree, make_folder(path));
		*slash = '/';
	}
}

void tree_write(struct sim_tree *tree, const char *name, const void *bytes, size_t size)
{
	if (tree->error)
		return;
	char path[PATH_MAX], draft[PATH_MAX];
	path_of(tree, name, path);
	if (tree->live)
		text_format(draft, sizeof(draft), "%s/draft.%d", tree->machine->run_dir, gettid());
	int fd = open(tree->live ? draft : path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	note(tree, fd >= 0);
	if (fd >= 0) {
		note(tree, write(fd, bytes, size) == (ssize_t)size);
		close(fd);
	}
	if (!tree->live)
		return;
	if (!tree->error)
		note(tree, rename(draft, path) == 0);
	if (tree->error)
		unlink(draft);
}

void tree_print(struct sim_tree *tree, const char *name, const char *format, ...)
{
	char text[2048];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	tree_write(tree, name, text, strlen(text));
}

void tree_link(struct sim_tree *tree, const char *name, const char *target)
{
	if (tree->error)
		return;
	char from[sizeof(tree->folder) + 1], relative[PATH_MAX] = "";
	text_format(from, sizeof(from), "%s/", tree->folder);
	size_t shared = 0;
	for (size_t i = 0; from[i] && from[i] == target[i]; i++)
		if (from[i] == '/')
			shared = i + 1;
	for (const char *c = from + shared; *c; c++)
		if (*c == '/')
			text_append(relative, sizeof(relative), "../");
	text_append(relative, sizeof(relative), "%s", target + shared);
	tree_symlink(tree, name, relative);
}

void tree_symlink(struct sim_tree *tree, const char *name, const char *text)
{
	if (tree->error)
		return;
	char path[PATH_MAX];
	path_of(tree, name, path);
	note(tree, symlink(text, path) == 0 || errno == EEXIST);
}

void tree_move(struct sim_tree *tree, const char *parent)
{
	if (tree->error)
		return;
	char from[PATH_MAX], to[PATH_MAX];
	path_of(tree, "", from);
	text_format(to, sizeof(to), "%s" SIM_HOST_ROOT "%s%s", tree->machine->run_dir, parent,
		    strrchr(tree->folder, '/'));
	note(tree, rename(from, to) == 0);
}

bool tree_has(const struct sim_tree *tree, const char *name)
{
	char path[PATH_MAX];
	struct stat status;
	path_of(tree, name, path);
	return lstat(path, &status) == 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

void tree_remove(struct sim_tree *tree, const char *name)
{
	if (tree->error)
		return;
	char path[PATH_MAX];
	path_of(tree, name, path);
	note(tree, nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT);
}

int tree_finish(const struct sim_tree *tree, struct rmt_error *err)
{
	if (!tree->error)
		return 0;
	return sim_fail_errno(err, tree->error, "cannot write the simulated %s in %s", tree->folder,
			      tree->machine->run_dir);
}
