// SPDX-License-Identifier: MIT
/* The contexts, modules, streams and events of traced processes. */
#include <inttypes.h>
#include <stdlib.h>

#include "command/gpu_rows.h"
#include "command/table.h"
#include "features/profile/table.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/vendor/cupti.h"
#include "runtime/monitor/process_list.h"

static const struct command_option pid_option = {
	PID_OPTION,
	.help = "Only this process",
};

static const struct command_option context_option = {
	.name = "context",
	.key = 'c',
	.type = OPTION_INTEGER,
	.most = UNKNOWN - 1,
	.help = "Only the context of this number, in each process",
};

static const struct field owner_fields[] = {
	{ "pid", NULL, "Process id", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "process", NULL, "The program's name", FIELD_TEXT },
	{ "context", NULL, "Numbered from 0 in each process, in the order of creation",
	  FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "index", "GPU", "The GPU on which the context was made, as rmtool numbers it",
	  FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "pci_address", NULL, "Its PCI address", FIELD_TEXT, .role = ROLE_KEY },
	{ 0 },
};

static const struct field context_fields[] = {
	{ "traced", NULL, "If not, only the driver's word of the process is known", FIELD_BOOL,
	  .role = ROLE_GAUGE },
	{ "cuda_device", "CUDA-DEVICE", "The GPU, as the program numbers it", FIELD_UNSIGNED },
	{ "context_id", NULL, "CUPTI's id, as in traces", FIELD_UNSIGNED },
	{ "handle", NULL, "The CUcontext", FIELD_HANDLE },
	{ "modules", NULL, "Modules loaded", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "streams", NULL, "Streams alive", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ "events", NULL, "Events alive", FIELD_UNSIGNED, .role = ROLE_GAUGE },
	{ 0 },
};

static const struct field module_fields[] = {
	{ "module", NULL, "CUPTI's id", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "size_bytes", "SIZE", "Size of its compiled code", FIELD_UNSIGNED, UNIT_BYTES,
	  ROLE_GAUGE },
	{ 0 },
};

static const struct field stream_fields[] = {
	{ "stream", NULL, "CUPTI's id, as in traces", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "handle", NULL, "The CUstream", FIELD_HANDLE },
	{ "priority", NULL, "As asked for; lower goes first", FIELD_SIGNED },
	{ "non_blocking", NULL, "Whether it runs beside the default stream", FIELD_BOOL },
	{ 0 },
};

static const struct field event_fields[] = {
	{ "handle", NULL, "The CUevent", FIELD_HANDLE, .role = ROLE_KEY },
	{ "timing", NULL, "Whether it records a time", FIELD_BOOL },
	{ "blocking_sync", NULL, "Whether a thread that waits for it sleeps", FIELD_BOOL },
	{ "interprocess", NULL, "Whether other processes may open it", FIELD_BOOL },
	{ "imported", NULL, "Whether another process made it", FIELD_BOOL },
	{ 0 },
};

struct cuda_listing {
	struct invocation *call;
	enum object_kind kind;
	struct targets targets;
	size_t traced_count;
	bool has_context; /* the one that was asked for */
	pid_t *traced;
};

static void set_if_known(struct rows *rows, struct row *row, const char *name, uint32_t number)
{
	if (number == UNKNOWN)
		row_set_gap(rows, row, name, RMT_GAP_NO_SOURCE);
	else
		row_set(rows, row, name, number);
}

static void set_flag(struct rows *rows, struct row *row, const char *name,
		     const struct cuda_object *object, uint32_t mask, bool when_set)
{
	bool is_set = object->flags & mask;
	set_if_known(rows, row, name, object->flags == UNKNOWN ? UNKNOWN : is_set == when_set);
}

static void set_counts(struct rows *rows, struct row *row, const struct table *table,
		       uint32_t context)
{
	size_t counts[OBJECT_EVENT + 1] = { 0 };
	for (size_t i = 0; i < table->count; i++)
		counts[table->objects[i].kind] += table->objects[i].context == context;
	row_set(rows, row, "modules", counts[OBJECT_MODULE]);
	row_set(rows, row, "streams", counts[OBJECT_STREAM]);
	row_set(rows, row, "events", counts[OBJECT_EVENT]);
}

