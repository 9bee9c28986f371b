// SPDX-License-Identifier: MIT
/* System calls that take a path. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/supervisor/attributes.h"
#include "sim/supervisor/lookups.h"
#include "sim/supervisor/nodes.h"
#include "sim/supervisor/paths.h"
#include "sim/supervisor/stats.h"

/* The kernel gives the first number to the host's namespace (proc_ns.h). */
#define HOST_PID_NAMESPACE 4026531836U
#define CONTAINER_PID_NAMESPACE 4026532718U

static unsigned pid_namespace(const struct trapped_call *call)
{
	return sim_in_container(call->supervisor->machine) ? CONTAINER_PID_NAMESPACE
							   : HOST_PID_NAMESPACE;
}

static struct syscall_answer answer_fd(int fd, int flags)
{
	return fd < 0 ? answer_value(-errno)
		      : (struct syscall_answer){ ANSWER_FD, fd, flags & O_CLOEXEC };
}

static struct syscall_answer answer_bytes(struct trapped_call *call, uint64_t address,
					  const void *bytes, size_t size, int64_t result)
{
	return answer_value(sim_caller_write(&call->caller, address, bytes, size) ? result
										  : -EFAULT);
}

static struct syscall_answer open_stats(struct trapped_call *call, int flags)
{
	int fd = memfd_create("rmtool-sim-stats", MFD_CLOEXEC);
	if (fd < 0)
		return answer_value(-errno);
	FILE *out = fdopen(fd, "w");
	if (!out) {
		close(fd);
		return answer_value(-ENOMEM);
	}
	supervisor_write_stats(call->supervisor, out);
	bool written = !fflush(out) && !lseek(fd, 0, SEEK_SET);
	struct syscall_answer answer = answer_fd(written ? dup(fd) : -1, flags);
	(void)fclose(out);
	return answer;
}

