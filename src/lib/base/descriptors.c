// SPDX-License-Identifier: MIT
#include "lib/base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/util.h"

void drop_descriptors(unsigned first)
{
	struct rlimit limit = { .rlim_cur = 1024 };
	if (syscall(SYS_close_range, first, ~0U, 0U) != 0) {
		getrlimit(RLIMIT_NOFILE, &limit);
		for (rlim_t fd = first; fd < MIN(limit.rlim_cur, (rlim_t)65536); fd++)
			close((int)fd);
	}
	/* So that nothing which a library prints lands in the driver's node. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		close(fd);
		if (open("/dev/null", O_RDWR) < 0)
			break;
	}
}
