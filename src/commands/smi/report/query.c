// SPDX-License-Identifier: MIT
/* -q: walks the layout once to learn what to read, and then to print it as text or XML. */
#include <strings.h>

#include "commands/smi/report/layout.h"
#include "commands/smi/report/writer.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* Compute capabilities, in tenths. */
enum {
	TURING = 75,
	AMPERE = 80,
	BLACKWELL = 100,
};

#define FIRST_WITH_SRAM_DETAILS ((struct release){ 550 })
#define BACKPORT_OF_SRAM_DETAILS ((struct release){ 535, 161 })

#define SECTION_NAME(name) [DISPLAY_##name] = #name,
static const char *const section_names[DISPLAY_COUNT] = { ALL_SECTIONS(SECTION_NAME) };

/* The field that tells each kind of GPU. */
static const struct smi_column kind_columns[] = {
	[FROM_BLACKWELL] = { .field = "compute_capability" },
	[WITH_MARGINS] = { .field = "shutdown_margin_c" },
	[WITHOUT_MARGINS] = { .field = "shutdown_margin_c" },
	[ECC_BY_UNIT] = { .field = "compute_capability" },
	[ECC_BY_MEMORY] = { .field = "compute_capability" },
	[ECC_SRAM_IN_DETAIL] = { .field = "compute_capability" },
	[ECC_SRAM_IN_SUM] = { .field = "compute_capability" },
};

struct query {
	bool is_xml;
	uint32_t sections; /* those of -d, or 0 */
};

/* Where a walk through the layout stands. */
struct walk {
	struct snapshot *snapshot;
	const struct query *query;
	bool is_in_section; /* nothing below is left out for -d */

	const struct gpu_snapshot *gpu;
	const struct item_cursor *item; /* NULL outside of a list */
	struct writer writer;
};

static bool is_in_driver(const struct snapshot *snapshot, struct release since,
			 struct release backport)
{
	return snapshot_driver_is_from(snapshot, since) ||
	       (backport.branch == snapshot->driver.branch &&
		snapshot_driver_is_from(snapshot, backport));
}

/* A GPU that does not tell its kind gets the layout of a recent one. */
static bool is_of_kind(const struct walk *walk, enum gpu_kind kind)
{
	if (kind == ANY_GPU)
		return true;
	const struct value *value =
		row_value(&walk->snapshot->call->rows, walk->gpu->row, kind_columns[kind].field);
	uint64_t capability = value->gap ? BLACKWELL : value->number;
	bool has_details =
		capability >= AMPERE &&
		is_in_driver(walk->snapshot, FIRST_WITH_SRAM_DETAILS, BACKPORT_OF_SRAM_DETAILS);
	switch (kind) {
	case FROM_BLACKWELL:
		return capability >= BLACKWELL;
	case WITH_MARGINS:
		return !value->gap;
	case WITHOUT_MARGINS:
		return value->gap;
	case ECC_BY_UNIT:
		return capability < TURING;
	case ECC_BY_MEMORY:
		return capability >= TURING;
	default:
		return has_details == (kind == ECC_SRAM_IN_DETAIL);
	}
}

static bool is_last(const struct layout_entry *entry)
{
	return !entry->label && !entry->element && !entry->children;
}

/* Returns the entry's name in the chosen format, or NULL. */
static const char *name_of(const struct walk *walk, const struct layout_entry *entry)
{
	return walk->query->is_xml ? entry->element : entry->label;
}

/* Whether the report has the entry, on some GPU. It narrows the walk to its section. */
static bool enter(struct walk *walk, const struct layout_entry *entry)
{
	const struct query *query = walk->query;
	if (!is_in_driver(walk->snapshot, entry->since, entry->backport) ||
	    (entry->before.branch && snapshot_driver_is_from(walk->snapshot, entry->before)) ||
	    (!entry->children && !name_of(walk, entry)))
		return false;
	if (entry->is_on_request &&
	    !(query->is_xml ? entry->element != NULL : query->sections != 0))
		return false;
	if (entry->section && (query->sections & BIT(entry->section)))
		walk->is_in_section = true;
	/* An entry without a name or a section only gathers others, which may have one. */
	return walk->is_in_section || (!entry->section && !entry->label && !entry->element);
}

