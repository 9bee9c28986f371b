// SPDX-License-Identifier: MIT
/* What one check concludes. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/value.h"

/* In rising order of concern. */
enum verdict {
	VERDICT_OK,
	VERDICT_UNKNOWN,
	VERDICT_WARN,
	VERDICT_FAIL,
};

struct finding {
	const char *check;
	enum verdict verdict;
	enum rmt_status status; /* RMT_OK unless it fails */
	char cause[96]; /* empty if it is ok */
	char evidence[sizeof(struct rmt_error)];
	const char *action;
	/*
	 * The verdict is unknown, but other evidence rules the fault out, so a sum counts it as ok.
	 */
	bool is_covered;
};

enum {
	MAX_FINDINGS = 20
};

struct findings {
	size_t count;
	struct finding items[MAX_FINDINGS];
};

/* Returns the first of the gravest findings, with the others' causes added to its evidence. */
struct finding findings_sum_up(const struct findings *findings);
/* Appends a finding for this check, with the verdict ok, and returns it. */
struct finding *findings_add(struct findings *findings, const char *check);
void finding_conclude(struct finding *finding, enum verdict verdict, const char *cause,
		      const char *action);
/* As finding_conclude(), but only if this verdict is graver than the finding's own. */
void finding_raise(struct finding *finding, enum verdict verdict, const char *cause,
		   const char *action);
/* Appends to the finding's evidence. */
__attribute__((format(printf, 2, 3))) void finding_note(struct finding *finding, const char *format,
							...);
/*
 * Returns the command that carries an action out on that GPU, or an empty text if there is none.
 * `gpu` is NULL if it is not known which.
 */
struct formatted action_command(const char *action, const struct pci_address *gpu);
const char *verdict_name(enum verdict verdict);
