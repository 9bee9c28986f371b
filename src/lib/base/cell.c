// SPDX-License-Identifier: MIT
#include "lib/base/cell.h"

#include <string.h>

enum {
	MAX_ATTEMPTS = 100,
	WORD = sizeof(uint64_t),
};

static size_t words_in(const struct cell_part *parts, size_t count)
{
	size_t words = 0;
	for (size_t i = 0; i < count; i++)
		words += CELL_WORDS(parts[i].size);
	return words;
}

/*
 * Each word is released and acquired: a reader that sees a word of a later write then also sees
 * the sequence that was published before that write began.
 */
static void store_words(_Atomic uint64_t *slot, const char *bytes, size_t size)
{
	for (size_t offset = 0; offset < size; offset += WORD) {
		uint64_t word = 0;
		if (size - offset >= WORD)
			memcpy(&word, bytes + offset, WORD);
		else
			memcpy(&word, bytes + offset, size - offset);
		atomic_store_explicit(slot++, word, memory_order_release);
	}
}

static void load_words(const _Atomic uint64_t *slot, char *bytes, size_t size)
{
	size_t offset = 0;
	for (; size - offset >= WORD; offset += WORD) {
		uint64_t word = atomic_load_explicit(slot++, memory_order_acquire);
		memcpy(bytes + offset, &word, WORD);
	}
	if (offset < size) {
		uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
		memcpy(bytes + offset, &word, size - offset);
	}
}

void cell_publish_parts(_Atomic uint64_t *sequence, _Atomic uint64_t *slots, const void *value,
			const struct cell_part *parts, size_t count)
{
	uint64_t next = atomic_load_explicit(sequence, memory_order_relaxed) + 1;
	_Atomic uint64_t *slot = slots + next % 2 * words_in(parts, count);
	for (size_t i = 0; i < count; i++) {
		store_words(slot, (const char *)value + parts[i].offset, parts[i].size);
		slot += CELL_WORDS(parts[i].size);
	}
	atomic_store_explicit(sequence, next, memory_order_release);
}

bool cell_take_parts(const _Atomic uint64_t *sequence, const _Atomic uint64_t *slots, void *value,
		     const struct cell_part *parts, size_t count, size_t wanted)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		uint64_t before = atomic_load_explicit(sequence, memory_order_acquire);
		if (!before)
			return false;
		const _Atomic uint64_t *slot = slots + before % 2 * words_in(parts, count);
		for (size_t i = 0; i < wanted; i++) {
			load_words(slot, (char *)value + parts[i].offset, parts[i].size);
			slot += CELL_WORDS(parts[i].size);
		}
		if (atomic_load_explicit(sequence, memory_order_relaxed) == before)
			return true;
	}
	return false;
}

void cell_publish_bytes(_Atomic uint64_t *sequence, _Atomic uint64_t *slots, const void *value,
			size_t size)
{
	cell_publish_parts(sequence, slots, value, &(struct cell_part){ 0, size }, 1);
}

bool cell_take_bytes(const _Atomic uint64_t *sequence, const _Atomic uint64_t *slots, void *value,
		     size_t size)
{
	return cell_take_parts(sequence, slots, value, &(struct cell_part){ 0, size }, 1, 1);
}
