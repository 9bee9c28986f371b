// SPDX-License-Identifier: MIT
/* What the three steps of loading an `nvidia-smi -q -x` file share. */
#pragma once

#include "lib/base/text.h"
#include "sim/machine/machine.h"

struct smi_reader {
	struct sim_machine *machine;
	struct sim_gpu *gpu; /* the one whose element is open */
	char problem[200]; /* set by a function that returns false */

	/* What the open GPU element has said, where that needs sorting out at its end. */
	bool has_address, has_board_part_number;
	char architecture[32];
	sim_value minor, power_draw_mw, base_class, sub_class, thermal_margin;
};

#define refuse(reader, ...) \
	(text_format((reader)->problem, sizeof((reader)->problem), __VA_ARGS__), false)

/* smi_values.c: a `path` joins the names of the open elements below the root with "/". */
bool smi_enter(struct smi_reader *reader, const char *path, const char *id);
bool smi_leave(struct smi_reader *reader, const char *path, const char *text);

/* smi_fabric.c: takes an element below <fabric>. Returns an example if the text is no value. */
const char *smi_read_fabric(struct sim_fabric *fabric, const char *path, const char *text);

/* smi_machine.c */
bool smi_finish_gpu(struct smi_reader *reader);
bool smi_finish(struct smi_reader *reader);
