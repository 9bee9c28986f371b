// SPDX-License-Identifier: MIT
/* Strict parsers for what people type. Each takes the whole string or fails. */
#pragma once

#include "lib/base/error.h"

/* Parses a decimal number, or a hexadecimal one after 0x. */
enum rmt_status parse_integer(const char *text, uint64_t *out, struct rmt_error *err);
/* Parses a size such as 512M, 1g, 1.5GiB or 1GB. Every multiple is binary. */
enum rmt_status parse_size(const char *text, uint64_t *bytes, struct rmt_error *err);
/* Parses a duration of at most a year, such as 100ms, 1s or 5m. A bare number is milliseconds. */
enum rmt_status parse_duration(const char *text, int64_t *nanoseconds, struct rmt_error *err);
/* Parses a power such as 500W or 0.5kW. A bare number is watts. */
enum rmt_status parse_power(const char *text, uint64_t *milliwatts, struct rmt_error *err);
/* Parses a frequency such as 1200MHz or 1.2GHz. A bare number is megahertz. */
enum rmt_status parse_frequency(const char *text, uint64_t *kilohertz, struct rmt_error *err);

/* A value spelt for people. Like that of formatted(), its text lasts until the statement ends. */
#define VALUE_TEXT_SIZE 48
struct value_text {
	char text[VALUE_TEXT_SIZE];
};

/* Prints such a text as snprintf() does. */
__attribute__((format(printf, 1, 2))) struct value_text value_text_of(const char *format, ...);
/* Spells a size, such as "79.6 GiB". */
struct value_text size_text(uint64_t bytes);
/* Spells a duration, such as "2 s" or "150 ms". */
struct value_text duration_text(int64_t nanoseconds);

struct pci_address {
	uint32_t domain;
	uint8_t bus, device, function;
};

enum {
	PCI_ADDRESS_SIZE = sizeof("00000000:00:00.0")
};

/* Parses [DOMAIN:]BUS:DEVICE.FUNCTION, or DOMAIN:BUS:DEVICE as the kernel log has it. */
bool parse_pci_address(const char *text, struct pci_address *out);
/* These two give the address as sysfs spells it, such as "0000:3b:00.0". */
void format_pci_address(char out[PCI_ADDRESS_SIZE], struct pci_address address);
struct value_text pci_name(struct pci_address address);
int compare_pci_addresses(struct pci_address a, struct pci_address b);
