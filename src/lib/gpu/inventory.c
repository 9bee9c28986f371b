// SPDX-License-Identifier: MIT
#include "lib/gpu/inventory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/trace.h"
#include "lib/base/util.h"
#include "lib/gpu/labels.h"
#include "lib/host/files.h"
#include "lib/host/module.h"
#include "lib/host/pci.h"
#include "lib/rm/device.h"

#define PROC_GPUS "/proc/driver/nvidia/gpus"

static int read_proc_entry(const struct gpu *gpu, const char *file, char *out, size_t size)
{
	return host_read(formatted(PROC_GPUS "/%s/%s", pci_name(gpu->address).text, file).text, out,
			 size);
}

/* Copies the value of a "Key: value" line. The driver writes question marks for the unknown. */
static bool find_value(const char *text, const char *key, char *out, size_t size)
{
	const char *line = text;
	while (line && !text_starts_with(line, key)) {
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
	*out = '\0';
	if (!line)
		return false;
	const char *value = line + strlen(key);
	value += strspn(value, " \t");
	text_format(out, size, "%.*s", (int)strcspn(value, "\n"), value);
	if (strstr(out, "??") || strcmp(out, "Unknown") == 0)
		*out = '\0';
	return *out != '\0';
}

static void identify_by_controls(struct gpu *gpu)
{
	struct rm_device device;
	struct labels labels = { 0 };
	if (!rm_gpu_is_running(gpu->gpu_id) ||
	    rm_device_open(&device, gpu->gpu_id, gpu->minor, NULL, NULL))
		return;
	labels_read(&device, BIT(LABEL_UUID) | BIT(LABEL_NAME), &labels, NULL);
	rm_device_close(&device);
	text_copy(gpu->uuid, sizeof(gpu->uuid), labels.text[LABEL_UUID]);
	text_copy(gpu->name, sizeof(gpu->name), labels.text[LABEL_NAME]);
}

void gpu_identify(struct gpu *gpu)
{
	char text[2048];
	struct trace_span span = trace_begin("read", PROC_GPUS "/*/information");
	int result = read_proc_entry(gpu, "information", text, sizeof(text));
	trace_end_errno(&span, -result);
	gpu->identified = true;
	if (result == -ENOENT && gpu->index >= 0 && module_find() == MODULE_PROXIED)
		identify_by_controls(gpu);
	if (result < 0)
		return;
	find_value(text, "Model:", gpu->name, sizeof(gpu->name));
	find_value(text, "GPU UUID:", gpu->uuid, sizeof(gpu->uuid));
	find_value(text, "Video BIOS:", gpu->vbios, sizeof(gpu->vbios));
	/* NVML and nvidia-smi write it in capitals. */
	for (char *letter = gpu->vbios; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	char number[16];
	uint64_t minor = 0;
	if (gpu->minor < 0 && find_value(text, "Device Minor:", number, sizeof(number)) &&
	    parse_integer(number, &minor, NULL) == RMT_OK && minor <= UINT8_MAX)
		gpu->minor = (int)minor;
}

bool gpu_is_asleep(const struct gpu *gpu)
{
	char status[32];
	pci_read(gpu->address, "power/runtime_status", status, sizeof(status));
	return text_starts_with(status, "suspend"); /* -ed or -ing */
}

enum rmt_status gpu_check_binding(const struct gpu *gpu, int64_t *next_look, struct rmt_error *err)
{
	int64_t now = clock_now();
	if (now < *next_look)
		return RMT_OK;
	*next_look = now + UNBIND_CHECK;
	if (!pci_is_unbound(gpu->address))
		return RMT_OK;
	return fail(err, RMT_ERR_GPU_LOST,
		    "it is being unbound from the driver, so rmtool has let go of it");
}

bool gpu_awaits_unbind(const struct gpu *gpu)
{
	return pci_is_unbound(gpu->address) &&
	       host_access(formatted(PROC_GPUS "/%s", pci_name(gpu->address).text).text) == 0;
}

/* Wakes a suspended GPU. */
static bool is_off_the_bus(const struct gpu *gpu)
{
	/* Reads of an absent device give all ones. So do a virtual function's ids, but no more. */
	char header[9];
	pci_read(gpu->address, "config", header, sizeof(header));
	return strspn(header, "\xff") == sizeof(header) - 1;
}

void gpu_find_loss(struct gpu *gpu)
{
	if (is_off_the_bus(gpu))
		gpu->loss = LOSS_OFF_THE_BUS;
	else
		gpu->loss = pci_is_unbound(gpu->address) ? LOSS_UNBIND : LOSS_FAILED_START;
}

static bool can_suspend(const struct gpu *gpu)
{
	char text[1024];
	char status[64];
	pci_read(gpu->address, "power/control", text, sizeof(text));
	if (strcmp(text, "auto") != 0)
		return false;
	read_proc_entry(gpu, "power", text, sizeof(text));
	return find_value(text, "Runtime D3 status:", status, sizeof(status)) &&
	       text_starts_with(status, "Enabled");
}

/* The kernel applies a container's device rules to this check as it does to an open. */
static int check_node(int minor)
{
	return minor < 0 ? 0 : host_may_open(rm_node_path(minor).text);
}

/*
 * Slurm leaves every node in /dev, and its device rules deny those of other jobs' GPUs. A container
 * that has lost its access differs in that the control node is denied too.
 */
static bool is_withheld(int node_result)
{
	return node_result == -EPERM && host_may_open(RM_CONTROL_NODE) == 0;
}

static void observe(struct gpu *gpu)
{
	int result = check_node(gpu->minor);
	bool asleep = gpu_is_asleep(gpu);
	gpu->can_suspend = asleep || can_suspend(gpu);
	if ((result == -EACCES || result == -EPERM) && !is_withheld(result))
		gpu->state = RMT_STATE_DENIED;
	else if (asleep)
		gpu->state = RMT_STATE_ASLEEP;
	else if (is_off_the_bus(gpu) || gpu_awaits_unbind(gpu))
		gpu->state = RMT_STATE_LOST;
	if (gpu->state == RMT_STATE_LOST)
		gpu_find_loss(gpu);
}

enum rmt_status gpu_explain_state(const struct gpu *gpu, struct rmt_error *err)
{
	if (gpu->state == RMT_STATE_LOST && gpu->loss == LOSS_UNBIND)
		return fail(err, RMT_ERR_GPU_LOST,
			    "it is being unbound from the driver, which waits for its last user; "
			    "rmtool health names them");
	if (gpu->state == RMT_STATE_LOST)
		return fail(err, RMT_ERR_GPU_LOST,
			    "it has fallen off the bus; look for Xid 79 in the kernel log, and "
			    "restart the machine");
	int result = gpu->state == RMT_STATE_DENIED ? check_node(gpu->minor) : 0;
	return result ? rm_node_error(err, rm_node_path(gpu->minor).text, -result) : RMT_OK;
}

static int by_address(const void *a, const void *b)
{
	return compare_pci_addresses(((const struct gpu *)a)->address,
				     ((const struct gpu *)b)->address);
}

/* Whether each node here is known to be some GPU's, so that none is left for the others. */
static bool all_nodes_are_claimed(const struct inventory *inventory)
{
	int unclaimed = 0;
	for (int minor = 0; minor < RMT_MAX_GPUS; minor++)
		unclaimed += check_node(minor) != -ENOENT;
	for (const struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count;
	     gpu++)
		unclaimed -= gpu->minor >= 0 && check_node(gpu->minor) != -ENOENT;
	return unclaimed == 0;
}

static bool has_like(const struct inventory *inventory, const struct gpu *gpu)
{
	for (const struct gpu *other = inventory->gpus; other < inventory->gpus + inventory->count;
	     other++)
		if (other != gpu &&
		    (other->device_id == gpu->device_id || !other->device_id || !gpu->device_id))
			return true;
	return false;
}

void inventory_number(struct inventory *inventory)
{
	qsort(inventory->gpus, inventory->count, sizeof(inventory->gpus[0]), by_address);
	size_t known = 0;
	for (size_t i = 0; i < inventory->count; i++)
		known += inventory->gpus[i].minor >= 0;
	bool rest_are_elsewhere =
		known && known < inventory->count && all_nodes_are_claimed(inventory);
	int next = 0;
	for (size_t i = 0; i < inventory->count; i++) {
		struct gpu *gpu = &inventory->gpus[i];
		int result = check_node(gpu->minor);
		gpu->is_alone = !has_like(inventory, gpu);
		gpu->is_withheld = is_withheld(result);
		bool is_elsewhere =
			gpu->minor < 0 ? rest_are_elsewhere : result == -ENOENT || gpu->is_withheld;
		gpu->index = is_elsewhere ? -1 : next++;
	}
}

static bool add_listed_gpu(const char *name, void *context)
{
	struct inventory *inventory = context;
	struct gpu gpu = { .minor = -1 };
	if (parse_pci_address(name, &gpu.address))
		inventory->gpus[inventory->count++] = gpu;
	return inventory->count < RMT_MAX_GPUS;
}

static void list_from_host(struct inventory *inventory)
{
	inventory->count = 0;
	host_list(PROC_GPUS, add_listed_gpu, inventory);
}

void inventory_from_host(struct inventory *inventory, enum rmt_state state)
{
	*inventory = (struct inventory){ 0 };
	rm_module_version(inventory->driver_version, sizeof(inventory->driver_version));
	list_from_host(inventory);
	for (size_t i = 0; i < inventory->count; i++) {
		inventory->gpus[i].state = state;
		inventory->gpus[i].is_unreachable = true;
	}
	inventory_number(inventory);
}

/* The driver lists every function as 0. Its procfs folders have the whole address. */
static void restore_function(struct pci_address *address, struct inventory *unclaimed)
{
	for (size_t i = 0; i < unclaimed->count; i++) {
		struct gpu *listed = &unclaimed->gpus[i];
		struct pci_address slot = listed->address;
		slot.function = address->function;
		if (!listed->identified && compare_pci_addresses(slot, *address) == 0) {
			*address = listed->address;
			listed->identified = true;
			return;
		}
	}
}

static enum rmt_status list_from_driver(struct inventory *inventory, const struct rm *rm,
					struct rmt_error *err)
{
	struct rm_card cards[RMT_MAX_GPUS];
	size_t count = 0;
	enum rmt_status status = rm_list_cards(rm, cards, &count, err);
	if (status)
		return status;
	list_from_host(inventory);
	for (size_t i = 0; i < count; i++)
		restore_function(&cards[i].address, inventory);
	for (size_t i = 0; i < count; i++)
		inventory->gpus[i] = (struct gpu){
			.minor = (int)cards[i].minor,
			.address = cards[i].address,
			.vendor_id = cards[i].vendor_id,
			.device_id = cards[i].device_id,
			.gpu_id = cards[i].gpu_id,
		};
	inventory->count = count;
	return RMT_OK;
}

enum rmt_status inventory_scan(struct inventory *inventory, struct rmt_error *err)
{
	*inventory = (struct inventory){ 0 };
	struct rm rm;
	enum rmt_status status = rm_open(&rm, err);
	if (status)
		return status;
	text_copy(inventory->driver_version, sizeof(inventory->driver_version), rm.version);
	inventory->has_rm = rm.abi != NULL;
	if (inventory->has_rm)
		status = list_from_driver(inventory, &rm, err);
	else
		list_from_host(inventory);
	rm_close(&rm);

	for (size_t i = 0; i < inventory->count; i++)
		observe(&inventory->gpus[i]);
	inventory_number(inventory);
	return status;
}

void gpu_find_node(struct gpu *gpu)
{
	struct rm rm;
	struct rm_card cards[RMT_MAX_GPUS];
	size_t count = 0;
	if (rm_open(&rm, NULL))
		return;
	rm_list_cards(&rm, cards, &count, NULL);
	rm_close(&rm);
	/* RM makes the id from the PCI address, so it stays the same. */
	for (size_t i = 0; i < count; i++)
		if (cards[i].gpu_id == gpu->gpu_id)
			gpu->minor = (int)cards[i].minor;
}

enum rmt_status inventory_require_gpu(const struct inventory *inventory, struct rmt_error *err)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->gpus[i].index >= 0)
			return RMT_OK;
	if (inventory->count && inventory->gpus[0].is_withheld)
		return fail(
			err, RMT_ERR_NOT_FOUND,
			"the driver has %zu GPUs, but the device rules of this job or container "
			"allow none (EPERM); ask for one, as with srun --gpus=1",
			inventory->count);
	if (inventory->count)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "the driver has %zu GPUs, but none has a device node here; run "
			    "nvidia-modprobe to create them, or pass one into this container",
			    inventory->count);
	return fail(
		err, RMT_ERR_NOT_FOUND,
		"driver %s is loaded but has no GPU; check lspci -k -d 10de: and the kernel log",
		inventory->driver_version);
}

struct value_text gpu_title(const struct gpu *gpu)
{
	if (gpu->index < 0)
		return value_text_of("GPU %s", pci_name(gpu->address).text);
	return value_text_of("GPU %d (%s)", gpu->index, pci_name(gpu->address).text);
}
