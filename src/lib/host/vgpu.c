// SPDX-License-Identifier: MIT
#include "lib/host/vgpu.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/pci.h"

#define MEDIATED_DEVICES "/sys/bus/mdev/devices"
#define DISPLAY_CLASS "0x03"

enum {
	FOLDER_SIZE = 384
};

static int read_in(const char *folder, const char *file, char *out, size_t size)
{
	return host_read(formatted("%s/%s", folder, file).text, out, size);
}

static bool read_count(const char *folder, const char *file, uint32_t *out)
{
	int64_t number = host_read_number(formatted("%s/%s", folder, file).text, UINT32_MAX);
	if (number >= 0)
		*out = number;
	return number >= 0;
}

/* The last part of where a link leads; empty if there is no such link. */
static void read_link_name(const char *folder, const char *link, char *out, size_t size)
{
	char target[PATH_MAX];
	host_read_link(formatted("%s/%s", folder, link).text, target, sizeof(target));
	text_copy(out, size, basename(target));
}

static bool take_node(const char *name, void *context)
{
	struct vgpu_device *device = context;
	text_copy(device->node, sizeof(device->node), name);
	return false;
}

static struct vgpu_device *add_device(struct vgpu_layout *layout, enum vgpu_kind kind,
				      const char *folder, const char *function)
{
	if (layout->device_count == MAX_VGPU_DEVICES) {
		layout->is_cut_short = true;
		return NULL;
	}
	struct vgpu_device *device = &layout->devices[layout->device_count++];
	device->kind = kind;
	text_copy(device->name, sizeof(device->name), basename(folder));
	text_copy(device->function, sizeof(device->function), function);
	read_link_name(folder, "iommu_group", device->group, sizeof(device->group));
	host_list(formatted("%s/vfio-dev", folder).text, take_node, device);
	return device;
}

/* Returns its bit, or 0 if there is no room for it. */
static uint64_t add_type(struct vgpu_layout *layout, uint32_t id, const char *name)
{
	for (size_t i = 0; i < layout->type_count; i++)
		if (layout->types[i].id == id)
			return BIT(i);
	if (layout->type_count == MAX_VGPU_TYPES) {
		layout->is_cut_short = true;
		return 0;
	}
	layout->types[layout->type_count].id = id;
	text_copy(layout->types[layout->type_count].name, VGPU_TEXT_SIZE, name);
	return BIT(layout->type_count++);
}

static void note_types_result(struct vgpu_layout *layout, int result)
{
	if (result && result != -ENOENT)
		layout->types_gap = gap_of_status(status_of_errno(-result));
	else if (!result && layout->types_gap == RMT_GAP_NOT_SUPPORTED)
		layout->types_gap = RMT_GAP_NONE;
}

/* A heading, and then lines such as "1145  : NVIDIA L40S-1B". */
static uint64_t read_creatable(struct vgpu_layout *layout, const char *folder)
{
	char text[8192];
	uint64_t types = 0;
	note_types_result(layout,
			  read_in(folder, "nvidia/creatable_vgpu_types", text, sizeof(text)));
	for (char *rest = text; *rest;) {
		char *line = text_trim(text_take_line(&rest));
		char *colon = strchr(line, ':');
		if (colon && isdigit((unsigned char)*line))
			types |= add_type(layout, strtoul(line, NULL, 10), text_trim(colon + 1));
	}
	return types;
}

/* NVIDIA names a mediated type "nvidia-ID". */
static uint32_t id_of_type(const char *name)
{
	const char *dash = strrchr(name, '-');
	return dash ? strtoul(dash + 1, NULL, 10) : 0;
}

struct type_search {
	struct vgpu_layout *layout;
	char folder[FOLDER_SIZE];
	uint64_t creatable;
};

static bool add_mediated_type(const char *type, void *context)
{
	struct type_search *search = context;
	char folder[FOLDER_SIZE];
	char name[VGPU_TEXT_SIZE];
	uint32_t available = 0;
	text_format(folder, sizeof(folder), "%s/%s", search->folder, type);
	read_in(folder, "name", name, sizeof(name));
	if (read_count(folder, "available_instances", &available) && available)
		search->creatable |=
			add_type(search->layout, id_of_type(type), *name ? text_trim(name) : type);
	return true;
}

static uint64_t read_mediated_types(struct vgpu_layout *layout, const char *folder)
{
	struct type_search search = { layout };
	text_format(search.folder, sizeof(search.folder), "%s/mdev_supported_types", folder);
	int result = host_list(search.folder, add_mediated_type, &search);
	note_types_result(layout, result);
	layout->has_mdev |= !result;
	return search.creatable;
}

