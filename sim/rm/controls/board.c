// SPDX-License-Identifier: MIT
/* Controls about the board and its InfoROM, which the firmware answers (ctrl2080gpu.h). */
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "sim/rm/controls/handlers.h"
#include "sim/rm/core/values.h"

#define ENCRYPTION "FB_QUERY_DRAM_ENCRYPTION_"

/* "2330-885-A1" is the device id, the chip's SKU, and its major and minor revision. */
static drv_status get_chip_details(struct drv_call *call)
{
	char *sku, *end;
	unsigned long device_id = strtoul(call->gpu->texts.gpu_part_number, &sku, 16);
	const char *dash = *sku == '-' ? strchr(++sku, '-') : NULL;
	size_t size = 0;
	uint8_t *bytes = abi_bytes(call->params, "chipSku", &size);
	if (!dash || (size_t)(dash - sku) > size)
		return DRV_NOT_SUPPORTED;
	unsigned long revision = strtoul(dash + 1, &end, 16);
	if (*end)
		return DRV_NOT_SUPPORTED;
	memset(bytes, 0, size);
	memcpy(bytes, sku, (size_t)(dash - sku));
	abi_set(call->params, "pciDevId", device_id);
	abi_set(call->params, "chipMajor", revision >> 4);
	abi_set(call->params, "chipMinor", revision & 0xf);
	return DRV_OK;
}

static drv_status get_image_version(struct drv_call *call)
{
	if (!call->gpu->texts.inforom_image[0])
		return DRV_NOT_SUPPORTED;
	abi_set_text(call->params, "version", call->gpu->texts.inforom_image);
	return DRV_OK;
}

static drv_status get_object_version(struct drv_call *call)
{
	static const char *const types[SIM_INFOROM_OBJECTS] = { "OEM", "ECC", "PWR" };
	size_t size = 0;
	const uint8_t *type = abi_bytes(call->params, "objectType", &size);
	for (size_t i = 0; i < COUNT(types); i++) {
		char *dot;
		unsigned long version = strtoul(call->gpu->texts.inforom_objects[i], &dot, 10);
		if (memcmp(type, types[i], size) != 0 || *dot != '.')
			continue;
		abi_set(call->params, "version", version);
		abi_set(call->params, "subversion", strtoul(dot + 1, NULL, 10));
		return DRV_OK;
	}
	return DRV_NOT_SUPPORTED;
}

/* Sets a member to the constant that is `prefix` and then ENABLED or DISABLED. */
static drv_status give_switch(struct drv_call *call, const char *member, const char *prefix,
			      sim_value on)
{
	if (!sim_has(on))
		return DRV_NOT_SUPPORTED;
	abi_set(call->params, member, drv_const(call->abi, prefix, on ? "ENABLED" : "DISABLED"));
	return DRV_OK;
}

static drv_status get_encryption_support(struct drv_call *call)
{
	return give_switch(call, "isSupported", "NV2080_CTRL_CMD_" ENCRYPTION "INFOROM_SUPPORT_",
			   sim_has(call->gpu->details.dram_encryption));
}

static drv_status get_encryption(struct drv_call *call)
{
	return give_switch(call, "currentStatus", "NV2080_CTRL_CMD_" ENCRYPTION "STATUS_",
			   call->gpu->details.dram_encryption);
}

static drv_status get_pending_encryption(struct drv_call *call)
{
	return give_switch(call, "currentConfiguration",
			   "NV2080_CTRL_" ENCRYPTION "PENDING_CONFIGURATION_",
			   call->gpu->details.pending_dram_encryption);
}

const struct drv_control_handler drv_board_controls[] = {
	{ "NV2080_CTRL_CMD_GPU_GET_CHIP_DETAILS", get_chip_details },
	{ "NV2080_CTRL_CMD_GPU_GET_INFOROM_IMAGE_VERSION", get_image_version },
	{ "NV2080_CTRL_CMD_GPU_GET_INFOROM_OBJECT_VERSION", get_object_version },
	{ "NV2080_CTRL_CMD_" ENCRYPTION "INFOROM_SUPPORT", get_encryption_support },
	{ "NV2080_CTRL_CMD_" ENCRYPTION "STATUS", get_encryption },
	{ "NV2080_CTRL_CMD_" ENCRYPTION "PENDING_CONFIGURATION", get_pending_encryption },
	{ 0 },
};
