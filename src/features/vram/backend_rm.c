// SPDX-License-Identifier: MIT
/* Our own video memory and copy channels, with no OpenCL or CUDA. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "features/vram/backend.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/objects/channel.h"

#define LONGEST_BATCH (20 * SECOND)

struct rm_disk {
	struct backend base;
	pthread_mutex_t lock; /* of the context's objects; a queue's channel is its own */
	struct rmt_context *context;
	uint64_t headroom;
	struct rmt_channel *channels[MAX_QUEUES]; /* NULL after a failure, until one can be made */
	struct rmt_memory *staging[MAX_QUEUES];
};

/* Those that have an index, in its order. */
static enum rmt_status find_gpus(struct inventory *inventory, struct rmt_error *err)
{
	enum rmt_status status = inventory_scan(inventory, err);
	size_t kept = 0;
	if (!status && !inventory->has_rm)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "driver %s is too old for backend=rm",
			    inventory->driver_version);
	if (!status)
		status = inventory_require_gpu(inventory, err);
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->gpus[i].index >= 0)
			inventory->gpus[kept++] = inventory->gpus[i];
	inventory->count = kept;
	return status;
}

/* It starts no GPU, and so cannot tell their sizes. */
static enum rmt_status list(struct device_list *out, struct rmt_error *err)
{
	struct inventory inventory;
	enum rmt_status status = find_gpus(&inventory, err);
	out->count = status ? 0 : inventory.count;
	for (size_t i = 0; i < out->count; i++) {
		struct gpu *gpu = &inventory.gpus[i];
		struct device_facts *facts = &out->devices[i];
		*facts = (struct device_facts){ .vendor = "NVIDIA Corporation",
						.is_available = gpu->state <= RMT_STATE_ASLEEP };
		if (gpu->state != RMT_STATE_ASLEEP)
			gpu_identify(gpu);
		text_copy(facts->name, sizeof(facts->name), gpu->name);
		text_copy(facts->uuid, sizeof(facts->uuid), gpu->uuid);
		format_pci_address(facts->address, gpu->address);
	}
	return status;
}

static enum rmt_status open_context(size_t device, struct rmt_context **context,
				    struct rmt_error *err)
{
	struct inventory inventory;
	enum rmt_status status = find_gpus(&inventory, err);
	if (!status && device >= inventory.count)
		return fail(err, RMT_ERR_NOT_FOUND, "GPU %zu has gone", device);
	if (status)
		return status;
	struct rmt_error cause;
	status = gpu_explain_state(&inventory.gpus[device], &cause);
	if (!status)
		status = context_open(&inventory.gpus[device], NULL, context, &cause);
	return status ? fail(err, status, "GPU %zu: %s", device, cause.message) : RMT_OK;
}

static enum rmt_status measure(size_t device, struct device_facts *facts, struct rmt_error *err)
{
	struct rmt_context *context = NULL;
	struct rmt_heap_info heap = { 0 };
	enum rmt_status status = open_context(device, &context, err);
	if (!status) {
		/* Only for its reasons to refuse. */
		context->allows_untested_driver = true;
		status = context_prepare(context, err);
	}
	if (!status)
		status = rmt_heap_info(context, &heap, err);
	if (!status && !heap.total_bytes)
		status = fail(err, RMT_ERR_NOT_SUPPORTED, "GPU %zu has no video memory of its own",
			      device);
	facts->memory_size = heap.total_bytes;
	facts->largest_allocation = heap.free_bytes;
	rmt_context_close(context);
	return status;
}

static void close_device(struct backend *backend)
{
	struct rm_disk *self = (struct rm_disk *)backend;
	for (size_t queue = 0; queue < MAX_QUEUES; queue++) {
		channel_destroy(self->channels[queue]);
		memory_destroy(self->staging[queue]);
	}
	rmt_context_close(self->context);
	free(self);
}

static enum rmt_status make_mapped(struct rm_disk *self, enum rmt_memory_type type, uint64_t size,
				   struct rmt_memory **out, struct rmt_error *err)
{
	struct rmt_memory *memory = NULL;
	enum rmt_status status = memory_create(self->context, type, size, true, &memory, err);
	if (!status)
		status = rmt_memory_map(memory, &(uint64_t){ 0 }, err);
	if (!status && type == RMT_MEMORY_SYSTEM)
		status = memory_open_window(memory, err);
	if (status)
		memory_destroy(memory);
	else
		*out = memory;
	return status;
}

