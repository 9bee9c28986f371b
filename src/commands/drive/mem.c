// SPDX-License-Identifier: MIT
/* The commands on one piece of memory. */
#include <stdlib.h>

#include "command/table.h"
#include "commands/drive/forward.h"
#include "commands/drive/session.h"
#include "lib/base/output_file.h"

/* Between these, other commands get their turn. */
#define CHUNK (4 * MIB)
#define SLOW_SIZE (256 * MIB)

static const char *const type_names[] = { "video", "system", NULL };

static const struct command_option size_option = {
	SIZE_OPTION, .least = 1, .most = BIT(48), .required = true, .help = "Such as 512M",
};

static const struct command_option type_option = {
	.name = "type",
	.key = 't',
	TAKES_CHOICE(type_names),
	.initial = "video",
	.help = "System memory comes from the GPU's NUMA node",
};

static const struct command_option address_option = {
	.name = "gpu-va",
	.type = OPTION_INTEGER,
	.value_name = "ADDRESS",
	.least = 1,
	.help = "A multiple of 4 KiB from 0x100000 on; else RM chooses",
};

static const struct command_option file_option = {
	.name = "file",
	.key = 'f',
	TAKES_TEXT("FILE"),
	.required = true,
	.help = "The file, or - for the standard stream",
};

static const struct command_option offset_option = {
	.name = "offset",
	.type = OPTION_SIZE,
	.help = "Where in the memory to begin",
};

static const struct command_option length_option = {
	SIZE_OPTION,
	.least = 1,
	.help = "How much to read, if not all the rest",
};

const struct field memory_fields[] = {
	{ "handle", NULL, "Names it in other commands, and never anything else", FIELD_HANDLE,
	  .role = ROLE_KEY },
	{ "type", NULL, "video or system", FIELD_TEXT },
	{ "size_bytes", "SIZE", "As asked for; of another process, all its video memory",
	  FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "allocated_bytes", NULL, "As RM rounded it up", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ "page_size_bytes", NULL, "Size of its physical pages", FIELD_UNSIGNED, UNIT_BYTES },
	{ "gpu_va", NULL, "Where it is mapped for the GPU", FIELD_HANDLE },
	{ "numa_node", "NUMA", "The node of system memory", FIELD_UNSIGNED },
	{ "pinned", NULL, "It cannot be freed", FIELD_BOOL },
	{ "reservation", NULL, "The reservation that it belongs to", FIELD_UNSIGNED },
	{ 0 },
};

static const struct field residency_fields[] = {
	{ "resident", NULL, "RM confirms that it lies where its type says", FIELD_BOOL },
	{ 0 },
};

static const struct field transfer_fields[] = {
	{ "handle", NULL, "The memory", FIELD_HANDLE, .role = ROLE_KEY },
	{ "offset_bytes", NULL, "Where in it the transfer began", FIELD_UNSIGNED, UNIT_BYTES },
	{ "size_bytes", "SIZE", "How much was moved", FIELD_UNSIGNED, UNIT_BYTES, ROLE_GAUGE },
	{ 0 },
};

struct row *add_memory_row(struct session *session, const struct rmt_memory *memory)
{
	struct rows *rows = &session->call.rows;
	struct row *row = session_add_row(session);
	session_mark_ours(session, row);
	row_set(rows, row, "handle", memory->handle);
	row_set_text(rows, row, "type", type_names[memory->type]);
	row_set(rows, row, "size_bytes", memory->size);
	row_set(rows, row, "allocated_bytes", memory->allocated_size);
	row_set(rows, row, "page_size_bytes", memory->page_size);
	row_set(rows, row, "pinned", memory->is_pinned);
	if (memory->gpu_address)
		row_set(rows, row, "gpu_va", memory->gpu_address);
	if (memory->numa_node >= 0)
		row_set(rows, row, "numa_node", memory->numa_node);
	if (memory->reservation)
		row_set(rows, row, "reservation", memory->reservation->by_id.first);
	return row;
}

static enum rmt_status allocate(struct session *session, struct rmt_error *err)
{
	enum rmt_memory_type type = argument(&session->call, &type_option).number;
	uint64_t size = argument(&session->call, &size_option).number;
	struct rmt_memory *memory = NULL;
	/* The driver clears it first. */
	if (size >= SLOW_SIZE)
		holder_ask_patience();
	if (rmt_memory_alloc(session->context, type, size, &memory, err))
		return err->status;
	add_memory_row(session, memory);
	return RMT_OK;
}

static enum rmt_status find(struct session *session, struct rmt_memory **memory,
			    struct rmt_error *err)
{
	enum rmt_status status = session_memory(session, memory, err);
	if (!status && (*memory)->size >= SLOW_SIZE)
		holder_ask_patience();
	return status;
}

