// SPDX-License-Identifier: MIT
/* What the parts of `smi` share. It prints nvidia-smi's formats, so it has writers of its own. */
#pragma once

#include "command/gpu_rows.h"
#include "command/subcall.h"

/* How nvidia-smi spells a value. */
enum smi_style {
	SMI_UNREAD, /* a name that is accepted, but has no source */
	SMI_TEXT,
	SMI_NUMBER,
	SMI_TIMESTAMP,
	SMI_BUS_ID,
	SMI_PCI_DOMAIN,
	SMI_PCI_BUS,
	SMI_PCI_DEVICE,
	SMI_HEX,
	SMI_HEX_32,
	SMI_MASK,
	SMI_REASON, /* one bit of the mask */
	SMI_MEBIBYTES,
	SMI_WATTS,
	SMI_PSTATE,
	SMI_VERSION,
	SMI_MEMORY_TEMPERATURE,
	SMI_ENABLED,
	SMI_YES,
	SMI_COMPUTE_MODE,
	SMI_RECOVERY_ACTION,
};

struct smi_column {
	const char *name; /* as in the header */
	const char *unit; /* may be NULL */
	const char *field; /* of rmtool's rows; NULL if it needs none */
	enum smi_style style;
	unsigned reason; /* for SMI_REASON: an enum clock_reason */
	const char *alias; /* may be NULL */
};

/* Each ends in a NULL name. */
extern const struct smi_column smi_gpu_columns[], smi_process_columns[];

enum {
	SMI_MAX_COLUMNS = 512,
	SMI_FIELDS_SIZE = 48 * RMT_FIELD_COUNT,
};

/* One request. Its parts run on `sub.call`, which has rmtool's own options and their fields. */
struct smi_query {
	struct subcall sub;
	size_t count;
	const struct smi_column *columns[SMI_MAX_COLUMNS];
	char fields[SMI_FIELDS_SIZE]; /* what those need, as for --fields */
	bool omits_header, omits_units;
	int64_t interval; /* 0 to print once */
	bool has_header; /* it has been printed */
};

/* Takes a comma list of names or aliases. */
enum rmt_status smi_choose_columns(struct smi_query *query, const struct smi_column *known,
				   const char *names, struct rmt_error *err);
/* Prints the query's header if that is due, then the call's rows, and flushes. */
enum rmt_status smi_print_csv(struct invocation *call, struct rmt_error *err);

/* "[N/A]", "[GPU is lost]". */
const char *smi_gap_words(enum rmt_gap gap);
/* Prints a text value inert, or the words for its gap. */
void smi_print_text(const struct value *value);
/* Ends a batch of output. A loop whose reader has gone is closed, and does not fail. */
enum rmt_status smi_flush(struct invocation *call, struct rmt_error *err);

/* The fields and handlers of --query-gpu, --query-compute-apps and -L. */
extern const struct field *const smi_gpu_fields[], *const smi_process_fields[];
enum rmt_status smi_query_gpus(struct invocation *call, struct rmt_error *err);
enum rmt_status smi_query_processes(struct invocation *call, struct rmt_error *err);
enum rmt_status smi_list(struct invocation *call, struct rmt_error *err);
/* Prints the rows of `gpu topology` as the matrix of topo -m, and flushes. */
enum rmt_status smi_print_matrix(struct invocation *call, struct rmt_error *err);
/* Rewrites a list of GPUs with each serial number replaced by that GPU's PCI address. */
enum rmt_status smi_resolve_serials(struct invocation *call, const char *list, char *out,
				    size_t size, struct rmt_error *err);
