// SPDX-License-Identifier: MIT
#include "lib/api/info.h"

#include "lib/base/text.h"

const char *rmt_version(void)
{
	return RMTOOL_VERSION;
}

void gpu_info_fill(struct rmt_gpu_info *info, const struct gpu *gpu, const char *driver_version)
{
	*info = (struct rmt_gpu_info){ .index = gpu->index,
				       .minor = gpu->minor,
				       .state = gpu->state };
	format_pci_address(info->pci_address, gpu->address);
	text_copy(info->uuid, sizeof(info->uuid), gpu->uuid);
	text_copy(info->name, sizeof(info->name), gpu->name);
	text_copy(info->driver_version, sizeof(info->driver_version), driver_version);
}

enum rmt_status gpus_find(struct inventory *inventory, bool identify, struct rmt_error *err)
{
	enum rmt_status status = inventory_scan(inventory, err);
	if (status)
		return status;
	for (size_t i = 0; (identify || !inventory->has_rm) && i < inventory->count; i++) {
		struct gpu *gpu = &inventory->gpus[i];
		if (gpu->index >= 0 && gpu->state != RMT_STATE_ASLEEP)
			gpu_identify(gpu);
	}
	inventory_number(inventory);
	return inventory_require_gpu(inventory, err);
}

enum rmt_status rmt_gpu_list_sized(struct rmt_gpu_info *gpus, size_t capacity, size_t *count,
				   struct rmt_error *err)
{
	struct inventory inventory;
	enum rmt_status status = gpus_find(&inventory, true, err);
	*count = 0;
	for (size_t i = 0; !status && i < inventory.count; i++)
		if (inventory.gpus[i].index >= 0 && *count < capacity)
			gpu_info_fill(&gpus[(*count)++], &inventory.gpus[i],
				      inventory.driver_version);
	return status;
}
