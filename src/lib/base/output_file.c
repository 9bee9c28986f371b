// SPDX-License-Identifier: MIT
#include "lib/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/output_stream.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

/* A file without a name leaves nothing behind, however we end. Not every file system has them. */
static int open_nameless(const char *path)
{
	char folder[PATH_MAX];
	text_copy(folder, sizeof(folder), path);
	return access("/proc/self/fd", X_OK) == 0
		       ? open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR)
		       : -1;
}

static bool give_name(struct output_file *file)
{
	const struct formatted link = formatted("/proc/self/fd/%d", fileno(file->stream));
	text_format(file->draft, sizeof(file->draft), "%s.%06x", file->path,
		    (unsigned)clock_now() & 0xffffff);
	bool is_named = linkat(AT_FDCWD, link.text, AT_FDCWD, file->draft, AT_SYMLINK_FOLLOW) == 0;
	if (!is_named)
		*file->draft = '\0';
	return is_named;
}

static int open_draft(struct output_file *file, const struct stat *older)
{
	mode_t mask = umask(0);
	umask(mask);
	if (older && access(file->path, W_OK) != 0)
		return -1;
	int fd = open_nameless(file->path);
	file->is_nameless = fd >= 0;
	if (fd < 0) {
		text_format(file->draft, sizeof(file->draft), "%s.XXXXXX", file->path);
		fd = mkostemp(file->draft, O_CLOEXEC);
	}
	if (fd < 0)
		*file->draft = '\0';
	else
		fchmod(fd, older ? older->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
	return fd;
}

/* The descriptor that the path stands for, or -1. Behind it may be a log that must stay. */
static int descriptor_named(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
	uint64_t fd = 0;
	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	for (size_t i = 0; i < COUNT(folders); i++)
		if (text_starts_with(path, folders[i]) &&
		    parse_integer(path + strlen(folders[i]), &fd, NULL) == RMT_OK && fd <= INT_MAX)
			return (int)fd;
	return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

enum rmt_status output_file_open_with(struct output_file *file, const char *path,
				      struct output_options options, struct rmt_error *err)
{
	int given = descriptor_named(path);
	*file = (struct output_file){ .is_stdout = given == STDOUT_FILENO };
	bool exists = given >= 0 || stat(path, &file->older) == 0;
	if (!exists && (errno != ENOENT || !*path))
		return fail_errno(err, errno, "cannot write '%.250s'", path);
	bool is_file = !exists || S_ISREG(file->older.st_mode);
	if (is_file ? file_check_unused(path, options.uses, err)
		    : descriptor_check_unused(given, options.uses.input, err))
		return RMT_ERR_ARGUMENT;
	file->is_in_place = is_file && exists && options.in_place;
	file->has_program = is_file && options.uses.program;
	if (file->has_program)
		file_reserve(path);
	if (!is_file || !realpath(path, file->path))
		text_copy(file->path, sizeof(file->path), path);
	int fd = is_file && !file->is_in_place ? open_draft(file, exists ? &file->older : NULL)
		 : given >= 0		       ? fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
					       : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (file->stream && !is_file)
		output_set_extra_pipe(fd);
	if (file->stream)
		return RMT_OK;
	int errnum = errno;
	if (fd >= 0)
		close(fd);
	output_file_close(file);
	if (errnum == EISDIR)
		return fail(err, RMT_ERR_ARGUMENT, "cannot write %.250s: it is a folder", path);
	return fail_errno(err, errnum, "cannot %s %.250s", exists ? "write" : "create", path);
}

enum rmt_status output_file_open(struct output_file *file, const char *path, struct rmt_error *err)
{
	return output_file_open_with(file, path, (struct output_options){ 0 }, err);
}

static bool was_written_meanwhile(const struct output_file *file)
{
	const struct stat *older = &file->older;
	struct stat now;
	return file->has_program && stat(file->path, &now) == 0 && now.st_size &&
	       (now.st_ino != older->st_ino || now.st_size != older->st_size ||
		now.st_mtim.tv_sec != older->st_mtim.tv_sec ||
		now.st_mtim.tv_nsec != older->st_mtim.tv_nsec);
}

static bool finish_writing(struct output_file *file)
{
	int fd = fileno(file->stream);
	if (output_flush(file->stream, NULL) || (file->is_nameless && !give_name(file)))
		return false;
	if (file->is_in_place)
		return ftruncate(fd, ftello(file->stream)) == 0;
	return !*file->draft || fsync(fd) == 0;
}

/* Under the first free name of those that `cp --backup=numbered` gives. */
static bool set_older_aside(struct output_file *file)
{
	struct stat facts;
	unsigned serial = 0;
	if (!file->keeps_older || stat(file->path, &facts) != 0 || !facts.st_size)
		return true;
	do
		text_format(file->kept, sizeof(file->kept), "%s.~%u~", file->path, ++serial);
	while (lstat(file->kept, &facts) == 0);
	if (rename(file->path, file->kept) == 0)
		return true;
	*file->kept = '\0';
	return false;
}

enum rmt_status output_file_commit(struct output_file *file, struct rmt_error *err)
{
	enum rmt_status status = RMT_OK;
	bool is_written = finish_writing(file);
	if (is_written && *file->draft && was_written_meanwhile(file))
		status =
			fail(err, RMT_ERR_FAILED,
			     "%.150s was written by another program meanwhile, and stays; rmtool's "
			     "output is in %.160s",
			     file->path, file->draft);
	else if (!is_written ||
		 (*file->draft && (!set_older_aside(file) || rename(file->draft, file->path) != 0)))
		return fail(err, RMT_ERR_FAILED, "cannot write %.250s: %s", file->path,
			    strerror(errno));
	*file->draft = '\0';
	return status;
}

void output_file_close(struct output_file *file)
{
	if (file->stream) {
		fclose(file->stream);
		output_set_extra_pipe(-1);
	}
	if (*file->draft)
		unlink(file->draft);
	file->stream = NULL;
	*file->draft = '\0';
}
