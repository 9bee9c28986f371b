// SPDX-License-Identifier: MIT
/* A child runs CUDA with our library in it, and what it did is compared with what was reported. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "features/profile/collector.h"
#include "features/selftest/check.h"
#include "features/selftest/cuda_job.h"
#include "lib/base/text.h"
#include "lib/vendor/cupti.h"
#include "runtime/worker/worker.h"

#define KERNEL "rmtool_selftest"
#define CUDA_TIME (30 * SECOND)
/* CUPTI interpolates between the GPU's clock and the host's. */
#define CLOCK_TOLERANCE MILLISECOND

enum {
	LAUNCHES = 100,
	COPY_BYTES = 65536,
};

/* Shared with the child. */
struct deeds {
	struct eventcount done, may_end;
	struct rmt_error error;
	uint64_t context, stream, event, destroyed_event;
	int64_t began, ended;
};

struct trace_observer {
	const struct probe *probe;
	struct deeds *deeds;
	char said[sizeof(((struct rmt_error *)0)->message)];
	size_t counts[OBJECT_EVENT + 1]; /* of the objects that are as they were made */
	bool has_table, has_ghost, has_channel;
	size_t kernels, copies;
	int64_t first, last;
};

static enum rmt_status act(const struct gpu *gpu, struct deeds *deeds)
{
	static const char zeros[COPY_BYTES];
	struct rmt_error *err = &deeds->error;
	struct cuda_job job = { 0 };
	char address[PCI_ADDRESS_SIZE];
	void *events[2] = { 0 };
	unsigned long long memory = 0;
	format_pci_address(address, gpu->address);
	enum rmt_status status = cuda_job_open(&job, address, KERNEL, err);
	for (size_t i = 0; !status && i < COUNT(events); i++)
		status = cuda_job_call(&job, err, cuEventCreate, &events[i], EVENT_DISABLE_TIMING);
	if (!status)
		status = cuda_job_call(&job, err, cuEventDestroy_v2, events[1]);
	if (!status)
		status = cuda_job_call(&job, err, cuMemAlloc_v2, &memory, COPY_BYTES);
	if (!status)
		status = cuda_job_call(&job, err, cuMemcpyHtoD_v2, memory, zeros, COPY_BYTES);
	deeds->context = (uintptr_t)job.context;
	deeds->stream = (uintptr_t)job.stream;
	deeds->event = (uintptr_t)events[0];
	deeds->destroyed_event = (uintptr_t)events[1];
	deeds->began = clock_now();
	if (!status)
		status = cuda_job_launch(&job, LAUNCHES, err);
	deeds->ended = clock_now();
	return status;
}

static _Noreturn void be_traced(const struct gpu *gpu, struct deeds *deeds)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	act(gpu, deeds);
	eventcount_signal(&deeds->done);
	for (int64_t until = clock_now() + CUDA_TIME;
	     !eventcount_read(&deeds->may_end) && clock_now() < until;)
		eventcount_wait(&deeds->may_end, 0, until);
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
	const struct deeds *deeds = witness->deeds;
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

static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* The library names the GPUs on a thread of its own, so the table may take a moment. */
static enum rmt_status watch_child(struct trace_observer *witness, pid_t child)
{
	struct deeds *deeds = witness->deeds;
	enum rmt_status status = RMT_OK;
	while (!eventcount_read(&deeds->done) && !has_ended(child))
		eventcount_wait(&deeds->done, 0, clock_now() + 20 * MILLISECOND);
	for (int i = 0; !status && !deeds->error.status && i < 100; i++) {
		status = tables_visit(child, count_objects, witness, witness->probe->err);
		if (witness->counts[OBJECT_CONTEXT] || !witness->has_table)
			break;
		clock_sleep_until(clock_now() + 20 * MILLISECOND);
	}
	int how = 0;
	eventcount_signal(&deeds->may_end);
	TEMP_FAILURE_RETRY(waitpid(child, &how, 0));
	if (how)
		return fail(witness->probe->err, RMT_ERR_FAILED,
			    "the traced process failed (wait status 0x%x)", how);
	if (deeds->error.status)
		*witness->probe->err = deeds->error;
	return status ? status : deeds->error.status;
}

static enum rmt_status observe(struct trace_observer *witness, work_taker *take)
{
	struct rmt_error *err = witness->probe->err;
	struct collector collector;
	witness->deeds = shared_allocate(sizeof(*witness->deeds));
	if (!witness->deeds)
		return fail(err, RMT_ERR_FAILED, "out of memory");
	enum rmt_status status =
		collector_open(&collector, (struct sink){ witness, keep_notice, take }, NULL, err);
	pid_t child = status ? -1 : fork();
	if (child == 0)
		be_traced(witness->probe->gpu, witness->deeds);
	if (!status)
		status = child < 0 ? fail(err, RMT_ERR_FAILED, "cannot start a process")
				   : watch_child(witness, child);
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
	enum rmt_status status = observe(&witness, NULL);
	shared_free(witness.deeds, sizeof(*witness.deeds));
	if (status)
		return status;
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
	enum rmt_status status = observe(&witness, count_work);
	int64_t lead = status ? 0 : witness.first - witness.deeds->began;
	int64_t lag = status ? 0 : witness.deeds->ended - witness.last;
	shared_free(witness.deeds, sizeof(*witness.deeds));
	if (status)
		return status;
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
