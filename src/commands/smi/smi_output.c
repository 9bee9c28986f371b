// SPDX-License-Identifier: MIT
/* Every report prints to stdout, which -f points at a file. */
#include <errno.h>
#include <unistd.h>

#include "commands/smi/smi_options.h"
#include "lib/base/output_file.h"
#include "lib/base/output_stream.h"
#include "lib/host/files.h"
#include "runtime/worker/calls.h"
#include "runtime/worker/wakeup.h"

/* Open until the first report is whole. A loop then goes on writing to it through stdout. */
static struct output_file draft;

enum rmt_status smi_redirect(const char *path, struct rmt_error *err)
{
	if (output_file_open(&draft, path, err))
		return err->status;
	if (dup2(fileno(draft.stream), STDOUT_FILENO) < 0)
		return fail_errno(err, errno, "cannot write %.250s", path);
	return RMT_OK;
}

void smi_end_redirection(void)
{
	if (draft.stream)
		output_file_close(&draft);
}

enum rmt_status smi_flush(struct invocation *call, struct rmt_error *err)
{
	calls_print();
	enum rmt_status status = output_flush(stdout, err);
	call->is_closed = !status && ferror(stdout);
	if (!status && call->rows.out_of_memory)
		status = fail_no_memory(err);
	if (!status && draft.stream)
		status = output_file_commit(&draft, err);
	smi_end_redirection();
	if (call->report.stream)
		wakeup_when_unread();
	if (!call->report.started && host_access(SIMULATOR_MARK) == 0)
		remark(call, NULL, "these values are simulated");
	call->report.started = true;
	return status;
}

const char *smi_reason_of(enum rmt_status status)
{
	switch (status) {
	case RMT_ERR_ARGUMENT:
		return "Invalid Argument";
	case RMT_ERR_NOT_SUPPORTED:
		return "Not Supported";
	case RMT_ERR_NO_PERMISSION:
		return "Insufficient Permissions";
	case RMT_ERR_NOT_FOUND:
		return "Not Found";
	case RMT_ERR_BUSY:
		return "In use by another client";
	case RMT_ERR_GPU_LOST:
		return "GPU is lost";
	case RMT_ERR_TIMEOUT:
		return "Timeout";
	default:
		return "Unknown Error";
	}
}
