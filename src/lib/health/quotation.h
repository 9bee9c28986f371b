// SPDX-License-Identifier: MIT
/*
 * Tells a line of the kernel from one that quotes it. People wrap real lines in too many ways to
 * list, so a line counts as the kernel's unless something in it names another author.
 */
#pragma once

#include <stdbool.h>

/* Whether syslog tags the kernel's messages with this name. A pid or a colon may follow it. */
bool is_kernel_tag(const char *tag);
/*
 * Whether `prefix`, the text before the driver's words, shows that the line is only a quotation.
 * With `is_kernels` it is known to be part of a record of the kernel. With `trusts_root`, a record
 * that root wrote counts as the kernel's.
 */
bool prefix_quotes(const char *prefix, bool is_kernels, bool trusts_root);
