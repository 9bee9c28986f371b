// SPDX-License-Identifier: MIT
/* The syntax of `smi -q`, as text and as XML. A call with a NULL name prints nothing. */
#pragma once

#include "commands/smi/report/snapshot.h"

enum {
	NARROW_COLON_COLUMN = 42
};

struct writer {
	bool is_xml;
	int depth;
	int colon_column; /* in the text, from 0 */
};

/* Sets up the writer, and begins a report in the style of the snapshot's driver. */
void write_report_opening(struct writer *writer, const struct smi_snapshot *snapshot, bool is_xml);
void write_report_closing(const struct writer *writer);
void write_gpu_opening(struct writer *writer, const char *bus_id);
void write_gpu_closing(struct writer *writer);
void write_opening(struct writer *writer, const char *name);
void write_closing(struct writer *writer, const char *name);
/* Only `text` is escaped. */
void write_leaf(const struct writer *writer, const char *name, const char *text,
		const char *suffix);
void write_xml_comment(const struct writer *writer, const char *text);
/* `xml_words` stand inside the element, unless they are NULL. */
void write_empty_list(struct writer *writer, const char *name, const char *xml_words);
