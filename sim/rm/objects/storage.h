// SPDX-License-Identifier: MIT
/* The bytes of an allocation. */
#pragma once

#include "lib/base/util.h"
#include "sim/rm/core/model.h"
#include "sim/rm/core/status.h"

#define DRV_BIG_PAGE (64 * KIB)
#define DRV_HUGE_PAGE (2 * MIB)
#define DRV_GIANT_PAGE (512 * MIB)
/* Above any size or address that a GPU has, and low enough that sums of them do not overflow. */
#define DRV_BEYOND_ALL BIT(58)

enum drv_place {
	DRV_VIDEO,
	DRV_SYSTEM,
	DRV_CALLER, /* system memory that a process already had: an OS descriptor */
};

/* The bytes of an allocation. They outlive its handle while a channel or UVM uses them. */
struct drv_storage {
	struct drv_range physical; /* first, so that it converts; size 0 until it is placed */
	struct drv_model *model;
	struct sim_gpu *gpu;
	unsigned references;
	enum drv_place place;
	uint64_t size, page_size, asked_alignment;
	uint64_t attributes; /* NVOS32_ATTR */
	bool contiguous, gpu_cached, user_read_only, device_read_only, protected;
	pid_t process; /* of DRV_CALLER */
	uint64_t home; /* an address in that process, or else an offset in the model's store */
	struct drv_ranges windows;
};

/* Makes a storage like `draft`, with one reference. `where` is for video memory. */
drv_status drv_storage_create(const struct drv_storage *draft, struct drv_placement where,
			      struct drv_storage **out);
struct drv_storage *drv_storage_hold(struct drv_storage *storage);
/* Drops a reference, and frees the storage with the last. Accepts NULL. */
void drv_storage_release(struct drv_storage *storage);
/* Reads the bytes. It fails only if the host is out of memory, or a DRV_CALLER's pages are gone. */
bool drv_storage_read(const struct drv_storage *storage, uint64_t offset, void *bytes, size_t size);
/* Writes the bytes, and can fail as drv_storage_read() does. */
bool drv_storage_write(const struct drv_storage *storage, uint64_t offset, const void *bytes,
		       size_t size);
/* Writes to the sparse file that holds all storages, and spends no memory on zeros. */
bool drv_store_write(const struct drv_model *model, uint64_t offset, const uint8_t *bytes,
		     size_t size);
