// SPDX-License-Identifier: MIT
/* Objects in the order of their keys, found in logarithmic time. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An object's place in an index, for the keys from `first` to `last`. Embed it in the object. */
struct index_entry {
	uint64_t first, last;
	void *object;
};

struct index {
	void *root;
	size_t count;
};

/* Adds an object. Returns false if memory ran out, or if another entry overlaps its keys. */
bool index_add(struct index *index, struct index_entry *entry, uint64_t first, uint64_t last,
	       void *object);
/* Removes an entry. Does nothing if the entry was never added. */
void index_remove(struct index *index, struct index_entry *entry);
/* An object with a key in this range, or NULL. */
void *index_find(const struct index *index, uint64_t first, uint64_t last);
void *index_any(const struct index *index);
/* Calls `visit` for each object, in the order of the keys. It must not change the index. */
void index_visit(const struct index *index, void (*visit)(void *object, void *context),
		 void *context);
