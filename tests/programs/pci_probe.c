// SPDX-License-Identifier: MIT
/*
 * pci-probe ROOT NIC_CAPACITY ADDRESS...
 * Prints, as JSON lines, what src/lib/host/pci.c makes of a copy of /sys below ROOT, and each file
 * that it reads. The linker's --wrap puts ROOT in front of every path.
 */
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/host/files.h"
#include "lib/host/pci.h"

enum {
	MOST_FUNCTIONS = 32
};

#define WRAPPED(name)                                          \
	__typeof__(name) real_##name __asm__("__real_" #name); \
	__typeof__(name) rooted_##name __asm__("__wrap_" #name)

WRAPPED(host_read);
WRAPPED(host_read_number);
WRAPPED(host_resolve);
WRAPPED(host_list);
WRAPPED(host_access);

static const char *root;

static const char *rooted(const char *path)
{
	static char whole[PATH_MAX];
	text_format(whole, sizeof(whole), "%s%s", root, path);
	return whole;
}

int rooted_host_read(const char *path, char *out, size_t size)
{
	printf("{\"read\": \"%s\"}\n", path);
	return real_host_read(rooted(path), out, size);
}

int64_t rooted_host_read_number(const char *path, uint32_t largest)
{
	printf("{\"read\": \"%s\"}\n", path);
	return real_host_read_number(rooted(path), largest);
}

int rooted_host_resolve(const char *path, char out[PATH_MAX])
{
	return real_host_resolve(rooted(path), out);
}

int rooted_host_list(const char *folder, bool (*visit)(const char *, void *), void *context)
{
	return real_host_list(rooted(folder), visit, context);
}

int rooted_host_access(const char *path)
{
	return real_host_access(rooted(path));
}

static void print_address(const char *before, struct pci_address address)
{
	char text[PCI_ADDRESS_SIZE];
	format_pci_address(text, address);
	printf("%s\"%s\"", before, text);
}

static void print_function(const struct pci_function *function, int result,
			   const struct pci_function *all, size_t count)
{
	print_address("{\"function\": ", function->address);
	printf(", \"result\": %d, \"ids\": \"%04x:%04x %04x:%04x\", \"class\": %u, \"numa\": %d",
	       result, function->vendor_id, function->device_id, function->subsystem_vendor_id,
	       function->subsystem_id, function->class_code, function->numa_node);
	printf(", \"cpus\": \"%s\", \"driver\": \"%s\", \"root\": \"%s\", \"bridges\": [",
	       function->cpu_list, function->driver, function->root);
	for (size_t i = 0; i < function->bridge_count; i++)
		print_address(i ? ", " : "", function->bridges[i]);
	printf("], \"relations\": [");
	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\"", i ? ", " : "", pci_relation(function, &all[i]));
	printf("]}\n");
}

int main(int argc, char **argv)
{
	static struct pci_function functions[MOST_FUNCTIONS];
	static struct pci_nic nics[MOST_FUNCTIONS];
	int results[MOST_FUNCTIONS] = { 0 };
	uint64_t capacity = 0;
	if (argc < 3 || argc - 3 > MOST_FUNCTIONS || parse_integer(argv[2], &capacity, NULL))
		return EXIT_FAILURE;
	root = argv[1];
	size_t count = (size_t)argc - 3;
	for (size_t i = 0; i < count; i++) {
		struct pci_address address;
		if (!parse_pci_address(argv[3 + i], &address))
			return EXIT_FAILURE;
		results[i] = pci_describe(address, &functions[i]);
	}
	for (size_t i = 0; i < count; i++)
		print_function(&functions[i], results[i], functions, count);
	size_t nic_count = pci_list_nics(nics, MIN(capacity, COUNT(nics)));
	for (size_t i = 0; i < nic_count; i++) {
		printf("{\"nic\": \"%s\"", nics[i].name);
		print_address(", \"address\": ", nics[i].function.address);
		printf("}\n");
	}
	return EXIT_SUCCESS;
}
