// SPDX-License-Identifier: MIT
#include "lib/base/memory_file.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

struct memory_file {
	char **text;
	size_t *size;
	size_t capacity;
	bool has_lost;
};

static ssize_t append(void *cookie, const char *bytes, size_t count)
{
	struct memory_file *file = cookie;
	size_t size = *file->size + count;
	if (size >= file->capacity) {
		size_t capacity = MAX(2 * file->capacity, size + 1);
		char *larger = realloc(*file->text, capacity);
		file->has_lost |= !larger;
		if (!larger)
			return 0;
		*file->text = larger;
		file->capacity = capacity;
	}
	memcpy(*file->text + *file->size, bytes, count);
	(*file->text)[size] = '\0';
	*file->size = size;
	return (ssize_t)count;
}

static int finish(void *cookie)
{
	struct memory_file *file = cookie;
	append(file, "", 0);
	bool has_lost = file->has_lost;
	free(file);
	return has_lost ? EOF : 0;
}

FILE *open_memory(char **text, size_t *size)
{
	*text = NULL;
	*size = 0;
	struct memory_file *file = malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct memory_file){ text, size };
	FILE *stream =
		fopencookie(file, "w", (cookie_io_functions_t){ .write = append, .close = finish });
	if (!stream)
		free(file);
	return stream;
}

bool close_memory(FILE *file, char **text)
{
	bool failed = ferror(file);
	if (fclose(file) != 0 || failed) {
		free(*text);
		*text = NULL;
	}
	return *text != NULL;
}
