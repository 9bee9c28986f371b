// SPDX-License-Identifier: MIT
/* How engines reach memory: through the page tables, and as semaphores. */
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/rm/core/values.h"
#include "sim/rm/work/access.h"

bool drv_work_page_fault(struct drv_channel *channel, struct drv_target target, const char *type,
			 bool write)
{
	char copy[32];
	text_format(copy, sizeof(copy), "CE%u HUBCLIENT_CE0", channel->copy_engine.instance);
	const char *engines[] = { [DRV_HOST] = "HOST0 HUBCLIENT_HOST",
				  [DRV_COPY] = copy,
				  [DRV_COMPUTE] = "GRAPHICS HUBCLIENT_FE" };
	drv_channel_page_fault(channel, engines[target.unit], target.address, type, write);
	return false;
}

/* What lies at an address, up to the end of its mapping or allocation. */
struct extent {
	const struct drv_storage *storage;
	uint64_t offset, size;
	bool read_only;
};

static struct extent translate(const struct drv_channel *channel, struct drv_target target)
{
	const struct drv_range *range =
		drv_ranges_find(target.heap ? target.heap : &channel->space->pages, target.address);
	if (!range)
		return (struct extent){ 0 };
	struct extent extent = { .offset = target.address - range->start,
				 .size = drv_range_end(range) - target.address };
	if (target.heap) {
		extent.storage = (const struct drv_storage *)range;
	} else {
		const struct drv_gpu_mapping *mapping = (const struct drv_gpu_mapping *)range;
		extent.storage = mapping->storage;
		extent.offset += mapping->offset;
		extent.read_only = mapping->read_only;
	}
	return extent;
}

static bool transfer(struct drv_channel *channel, struct drv_target target, uint8_t *bytes,
		     size_t size, bool write)
{
	struct sim_gpu_state *state = &channel->gpu->state;
	channel->budget -= (int64_t)size;
	for (size_t step = 0; size; target.address += step, bytes += step, size -= step) {
		struct extent extent = translate(channel, target);
		if (!extent.storage)
			return drv_work_page_fault(
				channel, target,
				drv_space_has_table(channel->space, target.address) ? "PTE" : "PDE",
				write);
		if (write && extent.read_only)
			return drv_work_page_fault(channel, target, "RO_VIOLATION", write);
		step = MIN(size, extent.size);
		if (write ? !drv_storage_write(extent.storage, extent.offset, bytes, step)
			  : !drv_storage_read(extent.storage, extent.offset, bytes, step))
			return drv_work_page_fault(channel, target, "PTE", write);
		if (extent.storage->place != DRV_VIDEO && channel->gpu->c2c != 1)
			*(write ? &state->copied_tx_bytes : &state->copied_rx_bytes) +=
				(int64_t)step;
	}
	return true;
}

bool drv_work_read(struct drv_channel *channel, struct drv_target from, void *bytes, size_t size)
{
	return transfer(channel, from, bytes, size, false);
}

bool drv_work_write(struct drv_channel *channel, struct drv_target to, const void *bytes,
		    size_t size)
{
	return transfer(channel, to, (uint8_t *)bytes, size, true);
}

int drv_method_find(const struct abi *abi, struct drv_method_list *list, uint32_t offset)
{
	for (; list->names[list->count]; list->count++)
		list->offsets[list->count] =
			(uint32_t)drv_const(abi, list->prefix, list->names[list->count]);
	for (size_t i = 0; i < list->count; i++)
		if (list->offsets[i] == offset)
			return (int)i;
	return -1;
}

uint64_t drv_work_address(const struct abi *abi, const char *upper_field, uint32_t upper,
			  uint32_t lower)
{
	return abi_bits_get(abi, upper_field, upper) << 32 | lower;
}

const char *drv_reduction_of(const struct abi *abi, const char *field, uint32_t word)
{
	static const char *const operations[] = { "MIN", "MAX", "XOR", "AND",
						  "OR",	 "ADD", "INC", "DEC" };
	static const char *const prefixes[] = { "_", "_I", "_RED_" };
	for (size_t i = 0; i < COUNT(operations) * COUNT(prefixes); i++) {
		const char *operation = operations[i / COUNT(prefixes)];
		char suffix[16];
		uint64_t code = 0;
		text_format(suffix, sizeof(suffix), "%s%s", prefixes[i % COUNT(prefixes)],
			    operation);
		if (drv_find_const(abi, field, suffix, &code) &&
		    code == abi_bits_get(abi, field, word))
			return operation;
	}
	return NULL;
}

static size_t payload_size(struct drv_semaphore semaphore)
{
	return semaphore.wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

bool drv_semaphore_is_aligned(struct drv_semaphore semaphore)
{
	size_t size = semaphore.stamped ? 2 * sizeof(uint64_t) : payload_size(semaphore);
	return semaphore.target.address % size == 0;
}

/* INC and DEC wrap around at the payload. */
static uint64_t reduce(struct drv_semaphore semaphore, uint64_t old)
{
	const char *operation = semaphore.reduction;
	uint64_t payload = semaphore.payload;
	uint64_t sign = semaphore.is_signed ? BIT(8 * payload_size(semaphore) - 1) : 0;
	bool old_is_less = (old ^ sign) < (payload ^ sign);
	if (!strcmp(operation, "MIN"))
		return old_is_less ? old : payload;
	if (!strcmp(operation, "MAX"))
		return old_is_less ? payload : old;
	if (!strcmp(operation, "XOR"))
		return old ^ payload;
	if (!strcmp(operation, "AND"))
		return old & payload;
	if (!strcmp(operation, "OR"))
		return old | payload;
	if (!strcmp(operation, "INC"))
		return old >= payload ? 0 : old + 1;
	if (!strcmp(operation, "DEC"))
		return !old || old > payload ? payload : old - 1;
	return old + payload;
}

/* With a stamp, the payload takes 64 bits whatever its size. It is written last. */
enum drv_step drv_semaphore_release(struct drv_channel *channel, struct drv_semaphore semaphore)
{
	uint64_t value = 0, time_ns = drv_timer_ns(channel->model, sim_now_ns());
	struct drv_target stamp = semaphore.target;
	stamp.address += sizeof(value);
	if (semaphore.reduction &&
	    !drv_work_read(channel, semaphore.target, &value, payload_size(semaphore)))
		return DRV_STEP_KILLED;
	if (!semaphore.wide)
		semaphore.payload &= UINT32_MAX;
	value = semaphore.reduction ? reduce(semaphore, value) : semaphore.payload;
	if (!semaphore.wide)
		value &= UINT32_MAX;
	bool written =
		(!semaphore.stamped || drv_work_write(channel, stamp, &time_ns, sizeof(time_ns))) &&
		drv_work_write(channel, semaphore.target, &value,
			       semaphore.stamped ? sizeof(value) : payload_size(semaphore));
	return written ? DRV_STEP_DONE : DRV_STEP_KILLED;
}
