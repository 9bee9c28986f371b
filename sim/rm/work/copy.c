// SPDX-License-Identifier: MIT
/* The copy engine, for memory in pitch layout (clc7b5.h). */
#include <string.h>

#include "lib/base/text.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/work/methods.h"

#define LAUNCH "NVC7B5_LAUNCH_DMA_"
#define REMAP "NVC7B5_SET_REMAP_COMPONENTS_"

enum {
	CHUNK = 256 * KIB,
	COMPONENTS = 4,
	LARGEST_ELEMENT = COMPONENTS * sizeof(uint32_t),
};

enum copy_method {
	OFFSET_IN_UPPER,
	OFFSET_IN_LOWER,
	OFFSET_OUT_UPPER,
	OFFSET_OUT_LOWER,
	LINE_LENGTH_IN,
	LAUNCH_DMA,
	SEMAPHORE_A,
	SEMAPHORE_B,
	SEMAPHORE_PAYLOAD,
	SEMAPHORE_PAYLOAD_UPPER,
	PITCH_IN,
	PITCH_OUT,
	LINE_COUNT,
	REMAP_CONST_A,
	REMAP_CONST_B,
	REMAP_COMPONENTS,
	SRC_PHYS_MODE,
	DST_PHYS_MODE,
};

static struct drv_method_list methods = {
	"NVC7B5_",
	{ "OFFSET_IN_UPPER",
	  "OFFSET_IN_LOWER",
	  "OFFSET_OUT_UPPER",
	  "OFFSET_OUT_LOWER",
	  "LINE_LENGTH_IN",
	  "LAUNCH_DMA",
	  "SET_SEMAPHORE_A",
	  "SET_SEMAPHORE_B",
	  "SET_SEMAPHORE_PAYLOAD",
	  "SET_SEMAPHORE_PAYLOAD_UPPER",
	  "PITCH_IN",
	  "PITCH_OUT",
	  "LINE_COUNT",
	  "SET_REMAP_CONST_A",
	  "SET_REMAP_CONST_B",
	  "SET_REMAP_COMPONENTS",
	  "SET_SRC_PHYS_MODE",
	  "SET_DST_PHYS_MODE",
	  "NOP",
	  "PM_TRIGGER",
	  "PM_TRIGGER_END" },
};

/* A launch, taken apart. Without remapping, an element is a byte. */
struct copy_transfer {
	struct drv_target from, to;
	uint64_t line_elements, lines;
	size_t size_in, size_out; /* of an element */
	bool remaps, reads, keeps; /* whether it needs the source, and the old destination */
	size_t component_size;
	uint64_t sources[COMPONENTS]; /* of each component, coded as DST_X is */
};

enum drv_step drv_copy_fail(struct drv_channel *channel, const char *cause)
{
	char xid[16];
	text_format(xid, sizeof(xid), "CE%u_ERROR", channel->copy_engine.instance);
	return drv_step_fail(channel, xid, "%s", cause);
}

static bool launches(const struct drv_channel *channel, const char *field, const char *choice)
{
	return drv_field_is(channel->model->abi, field, choice, channel->copy[LAUNCH_DMA]);
}

static struct drv_target target_at(const struct drv_channel *channel, enum copy_method upper)
{
	const char *field = channel->gpu->chip.architecture >= SIM_HOPPER
				    ? "NVC8B5_OFFSET_OUT_UPPER_UPPER"
				    : "NVC7B5_OFFSET_OUT_UPPER_UPPER";
	return (struct drv_target){ DRV_COPY, drv_work_address(channel->model->abi, field,
							       channel->copy[upper],
							       channel->copy[upper + 1]) };
}

static const struct drv_ranges *heap_of(struct drv_channel *channel, enum copy_method mode)
{
	struct drv_model *model = channel->model;
	bool video = drv_field_is(model->abi, "NVC7B5_SET_SRC_PHYS_MODE_TARGET", "LOCAL_FB",
				  channel->copy[mode]);
	return video ? &drv_gpu_of(model, channel->gpu)->video_heap : &model->system_heap;
}

