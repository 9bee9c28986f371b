// SPDX-License-Identifier: MIT
#include "lib/host/pci.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"

enum {
	PCI_CLASS_3D_CONTROLLER = 0x0302
};

struct formatted pci_path(struct pci_address address, const char *attribute)
{
	return formatted(PCI_DEVICES "/%s/%s", pci_name(address).text, attribute);
}

int pci_read(struct pci_address address, const char *attribute, char *out, size_t size)
{
	return host_read(pci_path(address, attribute).text, out, size);
}

static int64_t read_number(struct pci_address address, const char *attribute, uint32_t largest)
{
	return host_read_number(pci_path(address, attribute).text, largest);
}

static int read_id(struct pci_address address, const char *attribute, uint16_t *out)
{
	int64_t id = read_number(address, attribute, UINT16_MAX);
	*out = MAX(id, 0);
	return MIN(id, 0);
}

bool pci_is_unbound(struct pci_address address)
{
	/* A sandbox shows no PCI device at all. */
	return host_access(pci_path(address, "driver").text) == -ENOENT &&
	       host_access(PCI_NVIDIA_DRIVER) == 0;
}

bool pci_is_nvidias(struct pci_address address)
{
	return read_number(address, "vendor", UINT16_MAX) == PCI_VENDOR_NVIDIA;
}

bool pci_is_3d_controller(struct pci_address address)
{
	return read_number(address, "class", UINT32_MAX) >> 8 == PCI_CLASS_3D_CONTROLLER;
}

static bool names_function(const char *name, struct pci_address *address)
{
	return strchr(name, '.') && parse_pci_address(name, address);
}

static bool names_root(const char *name)
{
	return text_starts_with(name, "pci") && isxdigit((unsigned char)name[strlen("pci")]) &&
	       strchr(name, ':') && !strchr(name, '.');
}

/* The folder's real path spells the route. Platform and hypervisor folders may come first. */
static int find_route(struct pci_function *function)
{
	char path[PATH_MAX];
	char *rest = NULL;
	int result = host_resolve(
		formatted(PCI_DEVICES "/%s", pci_name(function->address).text).text, path);
	if (result)
		return result;
	for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		struct pci_address hop;
		if (!function->root[0] && names_root(name))
			text_copy(function->root, sizeof(function->root), name);
		else if (names_function(name, &hop) &&
			 compare_pci_addresses(hop, function->address) != 0 &&
			 function->bridge_count < COUNT(function->bridges))
			function->bridges[function->bridge_count++] = hop;
	}
	return 0;
}

int pci_read_port_limits(struct pci_address address, struct pci_link *out)
{
	/* By generation, in gigatransfers a second. Kernels differ in what follows the number. */
	static const char *const speeds[] = { "2.5", "5", "8", "16", "32", "64", "128" };
	struct pci_function function = { .address = address };
	int result = find_route(&function);
	if (result || !function.bridge_count)
		return result ? result : -ENOENT;
	struct pci_address port = function.bridges[function.bridge_count - 1];
	char speed[32];
	int64_t width = read_number(port, "max_link_width", UINT8_MAX);
	result = width < 0 ? width : pci_read(port, "max_link_speed", speed, sizeof(speed));
	/* A port that does not know its width says 0 or 255. */
	for (size_t i = 0; !result && width && width != UINT8_MAX && i < COUNT(speeds); i++) {
		if (text_starts_with(speed, speeds[i])) {
			*out = (struct pci_link){ i + 1, width };
			return 0;
		}
	}
	return result ? result : -ENOENT;
}