static void set_object(struct rows *rows, struct row *row, const struct table *table,
		       const struct cuda_object *object)
{
	row_set(rows, row, "handle", object->handle);
	if (object->kind == OBJECT_CONTEXT) {
		row_set(rows, row, "traced", true);
		set_if_known(rows, row, "cuda_device", object->device);
		set_if_known(rows, row, "context_id", object->id);
		set_counts(rows, row, table, object->context);
	} else if (object->kind == OBJECT_MODULE) {
		set_if_known(rows, row, "module", object->id);
		row_set(rows, row, "size_bytes", object->bytes);
	} else if (object->kind == OBJECT_STREAM) {
		set_if_known(rows, row, "stream", object->id);
		set_flag(rows, row, "non_blocking", object, STREAM_NON_BLOCKING, true);
		if (object->flags == UNKNOWN)
			row_set_gap(rows, row, "priority", RMT_GAP_NO_SOURCE);
		else
			row_set(rows, row, "priority", (int64_t)object->priority);
	} else {
		set_flag(rows, row, "timing", object, EVENT_DISABLE_TIMING, false);
		set_flag(rows, row, "blocking_sync", object, EVENT_BLOCKING_SYNC, true);
		set_flag(rows, row, "interprocess", object, EVENT_INTERPROCESS, true);
		row_set(rows, row, "imported", object->is_imported != 0);
	}
}

/* NULL if --device leaves that GPU out. */
static struct row *add_row(struct cuda_listing *listing, pid_t pid,
			   const struct pci_address *address)
{
	struct invocation *call = listing->call;
	const struct inventory *inventory = &listing->targets.inventory;
	const struct gpu *gpu = NULL;
	FOR_EACH_BIT(position, address ? listing->targets.chosen : 0) {
		if (compare_pci_addresses(inventory->gpus[position].address, *address) == 0)
			gpu = &inventory->gpus[position];
	}
	if (!gpu && argument(call, &device_option).given)
		return NULL;
	struct row *row = rows_add(&call->rows);
	row_set(&call->rows, row, "pid", pid);
	set_if_known(&call->rows, row, "index",
		     gpu && gpu->index >= 0 ? (uint32_t)gpu->index : UNKNOWN);
	if (address)
		row_set_text(&call->rows, row, "pci_address", pci_name(*address).text);
	else
		row_set_gap(&call->rows, row, "pci_address", RMT_GAP_NO_SOURCE);
	return row;
}

/* The table's name is the end of the first argument, which may have been set to a whole line. */
static void set_program(struct rows *rows, struct row *row, const struct table *table)
{
	char name[sizeof(table->program)];
	text_copy(name, sizeof(name), table->program);
	if (host_withholds_arguments())
		host_read_process_name(table->pid, name, sizeof(name));
	row_set_text(rows, row, "process", name);
}

static void list_table(const struct table *table, void *context)
{
	struct cuda_listing *listing = context;
	struct invocation *call = listing->call;
	struct argument chosen = argument(call, &context_option);
	if (table->trouble.status) {
		remark(call, NULL, table->trouble.message);
		return;
	}
	pid_t *traced = reallocarray(listing->traced, listing->traced_count + 1, sizeof(*traced));
	if (!traced) {
		call->rows.out_of_memory = true;
		return;
	}
	listing->traced = traced;
	traced[listing->traced_count++] = table->pid;
	for (size_t i = 0; i < table->count; i++) {
		const struct cuda_object *object = &table->objects[i];
		if (chosen.given && object->context != chosen.number)
			continue;
		listing->has_context = true;
		if (object->kind != listing->kind)
			continue;
		struct row *row = add_row(listing, table->pid, table_device(table, object->device));
		set_program(&call->rows, row, table);
		set_if_known(&call->rows, row, "context", object->context);
		set_object(&call->rows, row, table, object);
	}
	if (table->missed)
		remarkf(call,
			"the table of process %d was full, so up to %" PRIu64
			" of its objects are not shown",
			table->pid, table->missed);
}

static bool is_traced(const struct cuda_listing *listing, uint32_t pid)
{
	for (size_t i = 0; i < listing->traced_count; i++)
		if ((uint32_t)listing->traced[i] == pid)
			return true;
	return false;
}

static void add_untraced(struct cuda_listing *listing, const struct process_list *list,
			 size_t position)
{
	struct invocation *call = listing->call;
	const struct gpu_process_list *found = &list->gpus[position];
	struct argument chosen = argument(call, &pid_option);
	for (const struct task *task = found->tasks; task < found->tasks + found->count; task++) {
		uint32_t pid = task->user.pid;
		const struct host_process *process = task->process;
		if (!task->user.is_compute || process->lacks_cuda || is_traced(listing, pid) ||
		    (chosen.given && chosen.number != pid))
			continue;
		struct row *row = add_row(listing, (pid_t)pid,
					  &listing->targets.inventory.gpus[position].address);
		row_set(&call->rows, row, "traced", false);
		if (process_is_named(process))
			row_set_text(&call->rows, row, "process", process->name);
		else
			row_set_gap(&call->rows, row, "process", process_gap(process));
		set_remaining_gaps(call, row, RMT_GAP_NO_SOURCE);
	}
}

