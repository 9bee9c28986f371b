// SPDX-License-Identifier: MIT
/*
 * Where the bytes of allocations are. Each has its own stretch of one sparse file, the store, so
 * it starts as zeros and costs nothing until written. The real driver also hands out only zeros: it
 * scrubs video memory when it is freed (mem_scrub.c) and clears system pages (nv-vm.c).
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "sim/machine/condition.h"
#include "sim/rm/objects/windows.h"
#include "sim/rm/page/page.h"

#define SYSTEM_MEMORY (256 * GIB)
/* Where video memory lies that found no room in one piece. */
#define SCATTERED_BASE BIT(40)
#define OLD_DATA 0xa5
#define ALL_OLD_BELOW (64 * MIB)

static bool place_video(struct drv_storage *storage, struct drv_placement where)
{
	struct drv_ranges *heap = &drv_gpu_of(storage->model, storage->gpu)->video_heap;
	if (where.size > (uint64_t)sim_or(sim_gpu_memory(storage->gpu).free, 0))
		return false;
	if (drv_ranges_place(heap, &storage->physical, where)) {
		storage->contiguous = storage->contiguous || where.size <= storage->page_size;
		return true;
	}
	where.low = SCATTERED_BASE;
	where.high = DRV_BEYOND_ALL;
	return !storage->contiguous && drv_ranges_place(heap, &storage->physical, where);
}

static bool place_system(struct drv_storage *storage)
{
	struct drv_model *model = storage->model;
	struct drv_placement where = { 4 * GIB, DRV_BEYOND_ALL, storage->size, storage->page_size };
	return storage->size <= SYSTEM_MEMORY - model->system_bytes &&
	       drv_ranges_place(&model->system_heap, &storage->physical, where);
}

static void account(const struct drv_storage *storage, int64_t bytes)
{
	if (storage->place != DRV_VIDEO) {
		storage->model->system_bytes += (uint64_t)bytes;
		return;
	}
	storage->model->video_bytes += (uint64_t)bytes;
	storage->gpu->state.video_bytes += bytes;
	drv_page_update_memory(storage->model, storage->gpu);
}

/* Stretches are never reused, and have room for a window's last host page. */
static bool take_stretch(struct drv_storage *storage)
{
	struct drv_model *model = storage->model;
	if (storage->place == DRV_CALLER)
		return true;
	if (model->store < 0)
		model->store = memfd_create("rmtool-sim-memory", MFD_CLOEXEC);
	uint64_t end = model->store_size + round_up(storage->size, DRV_HUGE_PAGE);
	if (model->store < 0 || ftruncate(model->store, (off_t)end) < 0)
		return false;
	storage->home = model->store_size;
	model->store_size = end;
	return true;
}

/* Old data costs the host real memory, so a large allocation has it only in patches. */
static bool leave_old_data(const struct drv_storage *storage)
{
	static uint8_t old[DRV_HUGE_PAGE];
	if (!storage->model->machine->faults.no_scrub || storage->place == DRV_CALLER)
		return true;
	memset(old, OLD_DATA, sizeof(old));
	for (uint64_t offset = 0; offset < storage->size; offset += sizeof(old)) {
		size_t size = offset < ALL_OLD_BELOW ? sizeof(old) : DRV_PAGE_SIZE;
		if (!drv_storage_write(storage, offset, old, MIN(size, storage->size - offset)))
			return false;
	}
	return true;
}

drv_status drv_storage_create(const struct drv_storage *draft, struct drv_placement where,
			      struct drv_storage **out)
{
	struct drv_storage *storage = malloc(sizeof(*storage));
	if (!storage)
		return DRV_NO_MEMORY;
	*storage = *draft;
	storage->references = 1;
	if (storage->place == DRV_VIDEO ? !place_video(storage, where) : !place_system(storage)) {
		free(storage);
		return DRV_NO_MEMORY;
	}
	account(storage, (int64_t)storage->physical.size);
	storage->home = storage->place == DRV_CALLER ? storage->home : UINT64_MAX;
	*out = storage;
	return take_stretch(storage) && leave_old_data(storage) ? DRV_OK : DRV_NO_MEMORY;
}

struct drv_storage *drv_storage_hold(struct drv_storage *storage)
{
	storage->references++;
	return storage;
}

static bool clear_store(const struct drv_model *model, uint64_t offset, uint64_t size)
{
	return !fallocate(model->store, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
			  (off_t)size);
}

void drv_storage_release(struct drv_storage *storage)
{
	if (!storage || --storage->references)
		return;
	struct drv_model *model = storage->model;
	drv_windows_close_all(storage);
	if (storage->place != DRV_CALLER && storage->home != UINT64_MAX)
		clear_store(model, storage->home, round_up(storage->size, DRV_HUGE_PAGE));
	drv_ranges_remove(storage->place == DRV_VIDEO ? &drv_gpu_of(model, storage->gpu)->video_heap
						      : &model->system_heap,
			  &storage->physical);
	account(storage, -(int64_t)storage->physical.size);
	free(storage);
}

bool drv_store_write(const struct drv_model *model, uint64_t offset, const uint8_t *bytes,
		     size_t size)
{
	if (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1))
		return clear_store(model, offset, size);
	return pwrite(model->store, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* A client may be polling these bytes, so a semaphore's words move whole, and its value last. */
static void copy_shared(uint8_t *to, const uint8_t *from, size_t size)
{
	uintptr_t alignment = (uintptr_t)to | (uintptr_t)from;
	atomic_thread_fence(memory_order_seq_cst);
	if (size == sizeof(uint64_t) && alignment % size == 0)
		*(_Atomic uint64_t *)(void *)to = *(const _Atomic uint64_t *)(const void *)from;
	else if (size == sizeof(uint32_t) && alignment % size == 0)
		*(_Atomic uint32_t *)(void *)to = *(const _Atomic uint32_t *)(const void *)from;
	else
		memcpy(to, from, size);
}

static bool transfer_home(const struct drv_storage *storage, uint64_t offset, uint8_t *bytes,
			  size_t size, bool write)
{
	uint64_t at = storage->home + offset;
	if (storage->place != DRV_CALLER)
		return write ? drv_store_write(storage->model, at, bytes, size)
			     : pread(storage->model->store, bytes, size, (off_t)at) ==
				       (ssize_t)size;
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
	struct iovec here = { bytes, size }, there = { (void *)(uintptr_t)at, size };
	return (write ? process_vm_writev : process_vm_readv)(storage->process, &here, 1, &there, 1,
							      0) == (ssize_t)size;
}

static bool transfer(const struct drv_storage *storage, uint64_t offset, uint8_t *bytes,
		     size_t size, bool write)
{
	for (size_t step = 0; size; offset += step, bytes += step, size -= step) {
		const struct drv_range *range = drv_ranges_overlap(&storage->windows, offset, size);
		if (!range || range->start > offset) {
			step = range ? range->start - offset : size;
			if (!transfer_home(storage, offset, bytes, step, write))
				return false;
			continue;
		}
		uint8_t *shown =
			((const struct drv_window *)range)->bytes + (offset - range->start);
		step = MIN(size, drv_range_end(range) - offset);
		copy_shared(write ? shown : bytes, write ? bytes : shown, step);
	}
	return true;
}

bool drv_storage_read(const struct drv_storage *storage, uint64_t offset, void *bytes, size_t size)
{
	return transfer(storage, offset, bytes, size, false);
}

bool drv_storage_write(const struct drv_storage *storage, uint64_t offset, const void *bytes,
		       size_t size)
{
	return transfer(storage, offset, (uint8_t *)bytes, size, true);
}
