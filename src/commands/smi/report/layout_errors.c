// SPDX-License-Identifier: MIT
/* The parts of `smi -q` about the protection of memory, and its errors. */
#include "commands/smi/report/layout.h"

/* clang-format off */
#define BY_UNIT(prefix, kind) CHILDREN( \
	{ "Device Memory", "device_memory", AS(prefix ".device_memory") }, \
	{ EACH(ECC_PLACES, kind), .children = ecc_places }, \
	{ "Total", "total", AS(prefix ".total") })

static const struct layout_entry ecc_places[] = {
	{ "Register File", "register_file", FROM("register_file", NUMBER) },
	{ "L1 Cache", "l1_cache", FROM("l1_cache", NUMBER) },
	{ "L2 Cache", "l2_cache", FROM("l2_cache", NUMBER) },
	{ "Texture Memory", "texture_memory", FROM("texture_memory", NUMBER) },
	{ "Texture Shared", "texture_shm", FROM("texture_shared", NUMBER) },
	{ "CBU", "cbu", FROM("cbu", NUMBER) },
	{ 0 },
};

#define CORRECTED(span) "ecc.errors.corrected." span
#define UNCORRECTED(span) "ecc.errors.uncorrected." span

/* `span` is "volatile" or "aggregate", and `span_bit` is 0 or ECC_AGGREGATE. */
#define ERRORS_OF(span, span_bit) \
	{ "Single Bit", "single_bit", .kind = ECC_BY_UNIT, BY_UNIT(CORRECTED(span), span_bit) }, \
	{ "Double Bit", "double_bit", .kind = ECC_BY_UNIT, \
	  BY_UNIT(UNCORRECTED(span), (span_bit) | ECC_UNCORRECTED) }, \
	{ .kind = ECC_BY_MEMORY, CHILDREN( \
		{ "SRAM Correctable", "sram_correctable", AS(CORRECTED(span) ".sram") }, \
		{ "SRAM Uncorrectable", "sram_uncorrectable", AS(UNCORRECTED(span) ".sram"), \
		  .kind = ECC_SRAM_IN_SUM }, \
		{ "SRAM Uncorrectable Parity", "sram_uncorrectable_parity", \
		  AS(UNCORRECTED(span) ".sram.parity"), .kind = ECC_SRAM_IN_DETAIL }, \
		{ "SRAM Uncorrectable SEC-DED", "sram_uncorrectable_secded", \
		  AS(UNCORRECTED(span) ".sram.secded"), .kind = ECC_SRAM_IN_DETAIL }, \
		{ "DRAM Correctable", "dram_correctable", AS(CORRECTED(span) ".dram") }, \
		{ "DRAM Uncorrectable", "dram_uncorrectable", AS(UNCORRECTED(span) ".dram") }) }

#define IN_SRAM(what) AS(UNCORRECTED("aggregate") ".sram." what)

static const struct layout_entry ecc_errors[] = {
	{ "Volatile", "volatile", CHILDREN(ERRORS_OF("volatile", 0)) },
	{ "Aggregate", "aggregate", CHILDREN(
		ERRORS_OF("aggregate", ECC_AGGREGATE),
		{ "SRAM Threshold Exceeded", "sram_threshold_exceeded", IN_SRAM("thresholdExceeded"),
		  .kind = ECC_SRAM_IN_DETAIL }) },
	{ .kind = ECC_SRAM_IN_DETAIL, CHILDREN(
		{ "Aggregate Uncorrectable SRAM Sources", "aggregate_uncorrectable_sram_sources",
		  CHILDREN(
			{ "SRAM L2", "sram_l2", IN_SRAM("l2") },
			{ "SRAM SM", "sram_sm", IN_SRAM("sm") },
			{ "SRAM Microcontroller", "sram_microcontroller", IN_SRAM("mcu") },
			{ "SRAM PCIE", "sram_pcie", IN_SRAM("pcie") },
			{ "SRAM Other", "sram_other", IN_SRAM("other") }) },
		{ "Channel Repair Pending", "channel_repair_pending", FROM("channel_repair_pending", YES),
		  SINCE(580) },
		{ "TPC Repair Pending", "tpc_repair_pending", FROM("tpc_repair_pending", YES), SINCE(580) },
		{ "Unrepairable Memory", "unrepairable_memory", FROM("mem_unrepairable", YES),
		  SINCE(590), BACKPORT(580, 126) }) },
	{ 0 },
};

