// SPDX-License-Identifier: MIT
/* The host's own methods, and the way of all others to their engines (clc56f.h). */
#include "lib/base/text.h"
#include "sim/rm/core/values.h"
#include "sim/rm/objects/engine_objects.h"
#include "sim/rm/objects/events.h"
#include "sim/rm/work/methods.h"
#include "sim/rm/work/userd.h"

#define EXECUTE "NVC56F_SEM_EXECUTE_"
#define OLD_EXECUTE "NVC56F_SEMAPHORED_"
#define MEMORY_OPERATION "NVC56F_MEM_OP_D_OPERATION"
#define BAD_METHOD "PBDMA_ERROR"

enum {
	FIRST_ENGINE_METHOD = 0x100,
	COPY_SUBCHANNEL = 4, /* those below it lead to GR, and those above it to software */
};

enum host_method {
	SEM_ADDR_LO,
	SEM_ADDR_HI,
	SEM_PAYLOAD_LO,
	SEM_PAYLOAD_HI,
	SEM_EXECUTE,
	SET_OBJECT,
	SEMAPHOREA,
	SEMAPHOREB,
	SEMAPHOREC,
	SEMAPHORED,
	NON_STALL_INTERRUPT,
	SET_REFERENCE,
	MEM_OP_D,
};

/* Those after MEM_OP_D have nothing to do where work runs in order and nothing is cached. */
static struct drv_method_list methods = {
	"NVC56F_",
	{ "SEM_ADDR_LO",
	  "SEM_ADDR_HI",
	  "SEM_PAYLOAD_LO",
	  "SEM_PAYLOAD_HI",
	  "SEM_EXECUTE",
	  "SET_OBJECT",
	  "SEMAPHOREA",
	  "SEMAPHOREB",
	  "SEMAPHOREC",
	  "SEMAPHORED",
	  "NON_STALL_INTERRUPT",
	  "SET_REFERENCE",
	  "MEM_OP_D",
	  "MEM_OP_A",
	  "MEM_OP_B",
	  "MEM_OP_C",
	  "NOP",
	  "WFI",
	  "YIELD",
	  "FB_FLUSH" },
};

enum acquire_condition {
	EQUAL,
	AT_LEAST,
	AT_LEAST_WRAPPING,
	ANY_BIT_SET,
	ANY_BIT_CLEAR,
};

static bool holds(enum acquire_condition condition, struct drv_semaphore semaphore, uint64_t value)
{
	uint64_t all = semaphore.wide ? UINT64_MAX : UINT32_MAX, payload = semaphore.payload & all;
	switch (condition) {
	case EQUAL:
		return value == payload;
	case AT_LEAST:
		return value >= payload;
	case AT_LEAST_WRAPPING:
		return ((value - payload) & all) <= all / 2;
	case ANY_BIT_SET:
		return value & payload;
	default:
		return ~(value | payload) & all;
	}
}

static enum drv_step refuse_address(struct drv_channel *channel, struct drv_semaphore semaphore)
{
	return drv_step_fail(channel, BAD_METHOD, "misaligned semaphore at 0x%jx",
			     (uintmax_t)semaphore.target.address);
}

static enum drv_step acquire(struct drv_channel *channel, struct drv_semaphore semaphore,
			     enum acquire_condition condition)
{
	uint64_t value = 0;
	semaphore.stamped = false;
	if (!drv_semaphore_is_aligned(semaphore))
		return refuse_address(channel, semaphore);
	if (!drv_work_read(channel, semaphore.target, &value,
			   semaphore.wide ? sizeof(value) : sizeof(uint32_t)))
		return DRV_STEP_KILLED;
	channel->waiting = !holds(condition, semaphore, value);
	return channel->waiting ? DRV_STEP_AGAIN : DRV_STEP_DONE;
}

