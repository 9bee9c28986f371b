// SPDX-License-Identifier: MIT
/* Prometheus's text format, from pieces that were escaped beforehand: a scrape only copies. */
#pragma once

#include <string.h>

#include "runtime/report/prometheus.h"

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/*
 * Labels spelled `a="x",b="y",`. The length is kept, since measuring it took a fifth of a scrape.
 */
struct label_list {
	const char *text; /* NULL if memory ran out */
	size_t length;
};

#define NO_LABELS SPELLED("")
#define SPELLED(text) ((struct label_list){ text, strlen(text) })

/* Makes a list from alternating names and texts, and leaves out the labels that are empty. */
struct label_list labels_of(const char *const *pairs);
void labels_free(struct label_list labels);

struct family {
	const char *name, *help;
	bool is_counter;
};

#define GAUGE(name, help) ((struct family){ "rmtool_" name, help, false })
#define COUNTER(name, help) ((struct family){ "rmtool_" name, help, true })

/* Start it zeroed, but for `is_simulated`. */
struct exposition {
	bool is_simulated;
	char *text; /* the caller's to free */
	size_t length, capacity;
	bool out_of_memory;

	struct family family;
	size_t name_length;
	bool has_heading;
};

/*
 * Begins a family, whose heading is written with its first series. Its strings must last until the
 * next family begins.
 */
void exposition_begin(struct exposition *out, struct family family);
/* Writes a series of the current family. `number` is in the field's unit. */
void exposition_put_field(struct exposition *out, struct label_list labels, struct label_list more,
			  const struct field *field, uint64_t number);
void exposition_put(struct exposition *out, struct label_list labels, struct label_list more,
		    enum field_unit unit, uint64_t number);
