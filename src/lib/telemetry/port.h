// SPDX-License-Identifier: MIT
#pragma once

#include "lib/base/value.h"
#include "lib/telemetry/reading.h"

/* Sets PORT_FIELDS from sysfs. Call it only while the GPU is open, since it may wake the port. */
void port_read(struct pci_address gpu, struct rmt_reading *reading);
