// SPDX-License-Identifier: MIT
/* Like open_memstream(), which in glibc can lose bytes to a failed allocation and not say so. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Returns a stream, or NULL without memory. `*text` and `*size` are valid after close_memory(). */
FILE *open_memory(char **text, size_t *size);
/* Closes the stream. If it lost any output, frees `*text`, sets it to NULL and returns false. */
bool close_memory(FILE *file, char **text);
