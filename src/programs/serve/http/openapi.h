// SPDX-License-Identifier: MIT
/* The OpenAPI 3.0 document, from the command table. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes the document. It has the signature that rest_response_of() takes. */
bool openapi_write(FILE *out, void *unused);