/* NULL if --query-gpu has no column of the entry's name. */
static const struct smi_column *column_of(const struct layout_entry *entry)
{
	return entry->value.name ? smi_column_named(smi_gpu_columns, entry->value.name)
				 : &entry->value;
}

/* Whether any of the entries has a name in the chosen format, and so may be printed. */
static bool has_names(const struct walk *walk, const struct layout_entry *entries)
{
	for (const struct layout_entry *entry = entries; !is_last(entry); entry++)
		if (name_of(walk, entry))
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): the layout is a tree, of a fixed depth */
static enum rmt_status want_entries(const struct walk *outer, const struct layout_entry *entries,
				    struct rmt_error *err)
{
	struct snapshot *snapshot = outer->snapshot;
	for (const struct layout_entry *entry = entries; !is_last(entry); entry++) {
		struct walk walk = *outer;
		if (!enter(&walk, entry))
			continue;
		const struct smi_column *column = column_of(entry);
		if (!column)
			return fail(err, RMT_ERR_FAILED, "the report names no field: %s",
				    entry->value.name);
		if (snapshot_want(snapshot, column, err) ||
		    snapshot_want(snapshot, &kind_columns[entry->kind], err) ||
		    snapshot_want(snapshot, &kind_columns[entry->has_value_on], err))
			return err->status;
		if (entry->list.kind &&
		    (name_of(&walk, entry) || has_names(&walk, entry->children)))
			items_want(snapshot, entry->list);
		if (!entry->list.kind && entry->children &&
		    want_entries(&walk, entry->children, err))
			return err->status;
	}
	return RMT_OK;
}

static enum rmt_status choose(struct snapshot *snapshot, const void *context, struct rmt_error *err)
{
	const struct query *query = context;
	return want_entries(&(struct walk){ snapshot, query, !query->sections }, layout_of_gpu,
			    err);
}

static void spell(const struct walk *walk, const struct layout_entry *entry,
		  const struct smi_column *column, struct smi_spelling *value)
{
	if (walk->item)
		smi_spell(column, &walk->item->rows, walk->item->row, value);
	else
		smi_spell(column, &walk->snapshot->call->rows, walk->gpu->row, value);
	if (!is_of_kind(walk, entry->has_value_on))
		value->gap = RMT_GAP_NOT_SUPPORTED;
}

static void print_leaf(const struct walk *walk, const struct layout_entry *entry)
{
	const struct smi_column *column = column_of(entry);
	const char *name = name_of(walk, entry);
	struct smi_spelling value;
	spell(walk, entry, column, &value);
	if (value.gap) {
		bool has_own_words = value.gap == RMT_GAP_STALE && entry->if_stale;
		write_leaf(&walk->writer, name,
			   has_own_words ? entry->if_stale : smi_bare_gap_words(value.gap), "");
		return;
	}
	size_t skipped = entry->has_bare_hex && walk->query->is_xml ? strlen("0x") : 0;
	struct value_text unit = { "" };
	if (column->unit)
		unit = value_text_of(" %s", column->unit);
	write_leaf(&walk->writer, name, value.text + skipped,
		   entry->suffix ? entry->suffix : unit.text);
}

static void print_entries(const struct walk *outer, const struct layout_entry *entries);

/* NOLINTNEXTLINE(misc-no-recursion) */
static void print_list(struct walk *walk, const struct layout_entry *entry)
{
	const char *name = name_of(walk, entry);
	struct item_cursor cursor = { walk->gpu, entry->list, walk->item ? walk->item->given : 0 };
	enum rmt_gap gap = items_gap(walk->gpu, entry->list);
	if (!name && !has_names(walk, entry->children))
		return;
	if (gap) {
		write_leaf(&walk->writer, name, smi_bare_gap_words(gap), "");
		return;
	}
	if (!items_next(walk->snapshot, &cursor)) {
		write_empty_list(&walk->writer, name, entry->if_empty);
		return;
	}
	walk->item = &cursor;
	write_opening(&walk->writer, name);
	do
		print_entries(walk, entry->children);
	while (items_next(walk->snapshot, &cursor));
	write_closing(&walk->writer, name);
	walk->item = NULL;
}

