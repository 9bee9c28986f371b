// SPDX-License-Identifier: MIT
#include "lib/base/cell.h"

#include <string.h>

enum {
	MAX_ATTEMPTS = 100,
	WORD = sizeof(uint64_t),
};

/*
 * Each word is released and acquired: a reader that sees a word of a later write then also sees
 * the sequence that was published before that write began.
 */
void cell_publish_bytes(_Atomic uint64_t *sequence, _Atomic uint64_t *slots, const void *value,
			size_t size)
{
	uint64_t next = atomic_load_explicit(sequence, memory_order_relaxed) + 1;
	_Atomic uint64_t *slot = slots + next % 2 * CELL_WORDS(size);
	for (size_t offset = 0; offset < size; offset += WORD) {
		uint64_t word = 0;
		if (size - offset >= WORD)
			memcpy(&word, (const char *)value + offset, WORD);
		else
			memcpy(&word, (const char *)value + offset, size - offset);
		atomic_store_explicit(slot++, word, memory_order_release);
	}
	atomic_store_explicit(sequence, next, memory_order_release);
}

bool cell_take_bytes(const _Atomic uint64_t *sequence, const _Atomic uint64_t *slots, void *value,
		     size_t size)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		uint64_t before = atomic_load_explicit(sequence, memory_order_acquire);
		if (!before)
			return false;
		const _Atomic uint64_t *slot = slots + before % 2 * CELL_WORDS(size);
		size_t offset = 0;
		for (; size - offset >= WORD; offset += WORD) {
			uint64_t word = atomic_load_explicit(slot++, memory_order_acquire);
			memcpy((char *)value + offset, &word, WORD);
		}
		if (offset < size) {
			uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
			memcpy((char *)value + offset, &word, size - offset);
		}
		if (atomic_load_explicit(sequence, memory_order_relaxed) == before)
			return true;
	}
	return false;
}
