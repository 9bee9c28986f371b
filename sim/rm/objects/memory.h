// SPDX-License-Identifier: MIT
/* Memory, and the ways in which the CPU and the GPU reach it. */
#pragma once

#include "sim/rm/internal.h"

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

/* The part of a storage that a file shows. */
struct drv_window {
	struct drv_range range; /* first, so that it converts */
	struct drv_storage *storage;
	struct drv_file *file;
	uint8_t *bytes;
	/* Only if another window came first: what both held when they were last reconciled. */
	uint8_t *agreed;
	LIST_ENTRY(drv_window) among_mirrors;
};

/* storage.c */

/* Makes a storage like `draft`, with one reference. `where` is for video memory. */
drv_status drv_storage_create(const struct drv_storage *draft, struct drv_placement where,
			      struct drv_storage **out);
struct drv_storage *drv_storage_hold(struct drv_storage *storage);
void drv_storage_release(struct drv_storage *storage); /* takes NULL */
/* These fail only if the host has no memory left, or an DRV_CALLER's pages are gone. */
bool drv_storage_read(const struct drv_storage *storage, uint64_t offset, void *bytes, size_t size);
bool drv_storage_write(const struct drv_storage *storage, uint64_t offset, const void *bytes,
		       size_t size);
/* Writes to the store, and spends no memory on zeros. */
bool drv_store_write(const struct drv_model *model, uint64_t offset, const uint8_t *bytes,
		     size_t size);

/* windows.c */

/* Gives the file its size, and maps it for us. Returns NULL if that fails. */
uint8_t *drv_file_share(struct drv_file *file, size_t size, bool read_only);
drv_status drv_window_open(struct drv_storage *storage, struct drv_file *file, uint64_t offset,
			   uint64_t size);
/* The file keeps its bytes, but they are no longer the storage's. */
void drv_window_close(struct drv_window *window);
void drv_windows_close_all(struct drv_storage *storage);
void drv_windows_reconcile(struct drv_model *model);

/* memory.c */

extern const struct drv_kind drv_video_kind, drv_system_kind, drv_caller_memory_kind;

/* The storage behind a handle of the client, or NULL. */
struct drv_storage *drv_storage_of(struct drv_object *client, uint64_t handle);
/* What all classes that take NV_MEMORY_ALLOCATION_PARAMS check. */
drv_status drv_check_memory_params(const struct drv_call *call);
/* The page size that the parameters ask for: 0 for the default. */
drv_status drv_asked_page_size(const struct drv_call *call, uint64_t *page_size);
/* The alignment that the parameters ask for, but at least the page size. */
drv_status drv_asked_alignment(const struct drv_call *call, uint64_t page_size,
			       uint64_t *alignment);
bool drv_has_alloc_flag(const struct drv_call *call, const char *flag);
void drv_report_extent(const struct drv_call *call, uint64_t start, uint64_t size,
		       uint64_t alignment);
drv_status drv_alloc_memory(struct drv_call *call);
