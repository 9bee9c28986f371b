// SPDX-License-Identifier: MIT
/* The GSP firmware's file on disk: a 64-bit ELF whose section .fwversion holds its version. */
#pragma once

#include "lib/base/error.h"

enum {
	FIRMWARE_VERSION_SIZE = 64
};

struct firmware_file {
	char path[512]; /* empty if there is none */
	char version[FIRMWARE_VERSION_SIZE];
};

/*
 * Looks for nvidia/DRIVER_VERSION/NAME where the kernel does. RMT_ERR_NOT_FOUND if it is nowhere,
 * and RMT_ERR_NOT_SUPPORTED if it is compressed.
 */
enum rmt_status firmware_find(const char *driver_version, const char *name,
			      struct firmware_file *out, struct rmt_error *err);
/* Reads only the headers and the version. Returns NULL, or what is wrong with the file. */
const char *firmware_read_version(int fd, char version[FIRMWARE_VERSION_SIZE]);
