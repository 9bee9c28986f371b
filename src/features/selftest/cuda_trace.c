// SPDX-License-Identifier: MIT
/* A child runs CUDA with our library in it, and what it did is compared with what was reported. */
#include <inttypes.h>
#include <stdlib.h>

#include "features/profile/collector.h"
#include "features/selftest/check.h"
#include "features/selftest/cuda_job.h"
#include "lib/base/text.h"
#include "lib/vendor/cupti.h"
#include "runtime/worker/worker_call.h"

#define KERNEL "rmtool_selftest"
#define CUDA_TIME (30 * SECOND)
/* CUPTI interpolates between the GPU's clock and the host's. */
#define CLOCK_TOLERANCE MILLISECOND

enum {
	LAUNCHES = 100,
	COPY_BYTES = 65536,
};

/* What the traced process made, and when it launched its kernels and saw them end. */
struct deeds {
	uint64_t context, stream, event, destroyed_event;
	int64_t began, ended;
};

struct trace_observer {
	const struct probe *probe;
	struct deeds deeds;
	char said[sizeof(((struct rmt_error *)0)->message)];
	size_t counts[OBJECT_EVENT + 1]; /* of the objects that are as they were made */
	bool has_table, has_ghost, has_channel;
	size_t kernels, copies;
	int64_t first, last;
};

static enum rmt_status act(const struct gpu *gpu, struct deeds *deeds, struct rmt_error *err)
{
	static const char zeros[COPY_BYTES];
	struct cuda_job job = { 0 };
	void *events[2] = { 0 };
	unsigned long long memory = 0;
	if (cuda_job_open(&job, pci_name(gpu->address).text, KERNEL, err) ||
	    cuda_job_call(&job, err, cuEventCreate, &events[0], EVENT_DISABLE_TIMING) ||
	    cuda_job_call(&job, err, cuEventCreate, &events[1], EVENT_DISABLE_TIMING) ||
	    cuda_job_call(&job, err, cuEventDestroy_v2, events[1]) ||
	    cuda_job_call(&job, err, cuMemAlloc_v2, &memory, COPY_BYTES) ||
	    cuda_job_call(&job, err, cuMemcpyHtoD_v2, memory, zeros, COPY_BYTES))
		return err->status;
	deeds->context = (uintptr_t)job.context;
	deeds->stream = (uintptr_t)job.stream;
	deeds->event = (uintptr_t)events[0];
	deeds->destroyed_event = (uintptr_t)events[1];
	deeds->began = clock_now();
	enum rmt_status status = cuda_job_launch(&job, LAUNCHES, err);
	deeds->ended = clock_now();
	return status;
}

/* Replies once its work is done, and keeps its objects until the next request. */
static enum rmt_status be_traced(const struct worker_call_args *args, struct rmt_error *err)
{
	err->status = act(args->context, args->result, err);
	worker_reply(args, err);
	worker_await_request(args, NEVER);
	exit(0); /* which flushes the records */
}

static bool is_on_the_gpu(const struct trace_observer *witness, const struct table *table,
			  uint32_t device)
{
	const struct pci_address *address = table_device(table, device);
	return address && compare_pci_addresses(*address, witness->probe->gpu->address) == 0;
}

static void count_objects(const struct table *table, void *context)
{
	struct trace_observer *witness = context;
	const struct deeds *deeds = &witness->deeds;
	witness->has_table = !table->trouble.status;
	memset(witness->counts, 0, sizeof(witness->counts));
	for (size_t i = 0; i < table->count; i++) {
		const struct cuda_object *object = &table->objects[i];
		const bool is_as_made[] = {
			[OBJECT_CONTEXT] = object->handle == deeds->context,
			[OBJECT_MODULE] = object->bytes > 0,
			[OBJECT_STREAM] = object->handle == deeds->stream &&
					  object->flags == STREAM_NON_BLOCKING,
			[OBJECT_EVENT] = object->handle == deeds->event &&
					 object->flags == EVENT_DISABLE_TIMING,
		};
		witness->counts[object->kind] +=
			is_as_made[object->kind] && is_on_the_gpu(witness, table, object->device);
		witness->has_ghost |=
			object->kind == OBJECT_EVENT && object->handle == deeds->destroyed_event;
	}
}

static void count_work(void *context, struct trace_feed *feed, const struct work *work)
{
	struct trace_observer *witness = context;
	const struct record *record = &work->record;
	if (!is_on_the_gpu(witness, &feed->table, record->device))
		return;
	witness->copies += record->direction == COPY_HOST_TO_DEVICE && record->bytes == COPY_BYTES;
	if (strcmp(work->name, KERNEL) != 0 || record->grid[0] != JOB_GRID ||
	    record->block[0] != JOB_BLOCK)
		return;
	witness->first = witness->kernels++ ? MIN(witness->first, record->start) : record->start;
	witness->last = MAX(witness->last, record->end);
	witness->has_channel = record->channel != UNKNOWN;
}