static struct syscall_answer open_text(const struct resolved_path *place, int flags)
{
	if (flags & O_DIRECTORY)
		return answer_value(-ENOTDIR);
	if ((flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC)
		return answer_value(-EACCES);
	int fd = memfd_create("rmtool-sim-text", MFD_CLOEXEC);
	if (fd >= 0 && pwrite(fd, place->text, place->length, 0) != (ssize_t)place->length) {
		close(fd);
		return answer_value(-ENOMEM);
	}
	return answer_fd(fd, flags);
}

static struct syscall_answer open_attribute(struct trapped_call *call,
					    const struct resolved_path *place, int flags)
{
	if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return answer_value(-EEXIST);
	int result = attribute_check_write(call);
	return result ? answer_value(result) : answer_fd(attribute_open(place, flags), flags);
}

static struct syscall_answer open_file(struct trapped_call *call, const struct resolved_path *place,
				       int flags)
{
	struct sim_driver *driver = call->supervisor->driver;
	mode_t mode = flags & O_PATH ? 0 : attribute_mode(call->supervisor, place);
	/* In sysfs, even root cannot read a file whose mode lets nobody read (kernfs/file.c). */
	if (mode && !(mode & S_IRUSR) && (flags & O_ACCMODE) != O_WRONLY)
		return answer_value(-EACCES);
	if (mode && (flags & O_ACCMODE) != O_RDONLY)
		return open_attribute(call, place, flags);
	if ((flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC)) {
		bool exists = !access(place->backing, F_OK);
		return answer_value(exists || flags & O_CREAT ? -EACCES : -errno);
	}
	if (!(flags & O_PATH)) {
		int result = driver->read_host_file(driver, &call->caller, place->path);
		if (result)
			return answer_result(result);
	}
	/* The kernel cannot pass on an O_PATH descriptor, so a readable one stands in. */
	int kept = flags & (O_DIRECTORY | O_NOFOLLOW | O_NONBLOCK);
	return answer_fd(open(place->backing, O_RDONLY | O_CLOEXEC | kept), flags);
}

struct syscall_answer answer_open(struct trapped_call *call, int directory, uint64_t path,
				  int flags)
{
	struct resolved_path place;
	place_find(call, directory, path, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0,
		   flags & O_PATH ? SIM_TO_LOOK : SIM_TO_OPEN, &place);
	switch (place.kind) {
	case PLACE_FILE:
		return open_file(call, &place, flags);
	case PLACE_NODE:
		/* O_PATH does not reach a driver. */
		if (flags & O_PATH && !(flags & O_DIRECTORY))
			return answer_fd(open("/dev/null", O_RDONLY | O_CLOEXEC), flags);
		return node_open(call, &place.node, flags);
	case PLACE_STATS:
		return open_stats(call, flags);
	case PLACE_TEXT:
		return open_text(&place, flags);
	case PLACE_LINK:
		return answer_value(-ELOOP);
	case PLACE_HELD:
		return answer_result(SIM_HELD);
	case PLACE_ERROR:
		return answer_value(-place.error);
	default:
		if ((flags & O_ACCMODE) != O_RDONLY && is_host_device(place.path))
			return answer_value(-EACCES);
		return answer_kernel();
	}
}

static bool is_for_kernel(const struct resolved_path *place)
{
	return place->kind == PLACE_ELSEWHERE || place->kind == PLACE_FD_LINK;
}

/* Links were followed as the place was found. Returns as a sim_driver function does. */
static int place_stat(const struct trapped_call *call, const struct resolved_path *place,
		      struct stat *status)
{
	if (place->kind == PLACE_ERROR)
		return -place->error;
	if (place->kind == PLACE_HELD)
		return SIM_HELD;
	bool on_disk = place->kind == PLACE_FILE;
	if (lstat(on_disk ? place->backing : call->supervisor->host_root, status) < 0)
		return -errno;
	if (on_disk && path_owner(call->supervisor, place->path, &status->st_uid))
		status->st_gid = status->st_uid;
	mode_t writable_mode = attribute_mode(call->supervisor, place);
	if (writable_mode) {
		status->st_mode = S_IFREG | writable_mode;
		status->st_uid = status->st_gid = 0;
	}
	if (on_disk)
		return 0;

	bool is_node = place->kind == PLACE_NODE;
	status->st_mode = is_node ? S_IFCHR | place->node.mode : S_IFREG | 0444;
	if (place->kind == PLACE_LINK || place->kind == PLACE_PID_NAMESPACE_LINK)
		status->st_mode = S_IFLNK | ACCESSPERMS;
	status->st_rdev = is_node ? place->node.number : 0;
	status->st_dev = 0; /* no real file system, so the inode below is unique */
	status->st_ino = status->st_rdev + 1;
	if (place->kind == PLACE_PID_NAMESPACE)
		status->st_ino = pid_namespace(call);
	status->st_nlink = 1;
	status->st_uid = status->st_gid = 0;
	status->st_size = status->st_blocks = 0;
	return 0;
}

struct syscall_answer answer_stat(struct trapped_call *call, int directory, uint64_t path,
				  int flags, uint64_t out)
{
	struct resolved_path place;
	struct stat status = { 0 };
	place_find(call, directory, path, flags, SIM_TO_LOOK, &place);
	if (is_for_kernel(&place))
		return answer_kernel();
	int result = place_stat(call, &place, &status);
	return result ? answer_result(result) : answer_bytes(call, out, &status, sizeof(status), 0);
}

static struct statx_timestamp statx_time(struct timespec time)
{
	return (struct statx_timestamp){ .tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec };
}

struct syscall_answer answer_statx(struct trapped_call *call)
{
	struct resolved_path place;
	struct stat status = { 0 };
	place_find(call, (int)call->args[0], call->args[1], (int)call->args[2], SIM_TO_LOOK,
		   &place);
	if (is_for_kernel(&place))
		return answer_kernel();
	int result = place_stat(call, &place, &status);
	if (result)
		return answer_result(result);

