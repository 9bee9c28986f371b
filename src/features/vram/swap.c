// SPDX-License-Identifier: MIT
#include "features/vram/swap.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/util.h"

/* Larger ones are compilers inside OpenCL drivers, which a transfer never enters. */
#define LARGEST_LIBRARY (16 * MIB)

void swap_claim_privileges(void (*warn)(const char *text))
{
	static const char never[] = "-1000";
	if (prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0) != 0)
		warn("cannot set the I/O-flusher flag, which needs CAP_SYS_RESOURCE; swapping may "
		     "deadlock when memory runs out");
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, never, strlen(never)) < 0)
		warn("cannot get an exemption from the OOM killer, which needs CAP_SYS_RESOURCE; "
		     "if it strikes, all that was swapped out is lost");
	if (fd >= 0)
		close(fd);
	/* What the driver's library frees stays with us, so its next allocation needs no new page.
	 */
	mallopt(M_TRIM_THRESHOLD, -1);
}

static int load_code(struct dl_phdr_info *library, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (size_t i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && segment->p_memsz <= LARGEST_LIBRARY)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			mlock((const void *)(library->dlpi_addr + segment->p_vaddr),
			      segment->p_memsz);
	}
	return 0;
}

/* Under a limit, locking future memory would make new threads fail. */
static bool is_unlimited(void)
{
	void *trial =
		mmap(NULL, 64 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return trial != MAP_FAILED && munmap(trial, 64 * GIB) == 0;
}

/* Only on first use, or each thread's untouched stack would be locked too. */
void swap_lock_memory(void (*warn)(const char *text))
{
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0 && is_unlimited()) {
		dl_iterate_phdr(load_code, NULL);
		return;
	}
	munlockall();
	warn("cannot lock its memory, which needs CAP_IPC_LOCK or no limit on locked memory; the "
	     "server may be swapped out onto its own disk");
}
