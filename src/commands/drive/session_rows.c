// SPDX-License-Identifier: MIT
/* What the commands in a holder share. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/drive/session.h"
#include "lib/base/text.h"
#include "lib/gpu/mig.h"
#include "lib/gpu/process.h"
#include "runtime/holder/operations.h"

const struct field holder_fields[] = {
	{ "index", "GPU", "Position of the GPU in PCI order", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ "pci_address", NULL, "Its PCI address", FIELD_TEXT, .role = ROLE_KEY },
	{ 0 },
};

const struct field owner_fields[] = {
	{ "ours", NULL, "If not, it is another process's, of which RM tells only totals",
	  FIELD_BOOL },
	{ "pid", NULL, "The process that holds it", FIELD_UNSIGNED, .role = ROLE_KEY },
	{ 0 },
};

const struct command_option handle_option = {
	.name = "handle",
	.key = 'h',
	.type = OPTION_INTEGER,
	.value_name = "HANDLE",
	.most = UINT32_MAX,
	.required = true,
	.help = "As mem alloc printed it",
};

const struct command_option channel_option = {
	.name = "channel",
	.key = 'c',
	.type = OPTION_INTEGER,
	.required = true,
	.help = "The channel's number",
};

struct row *session_add_row(struct session *session)
{
	struct rows *rows = &session->call.rows;
	struct row *row = rows_add(rows);
	row_set(rows, row, "index", session->context->gpu.index);
	row_set_text(rows, row, "pci_address", pci_name(session->context->gpu.address).text);
	return row;
}

void session_mark_ours(struct session *session, struct row *row)
{
	row_set(&session->call.rows, row, "ours", true);
	row_set(&session->call.rows, row, "pid", getpid());
}

enum rmt_status session_memory(struct session *session, struct rmt_memory **memory,
			       struct rmt_error *err)
{
	uint64_t handle = argument_named(&session->call, "handle").number;
	*memory = index_find(&session->context->memories, handle, handle);
	return *memory ? RMT_OK
		       : fail(err, RMT_ERR_NOT_FOUND,
			      "there is no memory 0x%" PRIx64 "; see rmtool mem list", handle);
}

enum rmt_status session_channel(struct session *session, const struct command_option *option,
				struct rmt_channel **channel, struct rmt_error *err)
{
	uint64_t number = argument(&session->call, option).number;
	return holder_find_channel(session->context, number, channel, err);
}

const char *session_class_name(const struct session *session, uint32_t id)
{
	const struct abi *abi = session->context->device.rm.abi;
	return abi_text(abi, abi_class_by_id(abi, id)->key.name);
}

void session_monitor_mig(const struct session *session)
{
	const struct rm_device *device = &session->context->device;
	bool has_mig = false;
	if (mig_is_enabled(device, &has_mig, NULL) == RMT_OK && has_mig)
		mig_become_monitor(device, NULL);
}

static bool is_among(enum others which, const struct gpu_process *process)
{
	if (which == OTHERS_WITH_CHANNELS)
		return process->class_count > 0;
	return which == ALL_OTHERS || process->video_bytes || process->memory_gap;
}

static void add_other(struct session *session, const struct gpu_process *process,
		      const char *bytes_field)
{
	struct rows *rows = &session->call.rows;
	struct row *row = session_add_row(session);
	char classes[MAX_PROCESS_CLASSES * 40] = "";
	for (size_t i = 0; i < process->class_count; i++)
		text_append(classes, sizeof(classes), "%s%s", i ? "," : "",
			    session_class_name(session, process->classes[i]));
	row_set(rows, row, "ours", false);
	row_set(rows, row, "pid", process->pid);
	row_set_text(rows, row, "classes", classes);
	if (bytes_field && !process->memory_gap)
		row_set(rows, row, bytes_field, process->video_bytes);
}

enum rmt_status session_add_others(struct session *session, const char *bytes_field,
				   enum others which, struct rmt_error *err)
{
	const struct rm_device *device = &session->context->device;
	struct gpu_processes *processes = malloc(sizeof(*processes));
	if (!processes)
		return fail_no_memory(err);
	session_monitor_mig(session);
	enum rmt_status status = processes_list(device, processes, err);
	if (!status &&
	    (which == OTHERS_WITH_CHANNELS || invocation_wants(&session->call, "classes")))
		status = processes_add_classes(device, processes, err);
	for (size_t i = 0; !status && i < processes->count; i++)
		if (is_among(which, &processes->items[i]))
			add_other(session, &processes->items[i], bytes_field);
	free(processes);
	if (status && state_of_status(status) != RMT_STATE_LOST) {
		error_set(err, status, "other processes are left out: %s", err->message);
		remark(&session->call, &session->context->gpu, err->message);
		return RMT_OK;
	}
	return status;
}
