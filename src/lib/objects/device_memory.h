// SPDX-License-Identifier: MIT
/*
 * On aarch64 the driver maps BAR1 as Device memory (nv-pgprot.h). There an unaligned access or a
 * cache-line clear is a SIGBUS, and memcpy() and memset() use both.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#define BAR1_NEEDS_ALIGNMENT false
#else
#define BAR1_NEEDS_ALIGNMENT true
#endif

static inline size_t aligned_step(const volatile uint8_t *device, size_t left)
{
	return left >= sizeof(uint64_t) && (uintptr_t)device % sizeof(uint64_t) == 0
		       ? sizeof(uint64_t)
		       : 1;
}

static inline void device_read(uint8_t *to, const volatile uint8_t *device, size_t size)
{
	for (size_t at = 0, step = 0; at < size; at += step) {
		step = aligned_step(device + at, size - at);
		if (step == 1) {
			to[at] = device[at];
		} else {
			uint64_t word = *(const volatile uint64_t *)(device + at);
			memcpy(to + at, &word, sizeof(word));
		}
	}
}

/* Writes zeros if `from` is NULL. */
static inline void device_write(volatile uint8_t *device, const uint8_t *from, size_t size)
{
	for (size_t at = 0, step = 0; at < size; at += step) {
		step = aligned_step(device + at, size - at);
		if (step == 1) {
			device[at] = from ? from[at] : 0;
		} else {
			uint64_t word = 0;
			if (from)
				memcpy(&word, from + at, sizeof(word));
			*(volatile uint64_t *)(device + at) = word;
		}
	}
}