static uint64_t source_code(const struct abi *abi, const char *source)
{
	return drv_const(abi, REMAP "DST_X_", source);
}

/* The fields count from one. */
static bool describe_remap(const struct drv_channel *channel, struct copy_transfer *transfer)
{
	static const char *const fields[COMPONENTS] = { REMAP "DST_X", REMAP "DST_Y", REMAP "DST_Z",
							REMAP "DST_W" };
	const struct abi *abi = channel->model->abi;
	uint32_t word = channel->copy[REMAP_COMPONENTS];
	size_t size = transfer->component_size =
		abi_bits_get(abi, REMAP "COMPONENT_SIZE", word) + 1;
	size_t count_in = abi_bits_get(abi, REMAP "NUM_SRC_COMPONENTS", word) + 1;
	size_t count_out = abi_bits_get(abi, REMAP "NUM_DST_COMPONENTS", word) + 1;
	transfer->size_in = count_in * size;
	transfer->size_out = count_out * size;
	transfer->reads = false;
	for (size_t i = 0; i < count_out && i < COMPONENTS; i++) {
		uint64_t source = transfer->sources[i] = abi_bits_get(abi, fields[i], word);
		transfer->reads |= source < COMPONENTS;
		transfer->keeps |= source == source_code(abi, "NO_WRITE");
		if ((source < COMPONENTS && source >= count_in) ||
		    source > source_code(abi, "NO_WRITE"))
			return false;
	}
	return true;
}

static bool names_a_peer(const struct drv_channel *channel, enum copy_method mode)
{
	return drv_field_is(channel->model->abi, "NVC7B5_SET_SRC_PHYS_MODE_TARGET", "PEERMEM",
			    channel->copy[mode]);
}

/* Returns what is wrong with the transfer, or NULL. */
static const char *describe(struct drv_channel *channel, struct copy_transfer *transfer)
{
	bool many_lines = launches(channel, LAUNCH "MULTI_LINE_ENABLE", "TRUE");
	*transfer = (struct copy_transfer){
		.from = target_at(channel, OFFSET_IN_UPPER),
		.to = target_at(channel, OFFSET_OUT_UPPER),
		.line_elements = channel->copy[LINE_LENGTH_IN],
		.lines = many_lines ? channel->copy[LINE_COUNT] : 1,
		.size_in = 1,
		.size_out = 1,
		.remaps = launches(channel, LAUNCH "REMAP_ENABLE", "TRUE"),
		.reads = true,
	};
	if (launches(channel, LAUNCH "SRC_TYPE", "PHYSICAL"))
		transfer->from.heap = heap_of(channel, SRC_PHYS_MODE);
	if (launches(channel, LAUNCH "DST_TYPE", "PHYSICAL"))
		transfer->to.heap = heap_of(channel, DST_PHYS_MODE);
	if ((transfer->from.heap || transfer->to.heap) && !channel->may_copy_physically)
		return "the channel may not use physical addresses";
	if ((transfer->from.heap && names_a_peer(channel, SRC_PHYS_MODE)) ||
	    (transfer->to.heap && names_a_peer(channel, DST_PHYS_MODE)))
		return "a peer's memory is not simulated";
	if (transfer->remaps && !describe_remap(channel, transfer))
		return "illegal SET_REMAP_COMPONENTS";
	if (!launches(channel, LAUNCH "DST_MEMORY_LAYOUT", "PITCH") ||
	    (transfer->reads && !launches(channel, LAUNCH "SRC_MEMORY_LAYOUT", "PITCH")))
		return "block-linear copies are not simulated";
	return NULL;
}

