// SPDX-License-Identifier: MIT
/* The ioctl entry: sizes, nodes, and the escapes that need no client (nv.c, escape.c). */
#include <errno.h>
#include <linux/ioctl.h>
#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/attach.h"
#include "sim/machine/garble.h"
#include "sim/rm/alloc.h"
#include "sim/rm/controls/control.h"
#include "sim/rm/core/injection.h"
#include "sim/rm/core/locks.h"
#include "sim/rm/core/open.h"
#include "sim/rm/core/os_events.h"
#include "sim/rm/core/values.h"
#include "sim/rm/escapes.h"
#include "sim/rm/nvproxy.h"
#include "sim/rm/objects/mapping.h"
#include "sim/rm/objects/mapping_gpu.h"

enum {
	MAX_ESCAPE_SIZE = _IOC_SIZEMASK + 1,
	FIRST_BRANCH_WITH_WHOLE_ARRAYS = 595,
};

/* Any command but a query compares the versions, up to the first dot if relaxed (osapi.c). */
static int check_version(struct drv_call *call)
{
	const char *ours = call->model->machine->driver_version;
	char theirs[MAX_ESCAPE_SIZE];
	abi_get_text(call->escape, "versionString", theirs, sizeof(theirs));
	abi_set(call->escape, "reply", abi_const(call->abi, "NV_RM_API_VERSION_REPLY_RECOGNIZED"));

	uint64_t command = abi_get(call->escape, "cmd");
	bool query = command == abi_const(call->abi, "NV_RM_API_VERSION_CMD_QUERY");
	bool relaxed = command == abi_const(call->abi, "NV_RM_API_VERSION_CMD_RELAXED");
	if (!query && !strncmp(theirs, ours, strcspn(ours, relaxed ? "." : "") + 1))
		return 0;
	abi_set_text(call->escape, "versionString", ours);
	return query ? 0 : -EINVAL;
}

static int list_cards(struct drv_call *call)
{
	const struct sim_machine *machine = call->model->machine;
	struct abi_view card = call->escape;
	memset(card.bytes, 0, call->escape_size);
	size_t count = 0;
	for (uint32_t i = 0; i < machine->gpu_count; i++)
		count += sim_gpu_has_card(machine, &machine->gpus[i]);
	if (call->escape_size / card.type->size < count)
		return -EINVAL;
	for (uint32_t i = 0; count && i < machine->gpu_count; i++) {
		const struct sim_gpu *gpu = &machine->gpus[i];
		if (!sim_gpu_has_card(machine, gpu))
			continue;
		abi_set(card, "valid", true);
		abi_set(card, "pci_info.domain", gpu->address.domain);
		abi_set(card, "pci_info.bus", gpu->address.bus);
		abi_set(card, "pci_info.slot", gpu->address.device);
		abi_set(card, "pci_info.vendor_id", gpu->vendor_id);
		abi_set(card, "pci_info.device_id", gpu->device_id);
		abi_set(card, "gpu_id", gpu->gpu_id);
		abi_set(card, "interrupt_line", gpu->irq);
		abi_set(card, "reg_address", gpu->bar0_address);
		abi_set(card, "reg_size", gpu->bar0_bytes);
		abi_set(card, "fb_address", gpu->bar1_address);
		abi_set(card, "fb_size", (uint64_t)sim_or(gpu->bar1.total, 0));
		abi_set(card, "minor_number", gpu->minor);
		card.bytes += card.type->size;
		count--;
	}
	return 0;
}

/* A start that fails leaves the status that it began with (osinit.c). */
static int report_open(struct drv_call *call)
{
	bool failed = call->file->progress == FILE_FAILED;
	abi_set(call->escape, "rc", (uint64_t)(failed ? -EIO : 0));
	drv_status cause = failed && call->file->gpu->state.lost ? "NV_ERR_GPU_IS_LOST"
								 : "NV_ERR_OPERATING_SYSTEM";
	abi_set(call->escape, "adapterStatus", drv_status_code(call->abi, failed ? cause : DRV_OK));
	return 0;
}

static const struct escape_handler {
	const char *name;
	int (*with_errno)(struct drv_call *call);
	drv_status (*with_status)(struct drv_call *call);
	bool acquires; /* `fail-call` counts it */
} handlers[] = {
	{ "NV_ESC_RM_CONTROL", .with_status = drv_control, .acquires = true },
	{ "NV_ESC_RM_ALLOC", .with_status = drv_alloc, .acquires = true },
	{ "NV_ESC_RM_ALLOC_MEMORY", .with_status = drv_alloc_memory, .acquires = true },
	{ "NV_ESC_RM_MAP_MEMORY_DMA", .with_status = drv_map_dma, .acquires = true },
	{ "NV_ESC_RM_UNMAP_MEMORY_DMA", .with_status = drv_unmap_dma },
	{ "NV_ESC_RM_FREE", .with_status = drv_free },
	{ "NV_ESC_RM_MAP_MEMORY", .with_status = drv_map_memory, .acquires = true },
	{ "NV_ESC_RM_UNMAP_MEMORY", .with_status = drv_unmap_memory },
	{ "NV_ESC_ALLOC_OS_EVENT", .with_status = drv_alloc_os_event, .acquires = true },
	{ "NV_ESC_FREE_OS_EVENT", .with_status = drv_free_os_event },
	{ "NV_ESC_RM_GET_EVENT_DATA", .with_status = drv_get_event_data },
	{ "NV_ESC_CHECK_VERSION_STR", .with_errno = check_version },
	{ "NV_ESC_CARD_INFO", .with_errno = list_cards },
	{ "NV_ESC_REGISTER_FD", .with_errno = drv_file_register },
	{ "NV_ESC_WAIT_OPEN_COMPLETE", .with_errno = report_open },
};