static enum rmt_status open_device(const struct backend_options *options, struct backend **out,
				   struct rmt_error *err)
{
	struct rm_disk *self = malloc(sizeof(*self));
	if (!self)
		return fail_no_memory(err);
	*self = (struct rm_disk){ { &rm_backend },
				  PTHREAD_MUTEX_INITIALIZER,
				  .headroom = options->headroom };
	enum rmt_status status = open_context(options->device, &self->context, err);
	if (!status)
		self->context->allows_untested_driver = options->allows_untested_driver;
	for (unsigned queue = 0; !status && queue < options->queues; queue++) {
		status = channel_create(self->context, RMT_CHANNEL_COPY, ANY_INSTANCE,
					&self->channels[queue], err);
		if (!status)
			status = make_mapped(self, RMT_MEMORY_SYSTEM, STAGING_SIZE,
					     &self->staging[queue], err);
		if (!status)
			self->base.staging[queue] = self->staging[queue]->window.address;
	}
	if (status)
		close_device(&self->base);
	else
		*out = &self->base;
	return status;
}

static int create_slab(struct backend *backend, void **slab)
{
	struct rm_disk *self = (struct rm_disk *)backend;
	const struct rm *rm = &self->context->device.rm;
	struct rmt_heap_info heap = { .free_bytes = UINT64_MAX };
	struct rmt_memory *memory = NULL;
	struct rmt_error err = { 0 };
	pthread_mutex_lock(&self->lock);
	/* Here the headroom holds against what others have taken too. */
	enum rmt_status status =
		self->headroom ? rmt_heap_info(self->context, &heap, &err) : RMT_OK;
	if (!status && heap.free_bytes >= self->headroom + SLAB_SIZE)
		status = make_mapped(self, RMT_MEMORY_VIDEO, SLAB_SIZE, &memory, &err);
	pthread_mutex_unlock(&self->lock);
	*slab = memory;
	if (memory)
		return 0;
	return !status || rm_refused_with(rm, &err, "NV_ERR_NO_MEMORY") ||
			       rm_refused_with(rm, &err, "NV_ERR_INSUFFICIENT_RESOURCES")
		       ? ENOSPC
		       : EIO;
}

static void destroy_slab(struct backend *backend, void *slab)
{
	struct rm_disk *self = (struct rm_disk *)backend;
	pthread_mutex_lock(&self->lock);
	memory_destroy(slab);
	pthread_mutex_unlock(&self->lock);
}

static bool copy_all(struct rm_disk *self, unsigned queue, const struct transfer *transfers,
		     size_t count)
{
	uint32_t words[MAX_BATCH * COPY_WORDS];
	uint64_t ticket = 0;
	for (size_t i = 0; i < count; i++) {
		const struct transfer *one = &transfers[i];
		uint64_t video = ((const struct rmt_memory *)one->slab)->gpu_address + one->offset;
		uint64_t system = self->staging[queue]->gpu_address +
				  (one->bytes - self->base.staging[queue]);
		copy_encode(&self->context->encoding, words + i * COPY_WORDS,
			    one->writes ? video : system, one->writes ? system : video, one->size,
			    i + 1 == count);
	}
	return !rmt_channel_submit(self->channels[queue],
				   &(struct rmt_pushbuffer){ words, count * COPY_WORDS }, 1,
				   &ticket, NULL) &&
	       !rmt_channel_wait(self->channels[queue], ticket, LONGEST_BATCH, NULL);
}

/* A channel that has failed stays so, and one that is late must not finish behind our back. */
static void renew_channel(struct rm_disk *self, unsigned queue)
{
	pthread_mutex_lock(&self->lock);
	channel_destroy(self->channels[queue]);
	self->channels[queue] = NULL;
	channel_create(self->context, RMT_CHANNEL_COPY, ANY_INSTANCE, &self->channels[queue], NULL);
	pthread_mutex_unlock(&self->lock);
}

static void run(struct backend *backend, unsigned queue, struct transfer *transfers, size_t count)
{
	struct rm_disk *self = (struct rm_disk *)backend;
	if (!self->channels[queue])
		renew_channel(self, queue);
	if (self->channels[queue] && copy_all(self, queue, transfers, count))
		return;
	for (size_t i = 0; i < count; i++)
		transfers[i].error = EIO;
	if (self->channels[queue])
		renew_channel(self, queue);
}

const struct backend_type rm_backend = { "rm",	      list,	    open_device, close_device,
					 create_slab, destroy_slab, run,	 measure };
