// SPDX-License-Identifier: MIT
#include "commands/smi/report/table_cells.h"

#include "lib/base/text.h"

const struct value *table_value(struct table_row row, const char *field)
{
	return row_value(row.rows, row.values, field);
}

/* Scripts take ERR! for a broken GPU, so a sound one has N/A where NVML was kept from starting. */
static struct value_text gap_cell(struct table_row row, enum rmt_gap gap, const char *absent)
{
	bool is_failure = gap == RMT_GAP_LOST || gap == RMT_GAP_READ_ERROR ||
			  (row.is_hung && (gap == RMT_GAP_TIMEOUT || gap == RMT_GAP_STALE));
	return value_text_of("%s", is_failure ? "ERR!" : absent);
}

struct value_text table_cell(struct table_row row, const char *field, enum smi_style style,
			     const char *suffix, const char *absent)
{
	struct smi_spelling value;
	smi_spell(&(struct smi_column){ .field = field, .style = style }, row.rows, row.values,
		  &value);
	return value.gap ? gap_cell(row, value.gap, absent)
			 : value_text_of("%s%s", value.text, suffix);
}

struct value_text number_cell(struct table_row row, const char *field)
{
	return table_cell(row, field, SMI_NUMBER, "", "N/A");
}

struct value_text switch_cell(struct table_row row, const char *field, const char *on)
{
	const struct value *value = table_value(row, field);
	return value->gap ? gap_cell(row, value->gap, "N/A")
			  : value_text_of("%s", value->number ? on : "Off");
}

struct value_text watts_cell(struct table_row row, const char *field)
{
	const struct value *value = table_value(row, field);
	return value->gap ? gap_cell(row, value->gap, row.style->spare ? "N/A " : "N/A")
			  : value_text_of("%uW", (unsigned)(value->number / 1000));
}

/* Whether a mode is to change at the next reset, which the table marks with a star. */
static bool will_change(struct table_row row, const char *current, const char *pending)
{
	const struct value *now = table_value(row, current);
	const struct value *next = table_value(row, pending);
	return !now->gap && !next->gap && now->number != next->number;
}

bool table_is_on(struct table_row row, const char *field)
{
	return !table_value(row, field)->gap && table_value(row, field)->number;
}

struct value_text ecc_cell(struct table_row row)
{
	struct value_text state =
		table_is_on(row, "ecc_enabled") && !table_is_on(row, "mig_enabled")
			? number_cell(row, "ecc_uncorrected_volatile")
			: switch_cell(row, "ecc_enabled", "On");
	return value_text_of("%s%s", state.text,
			     will_change(row, "ecc_enabled", "ecc_enabled_pending") ? "*" : "");
}

struct value_text mig_cell(struct table_row row)
{
	if (will_change(row, "mig_enabled", "mig_enabled_pending"))
		return table_cell(row, "mig_enabled_pending", SMI_ENABLED, "*", "N/A");
	return table_cell(row, "mig_enabled", SMI_ENABLED, "", "N/A");
}

struct value_text compute_mode_cell(struct table_row row)
{
	struct value_text mode = table_cell(row, "compute_mode", SMI_NAMED, "", "N/A");
	if (text_starts_with(mode.text, "Exclusive_"))
		return value_text_of("E. %s", mode.text + strlen("Exclusive_"));
	return mode;
}

struct value_text memory_cell(struct table_row row)
{
	int spare = row.style->spare;
	enum rmt_gap gap = table_value(row, "mem_used_bytes")->gap;
	if (gap == RMT_GAP_NOT_SUPPORTED)
		return value_text_of("%-*s", MIDDLE_WIDTH + spare, " Not Supported");
	if (gap)
		return value_text_of("%21s %*s", gap_cell(row, gap, "N/A").text, spare, "");
	return value_text_of("%*s / %*s ", 10 + spare / 2,
			     table_cell(row, "mem_used_bytes", SMI_MEBIBYTES, "MiB", "N/A").text,
			     8 + spare / 2,
			     table_cell(row, "mem_total_bytes", SMI_MEBIBYTES, "MiB", "N/A").text);
}

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

void table_print_name(struct table_row row, int width, bool keeps_end)
{
	const struct value *name = table_value(row, "name");
	char text[4 * sizeof((struct host_process){ 0 }.program)];
	int count = 0;
	text_printable(text, sizeof(text),
		       name->gap ? gap_cell(row, name->gap, "N/A").text : name->text);
	for (const char *byte = text; *byte; byte++)
		count += !is_continuation(*byte);
	if (count <= width) {
		printf("%s%*s", text, width - count, "");
		return;
	}
	int kept = width - (int)strlen("...");
	const char *cut = text;
	for (int passed = keeps_end ? count - kept : kept; passed;)
		passed -= !is_continuation(*++cut);
	if (keeps_end)
		printf("...%s", cut);
	else
		printf("%.*s...", (int)(cut - text), text);
}
