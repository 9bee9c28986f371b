// SPDX-License-Identifier: MIT
/* What work on GPU 0 costs through the shared library, alone and beside CUDA. */
#include <dlfcn.h>
#include <rmtool.h>
#include <stdio.h>

#include "bench/bench.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define LARGE (64 * MIB)
#define SMALL (4 * KIB)

enum {
	BATCH = 16,
	BATCHES = 500,
	MAX_ROUNDS = 1001,
};

struct rig {
	struct rmt_context *context;
	struct rmt_channel *channel;
	uint64_t addresses[2]; /* by enum rmt_memory_type */
	struct rmt_error err;
};

static bool set_up(struct rig *rig)
{
	bool failed = rmt_context_open("0", 0, &rig->context, &rig->err) ||
		      rmt_channel_create(rig->context, RMT_CHANNEL_COPY, RMT_ANY_ENGINE,
					 &rig->channel, &rig->err);
	for (enum rmt_memory_type type = 0; !failed && type <= RMT_MEMORY_SYSTEM; type++) {
		struct rmt_memory *memory = NULL;
		failed = rmt_memory_alloc(rig->context, type, LARGE, &memory, &rig->err) ||
			 rmt_memory_map(memory, &rig->addresses[type], &rig->err);
	}
	return !failed;
}

static int finish(struct rig *rig, bool succeeded)
{
	rmt_context_close(rig->context);
	return succeeded ? 0 : report(&rig->err);
}

struct submissions {
	struct rig *rig;
	struct rmt_pushbuffer batch[BATCH];
	uint64_t ticket;
};

static void submit_some(void *context)
{
	struct submissions *work = context;
	for (int i = 0; i < 8; i++)
		if (rmt_channel_submit(work->rig->channel, work->batch, BATCH, &work->ticket, NULL))
			work->ticket = 0;
}

int measure_submissions(char **words)
{
	(void)words;
	static const uint32_t nothing[8];
	struct rig rig = { 0 };
	struct submissions work = { &rig };
	struct rmt_channel_status status;
	double times[BATCHES];
	bool succeeded = set_up(&rig);
	for (size_t i = 0; i < BATCH; i++)
		work.batch[i] = (struct rmt_pushbuffer){ nothing, COUNT(nothing) };
	size_t allocated = allocations;
	for (size_t i = 0; succeeded && i < BATCHES; i++) {
		int64_t began = clock_now();
		succeeded =
			!rmt_channel_submit(rig.channel, work.batch, BATCH, &work.ticket, &rig.err);
		times[i] = (double)(clock_now() - began);
		succeeded =
			succeeded && !rmt_channel_wait(rig.channel, work.ticket, SECOND, &rig.err);
	}
	allocated = allocations - allocated;
	if (succeeded) {
		rmt_channel_status(rig.channel, &status);
		print_figure("ns_per_batch", median(times, BATCHES));
		print_figure("allocations", (double)allocated);
		print_figure("doorbells_per_batch", (double)status.doorbells / BATCHES);
		print_figure("makes_system_calls", makes_system_calls(submit_some, &work));
	}
	return finish(&rig, succeeded);
}

/* The driver API, as far as pinned copies need it. Each call returns 0 on success. */
struct cuda {
	int (*to_gpu)(uint64_t, const void *, size_t);
	int (*from_gpu)(void *, uint64_t, size_t);
	uint64_t video;
	void *pinned;
};

#define CALL(library, name, types, ...) \
	(!dlsym(library, name) || ((int(*) types)dlsym(library, name))(__VA_ARGS__)) /* NOLINT */

static bool set_up_cuda(const char *path, struct cuda *cuda, struct rmt_error *err)
{
	struct rmt_gpu_info gpus[RMT_MAX_GPUS];
	size_t count = 0;
	int device = 0;
	void *context = NULL;
	if (rmt_gpu_list(gpus, &count, err))
		return false;
	void *library = dlopen(path, RTLD_NOW);
	text_format(err->message, sizeof(err->message), "cannot set CUDA up from %s", path);
	if (!library || CALL(library, "cuInit", (unsigned), 0) ||
	    CALL(library, "cuDeviceGetByPCIBusId", (int *, const char *), &device,
		 gpus->pci_address) ||
	    CALL(library, "cuDevicePrimaryCtxRetain", (void **, int), &context, device) ||
	    CALL(library, "cuCtxSetCurrent", (void *), context) ||
	    CALL(library, "cuMemAlloc_v2", (uint64_t *, size_t), &cuda->video, LARGE) ||
	    CALL(library, "cuMemAllocHost_v2", (void **, size_t), &cuda->pinned, LARGE))
		return false;
	cuda->to_gpu = dlsym(library, "cuMemcpyHtoD_v2");
	cuda->from_gpu = dlsym(library, "cuMemcpyDtoH_v2");
	return cuda->to_gpu && cuda->from_gpu;
}

/* Each from its submission to its completion, taking turns with CUDA's if there is one. */
static bool time_copies(struct rig *rig, const struct cuda *cuda, const char *name, uint32_t size,
			enum rmt_memory_type to)
{
	size_t rounds = size == SMALL ? MAX_ROUNDS : 21;
	double times[2][MAX_ROUNDS];
	for (size_t round = 0; round < rounds; round++) {
		uint64_t ticket = 0;
		int64_t began = clock_now();
		if (rmt_channel_copy(rig->channel, rig->addresses[to], rig->addresses[!to], size,
				     &ticket, &rig->err) ||
		    rmt_channel_wait(rig->channel, ticket, 5 * SECOND, &rig->err))
			return false;
		int64_t middle = clock_now();
		if (cuda &&
		    (to == RMT_MEMORY_VIDEO ? cuda->to_gpu(cuda->video, cuda->pinned, size)
					    : cuda->from_gpu(cuda->pinned, cuda->video, size)))
			return false;
		/* Large copies as GB/s, and small ones as microseconds. */
		const double took[] = { (double)(middle - began), (double)(clock_now() - middle) };
		for (size_t side = 0; side < 2; side++)
			times[side][round] =
				size == SMALL ? took[side] / MICROSECOND : size / took[side];
	}
	if (cuda)
		print_pair(name, median(times[0], rounds), median(times[1], rounds));
	else
		print_figure(name, median(times[0], rounds));
	return true;
}

int measure_copies(char **words)
{
	struct rig rig = { 0 };
	struct cuda storage;
	const struct cuda *cuda = *words ? &storage : NULL;
	return finish(
		&rig,
		set_up(&rig) && (!cuda || set_up_cuda(*words, &storage, &rig.err)) &&
			time_copies(&rig, cuda, "to_gpu_gb_per_second", LARGE, RMT_MEMORY_VIDEO) &&
			time_copies(&rig, cuda, "from_gpu_gb_per_second", LARGE,
				    RMT_MEMORY_SYSTEM) &&
			time_copies(&rig, cuda, "round_trip_4k_us", SMALL, RMT_MEMORY_SYSTEM));
}
