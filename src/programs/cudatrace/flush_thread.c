// SPDX-License-Identifier: MIT
/* Most callbacks may call neither CUDA nor a flush, so one thread of ours does both. */
#include <stdlib.h>

#include "lib/base/eventcount.h"
#include "lib/base/thread.h"
#include "programs/cudatrace/internal.h"

/* A program that is killed loses only the records that CUPTI has kept since the last flush. */
#define FLUSH_PERIOD (100 * MILLISECOND)
#define EXIT_PATIENCE (3 * SECOND)

static struct {
	_Atomic bool has_started, is_running;
	struct eventcount eventcount;
} flush_thread;

/* CUDA's ordinals follow its own order, and CUDA_VISIBLE_DEVICES. */
static void name_devices(void)
{
	const struct cupti *cuda = &tracer.cupti;
	int count = 0;
	if (!cuda->cuDeviceGetCount || !cuda->cuDeviceGet || !cuda->cuDeviceGetPCIBusId ||
	    cuda->cuDeviceGetCount(&count))
		count = 0;
	for (int ordinal = 0; ordinal < count && ordinal < MAX_DEVICES; ordinal++) {
		int device = 0;
		if (!cuda->cuDeviceGet(&device, ordinal))
			cuda->cuDeviceGetPCIBusId(tracer.region->devices[ordinal], PCI_ADDRESS_SIZE,
						  device);
	}
	tracer.region->knows_devices = true;
}

/*
 * A flush that brings none of our buffers back may be reaching the program's own profiler, which
 * would pay for each with a new buffer. So such flushes become ever rarer.
 */
static void flush_until_exit(void)
{
	uint64_t traffic = 0;
	uint64_t quiet_periods = 0;
	for (uint32_t signals;
	     signals = eventcount_read(&flush_thread.eventcount), !tracer.is_exiting;) {
		uint64_t now = tracer.buffers_lent + tracer.buffers_returned;
		quiet_periods = now == traffic ? quiet_periods + 1 : 0;
		traffic = now;
		if (__builtin_popcountll(quiet_periods) <= 1)
			records_flush();
		eventcount_wait(&flush_thread.eventcount, signals, clock_now() + FLUSH_PERIOD);
	}
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), REGION_NAME);
	name_devices();
	if (tracer.takes_records) {
		flush_until_exit();
		records_end();
	}
	flush_thread.is_running = false;
	eventcount_signal(&flush_thread.eventcount);
	return unused;
}

/* exit() may come from a signal handler, on a thread that holds a lock which the flush needs. */
static void finish(void)
{
	if (!tracer.is_on)
		return;
	tracer.is_exiting = true;
	eventcount_signal(&flush_thread.eventcount);
	int64_t until = clock_now() + EXIT_PATIENCE;
	for (uint32_t signals; signals = eventcount_read(&flush_thread.eventcount),
			       flush_thread.is_running && clock_now() < until;)
		eventcount_wait(&flush_thread.eventcount, signals, until);
}

void flush_thread_start(void)
{
	if (atomic_exchange(&flush_thread.has_started, true))
		return;
	pthread_t thread;
	/* Handlers run last to first, so this one comes before those that CUDA has set by now. */
	flush_thread.is_running = atexit(finish) == 0;
	if (flush_thread.is_running && thread_start(&thread, work, NULL) == 0) {
		pthread_detach(thread);
		return;
	}
	flush_thread.is_running = false;
	tracer.region->knows_devices = true;
}
