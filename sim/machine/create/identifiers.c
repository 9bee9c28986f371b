// SPDX-License-Identifier: MIT
/* Parsing driver versions and UUIDs. */
#include <stdlib.h>
#include <string.h>

#include "sim/machine/create/identifiers.h"

#define DIGITS "0123456789"

size_t sim_version_length(const char *text)
{
	size_t length = strspn(text, DIGITS), parts = 1;
	if (length < 2 || length > 4)
		return 0;
	for (; parts < 4 && text[length] == '.'; parts++) {
		size_t digits = strspn(text + length + 1, DIGITS);
		if (digits < 1 || digits > 6)
			break;
		length += 1 + digits;
	}
	return parts > 1 ? length : 0;
}

bool sim_parse_uuid(const char *text, uint8_t bytes[16])
{
	size_t count = 0;
	for (; *text; text += 2) {
		text += *text == '-';
		if (count == 16 || strspn(text, DIGITS "abcdefABCDEF") < 2)
			return false;
		bytes[count++] = (uint8_t)strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	}
	return count == 16;
}
