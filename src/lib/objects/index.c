// SPDX-License-Identifier: MIT
#include "lib/objects/index.h"

#include <search.h>

static int compare(const void *left, const void *right)
{
	const struct index_entry *a = left;
	const struct index_entry *b = right;
	return (a->first > b->last) - (a->last < b->first);
}

bool index_add(struct index *index, struct index_entry *entry, uint64_t first, uint64_t last,
	       void *object)
{
	*entry = (struct index_entry){ first, last, object };
	struct index_entry **slot = tsearch(entry, &index->root, compare);
	if (!slot || *slot != entry) {
		entry->object = NULL;
		return false;
	}
	index->count++;
	return true;
}

void index_remove(struct index *index, struct index_entry *entry)
{
	if (!entry->object)
		return;
	tdelete(entry, &index->root, compare);
	entry->object = NULL;
	index->count--;
}

void *index_find(const struct index *index, uint64_t first, uint64_t last)
{
	struct index_entry **slot =
		tfind(&(struct index_entry){ first, last }, &index->root, compare);
	return slot ? (*slot)->object : NULL;
}

void *index_any(const struct index *index)
{
	return index_find(index, 0, UINT64_MAX);
}

struct visitor {
	void (*visit)(void *object, void *context);
	void *context;
};

static void visit_node(const void *node, VISIT moment, void *context)
{
	const struct visitor *visitor = context;
	if (moment == postorder || moment == leaf)
		visitor->visit((*(struct index_entry *const *)node)->object, visitor->context);
}

void index_visit(const struct index *index, void (*visit)(void *object, void *context),
		 void *context)
{
	twalk_r(index->root, visit_node, &(struct visitor){ visit, context });
}
