// SPDX-License-Identifier: MIT
/*
 * The writable files of the simulated sysfs. A shell moves a descriptor to another number before it
 * writes, so a run with --admin traps all short writes. The open file is a sealed memfd whose name
 * holds the path, and a write that is not trapped fails on it.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/machine/host/pci.h"
#include "sim/supervisor/attributes.h"
#include "sim/supervisor/caller.h"

#define NAME_PREFIX "rmtool-sim-sysfs:"
#define TARGET_PREFIX "/memfd:" NAME_PREFIX
#define RETRY_NS (10 * NS_PER_MS)

mode_t attribute_mode(const struct supervisor *supervisor, const struct resolved_path *place)
{
	bool modelled = place->kind == PLACE_FILE && !supervisor->driver->host;
	return modelled ? sim_pci_attribute_mode(supervisor->machine, place->path) : 0;
}

/* A container has sysfs mounted read-only. */
int attribute_check_write(const struct trapped_call *call)
{
	if (!call->caller.admin)
		return -EACCES;
	return call->supervisor->machine->in_container ? -EROFS : 0;
}

int attribute_open(const struct resolved_path *place, int flags)
{
	char name[sizeof(NAME_PREFIX) + HOST_PCI_PATH_SIZE];
	text_format(name, sizeof(name), NAME_PREFIX "%s", place->path);
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -1;
	int text = (flags & O_ACCMODE) == O_RDWR ? open(place->backing, O_RDONLY | O_CLOEXEC) : -1;
	if (text >= 0) {
		(void)sendfile(fd, text, NULL, SHORT_WRITE_BYTES);
		(void)lseek(fd, 0, SEEK_SET);
		close(text);
	}
	(void)fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SEAL);
	return fd;
}

/* Other file systems, such as that of cgroups, are mounted below /sys/fs. */
bool is_host_device(const char *path)
{
	return text_starts_with(path, "/sys/") && !text_starts_with(path, "/sys/fs/");
}

/* The parts point into the memory of the caller. */
static struct syscall_answer write_parts(struct trapped_call *call, const struct iovec *parts,
					 size_t count)
{
	char target[PATH_MAX], text[SHORT_WRITE_BYTES];
	if (!caller_fd_target(&call->caller, (int)call->args[0], target))
		return answer_kernel();
	/* A link of the caller's own has led the kernel there. */
	if (is_host_device(target))
		return answer_value(-EACCES);
	if (!text_starts_with(target, TARGET_PREFIX))
		return answer_kernel();
	char *path = target + strlen(TARGET_PREFIX);
	path[strcspn(path, " ")] = '\0'; /* before "(deleted)" */

	size_t length = 0;
	for (size_t i = 0; i < count; length += parts[i++].iov_len) {
		if (parts[i].iov_len >= sizeof(text) - length)
			return answer_value(-EINVAL);
		if (parts[i].iov_len &&
		    !sim_caller_read(&call->caller, (uintptr_t)parts[i].iov_base, text + length,
				     parts[i].iov_len))
			return answer_value(-EFAULT);
	}
	if (!length)
		return answer_value(0);
	text[length] = '\0';
	int result =
		sim_pci_write(call->supervisor->machine, path, text, &call->caller.progress.write);
	if (result == SIM_WRITE_WAITS)
		return answer_result(sim_hold_until(&call->caller, sim_now_ns() + RETRY_NS));
	return answer_value(result ? result : (int64_t)length);
}

struct syscall_answer answer_write(struct trapped_call *call)
{
	struct iovec part = { .iov_len = call->args[2] };
	memcpy(&part.iov_base, &call->args[1], sizeof(part.iov_base));
	return write_parts(call, &part, 1);
}

struct syscall_answer answer_writev(struct trapped_call *call)
{
	struct iovec parts[8];
	size_t count = call->args[2];
	if (count > COUNT(parts) ||
	    !sim_caller_read(&call->caller, call->args[1], parts, count * sizeof(*parts)))
		return answer_kernel();
	return write_parts(call, parts, count);
}

/* sysfs is root's. The kernel sets the times on the file behind the descriptor, as sysfs does. */
struct syscall_answer answer_utimensat(struct trapped_call *call)
{
	char target[PATH_MAX];
	if (call->args[1] || !caller_fd_target(&call->caller, (int)call->args[0], target))
		return answer_kernel();
	const char *path = path_in_host_tree(call->supervisor, target);
	int result = path && text_starts_with(path, "/sys/") ? attribute_check_write(call) : 0;
	return result ? answer_value(result) : answer_kernel();
}
