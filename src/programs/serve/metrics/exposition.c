// SPDX-License-Identifier: MIT
#include "programs/serve/metrics/exposition.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory_file.h"
#include "lib/base/util.h"

#define SIMULATED "simulated=\"true\","

struct label_list labels_of(const char *const *pairs)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memory(&text, &size);
	if (!out)
		return (struct label_list){ 0 };
	for (; *pairs; pairs += 2) {
		if (*pairs[1]) {
			metric_put_label(out, pairs[0], pairs[1], SIZE_MAX);
			fputc(',', out);
		}
	}
	close_memory(out, &text);
	return (struct label_list){ text, size };
}

void labels_free(struct label_list labels)
{
	free((char *)labels.text);
}

/* Where the next `size` bytes go, or NULL. */
static char *grow(struct exposition *out, size_t size)
{
	size_t capacity = MAX(out->text ? 2 * out->capacity : out->capacity, out->length + size);
	char *text = realloc(out->text, capacity);
	if (!text) {
		out->out_of_memory = true;
		return NULL;
	}
	out->text = text;
	out->capacity = capacity;
	return text + out->length;
}

static inline char *reserve(struct exposition *out, size_t size)
{
	bool fits = out->text && out->length + size <= out->capacity;
	return fits ? out->text + out->length : grow(out, size);
}

void exposition_begin(struct exposition *out, struct family family)
{
	out->family = family;
	out->name_length = strlen(family.name);
	out->has_heading = false;
}

#define APPEND(end, literal) mempcpy(end, literal, sizeof(literal) - 1)

static void put_heading(struct exposition *out)
{
	const struct family *family = &out->family;
	size_t help_length = strlen(family->help);
	char *end = reserve(out, 2 * out->name_length + help_length +
					 sizeof("# HELP  \n# TYPE  counter\n"));
	if (!end)
		return;
	end = mempcpy(APPEND(end, "# HELP "), family->name, out->name_length);
	end = mempcpy(APPEND(end, " "), family->help, help_length);
	end = mempcpy(APPEND(end, "\n# TYPE "), family->name, out->name_length);
	end = family->is_counter ? APPEND(end, " counter\n") : APPEND(end, " gauge\n");
	out->length = end - out->text;
	out->has_heading = true;
}

void exposition_put_field(struct exposition *out, struct label_list labels, struct label_list more,
			  const struct field *field, uint64_t number)
{
	char buffer[METRIC_VALUE_SIZE];
	const char *value = metric_value(buffer, field, number);
	if (!out->has_heading)
		put_heading(out);
	char *end = reserve(out, out->name_length + labels.length + more.length + sizeof(buffer) +
					 sizeof("{" SIMULATED " \n"));
	if (!end || !labels.text || !more.text) {
		out->out_of_memory = true;
		return;
	}
	end = APPEND(mempcpy(end, out->family.name, out->name_length), "{");
	end = mempcpy(end, labels.text, labels.length);
	if (more.length)
		end = mempcpy(end, more.text, more.length);
	if (out->is_simulated)
		end = APPEND(end, SIMULATED);
	/* Back over the last comma, or over a brace that opens nothing. */
	end--;
	if (labels.length || more.length || out->is_simulated)
		*end++ = '}';
	*end++ = ' ';
	while (*value)
		*end++ = *value++;
	*end++ = '\n';
	out->length = end - out->text;
}

void exposition_put(struct exposition *out, struct label_list labels, struct label_list more,
		    enum field_unit unit, uint64_t number)
{
	struct field field = { .type = FIELD_UNSIGNED, .unit = unit };
	exposition_put_field(out, labels, more, &field, number);
}
