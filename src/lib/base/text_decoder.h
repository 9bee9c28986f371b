// SPDX-License-Identifier: MIT
/*
 * Turns the bytes of a user's file into UTF-8, piece by piece. The file is in the encoding that
 * its byte order mark names, or else in UTF-8. Stray bytes in UTF-8 are passed on unchanged, since
 * kernel logs and process names really contain them.
 */
#pragma once

#include <iconv.h>

#include "lib/base/error.h"

#define LONGEST_ORDER_MARK 4
/* The size of a buffer in which `length` bytes can be decoded. */
#define TEXT_DECODED_SIZE(length) (((length) + LONGEST_ORDER_MARK) / 2 * 3 + 1)

struct text_decoder {
	const char *name;
	bool is_past_mark, converts;
	bool starts_with_noise; /* as a serial log may, and as a compressed file does */
	unsigned char latest; /* the last byte that was checked */
	iconv_t converter;
	size_t checked, strays, separators; /* counts of bytes at the start of the text */
	size_t held_length;
	char held[LONGEST_ORDER_MARK]; /* an unfinished mark or character */
};

/* Errors call the file `name`, which must outlive the decoder. */
struct text_decoder text_decoder_new(const char *name);
/*
 * Replaces the file's next `*length` bytes with their text, and updates `*length`. `bytes` must
 * have room for TEXT_DECODED_SIZE(*length). Refuses a file whose start is binary data.
 */
enum rmt_status text_decode(struct text_decoder *decoder, char *bytes, size_t *length, bool is_last,
			    struct rmt_error *err);
/* Frees the converter. The decoder can then start on another file of the same name. */
void text_decoder_reset(struct text_decoder *decoder);
/* Describes the refusal of a file that is not text, and returns its status. */
enum rmt_status text_refuse(const char *name, const char *cause, struct rmt_error *err);
