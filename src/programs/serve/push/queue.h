// SPDX-License-Identifier: MIT
/* Pushes that wait to be sent, oldest first. It has no lock of its own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct parcel {
	struct parcel *next;
	size_t points, size;
	uint8_t bytes[];
};

struct queue {
	size_t limit; /* of `size` */
	struct parcel *first, *last;
	size_t size;
};

/* Copies bytes into a parcel, which the caller frees. Returns NULL if memory ran out. */
struct parcel *parcel_new(const void *bytes, size_t size, size_t points);
/* Takes the parcel over. Drops the oldest to make room, and returns how many points they had. */
size_t queue_add(struct queue *queue, struct parcel *parcel);
/* Removes and returns the oldest parcel, or NULL if the queue is empty. */
struct parcel *queue_take(struct queue *queue);
