// SPDX-License-Identifier: MIT
/* How nvidia-smi spells a value. Its CSV, its report and its XML all take their words from here. */
#pragma once

#include "lib/base/value.h"
#include "runtime/report/report.h"

enum smi_style {
	SMI_UNREAD, /* a name that is accepted, but has no source */
	SMI_TEXT,
	SMI_NUMBER,
	SMI_NAMED, /* the word that the field's `names` has for the value */
	SMI_TIMESTAMP, /* the row's own time, as 2026/07/14 08:12:38.696 */
	SMI_DATE, /* milliseconds since 1970, in the same form */
	SMI_BUS_ID,
	SMI_PCI_DOMAIN,
	SMI_PCI_BUS,
	SMI_PCI_DEVICE,
	SMI_HEX,
	SMI_HEX_32,
	SMI_LOWER_HEX, /* 0xc00 */
	SMI_MASK,
	SMI_BIT_NUMBERS, /* 1,5 */
	SMI_ATOMICS, /* the operations of a mask, each followed by a space */
	SMI_MEBIBYTES,
	SMI_WATTS,
	SMI_HUNDREDTHS,
	SMI_VERSION,
	SMI_VIRTUALIZATION, /* Pass-Through, for our pass_through */
	SMI_FABRIC_STATE,
	SMI_REMAP_FLAG, /* Yes, or 1 with an older driver */

	/* These have one word for zero, and one for all else. */
	SMI_REASON, /* Active, for one bit of the mask */
	SMI_ENABLED,
	SMI_LOWER_ENABLED,
	SMI_YES,
	SMI_TRUE,
	SMI_DEGRADED,
	SMI_SUPPORTED,
	SMI_CORRUPTED,
};

/* The first drivers whose nvidia-smi refuses to show these, whatever NVML would answer. */
enum {
	SMI_DEPRECATES_DISPLAY_MODE = 575,
	SMI_DEPRECATES_POWER_STATE = 590,
	SMI_DEPRECATES_APPLICATIONS_CLOCKS = 590,
};

struct smi_column {
	const char *name; /* as in the header */
	const char *unit; /* may be NULL */
	const char *field; /* of rmtool's rows; NULL if it needs none */
	enum smi_style style;
	unsigned reason; /* for SMI_REASON: an enum clock_reason */
	const char *alias; /* may be NULL */
	unsigned deprecated_from; /* a driver's branch, or 0 */
	bool has_bare_gap; /* the CSV has N/A for it, without brackets */
};

/* A value in nvidia-smi's words, with no unit and nothing escaped. */
struct smi_spelling {
	enum rmt_gap gap;
	const char *text; /* lies in the row, in `buffer` or in a table; NULL if there is a gap */
	char buffer[160];
};

/* Spells a column's value. The row also needs driver_version, on which some spellings depend. */
void smi_spell(const struct smi_column *column, const struct rows *rows, struct row *row,
	       struct smi_spelling *out);
/* Spells a PCI address, as in "00000000:3B:00.0". */
struct value_text smi_bus_id(struct pci_address address);
/* Returns what the CSV has for a gap, such as "[N/A]" or "[GPU is lost]". */
const char *smi_gap_words(enum rmt_gap gap);
/* Returns the same without brackets, as the report and the XML have it. */
const char *smi_bare_gap_words(enum rmt_gap gap);
/* Returns the number before the first dot of a driver's version, or 0 if there is none. */
unsigned smi_branch_of(const char *driver_version);
/* Rounds a size as the nvidia-smi of that branch does. */
uint64_t smi_mebibytes(uint64_t bytes, unsigned branch);
