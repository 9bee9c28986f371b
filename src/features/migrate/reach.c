// SPDX-License-Identifier: MIT
/* Whether the process itself may use the GPU that it is sent to. */
#include <stdlib.h>
#include <string.h>

#include "features/migrate/migration.h"
#include "lib/base/util.h"
#include "lib/gpu/visible_devices.h"
#include "lib/host/process.h"

uint32_t migration_present_gpus(const struct migration *move)
{
	const struct inventory *inventory = &move->targets.inventory;
	uint32_t present = 0;
	for (size_t i = 0; i < inventory->count; i++)
		if (host_process_has_node(move->pid, inventory->gpus[i].minor))
			present |= BIT(i);
	/* If it seems to have none, its /dev cannot be seen from here, so all count. */
	return present ? present : BIT(inventory->count) - 1;
}

static uint32_t opened_gpus(const struct migration *move)
{
	const struct inventory *inventory = &move->targets.inventory;
	uint32_t opened = 0;
	for (size_t i = 0; i < inventory->count; i++) {
		unsigned minor = inventory->gpus[i].minor;
		if (minor < 64 && move->before.open_nodes & BIT(minor))
			opened |= BIT(i);
	}
	return opened;
}

/* By default CUDA numbers the GPUs from the fastest down, and only CUDA knows that order. */
static enum rmt_status rank_by_speed(struct migration *move, struct cuda_view *view,
				     struct rmt_error *err)
{
	const struct inventory *inventory = &move->targets.inventory;
	bool is_mixed = false;
	for (size_t i = 0; i < inventory->count; i++)
		is_mixed |= inventory->gpus[i].device_id != move->target->device_id;
	for (size_t i = 0; is_mixed && i < inventory->count; i++) {
		const struct checkpoint_step step = { CHECKPOINT_NUMBER,
						      .to = inventory->gpus[i].address };
		if (checkpoint_call(&move->checkpointer, &step, move->caller->limits.start,
				    &view->ranks[i], err))
			return migration_blame(move, "learn the order of the GPUs for", err);
	}
	return RMT_OK;
}

static enum rmt_status check_view(struct migration *move, const char *list, const char *order,
				  struct rmt_error *err)
{
	const struct inventory *inventory = &move->targets.inventory;
	struct cuda_view view = { list, .present = migration_present_gpus(move),
				  .opened = opened_gpus(move) };
	uint32_t target = BIT(move->target - inventory->gpus);
	const struct value_text title = gpu_title(move->target);
	if (!(view.present & target))
		return fail(err, RMT_ERR_FAILED,
			    "process %d cannot use %s: its container has no /dev/nvidia%d",
			    move->pid, title.text, move->target->minor);
	if (list && (!order || strcmp(order, "PCI_BUS_ID") != 0) && rank_by_speed(move, &view, err))
		return err->status;
	if (visible_devices(inventory, &view) & target)
		return RMT_OK;
	if (list && (view.opened & target ||
		     !(visible_devices_listed(inventory, &view, view.present) & target)))
		return fail(err, RMT_ERR_FAILED,
			    "process %d may not use %s, which is outside its "
			    "CUDA_VISIBLE_DEVICES='%.120s'",
			    move->pid, title.text, list);
	return fail(err, RMT_ERR_FAILED,
		    "process %d may not use %s: its CUDA has not opened /dev/nvidia%d, so a device "
		    "cgroup, or a CUDA_VISIBLE_DEVICES that it set itself, keeps it out",
		    move->pid, title.text, move->target->minor);
}

enum rmt_status migration_check_reach(struct migration *move, struct rmt_error *err)
{
	char *list = NULL, *order = NULL;
	int result = host_process_variable(move->pid, "CUDA_VISIBLE_DEVICES", &list);
	if (!result)
		result = host_process_variable(move->pid, "CUDA_DEVICE_ORDER", &order);
	enum rmt_status status =
		result ? fail_errno(
				 err, -result,
				 "process %d is not moved, since its CUDA_VISIBLE_DEVICES cannot "
				 "be read",
				 move->pid)
		       : check_view(move, list, order, err);
	free(list);
	free(order);
	return status;
}
