// SPDX-License-Identifier: MIT
/* How a table for people spells values and names. The texts may still hold control characters. */
#pragma once

#include "runtime/report/writer.h"

enum {
	CELL_SIZE = 96
};

/* Returns the word that `names` of struct field has for a code, or NULL. Accepts NULL. */
const char *word_for_code(const char *const *names, uint64_t code);
/* Returns the value rounded and with its unit, or "-" for a gap. It may point into `buffer`. */
const char *cell_text(const struct field *field, const struct value *value, char buffer[CELL_SIZE]);
/* Returns the field's name without its unit, or its heading. It may point into `buffer`. */
const char *cell_name(const struct field *field, bool is_heading, char buffer[CELL_SIZE]);
