// SPDX-License-Identifier: MIT
/*
 * CPU mappings of memory. An mmap can only show its own file from the start, so the mapped bytes
 * move into that file, and back when the mapping ends. Bytes that are already in one file cannot
 * also be in another: a later window onto them is a mirror, which is reconciled now and then.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/rm/objects/windows.h"

enum {
	CHUNK = 64 * KIB
};

/* Moves `*offset` on to the next bytes of a sparse file that were written, and gives their size. */
static size_t next_data(int fd, uint64_t *offset, uint64_t end)
{
	off_t data = lseek(fd, (off_t)*offset, SEEK_DATA);
	if (data < 0 || (uint64_t)data >= end)
		return 0;
	*offset = (uint64_t)data;
	return MIN(end - *offset, CHUNK);
}

static bool move_in(const struct drv_window *window)
{
	int store = window->storage->model->store;
	uint64_t start = window->storage->home + window->range.start;
	size_t size = 0;
	for (uint64_t at = start; (size = next_data(store, &at, start + window->range.size));
	     at += size)
		if (pread(store, window->bytes + (at - start), size, (off_t)at) != (ssize_t)size)
			return false;
	return !fallocate(store, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
			  (off_t)window->range.size);
}

static void move_out(const struct drv_window *window)
{
	uint64_t start = window->storage->home + window->range.start;
	int memory = window->file->open->memory;
	size_t size = 0;
	for (uint64_t at = 0; (size = next_data(memory, &at, window->range.size)); at += size)
		drv_store_write(window->storage->model, start + at, window->bytes + at, size);
}

static void reconcile_chunk(const struct drv_window *mirror, uint64_t offset, size_t size)
{
	static uint32_t true_words[CHUNK / sizeof(uint32_t)];
	volatile uint32_t *shown = (uint32_t *)(void *)(mirror->bytes + offset);
	uint32_t *agreed = (uint32_t *)(void *)(mirror->agreed + offset);
	uint64_t start = mirror->range.start + offset;
	if (!drv_storage_read(mirror->storage, start, true_words, size))
		return;
	if (!memcmp(true_words, agreed, size) && !memcmp(mirror->bytes + offset, agreed, size))
		return;
	for (size_t i = 0; i < size / sizeof(uint32_t); i++) {
		uint32_t word = shown[i];
		if (word != agreed[i]) {
			agreed[i] = word;
			drv_storage_write(mirror->storage, start + i * sizeof(word), &word,
					  sizeof(word));
		} else if (true_words[i] != word) {
			shown[i] = agreed[i] = true_words[i];
		}
	}
}

static void reconcile(const struct drv_window *mirror)
{
	for (uint64_t offset = 0; offset < mirror->range.size; offset += CHUNK)
		reconcile_chunk(mirror, offset, MIN(mirror->range.size - offset, CHUNK));
}

void drv_windows_reconcile(struct drv_model *model)
{
	const struct drv_window *mirror;
	LIST_FOREACH(mirror, &model->mirrors, among_mirrors)
		reconcile(mirror);
}

static bool attach(struct drv_window *window)
{
	struct drv_storage *storage = window->storage;
	if (!drv_ranges_overlap(&storage->windows, window->range.start, window->range.size)) {
		if (!move_in(window))
			return false;
		drv_ranges_insert(&storage->windows, &window->range);
		return true;
	}
	window->agreed = calloc(1, window->range.size);
	if (!window->agreed)
		return false;
	LIST_INSERT_HEAD(&storage->model->mirrors, window, among_mirrors);
	reconcile(window);
	return true;
}

drv_status drv_window_open(struct drv_storage *storage, struct drv_file *file, uint64_t offset,
			   uint64_t size)
{
	uint64_t host_page = (uint64_t)getpagesize(), start = round_down(offset, host_page);
	struct drv_window *window = malloc(sizeof(*window));
	if (!window)
		return DRV_NO_MEMORY;
	*window = (struct drv_window){
		.range = { .start = start, .size = round_up(offset + size, host_page) - start },
		.storage = storage,
		.file = file,
	};
	window->bytes = drv_file_share(file, window->range.size, storage->user_read_only);
	if (window->bytes && attach(window)) {
		file->window = window;
		return DRV_OK;
	}
	if (window->bytes)
		munmap(window->bytes, window->range.size);
	free(window);
	return DRV_NO_MEMORY;
}

static void discard(struct drv_window *window)
{
	if (window->agreed)
		LIST_REMOVE(window, among_mirrors);
	else
		drv_ranges_remove(&window->storage->windows, &window->range);
	window->file->window = NULL;
	munmap(window->bytes, window->range.size);
	free(window->agreed);
	free(window);
}

void drv_window_close(struct drv_window *window)
{
	if (window->agreed)
		reconcile(window);
	else
		move_out(window);
	discard(window);
}

void drv_windows_close_all(struct drv_storage *storage)
{
	while (storage->windows.root)
		discard((struct drv_window *)storage->windows.root);
	for (struct drv_window *mirror = LIST_FIRST(&storage->model->mirrors), *next; mirror;
	     mirror = next) {
		next = LIST_NEXT(mirror, among_mirrors);
		if (mirror->storage == storage)
			discard(mirror);
	}
}
