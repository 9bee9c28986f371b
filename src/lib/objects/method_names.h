// SPDX-License-Identifier: MIT
/* NVIDIA's names for the host, copy and inline-to-memory methods, and for their fields. */
#pragma once

#include "lib/base/text.h"
#include "lib/objects/methods.h"

enum {
	METHOD_NAME_SIZE = 128,
	SUBCHANNEL_COUNT = 8,
};

/* "host", "compute", "sub2" and so on. */
extern const char *const subchannel_names[SUBCHANNEL_COUNT];
/* The word before a method that is not in MODE_INCREMENT. */
extern const char *const mode_names[MODE_NONE];

/*
 * Returns a method's name, such as "NVC7B5_LAUNCH_DMA", or NULL. Any subchannel has host methods.
 */
const char *method_at(unsigned subchannel, uint32_t offset);
const char *method_without_class(const char *method);
/* Finds a method by its name without the class. If there is none, it offers all to `nearest`. */
bool method_find(unsigned subchannel, const char *name, struct text_nearest *nearest,
		 uint32_t *offset);
/* Steps through the fields of a method. Start with `after` NULL. */
const struct abi_bitfield *method_next_field(const char *method, const struct abi_bitfield *after);
/* Returns the name of a field's value, without the field's name in front, or NULL. */
const char *field_value_name(const struct abi_bitfield *field, uint32_t value);
