// SPDX-License-Identifier: MIT
/* Strict parsers for what people type. Each takes the whole string or fails. */
#pragma once

#include "lib/base/error.h"

/* Decimal or 0x. */
enum rmt_status parse_integer(const char *text, uint64_t *out, struct rmt_error *err);
/* Binary multiples: 512M, 1g, 1.5GiB, 1GB. */
enum rmt_status parse_size(const char *text, uint64_t *bytes, struct rmt_error *err);
/* 100ms, 1s, 5m; a bare number is milliseconds. At most a year. */
enum rmt_status parse_duration(const char *text, int64_t *nanoseconds, struct rmt_error *err);

/* "79.6 GiB". */
void format_size(char *out, size_t size, uint64_t bytes);
/* "2 s", "150 ms". */
void format_duration(char *out, size_t size, int64_t nanoseconds);

struct pci_address {
	uint32_t domain;
	uint8_t bus, device, function;
};

enum {
	PCI_ADDRESS_SIZE = sizeof("00000000:00:00.0")
};

/* [DOMAIN:]BUS:DEVICE.FUNCTION, or DOMAIN:BUS:DEVICE as the kernel log has it. */
bool parse_pci_address(const char *text, struct pci_address *out);
/* As in sysfs. */
void format_pci_address(char out[PCI_ADDRESS_SIZE], struct pci_address address);
int compare_pci_addresses(struct pci_address a, struct pci_address b);
