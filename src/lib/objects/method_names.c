// SPDX-License-Identifier: MIT
#include "lib/objects/method_names.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/rm/driver.h"

#define HOST_FAMILY "NVC56F_*"

const char *const subchannel_names[] = { "host", "compute", "sub2", "sub3",
					 "copy", "sub5",    "sub6", "sub7" };
const char *const mode_names[] = { "increment", "same", "once", "immediate" };

static const char *engine_family(unsigned subchannel)
{
	if (subchannel == SUBCHANNEL_COPY)
		return "NVC7B5_*";
	return subchannel == SUBCHANNEL_COMPUTE ? "NVC6C0_*" : HOST_FAMILY;
}

const char *method_without_class(const char *method)
{
	return strchr(method, '_') + 1;
}

static const void *next_under(const struct abi_list *list, const char *name, const void *after)
{
	return abi_next(rm_newest_abi(), list, formatted("%s_*", name).text, after);
}

/* Of all constants, only methods have fields under their name. */
static bool is_method(const char *constant)
{
	return next_under(&rm_tables.bitfields, constant, NULL);
}

const char *method_at(unsigned subchannel, uint32_t offset)
{
	const char *families[] = { HOST_FAMILY, engine_family(subchannel) };
	const struct abi *abi = rm_newest_abi();
	for (size_t i = 0; i < COUNT(families); i++) {
		const struct abi_constant *constant = NULL;
		while ((constant = abi_next(abi, &rm_tables.constants, families[i], constant))) {
			const char *name = abi_text(abi, constant->key.name);
			if (constant->value == offset && is_method(name))
				return name;
		}
	}
	return NULL;
}

bool method_find(unsigned subchannel, const char *name, struct text_nearest *nearest,
		 uint32_t *offset)
{
	const char *families[] = { engine_family(subchannel), HOST_FAMILY };
	const struct abi *abi = rm_newest_abi();
	for (size_t i = 0; i < COUNT(families); i++) {
		char full[METHOD_NAME_SIZE];
		uint64_t value = 0;
		text_format(full, sizeof(full), "%.*s%s", (int)strlen(families[i]) - 1, families[i],
			    name);
		if (abi_find_const(abi, full, &value) && is_method(full)) {
			*offset = value;
			return true;
		}
	}
	for (size_t i = 0; i < COUNT(families); i++) {
		const struct abi_constant *constant = NULL;
		while ((constant = abi_next(abi, &rm_tables.constants, families[i], constant))) {
			const char *full = abi_text(abi, constant->key.name);
			if (is_method(full))
				text_nearest_offer(nearest, method_without_class(full));
		}
	}
	return false;
}

/* Whether a longer name than `owner` also starts `name`, and so is its real owner. */
static bool has_nearer_owner(const char *name, const char *owner, bool owner_is_method)
{
	const struct abi *abi = rm_newest_abi();
	for (const char *end = name + strlen(owner) + 1; (end = strchr(end, '_')); end++) {
		char start[METHOD_NAME_SIZE];
		uint64_t value = 0;
		text_format(start, sizeof(start), "%.*s", (int)(end - name), name);
		if (owner_is_method ? abi_find_const(abi, start, &value)
				    : abi_bitfield(abi, start) != NULL)
			return true;
	}
	return false;
}

const struct abi_bitfield *method_next_field(const char *method, const struct abi_bitfield *after)
{
	do
		after = next_under(&rm_tables.bitfields, method, after);
	while (after && has_nearer_owner(abi_text(rm_newest_abi(), after->key.name), method, true));
	return after;
}

const char *field_value_name(const struct abi_bitfield *field, uint32_t value)
{
	const struct abi *abi = rm_newest_abi();
	const char *owner = abi_text(abi, field->key.name);
	const struct abi_constant *choice = NULL;
	while ((choice = next_under(&rm_tables.constants, owner, choice))) {
		const char *name = abi_text(abi, choice->key.name);
		if (choice->value == value && !has_nearer_owner(name, owner, false))
			return name + strlen(owner) + 1;
	}
	return NULL;
}
