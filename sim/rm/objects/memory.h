// SPDX-License-Identifier: MIT
/* Memory, and the ways in which the CPU and the GPU reach it. */
#pragma once

#include "sim/rm/internal.h"

#define RM_BIG_PAGE (64 * KIB)
#define RM_HUGE_PAGE (2 * MIB)
#define RM_GIANT_PAGE (512 * MIB)
/* Above any size or address that a GPU has, and low enough that sums of them do not overflow. */
#define RM_BEYOND_ALL BIT(58)

enum rm_place {
	RM_VIDEO,
	RM_SYSTEM,
	RM_CALLER, /* system memory that a process already had: an OS descriptor */
};

/* The bytes of an allocation. They outlive its handle while a channel or UVM uses them. */
struct rm_storage {
	struct rm_range physical; /* first, so that it converts; size 0 until it is placed */
	struct rm_model *model;
	struct sim_gpu *gpu;
	unsigned references;
	enum rm_place place;
	uint64_t size, page_size, asked_alignment;
	uint64_t attributes; /* NVOS32_ATTR */
	bool contiguous, gpu_cached, user_read_only, device_read_only, protected;
	pid_t process; /* of RM_CALLER */
	uint64_t home; /* an address in that process, or else an offset in the model's store */
	struct rm_ranges windows;
};

/* The part of a storage that a file shows. */
struct rm_window {
	struct rm_range range; /* first, so that it converts */
	struct rm_storage *storage;
	struct rm_file *file;
	uint8_t *bytes;
	/* Only if another window came first: what both held when they were last reconciled. */
	uint8_t *agreed;
	LIST_ENTRY(rm_window) among_mirrors;
};

/* storage.c */

/* Makes a storage like `draft`, with one reference. `where` is for video memory. */
rm_status rm_storage_create(const struct rm_storage *draft, struct rm_placement where,
			    struct rm_storage **out);
struct rm_storage *rm_storage_hold(struct rm_storage *storage);
void rm_storage_release(struct rm_storage *storage); /* takes NULL */
/* These fail only if the host has no memory left, or an RM_CALLER's pages are gone. */
bool rm_storage_read(const struct rm_storage *storage, uint64_t offset, void *bytes, size_t size);
bool rm_storage_write(const struct rm_storage *storage, uint64_t offset, const void *bytes,
		      size_t size);
/* Writes to the store, and spends no memory on zeros. */
bool rm_store_write(const struct rm_model *model, uint64_t offset, const uint8_t *bytes,
		    size_t size);

/* windows.c */

/* Gives the file its size, and maps it for us. Returns NULL if that fails. */
uint8_t *rm_file_share(struct rm_file *file, size_t size, bool read_only);
rm_status rm_window_open(struct rm_storage *storage, struct rm_file *file, uint64_t offset,
			 uint64_t size);
/* The file keeps its bytes, but they are no longer the storage's. */
void rm_window_close(struct rm_window *window);
void rm_windows_close_all(struct rm_storage *storage);
void rm_windows_reconcile(struct rm_model *model);

/* memory.c */

extern const struct rm_kind rm_video_kind, rm_system_kind, rm_caller_memory_kind;

/* The storage behind a handle of the client, or NULL. */
struct rm_storage *rm_storage_of(struct rm_object *client, uint64_t handle);
/* What all classes that take NV_MEMORY_ALLOCATION_PARAMS check. */
rm_status rm_check_memory_params(const struct rm_call *call);
/* The page size that the parameters ask for: 0 for the default. */
rm_status rm_asked_page_size(const struct rm_call *call, uint64_t *page_size);
/* The alignment that the parameters ask for, but at least the page size. */
rm_status rm_asked_alignment(const struct rm_call *call, uint64_t page_size, uint64_t *alignment);
bool rm_has_alloc_flag(const struct rm_call *call, const char *flag);
void rm_report_extent(const struct rm_call *call, uint64_t start, uint64_t size,
		      uint64_t alignment);
rm_status rm_alloc_memory(struct rm_call *call);
