// SPDX-License-Identifier: MIT
/* Protocol buffers' wire format, for the driver's dumps, gRPC and OTLP. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A growing buffer, empty when zeroed. Once memory has run out it takes nothing more, so it is
 * enough to check `out_of_memory` at the end.
 */
struct pb_buffer {
	uint8_t *bytes;
	size_t size, capacity;
	bool out_of_memory;
};

void pb_append(struct pb_buffer *out, const void *bytes, size_t size);
/* Takes bytes off the front. */
void pb_discard(struct pb_buffer *out, size_t size);
void pb_free(struct pb_buffer *out);

void pb_put_varint(struct pb_buffer *out, uint32_t field, uint64_t value);
void pb_put_fixed64(struct pb_buffer *out, uint32_t field, uint64_t value);
void pb_put_double(struct pb_buffer *out, uint32_t field, double value);
/* Decoders refuse a whole message over invalid UTF-8, so such bytes become U+FFFD. */
void pb_put_string(struct pb_buffer *out, uint32_t field, const char *text);
/* Whatever is put between pb_begin() and pb_end() becomes a nested message. */
size_t pb_begin(struct pb_buffer *out, uint32_t field);
void pb_end(struct pb_buffer *out, size_t begun);

enum pb_type {
	PB_VARINT = 0,
	PB_FIXED64 = 1,
	PB_BYTES = 2,
	PB_FIXED32 = 5,
};

struct pb_reader {
	const uint8_t *bytes;
	size_t size;
	bool is_malformed;
};

struct pb_field {
	uint32_t number;
	enum pb_type type;
	uint64_t value; /* of a varint */
	struct pb_reader content; /* of the other types */
};

/* Reads the next field. Returns false at the end, and at a malformed field. */
bool pb_next(struct pb_reader *reader, struct pb_field *field);