static void add_functions(struct vgpu_layout *layout, const char *gpu)
{
	layout->has_sriov = read_count(gpu, "sriov_totalvfs", &layout->total_functions) &&
			    read_count(gpu, "sriov_numvfs", &layout->enabled_functions);
	for (uint32_t i = 0; i < layout->enabled_functions; i++) {
		char address[PCI_ADDRESS_SIZE];
		char folder[FOLDER_SIZE];
		read_link_name(gpu, formatted("virtfn%u", i).text, address, sizeof(address));
		text_format(folder, sizeof(folder), PCI_DEVICES "/%s", address);
		struct vgpu_device *device =
			*address ? add_device(layout, VGPU_FUNCTION, folder, address) : NULL;
		if (!device)
			return;
		device->is_empty =
			read_count(folder, "nvidia/current_vgpu_type", &device->type_id) &&
			!device->type_id;
		device->creatable =
			read_creatable(layout, folder) | read_mediated_types(layout, folder);
		layout->creatable |= device->creatable;
	}
}

struct mediated_search {
	struct vgpu_layout *layout;
	const char *gpu;
};

static bool is_of_this_gpu(const struct mediated_search *search, const char *function)
{
	const struct vgpu_layout *layout = search->layout;
	for (size_t i = 0; i < layout->device_count; i++)
		if (strcmp(layout->devices[i].name, function) == 0)
			return true;
	return strcmp(function, search->gpu) == 0;
}

static bool add_mediated(const char *uuid, void *context)
{
	const struct mediated_search *search = context;
	char folder[FOLDER_SIZE];
	char place[PATH_MAX];
	char text[VGPU_TEXT_SIZE];
	text_format(folder, sizeof(folder), MEDIATED_DEVICES "/%s", uuid);
	char *last = host_resolve(folder, place) ? NULL : strrchr(place, '/');
	if (!last)
		return true;
	*last = '\0';
	const char *parent = basename(place);
	struct vgpu_device *device =
		is_of_this_gpu(search, parent)
			? add_device(search->layout, VGPU_MEDIATED, folder, parent)
			: NULL;
	if (!device)
		return true;
	read_in(folder, "nvidia/vm_name", text, sizeof(text));
	text_copy(device->vm_name, sizeof(device->vm_name), text_trim(text));
	read_link_name(folder, "mdev_type", text, sizeof(text));
	device->type_id = id_of_type(text);
	text_format(folder, sizeof(folder), PCI_DEVICES "/%s/mdev_supported_types/%s", parent,
		    text);
	read_in(folder, "name", text, sizeof(text));
	text_copy(device->type, sizeof(device->type), text_trim(text));
	return true;
}

/* A function tells only its type's number, but another may still list that type by name. */
static void name_types(struct vgpu_layout *layout)
{
	for (struct vgpu_device *device = layout->devices;
	     device < layout->devices + layout->device_count; device++)
		for (size_t i = 0; !*device->type && i < layout->type_count; i++)
			if (device->type_id && device->type_id == layout->types[i].id)
				text_copy(device->type, sizeof(device->type),
					  layout->types[i].name);
}

/* vfio-pci, or a variant of it such as nvgrace_gpu_vfio_pci. */
static bool is_bound_to_vfio(const char *folder)
{
	char driver[PATH_MAX];
	return host_resolve(formatted("%s/driver", folder).text, driver) == 0 &&
	       strstr(basename(driver), "vfio");
}

void vgpu_read_layout(struct pci_address gpu, struct vgpu_layout *out)
{
	char address[PCI_ADDRESS_SIZE];
	char folder[FOLDER_SIZE];
	format_pci_address(address, gpu);
	text_format(folder, sizeof(folder), PCI_DEVICES "/%s", address);
	out->types_gap = RMT_GAP_NOT_SUPPORTED;
	if (is_bound_to_vfio(folder))
		add_device(out, VGPU_PASS_THROUGH, folder, address);
	add_functions(out, folder);
	out->creatable |= read_mediated_types(out, folder);
	if (out->has_mdev)
		host_list(MEDIATED_DEVICES, add_mediated,
			  &(struct mediated_search){ out, address });
	name_types(out);
}

struct gpu_search {
	struct pci_address *gpus;
	size_t count, capacity;
};

static bool add_if_passed_through(const char *name, void *context)
{
	struct gpu_search *search = context;
	char folder[FOLDER_SIZE];
	char text[PCI_ADDRESS_SIZE];
	struct pci_address address;
	text_format(folder, sizeof(folder), PCI_DEVICES "/%s", name);
	if (!parse_pci_address(name, &address) || !pci_is_nvidias(address) ||
	    read_in(folder, "class", text, sizeof(text)) ||
	    !text_starts_with(text, DISPLAY_CLASS) || !is_bound_to_vfio(folder))
		return true;
	read_link_name(folder, "physfn", text, sizeof(text));
	if (!*text && search->count < search->capacity)
		search->gpus[search->count++] = address;
	return true;
}

size_t vgpu_list_passed_through(struct pci_address *out, size_t capacity)
{
	struct gpu_search search = { out, 0, capacity };
	host_list(PCI_DEVICES, add_if_passed_through, &search);
	return search.count;
}