/* The two sets of semaphore methods name their operations alike, but each lacks some. */
static enum drv_step operate(struct drv_channel *channel, struct drv_semaphore semaphore,
			     const char *prefix, uint32_t data)
{
	static const struct {
		const char *name;
		enum acquire_condition condition;
	} acquires[] = {
		{ "_ACQUIRE", EQUAL },
		{ "_ACQ_STRICT_GEQ", AT_LEAST },
		{ "_ACQ_CIRC_GEQ", AT_LEAST_WRAPPING },
		{ "_ACQ_GEQ", AT_LEAST_WRAPPING },
		{ "_ACQ_AND", ANY_BIT_SET },
		{ "_ACQ_NOR", ANY_BIT_CLEAR },
	};
	const struct abi *abi = channel->model->abi;
	char operation[48], reduction[48];
	text_format(operation, sizeof(operation), "%sOPERATION", prefix);
	text_format(reduction, sizeof(reduction), "%sREDUCTION", prefix);
	if (drv_field_is(abi, operation, "REDUCTION", data))
		semaphore.reduction = drv_reduction_of(abi, reduction, data);
	if (semaphore.reduction || drv_field_is(abi, operation, "RELEASE", data))
		return drv_semaphore_is_aligned(semaphore)
			       ? drv_semaphore_release(channel, semaphore)
			       : refuse_address(channel, semaphore);
	for (size_t i = 0; i < COUNT(acquires); i++) {
		uint64_t code = 0;
		if (drv_find_const(abi, operation, acquires[i].name, &code) &&
		    code == abi_bits_get(abi, operation, data))
			return acquire(channel, semaphore, acquires[i].condition);
	}
	return drv_step_fail(channel, BAD_METHOD, "illegal semaphore operation %08x", data);
}

static uint32_t word_address(uint32_t lower)
{
	return (uint32_t)round_down(lower, sizeof(lower));
}

static enum drv_step execute_semaphore(struct drv_channel *channel, uint32_t data)
{
	const struct abi *abi = channel->model->abi;
	const uint32_t *state = channel->host;
	const char *upper = channel->gpu->chip.architecture >= SIM_HOPPER
				    ? "NVC86F_SEM_ADDR_HI_OFFSET"
				    : "NVC56F_SEM_ADDR_HI_OFFSET";
	struct drv_semaphore semaphore = {
		.target.address = drv_work_address(abi, upper, state[SEM_ADDR_HI],
						   word_address(state[SEM_ADDR_LO])),
		.payload = (uint64_t)state[SEM_PAYLOAD_HI] << 32 | state[SEM_PAYLOAD_LO],
		.wide = drv_field_is(abi, EXECUTE "PAYLOAD_SIZE", "64BIT", data),
		.stamped = drv_field_is(abi, EXECUTE "RELEASE_TIMESTAMP", "EN", data),
		.is_signed = drv_field_is(abi, EXECUTE "REDUCTION_FORMAT", "SIGNED", data),
	};
	return operate(channel, semaphore, EXECUTE, data);
}

static enum drv_step execute_old_semaphore(struct drv_channel *channel, uint32_t data)
{
	const struct abi *abi = channel->model->abi;
	const uint32_t *state = channel->host;
	struct drv_semaphore semaphore = {
		.target.address =
			drv_work_address(abi, "NVC56F_SEMAPHOREA_OFFSET_UPPER", state[SEMAPHOREA],
					 word_address(state[SEMAPHOREB])),
		.payload = state[SEMAPHOREC],
		.stamped = drv_field_is(abi, OLD_EXECUTE "RELEASE_SIZE", "16BYTE", data),
		.is_signed = drv_field_is(abi, OLD_EXECUTE "FORMAT", "SIGNED", data),
	};
	return operate(channel, semaphore, OLD_EXECUTE, data);
}

