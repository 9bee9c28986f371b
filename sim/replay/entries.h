// SPDX-License-Identifier: MIT
/*
 * The entries of a recording: each is one request, with every reply that it got. Times count from
 * the recording's first request.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "lib/base/util.h"

struct replay;

#define END_OF_TIME (INT64_MAX / 2)
/* RM copies no more than this for one call. */
#define MAX_PARAMS_SIZE MIB
/* Every list of indices behind a pointer has elements of this layout. */
#define INDEX_PAIR "NV2080_CTRL_FB_INFO"

enum {
	KEY_SIZE = 1100, /* takes the longest path */
	MAX_ITEMS = 6, /* nested buffers of a control, or arguments of an NVML call */
	MAX_INSTANCES = 32,
};

/* Bytes stay in the recording's form, as runs, until they are needed. */
struct replay_item {
	const char *text; /* runs, or plain text */
	size_t size;
	size_t offset; /* of a nested buffer's pointer */
	bool is_text;
};

struct replay_reply {
	int64_t began, ended; /* a hung call ends at END_OF_TIME */
	int error; /* an errno, or NVML's result */
	uint32_t status;
	struct replay_item out;
	struct replay_item *items; /* nested buffers, NVML's outputs, or the names in a folder */
	size_t item_count;
};

struct replay_entry {
	/* The kind of request, and all that must be equal for a match, except its bytes. */
	const char *key;
	const char *gpu, *class; /* "-" for none */
	const char *path;
	struct replay_item in;
	struct replay_item *buffers;
	size_t buffer_count;
	struct replay_reply *replies; /* at least one, sorted by `began` */
	size_t reply_count;
	bool was_asked;
	void *state; /* belongs to the source file that replays this kind of entry */
};

/* Returns the first entry with the formatted key, or NULL. */
__attribute__((format(printf, 2, 3))) struct replay_entry *entry_find(const struct replay *replay,
								      const char *format, ...);
/* Returns the next entry with the same key, or NULL. */
struct replay_entry *entry_next(const struct replay *replay, struct replay_entry *entry);
