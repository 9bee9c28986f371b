// SPDX-License-Identifier: MIT
/* nvidia-smi's CSV, which has a space after each comma and quotes nothing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "commands/smi/smi.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
	FIRST_DRIVER_TO_ROUND_UP = 550
};

static const struct smi_column *find_column(const struct smi_column *known, const char *name,
					    struct rmt_error *err)
{
	struct text_nearest nearest = { .typed = name };
	for (const struct smi_column *column = known; column->name; column++) {
		if (strcasecmp(column->name, name) == 0 ||
		    (column->alias && strcasecmp(column->alias, name) == 0))
			return column;
		text_nearest_offer(&nearest, column->name);
		if (column->alias)
			text_nearest_offer(&nearest, column->alias);
	}
	if (*name)
		error_set(err, RMT_ERR_ARGUMENT, "unknown field '%s'; did you mean %s?", name,
			  nearest.best);
	else
		error_set(err, RMT_ERR_ARGUMENT, "a field's name is empty");
	return NULL;
}

enum rmt_status smi_choose_columns(struct smi_query *query, const struct smi_column *known,
				   const char *names, struct rmt_error *err)
{
	while (names) {
		char name[96];
		size_t length = strcspn(names, ",");
		text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), names);
		const struct smi_column *column = find_column(known, text_trim(name), err);
		if (!column)
			return RMT_ERR_ARGUMENT;
		if (query->count == SMI_MAX_COLUMNS)
			return fail(err, RMT_ERR_ARGUMENT, "a query names at most %d fields",
				    SMI_MAX_COLUMNS);
		query->columns[query->count++] = column;
		names = names[length] ? names + length + 1 : NULL;
	}
	return RMT_OK;
}

const char *smi_gap_words(enum rmt_gap gap)
{
	switch (gap) {
	case RMT_GAP_NO_PERMISSION:
		return "[Insufficient Permissions]";
	case RMT_GAP_LOST:
		return "[GPU is lost]";
	case RMT_GAP_TIMEOUT:
	case RMT_GAP_STALE:
	case RMT_GAP_READ_ERROR:
		return "[Unknown Error]";
	default:
		return "[N/A]";
	}
}

/* With no quoting, a comma would shift the columns and a first '=' would run in a spreadsheet. */
static void print_text(const char *text, bool is_cell)
{
	if (is_cell && *text && strchr("=+-@\"", *text))
		printf("\\x%02x", (unsigned char)*text++);
	while (*text) {
		size_t length = is_cell && *text == ',' ? 0 : text_plain_length(text);
		if (length)
			fwrite(text, 1, length, stdout);
		else
			printf("\\x%02x", (unsigned char)*text);
		text += MAX(length, 1U);
	}
}

void smi_print_text(const char *text, enum rmt_gap gap)
{
	if (gap)
		fputs(smi_gap_words(gap), stdout);
	else
		print_text(text, false);
}

static void print_time(int64_t time)
{
	char text[32] = "";
	struct tm local;
	time_t seconds = time / SECOND;
	if (localtime_r(&seconds, &local))
		strftime(text, sizeof(text), "%Y/%m/%d %H:%M:%S", &local);
	printf("%s.%03d", text, (int)(time % SECOND / MILLISECOND));
}

static void print_address(enum smi_style style, const char *text)
{
	struct pci_address address = { 0 };
	parse_pci_address(text, &address);
	if (style == SMI_BUS_ID)
		printf("%08X:%02X:%02X.%X", address.domain, address.bus, address.device,
		       address.function);
	else if (style == SMI_PCI_DOMAIN)
		printf("0x%04X", address.domain);
	else
		printf("0x%02X", style == SMI_PCI_BUS ? address.bus : address.device);
}

/* NULL for a style that has no words. */
static const char *word_for(const struct smi_column *column, uint64_t number)
{
	static const char *const modes[] = { "Default", "Exclusive_Thread", "Prohibited",
					     "Exclusive_Process" };
	static const char *const actions[] = {
		"None",	     "Reset",		"Reboot",
		"Drain P2P", "Drain and Reset", "Recover IMEX Domain",
		"Bus Reset", "System Reboot",
	};
	switch (column->style) {
	case SMI_REASON:
		return number & column->reason ? "Active" : "Not Active";
	case SMI_ENABLED:
		return number ? "Enabled" : "Disabled";
	case SMI_YES:
		return number ? "Yes" : "No";
	case SMI_COMPUTE_MODE:
		return number < COUNT(modes) ? modes[number] : smi_gap_words(RMT_GAP_READ_ERROR);
	case SMI_RECOVERY_ACTION:
		return number < COUNT(actions) ? actions[number]
					       : smi_gap_words(RMT_GAP_READ_ERROR);
	default:
		return NULL;
	}
}

