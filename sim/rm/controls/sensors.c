// SPDX-License-Identifier: MIT
/* Controls that give utilisation, the P-state and temperatures (ctrl2080perf.h, ctrl2080thermal.h).
 */
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"
#include "sim/rm/page/encodings.h"

#define THERMAL "NV2080_CTRL_THERMAL_SYSTEM_"
#define SAMPLE_INTERVAL (SECOND / 6)

enum {
	COLDEST_READING = -256,
	HOTTEST_READING = 255,
};

static struct sim_reading read_now(const struct drv_call *call)
{
	struct sim_reading reading;
	sim_read(call->model->machine, call->gpu, call->now_ns, &reading);
	return reading;
}

static drv_status get_pstate(struct drv_call *call)
{
	struct sim_reading reading = read_now(call);
	if (!sim_has(drv_pstate_bit(&reading)))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, "currPstate", (uint64_t)drv_pstate_bit(&reading));
	return DRV_OK;
}

/* A full ring, whose oldest entry is at `tracker`. */
static drv_status get_samples(struct drv_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	if (sim_mig_in_use(call->gpu) || !sim_has(read_now(call).gpu_percent))
		return DRV_NOT_SUPPORTED;
	size_t size = 0, count = abi_count(call->params, "samples");
	uint8_t *samples = abi_bytes(call->params, "samples", &size);
	if (abi_get(call->params, "bufSize") != size ||
	    abi_get(call->params, "type") !=
		    abi_const(call->abi, "NV2080_CTRL_GPUMON_SAMPLE_TYPE_PERFMON_UTIL"))
		return DRV_INVALID_ARGUMENT;

	memset(samples, 0, size);
	uint64_t newest = (call->now_ns - machine->created_ns) / SAMPLE_INTERVAL + count;
	for (uint64_t number = newest + 1 - count; number <= newest; number++) {
		uint64_t time_ns = machine->created_ns + (number - count) * SAMPLE_INTERVAL;
		struct abi_view sample = abi_at(call->params, "samples", number % count);
		struct drv_section_source source = { .model = call->model, .gpu = call->gpu };
		sim_read(machine, call->gpu, number < count ? machine->created_ns : time_ns,
			 &source.reading);
		abi_set(sample, "base.timeStamp", drv_timer_ns(call->model, time_ns));
		drv_fill_sample(sample, number, &source, true);
	}
	abi_set(call->params, "count", count);
	abi_set(call->params, "tracker", (newest + 1) % count);
	return DRV_OK;
}

static drv_status get_video_use(struct drv_call *call)
{
	struct sim_reading reading = read_now(call);
	const struct drv_info engines[] = {
		{ "NVENC", reading.encoder_percent },
		{ "NVDEC", reading.decoder_percent },
		{ "NVJPG", reading.jpeg_percent },
		{ "NVOFA", reading.ofa_percent },
	};
	for (size_t i = 0; i < COUNT(engines); i++) {
		if (abi_get(call->params, "engineType") !=
		    drv_const(call->abi, "NV2080_CTRL_CMD_PERF_VID_ENG_", engines[i].name))
			continue;
		if (sim_mig_in_use(call->gpu) || !sim_has(engines[i].value))
			return DRV_NOT_SUPPORTED;
		abi_set(call->params, "clkPercentBusy", (uint64_t)engines[i].value);
		abi_set(call->params, "samplingPeriodUs", SAMPLE_INTERVAL / MICROSECOND);
		return DRV_OK;
	}
	return DRV_INVALID_ARGUMENT;
}

/* Each sensor has a target of its own, with the same index. */
struct sensors {
	struct drv_info targets[2];
	size_t count;
};

static bool has_opcode(struct abi_view instruction, const char *name)
{
	return abi_get(instruction, "opcode") == drv_const(instruction.abi, THERMAL, name);
}

