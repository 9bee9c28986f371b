// SPDX-License-Identifier: MIT
/* From words to text that assembles to the same words. */
#include <stdio.h>
#include <string.h>

#include "lib/base/memory_file.h"
#include "lib/objects/method_names.h"
#include "lib/rm/driver.h"

/* Only flags are worth spelling out, and only if their fields cover every bit that is set. */
static bool is_worth_naming(const char *method, uint32_t word)
{
	uint32_t covered = 0;
	unsigned fields = 0;
	for (const struct abi_bitfield *field = NULL; (field = method_next_field(method, field));) {
		covered |= abi_bits_max(field) << field->low;
		fields++;
	}
	return word && fields > 2 && !(word & ~covered);
}

static void put_value(FILE *out, const char *method, uint32_t word)
{
	const struct abi *abi = rm_newest_abi();
	const struct abi_class *class = abi_class_by_id(abi, word);
	if (method && class && strcmp(method_without_class(method), "SET_OBJECT") == 0) {
		fprintf(out, " %s", abi_text(abi, class->key.name));
		return;
	}
	if (!method || !is_worth_naming(method, word)) {
		fprintf(out, " 0x%x", word);
		return;
	}
	char separator = ' ';
	for (const struct abi_bitfield *field = NULL; (field = method_next_field(method, field));) {
		uint32_t value = word >> field->low & abi_bits_max(field);
		if (!value)
			continue;
		const char *name = field_value_name(field, value);
		fprintf(out, "%c%s=", separator,
			abi_text(abi, field->key.name) + strlen(method) + 1);
		if (name)
			fputs(name, out);
		else
			fprintf(out, "0x%x", value);
		separator = '|';
	}
}

static void put_method(FILE *out, const struct encoding *encoding,
		       const struct method_header *header, const uint32_t *data)
{
	const char *method = method_at(header->subchannel, header->offset);
	uint32_t offset = 0;
	struct text_nearest nearest = { .typed = "" };
	if (header->mode != MODE_INCREMENT)
		fprintf(out, "%s ", mode_names[header->mode]);
	fprintf(out, "%s.", subchannel_names[header->subchannel]);
	/* An engine's NOP hides the host's method of that name. */
	if (method &&
	    method_find(header->subchannel, method_without_class(method), &nearest, &offset) &&
	    offset == header->offset)
		fputs(method_without_class(method), out);
	else
		fprintf(out, "0x%x", header->offset);
	if (header->mode == MODE_IMMEDIATE)
		put_value(out, method, header->immediate);
	offset = header->offset;
	for (uint32_t i = 0; i < header->count; i++) {
		if (header_offset_at(encoding, header, i) != offset) {
			offset = header_offset_at(encoding, header, i);
			method = method_at(header->subchannel, offset);
		}
		put_value(out, method, data[i]);
	}
}

enum rmt_status rmt_pushbuffer_disassemble(const uint32_t *words, size_t count, char **text,
					   struct rmt_error *err)
{
	struct encoding encoding;
	size_t size = 0;
	encoding_look_up(&encoding);
	enum rmt_status status = pushbuffer_check(&encoding, words, count, false, err);
	FILE *out = status ? NULL : open_memory(text, &size);
	if (!out)
		return status ? status : fail_no_memory(err);
	for (size_t at = 0; at < count;) {
		struct method_header header = header_decode(&encoding, words[at]);
		bool is_immediate = header.mode == MODE_IMMEDIATE;
		if (header.mode != MODE_NONE && (header.count || is_immediate) &&
		    words[at] == header_encode(&encoding, header.mode, header.subchannel,
					       header.offset,
					       is_immediate ? header.immediate : header.count)) {
			put_method(out, &encoding, &header, words + at + 1);
		} else {
			fputs("words", out);
			for (size_t i = 0; i <= header.count; i++)
				fprintf(out, " 0x%08x", words[at + i]);
		}
		fprintf(out, "  # offset %zu\n", 4 * at);
		at += 1 + header.count;
	}
	return close_memory(out, text) ? RMT_OK : fail_no_memory(err);
}
