// SPDX-License-Identifier: MIT
/* The firmware's version, heap, protected region and message history. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "sim/machine/condition.h"
#include "sim/rm/controls/firmware.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define HEAP_BYTES (96 * MIB)
#define BOOT_ALLOCATIONS 5200
#define ALLOCATION_BYTES 4096
#define OVERHEAD_BYTES 48
#define MAX_ENTRY_BYTES 64

/* Field numbers (g_nvdebug_pb.c, g_engines_pb.c). */
enum {
	DUMP_GPU_INFO = 3,
	GPU_INFO_ENG_GPU = 1,
	GPU_INFO_ENG_KGSP = 24,
	ENG_GPU_ID = 1,
	KGSP_CALLS = 1,
	KGSP_EVENTS = 2,
	ENTRY_FUNCTION = 1,
	ENTRY_START = 2,
	ENTRY_END = 3,
	ENTRY_DATA0 = 4,
	ENTRY_DATA1 = 5,
	ENTRY_SEQUENCE = 6,
};

static bool has_gsp(const struct drv_call *call)
{
	return sim_gpu_has_gsp(call->model->machine, call->gpu);
}

/* Whether the driver is that point release of its branch, or a later one. */
static bool is_at_least(const struct drv_call *call, const char *version)
{
	return strverscmp(call->model->machine->driver_version, version) >= 0;
}

static unsigned long release_of(const struct drv_call *call)
{
	return strtoul(strchr(call->model->machine->driver_version, '.') + 1, NULL, 10);
}

static drv_status get_features(struct drv_call *call)
{
	abi_set(call->params, "bValid", has_gsp(call));
	if (!has_gsp(call))
		return DRV_OK;
	abi_set(call->params, "gspFeatures",
		drv_choice(call->abi, "NV2080_CTRL_GSP_GET_FEATURES_UVM_ENABLED", "TRUE"));
	abi_set(call->params, "bDefaultGspRmGpu", true);
	abi_set_text(call->params, "firmwareVersion", call->model->machine->driver_version);
	return DRV_OK;
}

static uint64_t fill_snapshot(struct abi_view snapshot, uint64_t objects)
{
	uint64_t count = BOOT_ALLOCATIONS + objects;
	uint64_t allocated = count * (ALLOCATION_BYTES + OVERHEAD_BYTES);
	abi_set(snapshot, "allocatedSize", allocated);
	abi_set(snapshot, "usableSize", count * ALLOCATION_BYTES);
	abi_set(snapshot, "memTrackOverhead", count * OVERHEAD_BYTES);
	abi_set(snapshot, "allocationCount", count);
	return allocated;
}

static drv_status get_heap(struct drv_call *call)
{
	const struct drv_firmware *firmware = &drv_gpu_of(call->model, call->gpu)->firmware;
	if (!has_gsp(call))
		return DRV_NOT_SUPPORTED;
	if (abi_has(call->params, "gfid") && abi_get(call->params, "gfid"))
		return DRV_INVALID_ARGUMENT;
	fill_snapshot(abi_at(call->params, "current", 0), firmware->objects);
	uint64_t peak = fill_snapshot(abi_at(call->params, "peak", 0), firmware->peak_objects);
	abi_set(call->params, "managedSize", MAX(HEAP_BYTES, peak));
	drv_set_if_present(call->params, "largestFreeChunkSize", MAX(HEAP_BYTES, peak) - peak);
	return DRV_OK;
}

/* It lies just under the top of video memory (kernel_gsp_tu102.c). */
struct drv_wpr drv_wpr_of(const struct drv_call *call)
{
	if (!has_gsp(call))
		return (struct drv_wpr){ 0 };
	uint64_t top = (uint64_t)sim_or(call->gpu->memory.total, (int64_t)(1024 * MIB));
	uint64_t end = round_down(MAX(top, 256 * MIB), MIB) - MIB;
	return (struct drv_wpr){ .start = end - HEAP_BYTES - 64 * MIB, .end = end };
}

static drv_status get_wpr(struct drv_call *call)
{
	/* Branch 580 gained it in two lines of releases. */
	bool too_early = call->model->machine->driver_branch == 580 && release_of(call) < 126 &&
			 !(release_of(call) == 94 && is_at_least(call, "580.94.16"));
	if (too_early || !has_gsp(call))
		return DRV_NOT_SUPPORTED;
	struct drv_wpr wpr = drv_wpr_of(call);
	abi_set(call->params, "wpr1Start", 0);
	abi_set(call->params, "wpr1End", 0);
	abi_set(call->params, "wpr2Start", wpr.start);
	abi_set(call->params, "wpr2End", wpr.end);
	abi_set(call->params, "fbRegionOfWpr2Start", wpr.start - MIB);
	return DRV_OK;
}

/* From 590 this has the number that the WPR control had (kern_mem_sys_ctrl.c). */
static drv_status get_ugpu_memory(struct drv_call *call)
{
	struct sim_memory memory = sim_gpu_memory(call->gpu);
	if (!sim_has(memory.used) || !sim_has(memory.free))
		return DRV_NOT_SUPPORTED;
	memset(call->params.bytes, 0, call->params.type->size);
	abi_set(call->params, "totalMemory", (uint64_t)(memory.used + memory.free));
	abi_set(call->params, "freeMemory", (uint64_t)memory.free);
	return DRV_OK;
}

