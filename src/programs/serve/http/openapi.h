// SPDX-License-Identifier: MIT
/* The OpenAPI 3.0 document, from the command table. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* It fits rest_response_of(). */
bool openapi_write(FILE *out, void *unused);
