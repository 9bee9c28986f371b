// SPDX-License-Identifier: MIT
#include "lib/host/pci_reset.h"

#include <string.h>

#include "lib/base/util.h"
#include "lib/host/files.h"

enum {
	PCI_CLASS_OTHER_BRIDGE = 0x0680
};

struct bus_search {
	struct pci_address gpu;
	struct pci_reset_facts *facts;
};

static bool look_at_function(const char *name, void *context)
{
	const struct bus_search *search = context;
	struct pci_reset_facts *facts = search->facts;
	struct pci_address address;
	struct pci_function function;
	if (!parse_pci_address(name, &address) || !compare_pci_addresses(address, search->gpu))
		return true;
	if (address.domain == search->gpu.domain && address.bus == search->gpu.bus)
		text_copy(facts->neighbour, sizeof(facts->neighbour), name);
	facts->host_has_nvswitch |= pci_is_nvidias(address) && !pci_describe(address, &function) &&
				    function.class_code >> 8 == PCI_CLASS_OTHER_BRIDGE;
	return true;
}

void pci_read_reset_facts(struct pci_address address, struct pci_reset_facts *out)
{
	*out = (struct pci_reset_facts){ 0 };
	bool lists_methods = !pci_read(address, "reset_method", out->methods, sizeof(out->methods));
	/* Root can empty the list, which leaves the file `reset` in place. */
	out->can_reset =
		!host_access(pci_path(address, "reset").text) && (*out->methods || !lists_methods);
	pci_read(address, "driver_override", out->override, sizeof(out->override));
	if (strcmp(out->override, "(null)") == 0)
		*out->override = '\0';
	host_list(PCI_DEVICES, look_at_function, &(struct bus_search){ address, out });
}

int pci_may_reset(struct pci_address address, struct formatted *path)
{
	const struct formatted reset = pci_path(address, "reset");
	const char *const paths[] = { NVIDIA_UNBIND, reset.text, NVIDIA_BIND };
	int result = 0;
	for (size_t i = 0; i < COUNT(paths) && !result; i++) {
		*path = formatted("%s", paths[i]);
		result = host_may_write(paths[i]);
	}
	return result;
}

int pci_unbind_nvidia(struct pci_address address)
{
	return host_write(NVIDIA_UNBIND, pci_name(address).text);
}

int pci_bind_nvidia(struct pci_address address)
{
	return host_write(NVIDIA_BIND, pci_name(address).text);
}

int pci_reset(struct pci_address address)
{
	return host_write(pci_path(address, "reset").text, "1");
}

int pci_set_reset_methods(struct pci_address address, const char *methods)
{
	return host_write(pci_path(address, "reset_method").text, methods);
}

struct formatted pci_bind_command(struct pci_address address)
{
	return formatted("echo %s > " NVIDIA_BIND, pci_name(address).text);
}