/* The dump */

struct dump_encoding {
	size_t size;
	uint8_t bytes[(2 * DRV_HISTORY_DEPTH + 2) * MAX_ENTRY_BYTES];
};

static void put_varint(struct dump_encoding *out, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		out->bytes[out->size++] = (uint8_t)(value | 0x80);
	out->bytes[out->size++] = (uint8_t)value;
}

static void put_number(struct dump_encoding *out, unsigned field, uint64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

/* Turns what was put from `start` on into a nested message. */
static void wrap(struct dump_encoding *out, unsigned field, size_t start)
{
	size_t length = out->size - start;
	uint8_t header[8];
	put_varint(out, field << 3 | 2);
	put_varint(out, length);
	size_t header_size = out->size - start - length;
	memcpy(header, out->bytes + start + length, header_size);
	memmove(out->bytes + start + header_size, out->bytes + start, length);
	memcpy(out->bytes + start, header, header_size);
}

static bool has_sequences(const struct drv_call *call)
{
	uint32_t branch = call->model->machine->driver_branch;
	return branch > 580 || (branch == 580 && release_of(call) >= 82) ||
	       (branch == 570 && release_of(call) >= 190);
}

static void put_history(struct dump_encoding *out, unsigned field,
			const struct drv_history *history, bool sequences)
{
	for (uint64_t age = 1; age <= MIN(history->count, DRV_HISTORY_DEPTH); age++) {
		const struct drv_message *message =
			&history->ring[(history->count - age) % DRV_HISTORY_DEPTH];
		size_t start = out->size;
		put_number(out, ENTRY_FUNCTION, message->function);
		if (sequences)
			put_number(out, ENTRY_SEQUENCE, message->sequence);
		put_number(out, ENTRY_START, message->start_us);
		put_number(out, ENTRY_END, message->end_us);
		put_number(out, ENTRY_DATA0, message->data[0]);
		put_number(out, ENTRY_DATA1, message->data[1]);
		wrap(out, field, start);
	}
}

/* The GPU's own part comes first, and takes a call to the firmware (nv_debug_dump.c). */
static drv_status encode_dump(struct drv_call *call, struct dump_encoding *out)
{
	struct sim_machine *machine = call->model->machine;
	if (machine->faults.busy_dumps) {
		machine->faults.busy_dumps--;
		return "NV_ERR_STATE_IN_USE";
	}
	uint64_t component = 0;
	if (!abi_find_const(call->abi, "NVDUMP_COMPONENT_ENG_KGSP", &component))
		return DRV_INVALID_ARGUMENT;
	if (abi_get(call->params, "component") != component)
		return DRV_NOT_SUPPORTED;
	if (!has_gsp(call))
		return "NV_ERR_MISSING_TABLE_ENTRY";
	out->size = 0;
	put_number(out, ENG_GPU_ID, call->gpu->gpu_id);
	wrap(out, GPU_INFO_ENG_GPU, 0);
	drv_firmware_call(call->model, call->gpu, "DUMP_PROTOBUF_COMPONENT", 0, 0);

	const struct drv_firmware *firmware = &drv_gpu_of(call->model, call->gpu)->firmware;
	size_t start = out->size;
	put_history(out, KGSP_CALLS, &firmware->calls, has_sequences(call));
	put_history(out, KGSP_EVENTS, &firmware->events, has_sequences(call));
	wrap(out, GPU_INFO_ENG_KGSP, start);
	wrap(out, DUMP_GPU_INFO, 0);
	return DRV_OK;
}

static drv_status get_dump_size(struct drv_call *call)
{
	struct dump_encoding dump;
	drv_status status = encode_dump(call, &dump);
	if (!status)
		abi_set(call->params, "size", dump.size);
	return status;
}

static drv_status get_dump(struct drv_call *call)
{
	uint64_t room = abi_get(call->params, "size"), address = abi_get(call->params, "pBuffer");
	/* (param_copy.c) */
	if (!room != !address || room > abi_const(call->abi, "RMAPI_PARAM_COPY_MAX_PARAMS_SIZE"))
		return DRV_INVALID_ARGUMENT;
	struct dump_encoding dump;
	drv_status status = encode_dump(call, &dump);
	if (status)
		return status;
	if (dump.size > room)
		return "NV_ERR_BUFFER_TOO_SMALL";
	abi_set(call->params, "size", dump.size);
	return drv_copy_out(call, address, dump.bytes, dump.size);
}

const struct drv_control_handler drv_firmware_controls[] = {
	{ "NV2080_CTRL_CMD_GSP_GET_FEATURES", get_features },
	{ "NV2080_CTRL_CMD_GSP_GET_RM_HEAP_STATS", get_heap },
	{ "NV2080_CTRL_CMD_FB_GET_WPR_REGION_INFO", get_wpr },
	{ "NV2080_CTRL_CMD_FB_GET_UGPU_MEMORY_INFO", get_ugpu_memory },
	{ "NV2080_CTRL_CMD_NVD_GET_DUMP_SIZE", get_dump_size },
	{ "NV2080_CTRL_CMD_NVD_GET_DUMP", get_dump },
	{ 0 },
};
