// SPDX-License-Identifier: MIT
/*
 * The layout of `smi -q`, as one tree for text and XML. An entry without a label is left out of the
 * text, and one without an element is left out of the XML. Its children are then printed in its
 * place, under their own names.
 */
#pragma once

#include "commands/smi/report/items.h"

/* X(enumerator), which is also the name that -d takes. */
/* clang-format off */
#define ALL_SECTIONS(X) \
	X(MEMORY) X(UTILIZATION) X(ECC) X(TEMPERATURE) X(POWER) X(CLOCK) X(COMPUTE) X(PIDS) \
	X(PERFORMANCE) X(SUPPORTED_CLOCKS) X(PAGE_RETIREMENT) X(ACCOUNTING) X(ENCODER_STATS) \
	X(SUPPORTED_GPU_TARGET_TEMP) X(VOLTAGE) X(FBC_STATS) X(ROW_REMAPPER) X(RESET_STATUS) \
	X(GSP_FIRMWARE_VERSION) X(POWER_SMOOTHING) X(POWER_PROFILES)
/* clang-format on */

#define SECTION_ENUMERATOR(name) DISPLAY_##name,
enum section {
	DISPLAY_NONE,
	ALL_SECTIONS(SECTION_ENUMERATOR) DISPLAY_COUNT
};

/* Some entries depend on the kind of GPU. */
enum gpu_kind {
	ANY_GPU,
	FROM_BLACKWELL,
	WITH_MARGINS, /* its temperature thresholds are margins, called T.Limit */
	WITHOUT_MARGINS,
	ECC_BY_UNIT, /* before Turing, errors are counted for each cache and register file */
	ECC_BY_MEMORY, /* from Turing, for SRAM and DRAM */
	ECC_SRAM_IN_DETAIL, /* from Ampere, newer drivers tell the kinds and sources in SRAM */
	ECC_SRAM_IN_SUM, /* as ECC_BY_MEMORY, but without those details */
};

struct layout_entry {
	const char *label, *element;
	/*
	 * The value of a leaf. It is that of the --query-gpu column of this `name`, or else this
	 * `field` of the GPU, or of the list's item, in this `style`. If a group has a value and
	 * that is missing, the group is printed as a leaf that tells why.
	 */
	struct smi_column value;
	const char *if_stale; /* replaces the words for RMT_GAP_STALE */
	const char *if_empty; /* what the XML of an empty list holds */
	const char *xml_comment; /* follows the element of a leaf */
	const char *suffix; /* replaces the space and the unit of the column */
	const struct layout_entry *children; /* end in an entry with nothing set */
	struct item_list list; /* the children are printed for each of its items */

	enum section section; /* of -d. Its children are in the same */
	bool is_on_request; /* the text has it only with -d */
	struct driver_release since, before; /* the drivers that have it; zero for no limit */
	struct driver_release backport; /* an older branch has it too, from this release on */
	enum gpu_kind kind; /* other GPUs lack the entry */
	enum gpu_kind has_value_on; /* other GPUs have N/A */

	bool is_indented; /* in the text, one step more than its siblings */
	bool keeps_narrow_labels; /* in the text, it and its children ignore a wider label column */
	bool follows_blank_line; /* in the text */
	bool has_bare_hex; /* the XML has no 0x */
};

/* What comes before the GPUs, and what is printed for each of them. */
extern const struct layout_entry layout_of_head[], layout_of_gpu[];

/* The parts of layout_of_gpu that stand in files of their own. */
extern const struct layout_entry layout_of_identity[], layout_of_pci[], layout_of_performance[],
	layout_of_load[], layout_of_errors[], layout_of_temperatures[], layout_of_power[],
	layout_of_clocks[];

/* The tree is written with these. */
/* clang-format off */
#define CHILDREN(...) .children = (const struct layout_entry[]){ __VA_ARGS__, { 0 } }
#define AS(column) .value.name = (column)
#define FROM(name, spelling) .value.field = (name), .value.style = SMI_##spelling
#define MIB_IN(field) FROM(field, MEBIBYTES), .suffix = " MiB"
#define EACH(name, ...) .list = { ITEMS_##name, __VA_ARGS__ }
#define IN(name) .section = DISPLAY_##name
#define ONLY_IN(name) IN(name), .is_on_request = true
#define SINCE(...) .since = { __VA_ARGS__ }
#define BEFORE(...) .before = { __VA_ARGS__ }
#define BACKPORT(...) .backport = { __VA_ARGS__ }
#define DEPRECATED_FROM(branch) .value.deprecated_from = (branch)
/* For a value that rmtool has no source for. */
#define UNREAD .value.style = SMI_UNREAD
/* clang-format on */
