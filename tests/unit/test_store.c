// SPDX-License-Identifier: MIT
/* The block store under racing threads, on a device that is plain memory. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "features/vram/store.h"
#include "tests/unit/unit.h"

enum {
	THREADS = 4,
	STEPS = 400,
	SHARE = 3 * 1024 * 1024 - 1001,
	LONGEST = 1500000,
};

static _Atomic long slabs, calls;
static struct store store;

static int create_slab(struct backend *backend, void **slab)
{
	(void)backend;
	*slab = malloc(SLAB_SIZE);
	if (!*slab)
		return ENOSPC;
	memset(*slab, 0xee, SLAB_SIZE);
	slabs++;
	return 0;
}

static void destroy_slab(struct backend *backend, void *slab)
{
	(void)backend;
	slabs--;
	free(slab);
}

static void run(struct backend *backend, unsigned queue, struct transfer *list, size_t count)
{
	(void)backend;
	(void)queue;
	if (calls++ % 2)
		sched_yield();
	for (const struct transfer *one = list; one < list + count; one++) {
		uint8_t *video = (uint8_t *)one->slab + one->offset;
		memcpy(one->writes ? video : one->bytes, one->writes ? one->bytes : video,
		       one->size);
	}
}

struct player {
	unsigned index;
	int mistakes;
	uint8_t model[SHARE], seen[SHARE];
};

static void *play(void *context)
{
	struct player *player = context;
	unsigned seed = player->index;
	uint64_t start = (uint64_t)player->index * SHARE;
	for (int step = 0; step < STEPS; step++) {
		size_t offset = rand_r(&seed) % SHARE;
		size_t size = 1 + rand_r(&seed) % (step % 7 ? 3 * DISK_PAGE : LONGEST);
		size = MIN(size, SHARE - offset);
		uint8_t *part = player->model + offset;
		int action = rand_r(&seed) % 4;
		if (action == 0) {
			player->mistakes +=
				store_read(&store, player->seen, size, start + offset) ||
				memcmp(player->seen, part, size) != 0;
			continue;
		}
		memset(part, action == 1 ? 0 : 1 + step % 200, size);
		player->mistakes += action == 1 ? store_zero(&store, size, start + offset, true)
						: store_write(&store, part, size, start + offset);
	}
	player->mistakes += store_read(&store, player->seen, SHARE, start) ||
			    memcmp(player->seen, player->model, SHARE) != 0;
	/* Scattered, so that the others' pages have to move. */
	for (size_t pass = 0; pass < 4; pass++)
		for (size_t at = pass * 40000; at < SHARE; at += 160000)
			player->mistakes += store_zero(&store, MIN((size_t)40000, SHARE - at),
						       start + at, true);
	return NULL;
}

static void racing_requests_keep_every_byte_and_free_every_slab(void **state)
{
	(void)state;
	static const struct backend_type type = { .create_slab = create_slab,
						  .destroy_slab = destroy_slab,
						  .run = run };
	static struct backend backend = { &type };
	static struct player players[THREADS];
	pthread_t threads[THREADS];
	assert_int_equal(store_open(&store, &backend, 2, 12 * MIB, false, NULL), RMT_OK);
	for (unsigned i = 0; i < THREADS; i++) {
		players[i].index = i;
		assert_int_equal(pthread_create(&threads[i], NULL, play, &players[i]), 0);
	}
	for (unsigned i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		assert_int_equal(players[i].mistakes, 0);
	}
	assert_true(store.counters.values[COUNT_MOVED] > 0);
	assert_int_equal(slabs, 0);
	store_close(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(racing_requests_keep_every_byte_and_free_every_slab),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
