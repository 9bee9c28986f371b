// SPDX-License-Identifier: MIT
/*
 * What the steps of loading a report of `nvidia-smi -q` share. The XML and the text form both
 * become a series of elements, whose `path` joins the XML names below the root with "/".
 */
#pragma once

#include <string.h>

#include "lib/base/text.h"
#include "sim/machine/machine.h"

/* What a GPU's element has said, where that needs sorting out at its end. */
struct smi_draft {
	sim_value minor, power_draw_mw, base_class, sub_class, thermal_margin;
	sim_value device_ids, subsystem_ids;
	sim_value virtualization, recovery, reset_required, drain_and_reset;
	char architecture[32];
	bool has_address, has_board_part_number, has_supported_clocks;
};

struct smi_reader {
	struct sim_machine *machine;
	struct sim_gpu *gpu; /* the one whose element is open */
	struct smi_draft draft;
	const char *label; /* in the text form, that of the current line */
	char problem[200]; /* set by a function that returns false */
};

#define refuse(reader, ...) \
	(text_format((reader)->problem, sizeof((reader)->problem), __VA_ARGS__), false)

static inline bool same(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `path`, or NULL. */
static inline const char *after(const char *path, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(path, prefix, length) == 0 ? path + length : NULL;
}

/* smi_forms.c: how values are written. Each form but TEXT fills a sim_value. */

enum smi_form {
	TALLY,
	SMALL,
	PERCENT,
	FINE_PERCENT,
	CELSIUS,
	MHZ,
	WATTS,
	WATTS_PER_S,
	BYTES,
	RATE,
	DURATION,
	MICROSECONDS,
	MILLISECONDS,
	SECONDS,
	WIDTH,
	BANKS,
	GROUPS,
	PSTATE,
	SWITCH,
	HEX,
	WIDE_HEX,
	DATE,
	WORD, /* the position of the text in `words`; a gap if it is none of them */
	WORD_SET, /* a bit for each of `words` that the text lists */
	GAP, /* the text of a section that has no values */
	TEXT, /* a string of `size` bytes */
};

#define SMI_MAX_TALLY (INT64_MAX / 16)

/* A table of these ends with a NULL path. One `*` in a path stands for any text. */
struct smi_row {
	const char *path;
	enum smi_form form;
	size_t offset;
	const char *const *words; /* ends with NULL; "|" parts the spellings of one word */
	size_t size;
};

const struct smi_row *smi_find_row(const struct smi_row *rows, const char *path);
/* Stores the value in `object` if a row has this path. A gap never replaces a value. */
bool smi_read_row(struct smi_reader *reader, const struct smi_row *rows, void *object,
		  const char *path, const char *text);
bool smi_read_value(struct smi_reader *reader, const char *path, const char *text,
		    enum smi_form form, sim_value *value);
/* In place of a value, nvidia-smi prints N/A or the text of an NVML error. */
bool smi_is_missing(const char *text);
bool smi_refuse_value(struct smi_reader *reader, const char *path, const char *text,
		      const char *example);

/* smi_rows.c: the elements of a GPU that hold one value each. */
extern const struct smi_row smi_gpu_rows[], smi_draft_rows[];

/* smi_values.c */
bool smi_enter(struct smi_reader *reader, const char *path, const char *id);
bool smi_leave(struct smi_reader *reader, const char *path, const char *text);

/* smi_lists.c: processes, accounted processes, supported clocks and retired pages. */
bool smi_enter_list(struct smi_reader *reader, const char *path);
bool smi_read_list(struct smi_reader *reader, const char *path, const char *text);

/* smi_mig.c: one <mig_device>, and an element below it. */
bool smi_enter_mig(struct smi_reader *reader);
bool smi_read_mig(struct smi_reader *reader, const char *path, const char *text);

/* smi_fabric.c: takes an element below <fabric>. Returns an example if the text is no value. */
const char *smi_read_fabric(struct sim_fabric *fabric, const char *path, const char *text);

/* smi_machine.c */
bool smi_finish_gpu(struct smi_reader *reader);
bool smi_finish(struct smi_reader *reader);

/* smi_text.c: the text form, which is cut up in place. On failure `line` is the one at fault. */
bool smi_is_text(const char *text);
bool smi_read_text(struct smi_reader *reader, char *text, unsigned long *line);

/* smi_labels.c: gives the XML name of a line of the text, inside the element named `parent`. */
void smi_element_of(const char *parent, const char *label, char *name, size_t size);
