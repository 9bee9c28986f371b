// SPDX-License-Identifier: MIT
/* Months as journalctl and dmesg -T abbreviate them. The log's locale need not be installed. */
#pragma once

#include <stddef.h>

/* From 1. It is 0 for an unknown word, and for one that means different months in two languages. */
unsigned month_from_name(const char *name, size_t length);
