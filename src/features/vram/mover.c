// SPDX-License-Identifier: MIT
#include "features/vram/mover.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

enum {
	NO_QUEUE = -1
};

/* One thread's transfers, on its stack. */
struct order {
	const struct transfer *transfers;
	size_t count, size;
	int error;
	int queue; /* set if it is woken to lead a batch, and not because it is done */
	sem_t woken;
	struct order *next;
};

void mover_init(struct mover *mover, struct backend *backend, unsigned queues,
		struct counters *counters)
{
	*mover = (struct mover){ backend,	  counters, PTHREAD_MUTEX_INITIALIZER,
				 BIT(queues) - 1, NULL,	    &mover->first };
}

static struct order *dequeue(struct mover *mover)
{
	struct order *order = mover->first;
	mover->first = order->next;
	if (!mover->first)
		mover->last = &mover->first;
	order->next = NULL;
	return order;
}

/* Chains as many pending orders behind the leader's as a batch holds. */
static void gather(struct mover *mover, struct order *leader)
{
	size_t count = leader->count;
	size_t size = leader->size;
	for (struct order *tail = leader; mover->first; tail = tail->next) {
		count += mover->first->count;
		size += mover->first->size;
		if (count > MAX_BATCH || size > STAGING_SIZE)
			break;
		tail->next = dequeue(mover);
	}
}

static void run_batch(struct mover *mover, unsigned queue, struct order *orders)
{
	struct transfer batch[MAX_BATCH];
	uint8_t *staging = mover->backend->staging[queue];
	size_t count = 0;
	size_t size = 0;
	for (const struct order *order = orders; order; order = order->next) {
		for (size_t i = 0; i < order->count; i++) {
			struct transfer *one = &batch[count++];
			*one = order->transfers[i];
			if (staging && one->writes)
				memcpy(staging + size, one->bytes, one->size);
			if (staging)
				one->bytes = staging + size;
			size += one->size;
		}
	}
	mover->backend->type->run(mover->backend, queue, batch, count);
	tally(mover->counters, COUNT_BATCHES, 1);
	tally(mover->counters, COUNT_TRANSFERS, (int64_t)count);
	tally(mover->counters, COUNT_TRANSFERRED, (int64_t)size);

	const struct transfer *one = batch;
	for (struct order *order = orders; order; order = order->next) {
		for (size_t i = 0; i < order->count; i++, one++) {
			if (staging && !one->writes && !one->error)
				memcpy(order->transfers[i].bytes, one->bytes, one->size);
			order->error = order->error ? order->error : one->error;
		}
	}
}

static void lead(struct mover *mover, struct order *leader)
{
	run_batch(mover, leader->queue, leader);
	pthread_mutex_lock(&mover->lock);
	struct order *successor = mover->first ? dequeue(mover) : NULL;
	if (!successor)
		mover->free_queues |= BIT(leader->queue);
	pthread_mutex_unlock(&mover->lock);
	for (struct order *order = leader->next, *next = NULL; order; order = next) {
		next = order->next; /* it is gone once its thread wakes */
		sem_post(&order->woken);
	}
	/* Last, so that those who have just been served may join its batch. */
	if (successor) {
		successor->queue = leader->queue;
		sem_post(&successor->woken);
	}
}

int mover_run(struct mover *mover, const struct transfer *transfers, size_t count)
{
	struct order order = { transfers, count, .queue = NO_QUEUE };
	if (!count)
		return 0;
	for (size_t i = 0; i < count; i++)
		order.size += transfers[i].size;
	sem_init(&order.woken, false, 0);
	pthread_mutex_lock(&mover->lock);
	if (mover->free_queues) {
		order.queue = __builtin_ctz(mover->free_queues);
		mover->free_queues &= ~BIT(order.queue);
	} else {
		*mover->last = &order;
		mover->last = &order.next;
		pthread_mutex_unlock(&mover->lock);
		TEMP_FAILURE_RETRY(sem_wait(&order.woken));
		if (order.queue == NO_QUEUE)
			return order.error;
		pthread_mutex_lock(&mover->lock);
	}
	gather(mover, &order);
	pthread_mutex_unlock(&mover->lock);
	lead(mover, &order);
	return order.error;
}
