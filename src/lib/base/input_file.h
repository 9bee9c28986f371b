// SPDX-License-Identifier: MIT
/* A user's file, of a known size and readable at any offset. */
#pragma once

#include "lib/base/error.h"

struct input_file {
	int fd;
	uint64_t size;
};

/*
 * Opens `path`, or stdin for "-", and refuses more than `limit` bytes. A pipe is first copied to
 * memory, up to 1 GiB. The caller closes `fd`.
 */
enum rmt_status input_file_open(struct input_file *file, const char *path, uint64_t limit,
				struct rmt_error *err);
/* Reads exactly `size` bytes from `offset` on. */
enum rmt_status input_file_read(const struct input_file *file, uint64_t offset, void *bytes,
				size_t size, struct rmt_error *err);
/* Reads all the file's bytes, and adds a NUL. The caller frees them. */
enum rmt_status input_file_load(const struct input_file *file, char **bytes, struct rmt_error *err);
/*
 * Reads the file as one string, decoded as text_decoder.h describes. The caller frees it. A file
 * that is not text is refused with RMT_ERR_ARGUMENT, in a message that calls it `name`.
 */
enum rmt_status input_file_load_text(const struct input_file *file, const char *name, char **text,
				     struct rmt_error *err);
/* Opens `path`, reads it as input_file_load_text() does, and closes it. */
enum rmt_status input_load_text(const char *path, uint64_t limit, char **text,
				struct rmt_error *err);
/* Reads a file of one ASCII word, without the white space around it. The caller frees it. */
enum rmt_status input_load_token(const char *path, char **token, struct rmt_error *err);
