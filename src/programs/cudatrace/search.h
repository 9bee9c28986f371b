// SPDX-License-Identifier: MIT
/* Where a program's CUPTI may be. It is no part of the driver, and seldom on the loader's path. */
#pragma once

#include <stdbool.h>

/* Returns true to end the search. A name without a slash is for the loader to find. */
typedef bool cupti_visitor(const char *path);

/* Offers each candidate to `visit`, the likeliest first. It loads none of them. */
void cupti_search(cupti_visitor *visit);
