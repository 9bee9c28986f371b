// SPDX-License-Identifier: MIT
/* Objects in the order of their keys, found in logarithmic time. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It stands for the keys from `first` to `last`, and is part of the object. */
struct index_entry {
	uint64_t first, last;
	void *object;
};

struct index {
	void *root;
	size_t count;
};

/* False if memory ran out, or if another entry overlaps. */
bool index_add(struct index *index, struct index_entry *entry, uint64_t first, uint64_t last,
	       void *object);
/* Does nothing if it was never added. */
void index_remove(struct index *index, struct index_entry *entry);
/* An object with a key in this range, or NULL. */
void *index_find(const struct index *index, uint64_t first, uint64_t last);
void *index_any(const struct index *index);
/* `visit` must not change the index. */
void index_visit(const struct index *index, void (*visit)(void *object, void *context),
		 void *context);
