// SPDX-License-Identifier: MIT
/* Months as journalctl and dmesg -T abbreviate them. The log's locale need not be installed. */
#pragma once

#include <stddef.h>

/* Returns the month, from 1, or 0 if the word is unknown or differs between two languages. */
unsigned month_from_name(const char *name, size_t length);
