// SPDX-License-Identifier: MIT
/* The failures that NVIDIA's modules log without an Xid. */
#pragma once

#include "lib/base/value.h"
#include "lib/health/finding.h"

/* What a line can explain. */
enum failure_stage {
	STAGE_PROBE, /* why the driver did not take a GPU, or did not load */
	STAGE_START, /* why a GPU does not open */
	STAGE_RUN,
};

struct failure_kind {
	const char *name; /* as the fault journal stores it */
	const char *words; /* that its lines have */
	enum failure_stage stage;
	enum verdict verdict; /* of a GPU or host that otherwise works */
	const char *cause, *action;
	const char *harmless; /* if not NULL, a line with these words is no failure */
};

/* The latest line of one kind about one device. */
struct failure_line {
	const struct failure_kind *kind;
	bool has_address;
	struct pci_address address;
	int64_t uptime;
	char text[160];
};

/* Start it zeroed. When it is full, the oldest line gives way. */
struct failure_lines {
	size_t count;
	struct failure_line items[2 * RMT_MAX_GPUS];
};

/* Takes one message of the kernel. False if it reports no failure. */
bool failure_lines_read(struct failure_lines *lines, int64_t uptime, const char *message);
void failure_lines_add(struct failure_lines *lines, const struct failure_line *line);
/* NULL if there is none of that name. */
const struct failure_kind *failure_kind_named(const char *name);
/* The most telling line of the latest failure at that stage, or NULL. `address` may be NULL. */
const struct failure_line *failure_lines_explain(const struct failure_lines *lines,
						 enum failure_stage stage,
						 const struct pci_address *address);
/* Gives the finding that line's cause and action. Its status stays. */
void failure_line_conclude(const struct failure_line *line, enum verdict verdict,
			   struct finding *finding);
bool failure_ends_with_reset(const struct failure_kind *kind);
/* The first PCI address in a message. */
bool message_find_address(const char *message, struct pci_address *address);
