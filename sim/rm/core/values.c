// SPDX-License-Identifier: MIT
/* Constants, capability tables and lists, as controls pass them. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "sim/machine/garble.h"
#include "sim/rm/core/values.h"

enum {
	NAME_SIZE = 128
};

const char drv_blocked[] = "blocked";

uint32_t drv_status_code(const struct abi *abi, drv_status status)
{
	return (uint32_t)abi_const(abi, status ? status : "NV_OK");
}

static const char *join(char full[NAME_SIZE], const char *prefix, const char *name)
{
	text_format(full, NAME_SIZE, "%s%s", prefix, name);
	return full;
}

bool drv_find_const(const struct abi *abi, const char *prefix, const char *name, uint64_t *value)
{
	char full[NAME_SIZE];
	return abi_find_const(abi, join(full, prefix, name), value);
}

uint64_t drv_const(const struct abi *abi, const char *prefix, const char *name)
{
	char full[NAME_SIZE];
	return abi_const(abi, join(full, prefix, name));
}

uint64_t drv_bits(const struct abi *abi, const char *prefix, const char *name, uint64_t value)
{
	char full[NAME_SIZE];
	return abi_bits_put(abi, join(full, prefix, name), value);
}

static uint64_t choice_value(const struct abi *abi, const char *field, const char *choice)
{
	char full[NAME_SIZE];
	text_format(full, sizeof(full), "%s_%s", field, choice);
	return abi_const(abi, full);
}

bool drv_field_is(const struct abi *abi, const char *field, const char *choice, uint64_t word)
{
	return abi_bits_get(abi, field, word) == choice_value(abi, field, choice);
}

uint64_t drv_choice(const struct abi *abi, const char *field, const char *choice)
{
	return abi_bits_put(abi, field, choice_value(abi, field, choice));
}

void drv_set_if_present(struct abi_view view, const char *path, uint64_t value)
{
	if (abi_has(view, path))
		abi_set(view, path, value);
}

void drv_set_cap(const struct abi *abi, const char *name, uint8_t *table, size_t size)
{
	const struct abi_bitfield *cap = abi_bitfield(abi, name);
	if (cap && cap->low / 8U < size)
		table[cap->low / 8] |= (uint8_t)BIT(cap->low % 8);
}

/* (param_copy.c) */
drv_status drv_copy_in(const struct drv_call *call, uint64_t address, void *bytes, size_t size)
{
	return sim_caller_read(call->caller, address, bytes, size) ? DRV_OK
								   : "NV_ERR_INVALID_POINTER";
}

drv_status drv_copy_out(const struct drv_call *call, uint64_t address, const void *bytes,
			size_t size)
{
	struct sim_machine *machine = call->model->machine;
	void *garbled = machine->faults.garble_percent && size ? malloc(size) : NULL;
	if (garbled)
		sim_garble(machine, memcpy(garbled, bytes, size), size);
	bool is_written = sim_caller_write(call->caller, address, garbled ? garbled : bytes, size);
	free(garbled);
	return is_written ? DRV_OK : "NV_ERR_INVALID_POINTER";
}

static drv_status answer_entry(const struct drv_call *call, const struct drv_info_list *list,
			       struct abi_view entry)
{
	uint64_t index = abi_get(entry, "index"), known_index = 0;
	drv_status status = list->check ? list->check(call, index) : DRV_OK;
	if (status)
		return status;
	for (size_t i = 0; i < list->known_count; i++) {
		const struct drv_info *info = &list->known[i];
		if (sim_has(info->value) &&
		    drv_find_const(call->abi, list->prefix, info->name, &known_index) &&
		    known_index == index) {
			abi_set(entry, "data", (uint64_t)info->value);
			return DRV_OK;
		}
	}
	sim_value value = list->other ? list->other(call, index) : SIM_NA;
	if (sim_has(value)) {
		abi_set(entry, "data", (uint64_t)value);
		return DRV_OK;
	}
	bool exists = list->max_count && index < abi_const(call->abi, list->max_count);
	return exists ? DRV_NOT_SUPPORTED : DRV_INVALID_ARGUMENT;
}

/* One refused index fails the whole list (kern_bus_ctrl.c). */
static drv_status answer_entries(const struct drv_call *call, const struct drv_info_list *list,
				 struct abi_view entry, size_t count)
{
	drv_status status = DRV_OK;
	for (size_t i = 0; !status && i < count; i++, entry.bytes += entry.type->size)
		status = answer_entry(call, list, entry);
	return status;
}

drv_status drv_answer_info_list(struct drv_call *call, const struct drv_info_list *list)
{
	size_t count = abi_get(call->params, list->count_member);
	const struct abi_struct *type = abi_struct(call->abi, "NVXXXX_CTRL_XXX_INFO");
	uint64_t most = list->max_count ? abi_const(call->abi, list->max_count)
					: abi_const(call->abi, "RMAPI_PARAM_COPY_MAX_PARAMS_SIZE") /
						  type->size;
	if (!count || count > most)
		return DRV_INVALID_ARGUMENT;
	if (abi_member(call->params, list->list_member, NULL)->kind != ABI_POINTER)
		return answer_entries(call, list, abi_at(call->params, list->list_member, 0),
				      count);

	uint64_t address = abi_get(call->params, list->list_member);
	if (!address)
		return DRV_INVALID_ARGUMENT;
	void *entries = calloc(count, type->size);
	if (!entries)
		return DRV_NO_MEMORY;
	drv_status status = drv_copy_in(call, address, entries, count * type->size);
	if (!status)
		status = answer_entries(call, list, abi_view(call->abi, type, entries), count);
	if (!status)
		status = drv_copy_out(call, address, entries, count * type->size);
	free(entries);
	return status;
}

bool drv_is_escape(const struct drv_call *call, const char *name)
{
	return !strcmp(abi_text(call->abi, call->escape_facts->key.name), name);
}
