// SPDX-License-Identifier: MIT
#include "programs/serve/push/queue.h"

#include <stdlib.h>
#include <string.h>

struct parcel *parcel_new(const void *bytes, size_t size, size_t points)
{
	struct parcel *parcel = malloc(sizeof(*parcel) + size);
	if (!parcel)
		return NULL;
	*parcel = (struct parcel){ .points = points, .size = size };
	memcpy(parcel->bytes, bytes, size);
	return parcel;
}

struct parcel *queue_take(struct queue *queue)
{
	struct parcel *parcel = queue->first;
	if (!parcel)
		return NULL;
	queue->first = parcel->next;
	queue->size -= parcel->size;
	return parcel;
}

size_t queue_add(struct queue *queue, struct parcel *parcel)
{
	size_t dropped = 0;
	struct parcel *oldest;
	while (queue->size + parcel->size > queue->limit && (oldest = queue_take(queue))) {
		dropped += oldest->points;
		free(oldest);
	}
	parcel->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = parcel;
	queue->last = parcel;
	queue->size += parcel->size;
	return dropped;
}