static enum rmt_status list_untraced(struct cuda_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct process_list *list = NULL;
	unsigned wanted = LIST_PROCESSES | LIST_NAMES | LIST_CUDA;
	if (process_list_take(&call->caller, &listing->targets, wanted, &list, err))
		return err->status;
	FOR_EACH_BIT(position, listing->targets.chosen) {
		add_untraced(listing, list, position);
		remark_asleep(&call->caller, &listing->targets.inventory.gpus[position]);
	}
	targets_complain(&call->caller, &listing->targets);
	process_list_free(list);
	return RMT_OK;
}

static enum rmt_status explain_absence(const struct cuda_listing *listing, struct rmt_error *err)
{
	struct invocation *call = listing->call;
	struct argument pid = argument(call, &pid_option);
	struct argument context = argument(call, &context_option);
	const char *advice = "start the program with `rmtool cudasw run`";
	if (pid.given && !listing->traced_count && !call->rows.count)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "process %" PRIu64 " is not a traced CUDA process of yours; %s",
			    pid.number, advice);
	if (context.given && !listing->has_context)
		return fail(err, RMT_ERR_NOT_FOUND,
			    "no traced process has a context %" PRIu64 "; %s", context.number,
			    listing->traced_count ? "see `rmtool cudasw context list`" : advice);
	if (!listing->traced_count && call->report.format == FORMAT_TABLE)
		remark(call, NULL, "no process of yours is traced; see `rmtool cudasw run`");
	return RMT_OK;
}

static enum rmt_status list_objects(struct invocation *call, enum object_kind kind,
				    struct rmt_error *err)
{
	struct cuda_listing listing = { call, kind };
	enum rmt_status status = targets_find(&call->caller, &listing.targets, err);
	if (!status)
		status = tables_visit((pid_t)argument(call, &pid_option).number, list_table,
				      &listing, err);
	if (!status && kind == OBJECT_CONTEXT)
		status = list_untraced(&listing, err);
	if (!status)
		status = explain_absence(&listing, err);
	free(listing.traced);
	return status;
}

static enum rmt_status list_contexts(struct invocation *call, struct rmt_error *err)
{
	return list_objects(call, OBJECT_CONTEXT, err);
}

static enum rmt_status list_modules(struct invocation *call, struct rmt_error *err)
{
	return list_objects(call, OBJECT_MODULE, err);
}

static enum rmt_status list_streams(struct invocation *call, struct rmt_error *err)
{
	return list_objects(call, OBJECT_STREAM, err);
}

static enum rmt_status list_events(struct invocation *call, struct rmt_error *err)
{
	return list_objects(call, OBJECT_EVENT, err);
}

#define LIST_OPTIONS &pid_option, &device_option, OUTPUT_OPTIONS, WAITING_OPTIONS
#define OWNER_COLUMNS "pid,process,context,index,"

const struct command cudasw_context_list_command = {
	.name = "cudasw context list",
	.summary =
		"List the CUDA contexts of traced processes, and the CUDA processes that are not",
	.details = "An untraced process has one row for each GPU that it uses.",
	.example = "rmtool cudasw context list",
	.options = OPTIONS(LIST_OPTIONS),
	.subject = "cuda_context",
	.remote = REMOTE_READ,
	.fields = FIELD_GROUPS(owner_fields, context_fields),
	.table_columns = OWNER_COLUMNS "traced,handle,modules,streams,events",
	.run = list_contexts,
};

const struct command cudasw_module_list_command = {
	.name = "cudasw module list",
	.summary = "List the modules that traced processes have loaded",
	.example = "rmtool cudasw module list",
	.options = OPTIONS(&context_option, LIST_OPTIONS),
	.subject = "cuda_module",
	.remote = REMOTE_READ,
	.fields = FIELD_GROUPS(owner_fields, module_fields),
	.table_columns = OWNER_COLUMNS "module,size_bytes",
	.run = list_modules,
};

const struct command cudasw_stream_list_command = {
	.name = "cudasw stream list",
	.summary = "List the streams of traced processes",
	.details = "Those that CUDA makes for itself have no priority or flag to show.",
	.example = "rmtool cudasw stream list -c 0",
	.options = OPTIONS(&context_option, LIST_OPTIONS),
	.subject = "cuda_stream",
	.remote = REMOTE_READ,
	.fields = FIELD_GROUPS(owner_fields, stream_fields),
	.table_columns = OWNER_COLUMNS "stream,handle,priority,non_blocking",
	.run = list_streams,
};

const struct command cudasw_event_list_command = {
	.name = "cudasw event list",
	.summary = "List the events of traced processes",
	.example = "rmtool cudasw event list -c 0",
	.options = OPTIONS(&context_option, LIST_OPTIONS),
	.subject = "cuda_event",
	.remote = REMOTE_READ,
	.fields = FIELD_GROUPS(owner_fields, event_fields),
	.table_columns = OWNER_COLUMNS "handle,timing,blocking_sync,interprocess,imported",
	.run = list_events,
};
