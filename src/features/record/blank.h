// SPDX-License-Identifier: MIT
/* The members of the driver's structs that a recording leaves out, and a replay ignores. */
#pragma once

#include "lib/base/abi.h"

enum recording_omission {
	OMIT_LOCAL = 1 << 0, /* pointers, handles and descriptors, which mean nothing elsewhere */
	OMIT_ADDRESSES = 1 << 1, /* physical ones, and the kernel's */
	OMIT_NAMES = 1 << 2, /* binary UUIDs and the like, which have no stand-in */
};

/* Zeroes the omitted members in an array of structs of `size` bytes. The view may have no type. */
void recording_blank(struct abi_view first, size_t size, unsigned omissions);
