// SPDX-License-Identifier: MIT
/* Resetting a PCI function through sysfs. An int is 0 or a negative errno. */
#pragma once

#include "lib/host/pci.h"

#define NVIDIA_BIND PCI_NVIDIA_DRIVER "/bind"
#define NVIDIA_UNBIND PCI_NVIDIA_DRIVER "/unbind"

/* What bears on a reset, from what the kernel has cached. */
struct pci_reset_facts {
	bool can_reset;
	char methods[96]; /* in the order that Linux tries them; empty before Linux 5.15 */
	char override[64]; /* the only driver that may bind to it; empty for any */
	char neighbour[PCI_ADDRESS_SIZE]; /* another function on its bus, or empty */
	bool host_has_nvswitch;
};

void pci_read_reset_facts(struct pci_address address, struct pci_reset_facts *out);
/* Whether this process may write all that a reset writes. After a failure, `path` is the file. */
int pci_may_reset(struct pci_address address, struct formatted *path);

/* Each of these may block for long, and no signal ends it. An unbind waits for the last user. */
int pci_unbind_nvidia(struct pci_address address);
int pci_bind_nvidia(struct pci_address address);
int pci_reset(struct pci_address address);
int pci_set_reset_methods(struct pci_address address, const char *methods);

/* Returns the shell command that binds the function to NVIDIA's driver. */
struct formatted pci_bind_command(struct pci_address address);