static void remap(const struct drv_channel *channel, const struct copy_transfer *transfer,
		  const uint8_t *in, uint8_t *out, size_t count)
{
	const struct abi *abi = channel->model->abi;
	size_t size = transfer->component_size;
	for (size_t place = 0; place < transfer->size_out / size; place++) {
		uint64_t source = transfer->sources[place];
		if (source == source_code(abi, "NO_WRITE"))
			continue;
		enum copy_method constant =
			source == source_code(abi, "CONST_A") ? REMAP_CONST_A : REMAP_CONST_B;
		const uint8_t *from = source < COMPONENTS
					      ? in + source * size
					      : (const uint8_t *)&channel->copy[constant];
		size_t stride = source < COMPONENTS ? transfer->size_in : 0;
		for (size_t i = 0; i < count; i++)
			memcpy(out + i * transfer->size_out + place * size, from + i * stride,
			       size);
	}
}

/* Counts a launch toward the `fail-copy` fault. */
static bool is_doomed(const struct drv_channel *channel)
{
	_Atomic uint32_t *left = &channel->model->machine->faults.copies_until_failure;
	uint32_t count = *left;
	while (count && !atomic_compare_exchange_weak(left, &count, count - 1))
		continue;
	if (count == 1)
		channel->model->machine->faults.copy_failed = true;
	return count == 1;
}

static bool move_chunk(struct drv_channel *channel, const struct copy_transfer *transfer)
{
	static uint8_t in[CHUNK], out[CHUNK];
	uint64_t line = channel->elements_copied / transfer->line_elements;
	uint64_t column = channel->elements_copied % transfer->line_elements;
	size_t most = transfer->remaps ? CHUNK / LARGEST_ELEMENT : CHUNK;
	size_t count = MIN(transfer->line_elements - column, most);
	struct drv_target from = transfer->from, to = transfer->to;
	from.address += line * channel->copy[PITCH_IN] + column * transfer->size_in;
	to.address += line * channel->copy[PITCH_OUT] + column * transfer->size_out;
	channel->model->copy_count += !channel->elements_copied;
	if (!channel->elements_copied && is_doomed(channel))
		return drv_work_page_fault(channel, to, "PTE", true);
	channel->elements_copied += count;
	if ((transfer->reads && !drv_work_read(channel, from, in, count * transfer->size_in)) ||
	    (transfer->keeps && !drv_work_read(channel, to, out, count * transfer->size_out)))
		return false;
	if (transfer->remaps)
		remap(channel, transfer, in, out, count);
	if (!drv_work_write(channel, to, transfer->remaps ? out : in, count * transfer->size_out))
		return false;
	channel->model->copied_bytes += count * transfer->size_out;
	return true;
}

/* A long copy takes several turns. */
static enum drv_step move(struct drv_channel *channel)
{
	struct copy_transfer transfer;
	const char *flaw = describe(channel, &transfer);
	if (flaw)
		return drv_copy_fail(channel, flaw);
	for (; channel->elements_copied < transfer.line_elements * transfer.lines;
	     channel->budget -= DRV_METHOD_COST) {
		if (channel->budget <= 0)
			return DRV_STEP_AGAIN;
		if (!move_chunk(channel, &transfer))
			return DRV_STEP_KILLED;
	}
	channel->elements_copied = 0;
	return DRV_STEP_DONE;
}