static drv_status execute(struct abi_view instruction, const struct sensors *sensors)
{
	struct abi_view operands = abi_at(instruction, "operands", 0);
	/* The operands are a union, whose index always comes first. */
	size_t index = abi_get(operands, "getStatusSensorReading.sensorIndex");
	if (has_opcode(instruction, "GET_INFO_SENSORS_AVAILABLE_OPCODE")) {
		abi_set(operands, "getInfoSensorsAvailable.availableSensors", sensors->count);
	} else if (has_opcode(instruction, "GET_INFO_TARGETS_AVAILABLE_OPCODE")) {
		abi_set(operands, "getInfoTargetsAvailable.availableTargets", sensors->count);
	} else if (index >= sensors->count) {
		return DRV_INVALID_ARGUMENT;
	} else if (has_opcode(instruction, "GET_INFO_SENSOR_TARGET_OPCODE")) {
		abi_set(operands, "getInfoSensorTarget.targetIndex", index);
	} else if (has_opcode(instruction, "GET_INFO_TARGET_TYPE_OPCODE")) {
		abi_set(operands, "getInfoTargetType.type",
			drv_const(operands.abi, THERMAL "TARGET_", sensors->targets[index].name));
	} else if (has_opcode(instruction, "GET_INFO_SENSOR_READING_RANGE_OPCODE")) {
		abi_set(operands, "getInfoSensorReadingRange.minimum", (uint64_t)COLDEST_READING);
		abi_set(operands, "getInfoSensorReadingRange.maximum", HOTTEST_READING);
	} else if (has_opcode(instruction, "GET_STATUS_SENSOR_READING_OPCODE")) {
		abi_set(operands, "getStatusSensorReading.value",
			(uint64_t)sensors->targets[index].value);
	} else {
		return DRV_NOT_SUPPORTED;
	}
	return DRV_OK;
}

static drv_status execute_thermal(struct drv_call *call)
{
	struct abi_view params = call->params;
	size_t count = abi_get(params, "instructionListSize"), successes = 0;
	if (count > abi_count(params, "instructionList"))
		return DRV_INVALID_ARGUMENT;
	if (abi_get(params, "clientAPIVersion") != abi_const(call->abi, "THERMAL_SYSTEM_API_VER") ||
	    abi_get(params, "clientAPIRevision") !=
		    abi_const(call->abi, "THERMAL_SYSTEM_API_REV") ||
	    abi_get(params, "clientInstructionSizeOf") !=
		    abi_at(params, "instructionList", 0).type->size)
		return DRV_NOT_SUPPORTED;

	struct sim_reading reading = read_now(call);
	struct sensors sensors = { 0 };
	if (sim_has(reading.gpu_celsius))
		sensors.targets[sensors.count++] = (struct drv_info){ "GPU", reading.gpu_celsius };
	if (sim_has(reading.memory_celsius))
		sensors.targets[sensors.count++] =
			(struct drv_info){ "MEMORY", reading.memory_celsius };
	bool goes_on = abi_get(params, "executeFlags") &
		       abi_const(call->abi, THERMAL "EXECUTE_FLAGS_IGNORE_FAIL");
	for (size_t i = 0; i < count; i++) {
		struct abi_view instruction = abi_at(params, "instructionList", i);
		drv_status status = execute(instruction, &sensors);
		if (status && !goes_on)
			return status;
		abi_set(instruction, "executed", true);
		abi_set(instruction, "result", drv_status_code(call->abi, status));
		successes += !status;
	}
	abi_set(params, "successfulInstructions", successes);
	return DRV_OK;
}

/* The request is granted, but readings follow the machine's load alone. */
static drv_status boost(struct drv_call *call)
{
	return sim_has(call->gpu->busy.pstate) ? DRV_OK : DRV_NOT_SUPPORTED;
}

const struct drv_control_handler drv_sensor_controls[] = {
	{ "NV2080_CTRL_CMD_PERF_BOOST", boost },
	{ "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE", get_pstate },
	{ "NV2080_CTRL_CMD_PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2", get_samples },
	{ "NV2080_CTRL_CMD_PERF_GET_VID_ENG_PERFMON_SAMPLE", get_video_use },
	{ "NV2080_CTRL_CMD_THERMAL_SYSTEM_EXECUTE_V2", execute_thermal },
	{ 0 },
};
