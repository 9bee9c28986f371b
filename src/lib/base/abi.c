// SPDX-License-Identifier: MIT
#include "lib/base/abi.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "members are copied low byte first");

/* Text that is no number ends the version. */
static unsigned long take_number(const char **version)
{
	char *end = NULL;
	unsigned long number = isdigit((unsigned char)**version) ? strtoul(*version, &end, 10) : 0;
	*version = end && *end == '.' ? end + 1 : "";
	return number;
}

int abi_compare_versions(const char *a, const char *b)
{
	while (*a || *b) {
		unsigned long left = take_number(&a), right = take_number(&b);
		if (left != right)
			return left < right ? -1 : 1;
	}
	return 0;
}

const struct abi *abi_for_version(const struct abi_tables *tables, const char *version)
{
	for (size_t i = tables->driver_count; i-- > 0;)
		if (abi_compare_versions(tables->drivers[i].first_version, version) <= 0)
			return &tables->drivers[i];
	return NULL;
}

const char *abi_text(const struct abi *abi, uint32_t offset)
{
	return abi->tables->text + offset;
}

const struct abi_struct *abi_struct_at(const struct abi *abi, int index)
{
	return index < 0 ? NULL : &abi->tables->structs[index];
}

static const struct abi_key *key_at(const struct abi_list *list, size_t index)
{
	return (const void *)((const char *)list->entries + index * list->entry_size);
}

static bool holds_for(const struct abi_key *key, const struct abi *abi)
{
	return key->first <= abi->index && abi->index <= key->last;
}

/* Compares `length` bytes of each name, so a length that takes in the terminator is exact. */
static const void *search(const struct abi *abi, const struct abi_list *list, const char *name,
			  size_t length, size_t low)
{
	for (size_t high = list->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (strncmp(abi_text(abi, key_at(list, middle)->name), name, length) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < list->count; low++) {
		const struct abi_key *key = key_at(list, low);
		if (strncmp(abi_text(abi, key->name), name, length) != 0)
			break;
		if (holds_for(key, abi))
			return key;
	}
	return NULL;
}

static const void *find(const struct abi *abi, const struct abi_list *list, const char *name)
{
	return search(abi, list, name, strlen(name) + 1, 0);
}

const void *abi_next(const struct abi *abi, const struct abi_list *list, const char *family,
		     const void *after)
{
	size_t start = 0;
	if (after)
		start = ((uintptr_t)after - (uintptr_t)list->entries) / list->entry_size + 1;
	return search(abi, list, family, strcspn(family, "*"), start);
}

const struct abi_struct *abi_struct(const struct abi *abi, const char *name)
{
	const struct abi_type_name *entry = find(abi, &abi->tables->types, name);
	return entry ? abi_struct_at(abi, entry->type) : NULL;
}

const struct abi_escape *abi_escape(const struct abi *abi, const char *name)
{
	return find(abi, &abi->tables->escapes, name);
}

const struct abi_class *abi_class(const struct abi *abi, const char *name)
{
	return find(abi, &abi->tables->classes, name);
}

const struct abi_control *abi_control(const struct abi *abi, const char *name)
{
	return find(abi, &abi->tables->controls, name);
}

const struct abi_bitfield *abi_bitfield(const struct abi *abi, const char *name)
{
	return find(abi, &abi->tables->bitfields, name);
}

/* Escapes, classes and controls all keep their number right behind the key. */
static const void *find_by_number(const struct abi *abi, const struct abi_list *list,
				  uint32_t number)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct abi_key *key = key_at(list, i);
		if (holds_for(key, abi) && !memcmp(key + 1, &number, sizeof(number)))
			return key;
	}
	return NULL;
}

const struct abi_escape *abi_escape_by_nr(const struct abi *abi, uint32_t nr)
{
	return find_by_number(abi, &abi->tables->escapes, nr);
}

const struct abi_class *abi_class_by_id(const struct abi *abi, uint32_t id)
{
	return find_by_number(abi, &abi->tables->classes, id);
}

const struct abi_control *abi_control_by_id(const struct abi *abi, uint32_t id)
{
	return find_by_number(abi, &abi->tables->controls, id);
}

bool abi_find_const(const struct abi *abi, const char *name, uint64_t *value)
{
	const struct abi_constant *constant = find(abi, &abi->tables->constants, name);
	if (constant)
		*value = constant->value;
	return constant != NULL;
}

uint64_t abi_const(const struct abi *abi, const char *name)
{
	const struct abi_constant *constant = find(abi, &abi->tables->constants, name);
	assert(constant);
	return constant ? constant->value : 0;
}

const char *abi_const_name(const struct abi *abi, const char *family, uint64_t value)
{
	const struct abi_constant *constant = NULL;
	while ((constant = abi_next(abi, &abi->tables->constants, family, constant)))
		if (constant->value == value)
			return abi_text(abi, constant->key.name);
	return NULL;
}

