// SPDX-License-Identifier: MIT
/* Constants, capability tables and lists, as calls pass them. */
#pragma once

#include "sim/rm/core/call.h"

static inline sim_value drv_sm_version(const struct sim_chip *chip)
{
	return chip->sm_major << 8 | chip->sm_minor;
}

/* Whether the call is the escape of this name. */
bool drv_is_escape(const struct drv_call *call, const char *name);
/* Returns the number that this driver has for a status. */
uint32_t drv_status_code(const struct abi *abi, drv_status status);
/* Looks up the constant named `prefix` + `name`. Returns false if this driver lacks it. */
bool drv_find_const(const struct abi *abi, const char *prefix, const char *name, uint64_t *value);
/* Returns the constant named `prefix` + `name`, which this driver must have. */
uint64_t drv_const(const struct abi *abi, const char *prefix, const char *name);
/* Shifts `value` into the bit field named `prefix` + `name`. */
uint64_t drv_bits(const struct abi *abi, const char *prefix, const char *name, uint64_t value);
/* Whether a bit field of `word` holds the constant named FIELD_CHOICE. */
bool drv_field_is(const struct abi *abi, const char *field, const char *choice, uint64_t word);
/* Returns the constant named FIELD_CHOICE, shifted into its bit field. */
uint64_t drv_choice(const struct abi *abi, const char *field, const char *choice);
/* Sets a member if this driver has it. */
void drv_set_if_present(struct abi_view view, const char *path, uint64_t value);
/* Sets the named bit in a table of capabilities, if this driver has the bit. */
void drv_set_cap(const struct abi *abi, const char *name, uint8_t *table, size_t size);
/* Copies from the caller's memory, or fails as the driver does for a bad pointer. */
drv_status drv_copy_in(const struct drv_call *call, uint64_t address, void *bytes, size_t size);
/* Copies to the caller's memory, or fails as the driver does for a bad pointer. */
drv_status drv_copy_out(const struct drv_call *call, uint64_t address, const void *bytes,
			size_t size);

/* A value under NVIDIA's name for it. */
struct drv_info {
	const char *name;
	sim_value value;
};

/* Describes a control that takes a list of indices and gives a word for each. */
struct drv_info_list {
	const char *count_member, *list_member; /* the list is an array, or a pointer to one */
	const char *max_count; /* a constant; NULL if `known` has every index that there is */
	const char *prefix; /* goes before each name */
	const struct drv_info *known;
	size_t known_count;
	/* May refuse an index before it is looked up. */
	drv_status (*check)(const struct drv_call *call, uint64_t index);
	/* Answers an index that `known` lacks, or gives SIM_NA. */
	sim_value (*other)(const struct drv_call *call, uint64_t index);
};

drv_status drv_answer_info_list(struct drv_call *call, const struct drv_info_list *list);
