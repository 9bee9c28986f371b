// SPDX-License-Identifier: MIT
/* Messages to and from the firmware: their history, and the profiler (kernel_gsp.c, rpc.c). */
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/machine/attach.h"
#include "sim/rm/core/values.h"

#define MAX_PROFILED (1 << 22) /* the real list has no bound */
#define BURST_SPACING_NS (200 * (uint64_t)MICROSECOND)

static struct drv_firmware *firmware_of(struct drv_model *model, const struct sim_gpu *gpu)
{
	bool runs = gpu && gpu->state.started && sim_gpu_has_gsp(model->machine, gpu);
	return runs && !model->predates_tables ? &drv_gpu_of(model, gpu)->firmware : NULL;
}

static uint64_t last_end_us(const struct drv_history *history)
{
	return history->count ? history->ring[(history->count - 1) % DRV_HISTORY_DEPTH].end_us : 0;
}

/* Messages never overlap, so one that follows another closely is shorter. */
static struct drv_message add(const struct drv_model *model, struct drv_history *history,
			      struct drv_message message, uint64_t end_ns)
{
	uint64_t end_us = drv_timer_ns(model, end_ns) / MICROSECOND;
	uint64_t usual_us = 20 + (message.function + message.data[0]) % 61;
	uint64_t length_us = usual_us * (history->count % 16 == 15 ? 4 : 1);
	message.start_us = MAX(end_us - length_us, last_end_us(history));
	message.end_us = MAX(end_us, message.start_us + 1);
	history->ring[history->count++ % DRV_HISTORY_DEPTH] = message;
	return message;
}

static void profile(struct drv_profiler *profiler, struct drv_message message)
{
	if (profiler->count == profiler->room && profiler->room < MAX_PROFILED) {
		size_t room = MAX(2 * profiler->room, 256);
		struct drv_message *entries = realloc(profiler->entries, room * sizeof(*entries));
		if (!entries)
			return;
		profiler->entries = entries;
		profiler->room = room;
	}
	if (profiler->count < profiler->room)
		profiler->entries[profiler->count++] = message;
}

static void add_call(struct drv_model *model, struct drv_firmware *firmware, const char *function,
		     uint64_t data0, uint64_t data1, uint64_t end_ns)
{
	struct drv_message message = {
		.function = (uint32_t)drv_const(model->abi, "NV_VGPU_MSG_FUNCTION_", function),
		.sequence = (uint32_t)firmware->calls.count,
		.data = { (uint32_t)data0, (uint32_t)data1 },
	};
	message = add(model, &firmware->calls, message, end_ns);
	model->rpc_count++;
	if (model->profiler.on)
		profile(&model->profiler, message);
}

void drv_firmware_call(struct drv_model *model, const struct sim_gpu *gpu, const char *function,
		       uint64_t data0, uint64_t data1)
{
	struct drv_firmware *firmware = firmware_of(model, gpu);
	if (firmware)
		add_call(model, firmware, function, data0, data1, sim_now_ns());
}

void drv_firmware_event(struct drv_model *model, const struct sim_gpu *gpu, const char *event,
			uint64_t data0, uint64_t data1)
{
	struct drv_firmware *firmware = firmware_of(model, gpu);
	if (!firmware)
		return;
	struct drv_message message = {
		.function = (uint32_t)drv_const(model->abi, "NV_VGPU_MSG_EVENT_", event),
		.data = { (uint32_t)data0, (uint32_t)data1 },
	};
	add(model, &firmware->events, message, sim_now_ns());
}

void drv_firmware_object_made(struct drv_model *model, const struct drv_object *object)
{
	struct drv_firmware *firmware = firmware_of(model, object->gpu);
	if (!firmware)
		return;
	firmware->objects++;
	firmware->peak_objects = MAX(firmware->peak_objects, firmware->objects);
	drv_firmware_call(model, object->gpu, "GSP_RM_ALLOC", object->class->id,
			  object->class->size);
}

void drv_firmware_object_freed(struct drv_model *model, const struct drv_object *object)
{
	struct drv_firmware *firmware = firmware_of(model, object->gpu);
	if (!firmware)
		return;
	firmware->objects -= firmware->objects > 0;
	drv_firmware_call(model, object->gpu, "FREE", object->handle, object->parent->handle);
}

/* What a monitor would ask: three in four calls are the first control. */
static void add_foreign_call(struct drv_model *model, struct drv_firmware *firmware,
			     uint64_t end_ns)
{
	const struct abi_control *control = abi_control(
		model->abi, firmware->calls.count % 4 ? "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE"
						      : "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS");
	add_call(model, firmware, "GSP_RM_CONTROL", control->id, control->size, end_ns);
}

static void follow_load(struct drv_model *model, struct drv_firmware *firmware, uint32_t rate,
			uint64_t now_ns)
{
	if (rate != firmware->load_rate)
		firmware->next_load_ns = now_ns;
	firmware->load_rate = rate;
	for (; rate && firmware->next_load_ns <= now_ns; firmware->next_load_ns += SECOND / rate)
		add_foreign_call(model, firmware, firmware->next_load_ns);
}

static void follow_burst(struct drv_model *model, struct drv_firmware *firmware, uint32_t count,
			 uint64_t now_ns)
{
	uint64_t last_ns = last_end_us(&firmware->calls) * MICROSECOND;
	uint64_t wall_ns = MAX(drv_timer_ns(model, now_ns), last_ns);
	uint64_t spacing_ns = MIN(BURST_SPACING_NS, (wall_ns - last_ns) / count);
	while (count-- > 0)
		add_foreign_call(model, firmware, now_ns - count * spacing_ns);
}

/* Every GPU adds to the profiler's one list, and no lock guards it (rpc.c). */
void drv_profiler_count_race(struct drv_model *model)
{
	uint32_t running = 0;
	for (uint32_t i = 0; i < model->machine->gpu_count; i++)
		running += firmware_of(model, &model->machine->gpus[i]) != NULL;
	bool racing = model->profiler.on && running > 1;
	model->profiler.races += racing && !model->profiler.racing;
	model->profiler.racing = racing;
}

void drv_firmware_follow(struct drv_model *model, uint64_t now_ns)
{
	for (uint32_t i = 0; i < model->machine->gpu_count; i++) {
		struct sim_gpu *gpu = &model->machine->gpus[i];
		struct drv_firmware *firmware = firmware_of(model, gpu);
		if (!firmware) {
			if (model->gpus[i].firmware.booted)
				model->gpus[i].firmware = (struct drv_firmware){ 0 };
			continue;
		}
		if (!firmware->booted) {
			firmware->booted = true;
			add_call(model, firmware, "GSP_SET_SYSTEM_INFO", 0, 0, now_ns);
			drv_firmware_event(model, gpu, "GSP_INIT_DONE", 0, 0);
			add_call(model, firmware, "GET_GSP_STATIC_INFO", 0, 0, now_ns);
		}
		bool answers = !gpu->state.asleep && !gpu->state.lost && !gpu->state.hung;
		follow_load(model, firmware, answers ? gpu->state.rpc_rate : 0, now_ns);
		if (answers && gpu->state.rpc_burst)
			follow_burst(model, firmware, atomic_exchange(&gpu->state.rpc_burst, 0),
				     now_ns);
	}
	drv_profiler_count_race(model);
}
