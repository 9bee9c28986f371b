// SPDX-License-Identifier: MIT
#include "features/record/blank.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/text.h"

enum {
	BINARY_UUID_SIZE = 16
};

static bool is_local(const struct abi_member *member, const char *name)
{
	return member->kind == ABI_POINTER || member->kind == ABI_HANDLE ||
	       strcmp(name, "capDescriptor") == 0 || strcmp(name, "fd") == 0 ||
	       text_ends_with(name, "_fd");
}

/* Some kernel pointers, such as pOsPidInfo, are declared as plain numbers. */
static bool is_address(const struct abi_member *member, const char *name)
{
	return member->kind == ABI_UNSIGNED && member->element_size == sizeof(uint64_t) &&
	       (strcasestr(name, "addr") || (name[0] == 'p' && isupper((unsigned char)name[1])));
}

static bool is_name(const struct abi_member *member, const char *name)
{
	bool is_binary_id = member->count * member->element_size == BINARY_UUID_SIZE &&
			    (strcasestr(name, "uuid") || strcasestr(name, "guid"));
	return is_binary_id || text_ends_with(name, "Sid") || text_ends_with(name, "ProcessName") ||
	       strcmp(name, "processImageName") == 0 || strcasestr(name, "hostname") ||
	       strstr(name, "HostUname");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the driver's structs nest */
static void blank_struct(const struct abi *abi, const struct abi_struct *type, uint8_t *bytes,
			 unsigned omissions)
{
	for (size_t i = 0; type && !type->is_union && i < type->member_count; i++) {
		const struct abi_member *member = &abi->tables->members[type->first_member + i];
		const char *name = abi_text(abi, member->name);
		uint8_t *start = bytes + member->offset;
		if ((omissions & OMIT_LOCAL && is_local(member, name)) ||
		    (omissions & OMIT_ADDRESSES && is_address(member, name)) ||
		    (omissions & OMIT_NAMES && is_name(member, name)))
			memset(start, 0, (size_t)member->count * member->element_size);
		for (size_t j = 0; member->kind == ABI_STRUCT && j < member->count; j++)
			blank_struct(abi, abi_struct_at(abi, member->type),
				     start + j * member->element_size, omissions);
	}
}

void recording_blank(struct abi_view first, size_t size, unsigned omissions)
{
	const struct abi_struct *type = first.type;
	for (size_t at = 0; type && type->size && at + type->size <= size; at += type->size)
		blank_struct(first.abi, type, first.bytes + at, omissions);
}
