// SPDX-License-Identifier: MIT
/* Walks the layout of `smi -q`: once to learn what to read, and then to print each snapshot. */
#pragma once

#include "commands/smi/report/layout.h"

struct report_choice {
	bool is_xml;
	uint32_t sections; /* a bit for each of -d, or 0 for the whole report */
};

/* These make a struct snapshot_form, whose context is a struct report_choice. */
enum rmt_status walk_to_choose(struct smi_snapshot *snapshot, const void *context,
			       struct rmt_error *err);
void walk_to_print(struct smi_snapshot *snapshot, const void *context);
