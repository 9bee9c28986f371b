// SPDX-License-Identifier: MIT
/* GR, as far as it runs no shader: inline copies to memory, and semaphores (clc6c0.h). */
#include "lib/base/text.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/work/methods.h"

#define LAUNCH "NVC6C0_LAUNCH_DMA_"
#define REPORT "NVC6C0_SET_REPORT_SEMAPHORE_D_"

enum compute_method {
	LOAD_INLINE_DATA,
	LINE_LENGTH_IN,
	LINE_COUNT,
	OFFSET_OUT_UPPER,
	OFFSET_OUT,
	PITCH_OUT,
	LAUNCH_DMA,
	I2M_SEMAPHORE_A,
	I2M_SEMAPHORE_B,
	I2M_SEMAPHORE_C,
	REPORT_SEMAPHORE_A,
	REPORT_SEMAPHORE_B,
	REPORT_SEMAPHORE_C,
	REPORT_SEMAPHORE_D,
	SEND_PCAS,
	SEND_PCAS2,
};

static struct drv_method_list methods = {
	"NVC6C0_",
	{ "LOAD_INLINE_DATA", "LINE_LENGTH_IN", "LINE_COUNT", "OFFSET_OUT_UPPER", "OFFSET_OUT",
	  "PITCH_OUT", "LAUNCH_DMA", "SET_I2M_SEMAPHORE_A", "SET_I2M_SEMAPHORE_B",
	  "SET_I2M_SEMAPHORE_C", "SET_REPORT_SEMAPHORE_A", "SET_REPORT_SEMAPHORE_B",
	  "SET_REPORT_SEMAPHORE_C", "SET_REPORT_SEMAPHORE_D", "SEND_SIGNALING_PCAS_B",
	  "SEND_SIGNALING_PCAS2_B" },
};

static enum drv_step fail(struct drv_channel *channel, const char *cause)
{
	return drv_step_fail(channel, "GR_EXCEPTION", "Graphics Exception: %s", cause);
}

static bool has_wide_addresses(const struct drv_channel *channel)
{
	return channel->gpu->chip.architecture >= SIM_HOPPER;
}

/* Both kinds have three methods in a row, and like fields in the word that sets them off. */
static enum drv_step release(struct drv_channel *channel, enum compute_method first,
			     const char *prefix, uint32_t word, bool stamped)
{
	const struct abi *abi = channel->model->abi;
	const uint32_t *state = channel->compute + first;
	char enable[64], operation[64], format[64];
	text_format(enable, sizeof(enable), "%sREDUCTION_ENABLE", prefix);
	text_format(operation, sizeof(operation), "%sREDUCTION_OP", prefix);
	text_format(format, sizeof(format), "%sREDUCTION_FORMAT", prefix);
	if (abi_bits_get(abi, enable, word) && !drv_field_is(abi, format, "SIGNED_32", word) &&
	    !drv_field_is(abi, format, "UNSIGNED_32", word))
		return fail(channel, "illegal reduction format");
	const char *upper = has_wide_addresses(channel)
				    ? "NVCBC0_SET_REPORT_SEMAPHORE_A_OFFSET_UPPER"
				    : "NVC6C0_SET_REPORT_SEMAPHORE_A_OFFSET_UPPER";
	struct drv_semaphore semaphore = {
		.target = { DRV_COMPUTE, drv_work_address(abi, upper, state[0], state[1]) },
		.payload = state[2],
		.stamped = stamped,
		.reduction = abi_bits_get(abi, enable, word)
				     ? drv_reduction_of(abi, operation, word)
				     : NULL,
		.is_signed = drv_field_is(abi, format, "SIGNED_32", word),
	};
	return drv_semaphore_is_aligned(semaphore) ? drv_semaphore_release(channel, semaphore)
						   : fail(channel, "misaligned semaphore");
}

