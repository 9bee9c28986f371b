// SPDX-License-Identifier: MIT
#include "lib/protobuf/wire.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum {
	VARINT_SIZE = 10,
	TYPE_BITS = 3,
	MORE = 0x80,
};

void pb_append(struct pb_buffer *out, const void *bytes, size_t size)
{
	if (out->out_of_memory || !size)
		return;
	if (size > out->capacity - out->size) {
		size_t capacity = 2 * (out->size + size);
		uint8_t *larger = realloc(out->bytes, capacity);
		out->out_of_memory = !larger;
		if (!larger)
			return;
		out->bytes = larger;
		out->capacity = capacity;
	}
	memcpy(out->bytes + out->size, bytes, size);
	out->size += size;
}

void pb_discard(struct pb_buffer *out, size_t size)
{
	out->size -= size;
	if (out->size)
		memmove(out->bytes, out->bytes + size, out->size);
}

void pb_free(struct pb_buffer *out)
{
	free(out->bytes);
	*out = (struct pb_buffer){ 0 };
}

static size_t spell_varint(uint8_t out[VARINT_SIZE], uint64_t value)
{
	size_t size = 0;
	for (; value >= MORE; value >>= 7)
		out[size++] = (uint8_t)(value | MORE);
	out[size] = (uint8_t)value;
	return size + 1;
}

static void append_varint(struct pb_buffer *out, uint64_t value)
{
	uint8_t bytes[VARINT_SIZE];
	pb_append(out, bytes, spell_varint(bytes, value));
}

static void append_tag(struct pb_buffer *out, uint32_t field, enum pb_type type)
{
	append_varint(out, (uint64_t)field << TYPE_BITS | type);
}

void pb_put_varint(struct pb_buffer *out, uint32_t field, uint64_t value)
{
	append_tag(out, field, PB_VARINT);
	append_varint(out, value);
}

void pb_put_fixed64(struct pb_buffer *out, uint32_t field, uint64_t value)
{
	uint64_t little = htole64(value);
	append_tag(out, field, PB_FIXED64);
	pb_append(out, &little, sizeof(little));
}

void pb_put_double(struct pb_buffer *out, uint32_t field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	pb_put_fixed64(out, field, bits);
}

void pb_put_string(struct pb_buffer *out, uint32_t field, const char *text)
{
	size_t begun = pb_begin(out, field);
	while (*text) {
		size_t length = text_utf8_length(text);
		if (length)
			pb_append(out, text, length);
		else
			pb_append(out, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
		text += MAX(length, 1);
	}
	pb_end(out, begun);
}

size_t pb_begin(struct pb_buffer *out, uint32_t field)
{
	append_tag(out, field, PB_BYTES);
	return out->size;
}

void pb_end(struct pb_buffer *out, size_t begun)
{
	uint8_t prefix[VARINT_SIZE];
	size_t length = out->size - begun;
	size_t prefix_size = spell_varint(prefix, length);
	pb_append(out, prefix, prefix_size);
	if (out->out_of_memory)
		return;
	memmove(out->bytes + begun + prefix_size, out->bytes + begun, length);
	memcpy(out->bytes + begun, prefix, prefix_size);
}

static bool take_varint(struct pb_reader *reader, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64 && reader->size; shift += 7) {
		uint8_t byte = *reader->bytes++;
		reader->size--;
		*value |= (uint64_t)(byte & ~MORE) << shift;
		if (!(byte & MORE))
			return true;
	}
	return false;
}

static bool take_bytes(struct pb_reader *reader, uint64_t size, struct pb_reader *content)
{
	if (size > reader->size)
		return false;
	*content = (struct pb_reader){ .bytes = reader->bytes, .size = size };
	reader->bytes += size;
	reader->size -= size;
	return true;
}

static bool take_field(struct pb_reader *reader, struct pb_field *field)
{
	uint64_t tag;
	uint64_t size;
	if (!take_varint(reader, &tag) || tag > UINT32_MAX || tag < BIT(TYPE_BITS))
		return false;
	*field = (struct pb_field){ .number = tag >> TYPE_BITS, .type = tag % BIT(TYPE_BITS) };
	switch (field->type) {
	case PB_VARINT:
		return take_varint(reader, &field->value);
	case PB_FIXED64:
		return take_bytes(reader, sizeof(uint64_t), &field->content);
	case PB_FIXED32:
		return take_bytes(reader, sizeof(uint32_t), &field->content);
	case PB_BYTES:
		return take_varint(reader, &size) && take_bytes(reader, size, &field->content);
	default:
		return false;
	}
}

bool pb_next(struct pb_reader *reader, struct pb_field *field)
{
	if (!reader->size || reader->is_malformed)
		return false;
	reader->is_malformed = !take_field(reader, field);
	return !reader->is_malformed;
}