static bool lacks_its_value(const struct walk *walk, const struct layout_entry *group)
{
	struct smi_spelling value;
	if (!group->value.name)
		return false;
	spell(walk, group, column_of(group), &value);
	return value.gap;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void print_entries(const struct walk *outer, const struct layout_entry *entries)
{
	for (const struct layout_entry *entry = entries; !is_last(entry); entry++) {
		struct walk walk = *outer;
		if (!enter(&walk, entry) || !is_of_kind(&walk, entry->kind))
			continue;
		if (!walk.query->is_xml && entry->follows_blank_line)
			putchar('\n');
		walk.writer.depth += !walk.query->is_xml && entry->is_indented;
		if (entry->list.kind) {
			print_list(&walk, entry);
		} else if (!entry->children || lacks_its_value(&walk, entry)) {
			print_leaf(&walk, entry);
		} else {
			write_opening(&walk.writer, name_of(&walk, entry));
			print_entries(&walk, entry->children);
			write_closing(&walk.writer, name_of(&walk, entry));
		}
	}
}

static void print(struct snapshot *snapshot, const void *context)
{
	const struct query *query = context;
	const struct smi_column *bus_id = smi_column_named(smi_gpu_columns, "pci.bus_id");
	struct item_cursor head = { 0 };
	struct walk walk = { snapshot, query, .is_in_section = true, .item = &head };
	if (!items_get_head(snapshot, &head))
		return;
	write_report_opening(&walk.writer, snapshot, query->is_xml);
	print_entries(&walk, layout_of_head);
	rows_clear(&head.rows);
	walk.item = NULL;
	walk.is_in_section = !query->sections;
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		struct smi_spelling address;
		walk.gpu = &snapshot->gpus[i];
		smi_spell(bus_id, &snapshot->call->rows, walk.gpu->row, &address);
		write_gpu_opening(&walk.writer, address.text);
		print_entries(&walk, layout_of_gpu);
		write_gpu_closing(&walk.writer);
	}
	write_report_closing(&walk.writer);
}

static enum rmt_status add_section(const char *name, uint32_t *sections, struct rmt_error *err)
{
	char all[320] = "";
	for (enum section section = DISPLAY_NONE + 1; section < DISPLAY_COUNT; section++) {
		if (strcasecmp(name, section_names[section]) == 0) {
			*sections |= BIT(section);
			return RMT_OK;
		}
		text_append(all, sizeof(all), "%s%s", *all ? ", " : "", section_names[section]);
	}
	return fail(err, RMT_ERR_ARGUMENT, "-d: '%s' is none of %s", name, all);
}

static enum rmt_status parse_sections(const char *list, uint32_t *sections, struct rmt_error *err)
{
	while (list) {
		char name[40];
		size_t length = strcspn(list, ",");
		text_format(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), list);
		if (add_section(text_trim(name), sections, err))
			return RMT_ERR_ARGUMENT;
		list = list[length] ? list + length + 1 : NULL;
	}
	return RMT_OK;
}

static enum rmt_status run_query(struct invocation *call, struct rmt_error *err)
{
	struct query query = { argument_named(call, "xml-format").given };
	if (parse_sections(argument_named(call, "display").text, &query.sections, err))
		return RMT_ERR_ARGUMENT;
	if (query.is_xml && query.sections)
		return fail(err, RMT_ERR_ARGUMENT,
			    "-d does not go with -x, which has every section");
	return snapshot_show(call, (struct snapshot_form){ choose, print, &query }, err);
}

#define SECTION_IN_HELP(name) " " #name

const struct command smi_query_request = {
	.name = "smi",
	.options =
		OPTIONS(OPTION("query", .key = 'q', .selects = true,
			       .help = "Report all that is known of each GPU"),
			OPTION("all", .key = 'a', .selects = true, .help = "The same as -q"),
			OPTION("xml-format", .key = 'x', .help = "With -q: print XML"),
			TEXT_OPTION("display", "A,B", .key = 'd',
				    .help = "With -q: only these of" ALL_SECTIONS(SECTION_IN_HELP)),
			SMI_LOOP_OPTIONS, SMI_REPORT_OPTIONS),
	.run = run_query,
};
