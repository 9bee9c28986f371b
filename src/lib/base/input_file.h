// SPDX-License-Identifier: MIT
/* A user's file, of a known size and readable at any offset. */
#pragma once

#include "lib/base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct input_file {
	int fd;
	uint64_t size;
};

/* "-" is stdin. A pipe is read to its end first, and may have at most 1 GiB. */
enum rmt_status input_file_open(struct input_file *file, const char *path, uint64_t limit,
				struct rmt_error *err);
enum rmt_status input_file_read(const struct input_file *file, uint64_t offset, void *bytes,
				size_t size, struct rmt_error *err);
/* All of it, with a NUL after it, to be freed. */
enum rmt_status input_file_load(const struct input_file *file, char **bytes, struct rmt_error *err);
/* Opens, loads and closes a text file. Refuses binary data, and skips a byte order mark. */
enum rmt_status input_load_text(const char *path, uint64_t limit, char **text,
				struct rmt_error *err);
/* A file of one ASCII word, without the white space around it. To be freed. */
enum rmt_status input_load_token(const char *path, char **token, struct rmt_error *err);
