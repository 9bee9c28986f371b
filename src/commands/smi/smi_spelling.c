// SPDX-License-Identifier: MIT
#include "commands/smi/smi_spelling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command/value_names.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/gpu/labels.h"
#include "lib/telemetry/statuses.h"
#include "runtime/report/cell.h"

enum {
	/* In real reports the parts of the memory fall short of the total up to 535, and then
	 * exceed it. */
	FIRST_DRIVER_TO_ROUND_UP = 550,
	FIRST_DRIVER_TO_SAY_YES = 570,
};

#define FORMAT(out, ...) text_format((out)->buffer, sizeof((out)->buffer), __VA_ARGS__)
#define APPEND(out, ...) text_append((out)->buffer, sizeof((out)->buffer), __VA_ARGS__)

struct gap_words {
	const char *bare, *bracketed;
};
#define GAP_WORDS(words) ((struct gap_words){ words, "[" words "]" })

static struct gap_words words_for_gap(enum rmt_gap gap)
{
	switch (gap) {
	case RMT_GAP_NO_PERMISSION:
		return GAP_WORDS("Insufficient Permissions");
	case RMT_GAP_DEPRECATED:
		return GAP_WORDS("Requested functionality has been deprecated");
	case RMT_GAP_LOST:
		return GAP_WORDS("GPU is lost");
	case RMT_GAP_TIMEOUT:
	case RMT_GAP_STALE:
	case RMT_GAP_READ_ERROR:
		return GAP_WORDS("Unknown Error");
	default:
		return GAP_WORDS("N/A");
	}
}

const char *smi_gap_words(enum rmt_gap gap)
{
	return words_for_gap(gap).bracketed;
}

const char *smi_bare_gap_words(enum rmt_gap gap)
{
	return words_for_gap(gap).bare;
}

unsigned smi_branch_of(const char *driver_version)
{
	return (unsigned)strtoul(driver_version, NULL, 10);
}

static unsigned driver_branch(const struct rows *rows, struct row *row)
{
	const struct value *driver = row_value(rows, row, "driver_version");
	return driver && !driver->gap ? smi_branch_of(driver->text) : 0;
}

uint64_t smi_mebibytes(uint64_t bytes, unsigned branch)
{
	return (bytes + (branch >= FIRST_DRIVER_TO_ROUND_UP ? MIB - 1 : 0)) / MIB;
}

static void spell_date(uint64_t milliseconds, struct smi_spelling *out)
{
	struct tm local;
	time_t seconds = (time_t)(milliseconds / 1000);
	if (localtime_r(&seconds, &local))
		strftime(out->buffer, sizeof(out->buffer), "%Y/%m/%d %H:%M:%S", &local);
	APPEND(out, ".%03" PRIu64, milliseconds % 1000);
}

struct value_text smi_bus_id(struct pci_address address)
{
	return value_text_of("%08X:%02X:%02X.%X", address.domain, address.bus, address.device,
			     address.function);
}

static void spell_address(enum smi_style style, const char *text, struct smi_spelling *out)
{
	struct pci_address address = { 0 };
	parse_pci_address(text, &address);
	if (style == SMI_BUS_ID)
		FORMAT(out, "%s", smi_bus_id(address).text);
	else if (style == SMI_PCI_DOMAIN)
		FORMAT(out, "0x%04X", address.domain);
	else
		FORMAT(out, "0x%02X", style == SMI_PCI_BUS ? address.bus : address.device);
}

/* An empty list is N/A. */
static void spell_bits(enum smi_style style, uint64_t mask, struct smi_spelling *out)
{
	for (; mask; mask &= mask - 1) {
		size_t bit = __builtin_ctzll(mask);
		if (style == SMI_BIT_NUMBERS)
			APPEND(out, "%s%zu", *out->buffer ? "," : "", bit);
		else if (word_for_code(atomic_operation_names, bit))
			APPEND(out, "%s ", atomic_operation_names[bit]);
	}
	if (!*out->buffer)
		out->gap = RMT_GAP_NOT_SUPPORTED;
}

static void spell_name(const char *const *names, uint64_t code, struct smi_spelling *out)
{
	out->text = word_for_code(names, code);
	if (!out->text)
		out->gap = RMT_GAP_READ_ERROR;
}

