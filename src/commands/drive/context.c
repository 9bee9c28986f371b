// SPDX-License-Identifier: MIT
/* A holder has one address space with its channels: context 0. */
#include <inttypes.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"

static const struct command_option context_option = {
	.name = "context",
	.key = 'c',
	.type = OPTION_INTEGER,
	.initial = "0",
	.help = "As context list shows it",
};

static const struct field context_fields[] = {
	{ "context", NULL, "Its number on this GPU", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "address_space", NULL, "RM's handle for it", FIELD_HANDLE },
	{ "channels", NULL, "Channels in it", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "mappings", NULL, "Mappings in it, with the channels' own", FIELD_UNSIGNED,
	  .role = ROLE_GAUGE },
	{ "video_bytes", "VIDEO", "Its video memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "system_bytes", "SYSTEM", "Its system memory", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "classes", NULL, "Engine classes that another process uses", FIELD_LIST },
	{ 0 },
};

static const struct field mapping_fields[] = {
	{ "use", NULL, "memory, or channel for a channel's own buffer", FIELD_TEXT },
	{ "mapped_bytes", "MAPPED", "Length of its mapping", FIELD_UNSIGNED, UNIT_BYTES },
	{ 0 },
};

static const struct field entry_fields[] = {
	{ "pte_valid", "VALID", "The first page-table entry is valid", FIELD_BOOL },
	{ "pte_page_size_bytes", "PAGE", "The size of page that it maps", FIELD_UNSIGNED,
	  UNIT_BYTES },
	{ "pte_aperture", "APERTURE", "Where it points: video, system or peer", FIELD_TEXT },
	{ "pte_read_only", "READ-ONLY", "The GPU may not write there", FIELD_BOOL },
	{ "pte_kind", "KIND", "Its kind of layout and compression", FIELD_HANDLE },
	{ 0 },
};

static const struct field table_fields[] = {
	{ "page_table", NULL, "Physical address of the table that holds it", FIELD_HANDLE },
	{ 0 },
};

static bool has_context(const struct rmt_context *context)
{
	return context->memories.count || context->channels.count;
}

static enum rmt_status list(struct session *session, struct rmt_error *err)
{
	const struct rmt_context *context = session->context;
	struct rows *rows = &session->call.rows;
	if (has_context(context)) {
		struct row *row = session_add_row(session);
		session_mark_ours(session, row);
		row_set(rows, row, "context", 0);
		row_set(rows, row, "address_space", context->address_space);
		row_set(rows, row, "channels", context->channels.count);
		row_set(rows, row, "mappings", context->mappings.count);
		row_set(rows, row, "video_bytes", context->bytes_held[RMT_MEMORY_VIDEO]);
		row_set(rows, row, "system_bytes", context->bytes_held[RMT_MEMORY_SYSTEM]);
	}
	return session_add_others(session, "video_bytes", OTHERS_WITH_CHANNELS, err);
}

static void set_page_entry(struct rows *rows, struct row *row, const struct rmt_memory *memory)
{
	struct page_entry entry;
	enum rmt_status status = mapping_read_entry(memory, &entry, NULL);
	row_set(rows, row, "pte_valid", entry.is_valid);
	row_set(rows, row, "pte_page_size_bytes", entry.page_size);
	row_set_text(rows, row, "pte_aperture", entry.aperture);
	row_set(rows, row, "pte_read_only", entry.is_read_only);
	row_set(rows, row, "pte_kind", entry.kind);
	if (status)
		row_set_gaps(rows, row, entry_fields, gap_of_status(status));
}

static void add_mapping(void *object, void *context)
{
	const struct rmt_memory *memory = object;
	struct session *session = context;
	struct rows *rows = &session->call.rows;
	struct row *row = add_memory_row(session, memory);
	uint64_t table = 0;
	row_set_text(rows, row, "use", memory->is_for_a_channel ? "channel" : "memory");
	if (!memory->gpu_address)
		return;
	holder_show_life();
	row_set(rows, row, "mapped_bytes", memory->mapped_size);
	set_page_entry(rows, row, memory);
	if (!invocation_wants(&session->call, "page_table"))
		return;
	enum rmt_status status = mapping_find_table(memory, &table, NULL);
	row_set_or_gap(rows, row, "page_table", table, gap_of_status(status));
}

static void add_unmapped(void *object, void *session)
{
	if (!((const struct rmt_memory *)object)->gpu_address)
		add_mapping(object, session);
}

static enum rmt_status describe(struct session *session, struct rmt_error *err)
{
	uint64_t number = argument(&session->call, &context_option).number;
	if (number || !has_context(session->context))
		return fail(err, RMT_ERR_NOT_FOUND,
			    "there is no context %" PRIu64 "; see rmtool context list", number);
	index_visit(&session->context->mappings, add_mapping, session);
	index_visit(&session->context->memories, add_unmapped, session);
	return RMT_OK;
}

const struct command context_list_command = {
	.name = "context list",
	.summary = "List our address spaces, and the other processes that have channels",
	.example = "rmtool context list -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.subject = "context",
	.fields = FIELD_GROUPS(holder_fields, owner_fields, context_fields),
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list),
};

const struct command context_info_command = {
	.name = "context info",
	.summary = "Show a context's mappings by address, their page-table entries, and its memory",
	.example = "rmtool context info -d 0 -c 0",
	.options = OPTIONS(&context_option, HOLDER_OPTIONS),
	.subject = "mapping",
	.fields = FIELD_GROUPS(holder_fields, memory_fields, mapping_fields, entry_fields,
			       table_fields),
	.table_columns = "index,gpu_va,handle,use,type,size_bytes,pte_valid,pte_page_size_bytes,"
			 "pte_aperture,pte_read_only,pte_kind",
	.remote = REMOTE_READ,
	IN_HOLDER(describe),
};
