// SPDX-License-Identifier: MIT
#include "lib/gpu/thermal.h"

#include "lib/base/util.h"

enum {
	MAX_SENSORS = 8
};

/* An instruction that takes an index and gives one number. */
struct instruction {
	const char *opcode, *input, *output;
};

static const struct instruction count_sensors = {
	"NV2080_CTRL_THERMAL_SYSTEM_GET_INFO_SENSORS_AVAILABLE_OPCODE", NULL,
	"operands.getInfoSensorsAvailable.availableSensors"
};
static const struct instruction find_target = {
	"NV2080_CTRL_THERMAL_SYSTEM_GET_INFO_SENSOR_TARGET_OPCODE",
	"operands.getInfoSensorTarget.sensorIndex", "operands.getInfoSensorTarget.targetIndex"
};
static const struct instruction name_target = {
	"NV2080_CTRL_THERMAL_SYSTEM_GET_INFO_TARGET_TYPE_OPCODE",
	"operands.getInfoTargetType.targetIndex", "operands.getInfoTargetType.type"
};
static const struct instruction read_sensor = {
	"NV2080_CTRL_THERMAL_SYSTEM_GET_STATUS_SENSOR_READING_OPCODE",
	"operands.getStatusSensorReading.sensorIndex", "operands.getStatusSensorReading.value"
};

static enum rmt_status execute(const struct rm_device *device, const struct instruction *what,
			       int64_t input, int64_t *output, struct rmt_error *err)
{
	const struct abi *abi = device->rm.abi;
	struct rm_control control;
	struct abi_view params = rm_control_prepare(&control, &device->rm,
						    "NV2080_CTRL_CMD_THERMAL_SYSTEM_EXECUTE_V2");
	if (!control.control)
		return fail(err, RMT_ERR_NOT_SUPPORTED, "this driver has no thermal control");
	struct abi_view instruction = abi_at(params, "instructionList", 0);
	abi_set(params, "clientAPIVersion", abi_const(abi, "THERMAL_SYSTEM_API_VER"));
	abi_set(params, "clientAPIRevision", abi_const(abi, "THERMAL_SYSTEM_API_REV"));
	abi_set(params, "clientInstructionSizeOf", instruction.type->size);
	abi_set(params, "instructionListSize", 1);
	abi_set(instruction, "opcode", abi_const(abi, what->opcode));
	if (what->input)
		abi_set(instruction, what->input, input);
	enum rmt_status status = rm_control_send(&control, device->subdevice, err);
	if (!status && (!abi_get(instruction, "executed") || abi_get(instruction, "result")))
		return fail(err, RMT_ERR_FAILED, "the driver refused %s", what->opcode);
	*output = (int64_t)abi_get(instruction, what->output);
	return status;
}

enum rmt_status thermal_read_gpu(const struct rm_device *device, int *celsius,
				 struct rmt_error *err)
{
	int64_t sensors = 0;
	enum rmt_status status = execute(device, &count_sensors, 0, &sensors, err);
	for (int64_t sensor = 0; !status && sensor < MIN(sensors, MAX_SENSORS); sensor++) {
		int64_t answer = 0;
		status = execute(device, &find_target, sensor, &answer, err);
		if (!status)
			status = execute(device, &name_target, answer, &answer, err);
		if (status ||
		    (uint64_t)answer !=
			    abi_const(device->rm.abi, "NV2080_CTRL_THERMAL_SYSTEM_TARGET_GPU"))
			continue;
		status = execute(device, &read_sensor, sensor, &answer, err);
		*celsius = (int)answer;
		return status;
	}
	return status ? status : fail(err, RMT_ERR_NOT_SUPPORTED, "no sensor measures the GPU");
}