static void keep_notice(void *context, const char *line)
{
	struct trace_observer *witness = context;
	text_copy(witness->said, sizeof(witness->said), line);
}

/* The library names the GPUs on a thread of its own, so the table may take a moment. */
static enum rmt_status read_table(struct trace_observer *witness, pid_t child,
				  struct rmt_error *err)
{
	for (int i = 0; i < 100; i++) {
		enum rmt_status status = tables_visit(child, count_objects, witness, err);
		if (status || witness->counts[OBJECT_CONTEXT] || !witness->has_table)
			return status;
		clock_sleep_until(clock_now() + 20 * MILLISECOND);
	}
	return RMT_OK;
}

static enum rmt_status run_traced(struct trace_observer *witness, struct rmt_error *err)
{
	static const struct worker_call_kind kind = { be_traced, sizeof(struct deeds) };
	struct worker_call child = { 0 };
	if (worker_call_start(&child, &kind, witness->probe->gpu, PARENTS_LIMITS, err))
		return RMT_ERR_FAILED;
	worker_call_wait(&child);
	const struct deeds *deeds = worker_call_reply(&child, 0, err);
	enum rmt_status status = err->status;
	if (!status) {
		witness->deeds = *deeds;
		status = read_table(witness, child.workers[0].pid, err);
	}
	worker_call_ask(&child, NULL, PARENTS_LIMITS);
	worker_call_wait(&child);
	if (child.workers[0].wait_status)
		status = fail(err, RMT_ERR_FAILED, "the traced process failed (wait status 0x%x)",
			      child.workers[0].wait_status);
	worker_call_free(&child);
	return status;
}

static enum rmt_status observe(struct trace_observer *witness, work_taker *take)
{
	struct rmt_error *err = witness->probe->err;
	struct collector collector;
	enum rmt_status status =
		collector_open(&collector, (struct sink){ witness, keep_notice, take }, NULL, err);
	if (!status)
		status = run_traced(witness, err);
	collector_close(&collector);
	if (!status && collector.trouble)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "%.300s", witness->said);
	if (!status && !collector.processes)
		return fail(err, RMT_ERR_FAILED, "CUDA did not load the tracing library");
	note(witness->probe, "dropped=%" PRIu64, collector.dropped);
	return status;
}

static enum rmt_status check_objects(const struct probe *probe)
{
	struct trace_observer witness = { probe };
	if (observe(&witness, NULL))
		return probe->err->status;
	const size_t *counts = witness.counts;
	note(probe, "contexts=%zu modules=%zu streams=%zu events=%zu destroyed_events=%d",
	     counts[OBJECT_CONTEXT], counts[OBJECT_MODULE], counts[OBJECT_STREAM],
	     counts[OBJECT_EVENT], witness.has_ghost);
	if (counts[OBJECT_CONTEXT] != 1 || !counts[OBJECT_MODULE] || counts[OBJECT_STREAM] != 1 ||
	    counts[OBJECT_EVENT] != 1 || witness.has_ghost)
		return conclude(probe, CHECK_FAIL, "the table differs from what the process made");
	return conclude(probe, CHECK_PASS,
			"a context, module, stream and event are listed as made");
}

static enum rmt_status check_records(const struct probe *probe)
{
	struct trace_observer witness = { probe };
	if (observe(&witness, count_work))
		return probe->err->status;
	int64_t lead = witness.first - witness.deeds.began;
	int64_t lag = witness.deeds.ended - witness.last;
	note(probe, "kernels=%zu copies=%zu has_channel=%d", witness.kernels, witness.copies,
	     witness.has_channel);
	if (witness.kernels != LAUNCHES || witness.copies != 1)
		return conclude(probe, CHECK_FAIL,
				"%zu of %d kernels and %zu of 1 copy were reported",
				witness.kernels, LAUNCHES, witness.copies);
	note(probe, "launch_to_start_ns=%" PRId64 " end_to_return_ns=%" PRId64, lead, lag);
	if (lead < -CLOCK_TOLERANCE || lag < -CLOCK_TOLERANCE)
		return conclude(probe, CHECK_FAIL, "the kernels' times lie outside the host's");
	return conclude(probe, CHECK_PASS, "%d kernels lie between their launch and its wait",
			LAUNCHES);
}

const struct check cuda_objects_check = { "cuda_objects", check_objects, CUDA_TIME,
					  .touches_all_gpus = true, .is_active = true };
const struct check cuda_records_check = { "cuda_records", check_records, CUDA_TIME,
					  .touches_all_gpus = true, .is_active = true };