static enum rmt_status show(struct session *session, const struct rmt_memory *memory)
{
	struct row *row = add_memory_row(session, memory);
	struct rmt_error error;
	bool resident = false;
	if (!invocation_wants(&session->call, "resident"))
		return RMT_OK;
	enum rmt_status status = memory_is_resident(memory, &resident, &error);
	row_set_or_gap(&session->call.rows, row, "resident", resident, gap_of_status(status));
	if (status == RMT_ERR_GPU_LOST)
		complain(&session->call, &session->context->gpu, &error);
	return RMT_OK;
}

static enum rmt_status map(struct session *session, struct rmt_error *err)
{
	uint64_t address = argument(&session->call, &address_option).number;
	struct rmt_memory *memory = NULL;
	if (find(session, &memory, err) || rmt_memory_map(memory, &address, err))
		return err->status;
	return show(session, memory);
}

static enum rmt_status unmap(struct session *session, struct rmt_error *err)
{
	struct rmt_memory *memory = NULL;
	if (find(session, &memory, err) || rmt_memory_unmap(memory, err))
		return err->status;
	return show(session, memory);
}

static enum rmt_status set_pinned(struct session *session, struct rmt_error *err)
{
	bool pins = session->call.command == &mem_pin_command;
	struct rmt_memory *memory = NULL;
	if (find(session, &memory, err) || rmt_memory_pin(memory, pins, err))
		return err->status;
	return show(session, memory);
}

static enum rmt_status describe(struct session *session, struct rmt_error *err)
{
	struct rmt_memory *memory = NULL;
	return find(session, &memory, err) ? err->status : show(session, memory);
}

static enum rmt_status release(struct session *session, struct rmt_error *err)
{
	struct rmt_memory *memory = NULL;
	if (find(session, &memory, err))
		return err->status;
	show(session, memory);
	return rmt_memory_free(memory, err);
}

static void add_listed(void *memory, void *session)
{
	add_memory_row(session, memory);
}

static enum rmt_status list(struct session *session, struct rmt_error *err)
{
	index_visit(&session->context->memories, add_listed, session);
	return session_add_others(session, "size_bytes", OTHERS_WITH_MEMORY, err);
}

static enum rmt_status move_chunk(struct session *session, bool writes, uint64_t done, void *chunk,
				  size_t size, struct rmt_error *err)
{
	uint64_t offset = argument(&session->call, &offset_option).number + done;
	struct rmt_memory *memory = NULL;
	if ((done && holder_pause(0, err)) || session_memory(session, &memory, err) ||
	    (writes && input_file_read(&session->input, done, chunk, size, err)))
		return err->status;
	if (writes)
		return rmt_memory_write(memory, offset, chunk, size, err);
	/* The CPU reads video memory at only a few MB a second. */
	if (size > MIB)
		holder_ask_patience();
	enum rmt_status status = rmt_memory_read(memory, offset, chunk, size, err);
	return status ? status : holder_send_bytes(chunk, size, err);
}

static enum rmt_status move(struct session *session, struct rmt_error *err)
{
	bool writes = session->call.command == &mem_write_command;
	struct rmt_memory *memory = NULL;
	if (session_memory(session, &memory, err))
		return err->status;
	uint32_t handle = memory->handle;
	uint64_t offset = argument(&session->call, &offset_option).number;
	struct argument length = argument(&session->call, &length_option);
	uint64_t size = writes	       ? session->input.size
			: length.given ? length.number
				       : memory->size - MIN(offset, memory->size);
	enum rmt_status status = memory_check_range(memory, offset, size, err);
	void *chunk = status ? NULL : malloc(CHUNK);
	if (!chunk)
		return status ? status : fail_no_memory(err);
	for (uint64_t done = 0; !status && done < size; done += CHUNK)
		status = move_chunk(session, writes, done, chunk, MIN(CHUNK, size - done), err);
	free(chunk);
	struct row *row = session_add_row(session);
	row_set(&session->call.rows, row, "handle", handle);
	row_set(&session->call.rows, row, "offset_bytes", offset);
	row_set(&session->call.rows, row, "size_bytes", size);
	return status;
}

static enum rmt_status write_from_file(struct invocation *call, struct rmt_error *err)
{
	return forward_file(call, argument(call, &file_option).text, size_option.most, err);
}

static enum rmt_status read_to_file(struct invocation *call, struct rmt_error *err)
{
	struct output_file output;
	enum rmt_status status = output_file_open(&output, argument(call, &file_option).text, err);
	if (status)
		return status;
	status = forward_with(call, &(struct forwarding){ .output = output.stream }, err);
	if (!status && !call->caller.worst)
		status = output_file_commit(&output, err);
	/* Rows would get mixed up with the bytes. */
	call->report.started = output.is_stdout;
	output_file_close(&output);
	return status;
}

