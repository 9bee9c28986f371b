// SPDX-License-Identifier: MIT
#include "lib/telemetry/port.h"

#include <errno.h>

#include "lib/host/pci.h"

void port_read(struct pci_address gpu, struct rmt_reading *reading)
{
	struct pci_link link;
	int result = pci_read_port_limits(gpu, &link);
	if (result) {
		reading_set_gaps(reading, PORT_FIELDS,
				 result == -ENOENT ? RMT_GAP_NOT_SUPPORTED : RMT_GAP_NO_SOURCE);
		return;
	}
	reading_put(reading, RMT_PCIE_PORT_GENERATION, link.generation, RMT_FROM_HOST, clock_now());
	reading_put(reading, RMT_PCIE_PORT_WIDTH, link.width, RMT_FROM_HOST, clock_now());
}