#define RETIRED_FOR(cause, label, column) CHILDREN( \
	{ label, "retired_count", AS(column) }, \
	{ NULL, "retired_pagelist", EACH(RETIRED_PAGES, cause), CHILDREN( \
		{ NULL, "retired_page_address", FROM("address", MASK) }) })

static const struct layout_entry retired_pages[] = {
	{ NULL, "multiple_single_bit_retirement",
	  RETIRED_FOR(RETIRED_FOR_SINGLE_BITS, "Single Bit ECC", "retired_pages.single_bit_ecc.count") },
	{ NULL, "double_bit_retirement",
	  RETIRED_FOR(RETIRED_FOR_DOUBLE_BIT, "Double Bit ECC", "retired_pages.double_bit.count") },
	{ "Pending Page Blacklist", "pending_blacklist", AS("retired_pages.pending"), SINCE(430) },
	{ NULL, "pending_retirement", AS("retired_pages.pending") },
	{ 0 },
};

#define BANKS(label, name) \
	{ label, "row_remapper_histogram_" name, AS("remapped_rows.histogram." name), \
	  .suffix = " bank(s)" }

static const struct layout_entry remapped_rows[] = {
	{ "Correctable Error", "remapped_row_corr", AS("remapped_rows.correctable") },
	{ "Inactive Correctable Error", "remapped_row_corr_inactive",
	  AS("remapped_rows.correctable_inactive"), SINCE(595), BACKPORT(580, 159) },
	{ "Uncorrectable Error", "remapped_row_unc", AS("remapped_rows.uncorrectable") },
	{ "Inactive Uncorrectable Error", "remapped_row_unc_inactive",
	  AS("remapped_rows.uncorrectable_inactive"), SINCE(595), BACKPORT(580, 159) },
	{ "Pending", "remapped_row_pending", AS("remapped_rows.pending") },
	{ "Remapping Failure Occurred", "remapped_row_failure", AS("remapped_rows.failure") },
	{ "Bank Remap Availability Histogram", "row_remapper_histogram",
	  AS("remapped_rows.histogram.max"), CHILDREN(
		BANKS("Max", "max"), BANKS("High", "high"), BANKS("Partial", "partial"),
		BANKS("Low", "low"), BANKS("None", "none")) },
	{ 0 },
};

const struct layout_entry layout_of_errors[] = {
	{ "DRAM Encryption Mode", "dram_encryption_mode", SINCE(570), CHILDREN(
		{ "Current", "current_dram_encryption", AS("dramEncryption.mode.current") },
		{ "Pending", "pending_dram_encryption", AS("dramEncryption.mode.pending") }) },
	{ "ECC Mode", "ecc_mode", IN(ECC), CHILDREN(
		{ "Current", "current_ecc", AS("ecc.mode.current") },
		{ "Pending", "pending_ecc", AS("ecc.mode.pending") }) },
	{ "ECC Errors", "ecc_errors", IN(ECC), .children = ecc_errors },
	{ "Retired Pages", "retired_pages", IN(PAGE_RETIREMENT), .children = retired_pages },
	{ "Remapped Rows", "remapped_rows", AS("remapped_rows.correctable"), IN(ROW_REMAPPER),
	  SINCE(450), .children = remapped_rows },
	{ "Remapped Banks", "remapped_banks", UNREAD, SINCE(615) },
	{ 0 },
};
/* clang-format on */
