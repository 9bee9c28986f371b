// SPDX-License-Identifier: MIT
#include "features/vram/range_lock.h"

static bool must_wait(const struct range *range, const struct range *other)
{
	for (; other; other = other->earlier)
		if ((range->changes || other->changes) && other->first <= range->last &&
		    range->first <= other->last)
			return true;
	return false;
}

static void join(struct range_locks *locks, struct range *range)
{
	range->earlier = locks->latest;
	range->later = NULL;
	if (locks->latest)
		locks->latest->later = range;
	locks->latest = range;
}

void range_lock(struct range_locks *locks, struct range *range)
{
	pthread_mutex_lock(&locks->lock);
	join(locks, range);
	while (must_wait(range, range->earlier))
		pthread_cond_wait(&locks->released, &locks->lock);
	pthread_mutex_unlock(&locks->lock);
}

bool range_try_lock(struct range_locks *locks, struct range *range)
{
	pthread_mutex_lock(&locks->lock);
	bool is_free = !must_wait(range, locks->latest);
	if (is_free)
		join(locks, range);
	pthread_mutex_unlock(&locks->lock);
	return is_free;
}

void range_unlock(struct range_locks *locks, struct range *range)
{
	pthread_mutex_lock(&locks->lock);
	if (range->earlier)
		range->earlier->later = range->later;
	*(range->later ? &range->later->earlier : &locks->latest) = range->earlier;
	pthread_cond_broadcast(&locks->released);
	pthread_mutex_unlock(&locks->lock);
}