#define MEMORY_TABLE "index,handle,type,size_bytes,gpu_va,pinned"
#define MEMORY_COMMAND(verb) .name = "mem " verb, .subject = "memory"
#define ON_MEMORY(handler, ...)                                                         \
	.options = OPTIONS(&handle_option, __VA_ARGS__), .table_columns = MEMORY_TABLE, \
	.remote = REMOTE_CHANGE, IN_HOLDER(handler)

const struct command mem_alloc_command = {
	MEMORY_COMMAND("alloc"),
	.summary = "Allocate video or system memory, which holds zeros",
	.example = "rmtool mem alloc -d 0 --size=1G --type=video",
	.options = OPTIONS(&size_option, &type_option, &untested_driver_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, memory_fields),
	.table_columns = MEMORY_TABLE,
	.result = "handle",
	.reach = REACH_ONE_GPU,
	.remote = REMOTE_CHANGE,
	IN_HOLDER(allocate),
};

const struct command mem_map_command = {
	MEMORY_COMMAND("map"),
	.summary = "Map memory into the GPU's address space",
	.example = "rmtool mem map -d 0 -h 0x1234 --gpu-va=0x100000",
	.fields = FIELD_GROUPS(holder_fields, memory_fields),
	.result = "gpu_va",
	ON_MEMORY(map, &address_option, &untested_driver_option, HOLDER_OPTIONS),
};

const struct command mem_unmap_command = {
	MEMORY_COMMAND("unmap"),
	.summary = "Take memory out of the GPU's address space",
	.example = "rmtool mem unmap -d 0 -h 0x1234",
	.fields = FIELD_GROUPS(holder_fields, memory_fields),
	ON_MEMORY(unmap, HOLDER_OPTIONS),
};

const struct command mem_pin_command = {
	MEMORY_COMMAND("pin"),
	.summary = "Confirm where memory lies, and guard it against a free",
	.details = "RM never pages this memory, so there is nothing more to pin.",
	.example = "rmtool mem pin -d 0 -h 0x1234",
	.fields = FIELD_GROUPS(holder_fields, memory_fields, residency_fields),
	ON_MEMORY(set_pinned, HOLDER_OPTIONS),
};

const struct command mem_unpin_command = {
	MEMORY_COMMAND("unpin"),
	.summary = "Allow memory to be freed again",
	.example = "rmtool mem unpin -d 0 -h 0x1234",
	.fields = FIELD_GROUPS(holder_fields, memory_fields),
	ON_MEMORY(set_pinned, HOLDER_OPTIONS),
};

const struct command mem_info_command = {
	MEMORY_COMMAND("info"),
	.summary = "Show all about one piece of memory",
	.example = "rmtool mem info -d 0 -h 0x1234",
	.options = OPTIONS(&handle_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, memory_fields, residency_fields),
	.vertical = true,
	.remote = REMOTE_READ,
	IN_HOLDER(describe),
};

const struct command mem_free_command = {
	MEMORY_COMMAND("free"),
	.summary = "Unmap and free memory",
	.details = "It is refused while the memory is pinned, or mapped while a channel has work.",
	.example = "rmtool mem free -d 0 -h 0x1234",
	.fields = FIELD_GROUPS(holder_fields, memory_fields),
	ON_MEMORY(release, HOLDER_OPTIONS),
};

const struct command mem_list_command = {
	MEMORY_COMMAND("list"),
	.summary = "List our memory, and how much other processes have",
	.example = "rmtool mem list -d 0",
	.options = OPTIONS(HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, memory_fields, owner_fields),
	.table_columns = MEMORY_TABLE ",ours,pid",
	.reach = REACH_EACH_GPU,
	.remote = REMOTE_READ,
	IN_HOLDER(list),
};

const struct command mem_write_command = {
	MEMORY_COMMAND("write"),
	.summary = "Copy a file into memory",
	.details = "A file that does not fit is refused before anything is written. A pipe may "
		   "have at most 1 GiB.",
	.example = "rmtool mem write -d 0 -h 0x1234 --file=in.bin",
	.options = OPTIONS(&handle_option, &file_option, &offset_option, HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, transfer_fields),
	.run = write_from_file,
	.in_holder = move,
};

const struct command mem_read_command = {
	MEMORY_COMMAND("read"),
	.summary = "Copy memory into a file",
	.details = "An older file is replaced only once the new one is complete.",
	.example = "rmtool mem read -d 0 -h 0x1234 --file=out.bin",
	.options = OPTIONS(&handle_option, &file_option, &offset_option, &length_option,
			   HOLDER_OPTIONS),
	.fields = FIELD_GROUPS(holder_fields, transfer_fields),
	.run = read_to_file,
	.in_holder = move,
};
