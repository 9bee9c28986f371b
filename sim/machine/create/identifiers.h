// SPDX-License-Identifier: MIT
/* Parsing driver versions and UUIDs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Parses the five groups of a UUID, without a prefix such as "GPU-". */
bool sim_parse_uuid(const char *text, uint8_t bytes[16]);
/* Returns the length of the version, such as "580.142", that `text` starts with, or 0. */
size_t sim_version_length(const char *text);
