// SPDX-License-Identifier: MIT
/* Makes the shared region, and tells rmtool of it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "programs/cudatrace/internal.h"

static int region_fd = -1;
static struct stat region_file;

/* The program may have closed 0, 1 or 2, and still write to them. */
static int open_memory(void)
{
	int low = memfd_create(REGION_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (low < 0 || low > STDERR_FILENO)
		return low;
	int fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(low);
	return fd;
}

struct region *region_create(void)
{
	/* Growing a file past this limit raises SIGXFSZ. */
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct region))
		return NULL;
	int fd = open_memory();
	if (fd < 0)
		return NULL;
	/* No child inherits the lock, so it tells readers whose region this is. */
	struct flock lock = { .l_type = F_WRLCK };
	bool is_ready = !fchmod(fd, S_IRUSR | S_IWUSR) && !ftruncate(fd, sizeof(struct region)) &&
			!fcntl(fd, F_ADD_SEALS, REGION_SEALS) && !fcntl(fd, F_SETLK, &lock) &&
			!fstat(fd, &region_file);
	struct region *region =
		is_ready ? mmap(NULL, sizeof(*region), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			 : MAP_FAILED;
	if (region == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	madvise(region, sizeof(*region), MADV_DONTDUMP);
	region->machine = region_machine();
	text_copy(region->program, sizeof(region->program), program_invocation_short_name);
	region_fd = fd;
	return region;
}

static void send_region(int socket)
{
	char byte = 0;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 }, .msg_iovlen = 1 };
	if (region_fd >= 0) {
		const struct cmsghdr header = { .cmsg_len = CMSG_LEN(sizeof(int)),
						.cmsg_level = SOL_SOCKET,
						.cmsg_type = SCM_RIGHTS };
		memcpy(control, &header, sizeof(header));
		memcpy(control + CMSG_LEN(0), &region_fd, sizeof(int));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static int call_rmtool(void)
{
	const char *name = secure_getenv(SOCKET_VARIABLE);
	int fd = name ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
	if (fd < 0)
		return -1;
	struct sockaddr_un address;
	socklen_t size = collector_address(name, &address);
	if (connect(fd, (struct sockaddr *)&address, size) == 0 && own_peer(fd) >= 0)
		return fd;
	close(fd);
	return -1;
}

bool region_has_listener(void)
{
	int fd = call_rmtool();
	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

void region_announce(void)
{
	int fd = call_rmtool();
	if (fd < 0)
		return;
	send_region(fd);
	close(fd);
}

void region_leave_to_parent(void)
{
	/* By now the number may be one of the program's own files. */
	struct stat file;
	if (region_fd >= 0 && fstat(region_fd, &file) == 0 && file.st_dev == region_file.st_dev &&
	    file.st_ino == region_file.st_ino)
		close(region_fd);
	region_fd = -1;
	if (tracer.region)
		munmap(tracer.region, sizeof(*tracer.region));
	tracer.region = NULL;
}