int pci_describe(struct pci_address address, struct pci_function *out)
{
	*out = (struct pci_function){ .address = address, .numa_node = -1 };
	int result = read_id(address, "vendor", &out->vendor_id);
	if (!result)
		result = read_id(address, "device", &out->device_id);
	if (result)
		return result;

	/* Sandboxes and kernels without NUMA leave some of the rest out. */
	read_id(address, "subsystem_vendor", &out->subsystem_vendor_id);
	read_id(address, "subsystem_device", &out->subsystem_id);
	int64_t class_code = read_number(address, "class", UINT32_MAX);
	int64_t numa_node = read_number(address, "numa_node", INT_MAX);
	out->class_code = MAX(class_code, 0);
	out->numa_node = MAX(numa_node, -1);
	if (pci_read(address, "local_cpulist", out->cpu_list, sizeof(out->cpu_list)) != 0)
		out->cpu_list[0] = '\0';
	char driver[PATH_MAX];
	if (host_resolve(pci_path(address, "driver").text, driver) == 0)
		text_copy(out->driver, sizeof(out->driver), basename(driver));
	find_route(out);
	return 0;
}

struct nic_search {
	const char *folder;
	struct pci_nic *nics;
	size_t count, capacity;
};

static bool find_nic_function(const char *folder, const char *name, struct pci_address *address)
{
	char path[PATH_MAX];
	if (host_resolve(formatted("%s/%s/device", folder, name).text, path) != 0)
		return false;
	/* A virtio interface hangs one folder below its function. */
	char *last = strrchr(path, '/');
	if (last && text_starts_with(last, "/virtio"))
		*last = '\0';
	return names_function(basename(path), address) &&
	       host_access(pci_path(*address, "physfn").text) != 0;
}

static bool add_nic(const char *name, void *context)
{
	struct nic_search *search = context;
	struct pci_address address;
	if (!find_nic_function(search->folder, name, &address))
		return true;
	size_t place = 0;
	for (; place < search->count; place++) {
		int order = compare_pci_addresses(address, search->nics[place].function.address);
		if (order == 0)
			return true;
		if (order < 0)
			break;
	}
	struct pci_nic nic = { 0 };
	if (place == search->capacity || pci_describe(address, &nic.function) != 0)
		return true;
	text_copy(nic.name, sizeof(nic.name), name);
	search->count = MIN(search->count + 1, search->capacity);
	memmove(&search->nics[place + 1], &search->nics[place],
		(search->count - 1 - place) * sizeof(nic));
	search->nics[place] = nic;
	return true;
}

size_t pci_list_nics(struct pci_nic *out, size_t capacity)
{
	/* A function keeps the first name that is found for it. */
	static const char *const folders[] = { "/sys/class/infiniband", "/sys/class/net" };
	struct nic_search search = { .nics = out, .capacity = capacity };
	for (size_t i = 0; i < COUNT(folders); i++) {
		search.folder = folders[i];
		host_list(search.folder, add_nic, &search);
	}
	return search.count;
}

const char *pci_relation(const struct pci_function *a, const struct pci_function *b)
{
	if (a->address.domain == b->address.domain && a->address.bus == b->address.bus &&
	    a->address.device == b->address.device)
		return "PIX";
	size_t shared = 0;
	while (shared < MIN(a->bridge_count, b->bridge_count) &&
	       compare_pci_addresses(a->bridges[shared], b->bridges[shared]) == 0)
		shared++;
	/* sysfs shows a switch as an upstream bridge with one downstream bridge for each port. */
	if (shared)
		return MAX(a->bridge_count, b->bridge_count) - shared <= 1 ? "PIX" : "PXB";
	if (a->numa_node != b->numa_node)
		return "SYS";
	return a->root[0] && !strcmp(a->root, b->root) ? "PHB" : "NODE";
}

static bool look_for_gpu(const char *name, void *context)
{
	bool *found = context;
	struct pci_address address;
	struct pci_function function;
	*found = parse_pci_address(name, &address) && pci_describe(address, &function) == 0 &&
		 pci_is_nvidia_gpu(&function) &&
		 (!*function.driver || strcmp(function.driver, "nvidia") == 0);
	return !*found;
}

bool pci_has_gpu_for_nvidia(void)
{
	bool found = false;
	host_list(PCI_DEVICES, look_for_gpu, &found);
	return found;
}
