// SPDX-License-Identifier: MIT
/* Like open_memstream(), which in glibc can lose bytes to a failed allocation and not say so. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* NULL if out of memory. `*text` and `*size` are whole, and terminated, only once it is closed. */
FILE *open_memory(char **text, size_t *size);
/* If the file lost any output, frees `*text`, sets it to NULL and returns false. */
bool close_memory(FILE *file, char **text);
