// SPDX-License-Identifier: MIT
/* How engines reach memory: through the page tables, and as semaphores. */
#include <string.h>

#include "sim/rm/work/work.h"

bool rm_work_page_fault(struct rm_channel *channel, struct rm_target target, const char *type,
			bool write)
{
	char copy[32];
	text_format(copy, sizeof(copy), "CE%u HUBCLIENT_CE0", channel->copy_engine.instance);
	const char *engines[] = { [RM_HOST] = "HOST0 HUBCLIENT_HOST",
				  [RM_COPY] = copy,
				  [RM_COMPUTE] = "GRAPHICS HUBCLIENT_FE" };
	rm_channel_page_fault(channel, engines[target.unit], target.address, type, write);
	return false;
}

/* What lies at an address, up to the end of its mapping or allocation. */
struct extent {
	const struct rm_storage *storage;
	uint64_t offset, size;
	bool read_only;
};

static struct extent translate(const struct rm_channel *channel, struct rm_target target)
{
	const struct rm_range *range =
		rm_ranges_find(target.heap ? target.heap : &channel->space->pages, target.address);
	if (!range)
		return (struct extent){ 0 };
	struct extent extent = { .offset = target.address - range->start,
				 .size = rm_range_end(range) - target.address };
	if (target.heap) {
		extent.storage = (const struct rm_storage *)range;
	} else {
		const struct rm_gpu_mapping *mapping = (const struct rm_gpu_mapping *)range;
		extent.storage = mapping->storage;
		extent.offset += mapping->offset;
		extent.read_only = mapping->read_only;
	}
	return extent;
}

static bool transfer(struct rm_channel *channel, struct rm_target target, uint8_t *bytes,
		     size_t size, bool write)
{
	struct sim_gpu_state *state = &channel->gpu->state;
	channel->budget -= (int64_t)size;
	for (size_t step = 0; size; target.address += step, bytes += step, size -= step) {
		struct extent extent = translate(channel, target);
		if (!extent.storage)
			return rm_work_page_fault(
				channel, target,
				rm_space_has_table(channel->space, target.address) ? "PTE" : "PDE",
				write);
		if (write && extent.read_only)
			return rm_work_page_fault(channel, target, "RO_VIOLATION", write);
		step = MIN(size, extent.size);
		if (write ? !rm_storage_write(extent.storage, extent.offset, bytes, step)
			  : !rm_storage_read(extent.storage, extent.offset, bytes, step))
			return rm_work_page_fault(channel, target, "PTE", write);
		if (extent.storage->place != RM_VIDEO && channel->gpu->c2c != 1)
			*(write ? &state->copied_tx_bytes : &state->copied_rx_bytes) +=
				(int64_t)step;
	}
	return true;
}

bool rm_work_read(struct rm_channel *channel, struct rm_target from, void *bytes, size_t size)
{
	return transfer(channel, from, bytes, size, false);
}

bool rm_work_write(struct rm_channel *channel, struct rm_target to, const void *bytes, size_t size)
{
	return transfer(channel, to, (uint8_t *)bytes, size, true);
}

int rm_method_find(const struct abi *abi, struct rm_method_list *list, uint32_t offset)
{
	for (; list->names[list->count]; list->count++)
		list->offsets[list->count] =
			(uint32_t)rm_const(abi, list->prefix, list->names[list->count]);
	for (size_t i = 0; i < list->count; i++)
		if (list->offsets[i] == offset)
			return (int)i;
	return -1;
}

uint64_t rm_work_address(const struct abi *abi, const char *upper_field, uint32_t upper,
			 uint32_t lower)
{
	return abi_bits_get(abi, upper_field, upper) << 32 | lower;
}

const char *rm_reduction_of(const struct abi *abi, const char *field, uint32_t word)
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
		if (rm_find_const(abi, field, suffix, &code) &&
		    code == abi_bits_get(abi, field, word))
			return operation;
	}
	return NULL;
}

static size_t payload_size(struct rm_semaphore semaphore)
{
	return semaphore.wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

bool rm_semaphore_is_aligned(struct rm_semaphore semaphore)
{
	size_t size = semaphore.stamped ? 2 * sizeof(uint64_t) : payload_size(semaphore);
	return semaphore.target.address % size == 0;
}

/* INC and DEC wrap around at the payload. */
static uint64_t reduce(struct rm_semaphore semaphore, uint64_t old)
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
enum rm_step rm_semaphore_release(struct rm_channel *channel, struct rm_semaphore semaphore)
{
	uint64_t value = 0, time_ns = rm_timer_ns(channel->model, sim_now_ns());
	struct rm_target stamp = semaphore.target;
	stamp.address += sizeof(value);
	if (semaphore.reduction &&
	    !rm_work_read(channel, semaphore.target, &value, payload_size(semaphore)))
		return RM_STEP_KILLED;
	if (!semaphore.wide)
		semaphore.payload &= UINT32_MAX;
	value = semaphore.reduction ? reduce(semaphore, value) : semaphore.payload;
	if (!semaphore.wide)
		value &= UINT32_MAX;
	bool written =
		(!semaphore.stamped || rm_work_write(channel, stamp, &time_ns, sizeof(time_ns))) &&
		rm_work_write(channel, semaphore.target, &value,
			      semaphore.stamped ? sizeof(value) : payload_size(semaphore));
	return written ? RM_STEP_DONE : RM_STEP_KILLED;
}
