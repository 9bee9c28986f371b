// SPDX-License-Identifier: MIT
/* The CPU's mappings of a storage. */
#pragma once

#include "sim/rm/core/file.h"
#include "sim/rm/objects/storage.h"

/* The part of a storage that a file shows. */
struct drv_window {
	struct drv_range range; /* first, so that it converts */
	struct drv_storage *storage;
	struct drv_file *file;
	uint8_t *bytes;
	/* NULL, unless this mirrors an earlier window: then what both held when last reconciled. */
	uint8_t *agreed;
	LIST_ENTRY(drv_window) among_mirrors;
};

/* Makes an mmap of the file show this part of the storage. */
drv_status drv_window_open(struct drv_storage *storage, struct drv_file *file, uint64_t offset,
			   uint64_t size);
/* Ends a window. The file keeps its bytes, but they are no longer the storage's. */
void drv_window_close(struct drv_window *window);
void drv_windows_close_all(struct drv_storage *storage);
/* Copies changes between the windows that show the same bytes. */
void drv_windows_reconcile(struct drv_model *model);
