// SPDX-License-Identifier: MIT
/*
 * The twelve workloads of disk.py for the hardware kit, which has no room for fio. It fills a disk,
 * checks both ends of each sector that it reads, and prints requests a second.
 */
#include <libnbd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/base/value.h"

enum {
	MOST_CONNECTIONS = 4,
	DEEPEST = 32,
	SECTOR_WORDS = 512 / sizeof(uint64_t),
};

struct workload {
	bool writes;
	uint32_t size;
	unsigned depth, connections;
};

struct connection {
	pthread_t thread;
	struct nbd_handle *nbd;
	struct workload workload;
	uint64_t blocks, next, limit, done;
	int64_t until;
	unsigned seed;
	bool has_failed;
	uint64_t buffer[4 * MIB / sizeof(uint64_t)];
};

struct request {
	int64_t cookie;
	uint64_t offset, *words;
};

static int stop(const char *reason)
{
	fprintf(stderr, "rmtool-bench-nbd: %s\n", reason ? reason : "a request failed");
	return 1;
}

/* Each sector starts with its own offset. The rest is not zero, or a disk could leave it out. */
static void issue(struct connection *self, struct request *request)
{
	uint32_t size = self->workload.size;
	uint64_t block = size < MIB ? (uint64_t)rand_r(&self->seed) : self->next;
	self->next++;
	request->offset = block % self->blocks * size;
	for (size_t at = 0; at < size / sizeof(uint64_t); at += SECTOR_WORDS)
		request->words[at] = self->workload.writes ? request->offset + at * 8 : 1;
	request->cookie = self->workload.writes
				  ? nbd_aio_pwrite(self->nbd, request->words, size, request->offset,
						   NBD_NULL_COMPLETION, 0)
				  : nbd_aio_pread(self->nbd, request->words, size, request->offset,
						  NBD_NULL_COMPLETION, 0);
}

static bool is_intact(const struct request *request, uint32_t size)
{
	for (size_t at = 0; at < size / sizeof(uint64_t); at += SECTOR_WORDS)
		if (request->words[at] != request->offset + at * 8 ||
		    request->words[at + SECTOR_WORDS - 1] != UINT64_MAX)
			return false;
	return true;
}

static void *work(void *context)
{
	struct connection *self = context;
	const struct workload workload = self->workload;
	struct request requests[DEEPEST];
	for (unsigned i = 0; i < workload.depth; i++) {
		requests[i].words = self->buffer + i * (workload.size / sizeof(uint64_t));
		issue(self, &requests[i]);
	}
	for (unsigned waiting = workload.depth; waiting && !self->has_failed;) {
		self->has_failed = nbd_poll(self->nbd, 20000) <= 0;
		for (int64_t cookie = 0;
		     (cookie = nbd_aio_peek_command_completed(self->nbd)) > 0;) {
			struct request *request = requests;
			while (request < requests + workload.depth - 1 && request->cookie != cookie)
				request++;
			self->has_failed |= nbd_aio_command_completed(self->nbd, cookie) < 0 ||
					    !is_intact(request, workload.size);
			self->done++;
			if (self->next < self->limit && clock_now() < self->until)
				issue(self, request);
			else
				waiting--;
		}
	}
	return NULL;
}

/* Requests a second, or 0 after a failure. With no `duration`, it goes over the disk once. */
static double measure(struct connection *all, struct workload workload, int64_t duration)
{
	int64_t began = clock_now();
	uint64_t done = 0;
	bool has_failed = false;
	for (struct connection *one = all; one < all + workload.connections; one++) {
		one->workload = workload;
		one->blocks = nbd_get_size(one->nbd) / workload.size;
		one->next = one->done = 0;
		one->limit = duration ? UINT64_MAX : one->blocks;
		one->until = duration ? began + duration : INT64_MAX;
		if (pthread_create(&one->thread, NULL, work, one) != 0)
			abort();
	}
	for (struct connection *one = all; one < all + workload.connections; one++) {
		pthread_join(one->thread, NULL);
		done += one->done;
		has_failed |= one->has_failed;
	}
	return has_failed ? 0 : (double)done * SECOND / (double)(clock_now() - began);
}

int main(int count, char **words)
{
	static const struct workload shapes[] = {
		{ false, 4 * KIB, 1, 1 },  { false, 4 * KIB, 32, 1 }, { false, 4 * KIB, 1, 4 },
		{ false, 4 * KIB, 32, 4 }, { false, MIB, 4, 1 },      { false, MIB, 4, 4 },
	};
	static struct connection all[MOST_CONNECTIONS];
	int64_t duration = 0;
	if (count != 3 || parse_duration(words[1], &duration, NULL) || !duration)
		return stop("usage: rmtool-bench-nbd TIME URI. It overwrites the disk") + 1;
	for (unsigned i = 0; i < MOST_CONNECTIONS; i++) {
		all[i].seed = i;
		all[i].nbd = nbd_create();
		if (!all[i].nbd || nbd_connect_uri(all[i].nbd, words[2]) < 0)
			return stop(nbd_get_error());
		for (size_t at = 0; at < COUNT(all[i].buffer); at++)
			all[i].buffer[at] = UINT64_MAX;
	}
	if (nbd_get_size(all[0].nbd) < (int64_t)MIB ||
	    !measure(all, (struct workload){ true, MIB, 4, 1 }, 0))
		return stop("cannot fill the disk");
	for (size_t i = 0; i < 2 * COUNT(shapes); i++) {
		struct workload workload = shapes[i / 2];
		workload.writes = i % 2;
		double speed = measure(all, workload, duration);
		if (!speed)
			return stop("a request failed, or read the wrong bytes");
		printf("%s_%uk_qd%u_x%u %.0f\n", workload.writes ? "write" : "read",
		       workload.size >> 10, workload.depth, workload.connections, speed);
	}
	return 0;
}
