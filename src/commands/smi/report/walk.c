// SPDX-License-Identifier: MIT
#include "commands/smi/report/walk.h"

#include "commands/smi/report/writer.h"
#include "lib/base/util.h"

#define FIRST_WITH_SRAM_DETAILS ((struct driver_release){ 550 })
#define BACKPORT_OF_SRAM_DETAILS ((struct driver_release){ 535, 161 })

/* Where a walk through the layout stands. */
struct walk {
	struct smi_snapshot *snapshot;
	const struct report_choice *choice;
	bool is_in_section; /* nothing below is left out for -d */

	const struct smi_gpu *gpu;
	const struct item_cursor *item; /* NULL outside of a list */
	struct writer writer;
};

static bool is_in_driver(const struct smi_snapshot *snapshot, struct driver_release since,
			 struct driver_release backport)
{
	return snapshot_driver_is_from(snapshot, since) ||
	       (backport.branch == snapshot->driver.branch &&
		snapshot_driver_is_from(snapshot, backport));
}

/* The field that tells each kind of GPU. */
static const char *const kind_fields[] = {
	[FROM_BLACKWELL] = "compute_capability",  [WITH_MARGINS] = "gpu_max_margin_c",
	[WITHOUT_MARGINS] = "gpu_max_margin_c",	  [ECC_BY_UNIT] = "compute_capability",
	[ECC_BY_MEMORY] = "compute_capability",	  [ECC_SRAM_IN_DETAIL] = "compute_capability",
	[ECC_SRAM_IN_SUM] = "compute_capability",
};

/* A GPU that does not tell its kind gets the layout of a recent one. */
static bool is_of_kind(const struct walk *walk, enum gpu_kind kind)
{
	if (kind == ANY_GPU)
		return true;
	const struct value *value =
		row_value(&walk->snapshot->call->rows, walk->gpu->row, kind_fields[kind]);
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

static enum rmt_status want_kind(struct smi_snapshot *snapshot, enum gpu_kind kind,
				 struct rmt_error *err)
{
	return kind ? invocation_add_column(snapshot->call, kind_fields[kind], err) : RMT_OK;
}

static bool is_last(const struct layout_entry *entry)
{
	return !entry->label && !entry->element && !entry->children;
}

/* Returns the entry's name in the chosen format, or NULL. */
static const char *name_of(const struct walk *walk, const struct layout_entry *entry)
{
	return walk->choice->is_xml ? entry->element : entry->label;
}

/* Whether the report has the entry, on some GPU. It narrows the walk to its section. */
static bool enter(struct walk *walk, const struct layout_entry *entry)
{
	const struct report_choice *choice = walk->choice;
	if (!is_in_driver(walk->snapshot, entry->since, entry->backport) ||
	    (entry->before.branch && snapshot_driver_is_from(walk->snapshot, entry->before)) ||
	    (!entry->children && !name_of(walk, entry)))
		return false;
	if (entry->is_on_request &&
	    !(choice->is_xml ? entry->element != NULL : choice->sections != 0))
		return false;
	if (entry->section && (choice->sections & BIT(entry->section)))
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
	struct smi_snapshot *snapshot = outer->snapshot;
	for (const struct layout_entry *entry = entries; !is_last(entry); entry++) {
		struct walk walk = *outer;
		if (!enter(&walk, entry))
			continue;
		const struct smi_column *column = column_of(entry);
		if (!column)
			return fail(err, RMT_ERR_FAILED, "the report names no field: %s",
				    entry->value.name);
		if (snapshot_want(snapshot, column, err) || want_kind(snapshot, entry->kind, err) ||
		    want_kind(snapshot, entry->has_value_on, err))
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

enum rmt_status walk_to_choose(struct smi_snapshot *snapshot, const void *context,
			       struct rmt_error *err)
{
	const struct report_choice *choice = context;
	return want_entries(&(struct walk){ snapshot, choice, !choice->sections }, layout_of_gpu,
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
	size_t skipped = entry->has_bare_hex && walk->choice->is_xml ? strlen("0x") : 0;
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
		if (!walk.choice->is_xml && entry->follows_blank_line)
			putchar('\n');
		walk.writer.depth += !walk.choice->is_xml && entry->is_indented;
		if (entry->keeps_narrow_labels)
			walk.writer.colon_column =
				MIN(walk.writer.colon_column, NARROW_COLON_COLUMN);
		if (entry->list.kind) {
			print_list(&walk, entry);
		} else if (!entry->children || lacks_its_value(&walk, entry)) {
			print_leaf(&walk, entry);
			write_xml_comment(&walk.writer, entry->xml_comment);
		} else {
			write_opening(&walk.writer, name_of(&walk, entry));
			print_entries(&walk, entry->children);
			write_closing(&walk.writer, name_of(&walk, entry));
		}
	}
}

void walk_to_print(struct smi_snapshot *snapshot, const void *context)
{
	const struct report_choice *choice = context;
	const struct smi_column *bus_id = smi_column_named(smi_gpu_columns, "pci.bus_id");
	struct item_cursor head = { 0 };
	struct walk walk = { snapshot, choice, .is_in_section = true, .item = &head };
	if (!items_get_head(snapshot, &head))
		return;
	write_report_opening(&walk.writer, snapshot, choice->is_xml);
	print_entries(&walk, layout_of_head);
	rows_clear(&head.rows);
	walk.item = NULL;
	walk.is_in_section = !choice->sections;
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