static enum drv_step report(struct drv_channel *channel, uint32_t word)
{
	const struct abi *abi = channel->model->abi;
	if (!drv_field_is(abi, REPORT "OPERATION", "RELEASE", word))
		return fail(channel, "a semaphore trap");
	enum drv_step step =
		release(channel, REPORT_SEMAPHORE_A, REPORT, word,
			drv_field_is(abi, REPORT "STRUCTURE_SIZE", "FOUR_WORDS", word));
	if (step == DRV_STEP_DONE && abi_bits_get(abi, REPORT "AWAKEN_ENABLE", word))
		drv_events_interrupt(channel->model, channel->gpu, "GR0");
	return step;
}

static enum drv_step finish_if_complete(struct drv_channel *channel)
{
	const struct abi *abi = channel->model->abi;
	const uint32_t *state = channel->compute;
	uint32_t word = state[LAUNCH_DMA];
	channel->inline_open =
		channel->inline_bytes_written < (uint64_t)state[LINE_LENGTH_IN] * state[LINE_COUNT];
	if (channel->inline_open ||
	    !drv_field_is(abi, LAUNCH "COMPLETION_TYPE", "RELEASE_SEMAPHORE", word))
		return DRV_STEP_DONE;
	return release(channel, I2M_SEMAPHORE_A, LAUNCH, word,
		       drv_field_is(abi, LAUNCH "SEMAPHORE_STRUCT_SIZE", "FOUR_WORDS", word));
}

/* Each line starts with a new word. */
static enum drv_step load(struct drv_channel *channel, uint32_t data)
{
	const uint32_t *state = channel->compute;
	if (!channel->inline_open)
		return fail(channel, "inline data that no launch has asked for");
	uint64_t line = channel->inline_bytes_written / state[LINE_LENGTH_IN];
	uint64_t column = channel->inline_bytes_written % state[LINE_LENGTH_IN];
	size_t size = MIN(sizeof(data), state[LINE_LENGTH_IN] - column);
	const char *upper = has_wide_addresses(channel) ? "NVCBC0_OFFSET_OUT_UPPER_VALUE"
							: "NVC6C0_OFFSET_OUT_UPPER_VALUE";
	uint64_t start = drv_work_address(channel->model->abi, upper, state[OFFSET_OUT_UPPER],
					  state[OFFSET_OUT]);
	struct drv_target to = { DRV_COMPUTE, start + line * state[PITCH_OUT] + column };
	channel->inline_bytes_written += size;
	return drv_work_write(channel, to, &data, size) ? finish_if_complete(channel)
							: DRV_STEP_KILLED;
}

static bool is_defined_launch(const struct abi *abi, uint32_t word)
{
	return abi_bits_get(abi, LAUNCH "COMPLETION_TYPE", word) <=
		       abi_const(abi, LAUNCH "COMPLETION_TYPE_RELEASE_SEMAPHORE") &&
	       abi_bits_get(abi, LAUNCH "INTERRUPT_TYPE", word) <=
		       abi_const(abi, LAUNCH "INTERRUPT_TYPE_INTERRUPT");
}

/* Methods that are not listed set state that only shaders would use. */
enum drv_step drv_compute_execute(struct drv_channel *channel, struct drv_method method)
{
	const struct abi *abi = channel->model->abi;
	int known = drv_method_find(abi, &methods, method.offset);
	if (known == LOAD_INLINE_DATA)
		return load(channel, method.data);
	if (channel->inline_open)
		return fail(channel, "an inline copy is short of data");
	if (known >= 0)
		channel->compute[known] = method.data;
	switch (known) {
	case LAUNCH_DMA:
		if (!is_defined_launch(abi, method.data))
			return fail(channel, "illegal LAUNCH_DMA");
		if (!drv_field_is(abi, LAUNCH "DST_MEMORY_LAYOUT", "PITCH", method.data))
			return fail(channel, "block-linear copies are not simulated");
		channel->inline_bytes_written = 0;
		return finish_if_complete(channel);
	case REPORT_SEMAPHORE_D:
		return report(channel, method.data);
	case SEND_PCAS:
	case SEND_PCAS2:
		return fail(channel, "shaders are not simulated");
	default:
		return DRV_STEP_DONE;
	}
}