static const char *virtualization_word(const char *ours)
{
	static const char *const words[][2] = {
		{ "none", "None" },	      { "pass_through", "Pass-Through" },
		{ VGPU_GUEST, "VGPU" },	      { VGPU_HOST, "Host VGPU" },
		{ "vsga_host", "Host VSGA" },
	};
	for (size_t i = 0; i < COUNT(words); i++)
		if (strcmp(words[i][0], ours) == 0)
			return words[i][1];
	return ours;
}

static void spell_number(const struct smi_column *column, uint64_t number, struct smi_spelling *out)
{
	static const char *const pairs[][2] = {
		[SMI_REASON] = { "Not Active", "Active" },
		[SMI_ENABLED] = { "Disabled", "Enabled" },
		[SMI_LOWER_ENABLED] = { "disabled", "enabled" },
		[SMI_YES] = { "No", "Yes" },
		[SMI_TRUE] = { "False", "True" },
		[SMI_DEGRADED] = { "Full", "Degraded" },
		[SMI_SUPPORTED] = { "N/A", "Supported" },
		[SMI_CORRUPTED] = { "valid", "corrupted" },
	};
	switch (column->style) {
	case SMI_NUMBER:
		FORMAT(out, "%" PRId64, (int64_t)number);
		break;
	case SMI_HEX:
		FORMAT(out, "0x%" PRIX64, number);
		break;
	case SMI_HEX_32:
		FORMAT(out, "0x%08" PRIX64, number);
		break;
	case SMI_LOWER_HEX:
		FORMAT(out, "0x%" PRIx64, number);
		break;
	case SMI_MASK:
		FORMAT(out, "0x%016" PRIX64, number);
		break;
	case SMI_WATTS:
		FORMAT(out, "%.2f", (double)number / 1000);
		break;
	case SMI_HUNDREDTHS:
		FORMAT(out, "%" PRIu64 ".%02" PRIu64, number / 100, number % 100);
		break;
	case SMI_VERSION:
		FORMAT(out, "%" PRIu64 ".%" PRIu64, number / 10, number % 10);
		break;
	case SMI_DATE:
		spell_date(number, out);
		break;
	case SMI_BIT_NUMBERS:
	case SMI_ATOMICS:
		spell_bits(column->style, number, out);
		break;
	case SMI_FABRIC_STATE:
		/* nvidia-smi calls a registration completed even if it has failed. */
		spell_name(fabric_state_names, MIN(number, (uint64_t)FABRIC_JOINED), out);
		break;
	default:
		out->text = pairs[column->style]
				 [(column->reason ? number & column->reason : number) != 0];
	}
}

static void spell_value(const struct smi_column *column, const struct rows *rows, struct row *row,
			const struct value *value, struct smi_spelling *out)
{
	switch (column->style) {
	case SMI_TEXT:
		out->text = value->text;
		break;
	case SMI_VIRTUALIZATION:
		out->text = virtualization_word(value->text);
		break;
	case SMI_BUS_ID:
	case SMI_PCI_DOMAIN:
	case SMI_PCI_BUS:
	case SMI_PCI_DEVICE:
		spell_address(column->style, value->text, out);
		break;
	case SMI_NAMED:
		spell_name(rows->fields[value - row->values]->names, value->number, out);
		break;
	case SMI_MEBIBYTES:
		FORMAT(out, "%" PRIu64, smi_mebibytes(value->number, driver_branch(rows, row)));
		break;
	case SMI_REMAP_FLAG:
		if (driver_branch(rows, row) >= FIRST_DRIVER_TO_SAY_YES)
			out->text = value->number ? "Yes" : "No";
		else
			out->text = value->number ? "1" : "0";
		break;
	default:
		spell_number(column, value->number, out);
	}
}

void smi_spell(const struct smi_column *column, const struct rows *rows, struct row *row,
	       struct smi_spelling *out)
{
	const struct value *value = column->field ? row_value(rows, row, column->field) : NULL;
	out->gap = RMT_GAP_NONE;
	out->text = out->buffer;
	*out->buffer = '\0';
	if (column->style == SMI_TIMESTAMP)
		spell_date((uint64_t)(row->time / MILLISECOND), out);
	else if (column->deprecated_from && driver_branch(rows, row) >= column->deprecated_from)
		out->gap = RMT_GAP_DEPRECATED;
	else if (!value || value->gap)
		out->gap = value ? value->gap : RMT_GAP_NO_SOURCE;
	else
		spell_value(column, rows, row, value, out);
	if (out->gap)
		out->text = NULL;
}
