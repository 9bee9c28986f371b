// SPDX-License-Identifier: MIT
#pragma once

#include <stddef.h>
#include <stdint.h>

enum module_presence {
	MODULE_PRESENT, /* also where neither sysfs nor procfs can tell */
	MODULE_ABSENT, /* also while it is being loaded or unloaded */
	MODULE_PROXIED, /* a sandbox such as gVisor passes on only the calls that it knows */
};

/*
 * Tells whether NVIDIA's module is loaded. Call it before opening a node or starting NVML, since
 * both make the kernel load an absent module.
 */
enum module_presence module_find(void);

/* Returns a numeric parameter of the module, such as "ModifyDeviceFiles"; -1 if it has none. */
int64_t module_parameter(const char *name);

/*
 * Names the modules and the visible processes that keep NVIDIA's module from being unloaded. A
 * large host has too many open files to look at, so the search ends at `until`.
 */
void module_describe_holders(char *out, size_t size, int64_t until);
/*
 * Names the processes that have `node` open, or any of NVIDIA's nodes if that is NULL. The search
 * ends at `until`.
 */
void device_describe_holders(const char *node, char *out, size_t size, int64_t until);