static enum drv_step release(struct drv_channel *channel)
{
	const uint32_t *state = channel->copy;
	struct drv_semaphore semaphore = {
		.target = target_at(channel, SEMAPHORE_A),
		.payload =
			(uint64_t)state[SEMAPHORE_PAYLOAD_UPPER] << 32 | state[SEMAPHORE_PAYLOAD],
		.wide = launches(channel, LAUNCH "SEMAPHORE_PAYLOAD_SIZE", "TWO_WORD"),
		.stamped =
			launches(channel, LAUNCH "SEMAPHORE_TYPE", "RELEASE_FOUR_WORD_SEMAPHORE"),
		.is_signed = launches(channel, LAUNCH "SEMAPHORE_REDUCTION_SIGN", "SIGNED"),
	};
	if (launches(channel, LAUNCH "SEMAPHORE_REDUCTION_ENABLE", "TRUE")) {
		semaphore.reduction = drv_reduction_of(
			channel->model->abi, LAUNCH "SEMAPHORE_REDUCTION", state[LAUNCH_DMA]);
		if (!semaphore.reduction)
			return drv_copy_fail(channel, "only integer reductions are simulated");
	}
	return drv_semaphore_is_aligned(semaphore) ? drv_semaphore_release(channel, semaphore)
						   : drv_copy_fail(channel, "misaligned semaphore");
}

/* They came with GA102's class: clc5b5.h and clc6b5.h lack them. */
static bool has_wide_semaphores(const struct drv_channel *channel)
{
	const struct sim_chip *chip = &channel->gpu->chip;
	return chip->architecture > SIM_AMPERE ||
	       (chip->architecture == SIM_AMPERE && chip->sm_minor > 0);
}

/* Any other launch is illegal, or a prefetch, a scrub, or a protected or encrypted copy. */
static bool is_plain_launch(const struct drv_channel *channel)
{
	const struct abi *abi = channel->model->abi;
	uint32_t word = channel->copy[LAUNCH_DMA];
	if (channel->gpu->chip.architecture >= SIM_HOPPER &&
	    abi_bits_get(abi, "NVC8B5_LAUNCH_DMA_COPY_TYPE", word))
		return false;
	if (launches(channel, LAUNCH "SEMAPHORE_PAYLOAD_SIZE", "TWO_WORD") &&
	    !has_wide_semaphores(channel))
		return false;
	return abi_bits_get(abi, LAUNCH "DATA_TRANSFER_TYPE", word) <=
		       abi_const(abi, LAUNCH "DATA_TRANSFER_TYPE_NON_PIPELINED") &&
	       abi_bits_get(abi, LAUNCH "INTERRUPT_TYPE", word) <=
		       abi_const(abi, LAUNCH "INTERRUPT_TYPE_NON_BLOCKING") &&
	       !launches(channel, LAUNCH "SEMAPHORE_TYPE", "RELEASE_CONDITIONAL_INTR_SEMAPHORE") &&
	       launches(channel, LAUNCH "VPRMODE", "VPR_NONE");
}

static enum drv_step launch(struct drv_channel *channel)
{
	if (!is_plain_launch(channel))
		return drv_copy_fail(channel, "this LAUNCH_DMA is illegal or not simulated");
	enum drv_step step = DRV_STEP_DONE;
	if (!launches(channel, LAUNCH "DATA_TRANSFER_TYPE", "NONE"))
		step = move(channel);
	if (step == DRV_STEP_DONE && !launches(channel, LAUNCH "SEMAPHORE_TYPE", "NONE"))
		step = release(channel);
	if (step == DRV_STEP_DONE && launches(channel, LAUNCH "INTERRUPT_TYPE", "NON_BLOCKING")) {
		char engine[16];
		text_format(engine, sizeof(engine), "CE%u", channel->copy_engine.instance);
		drv_events_interrupt(channel->model, channel->gpu, engine);
	}
	return step;
}

enum drv_step drv_copy_execute(struct drv_channel *channel, struct drv_method method)
{
	int known = drv_method_find(channel->model->abi, &methods, method.offset);
	if (known < 0 || (known == SEMAPHORE_PAYLOAD_UPPER && !has_wide_semaphores(channel))) {
		char cause[64];
		text_format(cause, sizeof(cause), "copy method %04x is illegal or not simulated",
			    method.offset);
		return drv_copy_fail(channel, cause);
	}
	channel->copy[known] = method.data;
	return known == LAUNCH_DMA ? launch(channel) : DRV_STEP_DONE;
}