/* In real reports the parts fall short of the total up to driver 535, and exceed it in later ones.
 */
static uint64_t mebibytes(const struct rows *rows, struct row *row, uint64_t bytes)
{
	const struct value *driver = row_value(rows, row, "driver_version");
	bool rounds_up = !driver->gap && strtol(driver->text, NULL, 10) >= FIRST_DRIVER_TO_ROUND_UP;
	return (bytes + (rounds_up ? MIB - 1 : 0)) / MIB;
}

static void print_value(const struct smi_column *column, const struct rows *rows, struct row *row,
			const struct value *value)
{
	uint64_t number = value->number;
	const char *word = word_for(column, number);
	switch (column->style) {
	case SMI_TEXT:
		print_text(value->text, true);
		break;
	case SMI_BUS_ID:
	case SMI_PCI_DOMAIN:
	case SMI_PCI_BUS:
	case SMI_PCI_DEVICE:
		print_address(column->style, value->text);
		break;
	case SMI_HEX:
		printf("0x%" PRIX64, number);
		break;
	case SMI_HEX_32:
		printf("0x%08" PRIX64, number);
		break;
	case SMI_MASK:
		printf("0x%016" PRIX64, number);
		break;
	case SMI_MEBIBYTES:
		printf("%" PRIu64, mebibytes(rows, row, number));
		break;
	case SMI_WATTS:
		printf("%.2f", (double)number / 1000);
		break;
	case SMI_PSTATE:
		printf("P%" PRIu64, number);
		break;
	case SMI_VERSION:
		printf("%" PRIu64 ".%" PRIu64, number / 10, number % 10);
		break;
	default:
		if (word)
			fputs(word, stdout);
		else
			printf("%" PRId64, (int64_t)number);
	}
}

static void print_cell(const struct smi_query *query, const struct smi_column *column,
		       const struct rows *rows, struct row *row)
{
	const struct value *value = column->field ? row_value(rows, row, column->field) : NULL;
	if (column->style == SMI_TIMESTAMP) {
		print_time(row->time);
	} else if (value && !value->gap) {
		print_value(column, rows, row, value);
		if (column->unit && !query->omits_units)
			printf(" %s", column->unit);
	} else {
		const char *words = smi_gap_words(value ? value->gap : RMT_GAP_NO_SOURCE);
		/* nvidia-smi leaves the brackets off in this one field. */
		bool is_bare =
			column->style == SMI_MEMORY_TEMPERATURE && strcmp(words, "[N/A]") == 0;
		fputs(is_bare ? "N/A" : words, stdout);
	}
}

static void print_header(const struct smi_query *query)
{
	for (size_t i = 0; i < query->count; i++) {
		printf("%s%s", i ? ", " : "", query->columns[i]->name);
		if (query->columns[i]->unit)
			printf(" [%s]", query->columns[i]->unit);
	}
	putchar('\n');
}

static enum rmt_status emit_csv(struct invocation *call, struct rmt_error *err)
{
	struct smi_query *query = (struct smi_query *)call->front;
	const struct rows *rows = &call->rows;
	if (!query->omits_header && !call->report.started)
		print_header(query);
	for (size_t row = 0; row < rows->count; row++) {
		for (size_t i = 0; i < query->count; i++) {
			fputs(i ? ", " : "", stdout);
			print_cell(query, query->columns[i], rows, rows->items[row]);
		}
		putchar('\n');
	}
	return smi_flush(call, err);
}

enum rmt_status smi_begin_csv(struct invocation *call, struct smi_query *query,
			      const struct field *const *groups, struct rmt_error *err)
{
	query->front = *call->front;
	query->front.emit = emit_csv;
	call->front = &query->front;
	invocation_use_fields(call, groups);
	for (size_t i = 0; i < query->count; i++)
		if (query->columns[i]->field &&
		    invocation_add_column(call, query->columns[i]->field, err))
			return RMT_ERR_ARGUMENT;
	return RMT_OK;
}