	struct statx extended = {
		.stx_mask = STATX_BASIC_STATS,
		.stx_blksize = (uint32_t)status.st_blksize,
		.stx_nlink = (uint32_t)status.st_nlink,
		.stx_uid = status.st_uid,
		.stx_gid = status.st_gid,
		.stx_mode = (uint16_t)status.st_mode,
		.stx_ino = status.st_ino,
		.stx_size = (uint64_t)status.st_size,
		.stx_blocks = (uint64_t)status.st_blocks,
		.stx_atime = statx_time(status.st_atim),
		.stx_ctime = statx_time(status.st_ctim),
		.stx_mtime = statx_time(status.st_mtim),
		.stx_rdev_major = major(status.st_rdev),
		.stx_rdev_minor = minor(status.st_rdev),
		.stx_dev_major = major(status.st_dev),
		.stx_dev_minor = minor(status.st_dev),
	};
	return answer_bytes(call, call->args[4], &extended, sizeof(extended), 0);
}

struct syscall_answer answer_access(struct trapped_call *call, int directory, uint64_t path,
				    int access, int flags)
{
	struct resolved_path place;
	struct stat status = { 0 };
	place_find(call, directory, path, flags, access & W_OK ? SIM_TO_ASK_ACCESS : SIM_TO_LOOK,
		   &place);
	if (is_for_kernel(&place))
		return answer_kernel();
	int result = place_stat(call, &place, &status);
	if (result)
		return answer_result(result);

	if (attribute_mode(call->supervisor, &place) && !(access & X_OK)) {
		bool readable = call->caller.admin || status.st_mode & S_IROTH;
		if (access & R_OK && !readable)
			return answer_value(-EACCES);
		return answer_value(access & W_OK ? attribute_check_write(call) : 0);
	}
	if (place.kind != PLACE_NODE) {
		int allowed = S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK;
		return answer_value(access & ~allowed ? -EACCES : 0);
	}
	return answer_value(node_check_access(&place.node, &call->caller, access));
}

struct syscall_answer answer_readlink(struct trapped_call *call, int directory, uint64_t path,
				      uint64_t out, int size)
{
	struct resolved_path place;
	char buffer[PATH_MAX];
	const char *target = buffer;
	ssize_t length = -EINVAL;
	place_find(call, directory, path, AT_SYMLINK_NOFOLLOW, SIM_TO_READ_LINK, &place);
	if (place.kind == PLACE_ELSEWHERE || size <= 0)
		return answer_kernel();

	if (place.kind == PLACE_HELD)
		return answer_result(SIM_HELD);
	if (place.kind == PLACE_FD_LINK || place.kind == PLACE_LINK) {
		target = place.kind == PLACE_LINK ? place.text : place.node.path;
		length = (ssize_t)strlen(target);
	} else if (place.kind == PLACE_PID_NAMESPACE_LINK) {
		text_format(buffer, sizeof(buffer), "pid:[%u]", pid_namespace(call));
		length = (ssize_t)strlen(buffer);
	} else if (place.kind == PLACE_FILE) {
		length = readlink(place.backing, buffer, sizeof(buffer));
		length = length < 0 ? -errno : length;
	} else if (place.kind == PLACE_ERROR) {
		length = -place.error;
	}
	if (length < 0)
		return answer_value(length);
	length = MIN(length, size);
	return answer_bytes(call, out, target, (size_t)length, length);
}

/* `ls -l` asks for these, and complains if the file seems not to exist. */
struct syscall_answer answer_getxattr(struct trapped_call *call, int flags)
{
	struct resolved_path place;
	struct stat status = { 0 };
	place_find(call, AT_FDCWD, call->args[0], flags, SIM_TO_LOOK, &place);
	if (is_for_kernel(&place))
		return answer_kernel();
	int result = place_stat(call, &place, &status);
	return answer_result(result ? result : -ENODATA);
}
