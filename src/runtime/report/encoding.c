// SPDX-License-Identifier: MIT
/* Rows as bytes, for their way from one process of rmtool to another. */
#include <string.h>

#include "runtime/report/writer.h"

/* Each value is its gap, and then nothing, a number, or text with its NUL. */
enum {
	IS_TEXT = UINT8_MAX
};

void rows_encode(FILE *out, const struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		for (size_t j = 0; j < rows->field_count; j++) {
			const struct value *value = &rows->items[i]->values[j];
			fputc(value->text ? IS_TEXT : value->gap, out);
			if (value->text)
				fwrite(value->text, 1, strlen(value->text) + 1, out);
			else if (!value->gap)
				fwrite(&value->number, 1, sizeof(value->number), out);
		}
	}
}

bool rows_decode(const char *bytes, size_t size, struct rows *rows)
{
	for (size_t at = 0; at < size;) {
		struct row *row = rows_add(rows);
		for (size_t j = 0; j < rows->field_count; j++) {
			if (!row || at == size)
				return false;
			uint8_t kind = bytes[at++];
			size_t length = kind == IS_TEXT ? strnlen(bytes + at, size - at) + 1
					: kind		? 0
							: sizeof(uint64_t);
			if (length > size - at ||
			    (length && (kind == IS_TEXT) != field_holds_text(rows->fields[j])))
				return false;
			if (kind == IS_TEXT) {
				row_set_text(rows, row, rows->fields[j]->name, bytes + at);
			} else {
				row->values[j].gap = kind;
				memcpy(&row->values[j].number, bytes + at, length);
			}
			at += length;
		}
	}
	return true;
}
