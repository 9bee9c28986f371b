// SPDX-License-Identifier: MIT
/* The command lines of nvidia-smi. Each request has its options and its handler in its own file. */
#include "command/table.h"
#include "commands/smi/smi_options.h"
#include "lib/base/util.h"

/* Every request, in the order of the help. command/requests.h says how one is chosen. */
/* clang-format off */
#define ALL_REQUESTS(X) \
	/* Reports. */ \
	X(table) \
	X(query) \
	X(list) \
	X(version) \
	/* Queries. */ \
	X(query_gpu) X(help_query_gpu) \
	X(query_compute_apps) X(help_query_compute_apps) \
	X(query_accounted_apps) X(help_query_accounted_apps) \
	X(query_remapped_rows) X(help_query_remapped_rows) \
	X(query_retired_pages) X(help_query_retired_pages) \
	X(query_supported_clocks) X(help_query_supported_clocks) \
	/* Changes. */ \
	X(settings) \
	X(reset) \
	/* Subcommands. */ \
	X(dmon) \
	X(pmon) \
	X(topo_matrix) X(topo_pci_matrix) X(topo_peers) \
	X(nvlink_status) X(nvlink_errors) \
	X(mig_list) X(mig_cgi) X(mig_cci) X(mig_dci) X(mig_dgi) \
	/* The end of the list. */
/* clang-format on */

#define DECLARE_REQUEST(name) extern const struct command smi_##name##_request;
#define LIST_REQUEST(name) &smi_##name##_request,
ALL_REQUESTS(DECLARE_REQUEST)
static const struct command *const requests[] = { ALL_REQUESTS(LIST_REQUEST) NULL };

static enum rmt_status run_request(struct invocation *call, struct rmt_error *err)
{
	char devices[RMT_MAX_GPUS * GPU_TEXT_SIZE];
	const char *ids = argument(call, &smi_id_option).text;
	const char *path = argument(call, &smi_file_option).text;
	if ((path && smi_redirect(path, err)) || invocation_start_tracing(call, err) ||
	    (ids && smi_resolve_serials(call, ids, devices, sizeof(devices), err)))
		return err->status;
	call->caller.devices = ids ? devices : NULL;
	enum rmt_status status = call->command->run(call, err);
	call->caller.devices = NULL;
	return status;
}

static enum rmt_status run_smi(struct invocation *call, struct rmt_error *err)
{
	if (smi_parse_words(call, err))
		return RMT_ERR_ARGUMENT;
	enum rmt_status status = run_request(call, err);
	smi_end_redirection();
	return status;
}

const struct command smi_command = {
	.name = "smi",
	.summary = "Take the command lines of nvidia-smi, and print its formats",
	.details = "With no options it prints the table of GPUs and processes. A link named "
		   "nvidia-smi runs this command. A field that rmtool cannot read "
		   "prints [N/A]. A lost or hung GPU keeps its row, and makes the exit status 15.",
	.example = "rmtool smi --query-gpu=index,name,memory.used --format=csv,noheader,nounits",
	.takes_raw_words = true,
	.requests = requests,
	.run = run_smi,
};
