// SPDX-License-Identifier: MIT
/* Memory as the CPU sees it, through windows that are open no longer than they are needed. */
#include <string.h>

#include "lib/objects/device_memory.h"
#include "lib/objects/memory.h"

/* BAR1 may have only 256 MiB, and others need it too. */
#define WINDOW (4 * MIB)

static struct rm_mapping window_on(const struct rmt_memory *memory, uint64_t offset,
				   uint64_t length)
{
	const struct rm_device *device = &memory->context->device;
	return (struct rm_mapping){
		.node = memory->type == RMT_MEMORY_VIDEO ? device->node.text : RM_CONTROL_NODE,
		.device = device->device,
		.memory = memory->handle,
		.offset = offset,
		.length = length,
	};
}

enum rmt_status memory_open_window(struct rmt_memory *memory, struct rmt_error *err)
{
	memory->may_have_data = true;
	memory->window = window_on(memory, 0, memory->allocated_size);
	return rm_map(&memory->context->device.rm, &memory->window, err);
}

/* Writes `from`, reads into `to`, or writes zeros if both are NULL. */
static enum rmt_status transfer(struct rmt_memory *memory, uint64_t offset, uint64_t size,
				const uint8_t *from, uint8_t *to, struct rmt_error *err)
{
	const struct rm *rm = &memory->context->device.rm;
	for (uint64_t done = 0; done < size;) {
		uint64_t start = (offset + done) / WINDOW * WINDOW;
		struct rm_mapping window =
			window_on(memory, start, MIN(WINDOW, memory->allocated_size - start));
		enum rmt_status status = rm_map(rm, &window, err);
		if (status)
			return status;
		uint8_t *at = (uint8_t *)window.address + (offset + done - start);
		size_t length = MIN(size - done, start + window.length - offset - done);
		bool aligns = BAR1_NEEDS_ALIGNMENT && memory->type == RMT_MEMORY_VIDEO;
		if (aligns && to)
			device_read(to + done, at, length);
		else if (aligns)
			device_write(at, from ? from + done : NULL, length);
		else if (to)
			memcpy(to + done, at, length);
		else if (from)
			memcpy(at, from + done, length);
		else
			memset(at, 0, length);
		/* A read cannot overtake writes, so these have then reached the GPU. */
		full_fence();
		(void)*(volatile uint8_t *)(at + length - 1);
		rm_unmap(rm, &window);
		done += length;
	}
	return RMT_OK;
}

enum rmt_status memory_check_range(const struct rmt_memory *memory, uint64_t offset, size_t size,
				   struct rmt_error *err)
{
	if (offset <= memory->size && size <= memory->size - offset)
		return RMT_OK;
	return fail(err, RMT_ERR_ARGUMENT,
		    "%zu bytes at offset %llu do not fit in the %llu of 0x%x", size,
		    (unsigned long long)offset, (unsigned long long)memory->size, memory->handle);
}

enum rmt_status rmt_memory_write(struct rmt_memory *memory, uint64_t offset, const void *bytes,
				 size_t size, struct rmt_error *err)
{
	enum rmt_status status = memory_check_range(memory, offset, size, err);
	memory->may_have_data |= !status;
	return status ? status : transfer(memory, offset, size, bytes, NULL, err);
}

enum rmt_status rmt_memory_read(struct rmt_memory *memory, uint64_t offset, void *bytes,
				size_t size, struct rmt_error *err)
{
	enum rmt_status status = memory_check_range(memory, offset, size, err);
	return status || !bytes ? status : transfer(memory, offset, size, NULL, bytes, err);
}

enum rmt_status memory_erase(struct rmt_memory *memory, struct rmt_error *err)
{
	return transfer(memory, 0, memory->allocated_size, NULL, NULL, err);
}
