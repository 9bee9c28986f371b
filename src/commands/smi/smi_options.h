// SPDX-License-Identifier: MIT
/* The options that the requests of `smi` share, and where their output goes. */
#pragma once

#include "command/invocation.h"

/* smi.c acts on -i and -f before a request runs: they set `caller.devices` and redirect stdout. */
extern const struct command_option smi_id_option, smi_file_option;
extern const struct command_option smi_loop_option, smi_loop_ms_option, smi_format_option;

#define SMI_GPU_OPTIONS &smi_id_option, WAITING_OPTIONS, &source_option
#define SMI_REPORT_OPTIONS &smi_file_option, SMI_GPU_OPTIONS
#define SMI_LOOP_OPTIONS &smi_loop_option, &smi_loop_ms_option
#define SMI_QUERY_OPTIONS &smi_format_option, SMI_LOOP_OPTIONS, SMI_REPORT_OPTIONS

/* Parses the invocation's words, and begins it anew as the request that they choose. */
enum rmt_status smi_parse_words(struct invocation *call, struct rmt_error *err);
/* Returns the time that -l or -lms puts between reports, or 0 for only one. */
int64_t smi_interval(const struct invocation *call);

struct smi_format {
	bool is_csv, omits_header, omits_units;
};

/* Reads a comma list of csv, noheader and nounits. `text` may be NULL. */
enum rmt_status smi_parse_format(const char *text, struct smi_format *format,
				 struct rmt_error *err);
/* Rewrites a list of GPUs with each serial number replaced by that GPU's PCI address. */
enum rmt_status smi_resolve_serials(struct invocation *call, const char *list, char *out,
				    size_t size, struct rmt_error *err);

/* Sends stdout to a file, which replaces an older one at the first smi_flush(). */
enum rmt_status smi_redirect(const char *path, struct rmt_error *err);
/* Undoes what is left of smi_redirect(). An older file stays if nothing was flushed. */
void smi_end_redirection(void);
/* Ends a batch of output. A loop whose reader has gone is closed, and does not fail. */
enum rmt_status smi_flush(struct invocation *call, struct rmt_error *err);
/* Returns nvidia-smi's words for why a change failed, such as "Insufficient Permissions". */
const char *smi_reason_of(enum rmt_status status);
