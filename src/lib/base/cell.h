// SPDX-License-Identifier: MIT
/*
 * A sequence-locked cell: one writer publishes whole values, and readers copy the latest without a
 * lock. It holds no pointers, so it works in shared memory, and zeroed memory is an empty cell.
 *
 * The writer fills the slot that readers are not using, so one that stalls or dies in mid-write
 * leaves its previous value readable.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CELL_WORDS(size) (((size) + sizeof(uint64_t) - 1) / sizeof(uint64_t))

#define CELL(type)                                                    \
	struct {                                                      \
		_Atomic uint64_t sequence;                            \
		_Atomic uint64_t slots[2 * CELL_WORDS(sizeof(type))]; \
	}

#define cell_publish(cell, value) \
	cell_publish_bytes(&(cell)->sequence, (cell)->slots, value, sizeof(*(value)))
/* Copies the latest value. False if there is none yet, or if the writer overtook every attempt. */
#define cell_take(cell, value) \
	cell_take_bytes(&(cell)->sequence, (cell)->slots, value, sizeof(*(value)))

/* A run of a value's bytes. Its offset is a multiple of 8. */
struct cell_part {
	size_t offset, size;
};

/* As below, for a cell that holds only these parts of each value, one after the other. */
void cell_publish_parts(_Atomic uint64_t *sequence, _Atomic uint64_t *slots, const void *value,
			const struct cell_part *parts, size_t count);
/* Copies only the first `wanted` of the parts, and leaves the rest of the value as it is. */
bool cell_take_parts(const _Atomic uint64_t *sequence, const _Atomic uint64_t *slots, void *value,
		     const struct cell_part *parts, size_t count, size_t wanted);
void cell_publish_bytes(_Atomic uint64_t *sequence, _Atomic uint64_t *slots, const void *value,
			size_t size);
bool cell_take_bytes(const _Atomic uint64_t *sequence, const _Atomic uint64_t *slots, void *value,
		     size_t size);