static struct escape_handler handler_of(const struct abi *abi, const struct abi_escape *escape)
{
	for (size_t i = 0; i < COUNT(handlers); i++)
		if (!strcmp(handlers[i].name, abi_text(abi, escape->key.name)))
			return handlers[i];
	return (struct escape_handler){ 0 };
}

/* Sets the layout that the size selects. Returns false if the driver would refuse the size. */
static bool choose_layout(struct drv_call *call, const struct abi_escape *escape)
{
	const struct abi_struct *other = abi_struct_at(call->abi, escape->alt_params);
	size_t size = call->escape_size;
	if (other && other->size == size) {
		call->escape.type = other;
		return true;
	}
	call->escape.type = abi_struct_at(call->abi, escape->params);
	if (!escape->is_array)
		return size == escape->size;
	return call->abi->branch < FIRST_BRANCH_WITH_WHOLE_ARRAYS || size % escape->size == 0;
}

static drv_status run_handler(struct drv_call *call, struct escape_handler handler)
{
	if (!handler.with_status || call->model->predates_tables)
		return DRV_NOT_SUPPORTED;
	return handler.acquires ? drv_count_toward_failure(call, handler.with_status)
				: handler.with_status(call);
}

/* Event objects are the only ones that a GPU's node may allocate. */
static bool allocates_event(const struct drv_call *call, struct escape_handler handler)
{
	if (handler.with_status != drv_alloc)
		return false;
	const struct abi_class *class =
		abi_class_by_id(call->abi, (uint32_t)abi_get(call->escape, "hClass"));
	return class && text_starts_with(abi_text(call->abi, class->key.name), "NV01_EVENT");
}

static const char *status_member(struct abi_view escape)
{
	static const char *const members[] = { "status", "params.status", "Status" };
	for (size_t i = 0; i < COUNT(members); i++)
		if (abi_has(escape, members[i]))
			return members[i];
	return NULL;
}

static int dispatch(struct drv_call *call, uint32_t number)
{
	const struct abi_escape *escape = abi_escape_by_nr(call->abi, number);
	if (!escape || !choose_layout(call, escape))
		return -EINVAL;
	struct escape_handler handler = handler_of(call->abi, escape);
	if (call->file->progress == FILE_FAILED && handler.with_errno != report_open)
		return -EIO;
	if (escape->node == (call->file->gpu ? ABI_NODE_CTL : ABI_NODE_GPU) &&
	    !allocates_event(call, handler))
		return -EINVAL;
	call->escape_facts = escape;
	bool proxied = call->model->machine->in_gvisor;
	if (proxied && !nvproxy_accepts(call))
		return -EINVAL;
	drv_status status = proxied ? nvproxy_refusal(call) : DRV_OK;
	if (!status)
		status = drv_injected_error(call, call->file->gpu);
	if (handler.with_errno) {
		int result = status ? -EINVAL : handler.with_errno(call);
		if (!result)
			sim_garble(call->model->machine, call->escape.bytes, call->escape_size);
		return result;
	}

	/* When RM refuses, the ioctl still succeeds. */
	const char *member = status_member(call->escape);
	if (!member)
		return -EINVAL;
	if (!status)
		status = run_handler(call, handler);
	if (status == drv_blocked)
		return drv_hold(call);
	call->model->refused_controls += status && handler.with_status == drv_control;
	abi_set(call->escape, member,
		status == drv_injected ? call->injected_code : drv_status_code(call->abi, status));
	return 0;
}

/* XFER_CMD wraps another escape, whose size then need not fit in the request's number. */
static int unwrap(struct drv_call *call, const struct abi_escape *wrapper, uint32_t *number,
		  uint64_t *argument)
{
	if (!choose_layout(call, wrapper) || call->model->machine->in_gvisor)
		return -EINVAL;
	if (!sim_caller_read(call->caller, *argument, call->escape.bytes, call->escape_size))
		return -EFAULT;
	*number = (uint32_t)abi_get(call->escape, "cmd");
	*argument = abi_get(call->escape, "ptr");
	call->escape_size = abi_get(call->escape, "size");
	return call->escape_size > MAX_ESCAPE_SIZE ? -EINVAL : 0;
}

int drv_ioctl(struct drv_call *call, uint32_t request, uint64_t argument)
{
	static uint8_t bytes[MAX_ESCAPE_SIZE];
	uint32_t number = _IOC_NR(request);
	call->escape = abi_view(call->abi, NULL, bytes);
	call->escape_size = _IOC_SIZE(request);

	int result = drv_file_wait(call);
	const struct abi_escape *wrapper = abi_escape(call->abi, "NV_ESC_IOCTL_XFER_CMD");
	if (!result && number == wrapper->nr)
		result = unwrap(call, wrapper, &number, &argument);
	if (result)
		return result;
	if (!sim_caller_read(call->caller, argument, bytes, call->escape_size))
		return -EFAULT;
	result = dispatch(call, number);
	/* The reply is copied back after a failure too. */
	if (result != SIM_HELD &&
	    !sim_caller_write(call->caller, argument, bytes, call->escape_size))
		return -EFAULT;
	return result;
}
