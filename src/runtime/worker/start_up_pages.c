// SPDX-License-Identifier: MIT
#include "runtime/worker/start_up_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/util.h"

static int unmap_read_only_pages(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size;
	(void)context;
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		/* A page at either end may be shared with a writable segment. */
		uintptr_t first = (start + page - 1) / page * page;
		uintptr_t end = (start + segment->p_filesz) / page * page;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise((void *)first, end - first, MADV_DONTNEED);
	}
	return 0;
}

static void trim_stack(void)
{
	const size_t depth = 128 * KIB;
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *frame = __builtin_frame_address(0);
	/* One page is left for this call itself. */
	char *end = frame - (uintptr_t)frame % page - page;
	madvise(end - depth, depth, MADV_DONTNEED);
}

void release_start_up_pages(void)
{
	dl_iterate_phdr(unmap_read_only_pages, NULL);
	trim_stack();
}