uint64_t abi_bits_max(const struct abi_bitfield *field)
{
	return UINT64_MAX >> (63 - (field->high - field->low));
}

uint64_t abi_bits_get(const struct abi *abi, const char *name, uint64_t word)
{
	const struct abi_bitfield *field = abi_bitfield(abi, name);
	assert(field && field->high < 64);
	return field ? word >> field->low & abi_bits_max(field) : 0;
}

uint64_t abi_bits_put(const struct abi *abi, const char *name, uint64_t value)
{
	const struct abi_bitfield *field = abi_bitfield(abi, name);
	assert(field && field->high < 64);
	return field ? (value & abi_bits_max(field)) << field->low : 0;
}

struct abi_view abi_view(const struct abi *abi, const struct abi_struct *type, void *bytes)
{
	return (struct abi_view){ .abi = abi, .type = type, .bytes = bytes };
}

static const struct abi_member *member_named(const struct abi *abi, const struct abi_struct *type,
					     const char *name, size_t length)
{
	for (size_t i = 0; type && i < type->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[type->first_member + i];
		const char *candidate = abi_text(abi, member->name);
		if (!strncmp(candidate, name, length) && !candidate[length])
			return member;
	}
	return NULL;
}

const struct abi_member *abi_member(struct abi_view view, const char *path, size_t *offset)
{
	const struct abi_struct *type = view.type;
	size_t total = 0;
	for (;;) {
		size_t length = strcspn(path, ".");
		const struct abi_member *member = member_named(view.abi, type, path, length);
		if (!member)
			return NULL;
		total += member->offset;
		if (!path[length]) {
			if (offset)
				*offset = total;
			return member;
		}
		type = abi_struct_at(view.abi, member->type);
		path += length + 1;
	}
}

bool abi_has(struct abi_view view, const char *path)
{
	return abi_member(view, path, NULL) != NULL;
}

size_t abi_count(struct abi_view view, const char *path)
{
	const struct abi_member *member = abi_member(view, path, NULL);
	return member ? member->count : 0;
}

static uint8_t *element(struct abi_view view, const char *path, size_t index,
			const struct abi_member **member)
{
	size_t offset = 0;
	*member = abi_member(view, path, &offset);
	if (!*member || index >= (*member)->count || !view.bytes)
		return NULL;
	return view.bytes + offset + index * (*member)->element_size;
}

struct abi_view abi_at(struct abi_view view, const char *path, size_t index)
{
	const struct abi_member *member = NULL;
	uint8_t *bytes = element(view, path, index, &member);
	return abi_view(view.abi, bytes ? abi_struct_at(view.abi, member->type) : NULL, bytes);
}

uint64_t abi_get_at(struct abi_view view, const char *path, size_t index)
{
	const struct abi_member *member = NULL;
	const uint8_t *bytes = element(view, path, index, &member);
	uint64_t value = 0;
	assert(bytes && member->kind != ABI_STRUCT);
	if (!bytes || member->element_size > sizeof(value))
		return 0;
	if (member->kind == ABI_SIGNED && bytes[member->element_size - 1] & 0x80)
		value = UINT64_MAX;
	memcpy(&value, bytes, member->element_size);
	return value;
}

uint64_t abi_get(struct abi_view view, const char *path)
{
	return abi_get_at(view, path, 0);
}

void abi_set_at(struct abi_view view, const char *path, size_t index, uint64_t value)
{
	const struct abi_member *member = NULL;
	uint8_t *bytes = element(view, path, index, &member);
	assert(bytes && member->kind != ABI_STRUCT);
	if (bytes && member->element_size <= sizeof(value))
		memcpy(bytes, &value, member->element_size);
}

void abi_set(struct abi_view view, const char *path, uint64_t value)
{
	abi_set_at(view, path, 0, value);
}

uint8_t *abi_bytes(struct abi_view view, const char *path, size_t *size)
{
	const struct abi_member *member = NULL;
	uint8_t *bytes = element(view, path, 0, &member);
	*size = bytes ? (size_t)member->count * member->element_size : 0;
	return bytes;
}

void abi_get_text(struct abi_view view, const char *path, char *out, size_t out_size)
{
	size_t size = 0;
	const char *text = (const char *)abi_bytes(view, path, &size);
	size_t length = 0;
	assert(text);
	if (text) {
		length = strnlen(text, size < out_size - 1 ? size : out_size - 1);
		memcpy(out, text, length);
	}
	out[length] = '\0';
}

void abi_set_text(struct abi_view view, const char *path, const char *text)
{
	size_t size = 0;
	uint8_t *bytes = abi_bytes(view, path, &size);
	assert(bytes);
	if (bytes) {
		memset(bytes, 0, size);
		memcpy(bytes, text, strnlen(text, size - 1));
	}
}
