// SPDX-License-Identifier: MIT
/* Finding the entries of a loaded recording. */
#include <stdarg.h>
#include <string.h>

#include "sim/replay/state.h"

struct replay_entry *entry_find(const struct replay *replay, const char *format, ...)
{
	char key[KEY_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(key, sizeof(key), format, arguments);
	va_end(arguments);
	size_t low = 0;
	for (size_t high = replay->entry_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (strcmp(replay->entries[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	bool is_found = low < replay->entry_count && !strcmp(replay->entries[low].key, key);
	return is_found ? &replay->entries[low] : NULL;
}

struct replay_entry *entry_next(const struct replay *replay, struct replay_entry *entry)
{
	bool is_last = entry + 1 == replay->entries + replay->entry_count;
	return is_last || strcmp(entry[1].key, entry->key) != 0 ? NULL : entry + 1;
}
