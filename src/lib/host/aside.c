// SPDX-License-Identifier: MIT
#include "lib/host/aside.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/host/pci.h"

/* The nanoseconds of a request. After the clock was set back, other times lie ahead as well. */
#define REQUEST_MARK 726874001

int aside_ask(struct pci_address gpu, bool is_wanted)
{
	const struct timespec lapse = { (clock_wall() + ASIDE_SPAN) / SECOND - 1, REQUEST_MARK };
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  is_wanted ? lapse
						    : (struct timespec){ .tv_nsec = UTIME_NOW } };
	int fd = open(pci_path(gpu, "vendor").text, O_RDONLY | O_CLOEXEC);
	int result = fd < 0 || futimens(fd, times) != 0 ? -errno : 0;
	if (fd >= 0)
		close(fd);
	return result;
}

bool aside_is_asked(struct pci_address gpu)
{
	struct stat facts;
	if (stat(pci_path(gpu, "vendor").text, &facts) != 0 ||
	    facts.st_mtim.tv_nsec != REQUEST_MARK)
		return false;
	int64_t left = facts.st_mtim.tv_sec * SECOND + REQUEST_MARK - clock_wall();
	return left > 0 && left <= ASIDE_SPAN;
}
