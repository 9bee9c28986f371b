// SPDX-License-Identifier: MIT
/* How many more bytes of the host's memory can be had. UINT64_MAX where no limit is known. */
#pragma once

#include <stdint.h>

uint64_t host_memory_room(void);
/* How many more bytes the limits of the process's control group, and of those above, allow. */
uint64_t process_memory_room(uint32_t pid);
/* As process_memory_room(), given the mount point and the text of /proc/PID/cgroup to modify. */
uint64_t cgroup_memory_room(const char *mount, char *groups);
