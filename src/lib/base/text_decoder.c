// SPDX-License-Identifier: MIT
#include "lib/base/text_decoder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

#define CHECKED_LENGTH (64 * KIB)
/* A pipe's first piece may be only the noise of a serial line, so the verdict waits for more. */
#define LEAST_JUDGED KIB

/* The first mark that matches counts, and the last is empty. */
static const struct order_mark {
	const char *bytes;
	size_t length;
	const char *encoding; /* NULL for UTF-8 */
} order_marks[] = {
	{ "\xff\xfe\0\0", 4, "UTF-32LE" }, { "\0\0\xfe\xff", 4, "UTF-32BE" },
	{ "\xff\xfe", 2, "UTF-16LE" },	   { "\xfe\xff", 2, "UTF-16BE" },
	{ "\xef\xbb\xbf", 3, NULL },	   { "", 0, NULL },
};

struct text_decoder text_decoder_new(const char *name)
{
	return (struct text_decoder){ .name = name };
}

void text_decoder_reset(struct text_decoder *decoder)
{
	if (decoder->converts)
		iconv_close(decoder->converter);
	*decoder = text_decoder_new(decoder->name);
}

enum rmt_status text_refuse(const char *name, const char *cause, struct rmt_error *err)
{
	return fail(err, RMT_ERR_ARGUMENT,
		    "%.160s is not text: %s; unpack it if it is compressed, or save it as UTF-8",
		    name, cause);
}

static void hold(struct text_decoder *decoder, const char *bytes, size_t length)
{
	memcpy(decoder->held, bytes, length);
	decoder->held_length = length;
}

static enum rmt_status take_mark(struct text_decoder *decoder, char *bytes, size_t *length,
				 struct rmt_error *err)
{
	const struct order_mark *mark = order_marks;
	while (mark->length > *length || memcmp(bytes, mark->bytes, mark->length) != 0)
		mark++;
	*length -= mark->length;
	memmove(bytes, bytes + mark->length, *length);
	decoder->is_past_mark = true;
	if (!mark->encoding)
		return RMT_OK;
	decoder->converter = iconv_open("UTF-8", mark->encoding);
	decoder->converts = (intptr_t)decoder->converter != -1;
	if (!decoder->converts)
		return fail_errno(err, errno, "%.200s is %s, which iconv cannot convert here",
				  decoder->name, mark->encoding);
	return RMT_OK;
}

static enum rmt_status convert(struct text_decoder *decoder, char *bytes, size_t *length,
			       struct rmt_error *err)
{
	char *copy = malloc(*length + 1);
	if (!copy)
		return fail_no_memory(err);
	char *in = memcpy(copy, bytes, *length);
	char *out = bytes;
	size_t left = *length;
	size_t room = *length / 2 * 3;
	/* EINVAL means that the piece ends inside a character. */
	bool is_valid =
		iconv(decoder->converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
	if (is_valid)
		hold(decoder, in, left);
	*length = out - bytes;
	free(copy);
	return is_valid
		       ? RMT_OK
		       : text_refuse(decoder->name,
				     "it is not all in the encoding that its byte order mark names",
				     err);
}

/* Whether a byte is a control that text has no use for, or breaks UTF-8 after the one before it. */
static bool is_stray(unsigned char before, unsigned char byte)
{
	if ((byte & 0xc0) == 0x80)
		return before < 0x80;
	return before >= 0xc0 || (byte < ' ' && (byte < '\a' || byte > '\r') && byte != '\033');
}

/*
 * Binary data has more stray bytes than spaces, line ends and escape sequences, and text has fewer.
 * A run of NULs counts as one byte, since a crash or a rotation leaves such runs in a log.
 */
static enum rmt_status check_start(struct text_decoder *decoder, const char *text, size_t length,
				   bool is_last, struct rmt_error *err)
{
	for (size_t i = 0; i < length && decoder->checked < CHECKED_LENGTH; i++) {
		unsigned char byte = (unsigned char)text[i];
		if (!byte && !decoder->latest && decoder->checked)
			continue;
		decoder->checked++;
		decoder->strays += is_stray(decoder->latest, byte);
		decoder->separators += byte && strchr(" \n\r\033", byte);
		decoder->latest = byte;
		decoder->starts_with_noise |= decoder->checked <= 16 && decoder->strays > 1;
	}
	if (decoder->strays > decoder->separators + 1 &&
	    (is_last || decoder->checked >= LEAST_JUDGED))
		return text_refuse(decoder->name, "much of it is not UTF-8", err);
	return RMT_OK;
}

enum rmt_status text_decode(struct text_decoder *decoder, char *bytes, size_t *length, bool is_last,
			    struct rmt_error *err)
{
	if (decoder->held_length) {
		memmove(bytes + decoder->held_length, bytes, *length);
		memcpy(bytes, decoder->held, decoder->held_length);
		*length += decoder->held_length;
		decoder->held_length = 0;
	}
	if (!decoder->is_past_mark && *length < LONGEST_ORDER_MARK && !is_last) {
		hold(decoder, bytes, *length);
		*length = 0;
		return RMT_OK;
	}
	enum rmt_status status =
		decoder->is_past_mark ? RMT_OK : take_mark(decoder, bytes, length, err);
	if (!status && decoder->converts)
		status = convert(decoder, bytes, length, err);
	return status ? status : check_start(decoder, bytes, *length, is_last, err);
}