static enum drv_step check_memory_operation(struct drv_channel *channel, uint32_t data)
{
	static const struct {
		const char *name;
		bool is_privileged;
		enum sim_architecture since;
	} operations[] = {
		{ MEMORY_OPERATION "_MEMBAR" },
		{ MEMORY_OPERATION "_MMU_TLB_INVALIDATE", .is_privileged = true },
		{ MEMORY_OPERATION "_MMU_TLB_INVALIDATE_TARGETED", .is_privileged = true },
		{ MEMORY_OPERATION "_L2_PEERMEM_INVALIDATE" },
		{ MEMORY_OPERATION "_L2_SYSMEM_INVALIDATE" },
		{ MEMORY_OPERATION "_L2_CLEAN_COMPTAGS" },
		{ MEMORY_OPERATION "_L2_FLUSH_DIRTY" },
		{ MEMORY_OPERATION "_L2_WAIT_FOR_SYS_PENDING_READS" },
		{ MEMORY_OPERATION "_ACCESS_COUNTER_CLR", .is_privileged = true },
		{ "NVC86F_MEM_OP_D_OPERATION_MMU_OPERATION", .since = SIM_HOPPER },
		{ "NVC96F_MEM_OP_D_OPERATION_L2_SYSMEM_NCOH_INVALIDATE", .since = SIM_BLACKWELL },
	};
	const struct abi *abi = channel->model->abi;
	for (size_t i = 0; i < COUNT(operations); i++) {
		const char *name = operations[i].name;
		if (abi_const(abi, name) != abi_bits_get(abi, MEMORY_OPERATION, data) ||
		    channel->gpu->chip.architecture < operations[i].since)
			continue;
		if (operations[i].is_privileged && !channel->may_manage_mmu)
			return drv_step_fail(channel, BAD_METHOD, "%s is privileged",
					     name + sizeof(MEMORY_OPERATION));
		return DRV_STEP_DONE;
	}
	return drv_step_fail(channel, BAD_METHOD, "illegal memory operation %08x", data);
}

/* On GR's runlist the subchannel picks the engine. On a copy engine's there is only one. */
static bool leads_to_copy(const struct drv_channel *channel, struct drv_method method)
{
	return method.subchannel == COPY_SUBCHANNEL || channel->group->bound.runlist;
}

static enum drv_step check_class(struct drv_channel *channel, struct drv_method method)
{
	bool copy = leads_to_copy(channel, method);
	uint64_t class =
		abi_bits_get(channel->model->abi, "NVC56F_SET_OBJECT_NVCLASS", method.data);
	for (const struct drv_object *child = channel->object->children; child;
	     child = child->sibling)
		if (child->class->id == class &&
		    child->kind == (copy ? &drv_copy_kind : &drv_graphics_kind))
			return DRV_STEP_DONE;
	if (copy)
		return drv_copy_fail(channel, "SET_OBJECT names a class that the channel lacks");
	return drv_step_fail(channel, "GR_CLASS_ERROR", "Class Error: no object of class %04jx",
			     (uintmax_t) class);
}

static enum drv_step pass_to_engine(struct drv_channel *channel, struct drv_method method)
{
	bool copy = leads_to_copy(channel, method);
	if (method.subchannel > COPY_SUBCHANNEL ||
	    !(copy ? channel->copy_objects : channel->graphics_objects))
		return drv_step_fail(channel, BAD_METHOD,
				     "no engine for method %04x on subchannel %u", method.offset,
				     method.subchannel);
	if (method.offset < FIRST_ENGINE_METHOD)
		return check_class(channel, method);
	return copy ? drv_copy_execute(channel, method) : drv_compute_execute(channel, method);
}

enum drv_step drv_host_execute(struct drv_channel *channel, struct drv_method method)
{
	if (method.offset >= FIRST_ENGINE_METHOD)
		return pass_to_engine(channel, method);
	int known = drv_method_find(channel->model->abi, &methods, method.offset);
	if (known < 0)
		return drv_step_fail(channel, BAD_METHOD, "illegal host method %04x",
				     method.offset);
	channel->host[known] = method.data;
	switch (known) {
	case SET_OBJECT:
		return pass_to_engine(channel, method);
	case SEM_EXECUTE:
		return execute_semaphore(channel, method.data);
	case SEMAPHORED:
		return execute_old_semaphore(channel, method.data);
	case MEM_OP_D:
		return check_memory_operation(channel, method.data);
	case SET_REFERENCE:
		drv_userd_report(channel, "Reference", method.data);
		return DRV_STEP_DONE;
	case NON_STALL_INTERRUPT:
		drv_events_interrupt(channel->model, channel->gpu, "FIFO_EVENT_MTHD");
		return DRV_STEP_DONE;
	default:
		return DRV_STEP_DONE;
	}
}
