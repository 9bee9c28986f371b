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
	const char *words; /* the text by which its lines are recognised */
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

/* Keeps a message of the kernel if it reports a failure, and returns whether it does. */
bool failure_lines_read(struct failure_lines *lines, int64_t uptime, const char *message);
void failure_lines_add(struct failure_lines *lines, const struct failure_line *line);
/* Returns the kind of failure that has this name, or NULL. */
const struct failure_kind *failure_kind_named(const char *name);
/*
 * Returns the line that best explains the latest failure at that stage, or NULL if there is none. A
 * NULL `address` stands for any GPU.
 */
const struct failure_line *failure_lines_explain(const struct failure_lines *lines,
						 enum failure_stage stage,
						 const struct pci_address *address);
/* Concludes the finding with the line's cause and action. A status that it already has stays. */
void failure_line_conclude(const struct failure_line *line, enum verdict verdict,
			   struct finding *finding);
bool failure_ends_with_reset(const struct failure_kind *kind);
/* Finds the first PCI address in a message, and returns whether there is one. */
bool message_find_address(const char *message, struct pci_address *address);
